"""Turning weather into wind and solar power, by curves fitted on the last weeks.

Short windows follow the growing capacity. Weather comes as [days, 24, places], power as [days, 24].
"""

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.regression import DAILY_WAVES, or_zero, recency, ridge, solve_ridge, weighted_mean

LEAST_DAYS = 7
"""How many days of weather beside power a curve needs."""

# A fleet spread over a country feels one place's gusts and lulls over this many hours before and after.
_HOURS_AROUND_ALOFT, _HOURS_AROUND_AT_GROUND = (2, 3), (4, 5)
# Where the power curve may bend, in standard deviations of the wind.
_WIND_KNOTS = np.array([-1.0, -0.4, 0.3, 1.0, 1.8])
_INDEX_PENALTY, _CURVE_PENALTY, _CLOUD_PENALTY = 30, 1, 0.01
# Wind power may exceed the last weeks' record by this factor, and light count as this many times the usual.
_MOST_ABOVE_RECORD, _MOST_LIGHT = 1.15, 3
_DAWN_SHARE_OF_NOON = 0.02
_WIND_HALF_LIFE, _SOLAR_HALF_LIFE, _CLOUD_HALF_LIFE = 60, 7, 20


def wind_power(past_power: Floats, speeds: Floats, at_ground: bool) -> Floats:
    """Wind power on all days of `speeds`, whose first days are those of `past_power`.

    A first regression weighs the places into one index of the wind. A second fits a piecewise linear power
    curve to that index.
    """
    days = len(past_power)
    standard = moving_average(
        _standardised(speeds, days), *(_HOURS_AROUND_AT_GROUND if at_ground else _HOURS_AROUND_ALOFT)
    )
    usable = ~np.isnan(past_power + standard[:days, :, 0])
    if usable.sum() < LEAST_DAYS * 24:
        return np.full(speeds.shape[:2], np.nan)
    weights, targets = (recency(days, _WIND_HALF_LIFE)[:, None] * usable).ravel(), or_zero(past_power).ravel()

    def fitted(*rows: Floats, penalty: float) -> Floats:
        inputs = np.vstack([np.ones(waves.shape[1]), *rows])
        return ridge(inputs[:, : usable.size].T, targets, weights, penalty) @ inputs

    # At the ground the wind rises by day, and at hub height it does not: the waves take that out.
    waves = np.tile(DAILY_WAVES.T, len(speeds))
    index = fitted(or_zero(standard).reshape(waves.shape[1], -1).T, waves, penalty=_INDEX_PENALTY)
    seen = index[: usable.size][usable.ravel()]
    index = (index - seen.mean()) / (seen.std() or 1)
    curve = fitted(
        index, np.maximum(index - _WIND_KNOTS[:, None], 0), waves[:2] * index, penalty=_CURVE_PENALTY
    )
    curve = np.where(np.isnan(standard[..., 0]), np.nan, curve.reshape(-1, 24))
    return np.clip(curve, 0, _MOST_ABOVE_RECORD * past_power[usable].max(initial=0))


def solar_power(past_power: Floats, radiation: Floats) -> Floats:
    """Solar power as each hour's recent ratio to radiation."""
    days, light = len(past_power), place_mean(radiation)
    both = past_power + light[:days]
    if np.isfinite(both).sum() < LEAST_DAYS * 24:
        return np.full(light.shape, np.nan)
    weights, gaps = recency(days, _SOLAR_HALF_LIFE), both * 0
    power, usual = weighted_mean(past_power + gaps, weights), weighted_mean(light[:days] + gaps, weights)
    # At dawn the ratio is one of two tiny numbers, so it is drawn towards the whole day's.
    floor = _DAWN_SHARE_OF_NOON * np.nanmax(usual) or 1
    ratio = (power + floor * np.nansum(power) / (np.nansum(usual) or 1)) / (usual + floor)
    plain = ratio * light
    # Output need not be proportional to light, and a service's hour may be stamped at its start or its end.
    clearness = np.minimum(light / (usual + floor), _MOST_LIGHT) - 1
    earlier = or_zero(ratio * (np.roll(light, 1, axis=1) - light))
    inputs = np.array([plain * clearness, earlier - weighted_mean(earlier[:days], weights)]).reshape(2, -1)
    misses = past_power - plain[:days]
    seen = or_zero(inputs[:, : misses.size])
    weighted = seen * (recency(days, _CLOUD_HALF_LIFE)[:, None] * ~np.isnan(misses)).ravel()
    gram = weighted @ seen.T
    correction = (
        solve_ridge(gram, weighted @ or_zero(misses).ravel(), _CLOUD_PENALTY * np.trace(gram) + 1e-9) @ inputs
    )
    return np.maximum(plain + correction.reshape(-1, 24), 0)


def solar_power_from_sky(past_power: Floats, sky: Floats) -> Floats:
    """Solar power where there is no radiation, only cloud cover or minutes of sunshine."""
    days, state = len(past_power), place_mean(sky)
    if np.isfinite(past_power + state[:days]).sum() < LEAST_DAYS * 24:
        return np.full(state.shape, np.nan)
    weights = recency(days, _SOLAR_HALF_LIFE)
    usual = weighted_mean(past_power, weights)
    effect = usual * (state - weighted_mean(state[:days], weights))
    weights = recency(days, _CLOUD_HALF_LIFE)
    covariance = np.nansum(weighted_mean(effect[:days] * (past_power - usual), weights))
    slope = covariance / (np.nansum(weighted_mean(effect[:days] ** 2, weights)) or 1)
    return np.maximum(usual + slope * effect, 0)


def place_mean(weather: Floats) -> Floats:
    """The mean over the places that have a value."""
    means = weather.sum(axis=-1) / weather.shape[-1]
    if weather.shape[-1] > 1 and (gaps := np.isnan(means)).any():
        some = weather[gaps]
        count = (~np.isnan(some)).sum(axis=-1)
        means[gaps] = or_zero(some).sum(axis=-1) / np.where(count > 0, count, np.nan)
    return means


def moving_average(weather: Floats, before: int, after: int) -> Floats:
    """Over `before` hours before each hour and `after` hours after it. A gap stays one."""
    hourly = weather.reshape(-1, weather.shape[-1])
    present = ~np.isnan(hourly)
    window = np.ones(before + 1 + after)
    totals = [
        np.convolve(place, window)[after : after + len(hourly)]
        for place in (*or_zero(hourly).T, present[:, 0])
    ]
    means = np.transpose(totals[:-1] / np.maximum(totals[-1], 1))
    return np.where(present, means, np.nan).reshape(weather.shape)


def _standardised(weather: Floats, past_days: int) -> Floats:
    """Z-scores of each place against its own past. A missing place gets the mean of the others."""
    past = weather[:past_days].reshape(-1, weather.shape[-1])
    evenly = np.ones(len(past))
    mean = weighted_mean(past, evenly)
    deviation = np.sqrt(weighted_mean((past - mean) ** 2, evenly))
    standard = (weather - mean) / np.where(deviation > 0, deviation, np.nan)
    missing = np.isnan(standard)
    return np.where(missing, place_mean(standard)[..., None], standard) if missing.any() else standard
