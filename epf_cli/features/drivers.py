"""Load, wind and solar: how they were, and what to expect of them."""

from dataclasses import dataclass

import numpy as np

from epf_cli.features import power
from epf_cli.features.inventory import PAST_DAYS, Driver
from epf_cli.features.regression import like_days, or_zero, recency, weighted_mean
from epf_cli.market.clock import Hours
from epf_cli.market.columns import variable_of
from epf_cli.market.data import Floats
from epf_cli.market.known import Known, Outlook

# Weather that is still to come is asked of the outlook from so many days before lead day 1.
OUTLOOK_OVERLAP_DAYS = 2
_NORMAL_HALF_LIFE = {"wind": 30, "solar": 7}
_LIKE_DAYS_HALF_LIFE = 14
_FADE_HOURS = {"wind": 30, "solar": 24}
_OTHER_FADE_HOURS = 120
# A weather model's run is about this old when a morning forecast uses it.
_USUAL_OUTLOOK_AGE_HOURS = 6
_OTHER_WEATHER_DAYS_BACK = 21


@dataclass(frozen=True)
class Course:
    """A driver over the past days and the days to come: [PAST_DAYS + days, 24]."""

    values: Floats
    """As known, and where not, as expected."""
    normal: Floats
    known: np.ndarray
    """Where `values` were known."""
    spread: float


def outlook_skill(lead_hours: Floats) -> Floats:
    """How well a weather forecast correlates with what comes: 0.97 a day ahead, 0.5 a week ahead."""
    return np.exp(-((np.maximum(lead_hours, 0) / (9 * 24)) ** 1.8))


def course_of(known: Known, driver: Driver, outlook: Outlook, facts: Floats) -> Course:
    """`facts` has a row for each day, and `outlook` starts OUTLOOK_OVERLAP_DAYS before lead day 1."""
    hours = known.slots(-PAST_DAYS, len(facts))
    values = np.sum([_part(known, *part, hours) for part in driver.parts], axis=0)
    values[PAST_DAYS + driver.forecast_for_day_one :] = np.nan
    past = values[:PAST_DAYS]
    ahead = _Ahead(known, driver, outlook, hours) if driver.outlook else None
    if driver.name in _NORMAL_HALF_LIFE:
        by_hour = weighted_mean(past, recency(PAST_DAYS, _NORMAL_HALF_LIFE[driver.name]))
        normal = np.tile(by_hour, (len(values), 1))
    else:
        normal = like_days(past, facts, _LIKE_DAYS_HALF_LIFE)
    if ahead and ahead.variable == "temperature":
        expected = _fading(driver.name, values, like_days(past, facts, _LIKE_DAYS_HALF_LIFE, ahead.warmth()))
    else:
        expected = _fading(driver.name, values, normal)
        expected = ahead.power(past, normal, expected) if ahead else expected
    is_known = ~np.isnan(values)
    values = np.where(is_known, values, or_zero(expected))
    return Course(values, or_zero(normal), is_known, float(values[:PAST_DAYS].std()) or 1.0)


def latest_miss(known: Known, driver: Driver) -> float:
    """How far the last four measured hours lay above their day-ahead forecast."""
    hours = known.slots(-2, 2).ravel()
    misses = np.sum(
        [known.at(real, hours) - known.at(forecast, hours) for real, forecast in driver.parts], axis=0
    )
    misses = misses[~np.isnan(misses)][-4:]
    return float(misses.mean()) if len(misses) else 0.0


def _part(known: Known, measured: str, forecast: str, hours: Hours) -> Floats:
    """The day-ahead forecast goes first: it is what the auction cleared on, and it is out a day sooner."""
    values = known.at(forecast, hours)
    missing = np.isnan(values)
    values[missing] = known.at(measured, hours[missing])
    return values


def _fading(name: str, values: Floats, normal: Floats) -> Floats:
    """Normal, plus the latest departure from it, which fades."""
    departures = (values - normal).ravel()
    seen = np.flatnonzero(~np.isnan(departures))
    if not len(seen):
        return normal
    hours_since = np.maximum(np.arange(values.size) - seen[-1], 0).reshape(values.shape)
    left = np.exp(-hours_since / _FADE_HOURS.get(name, _OTHER_FADE_HOURS)) * (hours_since > 0)
    if name == "solar":
        usual = normal.ravel()[seen[-24:]].sum()
        return normal * (1 + left * (departures[seen[-24:]].sum() / usual if usual > 0 else 0))
    return normal + left * departures[seen[-2 if name == "wind" else -24 :]].mean()


class _Ahead:
    """A driver's outlook. In a replay that has none, it is imitated by degrading what really came."""

    def __init__(self, known: Known, driver: Driver, outlook: Outlook, hours: Hours) -> None:
        self.known, self.driver, self.hours = known, driver, hours
        self.variable = variable_of(driver.outlook[0])
        self.imitated = known.has_outcome and not any(name in outlook.values for name in driver.outlook)
        self.columns = np.full((*hours.shape, len(driver.outlook)), np.nan)
        leads = self.columns.copy()
        reach = slice(PAST_DAYS - OUTLOOK_OVERLAP_DAYS, min(PAST_DAYS + driver.outlook_days, len(hours)))
        for place, name in enumerate(driver.outlook):
            if self.imitated:
                self.columns[reach, :, place] = known.outcome(name, hours[reach])
            elif name in outlook.values:
                self.columns[reach, :, place] = outlook.values[name][: reach.stop - reach.start]
                leads[reach, :, place] = outlook.lead_hours[name][: reach.stop - reach.start]
            if self.variable:
                seen = known.past_weather(name, hours[:PAST_DAYS])
                np.copyto(self.columns[:PAST_DAYS, :, place], seen, where=~np.isnan(seen))
        self.skill = np.zeros(hours.shape)
        if self.imitated:
            age = _USUAL_OUTLOOK_AGE_HOURS + 24 * (known.outlook_age_days or 0)
            self.skill[reach] = outlook_skill(hours[reach] - known.nominal_issue_hour + float(age))
        else:
            self.skill[reach] = or_zero(outlook_skill(power.place_mean(leads[reach])))

    def warmth(self) -> Floats:
        """Each day's mean temperature against the recent one, in tens of degrees."""
        daily = power.place_mean(power.place_mean(self.columns))
        departure = or_zero(
            daily - weighted_mean(daily[:PAST_DAYS], recency(PAST_DAYS, _LIKE_DAYS_HALF_LIFE))
        )
        departure[PAST_DAYS:] *= self.skill[PAST_DAYS:].mean(axis=1)
        return departure / 10

    def power(self, past: Floats, normal: Floats, otherwise: Floats) -> Floats:
        """What the outlook says, drawn towards `otherwise` as far as its lead time warrants."""
        if not self.variable:
            said = self.columns.sum(axis=-1)
        elif self.driver.name == "wind":
            said = power.wind_power(past, self.columns)
        elif self.variable == "radiation":
            said = power.solar_power(past, self.columns)
        else:
            said = power.solar_power_from_sky(past, self.columns)
        if self.imitated:
            measured = sum(self.known.outcome(column, self.hours) for column, _ in self.driver.parts)
            truth = np.where(np.isnan(said), measured, said)
            # The error is the weather of some weeks before, which has the right size and persistence.
            noise = np.zeros(truth.shape)
            noise[_OTHER_WEATHER_DAYS_BACK:] = or_zero(past - normal[:PAST_DAYS])[
                : len(noise) - _OTHER_WEATHER_DAYS_BACK
            ]
            said = normal + self.skill * (truth - normal) + np.sqrt(1 - self.skill**2) * noise
        expected = normal + self.skill * (said - normal)
        return np.where(np.isnan(expected) | (self.skill == 0), otherwise, np.maximum(expected, 0))
