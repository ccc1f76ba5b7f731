"""A vendor's price forecasts. They are kept apart from the outlooks, so no model takes them for an input."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from epf_cli.data.column import Floats
from epf_cli.data.credibility.vendors import VendorJudge
from epf_cli.market import auction, clock
from epf_cli.market.choices import MOST_DAYS
from epf_cli.market.clock import DAY, Hours
from epf_cli.market.zones import Market

# A forecast that is issued today may serve tomorrow, so one more day is kept than can be asked for.
_HOURS_KEPT = 24 * (MOST_DAYS + 1) + 1


@dataclass(frozen=True)
class VendorRun:
    """One forecast, from the first day whose prices were not yet out."""

    issued: datetime
    first_hour: int
    quarters: Floats
    """[hour, 4], NaN where the vendor gave no credible price."""
    doubt: str = ""
    """Why some prices were set aside, if any were."""
    digest: bytes = b""
    """A hash of this run and all earlier ones."""

    def at(self, hours: Hours) -> Floats:
        rows = hours - self.first_hour
        held = (rows >= 0) & (rows < len(self.quarters))
        return np.where(held[:, None], self.quarters.take(rows, axis=0, mode="clip"), np.nan)

    def warning(self, vendor: str, timezone: str) -> str:
        when = clock.describe(self.issued, timezone)
        return f"The forecast that {vendor} issued {when} {self.doubt}. That was set aside."


@dataclass(eq=False)
class VendorArchive:
    market: Market
    read: Callable[[], Sequence[tuple[int, pd.DataFrame]]]
    """Gives tables of `issued`, `time` and `price`, each with its minutes. It is called when needed."""

    def issued_by(self, moment: datetime) -> list[VendorRun]:
        """Oldest first."""
        return self._runs[: bisect_right(self._runs, moment, key=lambda run: run.issued)]

    @cached_property
    def _runs(self) -> list[VendorRun]:
        runs, judge, digest, last_sound = [], VendorJudge(), hashlib.sha256(), None
        for run in self._as_stored():
            hours = run.first_hour + np.arange(len(run.quarters))
            earlier = last_sound.at(hours) if last_sound else np.full(run.quarters.shape, np.nan)
            limits = auction.price_limits(self.market, run.issued.date())
            quarters, doubt = judge.verdict(run.issued, run.quarters, earlier, limits)
            digest.update(str(run.issued).encode() + quarters.tobytes())
            runs.append(VendorRun(run.issued, run.first_hour, quarters, doubt, digest.digest()))
            last_sound = last_sound if doubt else run
        return runs

    def _as_stored(self) -> Iterator[VendorRun]:
        """Where a run came in two resolutions, the finer one counts."""
        grids: dict[datetime, VendorRun] = {}
        for minutes, table in sorted(self.read(), key=lambda one: -one[0]):
            quarters = 4 * clock.hour_numbers(table["time"]) + table["time"].dt.minute.to_numpy() // 15
            prices = table["price"].to_numpy()
            for stamp, rows in table.groupby("issued").indices.items():
                issued = pd.Timestamp(str(stamp)).to_pydatetime()
                if issued not in grids:
                    first_day = auction.first_unpriced_day(self.market, issued)
                    first_hour = clock.first_hour(first_day, self.market.timezone)
                    grids[issued] = VendorRun(issued, first_hour, np.full((_HOURS_KEPT, 4), np.nan))
                places = quarters[rows] - 4 * grids[issued].first_hour
                kept = (places >= 0) & (places < 4 * _HOURS_KEPT)
                for part in range(minutes // 15):
                    grids[issued].quarters.flat[places[kept] + part] = prices[rows][kept]
        return (grids[issued] for issued in sorted(grids))


def current_runs(runs: Sequence[VendorRun], moment: datetime, timezone: str) -> Sequence[VendorRun]:
    """Those of the day up to a moment, by the wall clock. An older forecast is out of date."""
    wall = clock.local(moment, timezone)
    day_before = clock.moment(wall.date() - DAY, wall.time(), timezone)
    first, end = (bisect_right(runs, edge, key=lambda run: run.issued) for edge in (day_before, moment))
    return runs[first:end]
