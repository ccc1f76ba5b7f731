"""An outlook of the weather, or a vendor's of wind and solar, as megawatts of one driver.

A model that is trained on observed weather would trust day 7 as much as day 1. So it is trained on outlooks,
and a past day that the archive has none for gets a synthetic one: the weather that came, plus an error.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from epf_cli.data.catalogue import variable_of
from epf_cli.data.column import Floats
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import OUTLOOK_DAYS, View
from epf_cli.features import power
from epf_cli.features.megawatts import kelvins, known_values, megawatts
from epf_cli.features.regression import or_zero
from epf_cli.features.selection import PAST_DAYS, DriverInputs
from epf_cli.market import clock
from epf_cli.market.clock import Hours

OVERLAP_DAYS = 2
"""The last days that have prices lack observed weather, so the outlook is asked for them too."""
FIRST_READ = PAST_DAYS - OVERLAP_DAYS
"""Among the past days, the row of the first that is read from the outlook."""
OUTCOME_DAYS = OUTLOOK_DAYS + 2
"""A view this many days later has observed all the days of an outlook."""

# A weather model's run is about this old when a morning forecast uses it.
_USUAL_AGE_HOURS = 6
_SKILL_HOURS, _SKILL_EXPONENT = 9 * 24, 1.8


@dataclass(frozen=True)
class PowerOutlook:
    """A driver's outlooks, in MW or, for the temperature, in kelvins."""

    values: Floats
    """[outlook, OVERLAP_DAYS + OUTLOOK_DAYS, 24], NaN where it does not reach. The main outlook is first."""
    skill: Floats
    """Like `values`: how well each is expected to correlate with what comes."""
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The places of the earlier hours in which the driver has no value."""
    estimates: Floats = field(default_factory=lambda: np.empty(0))
    """What the observed weather, or an old outlook, makes of those hours."""
    is_synthetic: bool = False
    """Then `values` are what came, and the error is still to be added."""

    @classmethod
    def of(cls, past: Floats, each: list[Floats], skills: list[Floats], is_synthetic: bool = False) -> Self:
        """From series that cover the past days too."""
        gaps = np.flatnonzero(np.isnan(past[:FIRST_READ]))
        values = np.array([one[FIRST_READ:] for one in each], np.float32)
        return cls(values, np.array(skills, np.float32), gaps, each[0].take(gaps), is_synthetic)

    def fill_gaps(self, values: Floats) -> None:
        """Puts the estimates into a driver's [days, 24]."""
        values.put(self.gaps, self.estimates)


def skill_at(lead_hours: Floats | Hours) -> Floats:
    """How well a weather forecast correlates with what comes.

    >>> skill_at(np.array([30, 150])).round(2)  # The middle of lead days 1 and 6.
    array([0.97, 0.6 ])
    """
    return np.exp(-((np.maximum(lead_hours, 0) / _SKILL_HOURS) ** _SKILL_EXPONENT))


def archived_outlook(view: View, driver: DriverInputs) -> PowerOutlook:
    """From the outlooks that a view has."""
    hours = view.slots(-PAST_DAYS, PAST_DAYS + OUTLOOK_DAYS)
    past, outlook = known_values(view, driver, hours[:PAST_DAYS]), view.outlook(hours[FIRST_READ:])
    each, skills = [], []
    for columns in (driver.outlook, *driver.other_outlooks):
        ahead, lead_hours = _read(outlook, columns, OVERLAP_DAYS + driver.outlook_days)
        each.append(_as_power(view, driver, columns, past, ahead, hours))
        skills.append(or_zero(skill_at(power.place_mean(np.moveaxis(lead_hours, 0, -1)))))
    return PowerOutlook.of(past, each, skills)


def synthetic_outlook(view: View, later: View, driver: DriverInputs, age_days: int) -> PowerOutlook:
    """For a `view` without an outlook, from what a `later` one has observed. It counts as `age_days` old."""
    hours, reach = view.slots(-PAST_DAYS, PAST_DAYS + OUTLOOK_DAYS), OVERLAP_DAYS + driver.outlook_days
    skill = skill_at(hours[FIRST_READ:] - clock.hour_number(view.issued) + _USUAL_AGE_HOURS + 24 * age_days)
    skill[reach:] = 0
    if driver.zone:
        # A neighbour counts for less, so the detour through its weather and a power curve is spared.
        outcome = megawatts(later, driver.parts, hours[FIRST_READ:])
        outcome[:OVERLAP_DAYS] = np.nan
        return PowerOutlook(outcome[None], skill[None], is_synthetic=True)
    past = known_values(view, driver, hours[:PAST_DAYS])
    ahead = np.array([later.at(column, hours[FIRST_READ:]) for column in driver.outlook])
    ahead[:, reach:] = np.nan
    outcome = _as_power(view, driver, driver.outlook, past, ahead, hours)
    if driver.parts and np.isnan(outcome[FIRST_READ:][:reach]).any():
        measured = np.sum([later.at(column, hours) for column, _ in driver.parts], axis=0)
        outcome = np.where(np.isnan(outcome), measured, outcome)
    return PowerOutlook.of(past, [outcome], [skill], is_synthetic=True)


def _read(outlook: Outlook, columns: tuple[str, ...], days: int) -> tuple[Floats, Floats]:
    """The values and the lead hours of the first `days` days, each as [column, all days read, 24]."""
    values, lead_hours = np.full((2, len(columns), OVERLAP_DAYS + OUTLOOK_DAYS, 24), np.nan)
    for place, name in enumerate(columns):
        if name in outlook.values:
            values[place, :days] = outlook.values[name][:days]
            lead_hours[place, :days] = outlook.lead_hours[name][:days]
    return values, lead_hours


def _as_power(
    view: View, driver: DriverInputs, columns: tuple[str, ...], past: Floats, ahead: Floats, hours: Hours
) -> Floats:
    """The driver in all the `hours`, as the `columns` have it. `ahead` is from the first day read on."""
    variable, series = variable_of(columns[0]), np.full((len(columns), *hours.shape), np.nan)
    series[:, FIRST_READ:] = ahead
    if not variable:
        # A vendor's figures are megawatts already.
        total, gaps = series.sum(axis=0), np.isnan(past[:FIRST_READ])
        if gaps.any():
            total[:FIRST_READ][gaps] = view.past_weather(columns, hours[:FIRST_READ][gaps]).sum(axis=0)
        return total
    # The weeks before are for fitting a curve, which the temperature does without.
    days = slice(FIRST_READ if variable == "temperature" else 0, PAST_DAYS)
    observed = view.past_weather(columns, hours[days])
    np.copyto(series[:, days], observed, where=~np.isnan(observed))
    weather, past = np.moveaxis(series, 0, -1), past[:FIRST_READ]
    if variable == "temperature":
        return kelvins(weather)
    if driver.name == "wind":
        return power.wind_power(past, weather, at_ground=variable == "wind_speed")
    if variable == "radiation":
        return power.solar_power(past, weather)
    return power.solar_power_from_sky(past, weather)
