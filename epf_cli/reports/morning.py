"""The morning's findings for one market: as a page, in the terminal and as JSON."""

import re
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
from epf_cli.forecasting.doubts import neighbour_warnings
from epf_cli.forecasting.issue import Forecast
from epf_cli.market import clock
from epf_cli.market.auction import in_peak_hours
from epf_cli.market.zones import Market
from epf_cli.models.table import ModelChoice
from epf_cli.reports.combination import combination_lines
from epf_cli.reports.forecast import daily_summary, fan_chart, forecast_report
from epf_cli.reports.report import Block, Chart, Report, Text, percent, short_day
from epf_cli.reports.settlement import earnings_blocks, earnings_summary
from epf_cli.reports.status import inputs_table, is_late, late_inputs, record_blocks, record_summary
from epf_cli.reports.tuned import with_saved_settings

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from epf_cli.dispatch.earnings import Earnings
    from epf_cli.dispatch.planning import AssetPlan
    from epf_cli.dispatch.state import SettledDay

_POWER_COLOURS = {"demand": "#52606d", "wind": "#1a9c8b", "solar": "#e8a317"}
_STORIES_TOLD = 3
# A remark in brackets, or a whole sentence after the first, that names a command or an option.
_COMMAND = re.compile(r" \(epf [^)]*\)|(?<=\. )(?:(?!\. ).)*(?<!\S)(?:epf |--)[a-z].*?(?:\. |$)")


@dataclass
class Morning:
    """A part that is None could not be had, and `problems` says why."""

    forecast: Forecast
    choice: ModelChoice
    live: bool
    problems: list[str]
    """Anything here makes the exit code 3."""
    lesser: list[str]
    """Those of the problems that do not make the bids unsafe."""
    notes: list[str] = field(default_factory=list)
    label: str = ""
    alerts: list[dict[str, Any]] = field(default_factory=list)
    plans: "Sequence[AssetPlan]" = ()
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

    @property
    def spike_level(self) -> float:
        return float(self.of_forecast.summary["spike_level"])

    @property
    def tomorrow(self) -> date:
        return clock.market_day(self.forecast.known.issued, self.market.timezone) + clock.DAY

    @cached_property
    def days(self) -> pd.DataFrame:
        """A row a day. Its lowest and highest price are those of whole hours."""
        table, timezone = self.forecast.table, self.market.timezone
        hourly = table.groupby(table["time"].dt.floor("h"))[["forecast", "q10", "q90"]].mean().reset_index()
        extremes = daily_summary(hourly, timezone)[["low", "low_at", "high", "high_at"]]
        days = self.of_forecast.summary["days"].drop(columns=["q10", "q90"])
        return days.assign(
            **extremes, hours=hourly.groupby(clock.market_days(hourly["time"], timezone)).size().to_numpy()
        )

    @cached_property
    def of_forecast(self) -> Report:
        return with_saved_settings(forecast_report(self.forecast), self.choice.members, [self.forecast.known])

    @property
    def summary(self) -> dict[str, Any]:
        return self.of_forecast.summary | {
            "live": self.live,
            "page": self.page,
            "days": self.days,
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
    def has_results(self) -> bool:
        """Whether tomorrow's auction has been settled."""
        return "nomination" in self.files

    @property
    def verdicts(self) -> list[str]:
        """What was traded for tomorrow, if the results are out, and what the next auction may bring."""
        reports = [self.settlement if self.has_results else None, self.schedule]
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
    power, (unsafe, lesser) = _expected_power(morning), _warnings(morning)
    context = {
        "title": f"{market.name} day-ahead prices",
        "morning": morning,
        "unit": market.price_unit,
        "issued": clock.local(known.issued, timezone),
        "day_ends": clock.day_start(morning.tomorrow, timezone),
        "unsafe": [line.partition(". ") for line in unsafe],
        "lesser": lesser,
        "basis": morning.forecast.table["basis"].iloc[0],
        "tuned": any(one.chosen_on_prices_before for one in morning.choice.as_of(known).members),
        "combination": combination_lines(morning.forecast),
        **_headline_prices(morning),
        **_assets(morning),
        "fan": Chart("", partial(fan_chart, morning.forecast)),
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
        else inputs_table(inputs.drop(columns="first"), known, "%a %d %b %H:%M"),
        "late_rows": [] if inputs is None else list(np.flatnonzero(is_late(inputs))),
        # Later runs replace these files, so a page in the archive does not lead to them.
        "files": {
            name: quote(file.name) for name, file in morning.files.items() if file.parent == path.parent
        },
        "earnings": earnings_blocks(morning.earnings, market.currency),
        "overview": _link(path, morning.overview) if morning.overview else "",
        "day": short_day,
        "hour": partial(_hour, timezone=timezone),
        "percent": percent,
    }
    write_template("morning.html", context, path, timezone, shares_script)


def _warnings(morning: Morning) -> tuple[list[str], list[str]]:
    """What makes the bids unsafe, and the lesser warnings with the neighbours' last."""
    known, models = morning.forecast.known, [member.history.model for member in morning.forecast.members]
    abroad = dict.fromkeys(line for model in models for line in neighbour_warnings(known, model))
    unsafe = [
        without_commands(line) if line in morning.of_forecast.stale else line
        for line in dict.fromkeys([*morning.unknown_states, *morning.problems])
        if line not in morning.lesser and line not in abroad
    ]
    late = [] if morning.inputs is None else late_inputs(morning.inputs, however_old=True)
    return unsafe, list(map(without_commands, [*morning.lesser, *late, *morning.notes, *abroad]))


def without_commands(line: str) -> str:
    """The page is read by people who have no shell. The terminal and the log have the whole line.

    >>> without_commands("It is flat (epf vouch lists 2 more). If it is right: epf vouch price")
    'It is flat.'
    """
    return _COMMAND.sub("", line).strip()


def _assets(morning: Morning) -> dict[str, Any]:
    """The first screen's `cards`, each asset's section, and what is said of the assets together."""
    if not (morning.plans or morning.settled):
        return {"cards": [], "assets": {}, "together": []}
    from epf_cli.reports import morning_assets  # SciPy's solver is slow to load.

    plans = {plan.asset.name: plan for plan in morning.plans}
    settled = {day.asset.name: day for day in morning.settled}
    if morning.has_results:
        cards = list(map(morning_assets.result_card, morning.settled))
    else:
        cards = list(map(morning_assets.offer_card, morning.plans))
    sections = {
        name: morning_assets.asset_section(plans.get(name), settled.get(name), morning.has_results)
        for name in plans | settled
    }
    return {"cards": cards, "assets": sections, "together": morning_assets.together(morning.schedule, plans)}


def _link(page: Path, file: Path) -> str:
    """To a file beside the page or in a folder above it. A copy of the page elsewhere has no links."""
    if file.parent not in page.parents:
        return ""
    return "../" * page.parents.index(file.parent) + quote(file.name)


def _hour(start: datetime, timezone: str) -> str:
    """With its zone, if the clock shows it twice."""
    wall = clock.local(pd.Timestamp(start).to_pydatetime(), timezone)
    repeated = wall.replace(fold=0).utcoffset() != wall.replace(fold=1).utcoffset()
    return f"{wall:%H:%M %Z}" if repeated else f"{wall:%H:%M}"


def _headline_prices(morning: Morning) -> dict[str, Any]:
    """The forecast's `first` day that can be bid for, what was `paid` before, and the auction's `result`."""
    known, days, timezone = morning.forecast.known, morning.days, morning.market.timezone
    hours = np.arange(known.slots(-len(days), 1)[0, 0], known.start)
    past = pd.Series(known.at("price", hours), clock.times_of(hours))
    day_before = known.first_day - clock.DAY
    last = past[clock.day_start(day_before, timezone) :]
    paid = {"day": day_before, "base": last.mean(), "peak": last[in_peak_hours(last.index, timezone)].mean()}
    if morning.has_results:
        paid |= {"low": last.min(), "low_at": last.idxmin(), "high": last.max(), "high_at": last.idxmax()}
    # When prices are overdue, the forecast starts with days whose auctions are over.
    first = days.iloc[min(days["day"].searchsorted(morning.tomorrow), len(days) - 1)]
    week = morning.forecast.table["mean"].mean()
    return {"first": first, "paid": paid, "week": week, "week_step": week - past.mean()}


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
