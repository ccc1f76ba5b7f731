"""Adjacent anomalous hours make one event."""

import pandas as pd

from epf_cli.market.clock import HOUR


def event_numbers(times: pd.Series, flagged: pd.Series) -> pd.Series:
    """From 1 in order of time, so that later days change no number. A normal hour has none."""
    starts = times[flagged].diff() != HOUR
    return starts.cumsum().reindex(times.index).astype("Int64")


def ranked_events(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each event of an anomaly table, worst first.

    Its severity is the sum of its hours' scores. Its kind, `price` and `expected` are its worst hour's.
    """
    hours = table.dropna(subset="event").reset_index(drop=True)
    events = hours.groupby("event")
    by_price = hours["score"].where(hours["kind"] != "other", hours["score"] - hours["score"].max())
    worst = hours.loc[by_price.groupby(hours["event"]).idxmax()].set_index("event")
    ranked = pd.DataFrame(
        {
            "start": events["time"].min(),
            "hours": events.size(),
            "kind": worst["kind"],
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
