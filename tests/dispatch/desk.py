"""A desk with the three example assets. It clears their bids and runs them as the manual says."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

from epf_cli.dispatch.descriptions import ChpUnit, Unit
from tests.dispatch.oracles import OFF, cleared, unit_allows
from tests.dispatch.support import BERLIN
from tests.support import SAMPLE

GAS, CARBON, STEP = 32, 75, 0.25
FUEL = GAS + 0.182 * CARBON
UNIT, BATTERY, CHP = "Example CCGT", "Example battery", "Example CHP"
FILES = {UNIT: "unit.toml", BATTERY: "battery.toml", CHP: "chp.toml"}
ONE_WAY = 0.88**0.5


def quarters(day):
    return pd.date_range(
        day, day + pd.Timedelta(days=1), freq="15min", tz=BERLIN, inclusive="left"
    ).tz_convert("UTC")


class Desk:
    def __init__(self, prices):
        self.prices, self.traded, self.outages = prices, {}, {name: [] for name in FILES}
        self.keys = {name: tomllib.loads((SAMPLE / file).read_text("utf-8")) for name, file in FILES.items()}
        for name in (UNIT, CHP):
            self.keys[name] |= {"fuel_price": GAS, "co2_price": CARBON}
        self.save()

    def save(self):
        for name, file in FILES.items():
            limits = [
                {"time": start.isoformat(), "until": end.isoformat(), "max_mw": 0}
                for start, end in self.outages[name]
            ]
            Path(file).write_text(tomlkit.dumps(self.keys[name] | {"limits": limits}), "utf-8")

    def clear(self, day, path):
        bids, paid = pd.read_csv(path), self.prices[quarters(day)]
        bids["time"] = pd.to_datetime(bids["time"], utc=True)
        assert bids["time"].isin(paid.index).all()
        self.traded[day] = {name: cleared(bids[bids["asset"] == name], paid) for name in FILES}

    def operate(self, name):
        """From off and empty, over all traded days: `traded_mw`, `output_mw`, `margin` and `stored_mwh`."""
        traded = pd.concat(day[name] for day in self.traded.values())
        output, stored, boiler, level = traded.copy(), [], [], 0
        for start, end in self.outages[name]:
            output[(output.index >= start) & (output.index < end)] = 0
        price, mw = self.prices[traded.index].to_numpy(), output.to_numpy(float, copy=True)
        if name == BATTERY:
            for row in range(len(mw)):
                mw[row] = np.clip(mw[row], -(40 - level) / ONE_WAY / STEP, level * ONE_WAY / STEP)
                stored.append(level := level - mw[row] * STEP * (1 / ONE_WAY if mw[row] > 0 else ONE_WAY))
            assert np.abs(mw).max() <= 20
            margin = (price * mw - 2 * mw.clip(0)) * STEP
        else:
            unit = (ChpUnit if name == CHP else Unit)(
                **{k: v for k, v in self.keys[name].items() if k != "state"}
            )
            trips = {traded.index.searchsorted(start) for start, _ in self.outages[name]}
            assert unit_allows([one or OFF for one in mw], unit, STEP, trips)
            margin = (price - FUEL / unit.efficiency - unit.variable_cost) * mw * STEP
            margin -= unit.start_cost * (np.diff(np.sign(mw), prepend=0) > 0)
        if name == CHP:
            for one in mw:
                level += (one - 10) * STEP
                boiler.append(max(-level, 0))
                stored.append(level := max(level, 0))
            assert max(stored) <= 120 + 1e-6
            margin += (10 * STEP - np.array(boiler)) * FUEL / 0.85
        table = pd.DataFrame({"traded_mw": traded, "output_mw": mw, "margin": margin})
        return table.assign(stored_mwh=stored) if stored else table

    def state(self, name):
        """At the end of the last traded day."""
        table, state = self.operate(name), {}
        if name != BATTERY:
            on = table["output_mw"].to_numpy() > 0
            switches = np.flatnonzero(np.diff(on, prepend=False))
            hours = (len(on) - switches[-1]) * STEP if len(switches) else 336 + len(on) * STEP
            state = {"output_mw": float(table["output_mw"].iloc[-1]), "hours": float(hours)}
        return state | ({"stored_mwh": round(float(table["stored_mwh"].iloc[-1]), 9)} if name != UNIT else {})
