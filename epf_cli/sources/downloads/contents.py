"""What a download may hold without saying so. Loads no numeric library, so that help stays quick."""

from enum import StrEnum


class Contents(StrEnum):
    ACTUAL = "actual"
    FORECAST = "forecast"
    INTRADAY = "intraday"
    SOLAR = "solar"
    ONSHORE = "onshore"
    OFFSHORE = "offshore"
    EXAA = "exaa"
