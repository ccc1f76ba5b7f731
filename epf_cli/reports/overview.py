"""One page for a run of several markets, which leads to each market's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pandas as pd

from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.morning import Morning, without_commands
from epf_cli.reports.report import Chart, Table, percent, short_day

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# More lines than this cannot be told apart.
_MOST_LINES = 8


@dataclass(frozen=True)
class Headline:
    """What the overview shows of a market. Unlike a `Morning`, it can pass between processes."""

    market: Market
    issued: datetime
    live: bool
    page: Path
    first_day: dict[str, Any]
    spike_level: float
    prices: pd.Series
    problems: tuple[str, ...]
    news: tuple[str, ...]
    """The decision and the alerts."""

    @classmethod
    def of(cls, morning: Morning) -> "Headline":
        assert morning.page is not None
        return cls(
            morning.market,
            morning.forecast.known.issued,
            morning.live,
            morning.page,
            morning.days.iloc[0].to_dict(),
            morning.spike_level,
            morning.forecast.table.set_index("time")["forecast"],
            tuple(morning.problems),
            (*morning.verdicts, *(f"Alert. {line}" for line in morning.alert_lines)),
        )


def write_overview(headlines: Sequence[Headline], failures: Mapping[str, str], path: Path) -> None:
    """`failures` are messages by market. All pages must lie in or under the folder of `path`."""
    from epf_cli.reports.page import write_template

    timezone = headlines[0].market.timezone if headlines else "UTC"
    links = {each.market.name: quote(each.page.relative_to(path.parent).as_posix()) for each in headlines}
    issued = min((each.issued for each in headlines), default=clock.now())
    charted = [each for each in headlines if each.market.currency == headlines[0].market.currency]
    context = {
        "title": "Day-ahead prices",
        "live": all(each.live for each in headlines),
        "issued": clock.local(issued, timezone),
        "day_ends": clock.day_start(clock.market_day(issued, timezone) + clock.DAY, timezone),
        "failures": failures,
        "headlines": headlines,
        "links": links,
        "tables": _tables(headlines, links),
        "chart": Chart("Forecasts", partial(_chart, charted[:_MOST_LINES], timezone)) if charted else None,
        "day": short_day,
        "without_commands": without_commands,
    }
    write_template("overview.html", context, path, timezone)


def _tables(headlines: Sequence[Headline], links: Mapping[str, str]) -> list[Table]:
    """One for each first day and unit, so that a table's figures can be compared."""
    groups: dict[tuple[Any, str], list[Headline]] = {}
    for each in headlines:
        groups.setdefault((each.first_day["day"], each.market.price_unit), []).append(each)
    formats = {"base": "z.1f", "peak": "z.1f", "low": "z.0f", "high": "z.0f", "above": "z.0f"}
    return [
        Table(
            f"{short_day(day)}, {unit}",
            pd.DataFrame(map(_row, group)),
            formats,
            links=[links[each.market.name] for each in group],
        )
        for (day, unit), group in groups.items()
    ]


def _row(headline: Headline) -> dict[str, Any]:
    day = headline.first_day
    return {
        "market": headline.market.name,
        **{name: day[name] for name in ("base", "peak", "low", "high")},
        "< 0": percent(day["chance_negative"]),
        "spike": percent(day["chance_spike"]),
        "above": headline.spike_level,
    }


def _chart(headlines: Sequence[Headline], timezone: str) -> "Figure":
    from epf_cli.reports import plots

    hourly = {each.market.name: each.prices.resample("h").mean() for each in headlines}
    return plots.timeline(pd.DataFrame(hourly), headlines[0].market.price_unit, timezone)
