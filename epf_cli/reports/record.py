"""The live record, for the morning page and for `epf status`."""

from typing import Any

from epf_cli.evaluation.live import RECORD_DAYS, Record
from epf_cli.reports.report import Block, Table, Text


def record_blocks(record: Record | None, unit: str) -> list[Block]:
    if record is None:
        return [Text(f"No forecast was issued for the last {RECORD_DAYS} days that have prices.")]
    overall, by_lead = record.overall, record.by_lead_day
    rows = by_lead[["lead_day", "mae", "naive_mae", "coverage_80"]].set_axis(
        ["lead day", "mean error", "naive's", "in 80% band"], axis="columns"
    )
    return [
        Text(
            f"On {record.days} of the last {RECORD_DAYS} days, as issued, {record.model} was off by "
            f"{overall['mae']:.1f} {unit} on average: {overall['rmae']:.2f} times the error of naive, the "
            f"same hour last week. The 80% band held {overall['coverage_80']:.0%} of prices."
        ),
        Table("", rows, {"mean error": ".1f", "naive's": ".1f", "in 80% band": ".0%"}),
    ]


def record_summary(record: Record | None) -> dict[str, Any] | None:
    if record is None:
        return None
    return {"days": record.days, **record.overall, "by_lead_day": record.by_lead_day, "drift": record.drift}
