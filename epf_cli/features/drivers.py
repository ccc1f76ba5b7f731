"""Load, wind, solar and the temperature: how they were, and what to expect of them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import OUTLOOK_DAYS, View
from epf_cli.features import normals
from epf_cli.features.megawatts import known_values
from epf_cli.features.outlook_power import FIRST_READ, PowerOutlook
from epf_cli.features.power import LEAST_DAYS, place_mean
from epf_cli.features.regression import day_type_profile, or_zero
from epf_cli.features.selection import PAST_DAYS, DriverInputs, InputSelection
from epf_cli.features.shrinkage import RAW_SHRINKAGE, USUAL_SHRINKAGE, outlook_anomaly
from epf_cli.market.clock import DAY

_PROFILE_HALF_LIFE = 14
# Without an outlook, the latest departure from normal fades in about this many hours.
_FADE_HOURS = {"wind": 30, "solar": 24, "temperature": 24}
_OTHER_FADE_HOURS = 120
_DEGREES_A_UNIT = 10


@dataclass(frozen=True)
class Expectations:
    """What a day's drivers need beyond that day's view. `forecasting/history.py` gathers it."""

    outlooks: Mapping[DriverInputs, PowerOutlook]
    cycles: Mapping[DriverInputs, Floats]
    """The seasonal cycles of those drivers that have a year of history."""
    shrinkages: Mapping[str, Floats]
    """By the driver's name. The neighbours' outlooks are shrunk as the zone's own are."""
    coupling: Mapping[DriverInputs, float]
    """With neighbours: how much a megawatt of each driver counts. Those that hardly do are left out."""

    def shrinkage(self, name: str, outlook: PowerOutlook) -> Floats:
        return RAW_SHRINKAGE if outlook.is_synthetic else self.shrinkages.get(name, USUAL_SHRINKAGE)


@dataclass(frozen=True)
class DriverSeries:
    """A driver over the past days and the days to come: [PAST_DAYS + days, 24]."""

    values: Floats
    """As known, and where not, as expected."""
    normal: Floats
    is_known: np.ndarray
    """Where `values` were known, or could be estimated from the weather."""

    def __add__(self, other: "DriverSeries") -> "DriverSeries":
        return DriverSeries(
            self.values + other.values, self.normal + other.normal, self.is_known & other.is_known
        )

    def over_all_days(self, as_normal: bool) -> Floats:
        """The values or, `as_normal`, those of the past and the normal for the days to come."""
        if as_normal:
            return np.concatenate([self.values[:PAST_DAYS], self.normal[PAST_DAYS:]])
        return self.values


def own_drivers(
    view: View, selection: InputSelection, facts: Floats, expectations: Expectations
) -> tuple[dict[str, DriverSeries], DriverSeries | None]:
    """The zone's drivers by name, and its temperature. The calendar's `facts` have a row a day."""
    temperature = None
    if selection.temperature:
        series = _driver_series(view, selection.temperature, facts, expectations, None)
        # What counts is the change from the last weeks, so they must have been observed.
        if series.is_known[PAST_DAYS - 2 * LEAST_DAYS : PAST_DAYS].any(axis=1).sum() >= LEAST_DAYS:
            temperature = series
    drivers = {
        driver.name: _driver_series(view, driver, facts, expectations, temperature)
        for driver in selection.drivers
    }
    return drivers, temperature


def seasonal_cycle_of(view: View, driver: DriverInputs) -> Floats | None:
    return normals.seasonal_cycle(long_history(view, driver), view.first_day - normals.HISTORY_DAYS * DAY)


def long_history(view: View, driver: DriverInputs) -> Floats:
    """The days that a seasonal cycle is fitted on, [days, 24]."""
    return known_values(view, driver, view.slots(-normals.HISTORY_DAYS, normals.HISTORY_DAYS))


def outlook_record(
    view: View, later: View, driver: DriverInputs, outlook: PowerOutlook, cycle: Floats | None
) -> dict[str, Floats]:
    """How a `view`'s outlook compares with what a `later` view has observed, for `fit_shrinkage`."""
    past = known_values(view, driver, view.slots(-PAST_DAYS, PAST_DAYS))
    normal = _seasonal_normal(view, driver, past, cycle, PAST_DAYS + OUTLOOK_DAYS)
    outcome = known_values(later, driver, view.slots(0, OUTLOOK_DAYS))
    return outlook_anomaly(driver.name, outlook, past, normal).record(outcome)


def expected_load(past: Floats, facts: Floats, temperature: DriverSeries | None) -> tuple[Floats, Floats]:
    """The load of all days as the calendar has it, and as the calendar and the temperature have it."""
    normal = day_type_profile(past, facts, _PROFILE_HALF_LIFE)
    if temperature is None:
        return normal, normal
    warmth = above_recent(temperature.values.mean(axis=1), _PROFILE_HALF_LIFE) / _DEGREES_A_UNIT
    return normal, day_type_profile(past, facts, _PROFILE_HALF_LIFE, warmth)


def completed(name: str, values: Floats, normal: Floats, expected: Floats) -> DriverSeries:
    """A driver whose `values` are NaN where they are not known."""
    is_known = ~np.isnan(values)
    values = np.where(is_known, values, or_zero(_with_persistence(name, values, expected)))
    return DriverSeries(values, or_zero(normal), is_known)


def above_recent(values: Floats, days: int) -> Floats:
    """Values, less their mean over the last `days` past days."""
    return values - values[PAST_DAYS - days : PAST_DAYS].mean()


def _driver_series(
    view: View,
    driver: DriverInputs,
    facts: Floats,
    expectations: Expectations,
    temperature: DriverSeries | None,
) -> DriverSeries:
    values = known_values(view, driver, view.slots(-PAST_DAYS, len(facts)))
    values[PAST_DAYS + driver.forecast_for_day_one :] = np.nan
    past = values[:PAST_DAYS]
    if driver.name in normals.FOLLOWS_SEASONS:
        expected = normal = _seasonal_normal(view, driver, past, expectations.cycles.get(driver), len(facts))
    else:
        normal, expected = expected_load(past, facts, temperature if driver.name == "load" else None)
    if outlook := expectations.outlooks.get(driver):
        anomaly = outlook_anomaly(driver.name, outlook, past, normal)
        shrunk = anomaly.expected(expectations.shrinkage(driver.name, outlook))
        expected = normal.copy()
        np.copyto(expected[FIRST_READ:], shrunk, where=~np.isnan(shrunk))
        outlook.fill_gaps(values)
    return completed(driver.name, values, normal, expected)


def _seasonal_normal(
    view: View, driver: DriverInputs, past: Floats, cycle: Floats | None, days: int
) -> Floats:
    normal = normals.normal_output(driver.name, past, cycle, view.first_day - PAST_DAYS * DAY, days)
    if driver.name != "temperature":
        return normal
    # Some stations report only every few hours.
    return np.where(np.isnan(normal), place_mean(normal)[:, None], normal)


def _with_persistence(name: str, values: Floats, expected: Floats) -> Floats:
    """`expected`, plus the latest departure from it, which decays exponentially."""
    departures = (values - expected).ravel()
    seen = np.flatnonzero(~np.isnan(departures))
    if not len(seen):
        return expected
    result, last_day = expected.copy(), seen[-24:]
    after = result.reshape(-1)[seen[-1] + 1 :]
    left = np.exp(-np.arange(1, len(after) + 1) / _FADE_HOURS.get(name, _OTHER_FADE_HOURS))
    if name == "solar":
        usual = expected.take(last_day).sum()
        after *= 1 + left * (min(departures[last_day].sum() / usual, 1) if usual > 0 else 0)
    elif name == "wind":
        after[:] = np.maximum(after + left * departures[seen[-2:]].mean(), 0)
    else:
        after += left * departures[last_day].mean()
    return result
