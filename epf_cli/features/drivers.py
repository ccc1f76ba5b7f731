"""Load, wind, solar and the temperature: how they were, and what to expect of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from epf_cli.data.catalogue import variable_of
from epf_cli.data.dataset import Floats
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import OUTLOOK_DAYS, Known
from epf_cli.features import climate
from epf_cli.features.outlooks import (
    FIRST_READ,
    RAW_SHRINKAGE,
    USUAL_SHRINKAGE,
    DriverOutlook,
    Statement,
    fit_shrinkage,
    kelvins,
    outlook_anomaly,
    outlook_of,
)
from epf_cli.features.power import LEAST_DAYS, place_mean
from epf_cli.features.regression import day_type_profile, or_zero, recency, weighted_mean
from epf_cli.features.selection import PAST_DAYS, DriverInputs
from epf_cli.market.clock import DAY, Hours

_PROFILE_HALF_LIFE, _LOAD_ERROR_HALF_LIFE = 14, 7
_FADE_HOURS = {"wind": 30, "solar": 24, "temperature": 24}
_OTHER_FADE_HOURS = 120
# The errors of successive outlooks are correlated, so one every few days is enough to fit the shrinkage on.
_JUDGED_DAYS_BACK = (*range(OUTLOOK_DAYS - 2, 70, 2), *range(71, 365, 8))

Recall = Callable[[str, Callable[[], Any]], Any]
"""Gives the result that it holds under a key, or else computes it."""


@dataclass(frozen=True)
class DriverSeries:
    """A driver over the past days and the days to come: [PAST_DAYS + days, 24]."""

    values: Floats
    """As known, and where not, as expected."""
    normal: Floats
    known: np.ndarray
    """Where `values` were known, or could be estimated from the weather."""
    temperature: "DriverSeries | None" = None
    """In kelvins, for a load that follows an outlook of it."""

    def __add__(self, other: "DriverSeries") -> "DriverSeries":
        return DriverSeries(self.values + other.values, self.normal + other.normal, self.known & other.known)

    def over_all_days(self, as_normal: bool) -> Floats:
        """The values or, `as_normal`, those of the past and the normal for the days to come."""
        return (
            np.concatenate([self.values[:PAST_DAYS], self.normal[PAST_DAYS:]]) if as_normal else self.values
        )


@dataclass(frozen=True)
class _PastOutlook:
    """What one morning's outlooks said of a driver, and what was known of the driver then."""

    past: Floats
    statement: Statement
    others: list[Statement | None]


def fit_climatology(known: Known, drivers: Sequence[DriverInputs], recall: Recall) -> dict[str, Floats]:
    """For wind, solar and the temperature: the seasonal cycle, and the shrinkage of their outlooks.

    Successive fits judge mostly the same outlooks, so `recall` is asked for each morning's.
    """
    drivers = [_temperature_behind(driver) or driver for driver in drivers]
    climatology, seasonal = {}, [driver for driver in drivers if driver.name in climate.FOLLOWS_SEASONS]
    for driver in seasonal:
        if (cycle := seasonal_cycle_of(known, driver)) is not None:
            climatology[f"{driver.name} cycle"] = cycle
    judged = [driver for driver in seasonal if driver.outlook]
    mornings = {
        view: recall(f"past outlooks {judged} {view.fingerprint}", partial(_past_outlooks, view, judged))
        for view in map(known.replay, _JUDGED_DAYS_BACK if judged else ())
        if not all(view.imitates(driver.outlook) for driver in judged)
    }
    for driver in judged:
        anomalies, outcomes = [], []
        for view, outlooks in mornings.items():
            if then := outlooks.get(driver.name):
                normal = _seasonal_normal(view, driver, then.past, climatology, PAST_DAYS + OUTLOOK_DAYS)
                anomalies.append(outlook_anomaly(driver.name, then.statement, then.past, normal, then.others))
                outcomes.append(view.slots(0, OUTLOOK_DAYS))
        came = _as_known(known, driver, np.concatenate(outcomes)) if outcomes else np.empty(0)
        climatology[f"{driver.name} shrinkage"] = fit_shrinkage(
            anomalies, list(came.reshape(-1, OUTLOOK_DAYS, 24))
        )
    return climatology


def _past_outlooks(view: Known, drivers: Sequence[DriverInputs]) -> dict[str, _PastOutlook]:
    hours, outlook = view.slots(-PAST_DAYS, PAST_DAYS + OUTLOOK_DAYS), outlook_of(view, OUTLOOK_DAYS)
    found = {}
    for driver in drivers:
        if not view.imitates(driver.outlook):
            past = _as_known(view, driver, hours[:PAST_DAYS])
            _, own, others = DriverOutlook(view, driver, outlook, hours).statements(past, with_others=True)
            found[driver.name] = _PastOutlook(past, own, others)
    return found


def seasonal_cycle_of(known: Known, driver: DriverInputs) -> Floats | None:
    return climate.seasonal_cycle(history_of(known, driver), known.first_day - climate.CYCLE_DAYS * DAY)


def history_of(known: Known, driver: DriverInputs) -> Floats:
    """The days that a seasonal cycle is fitted on, [days, 24]."""
    return _as_known(known, driver, known.slots(-climate.CYCLE_DAYS, climate.CYCLE_DAYS))


def driver_series(
    known: Known, driver: DriverInputs, outlook: Outlook, facts: Floats, climatology: Mapping[str, Floats]
) -> DriverSeries:
    """`facts` are the calendar's, with a row for each day."""
    hours = known.slots(-PAST_DAYS, len(facts))
    values = _as_known(known, driver, hours)
    values[PAST_DAYS + driver.forecast_for_day_one :] = np.nan
    past = values[:PAST_DAYS]
    if behind := _temperature_behind(driver):
        series = driver_series(known, behind, outlook, facts, climatology)
        # What counts is the change from the last weeks, so they must have been observed.
        observed = series.known[PAST_DAYS - 2 * LEAST_DAYS : PAST_DAYS].any(axis=1).sum() >= LEAST_DAYS
        temperature = series if observed else None
        load = completed(driver.name, values, *expected_load(past, facts, temperature))
        return replace(load, temperature=temperature)
    if driver.name in climate.FOLLOWS_SEASONS:
        expected = normal = _seasonal_normal(known, driver, past, climatology, len(hours))
    else:
        expected = normal = day_type_profile(past, facts, _PROFILE_HALF_LIFE)
    if driver.outlook:
        ahead = DriverOutlook(known, driver, outlook, hours)
        shrinkage = (
            RAW_SHRINKAGE if ahead.synthetic else climatology.get(f"{driver.name} shrinkage", USUAL_SHRINKAGE)
        )
        said, own, others = ahead.statements(past, with_others=bool(shrinkage[len(USUAL_SHRINKAGE) :].any()))
        shrunk = outlook_anomaly(driver.name, own, past, normal, others).expected(shrinkage)
        expected = np.concatenate(
            [normal[:FIRST_READ], np.where(np.isnan(shrunk), normal[FIRST_READ:], shrunk)]
        )
        np.copyto(values[:FIRST_READ], said[:FIRST_READ], where=np.isnan(values[:FIRST_READ]))
    return completed(driver.name, values, normal, expected)


def expected_load(past: Floats, facts: Floats, temperature: DriverSeries | None) -> tuple[Floats, Floats]:
    """The load of all days as the calendar has it, and as the calendar and the temperature have it."""
    normal = day_type_profile(past, facts, _PROFILE_HALF_LIFE)
    if temperature is None:
        return normal, normal
    warmth = above_recent(temperature.values.mean(axis=1), _PROFILE_HALF_LIFE) / 10
    return normal, day_type_profile(past, facts, _PROFILE_HALF_LIFE, warmth)


def completed(name: str, values: Floats, normal: Floats, expected: Floats) -> DriverSeries:
    """A driver whose `values` are NaN where they are not known."""
    is_known = ~np.isnan(values)
    values = np.where(is_known, values, or_zero(_with_persistence(name, values, expected)))
    return DriverSeries(values, or_zero(normal), is_known)


def above_recent(values: Floats, days: int) -> Floats:
    """Values, less their mean over the last so many past days."""
    return values - values[PAST_DAYS - days : PAST_DAYS].mean()


def latest_forecast_error(known: Known, driver: DriverInputs) -> float:
    """How far the last four measured hours lay above their day-ahead forecast."""
    hours = known.slots(-2, 2).ravel()
    misses = np.sum(
        [known.at(real, hours) - known.at(forecast, hours) for real, forecast in driver.parts], axis=0
    )
    misses = misses[~np.isnan(misses)][-4:]
    return float(misses.mean()) if len(misses) else 0.0


def _temperature_behind(driver: DriverInputs) -> DriverInputs | None:
    """The temperature as a driver of its own, if this one follows it."""
    follows = driver.parts and driver.outlook and variable_of(driver.outlook[0]) == "temperature"
    return replace(driver, name="temperature", parts=(), forecast_for_day_one=False) if follows else None


def _seasonal_normal(
    known: Known, driver: DriverInputs, past: Floats, climatology: Mapping[str, Floats], days: int
) -> Floats:
    cycle = climatology.get(f"{driver.name} cycle")
    normal = climate.normal_output(driver.name, past, cycle, known.first_day - PAST_DAYS * DAY, days)
    if driver.name != "temperature":
        return normal
    # Some stations report only every few hours.
    return np.where(np.isnan(normal), place_mean(normal)[:, None], normal)


def megawatts(known: Known, parts: Sequence[tuple[str, str]], hours: Hours) -> Floats:
    """The sum of parts, each as the auction expected it or, without such a forecast, as it was measured."""
    total = np.zeros(hours.shape)
    for measured, forecast in parts:
        values = known.at(forecast, hours)
        missing = np.isnan(values)
        values[missing] = known.at(measured, hours[missing])
        if len(parts) > 1 and missing.any():
            # A country's first offshore farm must not turn all the wind before it into a gap.
            firsts = np.concatenate([known.hours_with_values(column)[:1] for column in (measured, forecast)])
            values[hours < firsts.min(initial=hours.max() + 1)] = 0
        total += values
    # Before the first value of every part, it is a gap after all.
    return total if len(parts) == 1 else np.where(total == 0, np.nan, total)


def _as_known(known: Known, driver: DriverInputs, hours: Hours) -> Floats:
    if driver.name == "temperature":
        return kelvins(np.moveaxis(known.past_weather(driver.outlook, hours), 0, -1))
    if driver.name == "load":
        return _load(known, *driver.parts[0], hours)
    return megawatts(known, driver.parts, hours)


def _load(known: Known, measured: str, forecast: str, hours: Hours) -> Floats:
    """Operators' load forecasts are off for weeks on end, so they only fill in, less their recent error."""
    load, expected = known.at(measured, hours), known.at(forecast, hours)
    error = weighted_mean((load - expected)[:PAST_DAYS], recency(PAST_DAYS, _LOAD_ERROR_HALF_LIFE))
    return np.where(np.isnan(load), expected + or_zero(error), load)


def _with_persistence(name: str, values: Floats, expected: Floats) -> Floats:
    """`expected`, plus the latest anomaly from it, which decays exponentially."""
    departures = (values - expected).ravel()
    seen = np.flatnonzero(~np.isnan(departures))
    if not len(seen):
        return expected
    hours_since = np.arange(values.size).reshape(values.shape) - seen[-1]
    left = np.exp(-np.abs(hours_since) / _FADE_HOURS.get(name, _OTHER_FADE_HOURS)) * (hours_since > 0)
    if name == "solar":
        usual = expected.ravel()[seen[-24:]].sum()
        return expected * (1 + left * (min(departures[seen[-24:]].sum() / usual, 1) if usual > 0 else 0))
    if name == "wind":
        return np.maximum(expected + left * departures[seen[-2:]].mean(), 0)
    return expected + left * departures[seen[-24:]].mean()
