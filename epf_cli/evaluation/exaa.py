"""EXAA's price, taken as a forecast of the main auction, as a yardstick for lead day 1.

EXAA auctions the same delivery day at 10:15, so its result is known before the main auction closes.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.evaluation.assessment import Assessment, assess, with_actual
from epf_cli.evaluation.backtest import Origin
from epf_cli.market import clock

EXAA = "exaa"
_COLUMN = "price_exaa"


def exaa_rows(origins: Sequence[Origin], data: MarketData, minutes: int) -> pd.DataFrame:
    """A forecast table without bands, of the hours whose EXAA price was out. A neighbour's will do."""
    holders = [zone for zone, theirs in data.neighbours.items() if _COLUMN in theirs.hourly]
    if _COLUMN not in data.hourly and not holders:
        return pd.DataFrame()
    zone = None if _COLUMN in data.hourly else "DE" if "DE" in holders else holders[0]
    issued, hours, values = [], [], []
    for origin in origins:
        if (view := origin.known).first_day == origin.first_day:
            issued.append(view.issued)
            hours.append(view.horizon(1))
            values.append((view.neighbours[zone] if zone else view).at(_COLUMN, hours[-1]))
    if not any(np.isfinite(day).any() for day in values):
        return pd.DataFrame()
    parts = 60 // minutes
    table = pd.DataFrame(
        {
            "market": data.market.name,
            "model": EXAA,
            "issued": pd.DatetimeIndex(issued).as_unit("us").repeat([parts * len(day) for day in hours]),
            "time": clock.times_of(np.concatenate(hours), minutes),
            "lead_day": 1,
            **dict.fromkeys(("forecast", "mean"), np.concatenate(values).repeat(parts)),
            "basis": EXAA,
        }
    )
    return with_actual(table.dropna(subset="forecast"), data, minutes)


def beside_exaa(result: Assessment, rows: pd.DataFrame, data: MarketData) -> Assessment | None:
    """The models' first days and EXAA's, on the hours that they share."""
    if rows.empty:
        return None
    first_days = result.loss[(result.loss["lead_day"] == 1) & result.loss["time"].isin(rows["time"])]
    return (
        assess(pd.concat([first_days.filter(rows.columns), rows]), data, result.minutes)
        if len(first_days)
        else None
    )
