"""A quick check that services answer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from epf_cli.cache.store import Store
from epf_cli.market import clock
from epf_cli.sources.services.base import FetchContext, Service
from epf_cli.sources.services.link import Channel, Link, ServiceError
from epf_cli.sources.services.table import chosen_services

_PATIENCE_SECONDS = 10.0


@dataclass(frozen=True)
class Probe:
    source: str
    host: str
    licence: str
    fault: str | None
    """Names the proxy, the certificate or the key, if one of them is to blame."""


def probe(store: Store, sources: Sequence[str] | None = None) -> list[Probe]:
    """Sends one small request to each of these services, or of the default ones. Stores nothing."""

    def one(service: Service) -> Probe:
        fault = None
        try:
            with closing(Channel(service.access)) as channel:
                link = Link(channel, seconds=_PATIENCE_SECONDS)
                with link.reading():
                    service.probe(FetchContext(store, link, clock.now()))
        except ServiceError as error:
            fault = str(error)
        return Probe(service.name, service.access.host(), service.terms(store.market), fault)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(one, chosen_services(store.market, sources)))
