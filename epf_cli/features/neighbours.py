"""The neighbours' load, wind, solar and prices, each summed into one series.

Summing comes first, so that a dozen neighbours cost little more than one.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import OUTLOOK_DAYS, View
from epf_cli.features import calendar, normals
from epf_cli.features.drivers import DriverSeries, Expectations, completed, expected_load
from epf_cli.features.megawatts import megawatts
from epf_cli.features.outlook_power import FIRST_READ, PowerOutlook
from epf_cli.features.regression import or_zero, recency, weighted_mean
from epf_cli.features.selection import PAST_DAYS, PHYSICAL, DriverInputs
from epf_cli.features.shrinkage import outlook_anomaly, with_days
from epf_cli.market.clock import DAY

# A sum counts as known in an hour if the zones that have a value make up this share of it.
_LEAST_SHARE = 0.7
_FILL_HALF_LIFE, _PRICE_DAYS = 14, 28
# A zone whose price is always this one's has nothing to add, and must not get all the weight. So this share
# of the mean distance is added to each zone's.
_LEAST_DISTANCE = 0.25


def neighbour_drivers(
    view: View,
    drivers: Sequence[DriverInputs],
    facts: Floats,
    expectations: Expectations,
    home: Mapping[str, DriverSeries],
    temperature: DriverSeries | None,
) -> dict[str, DriverSeries]:
    """The neighbours' load, wind and solar, weighted by how much each counts for this price."""
    sums: dict[str, DriverSeries] = {}
    counted = [driver for driver in drivers if driver in expectations.coupling]
    if loads := [driver for driver in counted if driver.name == "load"]:
        sums["load"] = _load(view, loads, facts, expectations, temperature)
    for name in ("wind", "solar"):
        # Zones without an outlook come last, since they follow the others.
        groups: dict[str, list[DriverInputs]] = {"archived": [], "synthetic": [], "none": []}
        for driver in counted:
            if driver.name == name:
                outlook = expectations.outlooks.get(driver)
                kind = "none" if outlook is None else "synthetic" if outlook.is_synthetic else "archived"
                groups[kind].append(driver)
        for group in filter(None, groups.values()):
            guides = [each[name] for each in (home, sums) if name in each]
            part = _renewable(view, group, len(facts), expectations, guides)
            sums[name] = sums[name] + part if name in sums else part
    # Every day must have the same series, also one on which no neighbour's is worth reading.
    zeros = np.zeros((len(facts), 24))
    nothing, held = DriverSeries(zeros, zeros, zeros == 0), {driver.name for driver in drivers}
    return {name: sums.get(name, nothing) for name in PHYSICAL if name in held}


def neighbour_prices(view: View, zones: Sequence[str]) -> Floats:
    """These zones' mean price over the last four weeks, [days, 24].

    Each zone is weighted by the inverse square of its mean distance from this zone's price.
    """
    hours = view.slots(-_PRICE_DAYS, _PRICE_DAYS).ravel()
    prices = np.array([view.neighbours[zone].at("price", hours) for zone in zones])
    distances = weighted_mean(np.abs(prices - view.at("price", hours)).T, np.ones(len(hours)))
    weights = or_zero((distances + _LEAST_DISTANCE * or_zero(distances).mean() + 1e-9) ** -2)
    return weighted_mean(prices, weights).reshape(-1, 24)


def _load(
    view: View,
    drivers: Sequence[DriverInputs],
    facts: Floats,
    expectations: Expectations,
    temperature: DriverSeries | None,
) -> DriverSeries:
    """It follows the neighbours' own holidays, and the home zone's temperature: cold spells are regional."""
    weights = np.array([expectations.coupling[driver] for driver in drivers])
    values, shares = _summed(weights, _each_known(view, drivers, len(facts)))
    first_day, days_off = view.first_day - PAST_DAYS * DAY, []
    for driver in drivers:
        holidays = view.neighbours[driver.zone].market.holidays
        days_off.append(calendar.day_facts(holidays, first_day, len(facts), regional=False)[:, calendar.OFF])
    facts = facts.copy()
    facts[:, calendar.OFF] = shares @ days_off
    return completed("load", values, *expected_load(values[:PAST_DAYS], facts, temperature))


def _renewable(
    view: View,
    drivers: Sequence[DriverInputs],
    days: int,
    expectations: Expectations,
    guides: Sequence[DriverSeries],
) -> DriverSeries:
    """Wind or solar of zones whose outlooks are all archived, all synthetic or all absent."""
    name, weights = drivers[0].name, np.array([expectations.coupling[driver] for driver in drivers])
    outlooks = [expectations.outlooks[driver] for driver in drivers if driver in expectations.outlooks]
    each = _each_known(view, drivers, days)
    has_day_one = np.isfinite(each[:, PAST_DAYS])
    if outlooks:
        for values, outlook in zip(each, outlooks, strict=True):
            outlook.fill_gaps(values)
        ahead = with_days(np.array([outlook.values[0] for outlook in outlooks]), days - FIRST_READ, np.nan)
        np.copyto(each[:, FIRST_READ:], ahead, where=np.isnan(each[:, FIRST_READ:]))
    total, shares = _summed(weights, each)
    values = total.copy()
    values[PAST_DAYS + 1 :] = np.nan
    values[PAST_DAYS, shares @ has_day_one < _LEAST_SHARE] = np.nan

    cycles = [
        expectations.coupling[one] * expectations.cycles[one] for one in drivers if one in expectations.cycles
    ]
    past, cycle = values[:PAST_DAYS], np.sum(cycles, axis=0) if cycles else None
    normal = normals.normal_output(name, past, cycle, view.first_day - PAST_DAYS * DAY, days)
    expected = normal.copy()
    if outlooks:
        skill = np.max([outlook.skill[:1] for outlook in outlooks], axis=0)
        joint = PowerOutlook(total[None, FIRST_READ:], skill, is_synthetic=outlooks[0].is_synthetic)
        anomaly = outlook_anomaly(name, joint, past, normal)
        expected[FIRST_READ:] = anomaly.expected(expectations.shrinkage(name, joint))
    has_no_figure = np.isnan(total)
    if guides and has_no_figure[: PAST_DAYS + OUTLOOK_DAYS].any():
        expected = np.where(has_no_figure, _following(guides, past, normal), expected)
    return completed(name, values, normal, np.where(np.isnan(expected), normal, expected))


def _following(guides: Sequence[DriverSeries], past: Floats, normal: Floats) -> Floats:
    """What to expect where a zone has no figure: its regression on the anomaly of the zones around it.

    Without this, a neighbour that has no outlook would blunt the response to the home zone's.
    """
    guide = np.sum([series.values - series.normal for series in guides], axis=0)
    anomaly = past - normal[:PAST_DAYS]
    seen = np.isfinite(anomaly)
    slope = guide[:PAST_DAYS][seen] @ anomaly[seen] / (np.sum(guide[:PAST_DAYS][seen] ** 2) or 1)
    return np.maximum(normal + max(slope, 0) * guide, 0)


def _each_known(view: View, drivers: Sequence[DriverInputs], days: int) -> Floats:
    """[driver, days, 24], up to lead day 1."""
    each, hours = np.full((len(drivers), days, 24), np.nan), view.slots(-PAST_DAYS, PAST_DAYS + 1)
    for row, driver in enumerate(drivers):
        each[row, : PAST_DAYS + 1] = megawatts(view.neighbours[driver.zone], driver.parts, hours)
    return each


def _summed(weights: Floats, each: Floats) -> tuple[Floats, Floats]:
    """The weighted sum of [zone, days, 24], and each zone's share in it.

    A zone's gap takes its recent mean for that hour. Where much of the sum is missing, so is the sum.
    """
    present = ~np.isnan(each)
    usual = or_zero(weighted_mean(each[:, :PAST_DAYS], recency(PAST_DAYS, _FILL_HALF_LIFE)))
    sizes = weights * np.abs(usual).mean(axis=1) + 1e-12
    shares = sizes / sizes.sum()
    total = weights @ np.where(present, each, usual[:, None]).reshape(len(each), -1)
    total[shares @ present.reshape(len(each), -1) < _LEAST_SHARE] = np.nan
    return total.reshape(each.shape[1:]), shares
