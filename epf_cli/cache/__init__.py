"""The folder that holds the user's data, settings and results."""
