"""`auto` beside its rivals. Name some of the parts to run only those: python -m benchmarks.accuracy exaa"""

from datetime import date
from itertools import product

import pandas as pd

from benchmarks.support import (
    EUROPE_DAYS,
    EUROPE_SCORED,
    OPEN_MARKETS,
    TRACK_DAYS,
    TRACKS,
    add_neighbours,
    europe_store,
    open_market,
    print_table,
    reference,
    run_parts,
    scratch_store,
)
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.evaluation.assessment import assess, with_actual
from epf_cli.evaluation.backtest import backtest, rolling_origins
from epf_cli.evaluation.metrics import losses, scores
from epf_cli.evaluation.vendors import beside, read_vendors
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.memo import Memo
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from epf_cli.sources.importing import import_files
from epf_cli.sources.options import ReadOptions

# The mean of the two published ensembles, or NBEATSx as its authors report it.
_BEST_KNOWN = {"NP": 1.58, "PJM": 2.787, "BE": 5.840, "FR": 3.785, "DE": 3.29}
_FINNISH_DAYS, _DUTCH_DAYS = (date(2024, 11, 1), date(2025, 8, 24)), (date(2025, 1, 10), date(2025, 3, 18))
_BELGIAN_DAYS = (date(2023, 1, 1), date(2023, 12, 23))


def _losses(
    data: MarketData,
    span: tuple[date, date],
    days: int = 7,
    inputs: Inputs = Inputs.AS_ISSUED,
    rival: pd.DataFrame | None = None,
) -> pd.DataFrame:
    result = backtest(data, rolling_origins(data, *span, inputs=inputs), [ModelChoice()], days)
    table = result.table if rival is None else pd.concat([result.table, with_actual(rival, data, 60)])
    return losses(table.reset_index(drop=True), data, result.minutes)


def _summary(label: str, loss: pd.DataFrame) -> list[dict[str, object]]:
    def spread(shares: pd.Series) -> str:
        return f"{shares.min():.1%} to {shares.max():.1%}"

    loss = loss.assign(hour=loss["time"].dt.tz_convert("CET").dt.hour)
    by_lead, by_hour = (scores(loss, [key]).set_index(["model", key]) for key in ("lead_day", "hour"))
    return [
        {
            "": label,
            "model": row.model,
            "MAE": row.mae,
            "rMAE": f"{row.rmae:.3f}",
            "day 1": by_lead["mae"][row.model].iloc[0],
            "day 7": by_lead["mae"][row.model].iloc[-1],
            "pinball": row.pinball,
            "80% band by lead day": spread(by_lead["coverage_80"][row.model]),
            "by hour": spread(by_hour["coverage_80"][row.model]),
        }
        for row in scores(loss).itertuples()
    ]


def _brief(label: str, loss: pd.DataFrame) -> list[dict[str, object]]:
    day_one = scores(loss[loss["lead_day"] == 1]).set_index("model")["mae"]
    return [
        {
            "": label,
            "model": row.model,
            "MAE": row.mae,
            "day 1": day_one[row.model],
            "pinball": row.pinball,
            "80% band": row.coverage_80,
            "RMSE": row.rmse,
            "bias": row.bias,
            "RMSE of mean": row.mean_rmse,
            "bias of mean": row.mean_bias,
        }
        for row in scores(loss).itertuples()
    ]


def tracks() -> None:
    rows = []
    for track in ("history", "outlook"):
        with scratch_store("DE", *TRACKS[track]) as store:
            chronos = pd.read_parquet(reference(f"reference/chronos2_{track}.parquet"))
            rows += _summary(track, _losses(load(store), TRACK_DAYS, rival=chronos))
    print_table("DE 2024; the outlook track rests on simulated weather forecasts", rows)


def exaa() -> None:
    with scratch_store("DE", *TRACKS["exaa"]) as store:
        loss = _losses(load(store), TRACK_DAYS, days=1)
    early = pd.read_parquet(reference("de/exaa.parquet")).set_index("time")["price_exaa"]
    row = {
        "auto": loss["absolute"].mean(),
        "EXAA as it stands": (loss["time"].map(early) - loss["actual"]).abs().mean(),
        "80% band": f"{loss['coverage_80'].mean():.1%}",
    }
    print_table("MAE on day 1 with EXAA, DE 2024, simulated weather forecasts", [row])


def other_spans() -> None:
    rows = []
    for market, year in (("DE", 2022), ("RO", 2024)):
        with scratch_store(market, f"{market.lower()}/market.parquet") as store:
            rows += _summary(f"{market} {year}", _losses(load(store), (date(year, 1, 1), date(year, 12, 25))))
    print_table("On history alone", rows)


def quarters() -> None:
    with scratch_store("DE", "de/market_15min.parquet") as store:
        loss = _losses(load(store), (date(2025, 11, 26), date(2026, 1, 31)), days=1)
    flat = loss.groupby(loss["time"].dt.floor("h"))["forecast"].transform("mean")
    row = {
        "auto": loss["absolute"].mean(),
        "its hours, flat": (flat - loss["actual"]).abs().mean(),
        "80% band": f"{loss['coverage_80'].mean():.1%}",
    }
    print_table("MAE on day 1 by the quarter hour, DE, 2025-11-26 to 2026-01-31", [row])


def open_markets() -> None:
    rows = []
    for name in OPEN_MARKETS:
        published = pd.read_parquet(reference(f"lago/{name}_published.parquet")).set_index("time")
        with open_market(name) as store:
            loss = _losses(load(store), tuple(published.index[[0, -1]].date), 1, Inputs.TSO_FORECASTS)
        theirs = published.sub(loss.set_index("time")["actual"], axis="index").abs().mean()
        rows.append(
            {
                "market": name,
                "auto": loss["absolute"].mean(),
                "LEAR ensemble": theirs["lear_ensemble"],
                "DNN ensemble": theirs["dnn_ensemble"],
                "best known": _BEST_KNOWN[name],
            }
        )
    print_table("MAE on the open benchmark, with hindsight on the operators' forecasts", rows, digits=3)


def europe() -> None:
    rows = []
    for zone in EUROPE_SCORED:
        with europe_store(zone) as store:
            data = load(store)
        for label, variant in ((zone, data), (f"{zone}, without neighbours", data.without(["neighbours"]))):
            rows += _brief(label, _losses(variant, EUROPE_DAYS))
    print_table("The Europe track, 2024, simulated outlooks", rows, digits=3)


def foreign_exaa() -> None:
    rows = []
    for zone in EUROPE_SCORED[1:]:
        with europe_store(zone) as store:
            import_files(Store(store.cache, "DE"), [reference("de/exaa.parquet")])
            rows += _brief(zone, _losses(load(store), EUROPE_DAYS, days=1))
    print_table("Day 1 on the Europe track, with EXAA imported for DE only", rows)


def field() -> None:
    rows, by_lead = [], []

    def against(label: str, data: MarketData, span: tuple[date, date], rival_file: str) -> None:
        result = backtest(data, rolling_origins(data, *span), [ModelChoice()], 7)
        rival = read_vendors([reference(rival_file)], data.market, ReadOptions())
        both = assess(beside(result, rival, data).table, data, 60)
        rows.extend(row | {"p": both.tests["dm_p_value"].iloc[0]} for row in _brief(label, both.loss))
        for model, loss in both.loss.groupby("model"):
            by_lead.append({"": label, "model": model, **loss.groupby("lead_day")["absolute"].mean()})

    with scratch_store("BE", "be/market.parquet", "be/outlook.parquet") as store:
        against("BE", load(store), _BELGIAN_DAYS, "reference/chronos2_be.parquet")
    with scratch_store("FI", "fi/market.parquet", "fi/outlook.parquet") as store:
        add_neighbours(store, outlooks=False)
        against("FI", load(store), _FINNISH_DAYS, "fi/rival.parquet")
    with scratch_store("NL", "nl/market.parquet", "nl/weather.parquet", "nl/outlook.parquet") as store:
        data = load(store)
    for label, variant in (("NL", data), ("NL, without the outlook", data.without(["outlook"]))):
        rows += _brief(label, _losses(variant, _DUTCH_DAYS))
    print_table("The field tracks, on real outlooks", rows, digits=3)
    print_table("MAE by lead day", by_lead)


def lone_prices() -> None:
    """How far tomorrow's base moves if one hour of the newest day is wrong, and nothing doubts it."""
    with scratch_store("DE", *TRACKS["history"]) as store:
        prices, moves = load(store).hourly["2021-06-01":], []
    memo = Memo()

    def base(hourly: pd.DataFrame, day: pd.Timestamp) -> float:
        changed = MarketData(ZONES["DE"], hourly).unvalidated()
        view = published_at(changed, issue_moment(changed.market, day.date() + DAY))
        return float(issue(view, days=1, memo=memo).table["mean"].mean())

    for day in pd.date_range("2024-09-05", "2024-12-19", freq="15D", tz="CET"):
        usual = base(prices, day)
        for hour, price in product((0, 7, 12, 18, 20, 21, 22, 23), (-100, 0, 999)):
            hourly, moment = prices.copy(), day + pd.Timedelta(hours=hour)
            was, hourly.loc[moment, "price"] = hourly.loc[moment, "price"], price
            move = base(hourly, day) - usual
            moves.append(
                {"hour": hour, "largest move": abs(move), "largest fall after a rise": -move * (price > was)}
            )
    largest = pd.DataFrame(moves).groupby("hour").max()
    print_table("DE on history, eight mornings of 2024", largest.reset_index())


if __name__ == "__main__":
    run_parts(tracks, exaa, other_spans, quarters, open_markets, europe, foreign_exaa, field, lone_prices)
