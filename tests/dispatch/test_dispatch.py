import re
import shutil
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import time_machine
import tomlkit
from scipy.stats import lognorm, norm

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.dispatch.planning import plan
from epf_cli.dispatch.plant import read_plant
from epf_cli.forecasting.from_cache import forecast
from epf_cli.models.table import ModelChoice
from tests.dispatch.oracles import cleared
from tests.dispatch.support import (
    BERLIN,
    GAS,
    LEVELS,
    UNIT,
    asset,
    banded,
    battery,
    filed,
    issued_for,
    one_day,
    saved,
)
from tests.operations.support import text_of
from tests.support import QUANTILES, SAMPLE, prices


def hours_on(table):
    return list(np.flatnonzero(table["output_mw"]))


def test_a_run_that_can_be_checked_by_hand(epf):
    line = ("dispatch", asset(), *saved(one_day({8: 120, 9: 75, 10: 110, 20: 100})))
    table, summary = epf.table(*line), epf.summary(*line)
    assert list(table) == ["time", "output_mw", "asset"]
    assert list(table["output_mw"]) == [0] * 8 + [100, 40, 100] + [0] * 13
    (run,) = summary["runs"]
    assert (run["start"], run["end"]) == ("2024-06-12T06:00:00+00:00", "2024-06-12T09:00:00+00:00")
    assert run["expected_margin"] == summary["expected_margin"] == 4000 - 200 + 3000 - 1000
    assert run["break_even_price"] == pytest.approx(80 + 1000 / 240)
    assert run["margin_q10"] is run["loss_chance"] is None
    assert "no risk figures" in epf(*line).stdout


def test_a_unit_with_nothing_to_gain_stays_off(epf):
    line = ("dispatch", asset(start_cost=0), *saved(one_day(80)))
    assert not hours_on(epf.table(*line))
    assert "should stay off" in epf(*line, "--report", "page.html").stdout


def test_a_running_unit_serves_out_its_time_and_pays_no_start(epf):
    summary = epf.summary("dispatch", asset(state={"output_mw": 100, "hours": 1}), *saved(one_day(50)))
    assert (summary["hours"], summary["starts"], summary["expected_margin"]) == (2, 0, -30 * 40 * 2)
    assert summary["break_even_price"] == 80


def test_the_risk_of_one_hour_is_that_of_its_bands(epf):
    table = one_day({8: 100})
    table[QUANTILES] = table[["forecast"]].to_numpy() + norm.ppf(LEVELS, scale=20)
    (run,) = epf.summary("dispatch", asset(min_up_hours=1), *saved(table))["runs"]
    assert run["expected_margin"] == pytest.approx(1000)
    assert run["loss_chance"] == pytest.approx(norm.cdf(90, 100, 20), abs=0.03)
    assert run["margin_q10"] == pytest.approx(1000 + 100 * norm.ppf(0.1, scale=20), abs=200)


def test_skewed_bands_are_scheduled_on_their_mean(epf):
    price = lognorm(0.5, scale=75)
    table = one_day(price.median()).assign(**dict(zip(QUANTILES, price.ppf(LEVELS), strict=True)))
    summary = epf.summary("dispatch", asset(), *saved(table))
    assert price.median() < 80 < price.mean()
    assert (summary["hours"], summary["optimised_on"]) == (24, "mean")
    assert summary["expected_price"] == pytest.approx(price.mean(), rel=0.002)
    crossed = table.rename(columns={"q05": "q95", "q95": "q05"})
    assert epf.summary("dispatch", asset(), *saved(crossed)) == summary


@pytest.mark.parametrize("minutes", [60, 15])
@pytest.mark.parametrize(("day", "positions"), [("2025-03-30", 92), ("2025-06-12", 96), ("2025-10-26", 100)])
def test_positions_count_the_quarters_of_the_day(epf, day, positions, minutes):
    rows = 60 // minutes
    dear = dict.fromkeys(range(rows, 4 * rows), 200)
    table = epf.table("dispatch", asset(), *saved(one_day(dear, day, minutes)), "--layout", "day")
    assert set(table["delivery_day"]) == {day}
    assert list(table["position"]) == list(range(1, positions + 1))
    assert list(table["position"][table["output_mw"] > 0]) == list(range(5, 17))


def test_limits_in_the_unit_file_are_in_market_time(epf):
    Path(asset()).write_text(
        tomlkit.dumps(UNIT)
        + "[[limits]]\ntime = 2024-06-12T00:00:00\nuntil = 2024-06-12T05:00:00\nmax_mw = 0\n"
        + '[[limits]]\ntime = "2024-06-12 20:00"\nmin_mw = 55\n'
        + "[[limits]]\ntime = 2024-06-12T07:00:00Z\nmax_mw = 70\n",
        "utf-8",
    )
    table = epf.table("dispatch", "unit.toml", *saved(one_day(dict.fromkeys(range(18), 100))))
    assert list(table["output_mw"]) == [0] * 5 + [100] * 4 + [70] + [100] * 8 + [40, 40, 55, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "off"),
    [
        ("time,min_mw,max_mw\n2024-06-12T04:00Z,0,0\n2024-06-12T05:00Z,0,0\n", [6, 7]),
        ("Time;Max MW;Why\n12.06.2024 06:45;0,0;boiler\n12.06.2024 07:00;39,5;boiler\n", [6, 7]),
        ("time,until,max_mw\n2024-06-11 06:00,2024-06-12 02:00,0\n", [0, 1]),
        ("date,max_mw\n2024-06-12,0\n", list(range(24))),
        ("time,min_mw,max_mw\n", []),
    ],
)
def test_outages_from_a_table(epf, text, off):
    Path("limits.csv").write_text(text, "utf-8")
    table = epf.table("dispatch", asset(limits_file="limits.csv", timezone=BERLIN), *saved(one_day(100)))
    assert list(np.flatnonzero(table["output_mw"] == 0)) == off


def test_no_start_that_an_outage_after_the_forecast_would_cut_short(epf):
    late = saved(one_day({23: 200}))
    assert hours_on(epf.table("dispatch", asset(), *late)) == [23]
    outage = asset(limits=[{"time": "2024-06-13 01:00", "max_mw": 0}])
    assert hours_on(epf.table("dispatch", outage, *late)) == [22, 23]


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"min_load_mw": 120}, [], "above capacity_mw"),
        ({"start_cost": None}, [], "start_cost"),
        ({"start_cost": "50.000"}, [], "start_cost"),
        ({"marginal_cost": float("nan")}, [], "marginal_cost"),
        ({"min_up": 3}, [], "min_up: unknown key"),
        ({"efficiency": 0.5}, [], "either marginal_cost or efficiency"),
        ({"co2_price": 70}, [], "leave out co2_price"),
        (GAS | {"efficiency": 55}, [], "efficiency"),
        (GAS | {"emission_factor": None}, [], "needs emission_factor"),
        (GAS, [], "--gas PRICE"),
        (GAS, ["--gas", 30], "--co2 PRICE"),
        (GAS, ["--gas", "nan"], "zero or more"),
        ({}, ["--gas", 30], "fixed marginal_cost"),
        ({"state": {"output_mw": 10}}, [], "state.output_mw"),
        ({"state": {"hours": 0}, "limits": [{"time": "2024-06-12 01:00", "min_mw": 50}]}, [], "No schedule"),
        ({"limits": [{"time": "2024-06-12 01:00", "min_mw": 10, "max_mw": 20}]}, [], "01:00 CEST the limits"),
        ({"limits": [{"time": "2024-06-12 01:00", "min_mw": 101}]}, [], "number 1: min_mw is above"),
        ({"limits": [{"time": "2024-10-27 02:00", "max_mw": 0}]}, [], "ambiguous"),
        ({"limits": [{"time": "2024-06-12 01:00", "until": "2024-06-11", "max_mw": 0}]}, [], "not after"),
        ({"limits": [{"time": "2024-06-12 01:00", "max_mw": 0}, {"time": "2024-06-12 09:00"}]}, [], "until"),
        (
            {"limits": [{"time": date(2024, 6, 12), "max_mw": 0}, {"time": "2024-06-13 05:00", "max_mw": 0}]},
            [],
            "only a day",
        ),
        ({"limits_file": "absent.csv"}, [], "no such file"),
        ({}, ["--from", "2024-06-12"], "both --from and --to"),
        ({}, ["--model", "other"], "Choose from: vendor"),
        ({}, ["--issued", "2024-06-01T09:00"], "later --issued"),
    ],
)
def test_bad_input_is_refused(epf, changes, arguments, message):
    assert message in epf.refusal("dispatch", asset(**changes), *saved(one_day(100)), *arguments)


@pytest.mark.parametrize("hour", [0, 5, 23])
def test_an_empty_price_is_refused(epf, hour):
    table = one_day(100)
    table.loc[hour, "forecast"] = None
    assert f"no price for 2024-06-12 {hour:02}:00 CEST" in epf.refusal("dispatch", asset(), *saved(table))


def test_a_file_that_is_not_for_tomorrow_is_stale(epf):
    week = pd.concat([one_day(100), one_day(100, "2024-06-13")]).assign(issued=issued_for("2024-06-12"))

    def first_row(now, exit_code, table=week):
        with time_machine.travel(pd.Timestamp(now, tz=BERLIN).tz_convert("UTC").to_pydatetime()):
            schedule = epf.table("dispatch", asset(), *filed(table), exit_code=exit_code)
        return f"{schedule['time'][0].tz_convert(BERLIN):%d %H:%M}"

    assert first_row("2024-06-11 23:00", 0) == "12 00:00"
    assert first_row("2024-06-12 09:00", 3) == "13 00:00"
    assert first_row("2024-06-11 10:00", 3, week[24:]) == "13 00:00"
    assert "issued 2024-06-11 09:00" in epf("dispatch", asset(), *filed(week), exit_code=3).stderr


def test_the_state_is_named_and_a_dated_one_must_be_that_of_the_start(epf):
    def said(exit_code=0, **state):
        result = epf("dispatch", asset(state=state), *saved(one_day(100)), exit_code=exit_code)
        return " ".join(result.output.split())

    assert "taken to be off, and free to switch. That state has no date" in said()
    for time in (date(2024, 6, 12), datetime(2024, 6, 12), datetime(2024, 6, 11, 22, tzinfo=UTC)):
        assert "no date" not in said(time=time)
    old = said(3, time=date(2024, 6, 11), output_mw=50, hours=2)
    assert "on at 50 MW, for 2 h" in old
    assert "is unknown" in old and "that of 2024-06-11 00:00" in old


def test_a_hubs_quote_costs_the_same_by_either_calorific_value(epf):
    epf.add(pd.DataFrame({"date": ["2024-06-10"], "gas_price": [36], "co2_price": [70]}))

    def cost(*arguments, **changes):
        keys = {"marginal_cost": None, "efficiency": 0.6, "emission_factor": 0.202} | changes
        return epf.summary("dispatch", asset(**keys), *saved(one_day(100)), *arguments)["marginal_cost"]

    gross = cost(efficiency=0.54, emission_factor=0.1818)
    assert gross == pytest.approx((36 + 70 * 0.1818) / 0.54)
    for net in (cost(), cost(fuel_price=40), cost("--gas", 40), cost("--gas", 36, calorific_value="net")):
        assert net == pytest.approx(gross)
    unclear = asset(marginal_cost=None, efficiency=0.6, emission_factor=0.202)
    assert "hub's quote" in epf("dispatch", unclear, *saved(one_day(100)), "--gas", 36).stderr


def test_one_forecast_is_picked_from_many(epf):
    days = pd.concat([one_day(100, "2024-06-12"), one_day(90, "2024-06-13")])
    line = (
        "dispatch",
        asset(),
        *saved(pd.concat([days.assign(model="A"), days.assign(model="B", forecast=0)])),
    )
    assert "Choose one with --model" in epf.refusal(*line)
    assert epf.summary(*line, "--model", "a")["expected_price"] == 90
    assert epf.summary(*line, "--model", "A", "--issued", "2024-06-11T23:59")["expected_price"] == 100


def test_an_option_beats_the_file_which_beats_the_last_known_close(epf):
    closes = pd.DataFrame(
        {"date": ["2024-06-10", "2024-06-11"], "gas_price": [30, 99], "co2_price": [70, 99]}
    )
    epf.add(closes)

    def cost(*arguments, **changes):
        return epf.summary("dispatch", asset(**GAS, **changes), *saved(one_day(100)), *arguments)[
            "marginal_cost"
        ]

    assert cost(variable_cost=2) == pytest.approx((30 + 0.2 * 70) / 0.5 + 2)
    assert cost(fuel_price=20) == pytest.approx((20 + 0.2 * 70) / 0.5)
    assert cost("--gas", 10, "--co2", 0, fuel_price=20) == pytest.approx(10 / 0.5)
    late = epf("dispatch", asset(**GAS), *saved(one_day(100, "2024-07-01")), exit_code=3)
    assert "gas is stale" in late.stderr


def test_the_cache_a_file_and_the_library_give_one_schedule(sample):
    shutil.copy(SAMPLE / "unit.toml", "unit.toml")
    when = ("--model", "naive", "--issued", "latest", "--days", 3)
    sample("forecast", *when, "-o", "week.xlsx")
    own = sample.summary("dispatch", "unit.toml", *when)
    from_file = sample.summary("dispatch", "unit.toml", "--forecast", "week.xlsx", "--issued", "latest")
    made = forecast(Store(Cache(sample.cache), "SAMPLE"), "latest", ModelChoice("naive"), 3)
    result = plan(read_plant(Path("unit.toml"), made.known.market), made.table, made.minutes, made.known)
    assert len(result.table) == 3 * 96
    assert len(result.runs) == len(own["runs"])
    for other in (from_file, result.total):
        for key in ("hours", "break_even_price", "expected_margin", "margin_q10"):
            assert other[key] == pytest.approx(own[key])
    assert own["resolution"] == 15
    assert own["margin_q10"] < own["expected_margin"]


def test_a_name_stays_text_on_the_page(epf):
    epf("dispatch", asset(name="<b>A</b>"), *saved(one_day(100)), "--report", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "Runs of &lt;b&gt;A" in page
    assert "<b>A</b>" not in page


def test_the_page_gives_each_orders_side_spells_size_and_price(epf):
    forecast = saved(one_day(dict.fromkeys([*range(6), *range(18, 24)], 150)))
    running = asset(state={"output_mw": 100, "hours": 2})
    epf("dispatch", running, *forecast, "--bids", "bids.csv", "--report", "page.html")
    page = text_of(Path("page.html").read_text("utf-8"))
    assert "L1 limit sell 00:00 to 01:00 40 40.0 at any price" in page
    assert re.search(
        r"B01 block sell 00:00 to 06:00, 18:00 to 24:00 60 to 100 1,160.0 8\d\.\d\d or more", page
    )


def test_tomorrows_margin_comes_first_and_every_margin_names_its_span(epf):
    days = pd.concat([one_day(90), one_day(200, "2024-06-13")]).assign(issued=issued_for("2024-06-12"))
    lines = epf("dispatch", asset(), asset("twin.toml"), *saved(days)).stdout.splitlines()
    assert lines[1] == "On Wed 12 Jun, the schedules of the 2 assets have an expected margin of 46,000 EUR."
    weekly = [line for line in lines[2:] if "margin of" in line]
    assert len(weekly) == 3 and all("from Wed 12 Jun to Thu 13 Jun" in line for line in weekly)


@pytest.mark.parametrize(("column", "value"), [("forecast", 99999), ("forecast", -5000), ("q95", 99999)])
def test_a_price_that_no_auction_can_give_is_refused(epf, column, value):
    table = banded(one_day(100))
    table.loc[7, column] = value
    assert f"{value} as its {column} for 2024-06-12 07:00" in epf.refusal("dispatch", asset(), *saved(table))


def test_an_outage_overrides_the_minimum_run_and_the_ramp_of_the_state(epf):
    outage = [{"time": "2024-06-12 01:00", "until": "2024-06-12 06:00", "max_mw": 0}]
    file = asset(state={"output_mw": 100, "hours": 0}, ramp_mw_per_hour=20, limits=outage)
    line = ("dispatch", file, *saved(one_day(100)), "--bids", "bids.csv")
    assert list(epf.table(*line)["output_mw"][:8]) == [100, 0, 0, 0, 0, 0, 40, 60]
    assert "At 2024-06-12 01:00 CEST an outage overrides" in epf(*line).stdout


def test_the_hours_to_which_a_start_binds_count_beyond_the_forecast(epf):
    line = ("dispatch", asset(min_up_hours=72, start_cost=0), *saved(one_day({23: 200})))
    assert not hours_on(epf.table(*line))
    for orders in ("limit", "block"):
        epf(*line, "--bids", "bids.parquet", "--orders", orders)
        assert not cleared(
            pd.read_parquet("bids.parquet"), one_day({23: 200}).set_index("time")["forecast"]
        ).any()
    assert hours_on(epf.table("dispatch", asset(min_up_hours=72), *saved(one_day({23: 900})))) == [23]


def test_days_that_are_over_are_not_scheduled_when_prices_are_late(epf):
    epf.add(prices("2024-05-01", "2024-06-10"))
    Path("unit.toml").write_text(
        "capacity_mw = 100\nmin_load_mw = 40\nmarginal_cost = 70\nstart_cost = 0\n"
        "min_up_hours = 1\nmin_down_hours = 1"
    )
    with time_machine.travel(pd.Timestamp("2024-06-14 09:00", tz="UTC").to_pydatetime()):
        schedule = epf.table("dispatch", "unit.toml", "--model", "naive", exit_code=3)
    assert schedule["time"].iloc[0] == pd.Timestamp("2024-06-15", tz="Europe/Berlin")


def test_several_assets_share_their_paths_in_the_risk_of_the_whole(epf):
    forecast, twin = saved(banded(one_day({8: 130, 9: 130, 10: 130}))), asset("twin.toml")
    alone = epf.summary("dispatch", asset(), *forecast)
    line = ("dispatch", asset(), twin, *forecast)
    both = epf.summary(*line, "--report", "page.html")
    assert [own["unit"] for own in both["assets"]] == ["unit", "twin"]
    assert both["margin_q10"] == pytest.approx(2 * alone["margin_q10"])
    mixed = epf.summary("dispatch", asset(), battery(), *forecast)
    assert mixed["expected_margin"] == pytest.approx(sum(own["expected_margin"] for own in mixed["assets"]))
    assert mixed["margin_q10"] > sum(own["margin_q10"] for own in mixed["assets"])
    assert epf.table(*line, "--layout", "day").groupby("asset").size().to_dict() == {"twin": 96, "unit": 96}
    assert "Two assets are called unit" in epf.refusal("dispatch", asset(), asset(), *forecast)
