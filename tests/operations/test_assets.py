import errno
import os
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from tests.dispatch.support import asset, battery, park, production
from tests.faults.support import before_each_change
from tests.operations.support import NAIVE_RUN, configure, page_text, report
from tests.support import prices

UNITS = '[run]\nunits = ["../unit.toml", "../battery.toml"]'
HANDED_IN = ("latest.bids.csv", "latest.hand-in.xlsx")


@pytest.mark.parametrize(
    "units", ['["../unit.toml", "../battery.toml"]', '{ DE = ["../unit.toml", "../battery.toml"] }']
)
def test_the_run_writes_the_schedules_and_bids_of_dispatch(market, units):
    files = asset(), battery()
    configure(market, f"[run]\nunits = {units}")
    summary = market.summary(*NAIVE_RUN)["schedule"]
    market("dispatch", *files, "--model", "naive", "-o", "schedule.csv", "--bids", "bids.csv")
    for name in ("schedule", "bids"):
        written = pd.read_csv(report(market, f"latest.{name}.csv"))
        assert written.equals(pd.read_csv(f"{name}.csv"))
        assert set(written["asset"]) == {"unit", "battery"}
        assert len(list(report(market, "archive").glob(f"*.{name}.csv"))) == 1
    week, tomorrow = (f"{figures['expected_margin']:,.0f} EUR" for figures in (summary, summary["tomorrow"]))
    before, after = page_text(market).split(f"to Tue 3 Nov, the 2 assets have an expected margin of {week}")
    assert f"On Wed 28 Oct, the bids of the 2 assets have an expected margin of {tomorrow}" in before
    assert "Bids of unit" in before and "Margins of the schedules" in after


def test_a_faulty_asset_is_named_and_leaves_no_old_bids(market, move_to):
    asset(), battery()
    configure(market, UNITS)
    market(*NAIVE_RUN)
    asset(capacity_mw=-1)
    assert "unit.toml has no schedule" in market(*NAIVE_RUN, exit_code=3).stderr
    assert set(pd.read_csv(report(market, "latest.bids.csv"))["asset"]) == {"battery"}
    battery(power_mw=-1)
    market(*NAIVE_RUN, exit_code=3)
    assert not report(market, "latest.bids.csv").exists()
    asset(), battery()
    move_to("2026-10-28 11:30")
    market.add(prices("2026-10-28", "2026-10-28"))
    assert "The last run before the auction had no bids of unit" in market(*NAIVE_RUN, exit_code=3).stderr


def test_a_late_production_table_costs_only_the_park_its_bids(market):
    battery(), park(), production(first="2026-10-27")
    configure(market, '[run]\nunits = ["../pv.toml", "../battery.toml"]')
    assert "pv.csv has no production" in market(*NAIVE_RUN, exit_code=3).stderr
    assert set(pd.read_csv(report(market, "latest.bids.csv"))["asset"]) == {"battery"}
    production(first="2026-10-28")
    market(*NAIVE_RUN)
    assert set(pd.read_csv(report(market, "latest.bids.csv"))["asset"]) == {"battery", "pv"}
    assert "capture price" in page_text(market)


def test_the_production_of_a_runs_nomination_outlasts_its_table(market, move_to):
    park(), production(first="2026-10-28")
    configure(market, '[run]\nunits = ["../pv.toml"]')
    market(*NAIVE_RUN)
    move_to("2026-10-27 14:00")
    market.add(prices("2026-10-28", "2026-10-28"))
    production({12: 7}, first="2026-10-28", last="2026-10-29")
    market(*NAIVE_RUN)
    production(first="2026-10-29")
    assert market.table("settle")["output_mw"].sum() / 4 == 7


def test_the_page_starts_with_an_unknown_state_and_the_other_assets_go_on(market):
    asset(state={"time": date(2026, 10, 20)}), battery()
    configure(market, f'{UNITS}\nnote = "For the desk."')
    market(*NAIVE_RUN, exit_code=3)
    assert (
        "on prices The state of unit is unknown. In its file, give [state] with time = 2026-10-28"
        in page_text(market)
    )
    assert set(pd.read_csv(report(market, "latest.bids.csv"))["asset"]) == {"battery"}
    assert set(pd.read_csv(report(market, "latest.schedule.csv"))["asset"]) == {"battery", "unit"}


def test_a_later_run_leaves_the_bids_and_settles_once_the_results_are_out(market, move_to):
    asset(), battery()
    configure(market, UNITS)
    market(*NAIVE_RUN, "--issued", "2026-10-27T11:00")
    assert report(market, "replay.hand-in.xlsx").exists() and not market.files("markets/DE/book/*")
    market(*NAIVE_RUN)
    handed_in = [report(market, name).read_bytes() for name in HANDED_IN]
    asset(marginal_cost=10)
    move_to("2026-10-27 12:30")
    market(*NAIVE_RUN)
    assert not report(market, "latest.nomination.csv").exists()
    move_to("2026-10-27 13:10")
    market.add(prices("2026-10-28", "2026-10-28"))
    summary = market.summary(*NAIVE_RUN)
    assert [report(market, name).read_bytes() for name in HANDED_IN] == handed_in
    market("settle", "-o", "nomination.csv")
    assert Path("nomination.csv").read_bytes() == report(market, "latest.nomination.csv").read_bytes()
    margin, page = f"{pd.read_csv('nomination.csv')['margin'].sum():,.0f} EUR", page_text(market)
    assert f"for a margin of {margin} on that day" in page and "To nominate for unit, Wed 28 Oct" in page
    for text in (page, market("status").stdout):
        assert f"the assets earned {margin}: {summary['earnings']['share']:.1%} of what perfect" in text

    move_to("2026-10-28 11:30")
    (values,) = market.files("markets/DE/values/**/*")
    values.rename(aside := Path("aside.parquet"))
    market(*NAIVE_RUN, exit_code=2)
    aside.rename(values)
    assert not any(report(market, name).exists() for name in (*HANDED_IN, "latest.nomination.csv"))
    move_to("2026-10-28 12:30")
    assert "the book has no bids of unit, battery" in market(*NAIVE_RUN, exit_code=3).stderr
    assert not report(market, "latest.bids.csv").exists()


def test_a_new_asset_in_place_of_one_that_has_gone_may_be_the_same(market, move_to):
    asset(), battery()
    configure(market, UNITS)
    market(*NAIVE_RUN)
    battery(name="Store 1")
    for day in ("2026-10-28", "2026-10-29"):
        move_to(f"{day} 11:30")
        market.add(prices(day, day))
        unit, store = market.summary(*NAIVE_RUN, exit_code=3)["schedule"]["assets"]
        assert (unit["state"]["source"], store["state"]["source"]) == ("carried over", "unknown")


def test_a_read_only_cache_still_gives_the_schedule_and_the_bids(market, tmp_path):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    asset(), battery()
    configure(market, UNITS)
    with before_each_change(market.cache, refuse):
        warnings = market(*NAIVE_RUN, "--folder", tmp_path / "out", exit_code=3).stderr
    assert "The bids are not in the book" in warnings and "no schedule" not in warnings
    assert (tmp_path / "out/DE/latest.bids.csv").exists()
