"""The words that stand in anomaly tables and drivers tables.

This loads no numeric library, so that help stays quick.
"""

from enum import StrEnum


class Method(StrEnum):
    COMBINED = "combined"
    PAPER = "paper"


# The reasons for which the default method flags an hour.
EXTREME = "extreme price"
EXTREME_QUARTER = "extreme quarter-hour"
UNEXPECTED = "far from expected"
UNUSUAL_GRID = "unusual grid state"
FAULT = "suspected data fault"

# An event is called a spike, a drop, one of these, `UNUSUAL_GRID` or `FAULT`.
ABOVE_EXPECTED, BELOW_EXPECTED = "above expected", "below expected"

# The drivers.
BASELINE, UNEXPLAINED = "baseline", "unexplained"
WIND, SOLAR, DEMAND = POWER = ("wind", "solar", "demand")
TEMPERATURE, NEIGHBOURS = "temperature", "neighbours"
FUEL, RECENT_LEVEL, CALENDAR = "fuel", "recent level", "calendar"
RESERVED = (BASELINE, *POWER, TEMPERATURE, NEIGHBOURS, FUEL, RECENT_LEVEL, CALENDAR, UNEXPLAINED)
"""In the order of a table. Any other driver is one of the user's own inputs."""
DRIVER_COLUMNS = ["time", "driver", "value", "normal", "contribution"]
