"""The past forecasts that the merit order is fitted on: real markets before 2024, with synthetic outlooks."""

from dataclasses import replace
from datetime import date, timedelta

import pandas as pd

from benchmarks.support import OPEN_MARKETS, OPEN_TEST_DAYS, europe_zones, reference, with_synthetic_outlook
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import OUTLOOK_DAYS, days_of_prices, published_at
from epf_cli.features.selection import InputSelection
from epf_cli.forecasting.history import MainFeatureHistory
from epf_cli.forecasting.memo import Memo
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import ZONES, Market
from epf_cli.models.auto.situation import Fundamentals
from scripts.gradient import Sample

_LAST_DAY = date(2023, 12, 31)
_LEAST_DAYS_OF_PRICES, _FIRST_DAY_BACK = 60, 9


def sample_groups() -> dict[str, tuple[list[Sample], int]]:
    """By kind of market: the samples, and how many of them go into each batch."""
    alone = {name: _market(ZONES[name], f"europe/{name}") for name in europe_zones()}
    outlooks = {name: with_synthetic_outlook(data, "^gen_", _LAST_DAY) for name, data in alone.items()}
    coupled = [
        replace(
            data, neighbours={other: outlooks[other] for other in neighbours_of(name) if other in outlooks}
        )
        for name, data in outlooks.items()
    ]
    weather = with_synthetic_outlook(_market(ZONES["DE"], "de/market", "de/weather"), "^germany__", _LAST_DAY)
    history = [_market(ZONES["DE"], "de/market"), _market(ZONES["RO"], "ro/market")]
    open_markets = [_market(Market(name, "UTC"), f"lago/{name}") for name in OPEN_MARKETS]
    return {
        "Europe, with neighbours and outlooks": (_samples(coupled, every=8), 8),
        "Europe, each zone with its own outlook": (_samples(list(outlooks.values()), every=29), 2),
        "DE with weather": (_samples([weather], every=3), 2),
        "DE and RO on history": (_samples(history, every=4), 3),
        "The open benchmark, day 1": (_samples(open_markets, every=3, open_benchmark=True), 9),
    }


def _market(market: Market, *names: str) -> MarketData:
    tables = [pd.read_parquet(reference(f"{name}.parquet")).set_index("time") for name in names]
    table = pd.concat(tables, axis="columns", sort=True)
    return MarketData(market, table[table.index < pd.Timestamp(_LAST_DAY, tz="UTC")])


def _samples(markets: list[MarketData], every: int, open_benchmark: bool = False) -> list[Sample]:
    """One forecast in `every` days, staggered from market to market."""
    samples = []
    for number, data in enumerate(markets):
        first, last = data.price_days
        last, days, inputs = (
            (last - timedelta(days=OPEN_TEST_DAYS), 1, Inputs.TSO_FORECASTS)
            if open_benchmark
            else (_LAST_DAY, OUTLOOK_DAYS, Inputs.AS_ISSUED)
        )
        view = published_at(data, issue_moment(data.market, last), inputs)
        history = MainFeatureHistory(view, InputSelection.of(view), Memo())
        for back in range(_FIRST_DAY_BACK + number % every, (last - first).days, every):
            hours = view.slots(-back, days)
            if days_of_prices(view, before=int(hours[0, 0])) >= _LEAST_DAYS_OF_PRICES:
                situation = history.situation(last - timedelta(days=back), days)
                seen = Fundamentals.of(situation).observations
                samples.append(Sample(seen, situation.now.scale, view.at("price", hours)))
    return samples
