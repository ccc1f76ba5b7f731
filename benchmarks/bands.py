"""How well bands, means and products are calibrated: python -m benchmarks.bands [PART ...]"""

from contextlib import ExitStack
from datetime import date, time

import pandas as pd

from benchmarks.support import (
    EUROPE_DAYS,
    EUROPE_SCORED,
    TRACK_DAYS,
    TRACKS,
    add_neighbours,
    europe_store,
    print_table,
    reference,
    run_parts,
    scratch_store,
)
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.evaluation.backtest import backtest, rolling_origins
from epf_cli.evaluation.metrics import losses, scores
from epf_cli.evaluation.products import MarketRuns, backtest_products, product_scores
from epf_cli.forecasting.memo import SavedMemo
from epf_cli.forecasting.paths import price_paths
from epf_cli.market.choices import MOST_DAYS
from epf_cli.models.table import ModelChoice
from epf_cli.sources.importing import import_files

_TRADED_TOGETHER = (("DE", "FR", "NL"), ("HU", "RO"))
_CHANCE_EDGES, _PATHS = (0, 0.05, 0.2, 0.5, 1), 500
_FINNISH_DAYS = (date(2024, 11, 1), date(2025, 8, 24))


def _runs(store: Store, span: tuple[date, date], issue_time: time | None = None) -> MarketRuns:
    data = load(store)
    return MarketRuns(data, rolling_origins(data, *span, 1, issue_time), [ModelChoice()], SavedMemo(store))


def _first_week(runs: MarketRuns, days: int = 7) -> pd.DataFrame:
    """A longer forecast has the same first week, and may already have been made for the products."""
    table = backtest(runs.data, runs.origins, runs.choices, days, 60, runs.memo).table
    return losses(table[table["lead_day"] <= 7], runs.data, 60)


def _calibration(label: str, loss: pd.DataFrame) -> dict[str, object]:
    overall, top = scores(loss).iloc[0], loss["forecast"] > loss["forecast"].quantile(0.98)
    return {
        "": label,
        "80% band": f"{overall['coverage_80']:.1%}",
        "in the top 2%": f"{loss['coverage_80'][top].mean():.1%}",
        "RMSE, median": overall["rmse"],
        "RMSE, mean": overall["mean_rmse"],
        "bias, median": overall["bias"],
        "bias, mean": overall["mean_bias"],
    }


def _negative_days(loss: pd.DataFrame) -> pd.DataFrame:
    """For each day of each forecast, the chance of any negative price, and whether one came."""
    days = []
    for _, week in loss.groupby("issued"):
        leads = week["lead_day"].to_numpy()
        stated = pd.DataFrame(price_paths(week, _PATHS).T < 0).groupby(leads).any().mean(axis="columns")
        days.append(pd.DataFrame({"stated": stated, "came": (week["actual"] < 0).groupby(leads).any()}))
    return pd.concat(days, ignore_index=True)


def europe() -> None:
    hourly = {}
    for zones in _TRADED_TOGETHER:
        with ExitStack() as stack:
            markets = [_runs(stack.enter_context(europe_store(zone)), EUROPE_DAYS) for zone in zones]
            found = product_scores(backtest_products(markets).table)
            held = found.pivot_table("coverage_80", "market", "product", sort=False).map("{:.1%}".format)
            print_table("Products within their 80% band, 2024, simulated outlooks", held.reset_index())
            for zone, runs in zip(zones, markets, strict=True):
                if zone in EUROPE_SCORED:
                    hourly[zone] = _first_week(runs, MOST_DAYS)
    for zone in set(EUROPE_SCORED) - set(hourly):
        with europe_store(zone) as store:
            hourly[zone] = _first_week(_runs(store, EUROPE_DAYS))
    print_table(
        "The Europe track, 2024, simulated outlooks",
        [_calibration(zone, hourly[zone]) for zone in EUROPE_SCORED],
    )
    days = pd.concat(map(_negative_days, hourly.values()))
    groups = days.groupby(pd.cut(days["stated"], _CHANCE_EDGES, include_lowest=True))
    print_table("The chance of a negative price on a day", groups.mean().assign(days=groups.size()), digits=3)


def exaa() -> None:
    with scratch_store("DE", *TRACKS["exaa"]) as store:
        loss = _first_week(_runs(store, TRACK_DAYS), days=1)
    print_table("Day 1 with EXAA, 2024, simulated weather forecasts", [_calibration("DE", loss)])
    by_weekday = loss["coverage_80"].groupby(loss["first_day"].dt.strftime("%a"), sort=False).mean()
    print_table("Its 80% band by weekday", [by_weekday.map("{:.1%}".format).to_dict()])


def early_exaa() -> None:
    """EXAA's prices are taken to have come at 10:40, well before their usual time."""
    exaa, rows = pd.read_parquet(reference("de/exaa.parquet")), []
    eves = exaa["time"].dt.tz_convert("CET").dt.tz_localize(None).dt.normalize() - pd.Timedelta(days=1)
    exaa["available_at"] = (eves + pd.Timedelta("10:40:00")).dt.tz_localize("CET")
    with scratch_store("DE", *TRACKS["outlook"]) as store:
        exaa.to_parquet(path := store.cache.path / "exaa.parquet")
        import_files(store, [path])
        for issue_time in (time(10, 45), time(11, 30)):
            loss = _first_week(_runs(store, TRACK_DAYS, issue_time), days=1)
            figures = {"MAE": loss["absolute"].mean(), "width": (loss["q90"] - loss["q10"]).mean()}
            rows.append(_calibration(f"{issue_time:%H:%M}", loss) | figures)
    print_table("Day 1 with EXAA by issue time, DE 2024, simulated weather forecasts", rows)


def finland() -> None:
    with scratch_store("FI", "fi/market.parquet", "fi/outlook.parquet") as store:
        add_neighbours(store, outlooks=False)
        loss = _first_week(_runs(store, _FINNISH_DAYS))
    print_table("Finland, on real wind forecasts", [_calibration("FI", loss)])


if __name__ == "__main__":
    run_parts(europe, exaa, early_exaa, finland)
