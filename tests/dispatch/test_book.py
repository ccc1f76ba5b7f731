"""The book, the state that follows from it, and `epf settle`."""

import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import time_machine

from tests.dispatch.support import BERLIN, asset, banded, battery, chp, filed, one_day
from tests.faults.support import remains_of_kills
from tests.support import ROOT, Epf

EVENING = dict.fromkeys(range(21, 24), 200)
BOOK = "markets/DE/book/*"


def at(moment):
    return time_machine.travel(pd.Timestamp(f"2024-06-{moment}", tz=BERLIN).timestamp(), tick=False)


def forecast_on(day):
    """Of a dear evening on the next day of June, and a dear night after it."""
    first, second = (f"2024-06-{day + ahead}" for ahead in (1, 2))
    table = pd.concat([one_day(EVENING | {3: 10}, first), one_day({0: 300}, second)], ignore_index=True)
    return filed(banded(table.assign(issued=table["issued"][0])))


@pytest.fixture
def morning(epf):
    """Bids on a day of June for the next."""

    def run(day, *arguments, time="10:00", book=True, exit_code=0):
        with at(f"{day} {time}"):
            line = ("dispatch", *arguments, *forecast_on(day), "--bids", "bids.csv", *["--book"][:book])
            return epf.summary(*line, exit_code=exit_code)

    return run


def came(epf, values=EVENING, day=12):
    table = one_day(values, f"2024-06-{day}")
    epf.add(table.assign(price=table["forecast"] + table.index / 100)[["time", "price"]])


def traded(values, day=12, **columns):
    table = one_day(0, f"2024-06-{day}")[["time"]].assign(**columns)
    table.assign(traded_mw=pd.Series(values, table.index, float).fillna(0)).to_csv("traded.csv", index=False)
    return "--traded", "traded.csv"


def outage(start, end):
    return [{"time": f"2024-06-{start}", "until": f"2024-06-{end}", "max_mw": 0}]


@pytest.mark.parametrize(("evening", "on"), [(EVENING, True), (dict.fromkeys(range(18, 24), -300), False)])
def test_the_state_follows_from_what_the_real_prices_accepted(epf, morning, evening, on):
    assert morning(11, asset())["state"]["source"] == "undated"
    came(epf, evening)
    state = morning(12, "unit.toml")["state"]
    assert (state["source"], state["on"], state["output_mw"]) == ("carried over", on, 100 * on)
    assert state["hours"] == 3 or not on
    assert morning(12, asset(state={"carry_over": False}))["state"]["source"] == "undated"


def test_a_store_is_carried_over(epf, morning):
    files = battery(), chp(heat_store={"energy_mwh": 100}, orders="limit")
    morning(11, *files)
    came(epf, EVENING | {3: 10})
    assert [own["state"]["stored_mwh"] for own in morning(12, *files)["assets"]] == pytest.approx([9, 30])


def test_only_a_booking_before_gate_closure_writes_the_book(epf, morning):
    assert not morning(11, asset(), book=False)["booked"] and not epf.files(BOOK)
    assert morning(11, asset())["replaced"] == []
    assert "booked at 2024-06-11 10:00" in morning(11, asset(), time="11:59")["replaced"][0]
    book, bids = epf.files(BOOK), Path("bids.csv").read_bytes()
    dear = asset(marginal_cost=900)
    assert "closed at 2024-06-11 12:00" in morning(11, dear, time="12:00", exit_code=3)["stale"][0]
    assert Path("bids.csv").read_bytes() == bids
    line = ("dispatch", dear, *forecast_on(11), "--book", "--bids")
    assert "booked live" in epf.refusal(*line, "bids.csv", "--issued", "2024-06-11T11:00")
    with at("11 11:00"):
        epf(*line, "bids.csv/cannot.csv", exit_code=1)
    morning(11, dear, book=False)
    came(epf)
    epf("undo")
    assert epf.files(BOOK) == book


def test_an_unknown_state_costs_the_asset_its_bids_until_it_is_given(epf, morning):
    def problem(day, file="unit.toml"):
        summary = morning(day, file, battery(state={"carry_over": False}), exit_code=3)
        assert summary["assets"][0]["state"]["source"] == "unknown" and summary["assets"][0]["runs"]
        assert set(pd.read_csv("bids.csv")["asset"]) == {"battery"}
        assert f"time = 2024-06-{day + 1}" in summary["stale"][0]
        return summary["stale"][0]

    assert "that of 2024-06-10" in problem(11, asset(state={"time": date(2024, 6, 10)}))
    morning(11, asset())
    assert "prices of 2024-06-12 are missing" in problem(12)
    came(epf)
    assert "edited since" in problem(12, asset(state={"output_mw": 50}))
    assert "no bids of unit for 2024-06-13" in problem(13, asset())
    assert morning(13, asset(state={"time": date(2024, 6, 14)}))["state"]["source"] == "dated"
    came(epf, day=14)
    assert morning(14, "unit.toml")["state"]["source"] == "carried over"


def test_an_asset_is_known_by_its_name_and_two_nameless_files_never_share_one(epf, morning):
    for folder in ("north", "south"):
        Path(folder).mkdir()
        battery(f"{folder}/battery.toml")
    morning(11, "south/battery.toml")
    came(epf)
    assert morning(12, "north/battery.toml", book=False)["state"]["stored_mwh"] == 0
    with at("12 10:00"):
        assert "own name" in epf.refusal(
            "dispatch", "north/battery.toml", *forecast_on(12), "--bids", "b.csv", "--book"
        )
    assert "own name" in epf.refusal("settle", "north/battery.toml")
    Path("south").rename("moved")
    assert morning(12, "moved/battery.toml")["state"]["stored_mwh"] == pytest.approx(9)


def test_a_settlement_that_can_be_checked_by_hand(epf, morning):
    morning(11, asset(), battery())
    came(epf)
    table = epf.table("settle", asset(limits=outage("12 23:00", "13 05:00")))
    assert list(table) == ["asset", "time", "price", "traded_mw", "output_mw", "open_mw", "margin"]
    assert table.iloc[20:, 3:].to_numpy().ravel() == pytest.approx(
        [0, 0, 0, 0, 100, 100, 0, 12021 - 1000, 100, 100, 0, 12022, 100, 0, 100, 0]
    )
    said = epf("settle", "unit.toml").stdout
    assert "Buy 100.0 MWh intraday, 23:00 to 24:00" in said and "an outage overrides" in said
    by_day = epf.table("settle", "unit.toml", "battery.toml", "--layout", "day").set_index(
        ["asset", "position"]
    )
    for column in ("traded_mw", "output_mw", "margin"):
        mw = by_day[column]
        assert list(mw["total"]) == pytest.approx(list(mw["unit"] + mw["battery"]))
    assert by_day["margin"]["unit"].sum() == pytest.approx(table["margin"].sum())
    assert len(by_day) == 3 * 96


def test_the_exchanges_result_overrules_our_clearing_and_fills_a_missed_day(epf, morning):
    morning(11, asset(), battery())
    came(epf)
    line = ("settle", "unit.toml", "battery.toml", *traded({}, asset="UNIT"))
    assert epf.summary(*line, exit_code=3)["assets"][0]["margin"] == 0
    unit, store = morning(12, "unit.toml", "battery.toml", book=False)["assets"]
    assert not unit["state"]["on"] and store["state"]["stored_mwh"] > 0
    assert "no margin" in epf("settle", "unit.toml", *traded({22: 60, 23: 70}, 13), exit_code=3).stderr
    state = morning(13, "unit.toml")["state"]
    assert (state["source"], state["output_mw"], state["hours"]) == ("carried over", 70, 2)


def test_bad_results_are_refused(epf, morning):
    assert "Name the assets" in epf.refusal("settle")
    morning(11, asset(), battery())
    assert "no day of unit" in epf.refusal("settle", "unit.toml")
    assert "prices of 2024-06-12 are missing" in epf.refusal("settle", "unit.toml", "--day", "2024-06-12")
    assert "Selling is positive" in epf.refusal("settle", "unit.toml", *traded({5: -100}))
    assert "Give MW" in epf.refusal("settle", "unit.toml", *traded({5: 100_000}))
    assert "named asset" in epf.refusal("settle", "unit.toml", "battery.toml", *traded({}))
    with at("11 11:00"):
        assert "not been held" in epf.refusal("settle", "unit.toml", *traded({}))
    pd.read_csv("traded.csv")[:20].to_csv("traded.csv", index=False)
    assert "2024-06-12 20:00 CEST, unit has no traded_mw" in epf.refusal(
        "settle", "unit.toml", "--traded", "traded.csv"
    )


def test_an_outage_that_is_entered_days_later_corrects_the_state_for_good(epf, morning):
    """The battery buys 9 MWh on the 12th, and rests ever after."""

    def stored(day, **keys):
        return morning(day, battery(**keys))["state"]["stored_mwh"]

    epf("settle", battery(), *traded({3: -10}), exit_code=3)
    for day in (13, 14):
        epf("settle", "battery.toml", *traded({}, day), exit_code=3)
    assert stored(14) == pytest.approx(9)
    assert stored(14, limits=outage("12 00:00", "12 12:00")) == 0
    assert stored(14) == 0


def test_a_plant_leaves_its_heat_to_the_boiler_in_an_outage_and_needs_no_past_demand(epf, morning):
    def plant(first_day, **keys):
        days = pd.concat(one_day(0, f"2024-06-{day}") for day in range(first_day, 15))
        days[["time"]].assign(heat_mw=10).to_csv("heat.csv", index=False)
        return chp(heat_demand="heat.csv", heat_store={"energy_mwh": 100}, orders="limit", **keys)

    morning(11, plant(12))
    came(epf)
    table = epf.table("settle", plant(13, limits=outage("12 22:00", "13 00:00")))
    assert list(table["open_mw"][21:]) == [0, 20, 20]
    assert table["boiler_heat_mw"].sum() == pytest.approx(240 - table["output_mw"].sum())
    assert morning(12, "chp.toml")["state"]["stored_mwh"] == 0


def test_no_kill_leaves_bids_that_are_not_in_the_book(epf, morning):
    came(epf)
    came(epf, day=11)
    morning(10, asset(), battery())
    before = epf.table("settle", "unit.toml", "battery.toml", "--day", "2024-06-11")
    with at("11 10:00"):
        line = ("dispatch", "unit.toml", "battery.toml", *forecast_on(11), "--book", "--bids")
        copies = remains_of_kills(epf.cache, lambda: epf(*line, epf.cache / "bids.csv"))
    booked = []
    for killed in (Epf(copy) for copy in copies):
        booked.append(
            killed("settle", "unit.toml", "battery.toml", "--day", "2024-06-12", exit_code=None).exit_code
        )
        assert booked[-1] == 0 or not (killed.cache / "bids.csv").exists()
        assert killed.table("settle", "unit.toml", "battery.toml", "--day", "2024-06-11").equals(before)
    assert set(booked) == {0, 2}


def test_a_damaged_book_is_named_and_left_alone(epf, morning):
    morning(11, asset())
    (path,) = epf.files(BOOK)
    path.write_bytes(damaged := path.read_bytes()[:-50])
    with at("12 10:00"):
        line = ("dispatch", "unit.toml", *forecast_on(12), "--bids", "bids.csv", "--book")
        assert f"{path} is damaged" in epf(*line, exit_code=1).stderr
    assert path.read_bytes() == damaged


def test_the_bids_that_a_cache_of_format_2_kept_move_into_the_book(epf, morning):
    """Release 0.2.0 wrote the folder, on the mornings of 11 and 12 June. It is never made anew."""
    shutil.copytree(ROOT / "tests/faults/format_2", epf.cache)
    files = [epf.cache / name for name in ("unit.toml", "battery.toml")]
    before = [epf.table("settle", *files, "--day", f"2024-06-{day}") for day in (12, 13)]
    unit, store = morning(13, *files)["assets"]
    # These are the states that the release itself carries over.
    assert (unit["state"]["output_mw"], unit["state"]["hours"]) == (100, 3)
    assert store["state"]["stored_mwh"] == pytest.approx(9)
    assert not epf.files("markets/DE/bids/*")
    for day, table in zip((12, 13), before, strict=True):
        assert table["traded_mw"].any() and epf.table("settle", *files, "--day", f"2024-06-{day}").equals(
            table
        )


def test_a_result_that_misses_an_asset_or_has_the_exchanges_signs_is_not_taken_quietly(epf, morning):
    morning(11, asset(), battery(orders="limit"))
    came(epf)
    line = ("settle", "unit.toml", "battery.toml", *traded({}, asset="unit"))
    assert "no rows of battery" in epf(*line, exit_code=3).stderr
    ours = epf.table("settle", "battery.toml")["traded_mw"]
    assert "signs look reversed" in epf.refusal("settle", "battery.toml", *traded(-ours))
    epf("settle", "battery.toml", *traded(ours))


def test_an_outage_can_be_corrected_days_later_and_tidied_away(epf, morning):
    def open_mwh(limits):
        return epf.summary("settle", asset(limits=limits), "--day", "2024-06-12")["open_mwh"]

    morning(11, asset())
    for day in (12, 13):
        came(epf, day=day)
        morning(day, asset(limits=outage("12 00:00", "13 00:00")))
    assert open_mwh([]) == 300
    assert open_mwh(outage("12 00:00", "12 22:00")) == 100


@pytest.mark.parametrize("boiler", ["boiler", "electric_boiler"])
def test_heat_that_an_outage_leaves_unmet_is_named_and_earns_nothing(epf, morning, boiler):
    keys = {"boiler": None, boiler: {"heat_mw": 6} | ({"marginal_cost": 20} if boiler == "boiler" else {})}
    morning(11, chp(orders="limit", **keys))
    came(epf)
    line = ("settle", chp(limits=outage("12 21:00", "13 00:00"), **keys))
    assert "4 MW at 2024-06-12 21:00 CEST, and 12 MWh over 3 h" in " ".join(
        epf(*line, exit_code=3).stderr.split()
    )
    assert list(epf.table(*line, exit_code=3)["margin"][21:]) == pytest.approx([0] * 3, abs=1e-3)


def test_an_asset_that_is_smaller_than_a_lot_is_told_so(epf):
    with at("11 10:00"):
        assert "lot_mw" in epf.refusal(
            "dispatch", battery(power_mw=0.05), *forecast_on(11), "--bids", "b.csv"
        )
