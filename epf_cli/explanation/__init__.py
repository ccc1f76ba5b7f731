"""The drivers of an anomaly or a forecast, and their wording."""
