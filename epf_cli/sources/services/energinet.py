"""Energinet, the Danish grid operator, whose gas balancing prices include the German hub's (THE)."""

from datetime import date
from functools import partial

import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.store import Store
from epf_cli.market.clock import DAY
from epf_cli.market.zones import ZONES
from epf_cli.sources.services.base import Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.link import Access, Pace, ServiceError
from epf_cli.sources.services.table import SERVICES

NAME = "energinet"
_COLUMN = "gas_price"
# The dataset's clients use another one for the years before.
_FIRST_DAY = date(2022, 10, 1)
_USUAL_DELAY = 2 * DAY
# The krone is pegged within 2.25% of 746 for 100 EUR, so any other rate is in another unit.
_POSSIBLE_RATES = (700, 800)


def parse(reply: dict) -> pd.DataFrame:
    """EUR/MWh by gas day. A day whose price or exchange rate is null, or zero, is left out."""
    records = pd.DataFrame(reply["records"], columns=["GasDay", "THEPriceDKK_kWh", "ExchangeRateEUR_DKK"])
    days = pd.to_datetime(records.pop("GasDay"), format="ISO8601").dt.normalize().rename("date")
    records = records.astype(float).set_index(days)
    records = records[(records > 0).all(axis="columns")]
    if not records["ExchangeRateEUR_DKK"].between(*_POSSIBLE_RATES).all():
        raise ServiceError("The exchange rate is not in kroner for 100 EUR.")
    prices = records["THEPriceDKK_kWh"] * 1000 / (records["ExchangeRateEUR_DKK"] / 100)
    return prices.groupby(level="date").last().round(3).to_frame(_COLUMN)


def _read(context: FetchContext, days: Days) -> Download:
    """The service rations requests, so all markets share one. The market that lacks most asks first."""
    channel = context.link.channel
    first = channel.first_day_asked = min(days[0], channel.first_day_asked)
    last = min(context.scope.last or date.max, context.today - DAY)
    # The end is exclusive, and a limit of zero means all records.
    span = {"start": f"{first}T00:00", "end": f"{last + DAY}T00:00", "limit": 0}
    prices = parse(context.link.get_once("/dataset/GasDailyBalancingPrice", span).json())
    if prices.loc[str(days[0]) :].empty:
        return Download(up_to_date=days[0] >= context.today - _USUAL_DELAY)
    return Download([Batch(NAME, Resolution.DAY, prices)])


def _has_imported_gas(store: Store) -> bool:
    imported = {folder.name for folder in store.path.glob("values/*")} - set(SERVICES)
    return any(_COLUMN in batch.values for source in imported for batch in store.values(source))


def _feeds(context: FetchContext) -> list[Feed]:
    """Two hubs' prices, perhaps in two units, would make one series with steps in it."""
    if _has_imported_gas(context.store):
        return []
    return [Feed(_COLUMN, partial(_read, context), context.today - DAY, _FIRST_DAY, columns=[_COLUMN])]


SERVICE = Service(
    NAME,
    # In August 2025 it announced a limit of one request a minute for each dataset.
    Access(("api.energidataservice.dk",), "EPF_ENERGINET_URL", pace=Pace(per_minute=1, burst=1)),
    "CC BY 4.0, Energinet (www.energidataservice.dk).",
    serves=lambda market: market.name in ZONES and market.currency == "EUR",
    feeds=_feeds,
    probe=lambda context: _read(context, [context.today - _USUAL_DELAY]),
    serves_neighbours=False,
)
