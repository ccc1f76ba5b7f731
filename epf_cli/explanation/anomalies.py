"""Explaining an anomaly table, event by event."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epf_cli.anomalies.detection import COLUMNS, FITTED, detect
from epf_cli.anomalies.events import event_numbers, hour_names, ranked_events
from epf_cli.anomalies.names import (
    BASELINE,
    CALENDAR,
    EXTREME_QUARTER,
    FAULT,
    UNEXPECTED,
    UNEXPLAINED,
    Method,
)
from epf_cli.cache.store import Store
from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import arrived
from epf_cli.errors import BadInputError
from epf_cli.explanation.context import Context, ContextFinder
from epf_cli.explanation.contributions import ROUNDING, Contributions, contributions, with_unexplained
from epf_cli.forecasting.freshness import price_days
from epf_cli.market import clock
from epf_cli.market.clock import Hours

if TYPE_CHECKING:
    from epf_cli.papers.anomaly import PaperModels


@dataclass(frozen=True)
class Selection:
    """Which events to explain. All that is given must hold."""

    event: int | None = None
    day: date | None = None
    top: int | None = None


_ALL = Selection()


@dataclass(frozen=True)
class DriverMean:
    """Means over an event's hours."""

    driver: str
    value: float
    normal: float
    contribution: float


@dataclass(frozen=True)
class Story:
    """One event, or a whole day, which has the number 0. Its first fields are those of `ranked_events`."""

    event: int
    rank: int
    start: datetime
    hours: int
    kind: str
    name: str
    worst_time: datetime
    price: float
    expected: float
    severity: float
    reason: str
    provisional: bool
    end: datetime
    drivers: list[DriverMean]
    """The baseline, the causes from the largest down, and what is unexplained."""
    by_zone: dict[str, float]
    """Each neighbour's part of the driver `neighbours`."""
    context: Context

    @property
    def mean_price(self) -> float:
        return sum(each.contribution for each in self.drivers)

    @property
    def price_doubted(self) -> bool:
        return f"{FAULT}: price " in self.reason

    @property
    def causes(self) -> list[DriverMean]:
        return self.drivers[1:-1]

    @property
    def normal_price(self) -> float:
        """What these hours cost while all drivers are normal."""
        return sum(each.contribution for each in self.drivers if each.driver in (BASELINE, CALENDAR))

    @property
    def unexplained(self) -> float:
        return self.drivers[-1].contribution

    @property
    def direction(self) -> int:
        """1 if the event stands out as dear, and -1 if as cheap."""
        if self.name in ("spike", "drop"):
            return 1 if self.kind == "spike" else -1
        if self.event and self.reason == UNEXPECTED:
            return 1 if self.price > self.expected else -1
        return 1 if self.mean_price > self.normal_price else -1

    @property
    def usual_for_the_hour(self) -> bool:
        """Whether it is a spike no dearer, or a drop no cheaper, than these hours normally are."""
        by_whole_hours = self.name in ("spike", "drop") and self.reason != EXTREME_QUARTER
        return by_whole_hours and self.direction * (self.mean_price - self.normal_price) <= 0

    @property
    def first_driver(self) -> str:
        """The one that took the price furthest from normal in the event's direction."""
        if self.usual_for_the_hour:
            return CALENDAR
        candidates = (each for each in self.drivers if each.driver not in (BASELINE, CALENDAR))
        return max(candidates, key=lambda each: self.direction * each.contribution).driver

    @property
    def unexplained_share(self) -> float:
        """Of the price's distance from normal.

        If the explained and the unexplained part have opposite signs, it is a share of their sizes' sum.
        """
        explained = self.mean_price - self.normal_price - self.unexplained
        return abs(self.unexplained) / (abs(self.unexplained) + abs(explained) or 1)


@dataclass(frozen=True)
class Explanation:
    method: Method
    drivers: pd.DataFrame
    hours: pd.DataFrame
    """The rows of the anomaly table that were explained."""
    stories: list[Story]
    """Worst first."""
    changed_hours: int
    """For how many hours the cache now gives another price, or another expected price, than the table."""
    paper: "PaperModels | None"
    day: Story | None = None
    """If a whole day was asked for."""
    doubts: tuple[str, ...] = ()
    """Sentences on that day's values that were set aside, in any of the zones."""


def explain_anomalies(
    store: Store,
    data: MarketData,
    table: pd.DataFrame,
    selection: Selection = _ALL,
    paper: "PaperModels | None" = None,
) -> Explanation:
    """`table` is an anomaly table of one market and method, or any of its rows.

    `paper` saves fitting that method's models again.
    """
    method, timezone = Method(table["method"].iloc[0]), data.market.timezone
    table = table.drop_duplicates("time").sort_values("time", ignore_index=True)
    price_days(data)  # Refuses a market without any.
    if method is Method.PAPER and paper is None:
        paper = _paper_models(data, table)
    held = paper.prices if paper else data.hourly["price"]
    for time in table.loc[held.reindex(table["time"]).isna().to_numpy(), "time"].head(1):
        raise BadInputError(
            f"The cache has no hourly price of {data.market.name} for {clock.describe(time, timezone)}. "
            "Give --cache the folder that the anomalies were found in."
        )
    table = _completed(data, table, paper)
    events = _selected(table, selection, timezone)
    if selection != _ALL and len(events):
        table = table[table["event"].isin(events["event"])]
    hours, table = table, table.set_index("time")
    found = _shap_contributions(paper, table["price"]) if paper else contributions(data, table["price"])
    drivers = found.drivers
    expected = drivers[drivers["driver"] != UNEXPLAINED].groupby("time")["contribution"].sum()
    moved = np.abs([expected - table["expected"], held[table.index] - table["price"]])
    changed = int((moved > ROUNDING).any(axis=0).sum())
    stories = _stories(ContextFinder(store, data, table.index), table, events, found)
    return Explanation(method, drivers, hours, stories, changed, paper)


def explain_day(store: Store, data: MarketData, day: date) -> Explanation:
    """Any day that has prices: as a whole, and each of its events."""
    first, last = price_days(data)
    if not first <= day <= last:
        raise BadInputError(
            f"{data.market.name} has prices from {first} to {last}, and none for {day}. For a day to come, "
            "explain its forecast: epf forecast -o week.parquet, then epf explain week.parquet"
        )
    detection = detect(data, first=day, last=day)
    table = detection.hours.set_index("time")
    finder = ContextFinder(store, data, table.index)
    found = contributions(data, table["price"])
    # The whole day is told as one event, whose worst hour is the furthest out, or else the dearest.
    whole = detection.hours.assign(event=0)
    if detection.events.empty:
        whole["score"] = whole["price"] - whole["price"].min()
    summary = ranked_events(whole).assign(rank=0, name="day")
    (story,) = _stories(finder, whole.set_index("time"), summary, found)
    stories = _stories(finder, table, detection.events, found)
    doubts = _doubts(data, clock.hour_numbers(table.index))
    return Explanation(Method.COMBINED, found.drivers, detection.hours, stories, 0, None, story, doubts)


def _shap_contributions(paper: "PaperModels", prices: pd.Series) -> Contributions:
    """Each of the paper's columns is a driver, and its normal is its mean over the hours not flagged."""
    baseline, values = paper.shap_values(prices.index)
    values.insert(0, BASELINE, baseline)
    table = pd.DataFrame(
        {
            "contribution": values.stack(),
            "value": paper.features.reindex(index=values.index, columns=values.columns).stack(),
        }
    )
    table = table.rename_axis(["time", "driver"]).reset_index()
    normals = paper.features[paper.verdicts["kind"].eq("normal").to_numpy()].mean()
    table["normal"] = table["driver"].map(normals)
    return Contributions(with_unexplained(table, prices), pd.DataFrame(index=prices.index))


def _doubts(data: MarketData, hours: Hours) -> tuple[str, ...]:
    present = arrived(data, clock.now())
    return tuple(
        sentence
        for view in (present, *present.neighbours.values())
        for sentence in doubt_sentences(
            (one for one in view.doubts if not one.issued and one.start <= hours[-1] and one.end > hours[0]),
            view.market,
        )
    )


def _paper_models(data: MarketData, table: pd.DataFrame) -> "PaperModels":
    from epf_cli.papers.anomaly import PaperModels

    try:
        (fitted,) = table[FITTED].dropna().unique()
        return PaperModels.again(data, str(fitted))
    except (KeyError, ValueError):
        raise BadInputError(
            f"A table of the paper's method needs its column {FITTED} as it was written, the same in every "
            "row. Write it again with: epf detect-anomalies --method paper"
        ) from None


def _completed(data: MarketData, table: pd.DataFrame, paper: "PaperModels | None") -> pd.DataFrame:
    """What a user has deleted or muddled of the verdicts is worked out again."""
    table = table.reindex(columns=COLUMNS).set_index("time")
    gaps = table.isna()
    gaps.loc[table["kind"] == "normal", ["event", "reason"]] = False
    if gaps.any(axis=None):
        if paper:
            first, last = paper.gaps.index[[0, -1]]
            fresh = detect(data, Method.PAPER, first, last, paper.gaps_filled)
        else:
            first, last = clock.market_days(table.index[[0, -1]], data.market.timezone).date
            fresh = detect(data, Method.COMBINED, first, last)
        table = table.astype(object).fillna(fresh.hours.set_index("time").astype(object)).infer_objects()
    table = table.reset_index()
    # Files that were joined end to end each count their events from 1, so one number may mean two events.
    names, numbers = hour_names(table), table["event"]
    far_apart = table["time"].groupby(numbers).diff() > clock.DAY
    if far_apart.any() or (names.groupby(numbers).nunique() > 1).any():
        table["event"] = event_numbers(table["time"], names)
    return table


def _selected(table: pd.DataFrame, selection: Selection, timezone: str) -> pd.DataFrame:
    events = ranked_events(table)
    if selection.event is not None:
        if selection.event not in events["event"].to_numpy():
            numbers = f" Its events run from {events['event'].min()} to {events['event'].max()}."
            raise BadInputError(f"The table has no event {selection.event}.{numbers if len(events) else ''}")
        events = events[events["event"] == selection.event]
    if selection.day is not None:
        on_day = table[clock.market_days(table["time"], timezone).date == selection.day]
        events = events[events["event"].isin(on_day["event"])]
        if events.empty:
            raise BadInputError(
                f"The table has no such event on {selection.day}. Leave out --day to see all, or leave "
                "out the file to have that day explained."
            )
    return events.iloc[: selection.top]


def _stories(
    finder: ContextFinder, table: pd.DataFrame, events: pd.DataFrame, found: Contributions
) -> list[Story]:
    drivers, times = found.drivers, table.groupby("event").groups
    groups = drivers.groupby([drivers["time"].map(table["event"]).rename("event"), "driver"], sort=False)
    means = groups[["value", "normal"]].mean()
    # A driver may be absent from some of an event's hours, and adds nothing to those.
    means["contribution"] = groups["contribution"].sum().div(table.groupby("event").size(), level="event")
    places = {BASELINE: -1, UNEXPLAINED: 1}
    by_event = defaultdict(list)
    for (number, name), *figures in means.itertuples():
        by_event[number].append(DriverMean(name, *figures))
    for rows in by_event.values():
        rows.sort(key=lambda each: (places.get(each.driver, 0), -abs(each.contribution)))
    return [
        Story(
            **event,
            end=times[event["event"]][-1] + clock.HOUR,
            drivers=by_event[event["event"]],
            by_zone=found.by_zone.loc[times[event["event"]]].fillna(0).mean().to_dict(),
            context=finder.of(clock.hour_numbers(times[event["event"]]), event["worst_time"], event["price"]),
        )
        for event in events.to_dict("records")
    ]
