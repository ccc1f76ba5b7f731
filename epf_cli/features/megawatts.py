"""Reading load, wind, solar and the temperature from a view, each as one series."""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features.power import place_mean
from epf_cli.features.regression import or_zero, recency, weighted_mean
from epf_cli.features.selection import PAST_DAYS, DriverInputs, Parts
from epf_cli.market.clock import Hours

FREEZING = 273.15
_LOAD_ERROR_HALF_LIFE = 7


def known_values(view: View, driver: DriverInputs, hours: Hours) -> Floats:
    """A driver's [days, 24], NaN where it is not known. For load, `hours` start PAST_DAYS back."""
    if driver.name == "temperature":
        return kelvins(np.moveaxis(view.past_weather(driver.outlook, hours), 0, -1))
    if driver.name == "load":
        return _load(view, *driver.parts[0], hours)
    return megawatts(view, driver.parts, hours)


def megawatts(view: View, parts: Parts, hours: Hours) -> Floats:
    """The sum of parts, each as the auction expected it or, without such a forecast, as it was measured."""
    total = np.zeros(hours.shape)
    for measured, forecast in parts:
        values = view.at(forecast, hours)
        missing = np.isnan(values)
        values[missing] = view.at(measured, hours[missing])
        if len(parts) > 1 and np.isnan(values.flat[:1]).any():
            # A country's first offshore farm must not turn all the wind before it into a gap.
            firsts = np.concatenate([view.hours_with_values(column)[:1] for column in (measured, forecast)])
            values[hours < firsts.min(initial=hours.max() + 1)] = 0
        total += values
    # Before the first value of every part, it is a gap after all.
    return total if len(parts) == 1 else np.where(total == 0, np.nan, total)


def kelvins(celsius: Floats) -> Floats:
    """The mean over the places of [days, 24, place]. Like power, it is then never negative."""
    present = (~np.isnan(celsius)).sum(axis=-1)
    if ((present > 0) & (present < present.max())).any():
        # A mountain station that drops out is no warm spell.
        fullest = celsius[present == present.max()]
        offsets = weighted_mean(fullest - place_mean(fullest)[:, None], np.ones(len(fullest)))
        celsius = celsius - or_zero(offsets)
    return place_mean(celsius) + FREEZING


def _load(view: View, measured: str, forecast: str, hours: Hours) -> Floats:
    """Operators' load forecasts are off for weeks on end, so they only fill in, less their recent error."""
    load, expected = view.at(measured, hours), view.at(forecast, hours)
    error = weighted_mean((load - expected)[:PAST_DAYS], recency(PAST_DAYS, _LOAD_ERROR_HALF_LIFE))
    return np.where(np.isnan(load), expected + or_zero(error), load)
