"""The services, and which of them a market uses. Loads none until asked, so that help stays quick."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from epf_cli.errors import BadInputError, unknown_name
from epf_cli.market.zones import Market

if TYPE_CHECKING:
    from epf_cli.sources.services.base import Service

# Each module has a `SERVICE`. Where services overlap, `data.merging.SERVICE_ORDER` decides.
SERVICES = {
    "entsoe": "entsoe",
    "smard": "smard",
    "energy-charts": "energy_charts",
    "energinet": "energinet",
    "dwd": "dwd",
    "mosmix": "mosmix",
    "ecmwf": "ecmwf",
    "open-meteo": "open_meteo",
}


def service(name: str) -> "Service":
    if name not in SERVICES:
        raise unknown_name("source", name, SERVICES)
    found: Service = import_module(f"epf_cli.sources.services.{SERVICES[name]}").SERVICE
    return found


def default_services(market: Market) -> list["Service"]:
    """Every service that has this market and can be used without asking. May be none."""
    return [
        found
        for found in map(service, SERVICES)
        if found.serves(market) and (found.access.key or not found.access.key_variable)
    ]


def neighbours_services(market: Market, names: Sequence[str]) -> list["Service"]:
    """Those of these services, or else of the default ones, that a neighbouring market is fetched from."""
    chosen = map(service, names) if names else default_services(market)
    return [found for found in chosen if found.serves_neighbours and found.serves(market)]


def no_price_source(market: Market) -> str:
    advice = "Set ENTSOE_API_KEY, or add" if service("entsoe").serves(market) else "Add"
    return (
        f"No keyless service has the prices of {market.name}. "
        f"{advice} a table of them: epf import --market {market.name} FILE"
    )


def chosen_services(market: Market, names: Sequence[str] | None = None) -> list["Service"]:
    """The services of these names, or else the market's default ones."""
    chosen = [service(name) for name in names] if names else default_services(market)
    if not chosen:
        raise BadInputError(no_price_source(market))
    for found in chosen:
        if not found.serves(market):
            raise BadInputError(f"{found.name} has nothing for {market.name}. Leave it out of --source.")
        found.access.check()
    return chosen
