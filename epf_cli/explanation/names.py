"""The rows of a drivers table."""

BASELINE, UNEXPLAINED = "baseline", "unexplained"
POWER = ("wind", "solar", "demand")
FUEL, RECENT_LEVEL, CALENDAR = "fuel", "recent level", "calendar"
COLUMNS = ["time", "driver", "value", "normal", "contribution"]
