"""The blocks in which power is traded."""

import numpy as np
import pandas as pd

PEAK_HOURS = (8, 20)


def in_peak_hours(times: pd.Series | pd.DatetimeIndex, timezone: str) -> np.ndarray:
    """08:00 to 20:00 market time, on any day of the week, as in the exchanges' daily peak index."""
    hours = pd.DatetimeIndex(times).tz_convert(timezone).hour
    return np.asarray((hours >= PEAK_HOURS[0]) & (hours < PEAK_HOURS[1]))
