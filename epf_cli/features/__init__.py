"""Turning what was known into what a model learns from."""
