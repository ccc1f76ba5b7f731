"""Issuing a forecast: bands, paths, saved state and the archive."""
