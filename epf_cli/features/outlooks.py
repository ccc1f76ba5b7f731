"""An outlook as an anomaly from a driver's seasonal normal, and how far to shrink that anomaly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain

import numpy as np

from epf_cli.data.catalogue import variable_of
from epf_cli.data.dataset import Floats
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import OUTLOOK_DAYS, Known
from epf_cli.features import power
from epf_cli.features.regression import or_zero, solve_ridge, weighted_mean
from epf_cli.features.selection import PAST_DAYS, DriverInputs
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import Hours

OVERLAP_DAYS = 2
"""The last days that have prices lack observed weather, so the outlook is asked for them too."""
FIRST_READ = PAST_DAYS - OVERLAP_DAYS
SYNTHETIC_AFTER_DAYS = OUTLOOK_DAYS + 2
"""A synthetic outlook is complete only once its last day's weather has been observed."""
FREEZING = 273.15

# A weather model's run is about this old when a morning forecast uses it.
_USUAL_AGE_HOURS = 6
_OTHER_WEATHER_DAYS_BACK = 21
# Forecast errors are about normal in wind speed, which the root of wind power resembles.
_EXPONENTS = {"wind": 0.5}
# An anomaly is multiplied by a * skill + b * (1 - skill), and c times its fast swings are taken out. The
# shrinkage is (a, b, c). A weather model's raw output needs (1, 0, 0). MOSMIX and vendors have shrunk theirs
# already, and need (1, 1, 0). Until an archive tells which kind an outlook is, the shrinkage lies between.
# Each other outlook of the same hours adds a pair like (a, b): its weight at near and at far leads.
RAW_SHRINKAGE, USUAL_SHRINKAGE, _MOST_SHRINKAGE = np.array([1.0, 0.0, 0.0]), np.array([1.0, 0.4, 0.0]), 1.5
# Days ahead, a front is forecast better than its hour. Swings faster than this may be mistimed.
_TIMING_HOURS = 10
# The archive has to hold about this many outlooks, days apart, to count as much as the usual shrinkage.
_PRIOR_OUTLOOKS = 10
# The runs of one day are averaged. Yesterday's adds half a percent on real outlooks, and it would flatter
# simulated ones, whose errors are drawn afresh each day.
_LAGGED_WITHIN = timedelta(hours=20)


def skill_at(lead_hours: Floats) -> Floats:
    """How well a weather forecast correlates with what comes: 0.97 a day ahead, 0.5 a week ahead."""
    return np.exp(-((np.maximum(lead_hours, 0) / (9 * 24)) ** 1.8))


def kelvins(celsius: Floats) -> Floats:
    """The mean over the places of [days, 24, place]. Like power, it is then never negative."""
    present = (~np.isnan(celsius)).sum(axis=-1)
    if ((present > 0) & (present < present.max())).any():
        # A mountain station that drops out is no warm spell.
        fullest = celsius[present == present.max()]
        offsets = weighted_mean(fullest - power.place_mean(fullest)[:, None], np.ones(len(fullest)))
        celsius = celsius - or_zero(offsets)
    return power.place_mean(celsius) + FREEZING


def outlook_of(known: Known, days: int) -> Outlook:
    return known.outlook(_hours_read(known, days))


def _hours_read(known: Known, days: int) -> Hours:
    return known.slots(-OVERLAP_DAYS, OVERLAP_DAYS + min(days, OUTLOOK_DAYS))


@dataclass(frozen=True)
class Statement:
    """What an outlook says of a driver, in MW or kelvins: [OVERLAP_DAYS + days, 24]."""

    values: Floats
    """For a `synthetic` outlook, the outcome."""
    skill: Floats
    synthetic: bool


@dataclass(frozen=True)
class OutlookAnomaly:
    """An outlook as power or kelvins, raised to `exponent`: [OVERLAP_DAYS + days, 24], NaN where silent."""

    exponent: float
    normal: Floats
    departure: Floats
    skill: Floats
    swings: Floats | float = 0
    """For wind, the departure less its moving average."""
    dissent: tuple[Floats, ...] = ()
    """How far each of some other outlooks departs from this one. Zero where it is silent."""

    @property
    def parts(self) -> Floats:
        """On a new last axis, what each factor of a shrinkage multiplies."""
        doubtful_swings = self.swings * self.skill * np.sqrt(1 - self.skill**2)
        own, *others = (
            (part * self.skill, part * (1 - self.skill)) for part in (self.departure, *self.dissent)
        )
        return np.stack([*own, -doubtful_swings, *chain(*others)], axis=-1)

    def beside(self, others: Sequence["OutlookAnomaly | None"]) -> "OutlookAnomaly":
        """With the dissent of these outlooks. A stale one's counts for less, and a missing one has none."""
        dissent = [
            np.zeros(self.skill.shape)
            if other is None
            else or_zero(other.departure - self.departure) * np.minimum(other.skill / (self.skill + 1e-9), 1)
            for other in others
        ]
        return replace(self, dissent=tuple(dissent))

    def expected(self, shrinkage: Floats) -> Floats:
        """The normal plus the shrunk anomaly, in MW or kelvins. `shrinkage` has a factor for each part."""
        parts = self.parts
        return np.maximum(self.normal + parts @ shrinkage[: parts.shape[-1]], 0) ** (1 / self.exponent)


def fit_shrinkage(anomalies: list[OutlookAnomaly], outcomes: list[Floats]) -> Floats:
    """Regresses the outcomes on these outlooks' anomalies, with a ridge penalty towards the usual shrinkage.

    The outcomes start with lead day 1. Other outlooks start without any weight, and have to earn it.
    """
    if not anomalies:
        return USUAL_SHRINKAGE
    usual = np.pad(USUAL_SHRINKAGE, (0, 2 * len(anomalies[0].dissent)))
    gram, moments = np.zeros((len(usual), len(usual))), np.zeros(len(usual))
    for anomaly, outcome in zip(anomalies, outcomes, strict=True):
        parts, came = anomaly.parts[OVERLAP_DAYS:], np.maximum(outcome, 0) ** anomaly.exponent
        misses = came - anomaly.normal[OVERLAP_DAYS:] - parts @ usual
        seen = np.isfinite(misses)
        gram += parts[seen].T @ parts[seen]
        moments += parts[seen].T @ misses[seen]
    # An outlook that joined the archive late has only its own days to show.
    counts = np.maximum(np.sum([or_zero(one.parts).any(axis=(0, 1)) for one in anomalies], axis=0), 1)
    penalties = _PRIOR_OUTLOOKS * np.diag(gram) / counts + 1e-12
    # A weight below zero would bet against an outlook. The fit is repeated without any that has one.
    free, is_weight = np.ones(len(usual), bool), np.arange(len(usual)) >= len(USUAL_SHRINKAGE)
    while True:
        fitted = usual.copy()
        fitted[free] += solve_ridge(gram[np.ix_(free, free)], moments[free], penalties[free])
        if not (against := is_weight & (fitted < 0)).any():
            return np.clip(fitted, 0, _MOST_SHRINKAGE)
        free &= ~against


def synthetic_skill(known: Known, hours: Hours, days: int) -> Floats:
    """The skill in each of the past and coming `hours` of a synthetic outlook that reaches so many days."""
    reach, age = slice(FIRST_READ, PAST_DAYS + days), _USUAL_AGE_HOURS + 24.0 * (known.outlook_age_days or 0)
    skill = np.zeros(hours.shape)
    skill[reach] = skill_at(hours[reach] - known.nominal_issue_hour + age)
    return skill


def outlook_anomaly(
    name: str, statement: Statement, past: Floats, normal: Floats, others: Sequence[Statement | None] = ()
) -> OutlookAnomaly:
    """What an outlook said of a driver, against its normal, and beside what `others` said."""
    exponent = _EXPONENTS.get(name, 1)
    past, normal = (np.maximum(part, 0) ** exponent for part in (past, normal))
    if exponent != 1:
        # The mean of roots is less than the root of the mean.
        seen = ~np.isnan(past)
        normal = normal * (past[seen].sum() / (normal[:PAST_DAYS][seen].sum() or 1))

    def anomaly_of(one: Statement) -> OutlookAnomaly:
        departure = np.where(
            one.skill > 0, np.maximum(one.values, 0) ** exponent - normal[FIRST_READ:], np.nan
        )
        return OutlookAnomaly(exponent, normal[FIRST_READ:], departure, one.skill)

    anomaly = anomaly_of(statement).beside([anomaly_of(one) if one else None for one in others])
    departure, skill = anomaly.departure, anomaly.skill
    if statement.synthetic:
        # The error is the weather of some weeks before, which has the right size and persistence.
        rows = FIRST_READ - _OTHER_WEATHER_DAYS_BACK + np.arange(len(skill))
        other = or_zero(past - normal[:PAST_DAYS]).take(rows, axis=0, mode="clip")
        return replace(anomaly, departure=skill * departure + np.sqrt(1 - skill**2) * other)
    if name == "wind":
        smooth = power.moving_average(departure[..., None], _TIMING_HOURS, _TIMING_HOURS)[..., 0]
        return replace(anomaly, swings=departure - smooth)
    return anomaly


class DriverOutlook:
    """A driver's outlook. A replay without an archived one gets a synthetic one: the outcome plus noise."""

    def __init__(self, known: Known, driver: DriverInputs, outlook: Outlook, hours: Hours) -> None:
        self._known, self._driver, self._outlook, self._hours = known, driver, outlook, hours
        self._variable = variable_of(driver.outlook[0])
        self.synthetic = known.imitates(driver.outlook)
        self._reach = reach = slice(FIRST_READ, min(PAST_DAYS + driver.outlook_days, len(hours)))
        columns = np.full((len(driver.outlook), *hours.shape), np.nan)
        if self.synthetic:
            columns[:, reach] = [known.outcome(name, hours[reach]) for name in driver.outlook]
            self.skill = synthetic_skill(known, hours, driver.outlook_days)
        else:
            self.skill = np.zeros(hours.shape)
            columns[:, FIRST_READ:], self.skill[FIRST_READ:] = self._read(outlook)
        if self._variable:
            # The weeks before are for fitting a curve, which the temperature does without.
            past = slice(FIRST_READ if self._variable == "temperature" else 0, PAST_DAYS)
            seen = known.past_weather(driver.outlook, hours[past])
            np.copyto(columns[:, past], seen, where=~np.isnan(seen))
        self._columns = columns

    def power(self, past: Floats) -> Floats:
        """The outlook in MW or kelvins. The `past` days are estimated too, from weather or old outlooks."""
        return self._power(past, self._columns)

    def statements(self, past: Floats, with_others: bool) -> tuple[Floats, Statement, list[Statement | None]]:
        """Its `power`, what it says and, `with_others`, what the other outlooks of these hours say.

        Those are the mean of the day's runs, then each other group of columns. A silent one is None.
        """
        known, driver, days = self._known, self._driver, len(self._hours)
        # With hindsight the weather is known, and nothing can improve on it.
        heard = with_others and known.inputs is not Inputs.OBSERVED_WEATHER
        read = _hours_read(known, days - PAST_DAYS)
        lagged = known.lagged_outlook(read, _LAGGED_WITHIN, driver.outlook) if heard else Outlook({}, {})
        others: list[Statement | None] = [None for _ in (lagged, *driver.other_outlooks) if with_others]
        if lagged.values:
            # It follows on after an empty day, so that one fit of the curve serves both.
            columns, skill = self._read(lagged)
            if self._variable:
                columns[:, :OVERLAP_DAYS] = self._columns[:, FIRST_READ:PAST_DAYS]
            both = self._power(past, np.hstack([self._columns, columns[:, :1] * np.nan, columns]))
            said, others[0] = both[:days], Statement(both[days + 1 :].copy(), skill, False)
        else:
            said = self.power(past)
        for place, group in enumerate(driver.other_outlooks if heard else (), 1):
            if self._outlook.values.keys() & group:
                other = DriverOutlook(known, replace(driver, outlook=group), self._outlook, self._hours)
                others[place] = other.statements(past, with_others=False)[1]
        own = Statement(said[FIRST_READ:].copy(), self.skill[FIRST_READ:].copy(), self.synthetic)
        return said, own, others

    def _read(self, outlook: Outlook) -> tuple[Floats, Floats]:
        """From the first day read on: its values, [column, days, 24], and their skill."""
        values, leads = np.full((2, len(self._driver.outlook), *self._hours[FIRST_READ:].shape), np.nan)
        days = self._reach.stop - FIRST_READ
        for place, name in enumerate(self._driver.outlook):
            if name in outlook.values:
                values[place, :days] = outlook.values[name][:days]
                leads[place, :days] = outlook.lead_hours[name][:days]
        return values, or_zero(skill_at(power.place_mean(np.moveaxis(leads, 0, -1))))

    def _power(self, past: Floats, columns: Floats) -> Floats:
        columns = np.moveaxis(columns, 0, -1)
        if self._variable == "temperature":
            return kelvins(columns)
        past = past[:FIRST_READ]  # Curves are fitted on observed weather.
        if not self._variable:
            said = columns.sum(axis=-1)
            if (gaps := np.isnan(past)).any():
                estimates = self._known.past_weather(self._driver.outlook, self._hours[:FIRST_READ][gaps])
                said[:FIRST_READ][gaps] = estimates.sum(axis=0)
        elif self._driver.name == "wind":
            said = power.wind_power(past, columns, at_ground=self._variable == "wind_speed")
        elif self._variable == "radiation":
            said = power.solar_power(past, columns)
        else:
            said = power.solar_power_from_sky(past, columns)
        if self.synthetic and np.isnan(said[self._reach]).any():
            measured = np.sum(
                [self._known.outcome(column, self._hours) for column, _ in self._driver.parts], axis=0
            )
            said = np.where(np.isnan(said), measured, said)
        return said
