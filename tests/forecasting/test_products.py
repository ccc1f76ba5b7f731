"""Products, spreads, quotes and costs, against the forecast and its paths."""

import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import time_machine

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.forecasting.copula import correlation_factor
from epf_cli.forecasting.from_cache import forecast
from epf_cli.forecasting.joint_paths import PATHS
from epf_cli.forecasting.memo import Memo
from epf_cli.models.table import ModelChoice
from epf_cli.reports.export import write_workbook
from epf_cli.reports.workbook import workbook_sheets
from tests.models import chronos_stand_in
from tests.support import Epf, prices

ZONE = "Europe/Berlin"
NAIVE = ("--model", "naive")
FRIDAY = (*NAIVE, "--issued", "2024-10-18T11:30")


def zone_prices(shared, seed):
    """Each day's level is `shared` with the other zones to this degree."""
    table = prices("2024-06-01", "2024-11-20", seed=seed)
    day = pd.factorize(table["time"].dt.tz_convert(ZONE).dt.date)[0]
    common, own = (np.random.default_rng(s).normal(0, 20, day.max() + 1)[day] for s in (100, 100 + seed))
    return table.assign(price=table["price"] + shared**0.5 * common + (1 - shared) ** 0.5 * own)


HELD = {"DE": zone_prices(1, 1), "FR": zone_prices(0.8, 2), "ES": zone_prices(0, 3)}


@pytest.fixture(scope="module")
def three_zones(tmp_path_factory):
    cache = tmp_path_factory.mktemp("zones") / "cache"
    for name, table in HELD.items():
        Epf(cache, name).add(table)
    return cache


@pytest.fixture
def trader(epf, three_zones):
    shutil.copytree(three_zones, epf.cache)
    return Epf(epf.cache, "DE,FR")


def delivered(table, product):
    """A table's rows in a product, by the exchanges' definition."""
    local = table["time"].dt.tz_convert(ZONE)
    rows = (table["time"] >= product["start"]) & (table["time"] < product["end"])
    return table[rows & (local.dt.hour.between(8, 19) | product["product"].endswith("base"))]


def row_of(table, market, product):
    return table[(table["market"] == market) & (table["product"] == product)].iloc[0]


def local(*moments):
    return [pd.Timestamp(moment, tz=ZONE) for moment in moments]


def test_each_product_and_spread_follows_from_the_forecast_and_its_joint_paths(trader):
    quotes = (
        "--quote",
        "week-base=80",
        "--quote",
        "de/fr:week-base=1",
        "--quote",
        "FR:day-peak@2024-10-21=99",
    )
    table = trader.table("products", *FRIDAY, *quotes)
    week = trader.table("forecast", *FRIDAY, "--days", 14, "--paths", PATHS, "--paths-output", "p.parquet")
    paths = pd.read_parquet("p.parquet")
    assert list(paths) == ["market", "issued", "time", "path", "price"]
    assert list(table) == [
        "market",
        "product",
        "start",
        "end",
        "mean",
        "q10",
        "q50",
        "q90",
        "quote",
        "chance_above",
    ]
    assert table.groupby("market").size().to_dict() == dict.fromkeys(["DE", "FR", "DE/FR"], 2 * 9 + 3)
    means = week.pivot(index="time", columns="market", values="mean").eval("spread = DE - FR").reset_index()
    drawn = paths.pivot(index=["time", "path"], columns="market", values="price").eval("spread = DE - FR")
    drawn = drawn.reset_index()
    for product in table[table["quote"].notna() | (table.index % 5 == 0)].to_dict("records"):
        column = product["market"].replace("DE/FR", "spread")
        assert product["mean"] == pytest.approx(delivered(means, product)[column].mean())
        outcomes = delivered(drawn, product).groupby("path")[column].mean()
        assert [product[q] for q in ("q10", "q50", "q90")] == pytest.approx(
            list(outcomes.quantile([0.1, 0.5, 0.9]))
        )
        if pd.notna(product["quote"]):
            assert product["chance_above"] == (outcomes > product["quote"]).mean()
    assert table.dropna()[["market", "quote"]].to_numpy().tolist() == [
        ["DE", 80],
        ["FR", 99],
        ["FR", 80],
        ["DE/FR", 1],
    ]
    # The week has the autumn clock change.
    assert list(row_of(table, "DE", "week-base")[["start", "end"]]) == local("2024-10-21", "2024-10-28")
    assert list(row_of(table, "DE", "week-peak")[["start", "end"]]) == local(
        "2024-10-21 08:00", "2024-10-25 20:00"
    )


@pytest.mark.parametrize(
    ("issued", "first_day", "saturday", "monday"),
    [
        ("14T11:30", 15, 19, 21),
        ("18T14:00", 20, 19, 21),
        ("19T11:30", 20, 26, 21),
        ("20T11:30", 21, 26, 21),
        ("20T14:00", 22, 26, 21),
    ],
)
def test_the_coming_weekend_and_next_week_count_prices_that_are_out(
    trader, issued, first_day, saturday, monday
):
    line = (*NAIVE, "--issued", f"2024-10-{issued}")
    home = Epf(trader.cache)
    table, ahead = home.table("products", *line), home.table("forecast", *line, "--days", 14)
    starts = table.groupby("product")["start"].min().dt.tz_convert(ZONE).dt.day
    assert list(starts[["day-base", "weekend-base", "week-base"]]) == [first_day, saturday, monday]
    assert table["end"].max() == pd.Timestamp("2024-10-28", tz=ZONE)
    curve = ahead.set_index("time")["mean"].combine_first(HELD["DE"].set_index("time")["price"])
    for name in ("weekend-base", "week-base", "week-peak"):
        product = row_of(table, "DE", name)
        assert product["mean"] == pytest.approx(delivered(curve.reset_index(name="x"), product)["x"].mean())


@pytest.mark.parametrize("model", ["naive", "chronos2"])
def test_paths_of_two_markets_are_as_correlated_as_their_errors(trader, model, monkeypatch):
    chronos_stand_in.install(monkeypatch)
    line = ("--model", model, "--issued", "2024-11-10T11:30", "--paths", 1000, "--paths-output", "p.parquet")
    week = Epf(trader.cache, "DE,FR,ES").table("forecast", *line)
    paths = pd.read_parquet("p.parquet")
    bases = paths.groupby(["path", "market"])["price"].mean().unstack().corr("spearman")
    assert bases.loc["DE", "FR"] == pytest.approx(0.8**0.5, abs=0.07)
    assert abs(bases.loc["DE", "ES"]) < 0.2
    beside = paths.merge(week, on=["market", "time"])
    inside = beside["price"].between(beside["q10"], beside["q90"]).groupby(beside["market"]).mean()
    assert list(inside) == pytest.approx([0.8] * 3, abs=0.02)
    alone = Epf(trader.cache, "FR").table("forecast", *line)
    pd.testing.assert_frame_equal(week[week["market"] == "FR"].reset_index(drop=True), alone)


def test_a_profile_and_positions_are_costed_on_the_same_paths(trader):
    times = pd.date_range("2024-10-01", "2024-11-29", freq="15min", tz=ZONE)
    working = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 20)
    pd.DataFrame({"time": times, "Plant [kW]": 3000 + 2000 * working}).to_csv("plant.csv", index=False)
    given = ("--profile", "plant.csv", "--column", "Plant [kW]=load", "--position", "DE:week-peak=-2")
    summary = trader.summary("products", *FRIDAY, *given, "--position", "DE/FR:weekend-base=1")
    table, (profile, hedge, spread, total) = pd.DataFrame(summary["products"]), summary["costs"]
    base, peak = row_of(table, "DE", "week-base"), row_of(table, "DE", "week-peak")
    assert (profile["energy_mwh"], total["energy_mwh"]) == (3 * 169 + 2 * 60, 3 * 169)
    assert profile["mean"] == pytest.approx(3 * 169 * base["mean"] + 2 * 60 * peak["mean"])
    assert [hedge["q10"], hedge["q90"]] == pytest.approx([-120 * peak["q90"], -120 * peak["q10"]])
    assert spread["mean"] == pytest.approx(48 * row_of(table, "DE/FR", "weekend-base")["mean"])
    hedged = trader.summary("products", *FRIDAY, *given)["costs"][-1]
    assert [hedged["q10"], hedged["q90"]] == pytest.approx([3 * 169 * base["q10"], 3 * 169 * base["q90"]])
    result = trader("products", *FRIDAY, *given, "--report", "page.html")
    shown = result.stdout
    assert "Only next week is valued, 2024-10-21 to 2024-10-27" in result.stderr
    assert "DE/FR is a spread: the price of DE less that of FR." in shown
    assert f"{hedged['mean']:,.0f}" in shown and "Mon 21 Oct to Sun 27 Oct" in shown


def test_a_profile_of_any_span_is_valued_and_a_sale_is_called_revenue(trader):
    """It starts on the issue day, whose prices are out, and ends within the forecast's last day."""
    home = Epf(trader.cache)
    sale = prices("2024-10-18", "2024-11-01", seed=4).iloc[13:-5].eval("load = -price / 10")
    sale[["time", "load"]].to_csv("park.csv", index=False)
    ahead = home.table("forecast", *FRIDAY, "--days", 14).set_index("time")["mean"]
    curve = ahead.combine_first(HELD["DE"].set_index("time")["price"])
    revenue = -(sale["load"] * sale["time"].map(curve)).sum()
    [cost] = home.summary("products", *FRIDAY, "--profile", "park.csv")["costs"]
    assert (cost["mean"], cost["energy_mwh"]) == pytest.approx((-revenue, sale["load"].sum()))
    result = home("products", *FRIDAY, "--profile", "park.csv")
    shown = result.stdout[result.stdout.index("Expected revenue in the auction") :]
    assert f" {revenue:,.0f} " in shown and "Fri 18 Oct to Fri 1 Nov" in shown
    assert "cost" not in shown and "-" not in shown and not result.stderr


def test_quarter_hours_that_are_out_count_as_they_came(epf):
    held = prices("2025-10-01", "2025-11-17", 15)
    epf.add(held)
    load = prices("2025-11-17", "2025-11-23", 15, seed=1).rename(columns={"price": "load"})
    load["load"] *= load["time"] < "2025-11-17T23:00Z"
    load.to_parquet("monday.parquet")
    with time_machine.travel(datetime(2025, 11, 16, 14, tzinfo=UTC)):
        [cost] = epf.summary("products", *NAIVE, "--profile", "monday.parquet")["costs"]
    paid = load.merge(held).eval("load * price / 4").sum()
    assert [cost[name] for name in ("mean", "q10", "q90")] == pytest.approx([paid] * 3)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--quote", "week-base"], "like week-base=85.5"),
        (["--quote", "week-base=nan"], "a product and a number"),
        (["--quote", "week-bass=85"], "Did you mean week-base?"),
        (["--quote", "FR/DE:week-base=8"], "the markets are DE, FR, DE/FR"),
        (["--quote", "day-base@2024-11-30=85"], "day-base starts from 2024-10-19 to 2024-10-27"),
        (["--position", "week-base=10"], "--position DE:week-base=10"),
        (["--position", "FR:day-peak=10"], "--position FR:day-peak@2024-10-19=10"),
        (["--profile", "gap.csv"], "no load for 2024-10-22 00:00"),
        (["--profile", "late.csv"], "only from 2024-10-18 to 2024-11-01"),
        (["--market", "DE,GB"], "no spread"),
    ],
)
def test_bad_input_is_refused(trader, arguments, said):
    load = prices("2024-10-21", "2024-11-02").rename(columns={"price": "load"})
    load[:48].drop(24).to_csv("gap.csv", index=False)
    load[48:].to_csv("late.csv", index=False)
    assert said in trader.refusal("products", *FRIDAY, *arguments)


def test_evaluate_scores_the_products_that_the_command_gives(trader):
    span = ("--from", "2024-10-19", "--to", "2024-11-20", "--every", 8)
    summary = trader.summary("evaluate", "--products", *NAIVE, *span, "--jobs", 2, "-o", "scored.parquet")
    rows, issued = pd.read_parquet("scored.parquet"), trader.table("products", *FRIDAY)
    pd.testing.assert_frame_equal(rows[list(issued)].head(len(issued)), issued)
    weeks = rows[(rows["market"] == "DE/FR") & (rows["product"] == "week-peak")]
    spread = HELD["DE"].assign(price=HELD["DE"]["price"] - HELD["FR"]["price"])
    settled = [delivered(spread, week)["price"].mean() for week in weeks.to_dict("records")[:3]]
    assert list(weeks["actual"]) == pytest.approx([*settled, np.nan, np.nan], nan_ok=True)
    score, weeks = row_of(pd.DataFrame(summary["products"]), "DE/FR", "week-peak"), weeks.dropna()
    assert score["mae"] == pytest.approx((weeks["mean"] - settled).abs().mean())
    assert (score["count"], score["coverage_80"]) == (3, weeks.eval("q10 <= actual <= q90").mean())


def test_the_workbook_has_days_products_intervals_and_bids(trader):
    home, choice = Epf(trader.cache), ModelChoice("naive")
    week = forecast(Store(Cache(home.cache)), datetime(2024, 10, 18, 9, 30, tzinfo=UTC), choice)
    bids = pd.DataFrame({"asset": ["=plant"], "time": week.table["time"][:1], "quantity_mw": 5.0})
    sheets = workbook_sheets(week, choice, Memo(), 150, bids, ["load is stale"])
    write_workbook(sheets, home.cache.parent / "week.xlsx", ZONE)
    read = pd.read_excel("week.xlsx", sheet_name=None, engine="openpyxl")
    assert list(read) == ["intervals", "days", "products", "bids", "about"]
    products = home.table("products", *FRIDAY)
    np.testing.assert_allclose(read["products"][["mean", "q10"]], products[["mean", "q10"]], atol=0.006)
    # A day has one band, wherever it is shown.
    np.testing.assert_allclose(read["days"][["base", "base_q90"]], products[["mean", "q90"]][:7], atol=0.006)
    assert (read["bids"]["asset"][0], read["about"]["meaning"].iloc[-1]) == ("=plant", "load is stale")
    compared = home.summary("evaluate", *NAIVE, "--compare", "week.xlsx")["overall"]
    assert compared[0]["mae"] == pytest.approx(compared[1]["mae"])


@pytest.mark.parametrize(("correlation", "pulled"), [(-0.5, -0.5), (0, 0), (0.5, 0.6), (0.9, 0.936)])
def test_only_markets_that_move_together_are_pulled_closer(correlation, pulled):
    errors = np.random.default_rng(0).multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], 50_000
    )
    factor = correlation_factor(errors.T, pull=0.4)
    assert factor @ factor.T == pytest.approx(np.array([[1, pulled], [pulled, 1]]), abs=0.015)
