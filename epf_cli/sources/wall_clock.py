"""Placing wall-clock times in UTC, across the hour that spring skips and the one that autumn repeats."""

import numpy as np
import pandas as pd

from epf_cli.sources.cells import Sheet
from epf_cli.sources.times import Part


def to_utc(
    sheet: Sheet,
    times: pd.DataFrame,
    timezone: str | None,
    series: pd.Series | None = None,
    filled: pd.Series | None = None,
    allow_24_hour_days: bool = False,
) -> pd.Series:
    """Places `parse_wall_times`' result in UTC. Cells without an offset of their own are in `timezone`.

    The repeated hour is told apart by the order of the rows, within each value of `series`. Rows that are not
    `filled` with values help with that, and are NaT where they cannot be placed themselves.

    A file that has 24 hours on the day of a clock change is most likely on another clock, and is refused.
    Where the clock is certain, `allow_24_hour_days` drops the skipped hour and takes the first of two.
    """
    wall = times[Part.WALL]
    utc = (wall - times[Part.OFFSET]).dt.tz_localize("UTC").dt.as_unit("us")
    open_rows = utc.isna()
    needed = open_rows if filled is None else open_rows & filled
    if not needed.any():
        return utc
    if timezone is None:
        raise sheet.error(
            f"the time {wall[needed].iloc[0]:%Y-%m-%d %H:%M} has no zone, or none that is beyond doubt. "
            "Say which clock it is on, for example with --timezone Europe/Berlin or --timezone UTC.",
            needed.idxmax(),
        )

    def check(rows: pd.Series, fault: str, advice: str, remedy: str | None = None) -> None:
        if not (rows := rows & needed).any():
            return
        line = rows.idxmax()
        fault = f"{wall[line]:%Y-%m-%d %H:%M} {fault}"
        if not (allow_24_hour_days and remedy):
            raise sheet.error(f"{fault}. {advice}", line)
        sheet.warn(f"{fault}, so {remedy}.", line)

    summer, winter = (
        wall.dt.tz_localize(timezone, ambiguous=np.full(len(wall), is_summer), nonexistent="NaT")
        for is_summer in (True, False)
    )
    check(summer.isna(), f"does not exist in {timezone}", "Is that the zone?", "its values were dropped")
    repeated = open_rows & summer.notna() & (summer != winter)
    series = pd.Series(0, wall.index) if series is None else series
    twins = wall[repeated].groupby([series[repeated], wall[repeated]])
    count = twins.transform("size").reindex(wall.index)
    ambiguous = f"comes twice on the clocks of {timezone}"
    advice = "That is ambiguous: check the zone, or add the UTC offset to this time."
    check(count == 1, f"{ambiguous} and once in the file", advice, "it was taken as the first of the two")
    direction = _direction(wall, repeated, series)
    unordered = (count > 2) | ((count == 2) & (direction == 0))
    check(unordered, f"{ambiguous}, and the order of the rows does not say which is which", advice)
    for line in wall.index[needed & (direction < 0)][:1]:
        sheet.warn("the newest rows come first, so this was taken as the later of the repeated hours.", line)
    place = twins.cumcount().reindex(wall.index)
    in_winter = (count == 2) & (place == np.where(direction > 0, 1, 0))
    return utc.fillna(summer.mask(in_winter, winter).dt.tz_convert("UTC"))


def _direction(wall: pd.Series, repeated: pd.Series, series: pd.Series) -> pd.Series:
    """For each repeated row: 1 if the rows around its hour run forwards, -1 if backwards, 0 if neither."""
    by_series = wall.groupby(series)
    before, after = by_series.shift(1)[repeated], by_series.shift(-1)[repeated]
    hour = wall[repeated].dt.floor("h")
    step_in, step_out = (
        np.sign(step.dt.total_seconds()) for step in (hour - before.dt.floor("h"), after.dt.floor("h") - hour)
    )
    rows = pd.DataFrame(
        {
            "steps": step_in.fillna(0) + step_out.fillna(0),
            "entries": step_in != 0,
            "pairs": wall[repeated] == before,
        }
    )
    night = rows.groupby([series[repeated], hour]).transform("sum")
    # Quarters that stand in pairs were sorted, and a falling sort may leave a pair either way round.
    clear = (night["entries"] == 1) & ((night["steps"] > 0) | (night["pairs"] <= 1))
    return np.sign(night["steps"]).where(clear, 0).reindex(wall.index, fill_value=0)
