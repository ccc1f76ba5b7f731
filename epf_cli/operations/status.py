"""What the cache holds for a market, and whether the daily routine is in good health."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from epf_cli.cache.coverage import coverage
from epf_cli.cache.prepared import zone_data
from epf_cli.cache.store import Store
from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.view import View, arrived, vendor_names, vendor_runs
from epf_cli.errors import EpfError
from epf_cli.evaluation.live import live_record
from epf_cli.forecasting.archive import archive_index
from epf_cli.forecasting.doubts import recent_doubts
from epf_cli.market import clock
from epf_cli.models.table import DEFAULT_MODEL
from epf_cli.operations.journal import Journal, log_path
from epf_cli.reports.status import Status, late_inputs

# A day, and room for a clock change and for a wait.
_RUN_OVERDUE = timedelta(hours=26)


def status(store: Store, online: bool = False, sources: Sequence[str] = ()) -> Status:
    """Changes nothing. If `online`, these sources, or the default ones, are each sent one request."""
    journal, issued, record = Journal.of(store), archive_index(store), None
    data, now = zone_data(store), clock.now()
    known = arrived(data, now)
    held, vendor_doubts = _with_vendors(coverage(store, data, known), known)
    if data.price_days and issued:
        record = live_record(store, data, known, journal.model or _usual_model(issued))
    doubts = doubt_sentences(recent_doubts(known), store.market)
    warnings = [*doubts, *vendor_doubts, *late_inputs(held), *(record.drift if record else ())]
    last_run = None
    if journal.ended:
        last_run = journal.model_dump(include={"ended", "exit_code", "problems", "page"})
        last_run["log"] = log_path(store)
        if journal.exit_code in (1, 2):
            warnings.append("The last run failed.")
        if now - journal.ended > _RUN_OVERDUE:
            warnings.append(f"No run has ended for {(now - journal.ended) // clock.HOUR} hours.")
    probes = []
    if online:
        from epf_cli.operations.intake import sources_for
        from epf_cli.sources.services.probing import probe

        probes = [asdict(found) for found in probe(store, sources_for(store.market, sources))]
    earnings = None
    if data.price_days and any((store.path / name).exists() for name in ("book", "bids")):
        from epf_cli.operations.assets import booked_earnings  # SciPy's solver is slow to load.

        try:
            earnings = booked_earnings(store, known)
        except EpfError as error:
            warnings.append(f"The assets' earnings are missing. {error}")
    return Status(known, store.cache.path, held, len(issued), last_run, record, earnings, probes, warnings)


def _with_vendors(held: pd.DataFrame, known: View) -> tuple[pd.DataFrame, list[str]]:
    """Adds a row for each vendor's credible forecasts, and says why a newest one was set aside."""
    rows, doubts = held.to_numpy().tolist(), []
    for name in sorted(vendor_names(known)):
        runs = vendor_runs(known, name)
        doubts += [run.warning(name, known.market.timezone) for run in runs[-1:] if run.doubt]
        if issued := [run.issued for run in runs if np.isfinite(run.quarters).any()]:
            behind = max((known.issued - issued[-1] - clock.DAY) // clock.HOUR, 0)
            rows.append([f"forecasts that {name} issued", "import", issued[0], issued[-1], behind])
    return pd.DataFrame(rows, columns=held.columns), doubts


def _usual_model(issued: list[tuple[datetime, str]]) -> str:
    return DEFAULT_MODEL if any(model == DEFAULT_MODEL for _, model in issued) else issued[-1][1]
