"""What is normal: usual for the hour, the kind of day and the time of year.

Every explanation, of a past price or of a forecast, compares with this.
"""

from datetime import date

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features import calendar
from epf_cli.features.regression import day_type_profile, or_zero, recency, ridge, weighted_mean
from epf_cli.market import clock
from epf_cli.market.clock import DAY
from epf_cli.market.zones import Market

HISTORY_DAYS = 3 * 365
"""How many past days a seasonal cycle is fitted on."""
# How quickly the level follows recent output, in days: with a seasonal cycle to lean on, and without one.
_HALF_LIVES = {"wind": (120, 30), "solar": (40, 7), "temperature": (120, 14)}
FOLLOWS_SEASONS = tuple(_HALF_LIVES)
_LEAST_DAYS_FOR_A_CYCLE = 340

_LEVEL_DAYS = 91
# The level follows growth and closures, but must be too slow to take a heat wave for the new normal.
_LEVEL_HALF_LIFE, _SEASONLESS_HALF_LIFE = 120, 28
_YEAR_DAYS, _SHAPE_DAYS = 365.2425, 7


def normal(name: str, past: Floats, first_day: date, days: int, market: Market) -> Floats:
    """The normal of `days` days from `first_day`, [days, 24], learnt from the `past` days before them.

    `name` is wind, solar or temperature (in kelvins), which know no weekdays, or that of anything else, such
    as load. With under a year of history, the last weeks stand in for the time of year.
    """
    start, recent = first_day - len(past) * DAY, min(len(past), _LEVEL_DAYS)
    has_year = (cycle := seasonal_cycle(past, start)) is not None
    if name in FOLLOWS_SEASONS:
        first = first_day - recent * DAY
        usual = normal_output(name, past[-recent:], cycle, first, recent + days)[recent:]
        return _with_solar_shape(usual, past, start, market.timezone) if name == "solar" else usual
    facts = calendar.day_facts(market.holidays, start, len(past) + days)
    if not has_year:
        return day_type_profile(past, facts, _SEASONLESS_HALF_LIFE)[len(past) :]
    terms, complete = _calendar_terms(facts), ~np.isnan(past).any(axis=1)
    usual = terms @ ridge(terms[: len(past)], or_zero(past), complete.astype(float), penalty=0.1)
    lately = weighted_mean((past - usual[: len(past)])[-recent:], recency(recent, _LEVEL_HALF_LIFE))
    return usual[len(past) :] + or_zero(lately)


def seasonal_cycle(past: Floats, first: date) -> Floats | None:
    """Coefficients of the year's first two harmonics, for each hour of [days, 24]. None without a year."""
    complete = ~np.isnan(past).any(axis=1)
    if complete.sum() < _LEAST_DAYS_FOR_A_CYCLE:
        return None
    return ridge(_harmonics(first, len(past)), or_zero(past), complete.astype(float), penalty=1)


def normal_output(name: str, past: Floats, cycle: Floats | None, first: date, days: int) -> Floats:
    """[days, 24] from `first`, of which `past` holds the first. The recent level follows the capacity."""
    with_cycle, without = _HALF_LIVES[name]
    if cycle is None:
        return np.tile(weighted_mean(past, recency(len(past), without)), (days, 1))
    usual = np.maximum(_harmonics(first, days) @ cycle, 0)
    weights = recency(len(past), with_cycle)[:, None] * ~np.isnan(past)
    expected = (weights * usual[: len(past)]).sum()
    return usual * ((weights * or_zero(past)).sum() / expected if expected > 0 else 1)


def _harmonics(first: date, days: int) -> Floats:
    angle = 2 * np.pi * (first.toordinal() + np.arange(days)) / _YEAR_DAYS
    return np.column_stack(
        [np.ones(days), np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    )


def _with_solar_shape(usual: Floats, past: Floats, start: date, timezone: str) -> Floats:
    """Each day's total, spread over its hours as on the past days nearest to it in the year.

    Harmonics blur dawn and dusk, all the more where summer time moves them by an hour.
    """
    # Where each day's noon lies in UTC tells summer time from winter time.
    noons = clock.slots(start, len(past) + len(usual), timezone)[:, 12] % 24
    in_utc = np.take_along_axis(past, (np.arange(24) - noons[: len(past), None]) % 24, axis=1)
    apart = (len(past) + np.arange(len(usual))[:, None] - np.arange(len(past))) / _YEAR_DAYS
    days_apart = _YEAR_DAYS * np.abs(apart - apart.round())
    weights = np.exp(-0.5 * (days_apart / _SHAPE_DAYS) ** 2) * ~np.isnan(past).any(axis=1)
    shape = np.take_along_axis(
        weights @ or_zero(in_utc), (np.arange(24) + noons[len(past) :, None]) % 24, axis=1
    )
    shape = np.maximum(shape, 0)
    totals = shape.sum(axis=1, keepdims=True)
    return np.where(
        totals > 0, shape * usual.sum(axis=1, keepdims=True) / np.where(totals > 0, totals, 1), usual
    )


def _calendar_terms(facts: Floats) -> Floats:
    """[days, terms]: a constant, the year's first two harmonics, and the kind of day."""
    sin, cos, off = (facts[:, column] for column in (calendar.SEASON_SIN, calendar.SEASON_COS, calendar.OFF))
    saturday, friday = (
        facts[:, calendar.WEEKDAY] == day for day in (calendar.SATURDAY, calendar.SATURDAY - 1)
    )
    after_day_off = np.append(off[0], off[:-1])
    return np.column_stack(
        [np.ones(len(facts)), sin, cos, sin * cos, cos**2 - sin**2, off, after_day_off, saturday, friday]
    )
