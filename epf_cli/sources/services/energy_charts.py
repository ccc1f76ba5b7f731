"""Energy-Charts, by Fraunhofer ISE: keyless, for most zones, and strictly rationed."""

import re
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd

from epf_cli.market.clock import DAY
from epf_cli.market.zones import LAST_JOINT_DAY, Market
from epf_cli.sources.batches import by_resolution
from epf_cli.sources.downloads.layout import PLANTS, plant_of
from epf_cli.sources.services.base import FIRST_DAY, Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.link import Access, NotThereError, Pace, ServiceError

NAME = "energy-charts"
# Three years and the days ahead in three requests, and their prices in one.
_MOST_DAYS, _MOST_PRICE_DAYS = 366, 3 * 366
# Load and generation come by country, so a zone that is only part of one gets prices alone.
_COUNTRIES = "AT BE BG CH CZ DE EE ES FI FR GR HR HU LT LV ME NL PL PT RO RS SI SK".split()  # noqa: SIM905
_PARTS = "DE-AT-LU DK1 DK2 NO1 NO2 NO3 NO4 NO5 SE1 SE2 SE3 SE4".split()  # noqa: SIM905
ZONE_NAMES = {name: name for name in _COUNTRIES + _PARTS} | {
    "DE": "DE-LU",
    "IT-CALA": "IT-Calabria",
    "IT-CNOR": "IT-Centre-North",
    "IT-CSUD": "IT-Centre-South",
    "IT-NORD": "IT-North",
    "IT-SACO-AC": "IT-SACOAC",
    "IT-SACO-DC": "IT-SACODC",
    "IT-SARD": "IT-Sardinia",
    "IT-SICI": "IT-Sicily",
    "IT-SUD": "IT-South",
    "NO2-NSL": "NO2NSL",
}
# Its specification allows only private and internal use of the other zones' prices. It lists IT-North here
# too, but its replies for that zone say otherwise.
_FREELY_LICENSED = "AT BE CH CZ DE DE-AT-LU DK1 DK2 FR HU NL NO2 PL SE4 SI".split()  # noqa: SIM905
_RESTRICTED = re.compile("private|internal|non-?commercial", re.IGNORECASE)
_WITH_OFFSHORE_WIND = ("BE", "DE", "FR", "NL", "PL", "PT")
_POWER_COLUMNS = ("load", *(f"gen_{plant}" for plant in PLANTS))

Columns = Mapping[str, list[float | None] | None]


def prices(reply: dict) -> Columns:
    # It has also sent "No Unit" and "EUR / megawatt_hour" for EUR/MWh.
    unit = reply.get("unit") or ""
    money, is_ratio, energy = unit.lower().replace(" ", "").partition("/")
    names_money = is_ratio or re.fullmatch(r"[a-z]{2,3}|\W", money)
    if (names_money and money not in ("eur", "euro", "€")) or re.search("kwh|kilowatt", money + energy):
        raise ServiceError(f"Prices came in {unit}, not EUR/MWh.")
    return {"price": reply["price"]}


def power(reply: dict) -> Columns:
    named = {kind["name"].lower(): kind["data"] for kind in reply["production_types"]}
    generation = {f"gen_{plant}": values for name, values in named.items() if (plant := plant_of(name))}
    return {"load": named.get("load"), **generation}


def forecast(column: str, reply: dict) -> Columns:
    # The service's default is the current forecast, which is made long after the auction.
    if reply["forecast_type"] != "day-ahead":
        raise ServiceError("Another forecast came in place of the day-ahead one.")
    return {column: reply["forecast_values"]}


def parse(reply: dict, columns_of: Callable[[dict], Columns], market: Market) -> Download:
    if not reply["unix_seconds"]:
        return Download()
    times = pd.to_datetime(reply["unix_seconds"], unit="s", utc=True).as_unit("us").rename("time")
    columns = {name: values for name, values in columns_of(reply).items() if values}
    return Download(
        by_resolution(pd.DataFrame(columns, times, dtype=float), NAME, market.timezone),
        notes=["The service is about to retire this interface. Upgrade epf."]
        if reply.get("deprecated")
        else [],
        licence=reply.get("license_info") or "",
    )


def _read(
    context: FetchContext,
    path: str,
    asked: Mapping[str, str],
    columns_of: Callable[[dict], Columns],
    days: Days,
) -> Download:
    # Plain dates would mean the country's days, which in Romania are not the market's. The end is inclusive.
    start, end = context.span(days)
    span = {"start": f"{start:%Y-%m-%dT%H:%MZ}", "end": f"{end - timedelta(minutes=1):%Y-%m-%dT%H:%MZ}"}
    try:
        reply = context.link.get(path, {**asked, **span}).json()
    except NotThereError:
        # This service, unlike the others, answers 404 for days that it has no data of.
        return Download()
    download = parse(reply, columns_of, context.market)
    if context.is_neighbour and path == "/price" and _RESTRICTED.search(download.licence):
        return Download(faults=["Its prices were left out, since the reply restricts their use."])
    return download


def _feeds(context: FetchContext) -> list[Feed]:
    name, tomorrow = context.market.name, context.today + DAY

    def feed(
        label: str, path: str, asked: Mapping[str, str], columns_of: Callable[[dict], Columns], **more: Any
    ) -> Feed:
        most_days = _MOST_PRICE_DAYS if path == "/price" else _MOST_DAYS
        read = partial(_read, context, path, asked, columns_of)
        return Feed(label, read, most_days=most_days, path=path, **more)

    eras: list[tuple[str, date, date]] = [(ZONE_NAMES[name], FIRST_DAY, tomorrow)]
    if name == "DE":
        eras = [("DE-LU", LAST_JOINT_DAY + DAY, tomorrow), ("DE-AT-LU", FIRST_DAY, LAST_JOINT_DAY)]
    feeds = [
        feed("price", "/price", {"bzn": zone}, prices, since=first, until=last, columns=["price"])
        for zone, first, last in eras
    ]
    if name not in _COUNTRIES:
        return feeds
    country = {"country": name.lower()}
    feeds.append(
        feed(
            "load and generation",
            "/public_power",
            country,
            power,
            until=context.today,
            columns=_POWER_COLUMNS,
        )
    )
    kinds = ["load", "wind_onshore", "solar"] + (["wind_offshore"] if name in _WITH_OFFSHORE_WIND else [])
    # Each takes a turn of the rate limit, and only the load's is out before the auction.
    for kind in ["load"] if context.is_neighbour else kinds:
        column, asked = f"{kind}_forecast", country | {"production_type": kind, "forecast_type": "day-ahead"}
        read = partial(forecast, column)
        feeds.append(feed(column, "/public_power_forecast", asked, read, until=tomorrow, columns=[column]))
    return feeds


def _probe(context: FetchContext) -> None:
    if not _feeds(context)[0].read([context.today - DAY]).is_usable:
        raise ServiceError("It has no prices for yesterday.")


def _restriction(market: Market) -> str:
    if market.name in _FREELY_LICENSED:
        return ""
    return (
        f"Its terms forbid commercial use of the prices of {market.name}, and of anything derived from them, "
        "such as a forecast. For commercial use take them from ENTSO-E: register at transparency.entsoe.eu, "
        "ask its helpdesk for API access, and set ENTSOE_API_KEY."
    )


SERVICE = Service(
    NAME,
    Access(("api.energy-charts.info",), "EPF_ENERGY_CHARTS_URL", pace=Pace(per_minute=2, burst=2)),
    "CC BY 4.0, Energy-Charts.info, unless a reply states otherwise.",
    serves=lambda market: market.name in ZONE_NAMES,
    feeds=_feeds,
    probe=_probe,
    has_prices=True,
    has_volumes=lambda market: market.name in _COUNTRIES,
    is_fallback=True,
    restriction=_restriction,
)
