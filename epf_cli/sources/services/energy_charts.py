"""Energy-Charts, by Fraunhofer ISE: keyless, for most zones, and strictly rationed."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import partial

import pandas as pd

from epf_cli.market.clock import DAY
from epf_cli.market.zones import Market
from epf_cli.sources.batches import by_resolution
from epf_cli.sources.services.access import Access, Pace
from epf_cli.sources.services.base import (
    FIRST_DAY,
    LAST_JOINT_DAY,
    Days,
    Feed,
    Harvest,
    Service,
    Visit,
    spans,
)
from epf_cli.sources.services.link import ServiceError

NAME = "energy-charts"
# Three years and the days ahead in three requests.
_MOST_DAYS = 366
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
_WITH_OFFSHORE_WIND = ("BE", "DE", "FR", "NL", "PL", "PT")
_POWER = {
    "load": "load",
    "biomass": "gen_biomass",
    "fossil brown coal / lignite": "gen_lignite",
    "fossil coal-derived gas": "gen_coal_gas",
    "fossil gas": "gen_gas",
    "fossil hard coal": "gen_hard_coal",
    "fossil oil": "gen_oil",
    "fossil oil shale": "gen_oil_shale",
    "fossil peat": "gen_peat",
    "geothermal": "gen_geothermal",
    "hydro pumped storage": "gen_pumped_storage",
    "hydro run-of-river": "gen_hydro_run_of_river",
    "hydro water reservoir": "gen_hydro_reservoir",
    "nuclear": "gen_nuclear",
    "other renewables": "gen_other_renewable",
    "others": "gen_other",
    "solar": "gen_solar",
    "waste": "gen_waste",
    "wind offshore": "gen_wind_offshore",
    "wind onshore": "gen_wind_onshore",
}

Columns = Mapping[str, list[float | None] | None]


def prices(reply: dict) -> Columns:
    if (unit := reply["unit"].replace(" ", "")).lower() != "eur/mwh":
        raise ServiceError(f"Prices came in {unit}, not EUR/MWh.")
    return {"price": reply["price"]}


def power(reply: dict) -> Columns:
    named = {kind["name"].lower(): kind["data"] for kind in reply["production_types"]}
    return {column: named.get(name) for name, column in _POWER.items()}


def forecast(column: str, reply: dict) -> Columns:
    # The service's default is the current forecast, which is made long after the auction.
    if reply["forecast_type"] != "day-ahead":
        raise ServiceError("Another forecast came in place of the day-ahead one.")
    return {column: reply["forecast_values"]}


def parse(reply: dict, columns_of: Callable[[dict], Columns], market: Market) -> Harvest:
    if not reply["unix_seconds"]:
        return Harvest()
    times = pd.to_datetime(reply["unix_seconds"], unit="s", utc=True).as_unit("us").rename("time")
    columns = {name: values for name, values in columns_of(reply).items() if values}
    return Harvest(
        by_resolution(pd.DataFrame(columns, times, dtype=float), NAME, market.timezone),
        notes=["The service is about to retire this interface. Upgrade epf."] * bool(reply.get("deprecated")),
        licence=reply.get("license_info") or "",
    )


def _read(
    visit: Visit, path: str, asked: Mapping[str, str], columns_of: Callable[[dict], Columns], days: Days
) -> Harvest:
    # Plain dates would mean the country's days, which in Romania are not the market's. The end is inclusive.
    start, end = visit.span(days)
    span = {"start": f"{start:%Y-%m-%dT%H:%MZ}", "end": f"{end - timedelta(minutes=1):%Y-%m-%dT%H:%MZ}"}
    return parse(visit.link.get(path, {**asked, **span}).json(), columns_of, visit.market)


def _feeds(visit: Visit) -> list[Feed]:
    name, tomorrow, split = visit.market.name, visit.today + DAY, spans(_MOST_DAYS)
    eras: list[tuple[str, date, date]] = [(ZONE_NAMES[name], FIRST_DAY, tomorrow)]
    if name == "DE":
        eras = [("DE-LU", LAST_JOINT_DAY + DAY, tomorrow), ("DE-AT-LU", FIRST_DAY, LAST_JOINT_DAY)]
    feeds = [
        Feed("price", partial(_read, visit, "/price", {"bzn": zone}, prices), last, first, split, ["price"])
        for zone, first, last in eras
    ]
    if name not in _COUNTRIES:
        return feeds
    country = {"country": name.lower()}
    read = partial(_read, visit, "/public_power", country, power)
    feeds.append(Feed("load and generation", read, visit.today, split=split, columns=_POWER.values()))
    for kind in ["load", "wind_onshore", "solar"] + ["wind_offshore"] * (name in _WITH_OFFSHORE_WIND):
        column, asked = f"{kind}_forecast", country | {"production_type": kind, "forecast_type": "day-ahead"}
        read = partial(_read, visit, "/public_power_forecast", asked, partial(forecast, column))
        feeds.append(Feed(column, read, tomorrow, split=split, columns=[column]))
    return feeds


SERVICE = Service(
    NAME,
    Access(("api.energy-charts.info",), "EPF_ENERGY_CHARTS_URL", pace=Pace(per_minute=2, burst=2)),
    "CC BY 4.0, Energy-Charts.info, unless a reply states otherwise.",
    serves=lambda market: market.name in ZONE_NAMES,
    feeds=_feeds,
    probe=lambda visit: _feeds(visit)[0].read([visit.today - DAY]),
    has_prices=True,
    is_fallback=True,
)
