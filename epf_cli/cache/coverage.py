"""How complete the data is: what each source has brought, how far it lags, and each column's gaps."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.catalogue import Kind, kind_of, unit_and_range
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, due_end
from epf_cli.market import clock

_COLUMNS = ["input", "source", "first", "until", "hours_behind"]
_OUTLOOK_EVERY = timedelta(days=1)


def coverage(store: Store, data: MarketData, known: View) -> pd.DataFrame:
    """A row for each kind of input from each source, as far as the view shows it and believes it.

    `until` is the end of the newest interval or, for outlooks, the newest issue time. `hours_behind` counts
    from what should have been published when the view was issued.
    """
    assert data.stored
    rows = []
    for name in known.columns:
        for source, held in data.stored.hours_by_source(name).items():
            if len(hours := held[np.isfinite(known.at(name, held))]):
                span = clock.hour_start(hours[0]), clock.hour_start(hours[-1] + 1)
                rows.append(
                    (kind_of(name).value, source, *span, max(due_end(known, name) - hours[-1] - 1, 0))
                )
    by_kind = pd.DataFrame(rows, columns=_COLUMNS).groupby(_COLUMNS[:2], as_index=False)
    rows = by_kind.agg({"first": "min", "until": "max", "hours_behind": "min"}).to_numpy().tolist()
    order = [kind.value for kind in Kind]
    rows.sort(key=lambda row: order.index(row[0]))
    return pd.DataFrame([*rows, *_outlook_rows(store, known.issued)], columns=_COLUMNS)


def _outlook_rows(store: Store, now: datetime) -> Iterator[tuple[str, str, datetime, datetime, int]]:
    for source in sorted({path.parent.parent.name for path in store.outlook_paths()}):
        issued = store.outlook_issues(source)
        if len(issued := issued[issued <= now]):
            behind = max((now - issued[-1] - _OUTLOOK_EVERY) // clock.HOUR, 0)
            yield "outlooks issued", source, issued[0], issued[-1], behind


def quality(table: pd.DataFrame, data: MarketData) -> pd.DataFrame:
    """A row a column: its span, its gaps within that span, its constant days and implausible hours."""
    market = data.market
    days = clock.market_days(table.index, market.timezone)
    by_day = table.groupby(days)
    constant_days = ((by_day.max() == by_day.min()) & by_day.count().ge(by_day.size(), axis="index")).sum()
    hours_per_row = (table.index[1] - table.index[0]) / clock.HOUR if len(table) > 1 else 1
    rows = []
    for name, column in table.items():
        unit, _, _ = unit_and_range(name, market.currency)
        present = np.flatnonzero(column.notna())
        if not len(present):
            continue
        gaps = np.diff(present) - 1
        rows.append(
            {
                "column": name,
                "unit": unit,
                "first": table.index[present[0]],
                "last": table.index[present[-1]],
                "values": len(present),
                "missing": int(gaps.sum()),
                "gaps": int(np.count_nonzero(gaps)),
                "longest_gap_hours": float(gaps.max(initial=0) * hours_per_row),
                "constant_days": 0 if kind_of(name) is Kind.FUEL else int(constant_days[name]),
                "implausible": sum(doubt.end - doubt.start for doubt in data.doubts(name)),
            }
        )
    return pd.DataFrame(rows)
