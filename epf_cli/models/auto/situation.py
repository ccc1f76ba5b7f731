"""What one of `auto`'s forecasts knows, as arrays.

Their rows are days: the PAST_DAYS, then the coming ones, and then two more.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features import calendar
from epf_cli.features.drivers import DriverSeries, Expectations, above_recent, own_drivers
from epf_cli.features.lone_prices import without_lone_prices
from epf_cli.features.megawatts import FREEZING
from epf_cli.features.merit_order import DAYS_READ, HOME, Observations, observations
from epf_cli.features.neighbours import neighbour_drivers
from epf_cli.features.outlook_power import OVERLAP_DAYS
from epf_cli.features.regression import day_type_profile, or_zero
from epf_cli.features.residual_load import residual_load_of
from epf_cli.features.scaling import StickyScale
from epf_cli.features.selection import PAST_DAYS, PHYSICAL, InputSelection
from epf_cli.market.clock import DAY

YESTERDAY = PAST_DAYS - 1
"""The row of the last day that has prices."""
FROSTY, MILD, WARM = 4, 14, 17
"""A day's mean temperatures, in degrees Celsius."""

# A price depends on what is expected of the next days, however many of them are to be forecast.
_DAYS_BEYOND = 2
_PROFILE_HALF_LIFE = 7
# With fewer hours in which both the price and the drivers are known, the merit order goes by prices alone.
_LEAST_HOURS = 7 * 24


@dataclass(frozen=True)
class PricesAndCalendar:
    view: View
    days: int
    scale: StickyScale
    prices: Floats
    """Of the past days, scaled, and with lone values bounded."""
    facts: Floats
    """The calendar's."""

    @classmethod
    def of(cls, view: View, days: int) -> Self:
        scale, first_day = StickyScale.as_of(view), view.first_day - PAST_DAYS * DAY
        facts = calendar.day_facts(view.market.holidays, first_day, PAST_DAYS + days + _DAYS_BEYOND)
        prices = without_lone_prices(scale.apply(view.at("price", view.slots(-PAST_DAYS, PAST_DAYS))))
        return cls(view, days, scale, prices, facts)

    @property
    def coming(self) -> slice:
        return slice(PAST_DAYS, PAST_DAYS + self.days)

    @property
    def off(self) -> Floats:
        """How far each day is a day off, from 0 to 1."""
        return self.facts[:, calendar.OFF]

    def profile(self) -> Floats:
        """Each day's scaled prices, as the last weeks suggest for its type of day."""
        return or_zero(day_type_profile(self.prices, self.facts, _PROFILE_HALF_LIFE))


@dataclass(frozen=True)
class Situation:
    now: PricesAndCalendar
    selection: InputSelection
    drivers: dict[str, DriverSeries]
    """The zone's own."""
    temperature: DriverSeries | None
    neighbours: dict[str, DriverSeries]
    """The neighbours' load, wind and solar, each a sum weighted by how much it counts for this price."""
    own_weights: dict[str, float]
    """With `neighbours`, how much the zone's own load, wind and solar count."""

    @classmethod
    def of(cls, view: View, selection: InputSelection, expectations: Expectations, days: int) -> Self:
        now = PricesAndCalendar.of(view, days)
        drivers, temperature = own_drivers(view, selection, now.facts, expectations)
        abroad = neighbour_drivers(
            view, selection.neighbour_drivers, now.facts, expectations, drivers, temperature
        )
        weights = {driver.name: weight for driver, weight in expectations.coupling.items() if not driver.zone}
        return cls(now, selection, drivers, temperature, abroad, weights)


@dataclass(frozen=True)
class Fundamentals:
    """The residual load of a zone and its region, and the drivers that it is made of."""

    drivers: dict[str, Floats]
    """Less their mean of the last week. Load, wind and solar include the neighbours', and share one unit."""
    residual_load: Floats
    home: Floats | None
    """With neighbours: how far the zone's own residual load lies above the region's, both standardised."""
    celsius: Floats
    frost: Floats
    observations: Observations
    """What the merit order is read from."""

    @classmethod
    def of(cls, situation: Situation, as_normal: Collection[str] = ()) -> Self:
        """`as_normal` names drivers, "neighbours" or "temperature" that are to be expected as normal."""
        now = situation.now
        own = {name: series.over_all_days(name in as_normal) for name, series in situation.drivers.items()}
        region = {name: situation.own_weights.get(name, 1) * values for name, values in own.items()}
        for name, series in situation.neighbours.items():
            region[name] = region.get(name, 0) + series.over_all_days("neighbours" in as_normal)
        # The learners tell features apart by their place, which must not depend on who supplies them.
        drivers = _centred({name: region[name] for name in (*PHYSICAL, *own) if name in region})

        prices, read, days = _prices_to_learn_from(situation), drivers, len(now.off)
        if np.isfinite(prices[-DAYS_READ:]).sum() < _LEAST_HOURS:
            prices, read = now.prices, {}
        residual_load, home = residual_load_of(prices, read, days), None
        if read and situation.neighbours and "load" in own:
            home = residual_load_of(prices, own, days) - residual_load
            read = read | {HOME: home}

        celsius = np.full(days, float(MILD))
        if situation.temperature is not None:
            celsius = situation.temperature.over_all_days("temperature" in as_normal).mean(axis=1) - FREEZING
        frost = above_recent(np.maximum(FROSTY - celsius, 0), 7)
        seen = observations(prices, residual_load, read, now.off, frost, now.days)
        return cls(drivers, residual_load, home, celsius, frost, seen)


def _prices_to_learn_from(situation: Situation) -> Floats:
    """NaN where a driver is unknown. Load is regular enough for its expected value to fill a gap."""
    seen = np.ones(situation.now.prices.shape, bool)
    for name, series in situation.drivers.items():
        if name != "load":
            seen &= series.is_known[:PAST_DAYS]
    # The drivers of the last prices may not all be measured yet, but they are well estimated.
    seen[-OVERLAP_DAYS:] = True
    return np.where(seen, situation.now.prices, np.nan)


def _centred(drivers: dict[str, Floats]) -> dict[str, Floats]:
    spreads = {name: float(values[:PAST_DAYS].std()) or 1.0 for name, values in drivers.items()}
    shared = np.sqrt(sum(spread**2 for name, spread in spreads.items() if name in PHYSICAL))
    return {
        name: above_recent(values, 7) / (shared if name in PHYSICAL else spreads[name])
        for name, values in drivers.items()
    }
