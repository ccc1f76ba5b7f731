from pathlib import Path

import pandas as pd
import tomlkit
from scipy.stats import norm

from tests.support import QUANTILES, prices

BERLIN = "Europe/Berlin"
LEVELS = [int(name[1:]) / 100 for name in QUANTILES]
UNIT = {
    "capacity_mw": 100,
    "min_load_mw": 40,
    "marginal_cost": 80,
    "start_cost": 1000,
    "min_up_hours": 3,
    "min_down_hours": 2,
}
SUN = {10: 10, 11: 20, 12: 30, 13: 20, 14: 10}
"""A park's MW, by the hour of the day."""
GAS = {"marginal_cost": None, "efficiency": 0.5, "emission_factor": 0.2, "calorific_value": "gross"}


def asset(file="unit.toml", **changes):
    keys = {key: value for key, value in (UNIT | changes).items() if value is not None}
    Path(file).write_text(tomlkit.dumps(keys), "utf-8")
    return file


def issued_for(day, at="09:00"):
    return pd.Timestamp(f"{pd.Timestamp(day) - pd.Timedelta(days=1):%Y-%m-%d} {at}", tz=BERLIN)


def one_day(values, day="2024-06-12", minutes=60):
    """A forecast of 50 in every row but those of `values`, or of one price in all."""
    table = prices(day, day, minutes)[["time"]].assign(issued=issued_for(day))
    return table.assign(forecast=pd.Series(values, table.index, float).fillna(50))


def filed(table, name="vendor"):
    table.to_csv(f"{name}.csv", index=False)
    return "--forecast", f"{name}.csv"


def saved(table):
    """The options that schedule on this forecast, as of its issue."""
    return *filed(table), "--issued", table["issued"].max().isoformat()


def random_unit(rng, step):
    """The keys of a small unit in whole MW."""
    least, on = int(rng.integers(0, 4)), bool(rng.random() < 0.4)
    most = least + int(rng.integers(least == 0, 4))
    return {
        "capacity_mw": most,
        "min_load_mw": least,
        "marginal_cost": 0,
        "start_cost": float(rng.choice([0, 10, 40])) * step,
        "min_up_hours": float(rng.choice([0, 1, 1.5, 2, 3, 4, 8])) * step,
        "min_down_hours": float(rng.choice([0, 1, 2, 2.5, 3, 8])) * step,
        "ramp_mw_per_hour": float(rng.choice([0, 1, 1, 2, 3])) / step or None,
        "state": {
            "on": on,
            "output_mw": on * int(rng.integers(least, most + 1)),
            "hours": float(rng.choice([1, 2, 99])) * step,
        },
    }


def battery(file="battery.toml", **changes):
    keys = {"kind": "battery", "power_mw": 10, "energy_mwh": 9, "round_trip_efficiency": 0.81} | changes
    Path(file).write_text(tomlkit.dumps(keys), "utf-8")
    return file


def chp(file="chp.toml", **changes):
    keys = {
        **{"kind": "chp", "capacity_mw": 20, "min_load_mw": 5, "start_cost": 0, "min_up_hours": 1},
        **{"heat_per_mwh": 1, "heat_demand": 10, "boiler": {"heat_mw": 30, "marginal_cost": 20}},
    }
    return asset(file, **keys | changes)


def production(values=SUN, first="2024-06-12", last=None):
    table = prices(first, last or first)[["time"]]
    output = table["time"].dt.tz_convert(BERLIN).dt.hour.map(values).fillna(0)
    table.assign(output_mw=output).to_csv("pv.csv", index=False)


def park(**changes):
    keys = {"kind": "renewable", "capacity_mw": 30, "production": "pv.csv"} | changes
    Path("pv.toml").write_text(tomlkit.dumps(keys), "utf-8")
    return "pv.toml"


def banded(table, scale=20):
    table[QUANTILES] = table[["forecast"]].to_numpy() + norm.ppf(LEVELS, scale=scale)
    return table
