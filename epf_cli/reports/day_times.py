"""Stretches of a delivery day, in words."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def clock_times(times: pd.DatetimeIndex, timezone: str) -> list[str]:
    """The start of each of a day's intervals, and then 24:00. An hour that autumn repeats has its zone."""
    local = times.tz_convert(timezone)
    clocks = local.strftime("%H:%M")
    return [*np.where(clocks.duplicated(keep=False), local.strftime("%H:%M %Z"), clocks).tolist(), "24:00"]


def edges(rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The first row of each unbroken spell in which `rows` is true, and the row after its last."""
    return np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2)


def spells(rows: NDArray[np.bool_], clocks: list[str]) -> str:
    """When `rows` is true, such as "06:00 to 09:00, 17:00 to 21:00"."""
    return ", ".join(f"{clocks[first]} to {clocks[end]}" for first, end in edges(rows))
