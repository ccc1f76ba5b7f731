"""From a run's steps, three or six hours apart, to hours."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.sources.services.ecmwf.archive import COARSE_HOURS, VARIABLES
from epf_cli.sources.services.places import Place

# Other sources use the same places. A column of its own keeps each series to one source.
_PREFIX = "ecmwf_"
_MINUTES_SAMPLED = np.array([7.5, 22.5, 37.5, 52.5])


def zone_columns(places: Sequence[Place]) -> list[str]:
    """Nobody heats, and no panel stands, at sea."""
    return [
        f"{_PREFIX}{place.name}__{variable}"
        for place in places
        for variable in (
            ["wind_speed_100m"] if place.is_at_sea else ["temperature", "wind_speed_100m", "radiation"]
        )
    ]


def hourly(run: datetime, steps: pd.DataFrame, places: Sequence[Place]) -> pd.DataFrame:
    """A run's weather by the hour, from `steps` that have the `archive_columns` of these places.

    Temperature and wind are interpolated linearly. The radiation between two steps is spread over their
    hours in proportion to the sun's height, which keeps its sum. Each variable uses the steps that have it,
    and stays empty where those are more than `COARSE_HOURS` apart.
    """
    hours = np.arange(steps.index[0], steps.index[-1])
    times = (pd.Timestamp(run) + pd.to_timedelta(hours, "h")).as_unit("us").rename("time")
    by_variable = steps.to_numpy().reshape(len(steps), len(VARIABLES), len(places)).swapaxes(0, 1)
    temperature, wind, energy = by_variable
    table = np.hstack(
        [
            _interpolated(steps.index.to_numpy(), temperature, hours),
            _interpolated(steps.index.to_numpy(), wind, hours),
            _spread_by_sun(steps.index.to_numpy(), energy, hours, _sun_heights(times, places)),
        ]
    )
    variables = ("temperature", "wind_speed_100m", "radiation")
    names = [f"{_PREFIX}{place.name}__{variable}" for variable in variables for place in places]
    return pd.DataFrame(table.round(1), times, names)


def _between_steps(steps: np.ndarray, values: Floats, hours: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each hour: the step before it, the hours to the next step, and the values at those two steps.

    `values` are [step, place]. Steps without any value are passed over.
    """
    has_values = ~np.isnan(values).all(axis=1)
    # An empty step at each end gives every hour a step on both sides.
    steps = np.array([hours.min(initial=0) - 1, *steps[has_values], hours.max(initial=0) + 2])
    values = np.pad(values[has_values], [(1, 1), (0, 0)], constant_values=np.nan)
    before = steps.searchsorted(hours, side="right") - 1
    length = np.diff(steps)[before]
    after = np.where((length <= COARSE_HOURS)[:, None], values[before + 1], np.nan)
    return steps[before], length, values[before], after


def _interpolated(steps: np.ndarray, values: Floats, hours: np.ndarray) -> Floats:
    start, length, before, after = _between_steps(steps, values, hours)
    return np.asarray(before + (after - before) * ((hours - start) / length)[:, None])


def _spread_by_sun(steps: np.ndarray, sums: Floats, hours: np.ndarray, sun: Floats) -> Floats:
    start, length, before, after = _between_steps(steps, sums, hours)
    _, first_rows, step_of_row = np.unique(start, return_index=True, return_inverse=True)
    sun_in_step = np.add.reduceat(sun, first_rows)[step_of_row]
    evenly = np.broadcast_to(1 / length[:, None], sun.shape).copy()
    share = np.divide(sun, sun_in_step, out=evenly, where=sun_in_step > 0)
    # Rounding in the file lets the sum fall a little at night.
    return np.asarray(np.maximum(after - before, 0) * share)


def _sun_heights(times: pd.DatetimeIndex, places: Sequence[Place]) -> Floats:
    """[hour, place]: the mean sine of the sun's elevation, zero at night. Good to about a degree."""
    day = times.day_of_year.to_numpy()[:, None, None]
    since_equinox = 2 * np.pi * (day - 81) / 365
    declination = np.radians(23.45) * np.sin(since_equinox)
    equation_of_time = (
        9.87 * np.sin(2 * since_equinox) - 7.53 * np.cos(since_equinox) - 1.5 * np.sin(since_equinox)
    )
    latitude = np.radians([place.latitude for place in places])[:, None]
    longitude = np.array([place.longitude for place in places])[:, None]
    solar_minutes = (
        60 * times.hour.to_numpy()[:, None, None] + _MINUTES_SAMPLED + 4 * longitude + equation_of_time
    )
    hour_angle = np.radians(solar_minutes / 4 - 180)
    height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
        hour_angle
    )
    return np.maximum(height, 0).mean(axis=-1)
