"""The anomalies of a span, as events."""

from functools import partial
from typing import Any

import pandas as pd

from epf_cli.anomalies.detection import Detection
from epf_cli.anomalies.expectation import LEAST_DAYS
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.explanation.anomalies import Selection, explain_anomalies
from epf_cli.market import clock
from epf_cli.reports.explanation import EVENT_LIST, EVENTS_TOLD, START_FORMAT, event_links, story_blocks
from epf_cli.reports.explanation_charts import KIND_COLOURS, price_chart
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted


def detection_report(
    detection: Detection, data: MarketData, store: Store | None = None, with_r2: bool = True
) -> Report:
    """With a `store` it is for a page, and adds what takes longer: the worst events' accounts, and SHAP."""
    market = data.market
    hours, anomalies, events = detection.hours, detection.anomalies, detection.events
    first, last = clock.market_days(hours["time"].iloc[[0, -1]], market.timezone).date
    kinds = {kind: int((anomalies["kind"] == kind).sum()) for kind in KIND_COLOURS}
    summary: dict[str, Any] = {
        "market": market.name,
        "method": detection.method,
        "unit": market.price_unit,
        "from": first,
        "to": last,
        "hours": len(hours),
        "unjudged_hours": detection.unjudged,
        "anomalies": len(anomalies),
        "kinds": kinds,
        "provisional": int(anomalies["provisional"].sum()),
        "events": events,
    }
    found = f"No anomalies in the {counted(len(hours), 'hour')} from {first} to {last}."
    if len(anomalies):
        of_kind = events["kind"].value_counts().reindex(list(KIND_COLOURS), fill_value=0).to_dict()
        found = (
            f"{len(anomalies):,} of the {counted(len(hours), 'hour')} from {first} to {last} stand out "
            f"({len(anomalies) / len(hours):.1%}), in {counted(len(events), 'event')}: "
            f"{counted(of_kind['spike'], 'spike')}, {counted(of_kind['drop'], 'drop')} "
            f"and {of_kind['other']:,} other. "
            f"Counted in hours, that is {kinds['spike']:,}, {kinds['drop']:,} and {kinds['other']:,}."
        )
    blocks: list[Block] = [Text(found)]
    if detection.unjudged and not detection.paper:
        blocks.append(
            Text(
                f"Not judged: {counted(detection.unjudged, 'hour')} with under {LEAST_DAYS} days of history."
            )
        )
    series = hours.set_index("time")[["price", "expected"]]
    blocks.append(Chart("Prices and anomalies", partial(price_chart, series, anomalies, market)))
    if len(events):
        blocks.append(_event_table(events))
    explanation = None
    if store and len(events):
        # The paper's results take the SHAP values of all anomalies.
        selection = Selection(top=None if detection.paper else EVENTS_TOLD)
        explanation = explain_anomalies(store, data, anomalies, selection, detection.paper)
    if detection.paper:
        from epf_cli.reports.paper import gap_notes, paper_results

        more, results = paper_results(
            detection.paper, explanation.drivers if explanation else None, market, with_r2
        )
        blocks[1:1] = gap_notes(detection.paper)
        blocks, summary = blocks + more, summary | results
    if explanation:
        blocks += story_blocks(explanation, data, len(events), page_only=True)
    return Report(f"Anomalies of {market.name}, {market.price_unit} ({detection.method})", blocks, summary)


def _event_table(events: pd.DataFrame) -> Table:
    rows = events[["event", "start", "hours", "name", "price", "expected", "severity", "reason"]]
    rows = rows.assign(reason=rows["reason"].where(~events["provisional"], rows["reason"] + " (provisional)"))
    return Table(
        "Events, worst first, with the price of their worst hour",
        rows.rename(columns={"name": "what"}),
        {"event": "d", "start": START_FORMAT, "price": "z.0f", "expected": "z.0f", "severity": ".1f"},
        anchor=EVENT_LIST,
        links=event_links(events),
    )
