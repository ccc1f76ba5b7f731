"""Each fetched zone's part of the archive: runs as outlooks, and their first hours as past weather."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.market import clock
from epf_cli.sources.services.base import FetchContext
from epf_cli.sources.services.ecmwf import plan
from epf_cli.sources.services.ecmwf.archive import Archive, archive_columns
from epf_cli.sources.services.ecmwf.hourly import hourly, zone_columns
from epf_cli.sources.services.ecmwf.server import NAME
from epf_cli.sources.services.places import ecmwf_places

# The newest run is of use once it covers tomorrow, even if its download was cut short.
LEAST_HOURS = 48
_PAST_HOURS = plan.PAST_STEPS[-1]


@dataclass(frozen=True)
class ZoneUpdate:
    """The runs and hours of the archive that one zone's store lacks."""

    context: FetchContext
    outlooks: dict[datetime, datetime]
    """When each run was issued."""
    past_hours: dict[datetime, list[int]]
    """By run, the hours whose past weather it stands for."""

    @classmethod
    def of(cls, context: FetchContext, held: plan.Runs, changed: Collection[datetime]) -> "ZoneUpdate":
        """`changed` are the runs that have gained steps."""
        issued = {run: one.issued for run, one in held.items() if one.issued and one.reaches(LEAST_HOURS)}
        newest, stored = max(issued, default=None), set(context.store.outlook_issues(NAME).to_pydatetime())
        outlooks = {
            run: moment
            for run, moment in issued.items()
            if run == newest
            or (held[run].reaches(plan.LAST_STEP) and (run in changed or moment not in stored))
        }
        taken = {
            hour
            for one in context.store.values(NAME)
            for hour in clock.hour_numbers(one.values.index).tolist()
        }
        today, past_hours = clock.first_hour(context.today, context.market.timezone), {}
        for run in sorted((run for run, one in held.items() if one.reaches(_PAST_HOURS)), reverse=True):
            first = clock.hour_number(run)
            if hours := [hour for hour in range(first, min(first + _PAST_HOURS, today)) if hour not in taken]:
                past_hours[run] = hours
                taken.update(hours)
        return cls(context, outlooks, past_hours)

    @property
    def runs(self) -> set[datetime]:
        return {*self.outlooks, *self.past_hours}

    def batches(self, tables: dict[datetime, pd.DataFrame]) -> list[Batch]:
        """`tables` are as `hourly_runs` gives them."""
        columns = zone_columns(ecmwf_places(self.context.market.name))
        outlooks = {issued: tables[run][columns] for run, issued in self.outlooks.items()}
        past = [
            tables[run][columns].iloc[[hour - clock.hour_number(run) for hour in hours]]
            for run, hours in self.past_hours.items()
        ]
        found = [pd.concat(outlooks, names=["issued"])] if outlooks else []
        found += [pd.concat(past).sort_index()] if past else []
        return [Batch(NAME, Resolution.HOUR, values) for values in found]


def hourly_runs(archive: Archive, updates: Collection[ZoneUpdate]) -> dict[datetime, pd.DataFrame]:
    """The runs that any of these zones lacks, by the hour, for the places of them all."""
    zones = [update.context.market.name for update in updates]
    places = list(dict.fromkeys(place for zone in zones for place in ecmwf_places(zone)))
    runs = {run for update in updates for run in update.runs}
    return {
        run: hourly(run, steps, places) for run, steps in archive.steps(runs, archive_columns(places)).items()
    }
