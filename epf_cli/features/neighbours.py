"""The neighbours' load, wind, solar and prices, each summed into one series.

Summing comes first, so that a dozen neighbours cost about as much as one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from epf_cli.data.dataset import Floats
from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import OUTLOOK_DAYS, Known
from epf_cli.features import calendar, climate
from epf_cli.features.coupling import fit_coupling
from epf_cli.features.drivers import DriverSeries, completed, expected_load, megawatts, seasonal_cycle_of
from epf_cli.features.outlooks import (
    FIRST_READ,
    RAW_SHRINKAGE,
    USUAL_SHRINKAGE,
    DriverOutlook,
    Statement,
    outlook_anomaly,
    outlook_of,
    synthetic_skill,
)
from epf_cli.features.regression import or_zero, recency, weighted_mean
from epf_cli.features.selection import PAST_DAYS, PHYSICAL, DriverInputs, ZoneInputs
from epf_cli.market.clock import DAY, Hours

# A sum counts as known in an hour if the zones that have a value make up this share of it.
_LEAST_SHARE = 0.7
_FILL_HALF_LIFE, _PRICE_DAYS = 14, 28


@dataclass(frozen=True)
class _Member:
    """One neighbour's load, wind or solar."""

    view: Known
    driver: DriverInputs
    weight: float
    cycle: Floats | None


def fit_region(known: Known, zones: Sequence[ZoneInputs]) -> dict[str, Floats]:
    """The `coupling` weights of the market and its neighbours, and the neighbours' seasonal cycles."""
    fitted = {"coupling": fit_coupling(known, zones)}
    for zone, weights in zip(zones[1:], fitted["coupling"][1:], strict=True):
        for driver in zone.drivers:
            if driver.name in climate.FOLLOWS_SEASONS and weights[PHYSICAL.index(driver.name)]:
                cycle = seasonal_cycle_of(known.neighbour(zone.name), driver)
                fitted |= {} if cycle is None else {f"{zone.name} {driver.name} cycle": cycle}
    return fitted


def neighbour_series(
    known: Known,
    neighbours: Sequence[ZoneInputs],
    home: Mapping[str, DriverSeries],
    facts: Floats,
    climatology: Mapping[str, Floats],
) -> dict[str, DriverSeries]:
    """The weighted sums of the neighbours' load, wind and solar. `climatology` includes `fit_region`'s."""
    members: dict[str, list[_Member]] = {name: [] for name in PHYSICAL}
    for zone, weights in zip(neighbours, climatology["coupling"][1:], strict=True):
        for driver in zone.drivers:
            if weight := weights[PHYSICAL.index(driver.name)]:
                cycle = climatology.get(f"{zone.name} {driver.name} cycle")
                members[driver.name].append(_Member(known.neighbour(zone.name), driver, weight, cycle))
    hours = known.slots(-PAST_DAYS, len(facts))
    outlook_in = cache(partial(outlook_of, days=len(facts) - PAST_DAYS))
    series: dict[str, DriverSeries] = {}
    if members["load"]:
        temperature = home["load"].temperature if "load" in home else None
        series["load"] = _load(members["load"], hours, facts, temperature)
    for name in ("wind", "solar"):
        # Zones without an outlook come last, since they follow the others.
        groups: dict[str, list[_Member]] = {"archived": [], "synthetic": [], "none": []}
        for member in members[name]:
            outlook = member.driver.outlook
            kind = "none" if not outlook else "synthetic" if member.view.imitates(outlook) else "archived"
            groups[kind].append(member)
        shrinkage = climatology.get(f"{name} shrinkage", USUAL_SHRINKAGE)
        for kind, group in groups.items():
            if group:
                outlooks = [outlook_in(member.view) for member in group] if kind == "archived" else None
                guides = [known_ahead[name] for known_ahead in (home, series) if name in known_ahead]
                part = _renewable(group, hours, outlooks, shrinkage, guides)
                series[name] = series[name] + part if name in series else part
    # Every replay must have the same series, also one in which no neighbour's is worth reading.
    nothing = DriverSeries(np.zeros(hours.shape), np.zeros(hours.shape), np.ones(hours.shape, bool))
    held = {driver.name for zone in neighbours for driver in zone.drivers}
    return {name: series.get(name, nothing) for name in PHYSICAL if name in held}


def neighbour_prices(known: Known, neighbours: Sequence[ZoneInputs]) -> Floats:
    """The neighbours' mean price over the last four weeks, [days, 24].

    Each zone is weighted by the inverse square of its mean distance from this zone's price.
    """
    hours = known.slots(-_PRICE_DAYS, _PRICE_DAYS)
    prices = np.array(
        [known.neighbour(zone.name).at("price", hours) for zone in neighbours if zone.has_prices]
    )
    distances = np.abs(prices - known.at("price", hours)).reshape(len(prices), -1)
    distances = weighted_mean(distances.T, np.ones(hours.size))
    # A zone whose price is always this one's must not get all the weight: it has nothing to add.
    weights = or_zero((distances + 0.25 * or_zero(distances).mean() + 1e-9) ** -2)
    return weighted_mean(prices.reshape(len(prices), -1), weights).reshape(hours.shape)


def _load(
    members: Sequence[_Member], hours: Hours, facts: Floats, temperature: DriverSeries | None
) -> DriverSeries:
    """Follows the neighbours' own holidays, and the home zone's temperature: cold spells are regional."""
    values, shares = _summed(members, _as_known(members, hours))
    first_day = members[0].view.first_day - PAST_DAYS * DAY
    off = [
        calendar.day_facts(member.view.market.holidays, first_day, len(facts), regional=False)[
            :, calendar.OFF
        ]
        for member in members
    ]
    facts = facts.copy()
    facts[:, calendar.OFF] = shares @ off
    return completed("load", values, *expected_load(values[:PAST_DAYS], facts, temperature))


def _renewable(
    members: Sequence[_Member],
    hours: Hours,
    outlooks: Sequence[Outlook] | None,
    shrinkage: Floats,
    guides: Sequence[DriverSeries],
) -> DriverSeries:
    """Wind or solar of zones whose outlooks are all archived, all synthetic (no `outlooks`) or all absent."""
    view, driver = members[0].view, members[0].driver
    each = _as_known(members, hours)
    is_known = np.isfinite(each)
    skill = synthetic_skill(view, hours, OUTLOOK_DAYS) if driver.outlook and outlooks is None else None
    if outlooks is not None:
        ahead = [DriverOutlook(m.view, m.driver, o, hours) for m, o in zip(members, outlooks, strict=True)]
        said = np.array([one.power(past[:PAST_DAYS]) for one, past in zip(ahead, each, strict=True)])
        each, skill = np.where(is_known, each, said), np.max([one.skill for one in ahead], axis=0)
    elif skill is not None:
        coming = slice(PAST_DAYS, PAST_DAYS + OUTLOOK_DAYS)
        for row, member in enumerate(members):
            each[row, coming] = _outcome(member, hours[coming])
    total, shares = _summed(members, each)
    values = total.copy()
    values[PAST_DAYS + 1 :] = np.nan
    values[PAST_DAYS, shares @ is_known[:, PAST_DAYS] < _LEAST_SHARE] = np.nan

    past, cycles = values[:PAST_DAYS], [m.weight * m.cycle for m in members if m.cycle is not None]
    cycle = np.sum(cycles, axis=0) if cycles else None
    normal = climate.normal_output(driver.name, past, cycle, view.first_day - PAST_DAYS * DAY, len(hours))
    expected = normal.copy()
    if skill is not None:
        synthetic = outlooks is None
        statement = Statement(total[FIRST_READ:], skill[FIRST_READ:], synthetic)
        anomaly = outlook_anomaly(driver.name, statement, past, normal)
        expected[FIRST_READ:] = anomaly.expected(RAW_SHRINKAGE if synthetic else shrinkage)
    silent = np.isnan(total)
    if guides and silent[: PAST_DAYS + OUTLOOK_DAYS].any():
        expected = np.where(silent, _following(guides, past, normal), expected)
    return completed(driver.name, values, normal, np.where(np.isnan(expected), normal, expected))


def _following(guides: Sequence[DriverSeries], past: Floats, normal: Floats) -> Floats:
    """What to expect where a zone has no figure: its regression on the anomaly of the zones around it.

    Without this, a neighbour that has no outlook would blunt the response to the home zone's.
    """
    guide = np.sum([series.values - series.normal for series in guides], axis=0)
    anomaly = past - normal[:PAST_DAYS]
    seen = np.isfinite(anomaly)
    slope = guide[:PAST_DAYS][seen] @ anomaly[seen] / (np.sum(guide[:PAST_DAYS][seen] ** 2) or 1)
    return np.maximum(normal + max(slope, 0) * guide, 0)


def _as_known(members: Sequence[_Member], hours: Hours) -> Floats:
    """[member, days, 24], up to lead day 1."""
    each = np.full((len(members), *hours.shape), np.nan)
    for row, member in enumerate(members):
        each[row, : PAST_DAYS + 1] = megawatts(member.view, member.driver.parts, hours[: PAST_DAYS + 1])
    return each


def _outcome(member: _Member, hours: Hours) -> Floats:
    total = np.zeros(hours.shape)
    for measured, forecast in member.driver.parts:
        values = member.view.outcome(forecast, hours)
        total += np.fmax(values, member.view.outcome(measured, hours)) if np.isnan(values).any() else values
    return total


def _summed(members: Sequence[_Member], each: Floats) -> tuple[Floats, Floats]:
    """The weighted sum of [member, days, 24], and each member's share in it.

    A member's gap takes its recent mean for that hour. Where much of the sum is missing, so is the sum.
    """
    weights, present = np.array([member.weight for member in members]), ~np.isnan(each)
    usual = or_zero(weighted_mean(each[:, :PAST_DAYS], recency(PAST_DAYS, _FILL_HALF_LIFE)))
    sizes = weights * np.abs(usual).mean(axis=1) + 1e-12
    shares = sizes / sizes.sum()
    total = weights @ np.where(present, each, usual[:, None]).reshape(len(each), -1)
    total[shares @ present.reshape(len(each), -1) < _LEAST_SHARE] = np.nan
    return total.reshape(each.shape[1:]), shares
