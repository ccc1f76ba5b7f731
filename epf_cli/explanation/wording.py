"""An event in plain sentences."""

from datetime import date
from math import inf, isnan

from epf_cli.anomalies import combined
from epf_cli.anomalies.methods import Method
from epf_cli.explanation.anomalies import Driver, Story
from epf_cli.explanation.context import Context, Rarity
from epf_cli.explanation.names import CALENDAR, FUEL, POWER, RECENT_LEVEL
from epf_cli.market import clock
from epf_cli.market.zones import Market

BLIND_SPOTS = "plant outages, prices and flows in neighbouring markets, grid limits and bidding behaviour"

# What a driver is called while its ratio to normal is below each bound.
_WORDS = {
    "wind": {0.25: "hardly any", 0.75: "little", 1.3: "ordinary", 2: "strong", inf: "very strong"},
    "solar": {0.03: "no", 0.25: "hardly any", 0.75: "little", 1.3: "ordinary", 2: "more", inf: "far more"},
    "demand": {0.8: "very low", 0.95: "low", 1.05: "ordinary", 1.25: "high", inf: "very high"},
}
_SUBJECTS = {
    FUEL: "fuel prices",
    RECENT_LEVEL: "the price level of the days before",
    CALENDAR: "the time of day and week",
}
_WINTER_MONTHS = (11, 12, 1, 2)
_DARK_SHARE = 0.002
# A lesser driver is left to the table, and a lesser rest is not worth a warning.
_MENTIONED_SHARE, _LARGE_SHARE = 0.1, 0.25
_COLUMNS_MENTIONED = 3
_OFTEN = 100


def power(megawatts: float) -> str:
    return f"{megawatts / 1000:.1f} GW" if abs(megawatts) >= 1000 else f"{round(megawatts)} MW"


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def heading(story: Story, market: Market) -> str:
    start, end = (clock.local(time, market.timezone) for time in (story.start, story.end))
    until = f"{end:%H:%M}" if (end - clock.HOUR).date() == start.date() else f"{_day(end)} {end:%H:%M}"
    what = {"spike": "price spike", "drop": "price drop"}.get(story.kind, "anomaly")
    if story.kind == "other" and combined.FAULT in story.reason:
        what = combined.FAULT
    provisional = " (provisional)" * story.provisional
    return f"Event {story.event}: {what} on {start:%a} {_day(start)}, {start:%H:%M} to {until}{provisional}"


def account(story: Story, method: Method, market: Market) -> str:
    """A paragraph on what happened and why, and one of context."""
    told = [
        *_faults(story),
        _what_happened(story, market),
        *(_columns(story) if method is Method.PAPER else _conditions(story, market)),
        _rest(story, method, market),
    ]
    if story.provisional:
        told.append("The verdict is provisional: not all load and generation has been measured yet.")
    return f"{' '.join(told)}\n{' '.join(_context(story.context, market))}".strip()


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _faults(story: Story) -> list[str]:
    prefix = f"{combined.FAULT}: "
    faults = [part.removeprefix(prefix) for part in story.reason.split("; ") if part.startswith(prefix)]
    told = [f"This may be a data fault: {listed(faults)}. Check the source first."] * bool(faults)
    return told + ["The mix of load and generation was very unusual."] * (
        combined.UNUSUAL_GRID in story.reason
    )


def _what_happened(story: Story, market: Market) -> str:
    text = f"The price was {round(story.price)} {market.price_unit}"
    if story.hours > 1:
        at = clock.local(story.worst_time, market.timezone)
        text += f" at {at:%H:%M}, and {round(story.mean_price)} on average over {story.hours} hours"
    if quarters := story.context.quarter_range:
        text += f", with quarter-hours from {round(quarters[0])} to {round(quarters[1])}"
    return f"{text}. An ordinary hour would have cost {round(story.drivers[0].contribution)}."


def _conditions(story: Story, market: Market) -> list[str]:
    grid = [cause for cause in story.causes if cause.driver in POWER]
    known = [cause for cause in grid if not isnan(cause.value)]
    told = []
    if known:
        dark = _DARK_SHARE * max(cause.normal for cause in known)
        winter = market.timezone.startswith("Europe/") and story.start.month in _WINTER_MONTHS
        told.append(f"There was {listed([_condition(cause, dark, winter) for cause in known])}.")
    if missing := [cause.driver for cause in grid if isnan(cause.value)]:
        told.append(f"Nothing is known of {listed(missing)} for these hours.")
    least = max(_MENTIONED_SHARE * sum(abs(each.contribution) for each in story.drivers[1:]), 1)
    others = [
        f"{_SUBJECTS[cause.driver]} {'added' if cause.contribution > 0 else 'took off'} "
        f"{abs(cause.contribution):.0f}"
        for cause in story.causes
        if cause.driver in _SUBJECTS and abs(cause.contribution) >= least
    ]
    return told + [f"{listed(others).capitalize()}."] * bool(others)


def _condition(cause: Driver, dark: float, winter: bool) -> str:
    if cause.driver == "solar" and max(cause.value, cause.normal) <= dark:
        return "no sun (as always at that hour)"
    ratio = cause.value / max(cause.normal, 1)
    words = next(words for bound, words in _WORDS[cause.driver].items() if ratio < bound)
    if winter and words.endswith("high"):
        words += " winter"
    noun = "sun than usual" if words.endswith("more") else "sun" if cause.driver == "solar" else cause.driver
    return f"{words} {noun} {_against_normal(cause)}"


def _against_normal(cause: Driver) -> str:
    return f"({power(cause.value)} against a normal {power(cause.normal)}: {cause.contribution:+z.0f})"


def _columns(story: Story) -> list[str]:
    largest = [f"{cause.driver} {_against_normal(cause)}" for cause in story.causes[:_COLUMNS_MENTIONED]]
    return [f"The largest drivers were {listed(largest)}."]


def _rest(story: Story, method: Method, market: Market) -> str:
    amount, share = story.drivers[-1].contribution, story.unexplained_share
    text = f"That leaves {amount:+z.0f} {market.price_unit} unexplained, or {share:.0%}"
    if method is Method.PAPER:
        return f"{text}, by a forest that has probably seen these hours."
    if share < _LARGE_SHARE:
        return f"{text}."
    return f"{text}: a large part lies beyond what the model sees, such as outages or neighbouring markets."


def _context(context: Context, market: Market) -> list[str]:
    told = []
    if context.plants:
        plants = [
            f"{plant.column.removeprefix('gen_').replace('_', ' ')} {power(plant.value)} "
            f"(normal {power(plant.normal)})"
            for plant in context.plants
        ]
        told.append(f"Other generation, which mostly follows the price and is no cause: {listed(plants)}.")
    if context.rarity:
        told.append(_rarity(context.rarity))
    if context.similar_days:
        days = listed([f"{_day(each.day)} ({round(each.price)})" for each in context.similar_days])
        told.append(f"The days most similar in {listed(context.similar_in)}, and their prices: {days}.")
    if own := context.own_forecast:
        told.append(
            f"Our forecast of {clock.describe(own.issued, market.timezone)} ({own.model}) had said "
            f"{own.forecast:z.0f} for the worst hour, with a 90% band from {own.q05:z.0f} to {own.q95:z.0f}."
        )
    return told


def _rarity(rarity: Rarity) -> str:
    word, span = "dear" if rarity.dear else "cheap", f"the {round(rarity.hours / 24)} days before"
    if rarity.last is None:
        return f"No hour in {span} was as {word}."
    if rarity.count > _OFTEN:
        return f"In {span}, {rarity.count / rarity.hours:.0%} of hours were as {word}."
    hours = "one hour was" if rarity.count == 1 else f"{rarity.count} hours were"
    return f"In {span}, {hours} as {word}, last on {_day(rarity.last)}."
