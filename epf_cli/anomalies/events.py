"""An event is a run of adjacent hours that stand out in the same way."""

import numpy as np
import pandas as pd

from epf_cli.anomalies.names import (
    ABOVE_EXPECTED,
    BELOW_EXPECTED,
    EXTREME,
    EXTREME_QUARTER,
    FAULT,
    UNEXPECTED,
    UNUSUAL_GRID,
)
from epf_cli.market.clock import HOUR


def hour_names(table: pd.DataFrame) -> pd.Series:
    """In which way each hour of an anomaly table stands out. This divides the kind `other` further."""
    reason = table["reason"].fillna("").astype("str")
    by_price = reason.str.contains(f"{EXTREME}|{EXTREME_QUARTER}|{UNEXPECTED}")
    names = np.select(
        [table["kind"] != "other", reason.str.contains(FAULT), ~by_price, table["price"] > table["expected"]],
        [table["kind"], FAULT, UNUSUAL_GRID, ABOVE_EXPECTED],
        BELOW_EXPECTED,
    )
    return pd.Series(names, table.index, "str")


def event_numbers(times: pd.Series, names: pd.Series) -> pd.Series:
    """From 1 in order of time, so that later days change no number. A normal hour has none.

    A new event starts where the name changes. Otherwise a cheap noon would be averaged into the account of
    the evening's spike.
    """
    starts = (times.diff() != HOUR) | (names != names.shift())
    return starts[names != "normal"].cumsum().reindex(times.index).astype("Int64")


def ranked_events(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each event of an anomaly table, worst first.

    Its severity is the sum of its hours' scores. Its `price` and `expected` are those of its worst hour.
    """
    hours = table.dropna(subset="event").reset_index(drop=True)
    events = hours.groupby("event")
    worst = hours.loc[events["score"].idxmax()].set_index("event")
    ranked = pd.DataFrame(
        {
            "start": events["time"].min(),
            "hours": events.size(),
            "kind": worst["kind"],
            "name": hour_names(worst),
            "worst_time": worst["time"],
            "price": worst["price"],
            "expected": worst["expected"],
            "severity": events["score"].sum(),
            "reason": events["reason"].agg(_each_once),
            "provisional": events["provisional"].any(),
        }
    )
    ranked = ranked.sort_values("severity", ascending=False, kind="stable").reset_index()
    return ranked.astype({"event": int}).assign(rank=range(1, len(ranked) + 1))


def _each_once(reasons: pd.Series) -> str:
    return "; ".join(dict.fromkeys(part for reason in reasons.dropna() for part in reason.split("; ")))
