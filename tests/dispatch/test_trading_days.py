"""A fortnight at a desk, with the clock change of October 2025 in it, against an independent clearing."""

import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import time_machine

from tests.dispatch.desk import BATTERY, CHP, FILES, UNIT, Desk, quarters
from tests.dispatch.support import BERLIN
from tests.faults.support import ended, remains_of_kills, restore, started
from tests.operations.support import configure, report
from tests.support import prices

DAYS = pd.date_range("2025-10-24", periods=14)
DAY = pd.Timedelta(days=1)
NAIVE = ("--model", "naive", "--days", 2)
MISHAPS = ["what-if", "outage", "trip", "missed", "missed again", "reruns", "rejected", "two at once", "kill"]
SEEDS = range(int(os.environ.get("EPF_DESK_SEEDS", 1)))


def real_prices(reference):
    return pd.read_parquet(reference / "data/de/market_15min.parquet").set_index("time")["price"]


def made_up_prices():
    return prices("2025-10-01", "2025-11-08", 15).set_index("time")["price"] * 1.6 - 25


def assert_states(summary, desk):
    for own in summary["assets"] if desk.traded else ():
        truth = desk.state(own["unit"])
        assert {key: own["state"][key] for key in truth} == pytest.approx(truth, abs=1e-4), own["unit"]


def assert_settles(epf, desk, day):
    table = epf.table("settle", *FILES.values(), "--day", day.date())
    for name, rows in table.set_index("time").groupby("asset"):
        truth = desk.operate(name).loc[quarters(day)]
        for column in ("traded_mw", "output_mw"):
            assert list(rows[column]) == pytest.approx(list(truth[column]), abs=1e-4), (day, name)
        assert rows["margin"].sum() == pytest.approx(truth["margin"].sum(), abs=0.5), (day, name)
    return table


def test_a_rehearsed_fortnight_of_real_prices_is_deliverable_and_settles_to_the_euro(epf, reference):
    desk = Desk(real_prices(reference))
    epf.add(desk.prices.reset_index())
    for day in DAYS:
        line = ("dispatch", *FILES.values(), *NAIVE, "--bids", "bids.csv", "--book")
        assert_states(epf.summary(*line, "--issued", f"{day - DAY:%F}T11:30"), desk)
        desk.clear(day, "bids.csv")
    table = pd.concat(assert_settles(epf, desk, day) for day in DAYS)
    assert len(table) == 3 * (14 * 96 + 4) and not table["open_mw"].any()
    assert (table[table["traded_mw"] > 0].groupby("asset").size() > 50).tolist() == [True] * 3
    earned = epf.summary("status")["earnings"]
    assert earned["margin"] == pytest.approx(table["margin"].sum())
    assert all(0.5 < own["share"] <= 1 and own["days"] == 14 for own in earned["assets"])


class Fortnight:
    """Live mornings of `epf run`, each of which may have a mishap."""

    def __init__(self, epf, desk, rng, clock):
        self.epf, self.desk, self.rng, self.clock = epf, desk, rng, clock
        self.bids = report(epf, "latest.bids.csv")

    def move_to(self, day, time):
        self.clock.move_to(pd.Timestamp(f"{day - DAY:%F} {time}", tz=BERLIN).timestamp())

    def run(self, exit_code=0):
        return self.epf.summary("run", "--no-fetch", *NAIVE, exit_code=exit_code)["schedule"]

    def results_come(self, day):
        self.move_to(day, "13:10")
        self.epf.add(self.desk.prices[quarters(day)].rename_axis("time").reset_index())

    def report_trades(self, day):
        table = pd.concat(self.desk.traded[day], names=["asset", "time"]).rename("traded_mw")
        table.to_csv("traded.csv")
        self.epf("settle", "--traded", "traded.csv")

    def miss(self, day, reports_trades):
        """The dispatcher keeps each asset as it is, by hand."""
        desk = self.desk
        held = {UNIT: desk.state(UNIT)["output_mw"], BATTERY: 0, CHP: 10 * bool(desk.state(CHP)["output_mw"])}
        desk.traded[day] = {name: pd.Series(float(mw), quarters(day)) for name, mw in held.items()}
        self.results_come(day)
        self.move_to(day + DAY, "11:00")
        assert {own["state"]["source"] for own in self.run(exit_code=3)["assets"]} == {"unknown"}
        assert not self.bids.exists()
        if reports_trades:
            return self.report_trades(day)
        for name in FILES:
            desk.keys[name]["state"] = desk.state(name) | {"time": (day + DAY).date()}
        return desk.save()

    def trade(self, day, mishap):
        epf, desk, bids = self.epf, self.desk, self.bids
        self.move_to(day, "11:30")
        if mishap == "kill":
            copies = remains_of_kills(epf.cache, self.run)
            restore(self.rng.choice(copies), epf.cache)
        if mishap == "two at once":
            # Other processes see the true clock, so these rehearse. The file must be the last booking's.
            line = (
                "dispatch",
                *FILES.values(),
                *NAIVE,
                "--issued",
                f"{day - DAY:%F}T11:30",
                "--book",
                "--bids",
            )
            both = [started(epf, *line, bids, "--orders", orders) for orders in ("limit", "block")]
            assert [ended(process)[0] for process in both] == [0, 0]
        elif not (mishap == "kill" and bids.exists() and f"{day:%F}" in bids.read_text("utf-8")):
            assert_states(self.run(), desk)
        desk.clear(day, bids)
        handed_in = epf.files("reports/DE/latest.[bh][ia][dn]*")
        if mishap == "what-if":
            epf("dispatch", *FILES.values(), *NAIVE, "--gas", 5, "--bids", "what-if.csv")
        if mishap == "reruns":
            self.move_to(day, "12:30")
            self.run()
        self.results_come(day)
        if mishap == "reruns":
            self.run()
            nominated = pd.read_csv(report(epf, "latest.nomination.csv"))
            assert list(nominated["traded_mw"]) == list(pd.concat(desk.traded[day]))
        assert epf.files("reports/DE/latest.[bh][ia][dn]*") == handed_in
        if mishap == "rejected":
            traded = desk.traded[day][BATTERY]
            traded[traded.cummax() <= 0] = 0  # The blocks that were to fill it, before its first sale.
            self.report_trades(day)
        if mishap in ("outage", "trip"):
            name = BATTERY if mishap == "outage" else self.rng.choice([UNIT, CHP])
            start = quarters(day)[self.rng.integers(1, 80)]
            desk.outages[name].append((start, quarters(day + DAY)[0]))
            desk.save()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_mishap_gives_an_undeliverable_bid_a_lost_record_or_a_wrong_state(epf, request, seed):
    """On real prices where there are any. EPF_DESK_SEEDS=10 tries more orders of the mishaps."""
    rng, has_real = np.random.default_rng(seed), os.environ.get("EPF_REFERENCE_DATA")
    desk = Desk(real_prices(request.getfixturevalue("reference")) if has_real else made_up_prices())
    # A missed morning needs an ordinary one after it, to bring the book up to date.
    while True:
        mishaps = ["", *rng.permutation(MISHAPS + [""] * (len(DAYS) - len(MISHAPS) - 2)), ""]
        if not any("missed" in one and "missed" in other for one, other in pairwise(mishaps)):
            break
    with time_machine.travel(pd.Timestamp("2025-10-23 11:00", tz=BERLIN).timestamp(), tick=False) as clock:
        epf.add(desk.prices[: quarters(DAYS[0] - DAY)[-1]].reset_index())
        configure(epf, f"[run]\nunits = {[str(Path('..', file)) for file in FILES.values()]}")
        fortnight = Fortnight(epf, desk, rng, clock)
        for day, mishap in zip(DAYS, mishaps, strict=True):
            if "missed" in mishap:
                fortnight.miss(day, reports_trades=mishap == "missed again")
            else:
                fortnight.trade(day, mishap)
        for day, mishap in zip(DAYS, mishaps, strict=True):
            if mishap != "missed":
                table = assert_settles(epf, desk, day)
                assert mishap in ("outage", "trip", "rejected") or not table["open_mw"].any(), day
