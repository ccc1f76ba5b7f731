"""Values that users choose between. Loads no numeric library, so that help stays quick."""

from enum import StrEnum

MOST_DAYS = 14


class Inputs(StrEnum):
    """What a backtest may see. All but the first are hindsight."""

    AS_ISSUED = "as-issued"
    TSO_FORECASTS = "tso-forecasts"
    OBSERVED_WEATHER = "observed-weather"


class CsvStyle(StrEnum):
    PLAIN = "plain"
    DE = "de"


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"
