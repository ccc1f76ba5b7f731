"""The workbook, read as an exchange would read it."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.dispatch.oracles import cleared
from tests.dispatch.support import asset, banded, battery, chp, one_day, saved

FLOOR, CAP = -500, 4000


def sheet(workbook, name):
    header, *rows = workbook[name].iter_rows(values_only=True)
    return pd.DataFrame([row + (None,) * (len(header) - len(row)) for row in rows], columns=header)


def bought_by(curve, blocks, paid):
    """The curve is linear between its points, and of a group the block with the greatest surplus is taken."""
    points = curve.iloc[:, 2:]
    rows = zip(paid, points.to_numpy(float), strict=True)
    bought = np.array([np.interp(price, points.columns.to_numpy(float), row) for price, row in rows])
    for _, group in blocks.groupby("group"):
        volumes = group.iloc[:, 5:].to_numpy(float)
        surplus = np.nansum(volumes * (group[["price"]].to_numpy(float) - paid), axis=1)
        bought += np.nan_to_num(volumes[surplus.argmax()]) * (surplus.max() >= -1e-6)
    return bought


def on_both_sides(bids, paid):
    """Whether any asset has an accepted sale and an accepted purchase in one interval."""
    sides = (
        [cleared(own[side * own["quantity_mw"] > 0], paid) for side in (1, -1)]
        for _, own in bids.groupby("asset")
    )
    return any((sold * bought).any() for sold, bought in sides)


@pytest.mark.parametrize(
    ("seed", "day"), list(enumerate(["2024-03-31", "2024-06-12", "2024-10-27", "2025-10-26"]))
)
def test_an_exchange_finds_the_trades_of_the_bids_at_any_prices(epf, seed, day):
    rng, tick = np.random.default_rng(seed), 0.1 if seed == 1 else 0.01
    epf.cache.mkdir()
    (epf.cache / "epf.toml").write_text(f"[exchange]\nprice_tick = {tick}", "utf-8")
    heat = {
        "electric_boiler": {"heat_mw": 12},
        "boiler": {"heat_mw": 30, "marginal_cost": rng.uniform(20, 60)},
    }
    files = [
        asset("blocks.toml", marginal_cost=rng.uniform(40, 90), state={"output_mw": 100, "hours": 1}),
        asset("curve.toml", marginal_cost=rng.uniform(40, 90), orders="limit"),
        battery(),
        chp(file="store.toml", **heat, heat_store={"energy_mwh": 20}),
        chp(
            **heat,
            marginal_cost=rng.uniform(10, 80),
            orders="limit",
            state={"output_mw": 5, "hours": 0},
            min_up_hours=8,
        ),
    ]
    wave = 50 + 70 * np.sin(np.arange(25) / 2 + rng.uniform(3, 4)) + rng.normal(0, 10, 25)
    forecast = banded(one_day(dict(enumerate(wave)), day))
    epf("dispatch", *files, *saved(forecast), "--bids", "bids.parquet", "--hand-in", "orders.xlsx")
    bids, workbook = pd.read_parquet("bids.parquet"), openpyxl.load_workbook("orders.xlsx")
    curve, blocks = sheet(workbook, "curve"), sheet(workbook, "blocks")
    times, points = (
        pd.DatetimeIndex(pd.to_datetime(curve["time"], utc=True)),
        curve.columns[2:].to_numpy(float),
    )

    assert list(curve["period"]) == list(blocks.columns[5:]) == list(range(1, [23, 24, 25, 100][seed] + 1))
    assert list(blocks.columns[:5]) == ["name", "group", "price", "from", "to"]
    assert (points[0], points[-1]) == (FLOOR, CAP) and (np.diff(points) > tick / 2).all() and len(points) > 4
    for _, block in blocks.iterrows():
        assert list(block.iloc[5:].dropna().index) == list(range(block["from"], block["to"] + 1))
    near_steps = [rng.choice(points, len(times)) for _ in range(3)]
    usual = np.interp(np.linspace(0, 24, len(times)), np.arange(25), wave)
    for prices in [*near_steps, *(usual + rng.normal(0, scale, len(times)) for scale in (5, 30, 30, 300))]:
        paid = pd.Series((np.clip(prices, FLOOR, CAP) / tick).round() * tick, times).round(2)
        assert bought_by(curve, blocks, paid.to_numpy()) == pytest.approx(
            -cleared(bids, paid).to_numpy(), abs=1e-6
        )
        assert not on_both_sides(bids, paid)
