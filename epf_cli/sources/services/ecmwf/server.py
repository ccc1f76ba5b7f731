"""Reading one step of a run from ECMWF's servers.

A step is a GRIB file of over 100 MB, with many fields. An index beside it says where each field lies, so
only the four fields that epf uses are downloaded.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epf_cli.sources.services.ecmwf.archive import archive_columns
from epf_cli.sources.services.link import (
    MEGABYTE,
    Access,
    Link,
    NotThereError,
    OutOfTimeError,
    OverloadError,
    ServiceError,
    UnavailableError,
)
from epf_cli.sources.services.places import ALL_PLACES

T = TypeVar("T")

NAME = "ecmwf"
# By host, the folder of the runs. ECMWF's own server keeps only the last days and takes 500 connections
# from the whole world, and Amazon's copy throttles, so Google's is asked first.
_ROOTS = {
    "storage.googleapis.com": "/ecmwf-open-data",
    "data.ecmwf.int": "/forecasts",
    "ecmwf-forecasts.s3.eu-central-1.amazonaws.com": "",
}
ACCESS = Access(tuple(_ROOTS), "EPF_ECMWF_URL", connections=6, patience=90, most_bytes=5 * MEGABYTE)

# Each field, and the values that it can take: kelvins, m/s, and J/m² since the run's start.
_FIELDS = {"2t": (180, 340), "100u": (-150, 150), "100v": (-150, 150), "ssrd": (-1e5, 1e9)}
_MOST_CELLS = 10_000_000
_FREEZING, _JOULES_IN_A_WATT_HOUR = 273.15, 3600
# A place's weather is the mean of nine points, which are one cell of the grid apart.
_OFFSETS_DEGREES = np.array([(north, east) for north in (-0.25, 0, 0.25) for east in (-0.25, 0, 0.25)])
_POINTS = np.array([(place.latitude, place.longitude) for place in ALL_PLACES])[:, None] + _OFFSETS_DEGREES
COLUMNS = archive_columns(ALL_PLACES)


class UnconfirmedError(ServiceError):
    """One mirror lacks the file and the others failed, so it may or may not have been published."""


@dataclass(frozen=True)
class StepIndex:
    """Where a step's GRIB file has the fields that epf uses."""

    byte_ranges: dict[str, range]
    """By the names in `_FIELDS`. A field that the file lacks is left out."""
    index_bytes: int

    @property
    def download_bytes(self) -> int:
        return self.index_bytes + sum(map(len, self.byte_ranges.values()))

    @property
    def missing_variables(self) -> list[str]:
        """The variables of the archive that cannot be computed from these fields."""
        needs = {"temperature": {"2t"}, "wind_speed_100m": {"100u", "100v"}, "radiation_sum": {"ssrd"}}
        return [variable for variable, fields in needs.items() if not fields <= self.byte_ranges.keys()]


def field_name(entry: dict[str, str]) -> str:
    """The name under which `_FIELDS` knows a line of an index.

    ECMWF is moving the height out of a field's name: `100u` becomes `u` at the height level (`hl`) 100.
    The `u` at the pressure level (`pl`) 100 is the wind some 16 km up, and must not be taken for it.

    >>> field_name({"param": "u", "levtype": "hl", "levelist": "100"})
    '100u'
    >>> field_name({"param": "u", "levtype": "pl", "levelist": "100"})
    'u'
    """
    if entry.get("levtype") == "hl" and entry["param"] not in _FIELDS:
        return f"{entry.get('levelist')}{entry['param']}"
    return entry["param"]


class Mirrors:
    """The three servers that hold the runs, each standing in for the others. Threads may share it."""

    def __init__(self, link: Link) -> None:
        self._link, self._hosts = link, list(_ROOTS)
        self._unavailable: dict[str, ServiceError] = {}

    def index(self, run: datetime, step: int) -> StepIndex:
        return self._from_any(lambda host: self._index(host, run, step))

    def read(self, run: datetime, step: int) -> pd.Series:
        """The weather at all places, under `COLUMNS`. A variable whose field is not in the file is NaN."""
        return self._from_any(lambda host: self._read(host, run, step))

    def _from_any(self, read: Callable[[str], T]) -> T:
        failures: list[ServiceError] = []
        lacking = 0
        too_slow: set[str] = set()
        for host in self._hosts:
            if (origin := ACCESS.origin(host)) in self._unavailable or origin in too_slow:
                continue
            try:
                with self._link.reading():
                    return read(host)
            except OutOfTimeError:
                raise
            except UnavailableError as error:
                self._unavailable[origin] = error
            except NotThereError:
                lacking += 1
            except ServiceError as error:
                failures.append(error)
                if isinstance(error, OverloadError):
                    too_slow.add(origin)
            # From now on this mirror is asked last.
            self._hosts = [*(other for other in self._hosts if other != host), host]
        # A mirror may lag, and ECMWF's own lacks older runs, so a file is absent only if most say so.
        if lacking > len(failures):
            raise NotThereError("It is not there.")
        first = [*failures, *self._unavailable.values()][0]
        raise (UnconfirmedError if lacking else type(first))(str(first))

    def _index(self, host: str, run: datetime, step: int) -> StepIndex:
        reply = self._link.get(f"{_path(host, run, step)}.index", host=host)
        byte_ranges = {}
        for entry in map(json.loads, filter(str.strip, reply.text.splitlines())):
            if (name := field_name(entry)) in _FIELDS:
                start = int(entry["_offset"])
                byte_ranges[name] = range(start, start + int(entry["_length"]))
        if not byte_ranges:
            raise ServiceError(f"The index lists none of the fields {', '.join(_FIELDS)}.")
        return StepIndex(byte_ranges, len(reply.content))

    def _read(self, host: str, run: datetime, step: int) -> pd.Series:
        byte_ranges = self._index(host, run, step).byte_ranges

        def at_places(name: str) -> NDArray[np.float64]:
            """[place, point]"""
            if name not in byte_ranges:
                return np.full(_POINTS.shape[:2], np.nan)
            wanted = byte_ranges[name]
            headers = {"Range": f"bytes={wanted[0]}-{wanted[-1]}", "Accept-Encoding": "identity"}
            message = self._link.get(f"{_path(host, run, step)}.grib2", headers=headers, host=host).content
            if len(message) != len(wanted):
                raise ServiceError("The reply was cut off.")
            values, (lowest, highest) = values_at(message, run, _POINTS), _FIELDS[name]
            if not ((values >= lowest) & (values <= highest)).all():
                raise ServiceError(f"The field {name} holds values that it cannot have.")
            return values

        # Wind that turns between two points or steps has not dropped, so its speed is taken first.
        speed = np.hypot(at_places("100u"), at_places("100v")).mean(axis=1)
        celsius = at_places("2t").mean(axis=1) - _FREEZING
        # Radiation is summed from the run's start, so it is zero at step 0, whether the file has it or not.
        energy = at_places("ssrd").mean(axis=1) / _JOULES_IN_A_WATT_HOUR if step else np.zeros(len(speed))
        return pd.Series(np.concatenate([celsius.round(1), speed.round(1), energy.round()]), COLUMNS)


def _path(host: str, run: datetime, step: int) -> str:
    return f"{_ROOTS[host]}/{run:%Y%m%d/%H}z/ifs/0p25/oper/{run:%Y%m%d%H}0000-{step}h-oper-fc"


def values_at(message: bytes, run: datetime, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """A GRIB field's value in the cell nearest to each of the `points`, [..., (latitude, longitude)].

    gribberish is far smaller than ECMWF's own ecCodes, but it reads a constant field as zero, misreads CCSDS
    packing of more than 16 bits without an error, and never returns from some damaged messages.
    """
    import eccodes

    handle = eccodes.codes_new_from_message(message)
    try:
        get = partial(eccodes.codes_get, handle)
        if (get("dataDate"), get("dataTime")) != (int(f"{run:%Y%m%d}"), 100 * run.hour):
            raise ServiceError(f"A file of the run of {run:%Y-%m-%d %H} UTC holds another run.")
        is_usual = get("gridType") == "regular_ll" and get("scanningMode") == 0
        if not is_usual or max(get("numberOfDataPoints"), get("numberOfValues")) > _MOST_CELLS:
            raise ValueError("not a grid in rows from north to south")
        north, west = (get(f"{axis}OfFirstGridPointInDegrees") for axis in ("latitude", "longitude"))
        down, across = (get(f"{axis}DirectionIncrementInDegrees") for axis in "ji")
        rows = np.rint((north - points[..., 0]) / down).astype(np.intp)
        # ECMWF's rows start at 180°.
        columns = ((points[..., 1] - west + across / 2) % 360 // across).astype(np.intp)
        cells = np.ravel_multi_index((rows, columns), (get("Nj"), get("Ni")))
        return np.asarray(eccodes.codes_get_values(handle)[cells])
    finally:
        eccodes.codes_release(handle)
