"""Backtests, and the scores that judge them."""
