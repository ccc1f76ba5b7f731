"""Weekdays, public holidays and the days around them."""

from datetime import date
from functools import cache

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.market.clock import DAY

WEEKDAY, HOLIDAY, BRIDGE, YEAR_END, OFF, SEASON_SIN, SEASON_COS = range(7)
"""The columns of `day_facts`.

HOLIDAY is 1 on a national holiday, and the share of regions that keep it on a regional one. BRIDGE marks a
working day between a holiday and the weekend. OFF sums it all up, from 0 on a working day to 1 on a Sunday.
"""

SATURDAY, SUNDAY = 5, 6
_OFF_ON_SATURDAY, _OFF_AT_YEAR_END, _OFF_ON_BRIDGE = 0.7, 0.6, 0.3


def check_holidays(code: str) -> None:
    try:
        _holiday_shares(code, 2024, regional=False)
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {code!r}; give a code such as US or US-PA") from None


def day_facts(code: str | None, first: date, days: int, regional: bool = True) -> Floats:
    """[days, 7] for the country or region `code`; without one, only weekends are days off.

    Leaving out a country's `regional` holidays saves looking up each of its regions.
    """
    last = first + DAY * (days - 1)
    years = np.concatenate([_year_facts(code, year, regional) for year in range(first.year, last.year + 1)])
    skipped = first.timetuple().tm_yday - 1
    return years[skipped : skipped + days]


@cache
def _holiday_shares(code: str | None, year: int, regional: bool) -> dict[date, float]:
    if code is None:
        return {}
    import holidays

    country, _, region = code.partition("-")
    # Some days are off by custom and not by law, such as Midsummer Eve in Sweden.
    supported = holidays.country_holidays(country).supported_categories
    categories = (holidays.PUBLIC, "de_facto") if "de_facto" in supported else None
    national = holidays.country_holidays(country, subdiv=region or None, years=year, categories=categories)
    shares: dict[date, float] = {}
    regions = national.subdivisions if regional and not region else ()
    for name in regions:
        for day in holidays.country_holidays(country, subdiv=name, years=year):
            shares[day] = shares.get(day, 0) + 1 / len(regions)
    return shares | dict.fromkeys(national, 1.0)


@cache
def _year_facts(code: str | None, year: int, regional: bool) -> Floats:
    days = [date(year, 1, 1) + DAY * i for i in range(date(year, 12, 31).timetuple().tm_yday)]
    shares = _holiday_shares(code, year, regional)
    weekday = np.array([day.weekday() for day in days])
    holiday = np.array([shares.get(day, 0.0) for day in days])
    # The year's last day looks at its own first, which is as much a holiday as the next year's.
    before, after = np.roll(holiday, 1), np.roll(holiday, -1)
    before[0] = 0
    bridge = np.select([weekday == 0, weekday == 4], [after, before]) * (1 - holiday)
    year_end = np.array([not date(year, 1, 1) < day < date(year, 12, 24) for day in days], float)
    weekend = np.select([weekday == SATURDAY, weekday == SUNDAY], [_OFF_ON_SATURDAY, 1.0])
    quiet_week = _OFF_AT_YEAR_END * year_end * (code is not None)
    off = np.max([weekend, holiday, quiet_week, _OFF_ON_BRIDGE * bridge], axis=0)
    angle = 2 * np.pi * np.arange(len(days)) / len(days)
    return np.column_stack([weekday, holiday, bridge, year_end, off, np.sin(angle), np.cos(angle)])
