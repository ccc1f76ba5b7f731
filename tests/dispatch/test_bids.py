from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from epf_cli.cache.settings import Exchange
from epf_cli.dispatch.battery import Battery
from epf_cli.dispatch.chp import Chp
from epf_cli.dispatch.costs import Cost
from epf_cli.dispatch.descriptions import ChpUnit, Storage, Unit
from epf_cli.dispatch.orders import Auction, accepted, orders_table
from epf_cli.dispatch.thermal import Thermal
from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from tests.dispatch.oracles import (
    OFF,
    cleared,
    heat_allows,
    overridden,
    random_horizon,
    random_limits,
    storage_allows,
    unit_allows,
    within_limits,
)
from tests.dispatch.support import asset, banded, battery, chp, filed, issued_for, one_day, random_unit, saved
from tests.support import Epf

FLOOR, CAP = -500, 4000
STRICT = Exchange(price_tick=0.1, lot_mw=0.05, blocks_per_group=5, unbroken_blocks=True)


def random_thermal(rng, horizon):
    keys = random_unit(rng, horizon.step)
    keys["capacity_mw"] += float(rng.choice([0, 0.37]))
    keys["ramp_mw_per_hour"] = keys["ramp_mw_per_hour"] and keys["ramp_mw_per_hour"] * rng.choice([1, 0.73])
    if keys["state"]["output_mw"] == int(keys["capacity_mw"]):
        keys["state"]["output_mw"] = keys["capacity_mw"]
    return Thermal("test", Unit(**keys), random_limits(rng, horizon, int(keys["capacity_mw"])), ZONES["DE"])


def random_battery(rng, horizon):
    size = rng.uniform(1, 30)
    storage = Storage(
        power_mw=rng.uniform(0.5, 10),
        energy_mwh=size,
        round_trip_efficiency=rng.uniform(0.7, 1),
        cycles_per_day=float(rng.choice([0, 0.7, 2])) or None,
        state={"stored_mwh": size * float(rng.choice([0, 0.4, 1]))},
    )
    return Battery("test", storage, random_limits(rng, horizon, 10, duties=False), ZONES["DE"])


def random_chp(rng, horizon):
    parts = {
        "heat_store": {"energy_mwh": rng.uniform(3, 12), "loss_per_hour": float(rng.choice([0, 0.01]))},
        "boiler": {"heat_mw": float(rng.choice([1, 5])), "marginal_cost": 5},
        "electric_boiler": {"heat_mw": 1.5, "efficiency": 0.97},
    }
    keys = random_unit(rng, horizon.step) | {key: part for key, part in parts.items() if rng.random() < 0.7}
    unit = ChpUnit(kind="chp", **keys, heat_per_mwh=float(rng.choice([1, 1.27])), heat_demand=2.43)
    return Chp("test", unit, random_limits(rng, horizon, int(unit.capacity_mw)), ZONES["DE"], 2.43)


def delivers(asset, position, horizon):
    unit = asset.description
    schedule = asset.deliver(position, horizon[: len(position)], unit.state)
    if not np.allclose(schedule.output_mw, position, atol=1e-5):
        return False
    if isinstance(asset, Battery):
        return storage_allows(position, unit, horizon, asset.limits)
    trips = overridden(unit, horizon.step, asset.limits)
    if isinstance(asset, Chp):
        return heat_allows(schedule, unit, np.full(len(position), 2.43), trips) and within_limits(
            schedule.details["chp_mw"], asset.limits
        )
    # Only a unit without a minimum load can be on without output.
    outputs = [mw if on else OFF for mw, on in zip(position, schedule.on, strict=True)]
    return unit_allows(outputs, unit, horizon.step, trips) and within_limits(outputs, asset.limits)


def keeps_to_the_exchanges_rules(bids, exchange):
    lots, ticks = bids["quantity_mw"] / exchange.lot_mw, bids["limit_price"] / exchange.price_tick
    blocks = bids[bids["type"] == "block"].groupby("order")["time"]
    gaps = (times.diff().nunique() > 1 for _, times in blocks)
    orders = bids.assign(selling=bids["quantity_mw"] > 0).groupby("order")
    return (
        np.allclose(lots, lots.round(), rtol=0, atol=1e-9)
        and np.allclose(ticks, ticks.round(), rtol=0, atol=1e-6)
        and bids["limit_price"].between(FLOOR, CAP).all()
        and (orders[["limit_price", "selling", "type"]].nunique() == 1).all(axis=None)
        and (bids["group"].notna() == (bids["type"] == "block")).all()
        and (bids.groupby("group")["order"].nunique() <= exchange.blocks_per_group).all()
        and not (exchange.unbroken_blocks and any(gaps))
        and bids["group"].nunique() <= 4
    )


@pytest.mark.parametrize("orders", ["block", "limit"])
@pytest.mark.parametrize(("kind", "cases"), [(random_thermal, 30), (random_battery, 20), (random_chp, 12)])
def test_whatever_the_prices_the_asset_can_deliver(kind, cases, orders):
    varied = 0
    for seed in range(cases):
        rng = np.random.default_rng(seed)
        horizon = random_horizon(rng, kind is not random_chp or seed % 6 == 0, Cost(10, (), 5))
        one, rows = kind(rng, horizon), len(horizon) - 3
        one = replace(one, description=one.description.model_copy(update={"orders": orders}))
        try:
            one.first_rows(horizon, one.description.state, len(horizon))
        except BadInputError:
            continue
        paths = horizon.price[:rows] + rng.normal(0, 20, (40, rows)) + rng.normal(0, 20, (40, 1))
        exchange = STRICT if seed % 3 == 2 else Exchange()
        offered = one.orders(Auction(FLOOR, CAP, paths, exchange), horizon, one.description.state)
        bids, positions = orders_table("test", None, horizon.times[:rows], offered), set()
        assert keeps_to_the_exchanges_rules(bids, exchange), seed
        wild = [np.full(rows, FLOOR), np.full(rows, CAP), rng.choice([FLOOR, CAP], rows)]
        for number, paid in enumerate([*paths[:6], *rng.normal(0, 100, (4, rows)), *wild]):
            position = accepted(offered, paid)
            if not number:
                assert list(cleared(bids, pd.Series(paid, horizon.times[:rows]))) == pytest.approx(position)
            if tuple(position) not in positions:
                assert delivers(one, position, horizon), seed
            positions.add(tuple(position))
        varied += len(positions) > 1
    assert varied >= 3 or (kind, orders) == (random_battery, "limit")


@pytest.mark.parametrize(("kind", "cases"), [(random_thermal, 60), (random_battery, 30), (random_chp, 20)])
def test_whatever_was_traded_and_whatever_broke_since_what_is_delivered_keeps_the_rules(kind, cases):
    left_open = 0
    for seed in range(cases):
        rng = np.random.default_rng(seed)
        horizon = random_horizon(rng, False, Cost(10, (), 5))
        one, rows = kind(rng, horizon), len(horizon)
        unit, limits = one.description, one.limits.assign(min_mw=0)
        if isinstance(one, Chp) and not (unit.boiler and unit.boiler.heat_mw == 5):
            continue
        traded = rng.integers(-5 * one.can_buy, 6, 3).repeat(3)[:rows].astype(float)
        schedule = replace(one, limits=limits).deliver(traded, horizon, unit.state)
        trips = set(np.flatnonzero(np.diff(limits["max_mw"], prepend=np.inf) < 0))
        if isinstance(one, Battery):
            assert storage_allows(schedule.output_mw, unit, horizon, limits), seed
            assert (np.abs(schedule.output_mw) <= np.abs(traded)).all(), seed
        elif isinstance(one, Chp):
            # Only a unit that its state holds on can be left with heat that has nowhere to go.
            assert unit.state.running or heat_allows(schedule, unit, np.full(rows, 2.43), trips), seed
            assert within_limits(schedule.details["chp_mw"], limits), seed
        else:
            outputs = [mw if on else OFF for mw, on in zip(schedule.output_mw, schedule.on, strict=True)]
            assert unit_allows(outputs, unit, horizon.step, trips) and within_limits(outputs, limits), seed
        left_open += not np.allclose(schedule.output_mw, traded)
    assert left_open >= 5


def bids_of(epf, *arguments):
    epf("dispatch", *arguments, "--bids", "bids.parquet")
    return pd.read_parquet("bids.parquet")


def test_a_blocks_limit_bears_its_start_and_what_it_leaves_for_the_next_day(epf):
    def whole_day_limit(next_day):
        table = pd.concat([one_day(70), one_day(next_day, "2024-06-13")], ignore_index=True)
        bids = bids_of(epf, asset(), *saved(banded(table.assign(issued=issued_for("2024-06-12")))))
        assert list(bids) == ["asset", "order", "type", "group", "time", "limit_price", "quantity_mw"]
        assert bids["time"].max() < pd.Timestamp("2024-06-12 22:00Z")
        blocks = bids.groupby("order").agg({"quantity_mw": "sum", "limit_price": "first"})
        return blocks["limit_price"][blocks["quantity_mw"] == 2400].item()

    assert whole_day_limit(next_day=0) == round(80 + 1000 / 2400, 2)
    assert whole_day_limit(next_day=200) == 80


def test_what_a_unit_must_make_is_offered_at_any_price(epf):
    bids = bids_of(epf, asset(state={"output_mw": 100, "hours": 1}), *saved(one_day(50)))
    plain = bids[bids["type"] == "limit"]
    assert (list(plain["quantity_mw"]), set(plain["limit_price"])) == ([40, 40], {FLOOR})
    assert not cleared(bids, one_day(FLOOR).set_index("time")["forecast"])[2:].any()


def test_limit_orders_follow_the_schedule_and_offer_the_rest_at_cost(epf):
    forecast = saved(one_day({8: 120, 9: 75, 10: 110}))
    bids = bids_of(epf, asset(), *forecast, "--orders", "limit")
    assert bids[["type", "limit_price", "quantity_mw"]].to_numpy().tolist() == [
        *[["limit", FLOOR, 40]] * 3,
        *[["limit", 80, 60]] * 3,
    ]
    assert bids.equals(bids_of(epf, asset(orders="limit"), *forecast))
    assert set(bids_of(epf, asset(capacity_mw=1000), *forecast)["type"]) == {"limit"}
    swapping = bids_of(epf, chp(orders="limit"), *forecast)
    assert set(swapping["limit_price"]) == {FLOOR, 80 - 20}


@pytest.mark.parametrize("plant", [asset, chp])
def test_without_a_minimum_load_every_hour_is_offered_at_its_cost(epf, plant):
    keys = {"min_load_mw": 0, "start_cost": 0, "orders": "limit"}
    bids = bids_of(epf, plant(**keys), *saved(one_day(dict.fromkeys(range(12), -20) | {20: 150})))
    dear, cheap = (one_day(price).set_index("time")["forecast"] for price in (81, 59))
    assert set(cleared(bids, dear)) == {100 if plant is asset else 10}
    assert not cleared(bids, cheap).any()


def test_a_plant_whose_blocks_are_all_rejected_pays_no_more_than_for_its_boilers_heat(epf):
    file = chp(electric_boiler={"heat_mw": 10}, heat_store={"energy_mwh": 30})
    bids = bids_of(epf, file, *saved(banded(one_day(dict.fromkeys(range(10, 15), -10) | {19: 200}))))
    blocks, rest = (bids[bids["type"] == kind] for kind in ("block", "limit"))
    assert len(blocks) and (blocks["quantity_mw"] > 0).all()
    assert (set(rest["quantity_mw"]), set(rest["limit_price"])) == ({-10}, {20})
    assert set(rest["time"]).isdisjoint(blocks["time"])


def test_the_decision_and_the_risk_are_those_of_the_bids(epf):
    """A unit that is free to switch is a call option on each hour, whose worth has a closed form."""
    peaker = asset(min_load_mw=0, start_cost=0, min_up_hours=0, min_down_hours=0, orders="limit")
    line = ("dispatch", peaker, *saved(banded(one_day(70))))
    kept, bid = epf.summary(*line), epf.summary(*line, "--bids", "bids.csv")
    assert (kept["decision"], kept["tomorrow"]["expected_margin"]) == ("Wed 12 Jun: stay off.", 0)
    assert "stay off" not in bid["decision"] and bid["tomorrow"]["loss_chance"] == 0
    assert bid["tomorrow"]["sold_mwh"] == pytest.approx(2400 * norm.sf(0.5), rel=0.1)
    option = 2400 * (20 * norm.pdf(0.5) - 10 * norm.sf(0.5))
    assert bid["tomorrow"]["expected_margin"] == pytest.approx(option, rel=0.15)


def test_scarce_groups_go_to_the_assets_that_gain_most(epf):
    files = asset("small.toml", capacity_mw=2, min_load_mw=1, start_cost=20), battery(), asset("large.toml")
    forecast = saved(banded(one_day(dict.fromkeys(range(24), 80) | {3: 20, 4: 25, 18: 140, 19: 150})))

    def groups(settings):
        epf.cache.mkdir(exist_ok=True)
        (epf.cache / "epf.toml").write_text(settings, "utf-8")
        bids = bids_of(epf, *files, *forecast)
        assert bids["asset"].nunique() == 3
        return bids.dropna().groupby("asset")["group"].nunique().to_dict()

    assert groups("").keys() == {"small", "battery", "large"}
    assert groups("[exchange]\ngroups = 1") == {"large": 1}
    assert sum(groups("[exchange]\ngroups = 1\n[exchange.de]\ngroups = 3").values()) == 3
    assert groups("[exchange]\ngroups = 0\n[exchange.RS]\ngroups = 3") == {}
    assert "large" not in groups("[exchange]\nblock_mw = 50")


def test_an_uncoupled_zone_has_its_own_gate_and_needs_its_limits(epf):
    line = ("dispatch", asset(orders="limit"), *filed(one_day(100)), "--bids", "bids.parquet", "--issued")
    assert "closed at 2024-06-11 11:00" in Epf(epf.cache, "RS")(*line, "2024-06-11T11:30", exit_code=3).stderr
    montenegro = Epf(epf.cache, "ME")
    assert "[exchange.ME]" in montenegro.refusal(*line, "latest")
    assert not Path("bids.parquet").exists()
    (epf.cache / "epf.toml").write_text("[exchange.ME]\nprice_floor = -50\nprice_ceiling = 900", "utf-8")
    montenegro(*line, "latest")
    assert pd.read_parquet("bids.parquet")["limit_price"].min() == -50


def test_a_batterys_blocks_let_the_auction_pick_the_hours(epf):
    bids = bids_of(epf, battery(), *saved(banded(one_day({3: 20, 4: 25, 18: 140, 19: 150}))))
    paid = one_day({3: 20, 4: 5, 18: 190, 19: 150}).set_index("time")["forecast"]
    position = cleared(bids, paid).reset_index(drop=True)
    assert dict(position[position != 0]) == {4: -10, 18: 8.1}


def test_a_day_that_loses_money_to_fill_a_battery_says_so(epf):
    def decision(first_day):
        week = pd.concat([one_day(first_day), one_day({18: 300}, "2024-06-13")], ignore_index=True)
        forecast = saved(banded(week.assign(issued=issued_for("2024-06-12"))))
        return epf.summary("dispatch", battery(), *forecast, "--bids", "bids.csv")["decision"]

    assert decision({3: 10}).endswith("It stores 9 MWh for later days.")
    assert "stores" not in decision({3: 10, 18: 200})


def test_bids_are_in_the_intervals_that_the_market_trades(epf):
    assert bids_of(epf, asset(), *saved(one_day(100, "2025-10-26")))["time"].nunique() == 100
    line = ("dispatch", asset(), *saved(one_day(100, minutes=15)), "--bids", "bids.csv")
    assert "trades whole hours" in epf.refusal(*line, "--resolution", 15)


def test_heat_that_no_whole_lots_can_meet_is_refused(epf):
    line = ("dispatch", chp(boiler=None, heat_demand=10.05), *saved(one_day(100)))
    assert set(epf.table(*line)["output_mw"]) == {10.05}
    assert "steps of 0.1 MW" in epf.refusal(*line, "--bids", "bids.csv")
