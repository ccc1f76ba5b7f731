"""Times that mark the end of their interval, as meters write them: 00:15 stands for 00:00 to 00:15."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from epf_cli.sources.areas import local_zone
from epf_cli.sources.options import ReadOptions, Stamps
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.times import DASH, RANGE_END, TimePart
from epf_cli.sources.wall_clock import both_readings

_DAY, _HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)
_RANGE = re.compile(rf".*{RANGE_END}|\d[\d:ABab]*{DASH}\d[\d:ABab]*")
_ADVICE = "Say which, with --stamps end or --stamps start"


def marks_ends(
    sheet: Sheet,
    cells: pd.Series,
    times: pd.DataFrame,
    timezone: str | None,
    series: pd.Series | None,
    options: ReadOptions,
) -> bool:
    """Whether the `times`, which were parsed from these `cells`, are ends.

    The user's word counts first, and then the header's. A table that only looks like one of ends is refused.
    """
    if sheet.has_starts or _RANGE.fullmatch(str(cells.iloc[0])):
        return False
    wall = times[TimePart.WALL]
    as_starts, as_ends = _clocks_of_whole_days(sheet, times, timezone)
    closing = _closing_midnights(wall, series)
    if cells.dtype.kind == "O":
        midnights = cells[wall == wall.dt.normalize()].astype("str")
        closing[midnights.index] |= midnights.str.contains(r"(?:^|[T\s])24[:.h]00")
    on_the_markets_clock = sheet.market is not None and sheet.market.timezone in as_starts
    looks_like_starts = (on_the_markets_clock or (as_starts and not as_ends)) and not closing.any()
    if options.stamps and not (looks_like_starts and "stamps" in options.only_if_needed):
        if options.stamps == Stamps.END and looks_like_starts:
            sheet.warn("its times were taken as ends, as asked, although as starts they span whole days.")
        return options.stamps == Stamps.END
    if options.stamps == Stamps.END:
        sheet.warn("its times span whole days as starts, so --stamps end was not applied to it.")
    if sheet.stamps is Stamps.END:
        return True
    for line in wall.index[closing][:1]:
        fault = "midnight comes last in its day, so the times mark the ends of their intervals."
        raise sheet.needs(f"{fault} Give --stamps end", line, stamps=Stamps.END)
    if as_ends and not sheet.stamps:
        span = f"its times run from {wall.min():%H:%M} to {wall.max():%H:%M}"
        if not as_starts:
            fault = f"{span}, so they may mark the ends of their intervals."
            raise sheet.needs(f"{fault} {_ADVICE}", stamps=Stamps.END)
        if as_starts == {"UTC"}:
            sheet.warn(
                f"{span}, and were read as starts. If they mark the intervals' ends, give --stamps end"
            )
    return False


def ends_to_starts(
    times: pd.DataFrame,
    timezone: str | None,
    series: pd.Series | None,
    in_utc: Callable[[pd.DataFrame], pd.Series],
) -> pd.Series:
    """The start in UTC of each interval. `in_utc` places wall-clock times."""
    wall = times[TimePart.WALL]
    wall = wall.mask(_closing_midnights(wall, series), wall + _DAY)
    lengths = _lengths(wall)
    if (
        timezone
        and times[TimePart.OFFSET].isna().all()
        and _ends_on_the_old_clock(wall, lengths, timezone, series)
    ):
        return in_utc(times.assign(**{TimePart.WALL: wall - lengths}))
    return in_utc(times.assign(**{TimePart.WALL: wall})) - lengths


def _ends_on_the_old_clock(
    wall: pd.Series, lengths: pd.Series, timezone: str, series: pd.Series | None
) -> bool:
    """Whether the interval before a clock change ends at the time that the clock is changed from.

    In Berlin that is 02:00 in spring, which the clock never shows, and 03:00 in autumn, which then comes
    twice. Other meters write the time that the clock is changed to.
    """
    first, second = both_readings(wall, timezone)
    first_start, second_start = both_readings(wall - lengths, timezone)
    comes_twice = pd.DataFrame({"wall": wall, "series": series}).duplicated()
    closes_the_repeat = (first == second) & first_start.notna() & (first_start != second_start)
    return bool((first.isna() | (closes_the_repeat & comes_twice)).any())


def _lengths(ends: pd.Series) -> pd.Series:
    """The length of each interval. A table may go from hours to quarters, so each hour is judged apart."""
    hours = ends.dt.ceil("h")
    minutes = pd.DataFrame({"hour": hours, "minutes": np.gcd(ends.dt.minute, 60)}).drop_duplicates()
    by_hour = minutes.groupby("hour")["minutes"].min()
    beside = np.array([by_hour.reindex(by_hour.index + step).to_numpy(float) for step in (-_HOUR, _HOUR)])
    # An hour with a single time, next to split hours and to no whole one, is a split hour with gaps.
    has_gaps = (by_hour == 60) & ~(beside == 60).any(axis=0)
    by_hour = by_hour.mask(has_gaps, np.fmin(np.fmin(*beside), 60))
    return pd.to_timedelta(hours.map(by_hour), unit="min")


def _closing_midnights(wall: pd.Series, series: pd.Series | None) -> pd.Series:
    """The rows that have 00:00 after 23:00 or later of the same date, and so mean 24:00."""
    step = wall.diff()
    after_the_evening = (wall == wall.dt.normalize()) & step.between(-_DAY, -_DAY + _HOUR, "right")
    closing = after_the_evening & step.shift().between(pd.Timedelta(0), _HOUR, "right")
    if not closing.any():
        return closing
    # A table may also go through a day again from its start, for another run or another product.
    is_new = ~pd.DataFrame({"wall": wall, "series": series}).duplicated()
    follows_its_series = True if series is None else series == series.shift()
    return closing & is_new & follows_its_series


def _clocks_of_whole_days(
    sheet: Sheet, times: pd.DataFrame, timezone: str | None
) -> tuple[set[str], set[str]]:
    """The clocks on which the times span whole days: if they are starts, and if they are ends."""
    wall = times[TimePart.WALL]
    wall = wall[(wall <= wall.min() + _DAY) | (wall >= wall.max() - _DAY)]
    lengths = _lengths(wall)
    edges = times.loc[[wall.idxmin(), wall.idxmax()]]
    first_length, last_length = lengths[edges.index]
    first, last = edges[TimePart.WALL]
    # Single times that lie far apart, such as corrections, are no run of days.
    if not (wall == first + first_length).any() and not (wall == last - last_length).any():
        return set(), set()
    spans = {"as written": (first, last)}
    utc = (edges[TimePart.WALL] - edges[TimePart.OFFSET]).dt.tz_localize("UTC")
    utc = utc.fillna(both_readings(edges[TimePart.WALL], timezone)[0]) if timezone else utc
    if utc.notna().all():
        zones = [sheet.market.timezone, local_zone(sheet.market)] if sheet.market else []
        spans |= {zone: tuple(utc.dt.tz_convert(zone).dt.tz_localize(None)) for zone in ("UTC", *zones)}
    elif timezone is None:
        return set(), set()  # The zone is asked for first.

    def whole_days(start: pd.Timestamp, end: pd.Timestamp) -> bool:
        return start == start.normalize() and end == end.normalize()

    as_starts = {zone for zone, (first, last) in spans.items() if whole_days(first, last + last_length)}
    as_ends = {zone for zone, (first, last) in spans.items() if whole_days(first - first_length, last)}
    return as_starts, as_ends
