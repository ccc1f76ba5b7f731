"""MOSMIX, DWD's ten-day outlook for its stations. wetterdienst reads the files; `Link` fetches them."""

import re
from datetime import UTC, datetime
from functools import partial
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
from wetterdienst.provider.dwd.mosmix.access import KMLReader
from wetterdienst.provider.dwd.mosmix.api import DWD_MOSMIX_L_SINGLE_PATH

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.market.clock import HOUR
from epf_cli.sources.services.base import Days, Download, Feed, FetchContext
from epf_cli.sources.services.dwd_server import STATIONS, Station, dwd_service, listed, unpacked
from epf_cli.sources.services.link import Link, ServiceError

NAME = "mosmix"
AVAILABLE_AFTER = 2 * HOUR
"""A run counts as issued this long after the hour that it is named for, unless it was fetched sooner."""
_MOST_RUNS_LISTED = 16
# Each variable's element, and the factor and offset that give the observations' unit.
_ELEMENTS = {
    "temperature": ("ttt", 1, -273.15),
    "dew_point": ("td", 1, -273.15),
    "pressure": ("pppp", 1 / 100, 0),
    "wind_speed": ("ff", 1, 0),
    "radiation": ("rad1h", 1000 / 3600, 0),
}


class _Reader(KMLReader):
    """Reads a file that is already here. The parent's constructor would set up a downloader and its cache."""

    def __init__(self, station_id: str, kmz: bytes) -> None:
        self.station_ids, self._kmz, self._current_url = [station_id], kmz, None

    def fetch(self, url: str) -> BytesIO:
        with ZipFile(BytesIO(self._kmz)) as files:
            return unpacked(files, files.namelist()[0])


def parse(kmz: bytes, station: Station) -> tuple[datetime, pd.DataFrame]:
    """The hour that a run is named for, and one station's outlook."""
    reader = _Reader(station.mosmix_id, kmz)
    reader.read(station.mosmix_id)
    elements = reader.data[station.mosmix_id]
    times = pd.to_datetime(reader.timesteps, utc=True, format="ISO8601").as_unit("us").rename("time")
    columns = {
        # Radiation is the sum over the hour before its stamp.
        f"{station.place}__{variable}": pd.Series(
            np.array(elements[element], float) * factor + offset, times - HOUR * (variable == "radiation")
        )
        for variable, (element, factor, offset) in _ELEMENTS.items()
        if element in elements
    }
    return reader.metadata["issue_time"], pd.DataFrame(columns).dropna(how="all", axis="columns").round(2)


def _runs(link: Link, station: Station) -> dict[datetime, str]:
    """The path of each run that the server still has. It keeps them for a few days."""
    folder = "/" + DWD_MOSMIX_L_SINGLE_PATH.format(station_id=station.mosmix_id)
    return {
        datetime.strptime(stamp[1], "%Y%m%d%H").replace(tzinfo=UTC): folder + name
        for name in listed(link, folder, ".kmz")
        if (stamp := re.search(r"_(\d{10})_", name))
    }


def _read(context: FetchContext, station: Station, held: pd.DataFrame, age: int, days: Days) -> Download:
    """The station's run that is `age` runs before the newest. `held` says which columns stored runs have."""
    runs = sorted(run for run in _runs(context.link, station).items() if run[0] <= context.now)
    if age >= len(runs):
        return Download()
    run, path = runs[-1 - age]
    same_run = held[(held.index >= run) & (held.index <= run + AVAILABLE_AFTER)]
    if same_run.filter(regex=f"^{station.place}__").any(axis=None):
        return Download(up_to_date=True)
    issued = same_run.index[0] if len(same_run) else min(run + AVAILABLE_AFTER, context.now)
    named_for, values = parse(context.link.get(path).content, station)
    if named_for != run:
        raise ServiceError(f"The file for {run:%Y-%m-%d %H} UTC holds another run.")
    absent = [name for name in _ELEMENTS if f"{station.place}__{name}" not in values]
    return Download(
        [Batch(NAME, Resolution.HOUR, pd.concat({issued: values}, names=["issued"]))],
        notes=[f"{station.place} has no {name}." for name in absent],
    )


def _feeds(context: FetchContext) -> list[Feed]:
    # The server's runs are a few days old, so older months need not be read.
    months = [batch.values.notna().groupby(level="issued").any() for batch in context.store.outlooks(NAME, 2)]
    held = pd.concat(months).eq(True) if months else pd.DataFrame(index=pd.DatetimeIndex([], tz="UTC"))
    return [
        Feed(station.place, partial(_read, context, station, held, age), context.today, context.today)
        for age in range(_MOST_RUNS_LISTED)
        for station in STATIONS
    ]


def _probe(context: FetchContext) -> None:
    if not _runs(context.link, STATIONS[0]):
        raise ServiceError("The folder lists no runs.")


SERVICE = dwd_service(NAME, _feeds, _probe)
