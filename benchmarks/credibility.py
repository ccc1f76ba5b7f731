"""How many accidents the validation rules catch, and how often real data makes a forecast warn."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd

from benchmarks.support import europe_zones, print_table, reference, run_parts
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.forecasting.doubts import doubts_abroad, doubts_leant_on
from epf_cli.market.auction import issue_moment
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import ZONES, Market
from tests.data.accidents import ACCIDENTS, Morning

# Ten mornings through 2024, on all days of the week. None has a clock change in the ten days before.
_FIRST_DAYS = [
    date(2024, 1, 23) + timedelta(days=days) for days in (0, 29, 58, 94, 123, 166, 202, 238, 260, 326)
]


def hourly(*names: str) -> pd.DataFrame:
    tables = [pd.read_parquet(reference(name)).set_index("time").resample("h").mean() for name in names]
    return pd.concat(tables, axis="columns", sort=True)


def outlooks(name: str) -> pd.DataFrame:
    return pd.read_parquet(reference(name)).sort_values(["issued", "time"], ignore_index=True)


def real_markets() -> Iterator[tuple[str, MarketData]]:
    german = hourly(
        "de/market.parquet", "de/exaa.parquet", "de/weather.parquet", "de/weather_stations.parquet"
    )
    yield "de", MarketData(ZONES["DE"], german, outlooks=outlooks("de/outlook_simulated.parquet"))
    quarters = pd.read_parquet(reference("de/market_15min.parquet")).set_index("time")["price"]
    yield "de, by the quarter", MarketData(ZONES["DE"], hourly("de/market_15min.parquet"), quarters)
    yield "ro", MarketData(ZONES["RO"], hourly("ro/market.parquet"))
    yield "fi", MarketData(ZONES["FI"], hourly("fi/market.parquet"), outlooks=outlooks("fi/outlook.parquet"))
    yield "be", MarketData(ZONES["BE"], hourly("be/market.parquet"), outlooks=outlooks("be/outlook.parquet"))
    dutch = hourly("nl/market.parquet", "nl/weather.parquet")
    yield "nl", MarketData(ZONES["NL"], dutch, outlooks=outlooks("nl/outlook.parquet"))
    for zone in europe_zones():
        table = hourly(f"europe/{zone}.parquet")
        yield (
            f"europe/{zone}",
            MarketData(ZONES[zone], table, outlooks=outlooks(f"europe/{zone}_outlook_simulated.parquet")),
        )
    for name in ("NP", "PJM", "BE", "FR", "DE"):
        yield f"lago/{name}", MarketData(Market(name, "UTC"), hourly(f"lago/{name}.parquet"))


def accidents() -> None:
    german = ("de/market.parquet", "de/exaa.parquet", "de/weather.parquet"), "de/outlook_simulated.parquet"
    files = {"DE": german} | {
        zone: ((f"europe/{zone}.parquet",), f"europe/{zone}_outlook_simulated.parquet")
        for zone in ("FR", "NL", "AT", "PL", "RO")
    }
    rows: dict[str, dict[str, object]] = {name: {"accident": name} for name in ACCIDENTS}
    for zone, (names, outlook) in files.items():
        table, runs = hourly(*names), outlooks(outlook)
        mornings = []
        for day in _FIRST_DAYS:
            midnight = pd.Timestamp(day, tz="UTC")
            recent = runs[runs["issued"].between(midnight - timedelta(days=10), midnight)]
            mornings.append(
                Morning(
                    ZONES[zone],
                    table[midnight - timedelta(days=400) : midnight + timedelta(days=1)],
                    recent,
                    day,
                )
            )
        for name, accident in ACCIDENTS.items():
            if mornings[0].after(accident):
                rows[name][zone] = str(sum(morning.is_set_aside(accident) for morning in mornings))
    print_table("Of ten mornings, those on which exactly the wrong values are set aside", list(rows.values()))


def real_data() -> None:
    """A morning counts if a model that reads every column would warn, so these are upper bounds."""
    rows, warned, warns_neighbours = [], {}, {}
    for label, data in real_markets():
        first, last = data.price_days or (date.max, date.min)
        days = pd.date_range(first + timedelta(days=28), last).date
        warned[label], warns_neighbours[label] = set(), set()
        for day in days:
            view = published_at(data, issue_moment(data.market, day))
            warned[label] |= {day} if doubts_leant_on(view) else set()
            warns_neighbours[label] |= {day} if doubts_abroad(view) else set()
        doubts = [doubt for name in data.hourly for doubt in data.doubts(name)]
        prices = [doubt for doubt in doubts if doubt.column.startswith("price")]
        runs = map(data.archive.run, range(len(data.archive.issued)))
        rows.append(
            {
                "data": label,
                "mornings": len(days),
                "prices doubted": sum(doubt.end - doubt.start for doubt in prices),
                "other stretches": len(doubts) - len(prices),
                "outlooks": sum(bool(run.doubts) for run in runs),
                "mornings with a warning": len(warned[label]),
            }
        )
    for row, (label, days) in zip(rows, warned.items(), strict=True):
        zones = neighbours_of(label.removeprefix("europe/")) if label.startswith("europe/") else ()
        abroad = (warns_neighbours.get(f"europe/{zone}", set()) for zone in zones)
        row["with neighbours"] = len(days.union(*abroad))
    totals = {key: int(np.sum([row[key] for row in rows])) for key in list(rows[0])[1:]}
    print_table("What is set aside in the reference data", [*rows, {"data": "all", **totals}])


if __name__ == "__main__":
    run_parts(accidents, real_data)
