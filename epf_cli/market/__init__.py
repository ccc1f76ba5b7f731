"""Zones, the clock, column names, and what was known when."""
