"""ENTSO-E's Transparency Platform. entsoe-py words the requests; `Link` sends them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any

import pandas as pd
import requests
from entsoe import Area, EntsoeRawClient
from entsoe.exceptions import NoMatchingDataError
from entsoe.mappings import PSRTYPE_MAPPINGS

from epf_cli.cache.batch import Batch
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.market.clock import DAY
from epf_cli.market.zones import LAST_JOINT_DAY, WITH_EXAA, ZONES, Market
from epf_cli.sources.downloads.layout import WEATHER_DRIVEN, plant_of
from epf_cli.sources.services.base import FIRST_DAY, Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.entsoe_xml import NO_DATA, Period, periods
from epf_cli.sources.services.link import Access, Link, Pace, ServiceError
from epf_cli.sources.services.screening import joined

NAME = "entsoe"
# Load and generation refuse more than a month, and this stays under February with a clock change to spare.
# A day's prices are one series, so it also stays under the 100 series at which replies are paged.
_MOST_DAYS = 27
_PRODUCTION_TYPES = {code: plant for code, label in PSRTYPE_MAPPINGS.items() if (plant := plant_of(label))}
_RENEWABLES = {code: plant for code, plant in _PRODUCTION_TYPES.items() if plant in WEATHER_DRIVEN.values()}


@dataclass(frozen=True)
class Item:
    """One kind of document."""

    query: Callable[..., str]
    columns: Mapping[str | None, str]
    """By production type."""
    days_ahead: int = 0
    auction: int | None = None

    def column(self, period: Period) -> str | None:
        if self.auction and int(period.auction or 1) != self.auction:
            return None
        # Beside what a plant makes, the document lists what it draws.
        if period.production_type and period.is_consumption:
            return None
        return self.columns.get(period.production_type)


def _renewables(process: str, suffix: str, days_ahead: int) -> Item:
    query = partial(EntsoeRawClient.query_wind_and_solar_forecast, process_type=process)
    return Item(query, {code: f"{name}_forecast{suffix}" for code, name in _RENEWABLES.items()}, days_ahead)


ITEMS = {
    "price": Item(EntsoeRawClient.query_day_ahead_prices, {None: "price"}, 1, auction=1),
    "price_exaa": Item(EntsoeRawClient.query_day_ahead_prices, {None: "price_exaa"}, 1, auction=2),
    "load": Item(EntsoeRawClient.query_load, {None: "load"}),
    "load_forecast": Item(EntsoeRawClient.query_load_forecast, {None: "load_forecast"}, 1),
    "generation": Item(
        EntsoeRawClient.query_generation, {code: f"gen_{name}" for code, name in _PRODUCTION_TYPES.items()}
    ),
    "day-ahead forecasts": _renewables("A01", "", 1),
    "intraday forecasts": _renewables("A40", "_intraday", 0),
    "current forecasts": _renewables("A18", "_current", 0),
}
_OWN_ZONE_ONLY = ("intraday forecasts", "current forecasts")


class _Session:
    """Stands in for the client's session, and moves the token out of the address, where it would leak."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.headers: dict[str, str] = {}

    def get(self, params: dict[str, Any], **_: Any) -> requests.Response:
        asked = {name: value for name, value in params.items() if name != "securityToken"}
        return self._link.get("/api", asked, headers={"SECURITY_TOKEN": self._link.access.key})


def parse(document: str, item: Item, market: Market, now: datetime | None = None) -> Download:
    unit = f"{market.currency}/MWH" if item.auction else "MAW"
    wanted = [(column, period) for period in periods(document) if (column := item.column(period))]
    batches = [
        Batch(NAME, period.resolution, _values(period, column, now).to_frame(column))
        for column, period in wanted
        if period.unit == unit
    ]
    covered = {period.values.index[0] for _, period in wanted if period.unit == unit}
    faults = [
        f"Some of {column} came in {period.unit}, not {unit}, and was left out."
        for column, period in wanted
        if period.values.index[0] not in covered
    ]
    return Download(joined(batches), faults=list(dict.fromkeys(faults)))


def _values(period: Period, column: str, now: datetime | None) -> pd.Series:
    """A measured period that reaches past the present is unfinished: its last point does not repeat."""
    is_unfinished = now and kind_of(column) is Kind.ACTUAL and period.values.index[-1] >= now
    return period.values.iloc[: period.last_position] if is_unfinished else period.values


def _read(context: FetchContext, item: Item, area: Area, days: Days) -> Download:
    # The client logs its key, so it is given none.
    client = EntsoeRawClient("withheld", _Session(context.link), retry_count=1)  # type: ignore[arg-type]
    sequence = {"sequence": item.auction} if item.auction and context.market.name in WITH_EXAA else {}
    try:
        document = item.query(client, area, *map(pd.Timestamp, context.span(days)), **sequence)
    except NoMatchingDataError:
        return Download()
    except ServiceError as error:
        if NO_DATA in str(error):
            return Download()
        raise
    return parse(document, item, context.market, context.now)


def area_of(market: Market) -> Area:
    """The bidding zone of today. To ENTSO-E, DE and IE are countries, which have no price."""
    name = {"DE": "DE-LU", "IE": "IE-SEM"}.get(market.name, market.name)
    return Area[re.sub(r"(\d)", r"_\1", name).replace("-", "_")]


def _feeds(context: FetchContext) -> list[Feed]:
    market, feeds = context.market, []
    for name, item in ITEMS.items():
        if item.auction == 2 and market.name not in WITH_EXAA:
            continue
        if context.is_neighbour and name in _OWN_ZONE_ONLY:
            continue
        until = context.today + item.days_ahead * DAY
        eras: list[tuple[Area, date, date]] = [(area_of(market), FIRST_DAY, until)]
        if market.name == "DE":
            # The joint zone's price was Germany's, but its load and generation include Austria's.
            earlier = Area.DE_AT_LU if item.auction else Area.DE
            eras = [(Area.DE_LU, LAST_JOINT_DAY + DAY, until), (earlier, FIRST_DAY, LAST_JOINT_DAY)]
        columns = list(item.columns.values())
        feeds += [
            Feed(name, partial(_read, context, item, area), last, first, columns, _MOST_DAYS)
            for area, first, last in eras
        ]
    return feeds


SERVICE = Service(
    NAME,
    Access(
        ("web-api.tp.entsoe.eu",),
        "EPF_ENTSOE_URL",
        "ENTSOE_API_KEY",
        needs_key=True,
        connections=3,
        # Beyond 400 a minute the token is banned for ten minutes.
        pace=Pace(per_minute=150, burst=30),
        # The platform itself gives a request 300 seconds.
        patience=310,
    ),
    "ENTSO-E Transparency Platform, under its terms of use; republishing prices is restricted.",
    serves=lambda market: market.name in ZONES,
    feeds=_feeds,
    probe=lambda context: _read(context, ITEMS["price"], area_of(context.market), [context.today]),
    has_prices=True,
    has_volumes=lambda market: True,
)
