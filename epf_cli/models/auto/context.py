"""The recent prices, the calendar and the drivers that one forecast's features are built from."""

from functools import cached_property

import numpy as np

from epf_cli.data.outlook_archive import Outlook
from epf_cli.data.view import Known
from epf_cli.features import calendar
from epf_cli.features.drivers import DriverSeries, driver_series, fit_climatology
from epf_cli.features.neighbours import fit_region, neighbour_series
from epf_cli.features.outlooks import outlook_of
from epf_cli.features.regression import day_type_profile, or_zero
from epf_cli.features.scaling import StickyScale
from epf_cli.features.selection import PAST_DAYS, PHYSICAL, InputSelection, ZoneInputs
from epf_cli.market.clock import DAY
from epf_cli.models.memo import Arrays, Memo

YESTERDAY = PAST_DAYS - 1
"""The row of the last day that has prices."""
_CLIMATOLOGY_DAYS = 28
# A price depends on what is expected of the next days, however many of them are to be forecast.
_DAYS_BEYOND = 2


class FeatureContext:
    """What was known, as arrays with a row for each of the PAST_DAYS, the `coming` ones and two more."""

    def __init__(self, known: Known, selection: InputSelection, days: int, memo: Memo) -> None:
        self.known, self.selection, self.days, self._memo = known, selection, days, memo
        self.scale = StickyScale.as_of(known)
        first_day = known.first_day - PAST_DAYS * DAY
        self.facts = calendar.day_facts(known.market.holidays, first_day, PAST_DAYS + days + _DAYS_BEYOND)
        self.coming = slice(PAST_DAYS, PAST_DAYS + days)
        self.off = self.facts[:, calendar.OFF]
        self.same_weekday = PAST_DAYS - 7 + np.arange(days) % 7
        self.prices = self.scale.apply(known.at("price", known.slots(-PAST_DAYS, PAST_DAYS)))
        self.profile = or_zero(day_type_profile(self.prices, self.facts, 7))
        self.filled = np.where(np.isnan(self.prices), self.profile[:PAST_DAYS], self.prices)

    @cached_property
    def drivers(self) -> dict[str, DriverSeries]:
        """The zone's own."""
        known, selection = self.known, self.selection
        outlook = outlook_of(known, self.days + _DAYS_BEYOND) if selection.has_outlook else Outlook({}, {})
        return {
            driver.name: driver_series(known, driver, outlook, self.facts, self._climatology)
            for driver in selection.drivers
        }

    @property
    def temperature(self) -> DriverSeries | None:
        return self.drivers["load"].temperature if "load" in self.drivers else None

    @cached_property
    def neighbours(self) -> dict[str, DriverSeries]:
        """The neighbours' load, wind and solar, each a sum weighted by how much it counts for this price."""
        if not self._region:
            return {}
        return neighbour_series(self.known, self._region[1:], self.drivers, self.facts, self._climatology)

    @property
    def own_weights(self) -> dict[str, float]:
        """With `neighbours`, how much the zone's own load, wind and solar count."""
        return dict(zip(PHYSICAL, self._climatology["coupling"][0], strict=True))

    @cached_property
    def _region(self) -> tuple[ZoneInputs, ...]:
        """The zone and those of its neighbours that have load, wind or solar. Empty without any."""
        own = tuple(driver for driver in self.selection.drivers if driver.name in PHYSICAL)
        others = [zone for zone in self.selection.neighbours if zone.drivers]
        return (ZoneInputs(self.known.market.name, own), *others) if others else ()

    @cached_property
    def _climatology(self) -> Arrays:
        then, drivers, region = (
            self.known.replay_every(_CLIMATOLOGY_DAYS),
            self.selection.drivers,
            self._region,
        )
        return self._memo.recall_saved(
            f"climatology {self.selection.key} {then.fingerprint}",
            lambda: (
                fit_climatology(then, drivers, self._memo.recall)
                | (fit_region(then, region) if region else {})
            ),
        )
