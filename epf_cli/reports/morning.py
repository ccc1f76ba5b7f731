"""The morning's findings for one market: as a page, in the terminal and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from epf_cli.anomalies.names import POWER, Method
from epf_cli.evaluation.live import Record
from epf_cli.explanation import wording
from epf_cli.explanation.anomalies import Story
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import Chances
from epf_cli.market import clock
from epf_cli.market.blocks import in_peak_hours
from epf_cli.market.zones import Market
from epf_cli.models.table import ModelChoice
from epf_cli.reports.forecast import daily_summary, day_table, fan_chart, forecast_report
from epf_cli.reports.inputs import inputs_table, is_late
from epf_cli.reports.record import record_blocks, record_summary
from epf_cli.reports.report import Block, Chart, Report, Text, percent, short_day
from epf_cli.reports.settlement import earnings_blocks, earnings_summary
from epf_cli.reports.tuned import with_saved_settings

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from epf_cli.dispatch.earnings import Earnings
    from epf_cli.dispatch.planning import Plan
    from epf_cli.dispatch.state import SettledDay

_POWER_COLOURS = {"demand": "#52606d", "wind": "#1a9c8b", "solar": "#e8a317"}
_STORIES_TOLD = 3


@dataclass
class Morning:
    """A part that is None could not be had, and `problems` says why."""

    forecast: Forecast
    choice: ModelChoice
    live: bool
    chances: Chances
    spike_level: float
    problems: list[str]
    """Anything here makes the exit code 3."""
    notes: list[str] = field(default_factory=list)
    label: str = ""
    alerts: list[dict[str, Any]] = field(default_factory=list)
    plans: "Sequence[Plan]" = ()
    settled: "Sequence[SettledDay]" = ()
    """What `schedule` and `settlement` tell of."""
    schedule: Report | None = None
    """Of the market's assets. Its first block is the verdict."""
    unknown_states: list[str] = field(default_factory=list)
    """How to give each state that is unknown. The page starts with these."""
    settlement: Report | None = None
    """Of tomorrow once its results are out, and until then of today. Its first block is the verdict."""
    earnings: "Earnings | None" = None
    files: dict[str, Path] = field(default_factory=dict)
    """Those of `schedule`, `bids`, `hand-in` and `nomination` that there are."""
    drivers: pd.DataFrame | None = None
    changes: list[Block] | None = None
    checked_from: date | None = None
    stories: list[Story] = field(default_factory=list)
    """The anomalies since `checked_from` that are news."""
    scored: bool = False
    record: Record | None = None
    """None although `scored` if no forecast was issued for its days."""
    inputs: pd.DataFrame | None = None
    credits: dict[str, str] = field(default_factory=dict)
    page: Path | None = None
    overview: Path | None = None
    """The page of all the run's markets, if it has several."""

    @property
    def market(self) -> Market:
        return self.forecast.known.market

    @cached_property
    def days(self) -> pd.DataFrame:
        """A row a day. Its lowest and highest price are those of whole hours."""
        table, timezone = self.forecast.table, self.market.timezone
        hourly = table.groupby(table["time"].dt.floor("h"))[["forecast", "q10", "q90"]].mean().reset_index()
        extremes = daily_summary(hourly, timezone)[["low", "low_at", "high", "high_at"]]
        days = day_table(self.forecast, self.spike_level, self.chances).drop(columns=["q10", "q90"])
        return days.assign(
            **extremes, hours=hourly.groupby(clock.market_days(hourly["time"], timezone)).size().to_numpy()
        )

    @cached_property
    def of_forecast(self) -> Report:
        return with_saved_settings(forecast_report(self.forecast), [self.choice], [self.forecast.known])

    @property
    def summary(self) -> dict[str, Any]:
        return self.of_forecast.summary | {
            "live": self.live,
            "page": self.page,
            "days": self.days,
            "spike_level": self.spike_level,
            "alerts": self.alerts,
            "schedule": self.schedule and self.schedule.summary,
            "settlement": self.settlement and self.settlement.summary,
            "earnings": earnings_summary(self.earnings),
            "anomalies": [
                {name: getattr(story, name) for name in ("start", "hours", "kind", "price", "first_driver")}
                for story in self.stories
            ],
            "record": record_summary(self.record),
            "notes": self.notes,
            "stale": self.problems,
        }

    @property
    def verdicts(self) -> list[str]:
        """What was traded for tomorrow, if the results are out, and what the next auction may bring."""
        reports = [self.settlement if "nomination" in self.files else None, self.schedule]
        return [block.text for report in reports if report and isinstance(block := report.blocks[0], Text)]

    @property
    def alert_lines(self) -> list[str]:
        """One for each rule that fired, with all its days."""
        days: dict[str, list[str]] = {}
        for alert in self.alerts:
            what = f"{alert['name']}: prices" if alert["name"] else "Prices"
            day = f"{short_day(alert['day'])} ({percent(alert['chance'])})"
            days.setdefault(f"{what} {alert['condition']}", []).append(day)
        return [f"{what} on {wording.listed(when)}." for what, when in days.items()]


def morning_report(morning: Morning) -> Report:
    """For the terminal."""
    report = morning.of_forecast
    lines = [
        *morning.verdicts,
        *(line for line in morning.unknown_states if line not in morning.problems),
        *(f"Alert. {line}" for line in morning.alert_lines),
        *(f"New anomaly: {wording.heading(story, morning.market)}." for story in morning.stories),
        *morning.notes,
        f"The page is {morning.page}",
    ]
    return replace(report, blocks=[*report.blocks, Text(""), *map(Text, lines)])


def write_morning(morning: Morning, path: Path, shares_script: bool = False) -> None:
    from epf_cli.reports.page import write_template

    market, known = morning.market, morning.forecast.known
    timezone, stories, inputs = market.timezone, morning.stories, morning.inputs
    power = _expected_power(morning)
    context = {
        "title": f"{market.name} day-ahead prices",
        "morning": morning,
        "unit": market.price_unit,
        "issued": clock.local(known.issued, timezone),
        "day_ends": clock.day_start(clock.market_day(known.issued, timezone) + clock.DAY, timezone),
        "tiles": _tiles(morning),
        "fan": Chart("", partial(_fan_with_runs, morning)),
        "days": morning.days.to_dict("records"),
        "changes": morning.changes,
        "power": None if power is None else Chart("", partial(_power_chart, power, timezone)),
        "stories": [
            (wording.heading(story, market), wording.account(story, Method.COMBINED, market).splitlines())
            for story in stories[:_STORIES_TOLD]
        ],
        "other_stories": [wording.heading(story, market) for story in stories[_STORIES_TOLD:]],
        "record": record_blocks(morning.record, market.price_unit),
        "inputs": None
        if inputs is None
        else inputs_table("", inputs.drop(columns="first"), "%a %d %b %H:%M"),
        "late_rows": [] if inputs is None else list(np.flatnonzero(is_late(inputs))),
        "behind": [] if inputs is None else _behind(inputs),
        "files": {name: file.name for name, file in morning.files.items() if file.parent == path.parent},
        "problems": [line for line in morning.problems if line not in morning.unknown_states],
        "earnings": earnings_blocks(morning.earnings, market.currency),
        "overview": _way_up(path, morning.overview),
        "day": short_day,
        "hour": partial(_hour, timezone=timezone),
        "percent": percent,
    }
    write_template("morning.html", context, path, timezone, shares_script)


def _way_up(page: Path, overview: Path | None) -> str:
    """A link to the overview, if it lies in a folder above the page."""
    if overview is None or overview.parent not in page.parents:
        return ""
    return "../" * page.parents.index(overview.parent) + quote(overview.name)


def _behind(inputs: pd.DataFrame) -> list[str]:
    """The inputs that are late in all their sources, also those that the forecast has done without."""
    freshest = inputs.sort_values("hours_behind", kind="stable").drop_duplicates("input").sort_index()
    table = inputs_table("", freshest[is_late(freshest)], "").rows
    return [f"{name} ({state})" for name, state in zip(table["input"], table["state"], strict=True)]


def _hour(start: datetime, timezone: str) -> str:
    """With its zone, if the clock shows it twice."""
    wall = clock.local(pd.Timestamp(start).to_pydatetime(), timezone)
    repeated = wall.replace(fold=0).utcoffset() != wall.replace(fold=1).utcoffset()
    return f"{wall:%H:%M}{f' {wall:%Z}' * repeated}"


def _tiles(morning: Morning) -> list[tuple[str, float, float, str]]:
    """The headline figures: a name, a value, its step from what was last paid, and when that was."""
    known, count, first = morning.forecast.known, len(morning.days), morning.days.iloc[0]
    hours = np.arange(known.slots(-count, 1)[0, 0], known.start)
    past = pd.Series(known.at("price", hours), clock.times_of(hours))
    timezone, day_before = morning.market.timezone, known.first_day - clock.DAY
    last = past[clock.day_start(day_before, timezone) :]
    paid = {"base": last.mean(), "peak": last[in_peak_hours(last.index, timezone)].mean()}
    tiles = [
        (block.capitalize(), first[block], first[block] - price, short_day(day_before))
        for block, price in paid.items()
    ]
    mean = morning.forecast.table["mean"].mean()
    whole = (f"All {count} days, base", mean, mean - past.mean(), f"the {count} days before")
    return tiles + [whole] * (count > 1)


def _fan_with_runs(morning: Morning) -> "Figure":
    from epf_cli.reports import plots

    plot = fan_chart(morning.forecast)
    assets = morning.schedule.summary["assets"] if morning.schedule else []
    runs = [
        run
        for asset in assets
        if asset["kind"] != "battery"
        for run in asset["runs"][["start", "end"]].to_numpy()
    ]
    strip = {"type": "rect", "yref": "paper", "y0": 0, "y1": 0.025, "fillcolor": plots.GREEN, "line_width": 0}
    for number, run in enumerate(runs):
        start, end = plots.position(run)
        plot.add_shape(x0=start, x1=end, name="a unit runs", showlegend=not number, **strip)
    return plot


def _expected_power(morning: Morning) -> pd.DataFrame | None:
    """[hour, (`value` or `normal`, driver)] in GW."""
    if morning.drivers is None:
        return None
    rows = morning.drivers[morning.drivers["driver"].isin(POWER) & (morning.drivers["time"].dt.minute == 0)]
    return (
        rows.pivot(index="time", columns="driver", values=["value", "normal"]) / 1000 if len(rows) else None
    )


def _power_chart(power: pd.DataFrame, timezone: str) -> "Figure":
    from epf_cli.reports import plots

    plot, labels = plots.figure("GW", height=270), []
    for name, colour in _POWER_COLOURS.items():
        if name in power["value"]:
            values, normal = power["value", name], power["normal", name]
            plot.add_scatter(
                name=name, legendgroup=name, line={"color": colour, "width": 1.8}, **plots.steps(values)
            )
            faint = {"line": {"color": colour, "width": 1}, "opacity": 0.45, "showlegend": False}
            plot.add_scatter(legendgroup=name, **faint, **plots.steps(normal))
            labels.append(plots.labelled(values, name, "GW") + normal.map(" (normal {:z.1f})".format))
    return plots.along_time(plot, labels, timezone).update_layout(showlegend=True, yaxis_rangemode="tozero")
