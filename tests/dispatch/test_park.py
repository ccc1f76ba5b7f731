"""Wind and solar parks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from epf_cli.cache.settings import Exchange
from epf_cli.dispatch.blocks import is_unbroken
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import Renewable
from epf_cli.dispatch.orders import Auction, accepted, group_count
from epf_cli.dispatch.park import Park
from epf_cli.market.zones import ZONES
from tests.dispatch.oracles import SLACK, best_totals, random_horizon, random_limits, storage_allows
from tests.dispatch.support import SUN, asset, banded, filed, one_day, park, production, saved
from tests.dispatch.test_book import at, came, outage
from tests.support import prices

BATTERY = {"power_mw": 10, "energy_mwh": 9, "round_trip_efficiency": 0.81}


def random_park(rng, whole_days):
    """Whatever can reach the cells or leave them does so in whole MWh, so a search of levels is exact.

    That needs a battery without losses, or a connection that is never full while the park produces.
    """
    cost, one_way = float(rng.choice([0, 0, 8, -30])), float(rng.choice([1, 1, 0.8, 0.95]))
    horizon = random_horizon(rng, whole_days, Cost(cost), mean=rng.choice([-10, 20, 60]))
    size, fill, draw = (int(rng.integers(1, most)) for most in (6, 4, 4))
    unit_in, unit_out = 1 / one_way / horizon.step, one_way / horizon.step
    keys = {"capacity_mw": 5 * unit_in, "marginal_cost": cost, "production": "pv.csv"}
    grid = int(rng.integers(1, 7)) if one_way == 1 else 99
    keys |= {"grid_mw": grid * unit_in, "import_mw": int(rng.choice([0, 1, grid])) * unit_in}
    if rng.random() < 0.85:
        keys["state"] = {"stored_mwh": int(rng.integers(0, size + 1))}
        keys["battery"] = {
            **{"power_mw": draw * unit_out, "charge_mw": fill * unit_in, "energy_mwh": size},
            **{"round_trip_efficiency": one_way**2, "wear_cost": float(rng.choice([0, 3]))},
        }
    shining = np.sin(np.arange(len(horizon)) * horizon.step / 3 + rng.uniform(0, 6)) > rng.uniform(-1, 0.5)
    made = rng.integers(0, 6, len(horizon)) * shining * unit_in
    quarters = pd.date_range(horizon.times[0], horizon.end, freq="15min")[:-1]
    limits = random_limits(rng, horizon, 999, duties=False)
    limits["max_mw"] *= limits["max_mw"] == 999
    series = pd.Series(made.repeat(horizon.minutes // 15), quarters)
    return Park("test", Renewable(**keys), limits, ZONES["DE"], series), horizon, made


def best_margin(plant, horizon, made):
    keys, out = plant.description, (plant.limits["max_mw"] == 0).to_list()
    battery, start, step = keys.battery, int(keys.state.stored_mwh), horizon.step
    one_way = battery.round_trip_efficiency**0.5 if battery else 1

    def moves(row, level):
        if out[row]:
            yield level, 0
            return
        for new in range(int(battery.energy_mwh) + 1 if battery else 1):
            flow = (level - new) * (one_way if new < level else 1 / one_way) / step
            if battery and not -battery.charge_mw - SLACK <= flow <= battery.power_mw + SLACK:
                continue
            least, most = max(0, -keys.import_mw - flow), min(made[row], keys.grid_mw - flow)
            wear = battery.wear_cost * max(flow, 0) if battery else 0
            for produced in (least, most) if least <= most + SLACK else ():
                sales = horizon.price[row] * (produced + flow)
                yield new, (sales - keys.marginal_cost * produced - wear) * step

    return max(total for level, total in best_totals(start, len(horizon), moves).items() if level >= start)


def assert_is_possible(schedule, plant, horizon, made):
    """From the schedule's columns alone."""
    keys, rows, output = plant.description, len(schedule.times), schedule.output_mw
    produced = made[:rows] - schedule.details["curtailed_mw"]
    assert (produced >= -SLACK).all() and (produced <= made[:rows] + SLACK).all()
    assert -keys.import_mw - SLACK <= output.min() <= output.max() <= keys.grid_mw + SLACK
    assert (np.abs(output) <= plant.limits["max_mw"][:rows]).all()
    flow = (output - produced).round(5)
    if keys.battery:
        storage = keys.battery.model_copy(update={"state": keys.state})
        assert storage_allows(output - produced, storage, horizon, plant.limits)
    else:
        assert not flow.any()


def test_schedules_match_a_search_of_every_level():
    lengths = set()
    for seed in range(300):
        plant, horizon, made = random_park(np.random.default_rng(seed), seed % 5 == 0)
        schedule = plant.schedule(horizon, plant.description.state)
        assert_is_possible(schedule, plant, horizon, made)
        best = best_margin(plant, horizon, made)
        assert schedule.margins(horizon.price).sum() == pytest.approx(best, abs=1e-3), seed
        lengths.add(len(horizon) - 3)
    assert lengths >= {23, 24, 25, 92, 96, 100}


def test_whatever_is_accepted_can_be_delivered():
    groups = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        plant, horizon, made = random_park(rng, whole_days=True)
        keys, rows, state = plant.description, len(horizon) - 3, plant.description.state
        # Figures that are no whole lots, a connection that fills whatever the losses, and a cap on cycles.
        grid = rng.uniform(0.3, 1.5) * keys.capacity_mw
        changes = {"grid_mw": grid, "import_mw": min(keys.import_mw, grid)}
        changes["battery"] = keys.battery and keys.battery.model_copy(update={"cycles_per_day": 1 + seed % 3})
        plant = replace(plant, description=keys.model_copy(update=changes))
        paths = horizon.price[:rows] + rng.normal(0, 20, (30, rows))
        exchange = Exchange(unbroken_blocks=seed % 4 == 0)
        orders = plant.orders(Auction(-500, 4000, paths, exchange), horizon, state)
        groups += group_count(orders)
        assert seed % 4 or all(is_unbroken(one.quantity_mw[None]) for one in orders if one.group)
        for price in (paths[0], np.full(rows, -500), np.full(rows, 4000), rng.choice([-500, 4000], rows)):
            position = accepted(orders, price)
            sold = accepted([one for one in orders if one.sells], price)
            assert not (sold * (position - sold).round(6)).any(), f"{seed} trades with itself"
            delivered = plant.deliver(position, horizon, state)
            assert list(delivered.output_mw) == list(position), seed
            assert_is_possible(delivered, plant, horizon, made)
    assert groups > 20


def test_a_day_that_can_be_checked_by_hand(epf):
    production()
    line = ("dispatch", park(grid_mw=25), *saved(one_day({11: -5, 12: 20})))
    table, summary = epf.table(*line), epf.summary(*line, "--report", "page.html")
    assert list(table) == ["time", "output_mw", "asset", "curtailed_mw"]
    assert list(table["output_mw"][10:15]) == [10, 0, 25, 20, 10]
    assert list(table["curtailed_mw"][10:15]) == [0, 20, 5, 0, 0]
    assert (summary["expected_margin"], summary["curtailed_mwh"]) == (2500, 25)
    assert summary["capture_price"] == pytest.approx(2500 / 65)
    assert summary["base_price"] == pytest.approx((22 * 50 + 15) / 24)
    assert epf.table("dispatch", park(marginal_cost=-10), *line[2:])["output_mw"][11] == 20


def test_the_battery_takes_what_the_connection_cannot(epf):
    production()
    file = park(grid_mw=20, import_mw=0, battery=BATTERY)
    table = epf.table("dispatch", file, *saved(one_day({3: -100, 19: 200})))
    assert dict(table["output_mw"][table["output_mw"] != 0]) == pytest.approx(SUN | {12: 20, 19: 8.1})
    assert (table["curtailed_mw"].sum(), table["stored_mwh"][12]) == pytest.approx((0, 9))


def test_the_schedule_ends_with_the_table(epf):
    production()
    two_days = pd.concat([one_day(100), one_day(100, "2024-06-13")], ignore_index=True)
    line = ("dispatch", park(), asset(), *saved(banded(two_days.assign(issued=two_days["issued"][0]))))
    assert dict(epf.table(*line)["asset"].value_counts()) == {"unit": 48, "pv": 24}
    assert "ends where its production table does" in " ".join(epf(*line).stdout.split())
    windows = epf.table(*line, "--maintenance", 12).query("asset == 'pv'")
    assert list(windows["cost_at_mean"]) == [1000 * 3]  # From noon it would lose 60 MWh, and up to noon 30.


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: production(first="2024-06-11"), "pv.csv has no production of pv for"),
        (lambda: production({12: 31}), "above capacity_mw = 30"),
        (lambda: production({12: -1}), "is negative"),
        (lambda: None, "pv.csv"),
    ],
)
def test_a_bad_table_costs_the_other_assets_nothing(epf, spoil, message):
    spoil()
    options = (*saved(one_day(200)), "--bids", "bids.csv")
    assert message in epf.refusal("dispatch", park(), *options)
    result = epf("dispatch", "pv.toml", asset(), *options, "--book", exit_code=3)
    assert message in " ".join(result.output.split())
    assert set(pd.read_csv("bids.csv")["asset"]) == {"unit"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid_mw": 20, "import_mw": 25}, "import_mw is above grid_mw"),
        ({"state": {"stored_mwh": 1}}, "above battery.energy_mwh"),
        ({"battery": BATTERY | {"state": {"stored_mwh": 10}}}, "above battery.energy_mwh"),
        ({"battery": {"power_mw": 1}}, "battery.energy_mwh"),
        ({"limits": [{"time": "2024-06-12 01:00", "min_mw": 5}]}, "only max_mw"),
    ],
)
def test_bad_keys_are_refused(epf, changes, message):
    production()
    assert message in epf.refusal("dispatch", park(**changes), *saved(one_day(100)))


def test_a_day_is_settled_on_the_newest_production_or_else_the_books(epf):
    production()
    with at("11 10:00"):
        options = (*filed(banded(one_day(50))), "--bids", "bids.csv", "--hand-in", "bids.xlsx", "--book")
        epf("dispatch", park(), *options)
    assert pd.read_excel("bids.xlsx", engine="openpyxl").iloc[12, 2:].to_dict() == {
        -500: 0,
        -0.01: 0,
        0: -30,
        4000: -30,
    }
    came(epf, {11: -5})
    with at("11 14:00"):
        production(SUN | {12: 24})
        table = epf.table("settle", park(limits=outage("12 14:00", "12 15:00")))
        assert list(table["traded_mw"][10:15]) == [10, 0, 30, 20, 10]
        assert list(table["open_mw"][10:15]) == [0, 0, 6, 0, 10]
        production(first="2024-06-13")
        assert list(epf.table("settle", park())["output_mw"][10:15]) == [10, 0, 30, 20, 10]
        assert "no longer covers this day" in epf.summary("settle", park())["assets"][0]["notes"][0]
        production({12: 99})
        assert "above capacity_mw" in epf("settle", "pv.toml", exit_code=3).output
    with at("20 10:00"):  # It has no state, so the missed days cost it no bids.
        production(first="2024-06-21")
        epf("dispatch", "pv.toml", *filed(one_day(50, "2024-06-21")), "--bids", "bids.csv", "--book")


@pytest.mark.parametrize(("noon", "stored"), [([], 9), ([25], 4.5), ([25, 30], 9)])
def test_the_batterys_content_follows_the_production_that_was_last_booked(epf, noon, stored):
    production(last="2024-06-13")
    file, options = park(grid_mw=20, import_mw=0, battery=BATTERY), ("--bids", "bids.csv", "--book")
    two_days = pd.concat([one_day(50), one_day({0: 300}, "2024-06-13")], ignore_index=True)
    with at("11 10:00"):
        epf("dispatch", file, *filed(banded(two_days.assign(issued=two_days["issued"][0]))), *options)
    came(epf, {})
    with at("12 10:00"):
        epf.table("settle", file)[["time", "traded_mw"]].to_csv("traded.csv", index=False)
        for output in noon:
            production(SUN | {12: output})
            assert not epf.table("settle", file, "--traded", "traded.csv")["open_mw"].any()
        production(SUN | {12: 20})
        epf("settle", file)  # Without the exchange's result this is a what-if, and books nothing.
        production(first="2024-06-13")
        for _ in range(2):  # The first booking takes the revision into the day's conditions.
            state = epf.summary("dispatch", file, *filed(one_day(50, "2024-06-13")), *options)["state"]
            assert (state["source"], state["stored_mwh"]) == ("carried over", pytest.approx(stored))


def test_without_a_battery_bids_earn_what_perfect_foresight_does(epf):
    days = prices("2024-10-26", "2024-10-28")
    days["price"] = np.random.default_rng(0).normal(5, 30, len(days)).round(2)
    epf.add(days[["time", "price"]])
    production(first="2024-10-26", last="2024-10-28")
    forecasts = filed(pd.concat(one_day(50, f"2024-10-{day}") for day in (26, 27, 28)))
    line = ("dispatch", park(marginal_cost=3), *forecasts, "--bids", "bids.csv", "--from", "2024-10-26")
    rows = {row["model"]: row for row in epf.summary(*line, "--to", "2024-10-28")["models"]}
    assert rows["vendor with bids"]["share"] == pytest.approx(1) and rows["vendor"]["share"] < 0.9
    made = pd.read_csv("pv.csv")["output_mw"]
    assert rows["vendor"]["capture_price"] == pytest.approx(made @ days["price"] / made.sum())
    assert rows["vendor with bids"]["curtailed_mwh"] == made[days["price"] < 3].sum()
