"""What `prepare --diagnose` adds to its report."""

from dataclasses import asdict, replace

from epf_cli.evaluation.diagnosis import Diagnosis
from epf_cli.market import clock
from epf_cli.reports.report import Block, Report, Table, Text

_HEADINGS = {
    "adf": "ADF",
    "adf_p": "ADF p",
    "kpss": "KPSS",
    "kpss_p": "KPSS p",
    "heaviest_column": "heaviest column",
}
_FORMATS = {"ADF p": ".3f", "KPSS p": ".3f", "variance": ".1%", "cumulative": ".1%"}


def with_diagnosis(report: Report, diagnosis: Diagnosis, timezone: str) -> Report:
    span = f"the {diagnosis.hours:,} hours before {clock.describe(diagnosis.end, timezone)}"
    blocks: list[Block] = [
        Table(
            f"Stationarity of the price in {span}", diagnosis.stationarity.rename(columns=_HEADINGS), _FORMATS
        ),
        Text(
            "raw is before, and stationary after, removing the trend and the daily and weekly cycle. "
            "A stationary series has an ADF p under 0.05 and a KPSS p over it. KPSS p is cut to 0.01 to 0.1."
        ),
    ]
    if diagnosis.weather_columns:
        kept, columns = len(diagnosis.components), len(diagnosis.weather_columns)
        title = f"Weather components kept: {kept}, from {columns} columns"
        blocks.append(Table(title, diagnosis.components.rename(columns=_HEADINGS), _FORMATS))
    else:
        blocks.append(Text("No weather components: the last week of prices has no weather."))
    summary = report.summary | {"diagnosis": asdict(diagnosis)}
    return replace(report, blocks=report.blocks + blocks, summary=summary)
