"""epf detect-anomalies"""

from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from epf_cli.anomalies.conditions import before
from epf_cli.anomalies.detection import detect
from epf_cli.anomalies.events import event_numbers
from epf_cli.anomalies.limits import Limits
from epf_cli.data.dataset import MarketData
from epf_cli.market.zones import ZONES
from tests.support import SAMPLE, prices

ZONE = "Europe/Berlin"
ACTUALS = ["load", "gen_gas", "gen_solar", "gen_wind_onshore"]
PAPER_COLUMNS = ["load_forecast", "solar_forecast", "wind_onshore_forecast", *ACTUALS]
PAPER_LINE = (
    *("--method", "paper", "--from", "2023-02-09T08:00Z", "--to", "2024-03-31T23:00Z"),
    *("--without", "gen_biomass,gen_coal", "--fill-gaps"),
)


def at(text):
    return pd.Timestamp(text, tz=ZONE)


@pytest.fixture(scope="module")
def grid():
    """The simulated market's hourly months, indexed by time."""
    return pd.read_parquet(SAMPLE / "market.parquet").set_index("time")[:"2025-09-29"]


def judged(table, first, last=None, market="DE"):
    first = date.fromisoformat(first)
    data = MarketData(ZONES[market], table.asfreq("h"))
    return detect(data, first=first, last=date.fromisoformat(last) if last else first).hours.set_index("time")


def test_a_calm_market_has_no_anomalies(epf):
    epf.add(prices("2024-01-01", "2024-04-30"))
    table = epf.table("detect-anomalies")
    assert list(table) == "market method time price expected score kind event reason provisional".split()  # noqa: SIM905
    assert table.empty
    assert "No anomalies" in epf("detect-anomalies", "--from", "2024-04-01").stdout


def test_with_prices_alone_adjacent_hours_make_one_event_and_the_worst_comes_first(epf):
    table = prices("2024-01-01", "2024-03-10").set_index("time")
    table.loc[at("2024-02-06 03:00"), "price"] = -60
    table.loc[at("2024-03-01 23:00") : at("2024-03-02 01:00"), "price"] = 400
    epf.add(table.reset_index())
    found = epf.table("detect-anomalies")
    assert found[["kind", "event"]].to_numpy().tolist() == [["drop", 1], *[["spike", 2]] * 3]
    assert set(found["reason"]) == {"extreme price; far from expected"}
    assert not found["provisional"].any()
    summary = epf.summary("detect-anomalies")
    assert [(each["event"], each["hours"]) for each in summary["events"]] == [(2, 3), (1, 1)]
    assert summary["unjudged_hours"] == 14 * 24
    assert "in 2 events: 1 spike, 1 drop and 0 other" in epf("detect-anomalies").stdout


def test_a_spike_stands_out_soon_after_dearer_months():
    table = prices("2023-09-01", "2024-02-10").set_index("time")
    table.loc[: at("2023-12-31 23:00"), "price"] *= 4
    table.loc[at("2024-02-08 18:00"), "price"] = 150
    assert "extreme price" in judged(table, "2024-02-08").loc[at("2024-02-08 18:00"), "reason"]


def test_a_market_that_keeps_setting_records_gets_a_higher_limit():
    def limit_after(spiky):
        table = prices("2023-01-01", "2023-12-31").set_index("time")
        table.loc[at("2023-02-01") : at("2023-11-01"), "price"] *= np.tile([1] * 24 + [spiky], 300)[
            : 273 * 24 + 1
        ]
        return Limits.after(before(MarketData(ZONES["DE"], table), date(2024, 1, 1))).high

    # The last two months are the same in both.
    assert limit_after(spiky=3) > limit_after(spiky=1) + 10


def test_a_span_can_start_and_end_at_any_hour(epf):
    epf.add(prices("2024-01-01", "2024-02-15"))
    found = epf.table(
        "detect-anomalies", "--from", "2024-02-01T08:00Z", "--to", "2024-02-02T03:00", "--all-hours"
    )
    assert found["time"].iloc[[0, -1]].tolist() == [at("2024-02-01 09:00"), at("2024-02-02 03:00")]


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_all_hours_follows_the_clock_change(epf, day, hours):
    table = prices(str(date.fromisoformat(day) - timedelta(days=40)), day)
    table.loc[len(table) - 22, "price"] = 500
    epf.add(table)
    found = epf.table("detect-anomalies", "--from", day, "--all-hours")
    assert found["time"].tolist() == table["time"].tail(hours).tolist()
    assert found["kind"].tolist() == ["normal"] * (hours - 22) + ["spike"] + ["normal"] * 21
    assert found["event"].count() == found["reason"].count() == 1
    assert (found["price"] - found["expected"]).abs().median() < 8


def test_one_extreme_quarter_flags_its_hour(epf):
    table = prices("2025-10-01", "2025-11-15", minutes=15).set_index("time")
    table.loc[at("2025-11-12 04:45"), "price"] = 170
    epf.add(table.reset_index())
    found = epf.table("detect-anomalies")
    assert found[["time", "kind", "reason"]].to_numpy().tolist() == [
        [at("2025-11-12 04:00"), "spike", "extreme quarter-hour"]
    ]


def test_an_everyday_price_is_flagged_if_the_drivers_call_for_another(grid):
    table = grid.copy()
    table.loc[at("2025-08-06 13:00"), "price"] = 60
    hour = judged(table, "2025-08-06").loc[at("2025-08-06 13:00")]
    assert (hour["kind"], hour["reason"]) == ("other", "far from expected")
    assert hour["expected"] < -50


def test_a_strange_grid_is_flagged_whatever_the_price(grid):
    table, hour = grid.copy(), at("2025-08-20 02:00")
    table.loc[hour, ["gen_solar", "gen_gas", "gen_wind_onshore"]] = 30_000, 30_000, 50_000
    found = judged(table, "2025-08-20").dropna(subset="reason")
    assert found[["kind", "reason"]].to_dict("index") == {
        hour: {"kind": "other", "reason": "unusual grid state"}
    }


@pytest.mark.parametrize(
    ("first", "last", "column", "value", "hours", "fault"),
    [
        ("00:00", "23:00", "price", 0, 24, "price is the same all day"),
        ("10:00", "10:00", "price", 99_999, 1, "price is outside its possible range"),
        ("10:00", "11:00", "load", 0, 2, "load is outside its possible range"),
        ("10:00", "10:00", "load", 5_500, 1, "load is far from what was to be expected"),
        ("10:00", "17:00", "load", 55_000, 8, "load has stopped moving"),
    ],
)
def test_a_suspected_data_fault_is_named(grid, first, last, column, value, hours, fault):
    table = grid.copy()
    table.loc[at(f"2025-06-18 {first}") : at(f"2025-06-18 {last}"), column] = value
    found = judged(table, "2025-06-18", "2025-06-19").dropna(subset="reason")
    assert len(found) == hours
    assert found["reason"].str.contains(f"suspected data fault: {fault}").all()
    assert set(found["kind"]) == {"other"}


def test_a_verdict_depends_on_neither_later_data_nor_the_span(grid):
    whole = judged(grid, "2025-09-10", "2025-09-25").drop(columns="event")
    cut = at("2025-09-17 09:00")
    early = judged(grid[:cut], "2025-09-16", "2025-09-17").drop(columns="event")
    assert early.loc[cut, "kind"] == "spike"
    pd.testing.assert_frame_equal(early, whole.loc[early.index], check_freq=False)


def test_expected_never_sees_its_own_days_prices_but_does_see_the_day_before(grid):
    def expected_after_raising(day):
        table = grid.copy()
        table.loc[at(f"{day} 00:00") : at(f"{day} 23:00"), "price"] += 30
        return judged(table, "2025-06-18")["expected"]

    untouched = judged(grid, "2025-06-18")["expected"]
    assert expected_after_raising("2025-06-18").equals(untouched)
    assert (expected_after_raising("2025-06-17") > untouched + 5).all()


def test_tomorrow_is_provisional_and_rests_on_whatever_is_known(epf, grid):
    day, now = "2025-08-06", at("2025-08-05 13:30")
    table = grid[at("2025-04-01") : at(f"{day} 23:00")].copy()
    table.loc[now - pd.Timedelta(hours=3) :, ["load", "gen_solar", "gen_wind_onshore", "gen_gas"]] = np.nan
    table.loc[at(day) :, ["solar_forecast", "wind_onshore_forecast"]] = np.nan
    epf.add(table.reset_index())

    def error_of_tomorrow():
        with time_machine.travel(now.timestamp()):
            found = epf.table("detect-anomalies", "--from", "2025-08-05", "--all-hours").set_index("time")
        assert found["provisional"].tolist() == [False] * 11 + [True] * 37
        assert found.loc[at(f"{day} 13:00"), "kind"] == "drop"
        return (found["price"] - found["expected"])[at(day) :].abs().mean()

    blind = error_of_tomorrow()
    outlooks = pd.read_parquet(SAMPLE / "outlooks.parquet")
    epf.add(outlooks[outlooks["issued"].between(now - pd.Timedelta(days=5), now)])
    epf.add(pd.read_parquet(SAMPLE / "weather.parquet").query("time < '2025-08-04 22:00Z'"))
    assert error_of_tomorrow() < blind / 2


def test_with_prices_alone_an_hour_is_provisional_until_it_is_over(epf):
    epf.add(prices("2024-01-01", "2024-02-02"))
    with time_machine.travel(at("2024-02-01 13:30").timestamp()):
        found = epf.table("detect-anomalies", "--from", "2024-02-01", "--all-hours")
    assert found["provisional"].tolist() == [False] * 13 + [True] * 35


@pytest.mark.parametrize("price", [0.0, 42.0])
def test_prices_that_never_move_are_no_anomaly(price):
    table = prices("2024-01-01", "2024-02-15").set_index("time").assign(price=price)
    found = judged(table, "2024-02-10", "2024-02-15")
    assert set(found["kind"]) == {"normal"}
    assert np.allclose(found["expected"], price)


@given(st.lists(st.tuples(st.integers(1, 2), st.sampled_from(["normal", "spike", "drop"])), min_size=1))
def test_two_hours_share_an_event_only_if_all_between_stand_out_in_the_same_way(steps):
    hours, names = np.cumsum([step for step, _ in steps]), pd.Series([name for _, name in steps])
    events = event_numbers(pd.Series(pd.to_datetime(hours, unit="h", utc=True)), names)
    assert events.notna().equals(names != "normal")
    for one, other in combinations(np.flatnonzero(names != "normal"), 2):
        joined = set(range(hours[one], hours[other] + 1)) <= set(hours[names == names[one]])
        assert (events[one] == events[other]) == joined


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "2024-02-02", "--to", "2024-02-01"], "lies after"),
        (["--from", "2024-02-02T10:00", "--to", "2024-02-02T08:00"], "lies after"),
        (["--from", "2025-01-01"], "between 2024-01-01 and 2024-02-15"),
        (["--to", "2024-01-10"], "14 days of prices"),
        (["--from", "yesterday"], "not a day"),
        (["--method", "paper"], "use --method combined"),
        (["--fill-gaps"], "Add --method paper"),
    ],
)
def test_bad_requests_are_refused(epf, arguments, message):
    epf.add(prices("2024-01-01", "2024-02-15"))
    assert message in epf.refusal("detect-anomalies", *arguments)


def test_the_papers_method_is_its_steps_on_stock_libraries(epf, grid):
    table = grid["2025-05-01":"2025-05-25"].copy()
    table.iloc[100:103] = np.nan
    table.iloc[0, table.columns.get_loc("load_forecast")] = np.nan
    epf.add(table.reset_index())
    found = epf.table("detect-anomalies", "--method", "paper", "--fill-gaps", "--all-hours")

    table[ACTUALS] = table[ACTUALS].fillna(0)
    table = table.ffill().bfill()
    x, y = table[PAPER_COLUMNS], table["price"]
    flagged = IsolationForest(contamination=0.02, random_state=42).fit_predict(x) == -1
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=42)
    forest = RandomForestRegressor(random_state=42).fit(x_train, y_train)
    assert (found["kind"] != "normal").tolist() == flagged.tolist()
    assert (found["kind"] == "drop").tolist() == (flagged & (y < y.mean() - 2 * y.std())).tolist()
    assert np.allclose(found["expected"], forest.predict(x))

    summary = epf.summary("detect-anomalies", "--method", "paper", "--fill-gaps", "--report", "paper.html")
    assert [row["split"] for row in summary["r2"]] == ["shuffled", "by time"]
    assert summary["r2"][0]["test"] == pytest.approx(forest.score(x_test, y_test))
    for counts in (summary["by_hour"], summary["by_weekday"]):
        assert sum(row["anomalies"] for row in counts) == flagged.sum()
    assert {row["driver"] for row in summary["shap"]} == set(x)
    page = (epf.cache.parent / "paper.html").read_text("utf-8")
    for title in (
        "Price distribution",
        "Importance",
        "SHAP summary plot",
        "Table 1",
        "by hour",
        "by weekday",
    ):
        assert title in page


def test_the_papers_method_leaves_out_gaps_and_a_column_that_ends_and_says_so(epf, grid):
    table = grid["2025-05-01":"2025-05-12"].copy()
    gaps = table.index[[50, 51, 52, 200]]
    table.loc[gaps[:3], "load"] = table.loc[gaps[3], "price"] = np.nan
    table.loc["2025-05-08":, "gen_gas"] = np.nan
    epf.add(table.reset_index())
    said = epf("detect-anomalies", "--method", "paper", "--all-hours", "-o", "found.parquet").stdout
    assert "Left out: 4 hours with a gap (price 1, load 3)" in said and "lacks them: gen_gas." in said
    found = pd.read_parquet("found.parquet")
    assert found["time"].tolist() == table.index.difference(gaps).tolist()
    x = table.drop(index=gaps)[[name for name in PAPER_COLUMNS if name != "gen_gas"]]
    flagged = IsolationForest(contamination=0.02, random_state=42).fit_predict(x) == -1
    assert (found["kind"] != "normal").tolist() == flagged.tolist()
    assert "needs 100 hours" in epf.refusal("detect-anomalies", "--method", "paper", "--to", "2025-05-03")


def test_one_command_gives_the_papers_hours_columns_and_counts(epf, reference):
    epf.market = "RO"
    epf("import", reference / "data/ro/market.parquet")
    summary = epf.summary("detect-anomalies", *PAPER_LINE)
    assert (summary["hours"], summary["anomalies"], len(summary["importances"])) == (10_000, 200, 9)
    assert 30 <= summary["kinds"]["drop"] <= 65
    assert summary["kinds"]["spike"] <= 2
    assert summary["importances"][0]["column"] == "load"
    assert summary["price"]["mean"] == pytest.approx(93.85, abs=0.005)


@pytest.mark.parametrize(
    ("market", "first", "last", "least_r2"),
    [("DE", "2024-01-01", "2024-12-31", 0.75), ("RO", "2023-02-09", "2024-03-31", 0.55)],
)
def test_real_extremes_are_found_among_few_flags(reference, market, first, last, least_r2):
    table = pd.read_parquet(reference / f"data/{market.lower()}/market.parquet").set_index("time")
    found = judged(table, first, last, market)
    flagged = found["kind"] != "normal"
    assert flagged.mean() <= 0.05
    assert flagged[found["price"].nlargest(50).index].sum() >= 45
    assert flagged[found["price"].nsmallest(50).index].sum() >= 40
    assert r2_score(found["price"], found["expected"]) >= least_r2


def test_actuals_that_stopped_long_ago_are_not_waited_for(epf):
    table = prices("2024-01-01", "2024-04-10")
    epf.add(table.assign(load=(50_000 + 100 * table["price"]).where(table["time"] < "2024-02-01")))
    assert not epf.table("detect-anomalies", "--from", "2024-04-05", "--all-hours")["provisional"].any()
