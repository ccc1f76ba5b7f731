"""ECMWF's open data: runs of the IFS weather model for the whole globe. One download serves all zones."""

from datetime import UTC, datetime, time

from epf_cli.market.clock import DAY
from epf_cli.sources.services.base import FetchContext, Service
from epf_cli.sources.services.ecmwf.job import EcmwfJob
from epf_cli.sources.services.ecmwf.server import ACCESS, NAME, Mirrors
from epf_cli.sources.services.places import PLACES


def _probe(context: FetchContext) -> None:
    Mirrors(context.link).index(datetime.combine(context.now.date() - DAY, time(0), UTC), 0)


SERVICE = Service(
    NAME,
    ACCESS,
    "CC BY 4.0, ECMWF (www.ecmwf.int). Averaged over places and interpolated to hours by epf.",
    serves=lambda market: market.name in PLACES,
    probe=_probe,
    shared_job=EcmwfJob,
)
