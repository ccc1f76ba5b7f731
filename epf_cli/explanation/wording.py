"""An event in plain sentences."""

from datetime import date
from math import copysign, inf, isnan

from epf_cli.anomalies.names import (
    ABOVE_EXPECTED,
    BELOW_EXPECTED,
    DEMAND,
    EXTREME,
    EXTREME_QUARTER,
    FAULT,
    FUEL,
    NEIGHBOURS,
    POWER,
    RECENT_LEVEL,
    RESERVED,
    SOLAR,
    TEMPERATURE,
    UNEXPECTED,
    UNUSUAL_GRID,
    WIND,
    Method,
)
from epf_cli.explanation.anomalies import DriverMean, Story
from epf_cli.explanation.context import Context, Generation, Rarity
from epf_cli.market import clock
from epf_cli.market.neighbours import neighbours_of
from epf_cli.market.zones import Market

BLIND_SPOTS = "plant outages, grid limits and bidding behaviour"

# What a driver is called while its ratio to normal is below each bound.
_WORDS = {
    WIND: {
        0.25: "hardly any wind",
        0.75: "little wind",
        1.3: "ordinary wind",
        2: "strong wind",
        inf: "very strong wind",
    },
    SOLAR: {
        0.25: "hardly any sun",
        0.85: "less sun than usual",
        1.15: "ordinary sun for the season",
        1.4: "more sun than usual",
        inf: "far more sun than usual",
    },
    DEMAND: {
        0.88: "very low demand",
        0.96: "low demand",
        1.04: "ordinary demand",
        1.12: "high demand",
        inf: "very high demand",
    },
}
# Below this share of the largest normal power, it is night or nearly so.
_DARK_SHARE = 0.005
# Degrees: from where a departure is worth a word, and from where it is cold or hot.
_NOTABLE_DEGREES, _COLD_BELOW, _HOT_ABOVE = 3, 10, 24
# A lesser driver is left to the table, and a lesser rest is not worth a warning.
_MENTIONED_SHARE, _LARGE_SHARE = 0.1, 0.25
_MENTIONED = 3
_OFTEN = 100
_NUCLEAR, _NUCLEAR_SHORT = "gen_nuclear", 0.85


def power(megawatts: float) -> str:
    return f"{megawatts / 1000:.1f} GW" if abs(megawatts) >= 1000 else f"{round(megawatts)} MW"


def quantity(driver: str, value: float) -> str:
    """A driver's value or normal, with its unit if that is known."""
    if driver in (*POWER, NEIGHBOURS):
        return power(value)
    if driver == TEMPERATURE:
        return f"{value:z.1f} °C"
    return (
        f"{value:z,.0f}" if abs(value) >= 1000 else f"{value:z.1f}" if abs(value) >= 10 else f"{value:z.3g}"
    )


def spoken(name: str) -> str:
    """A column's name as it stands in a sentence."""
    return name.removeprefix("gen_").replace("_", " ")


def listed(items: list[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def heading(story: Story, market: Market) -> str:
    """What and when, without the event's number, which counts only within one table."""
    start, end = (clock.local(time, market.timezone) for time in (story.start, story.end))
    provisional = " (provisional)" if story.provisional else ""
    if not story.event:
        return f"The whole of {start:%a} {_day(start)}{provisional}"
    until = f"{end:%H:%M}" if (end - clock.HOUR).date() == start.date() else f"{_day(end)} {end:%H:%M}"
    return f"{_title(story)} on {start:%a} {_day(start)}, {start:%H:%M} to {until}{provisional}"


def account(story: Story, method: Method, market: Market) -> str:
    """A paragraph on what happened and why, and one of context."""
    told = [
        *_faults(story),
        _what_happened(story, market),
        *(_why_flagged(story, market) if method is Method.COMBINED else []),
        *(_columns(story) if method is Method.PAPER else _causes(story, market)),
        _rest(story, method, market),
    ]
    if story.provisional:
        told.append("The verdict is provisional: not all load and generation has been measured yet.")
    return f"{' '.join(told)}\n{' '.join(_context(story, market))}".strip()


def _title(story: Story) -> str:
    if story.kind in ("spike", "drop"):
        title = f"{'Quarter-hour' if story.reason == EXTREME_QUARTER else 'Price'} {story.kind}"
        return f"{title}, usual for the hour," if story.usual_for_the_hour else title
    if story.name not in (ABOVE_EXPECTED, BELOW_EXPECTED):
        return story.name.capitalize()
    if story.reason == UNEXPECTED:
        return f"Price {story.name}"
    return f"{'High' if story.direction > 0 else 'Low'} price, {story.name},"


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _faults(story: Story) -> list[str]:
    prefix = f"{FAULT}: "
    faults = [
        spoken(part.removeprefix(prefix)) for part in story.reason.split("; ") if part.startswith(prefix)
    ]
    told = [f"This may be a data fault: {listed(faults)}. Check the source first."] if faults else []
    if UNUSUAL_GRID in story.reason:
        when = " at times" if story.hours > 1 and story.name != UNUSUAL_GRID else ""
        told.append(f"The mix of load and generation was very unusual{when}.")
    return told


def _what_happened(story: Story, market: Market) -> str:
    subject = "The stored price" if story.price_doubted else "The price"
    text = f"{subject} was {round(story.price)} {market.price_unit}"
    if story.hours > 1:
        at = clock.local(story.worst_time, market.timezone)
        days = {clock.market_day(time, market.timezone) for time in (story.start, story.end - clock.HOUR)}
        span = f"{story.hours} hours" if story.event else "the day"
        text += f" at {at:%H:%M} on {at:%A}" if len(days) > 1 else f" at {at:%H:%M}"
        text += f", and {round(story.mean_price)} on average over {span}"
    if (quarters := story.context.quarter_range) and round(quarters[0]) != round(quarters[1]):
        text += f", with quarter-hours from {round(quarters[0])} to {round(quarters[1])}"
    return f"{text}."


def _why_flagged(story: Story, market: Market) -> list[str]:
    limits, reasons = story.context.limits, story.reason.split("; ")
    if not story.event or story.price_doubted or limits is None:
        return []
    told = []
    if not limits.low <= story.price <= limits.high:
        beyond = f"above {limits.high:z.0f}" if story.price > limits.high else f"below {limits.low:z.0f}"
        told.append(f"Judged by the weeks before, any price {beyond} was extreme.")
    elif EXTREME_QUARTER in reasons and EXTREME not in reasons:
        told.append("Only a quarter-hour was extreme, and the figures that follow are those of whole hours.")
    if UNEXPECTED in reasons or story.name in (ABOVE_EXPECTED, BELOW_EXPECTED):
        at = f" for {clock.local(story.worst_time, market.timezone):%H:%M}" if story.hours > 1 else ""
        told.append(f"The model expected {story.expected:z.0f}{at}.")
    return told


def _causes(story: Story, market: Market) -> list[str]:
    least = max(_MENTIONED_SHARE * sum(abs(each.contribution) for each in story.drivers[1:]), 1)
    grid = [cause for cause in story.causes if cause.driver in POWER and not isnan(cause.value)]
    kind_of_day = (
        "holiday" if story.context.holiday else f"{clock.local(story.worst_time, market.timezone):%A}"
    )
    hours = "These hours" if story.hours > 1 else "This hour"
    when = f"{hours} of a normal {kind_of_day}" if story.event else f"A normal {kind_of_day}"
    told = [f"{when} at that time of year would have cost {round(story.normal_price)}."]
    if story.usual_for_the_hour:
        told.append("So the price is extreme only beside the other hours of the week.")
    if grid:
        dark = _DARK_SHARE * max(cause.normal for cause in grid)
        told.append(f"There was {listed([_condition(cause, dark) for cause in grid])}.")
    for cause in story.causes:
        if cause.driver == TEMPERATURE:
            told += _temperature(cause, least)
        elif cause.driver == NEIGHBOURS and not isnan(cause.value):
            told.append(_abroad(cause, story.by_zone, market))
        elif abs(cause.contribution) >= least:
            told += _other_cause(cause)
    return told


def _condition(cause: DriverMean, dark: float) -> str:
    if cause.driver == SOLAR and max(cause.value, cause.normal) <= dark:
        return "next to no solar power (as usual at that time)"
    ratio = cause.value / max(cause.normal, 1)
    words = next(words for bound, words in _WORDS[cause.driver].items() if ratio < bound)
    # More wind on average can still add to the price, if it was missing in the tightest hours.
    push = (cause.value - cause.normal) * (1 if cause.driver == DEMAND else -1)
    timing = ", because of its timing" if push * round(cause.contribution) < 0 else ""
    return f"{words} ({_against_normal(cause)}: {cause.contribution:+z.0f}{timing})"


def _against_normal(cause: DriverMean) -> str:
    return f"{quantity(cause.driver, cause.value)} against a normal {quantity(cause.driver, cause.normal)}"


def _temperature(cause: DriverMean, least: float) -> list[str]:
    above = cause.value - cause.normal
    if isnan(above) or (abs(above) < _NOTABLE_DEGREES and abs(cause.contribution) < least):
        return []
    if above > 0:
        word = "hot" if cause.value > _HOT_ABOVE else "mild" if cause.normal < _COLD_BELOW else "warm"
    else:
        word = "cold" if cause.value < _COLD_BELOW else "cool"
    beyond = f", which {_moved(cause)} beyond what it did to demand" if abs(cause.contribution) >= 0.5 else ""
    return [f"It was {word} for the season ({_against_normal(cause)}){beyond}."]


def _abroad(cause: DriverMean, by_zone: dict[str, float], market: Market) -> str:
    """Zones weigh differently, so the sum of their megawatts can point the other way than their effect."""
    text = f"In the zones around, load less wind and solar was {_against_normal(cause)}"
    if abs(cause.contribution) < 0.5:
        return f"{text}, which made no difference."
    way = copysign(1, cause.contribution)
    next_door = sorted(
        set(by_zone).intersection(neighbours_of(market.name)), key=lambda zone: -way * by_zone[zone]
    )
    parts = [f"{zone} {by_zone[zone]:+.0f}" for zone in next_door[:_MENTIONED] if way * by_zone[zone] >= 1]
    among = f" ({', '.join(parts)})" if len(by_zone) > 1 and parts else ""
    if way * (cause.value - cause.normal) < 0:
        side = "above" if way > 0 else "below"
        return f"{text}. It was {side} normal where it counts most, which {_moved(cause)}{among}."
    return f"{text}, which {_moved(cause)}{among}."


def _other_cause(cause: DriverMean) -> list[str]:
    if cause.driver == FUEL:
        return [f"The move of fuel prices {_moved(cause)}."]
    if cause.driver == RECENT_LEVEL:
        way = "dearer" if cause.contribution > 0 else "cheaper"
        return [f"The days before had been {way} than their drivers explain, and that {_moved(cause)}."]
    if cause.driver in RESERVED or isnan(cause.value):
        return []
    return [f"Your input {spoken(cause.driver)} was {_against_normal(cause)}, which {_moved(cause)}."]


def _moved(cause: DriverMean) -> str:
    return f"{'added' if cause.contribution > 0 else 'took off'} {abs(cause.contribution):.0f}"


def _columns(story: Story) -> list[str]:
    largest = [
        f"{spoken(cause.driver)} ({power(cause.value)} against a mean of {power(cause.normal)}: "
        f"{cause.contribution:+z.0f})"
        for cause in story.causes[:_MENTIONED]
    ]
    baseline = round(story.drivers[0].contribution)
    return [f"The forest's mean price is {baseline}. The largest drivers were {listed(largest)}."]


def _rest(story: Story, method: Method, market: Market) -> str:
    amount, share = story.unexplained, story.unexplained_share
    called_for = round(story.mean_price - amount)
    if story.price_doubted:
        return f"The drivers call for {called_for}, and the rest is in doubt."
    text = f"In all, the drivers call for {called_for}. "
    text += f"That leaves {amount:+z.0f} {market.price_unit} unexplained"
    # A share means something only if the unexplained amount is a part of the way from normal to the price.
    distance = story.mean_price - story.normal_price
    if story.event and 0 < amount * distance <= distance**2:
        normal = "the forest's mean" if method is Method.PAPER else "normal"
        side = "above" if distance > 0 else "below"
        text += f", or {share:.0%} of the {abs(distance):.0f} by which the price lay {side} {normal}"
    if method is Method.PAPER:
        return f"{text}. The forest has probably seen these hours, which flatters it."
    known = {cause.driver for cause in story.causes if not isnan(cause.value)}
    missing = [name for name in POWER if name not in known]
    lacking = f"Nothing is known of {listed(missing, 'or')} for these hours"
    # Where the price is close to normal, even a large share of the difference is not worth a warning.
    from_baseline = abs(story.mean_price - story.drivers[0].contribution)
    if story.kind == "normal" or share < _LARGE_SHARE or abs(amount) < _LARGE_SHARE * from_baseline:
        return f"{text}. {lacking}." if missing else f"{text}."
    # Where only solar is lacking, the zone most likely has too little of it to report.
    if missing not in ([], [SOLAR]):
        return f"{text}. {lacking}, so look there first."
    unseen = [] if NEIGHBOURS in known else ["neighbouring markets"]
    if amount * distance > 0:
        unseen.append("outages" if amount > 0 else "plants that run on at a loss")
    unseen += ["grid limits", "bidding behaviour"]
    text += f". The cause may be something that the model does not see, such as {listed(unseen, 'or')}."
    return f"{text} {lacking}." if missing else text


def _context(story: Story, market: Market) -> list[str]:
    if story.price_doubted:
        return []
    context = story.context
    told = [*_coupling(story, market), *_plants(context, story)]
    if context.rarity:
        told.append(_rarity(context.rarity, story.price))
    if context.similar_days:
        days = listed([f"{_day(each.day)} ({round(each.price)})" for each in context.similar_days])
        told.append(
            f"The days most similar in {listed(context.similar_in)}, at that time of year and price "
            f"level, and their prices in the same hours: {days}."
        )
    if own := context.own_forecast:
        told.append(
            f"Our forecast of {clock.describe(own.issued, market.timezone)} ({own.model}) had said "
            f"{own.forecast:z.0f} for {clock.local(story.worst_time, market.timezone):%H:%M}, with a 90% "
            f"band from {own.q05:z.0f} to {own.q95:z.0f}."
        )
    return told


def _coupling(story: Story, market: Market) -> list[str]:
    if not (prices := story.context.neighbour_prices):
        return []
    at = f"At {clock.local(story.worst_time, market.timezone):%H:%M}"
    shared = sorted(each.zone for each in prices if each.shared)
    others = [f"{each.zone} ({round(each.price)})" for each in prices if not each.shared][:_MENTIONED]
    nearest = f" Next closest in price {'were' if len(others) > 1 else 'was'} {listed(others)}."
    whose = f"shared with {listed(shared)}" if shared else "the zone's own, as far as the cache shows"
    return [f"{at} the price was {whose}.{nearest if others else ''}"]


def _plants(context: Context, story: Story) -> list[str]:
    def against_normal(plant: Generation) -> str:
        return f"{power(plant.value)} (normal {power(plant.normal)})"

    # At a high price a nuclear plant runs if it can, so its shortfall is no answer to the price.
    told = [
        f"Nuclear plants gave only {against_normal(plant)}, which the model does not see."
        for plant in context.plants
        if plant.column == _NUCLEAR and story.kind == "spike" and plant.value < _NUCLEAR_SHORT * plant.normal
    ]
    others = [
        f"{spoken(plant.column)} {against_normal(plant)}"
        for plant in context.plants
        if plant.column != _NUCLEAR
    ]
    if others:
        furthest = listed(others[:_MENTIONED])
        told.append(f"Other generation, which mostly follows the price and is no cause: {furthest}.")
    return told


def _rarity(rarity: Rarity, price: float) -> str:
    word, span = (
        f"as {'dear' if rarity.dear else 'cheap'} as {round(price)}",
        f"the {round(rarity.hours / 24)} days before",
    )
    if rarity.last is None:
        return f"No hour in {span} was {word}."
    if rarity.count > _OFTEN:
        return f"In {span}, {rarity.count / rarity.hours:.0%} of hours were {word}."
    hours = "one hour was" if rarity.count == 1 else f"{rarity.count} hours were"
    return f"In {span}, {hours} {word}, last on {_day(rarity.last)}."
