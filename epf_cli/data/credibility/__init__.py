"""Validation of stored values.

A validation rule looks for the marks of one known accident, such as a wrong unit or a frozen feed. What it
finds is set aside: the value stays in the cache, but every reader gets a gap in its place.

`judge.py` applies the rules to measured series and `outlooks.py` to outlooks. Both list which quantity gets
which rules. The rules that they share are in `bounds.py` and `standstill.py`.
"""
