"""Placing wall-clock times in UTC, across the hour that spring skips and the one that autumn repeats."""

import numpy as np
import pandas as pd

from epf_cli.sources.areas import local_zone
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.times import TimePart

# A zone for each of Europe's clocks that have summer time.
_CLOCKS = ("Europe/Berlin", "Europe/Helsinki", "Europe/Lisbon")
_HOUR = pd.Timedelta(hours=1)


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

    Some tables are forced to 24 hours on the day of a clock change. Their skipped hour is dropped, and their
    repeated hour is taken as the first. A day that is not whole needs `allow_24_hour_days` for that.
    """
    wall = times[TimePart.WALL]
    utc = (wall - times[TimePart.OFFSET]).dt.tz_localize("UTC").dt.as_unit("us")
    open_rows = utc.isna()
    needed = open_rows if filled is None else open_rows & filled
    if not needed.any():
        return utc
    if timezone is None:
        raise _no_zone(sheet, wall[needed])

    def check(rows: pd.Series, fault: str, advice: str, remedy: str | None = None) -> None:
        if not (rows := rows & needed).any():
            return
        line = rows.idxmax()
        fault = f"{wall[line]:%Y-%m-%d %H:%M} {fault}"
        if not remedy or not (allow_24_hour_days or _are_forced(wall, rows, timezone)):
            raise sheet.error(f"{fault}. {advice}", line)
        sheet.warn(f"{fault}, so {remedy}.", line)

    summer, winter = both_readings(wall, timezone)
    check(summer.isna(), f"does not exist in {timezone}", "Is that the zone?", "its values were dropped")
    repeated = open_rows & summer.notna() & (summer != winter)
    if TimePart.LETTER in times:
        # APG writes 2A and then 2B, and PSE writes 2 and then 2A.
        letter, night = times[TimePart.LETTER], wall.dt.normalize()
        has_plain = (repeated & letter.isna()).groupby(night).transform("any")
        second = (letter == "b") | ((letter == "a") & has_plain)
        lettered = repeated & letter.notna().groupby(night).transform("any")
        utc, repeated = utc.mask(lettered, summer.mask(second, winter)), repeated & ~lettered
    series = pd.Series(0, wall.index) if series is None else series
    direction = _direction(wall, repeated, series)
    if (wall[repeated] != wall[repeated].dt.floor("15min")).any():
        in_winter = _second_pass(sheet, wall[repeated], series[repeated], direction[repeated])
        summer = summer.mask(repeated & ~wall.index.isin(in_winter.index))
        return utc.fillna(summer.mask(in_winter.reindex(wall.index, fill_value=False), winter))
    twins = wall[repeated].groupby([series[repeated], wall[repeated]])
    count = twins.transform("size").reindex(wall.index)
    ambiguous = f"comes twice on the clocks of {timezone}"
    advice = "That is ambiguous: check the zone, or add the UTC offset to this time."
    check(count == 1, f"{ambiguous} and once in the file", advice, "it was taken as the first of the two")
    unordered = (count > 2) | ((count == 2) & (direction == 0))
    check(unordered, f"{ambiguous}, and the order of the rows does not say which is which", advice)
    for line in wall.index[needed & (direction < 0) & (count == 2)][:1]:
        sheet.warn("the newest rows come first, so this was taken as the later of the repeated hours.", line)
    place = twins.cumcount().reindex(wall.index)
    in_winter = (count == 2) & (place == np.where(direction > 0, 1, 0))
    return utc.fillna(summer.mask(in_winter, winter))


def clock_shown_by(wall: pd.Series, likely_timezone: str = _CLOCKS[0]) -> str | None:
    """The zone whose clock changes these times show, by an hour that is skipped or comes twice as often."""
    counts = wall.dt.floor("h").value_counts().sort_index()
    hours = pd.Series(pd.date_range(counts.index[0], counts.index[-1], freq="h"))
    hours = hours[hours.dt.month.isin([3, 10])]
    own, before, after = (counts.reindex(hours + n * _HOUR, fill_value=0).to_numpy() for n in (0, -1, 1))
    for timezone in (likely_timezone, *_CLOCKS):
        summer, winter = both_readings(hours, timezone)
        skipped, repeated = summer.isna(), summer.notna() & (summer != winter)
        if ((before > 0) & (after > 0) & ((skipped & (own == 0)) | (repeated & (own > 1.5 * before)))).any():
            return timezone
    return None


def _no_zone(sheet: Sheet, wall: pd.Series) -> Exception:
    likely_timezone = local_zone(sheet.market) if sheet.market else _CLOCKS[0]
    timezone = clock_shown_by(wall, likely_timezone)
    advice = f"Its clock changes are those of --timezone {timezone}"
    if timezone is None and _spans_days_in_utc(wall, likely_timezone):
        timezone = "UTC"
        advice = "It spans whole market days if it is on --timezone UTC"
    elif timezone is None:
        timezone = likely_timezone
        advice = f"Name its clock. Local time, also if forced to 24 hours a day, is --timezone {timezone}"
    fault = f"the time {wall.iloc[0]:%Y-%m-%d %H:%M} has no zone, or none that is beyond doubt."
    return sheet.needs(f"{fault} {advice}", wall.index[0], timezone=timezone)


def _spans_days_in_utc(wall: pd.Series, timezone: str) -> bool:
    first, last = (time.tz_localize("UTC").tz_convert(timezone) for time in (wall.min(), wall.max()))
    return (first.hour, last.hour) == (0, 23) and wall.min().hour != 0


def both_readings(wall: pd.Series, timezone: str) -> tuple[pd.Series, pd.Series]:
    """In UTC, with a repeated time taken as the first and as the second. A skipped time is NaT."""
    summer, winter = (
        wall.dt.tz_localize(timezone, ambiguous=np.full(len(wall), is_summer), nonexistent="NaT")
        for is_summer in (True, False)
    )
    return summer.dt.tz_convert("UTC"), winter.dt.tz_convert("UTC")


def _are_forced(wall: pd.Series, rows: pd.Series, timezone: str) -> bool:
    """Whether each day of these rows has all 24 hours, and no day shows another clock's change."""
    days = wall.dt.normalize()
    theirs = days.isin(days[rows])
    whole = (wall[theirs].dt.hour.groupby(days[theirs]).nunique() == 24).all()
    return whole and clock_shown_by(wall, timezone) in (None, timezone)


def _second_pass(sheet: Sheet, wall: pd.Series, series: pd.Series, direction: pd.Series) -> pd.Series:
    """For readings at odd times, which have no twins: whether each is of the later of the repeated hours.

    The clock jumps back once between the two. The readings of a night that shows no such jump are left out.
    """
    nights = [series, wall.dt.floor("h")]
    jumps = (wall.groupby(nights).diff().dt.total_seconds() * direction < 0).groupby(nights).cumsum()
    clear = jumps.groupby(nights).transform("max") == 1
    for line in wall.index[~clear][:1]:
        sheet.warn("the readings of the repeated hour cannot be told apart, and were dropped.", line)
    return (jumps == np.where(direction > 0, 1, 0))[clear]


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
