"""What observations and MOSMIX share: DWD's open data server, and the stations."""

import re
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple
from zipfile import ZipFile

from epf_cli.market.zones import Market
from epf_cli.sources.services.base import Feed, FetchContext, Service
from epf_cli.sources.services.link import MEGABYTE, Access, Link, ServiceError

_ACCESS = Access(("opendata.dwd.de",), "EPF_DWD_URL", connections=3, patience=300, most_bytes=50 * MEGABYTE)
_LICENCE = "CC BY 4.0, Deutscher Wetterdienst."
# Eighty years of hourly radiation are about 70 MB.
_MOST_UNPACKED_BYTES = 200 * MEGABYTE


class Station(NamedTuple):
    place: str
    observation_id: str
    mosmix_id: str


STATIONS = (
    Station("norderney", "03631", "10113"),
    Station("st_peter_ording", "04393", "10028"),
    Station("schleswig", "04466", "10035"),
    Station("arkona", "00183", "10091"),
    Station("rostock", "04271", "10170"),
    Station("hamburg", "01975", "10147"),
    Station("bremen", "00691", "10224"),
    Station("braunschweig", "00662", "10348"),
    Station("potsdam", "03987", "10379"),
    Station("dresden", "01048", "10488"),
    Station("goerlitz", "01684", "10499"),
    Station("aachen", "15000", "10505"),
    Station("trier", "05100", "10609"),
    Station("mannheim", "05906", "10729"),
    Station("wuerzburg", "05705", "10655"),
    Station("nuernberg", "03668", "10763"),
    Station("stuttgart", "04928", "10739"),
    Station("weihenstephan", "05404", "10863"),
)


def unpacked(archive: ZipFile, name: str) -> BytesIO:
    if archive.getinfo(name).file_size > _MOST_UNPACKED_BYTES:
        raise ServiceError(f"A file unpacks to more than the {_MOST_UNPACKED_BYTES // MEGABYTE} MB allowed.")
    return BytesIO(archive.read(name))


def listed(link: Link, folder: str, suffix: str) -> list[str]:
    """The names of a folder's files that end like this."""
    return sorted(
        set(re.findall(rf'href="(?:[^"]*/)?([\w.-]+{re.escape(suffix)})"', link.get_once(folder).text))
    )


def dwd_service(
    name: str, feeds: Callable[[FetchContext], list[Feed]], probe: Callable[[FetchContext], object]
) -> Service:
    def is_german(market: Market) -> bool:
        return market.name in ("DE", "DE-AT-LU")

    return Service(name, _ACCESS, _LICENCE, is_german, probe, feeds, serves_neighbours=False)
