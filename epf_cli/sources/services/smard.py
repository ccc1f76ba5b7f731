"""SMARD, the German regulator's market data: a JSON file for each series and week."""

from datetime import date
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.data.catalogue import FORECAST_OF, Kind, kind_of
from epf_cli.market.clock import DAY
from epf_cli.market.zones import LAST_JOINT_DAY
from epf_cli.sources.services.base import FIRST_DAY, Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.link import MEGABYTE, Access

NAME = "smard"
_SERIES = {
    4169: "price",
    251: "price",
    410: "load",
    411: "load_forecast",
    123: "wind_onshore_forecast",
    3791: "wind_offshore_forecast",
    125: "solar_forecast",
    4067: "gen_wind_onshore",
    1225: "gen_wind_offshore",
    4068: "gen_solar",
    4066: "gen_biomass",
    1226: "gen_hydro",
    4070: "gen_pumped_storage",
    1228: "gen_other_renewable",
    1223: "gen_lignite",
    4069: "gen_hard_coal",
    4071: "gen_gas",
    1224: "gen_nuclear",
    1227: "gen_other_conventional",
}
# It also has the prices of these zones, under the same addresses.
_OTHER_PRICES = {
    "AT": 4170,
    "BE": 4996,
    "CH": 259,
    "CZ": 261,
    "DK1": 252,
    "DK2": 253,
    "FR": 254,
    "HU": 262,
    "IT-NORD": 255,
    "NL": 256,
    "NO2": 4997,
    "PL": 257,
    "SE4": 258,
    "SI": 260,
}
# What a neighbour's forecast has use for.
_NEIGHBOURS_COLUMNS = ("price", *FORECAST_OF, *FORECAST_OF.values())
_SINCE = dict.fromkeys((4169, 4170), LAST_JOINT_DAY + DAY)
_UNTIL = {251: LAST_JOINT_DAY, 1224: date(2023, 4, 15)}


def parse(reply: dict, column: str) -> Batch:
    """A week's file. Values still to come are null, so its stamps always show its resolution."""
    stamps, values = np.array(reply["series"], dtype=float).T
    resolution = Resolution(f"{np.diff(stamps).min() / 60_000:g}min")
    if column != "price":
        # From MWh in the interval to MW.
        values = values * (60 // resolution.minutes)
    times = pd.DatetimeIndex(stamps.astype("datetime64[ms]"), tz="UTC", name="time").as_unit("us")
    return Batch(NAME, resolution, pd.DataFrame({column: values}, times))


def _week_starts(context: FetchContext, series: int) -> list[int]:
    index = context.link.get_once(f"/app/chart_data/{series}/DE/index_quarterhour.json")
    return [int(stamp) for stamp in index.json()["timestamps"]]


def _read(context: FetchContext, series: int, column: str, days: Days) -> Download:
    monday = days[0] - days[0].weekday() * DAY
    start, end = (instant.timestamp() * 1000 for instant in context.span([monday, monday + 6 * DAY]))
    paths = [
        f"/app/chart_data/{series}/DE/{series}_DE_quarterhour_{stamp}.json"
        for stamp in _week_starts(context, series)
        if start <= stamp < end
    ]
    return Download([parse(context.link.get(path).json(), column) for path in paths])


def _weeks(days: Days) -> list[Days]:
    return [list(week) for _, week in groupby(days, lambda day: day.isocalendar()[:2])]


def _feeds(context: FetchContext) -> list[Feed]:
    name = context.market.name
    offered = _SERIES if name == "DE" else {_OTHER_PRICES[name]: "price"}
    return [
        Feed(
            column,
            partial(_read, context, series, column),
            _UNTIL.get(series, context.today + DAY * (kind_of(column) is not Kind.ACTUAL)),
            _SINCE.get(series, FIRST_DAY),
            [column],
            split=_weeks,
        )
        for series, column in offered.items()
        if column in _NEIGHBOURS_COLUMNS or not context.is_neighbour
    ]


SERVICE = Service(
    NAME,
    Access(("www.smard.de",), "EPF_SMARD_URL", connections=4, most_bytes=2 * MEGABYTE),
    "CC BY 4.0, Bundesnetzagentur | SMARD.de.",
    serves=lambda market: market.name in ("DE", *_OTHER_PRICES),
    feeds=_feeds,
    probe=lambda context: _week_starts(context, _OTHER_PRICES.get(context.market.name, 4169)),
    has_prices=True,
    has_volumes=lambda market: market.name == "DE",
)
