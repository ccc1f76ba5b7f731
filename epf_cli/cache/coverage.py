"""What each source has brought, and how far it lags."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.catalogue import Kind, kind_of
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
