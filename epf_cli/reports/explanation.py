"""Why each event happened."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from epf_cli.anomalies.names import BASELINE, CALENDAR, UNEXPLAINED, Method
from epf_cli.data.dataset import MarketData
from epf_cli.explanation import wording
from epf_cli.explanation.anomalies import DriverMean, Explanation, Story
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.reports.explanation_charts import price_chart, waterfall
from epf_cli.reports.report import ON_THE_PAGE, Block, Chart, Report, Section, Sections, Table, Text, counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

START_FORMAT = "%a %Y-%m-%d %H:%M"
EVENT_LIST = "events"
"""The anchor of a page's list of events."""
EVENTS_TOLD = 40
"""Each account adds two charts to a page, and a few dozen are as many as anyone reads."""

_NOTES = {
    Method.COMBINED: (
        "Figures are means over the hours named. The baseline is the mean price of a normal week, and the "
        "calendar adds what is usual for the hour and the kind of day. Every other driver counts by how far "
        "it was from normal for the season; fuel, from its mean of four weeks. Wind, solar and demand are "
        "the day-ahead forecasts where there are any, since the auction cleared on those. "
        f"The model is fitted on the weeks before each day, and cannot see {wording.BLIND_SPOTS}."
    ),
    Method.PAPER: (
        "Figures are means over an event's hours, from a forest that was fitted on four in five of the "
        "span's hours, so the unexplained share is too low. Dispatchable generation follows the price, and "
        "its contribution is no cause. As in the paper, values stand beside their mean over all hours that "
        f"are no anomaly. The model cannot see neighbouring markets, {wording.BLIND_SPOTS}."
    ),
}


def explanation_report(explanation: Explanation, data: MarketData, with_r2: bool = True) -> Report:
    market, stories, method, day = data.market, explanation.stories, explanation.method, explanation.day
    summary: dict[str, Any] = {
        "market": market.name,
        "method": method,
        "unit": market.price_unit,
        "changed_hours": explanation.changed_hours,
        "events": [_summary(story, method, market) for story in stories],
    }
    title = f"Why prices in {market.name} stood out, {market.price_unit}"
    blocks: list[Block] = []
    if explanation.changed_hours:
        blocks.append(
            Text(
                f"The data of {counted(explanation.changed_hours, 'hour')} has changed since the table was "
                "written. The drivers are those of the data as it is now."
            )
        )
    if day:
        summary |= {"day": _summary(day, method, market), "doubts": explanation.doubts}
        blocks += map(Text, explanation.doubts)
        title = (
            f"Prices in {market.name} on {clock.market_day(day.start, market.timezone)}, {market.price_unit}"
        )
        blocks += [
            Text(
                f"The day has {counted(len(stories), 'event')}."
                if stories
                else "No hour of the day stands out."
            ),
            Chart("", partial(_day_chart, explanation, market)),
        ]
    elif stories:
        blocks += [
            Text(f"{counted(len(stories), 'event')}, worst first."),
            Chart("Prices and events", partial(_events_chart, explanation.hours, data, 7)),
        ]
    else:
        blocks.append(Text("None of the table's hours is an anomaly."))
    if len(stories) > 1:
        blocks.append(_overview(stories))
    if explanation.paper:
        from epf_cli.reports.paper import gap_notes, paper_results

        more, results = paper_results(explanation.paper, explanation.drivers, market, with_r2)
        blocks, summary = [*gap_notes(explanation.paper), *blocks, *more], summary | results
    blocks += story_blocks(explanation, data, len(stories))
    return Report(title, blocks, summary)


def no_anomalies_report() -> Report:
    return Report("Nothing to explain", [Text("The table has no anomalies.")], {"events": []})


def event_links(events: pd.DataFrame) -> list[str]:
    """For events in order of rank, a link to each one's account, or else to its hours in the first chart."""
    spans = zip(events["event"], clock.hour_numbers(events["start"]), events["hours"], strict=True)
    return [
        f"#event-{number}" if rank < EVENTS_TOLD else f"#hours={start - 24},{start + hours + 24}"
        for rank, (number, start, hours) in enumerate(spans)
    ]


def story_blocks(
    explanation: Explanation, data: MarketData, events: int, page_only: bool = False
) -> list[Block]:
    """For the worst of this many `events`, their accounts, drivers and charts. Then how to read them."""
    market, method, day, hours = data.market, explanation.method, explanation.day, explanation.hours
    sections = []
    worst = explanation.stories[:EVENTS_TOLD]
    for story in [day, *worst] if day else worst:
        blocks: list[Block] = [
            Text(wording.account(story, method, market)),
            Table("", _driver_rows(story, method, market), {market.price_unit: "z.1f"}),
            Chart("", partial(_waterfall, story, market)),
        ]
        if not day:
            own = hours[hours["event"] == story.event]
            blocks.append(Chart("", partial(_events_chart, own, data, days_around=1, height=240)))
        title = wording.heading(story, market)
        title = f"Event {story.event}: {title}" if story.event else title
        sections.append(Section(title, blocks, f"event-{story.event}"))
    if not sections:
        return []
    index = EVENT_LIST if page_only or events > 1 else ""
    rest = ON_THE_PAGE if day else "For any of them: epf explain FILE --event N, or epf explain --day DAY"
    told = Sections(sections, "event", index, events - len(worst), rest, page_only)
    return [told, Text(f"\n{_NOTES[method]}", page_only)]


def _in_reading_order(story: Story) -> list[DriverMean]:
    """The baseline and the calendar come first, since together they are the account's normal price."""
    return sorted(story.drivers, key=lambda each: each.driver not in (BASELINE, CALENDAR))


def _waterfall(story: Story, market: Market) -> "Figure":
    steps = pd.Series({each.driver: each.contribution for each in _in_reading_order(story)})
    return waterfall(steps, "price", market.price_unit)


def _driver_rows(story: Story, method: Method, market: Market) -> pd.DataFrame:
    def shown(driver: str, value: float) -> str:
        if pd.isna(value):
            return ""
        return wording.power(value) if method is Method.PAPER else wording.quantity(driver, value)

    rows = [
        (each.driver, shown(each.driver, each.value), shown(each.driver, each.normal), each.contribution)
        for each in _in_reading_order(story)
    ]
    rows.append(("price", "", "", story.mean_price))
    usual = "mean" if method is Method.PAPER else "normal"
    return pd.DataFrame(rows, columns=["driver", "value", usual, market.price_unit])


def _overview(stories: list[Story]) -> Table:
    rows = pd.DataFrame(
        {
            "event": story.event,
            "start": story.start,
            "hours": story.hours,
            "what": story.name,
            "mean price": story.mean_price,
            "normal": story.normal_price,
            "first driver": story.first_driver,
            "unexplained": story.unexplained,
        }
        for story in stories
    )
    formats = {
        "event": "d",
        "start": START_FORMAT,
        "mean price": "z.0f",
        "normal": "z.0f",
        "unexplained": "+z.0f",
    }
    return Table("Overview", rows, formats, anchor=EVENT_LIST, links=event_links(rows))


def _events_chart(hours: pd.DataFrame, data: MarketData, days_around: int, height: int = 360) -> "Figure":
    first, last = hours["time"].iloc[[0, -1]]
    prices = data.hourly.loc[first - days_around * clock.DAY : last + days_around * clock.DAY, ["price"]]
    return price_chart(prices, hours, data.market, height)


def _day_chart(explanation: Explanation, market: Market) -> "Figure":
    parts = explanation.drivers.pivot(index="time", columns="driver", values="contribution")
    price = parts.sum(axis="columns")
    series = pd.DataFrame({"price": price, "expected": price - parts[UNEXPLAINED]})
    return price_chart(series, explanation.hours, market)


def _summary(story: Story, method: Method, market: Market) -> dict[str, Any]:
    return asdict(story) | {
        "mean_price": story.mean_price,
        "normal_price": story.normal_price,
        "first_driver": story.first_driver,
        "unexplained_share": story.unexplained_share,
        "text": wording.account(story, method, market),
    }
