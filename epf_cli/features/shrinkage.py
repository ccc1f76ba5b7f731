"""How far to trust an outlook: its anomaly from the seasonal normal is shrunk, the more the further ahead.

    expected = normal + a * skill * anomaly + b * (1 - skill) * anomaly - c * fast swings

A weather model's raw output needs (a, b, c) = (1, 0, 0). MOSMIX and vendors have shrunk theirs already, and
need (1, 1, 0). Until an archive tells which kind an outlook is, the shrinkage lies between. Each further
outlook of the same hours adds a pair like (a, b), which multiplies its difference from the main one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.features.outlook_power import FIRST_READ, OVERLAP_DAYS, PowerOutlook
from epf_cli.features.power import moving_average
from epf_cli.features.regression import nonnegative_ridge, or_zero
from epf_cli.features.selection import PAST_DAYS

RAW_SHRINKAGE, USUAL_SHRINKAGE = np.array([1.0, 0.0, 0.0]), np.array([1.0, 0.4, 0.0])
_LARGEST_FACTOR = 1.5
# The archive has to hold about this many outlooks, days apart, to count as much as the usual shrinkage.
_PRIOR_OUTLOOKS = 10
# Forecast errors are about normal in wind speed, which the root of wind power resembles.
_EXPONENTS = {"wind": 0.5}
# Days ahead, a front is forecast better than its hour. Swings faster than this may be mistimed.
_TIMING_HOURS = 10
# A synthetic error is the weather of this many days before, which has the right size and persistence.
_ERROR_DAYS_BACK = 21


@dataclass(frozen=True)
class OutlookAnomaly:
    """Arrays start with [OVERLAP_DAYS + days, 24], and are in MW or kelvins raised to `exponent`."""

    exponent: float
    normal: Floats
    regressors: Floats
    """On the last axis, what each factor of a shrinkage multiplies. NaN where the outlook does not reach."""

    def expected(self, shrinkage: Floats) -> Floats:
        """In MW or kelvins."""
        shrunk = self.regressors[..., : len(shrinkage)] @ shrinkage[: self.regressors.shape[-1]]
        return np.maximum(self.normal + shrunk, 0) ** (1 / self.exponent)

    def record(self, outcome: Floats) -> dict[str, Floats]:
        """What this outlook adds to the regression of `fit_shrinkage`. `outcome` starts with lead day 1."""
        regressors = self.regressors[OVERLAP_DAYS:]
        anomaly = np.maximum(outcome, 0) ** self.exponent - self.normal[OVERLAP_DAYS:]
        both = np.isfinite(anomaly + regressors[..., 0])
        return {"gram": regressors[both].T @ regressors[both], "moments": regressors[both].T @ anomaly[both]}


def outlook_anomaly(name: str, outlook: PowerOutlook, past: Floats, normal: Floats) -> OutlookAnomaly:
    """`past` and `normal` start PAST_DAYS back, and the result reaches as far as `normal` does."""
    exponent = _EXPONENTS.get(name, 1)
    past, normal = (np.maximum(part, 0) ** exponent for part in (past, normal))
    if exponent != 1:
        # The mean of roots is less than the root of the mean.
        seen = ~np.isnan(past)
        normal = normal * (past[seen].sum() / (normal[:PAST_DAYS][seen].sum() or 1))
    days = len(normal) - FIRST_READ
    values, skills = with_days(outlook.values, days, np.nan), with_days(outlook.skill, days, 0)
    anomalies = np.where(skills > 0, np.maximum(values, 0) ** exponent - normal[FIRST_READ:], np.nan)
    anomaly, skill, swings = anomalies[0], skills[0], np.zeros((days, 24))
    noise = np.sqrt(1 - skill**2)
    if outlook.is_synthetic:
        rows = FIRST_READ - _ERROR_DAYS_BACK + np.arange(days)
        anomaly = skill * anomaly + noise * or_zero(past[rows] - normal[rows])
    elif name == "wind":
        swings = anomaly - moving_average(anomaly[..., None], _TIMING_HOURS, _TIMING_HOURS)[..., 0]
    regressors = [anomaly * skill, anomaly * (1 - skill), -swings * skill * noise]
    for other, its_skill in zip(anomalies[1:], skills[1:], strict=True):
        # A staler outlook counts for less, and a missing one not at all.
        difference = or_zero(other - anomaly) * np.minimum(its_skill / (skill + 1e-9), 1)
        regressors += [difference * skill, difference * (1 - skill)]
    return OutlookAnomaly(exponent, normal[FIRST_READ:], np.stack(regressors, axis=-1))


def fit_shrinkage(records: Sequence[dict[str, Floats]]) -> Floats:
    """Regresses what came on past outlooks' anomalies, with a ridge penalty towards the usual shrinkage.

    Further outlooks start without any weight, and have to earn it. None gets a weight below zero, which would
    be a bet against it.
    """
    if not records:
        return USUAL_SHRINKAGE
    gram, moments = (np.sum([record[part] for record in records], axis=0) for part in ("gram", "moments"))
    usual = np.pad(USUAL_SHRINKAGE, (0, len(gram) - len(USUAL_SHRINKAGE)))
    # An outlook that joined the archive late has only its own days to show.
    counts = np.sum([np.diag(record["gram"]) > 0 for record in records], axis=0)
    penalties = _PRIOR_OUTLOOKS * np.diag(gram) / np.maximum(counts, 1) + 1e-9 * (gram.max() or 1)
    return np.minimum(nonnegative_ridge(gram, moments, penalties, usual), _LARGEST_FACTOR)


def with_days(values: Floats, days: int, filling: float) -> Floats:
    """[outlook, some days, 24], cut or filled up to `days` days."""
    result = np.full((len(values), days, 24), filling, float)
    result[:, : values.shape[1]] = values[:, :days]
    return result
