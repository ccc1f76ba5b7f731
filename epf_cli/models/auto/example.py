"""One forecast's inputs, as the learners see them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from epf_cli.features import calendar
from epf_cli.features.drivers import OUTLOOK_OVERLAP_DAYS, Course, course_of
from epf_cli.features.inventory import PAST_DAYS, Inventory
from epf_cli.features.merit_order import HALF_LIVES, merit_order
from epf_cli.features.regression import like_days, or_zero, recency, weighted_mean
from epf_cli.features.scaling import PriceScale, trusted_prices
from epf_cli.market.clock import DAY
from epf_cli.market.data import Floats
from epf_cli.market.known import OUTLOOK_DAYS, Known, Outlook

_PHYSICAL = ("load", "wind", "solar")


@dataclass(frozen=True)
class Example:
    """Prices are scaled. Features are finite, and zero where an input was missing."""

    scale: PriceScale
    base: Floats
    """[lead day, 24]: a first guess. The learners supply the remainder."""
    names: tuple[str, ...]
    """Each starts with its group, such as `wind.`."""
    hourly_count: int
    """The features from this one on are the same in all hours of a day."""
    features: np.ndarray
    """[lead day, 24, name]"""


def example_of(known: Known, inventory: Inventory, days: int) -> Example:
    scale = PriceScale.as_of(known)
    facts = calendar.day_facts(known.market.holidays, known.first_day - PAST_DAYS * DAY, PAST_DAYS + days + 1)
    off, facts = facts[:, calendar.OFF], facts[:-1]
    prices = scale.apply(trusted_prices(known, -PAST_DAYS, PAST_DAYS))
    profile = or_zero(like_days(prices, facts, 7))
    filled = np.where(np.isnan(prices), profile[:PAST_DAYS], prices)
    ahead = slice(PAST_DAYS, PAST_DAYS + days)
    same_weekday = PAST_DAYS - 7 + np.arange(days) % 7
    by_hour = {
        "price.profile": profile[ahead],
        "price.long_profile": or_zero(like_days(prices, facts, 28))[ahead],
        "price.lag1": filled[-1],
        "price.lag2": filled[-2],
        "price.lag3": filled[-3],
        "price.surprise": filled[-1] - profile[PAST_DAYS - 1],
        "price.same_weekday": filled[same_weekday],
    }
    by_day = {
        "calendar.weekday": facts[ahead, calendar.WEEKDAY],
        "calendar.holiday": facts[ahead, calendar.HOLIDAY],
        "calendar.bridge": facts[ahead, calendar.BRIDGE],
        "calendar.year_end": facts[ahead, calendar.YEAR_END],
        "calendar.off": off[ahead],
        "calendar.off_before": off[PAST_DAYS - 1 : -2],
        "calendar.off_after": off[PAST_DAYS + 1 :],
        "calendar.off_lag1": off[PAST_DAYS - 1],
        "calendar.off_same_weekday": off[same_weekday],
        "calendar.season_sin": facts[ahead, calendar.SEASON_SIN],
        "calendar.season_cos": facts[ahead, calendar.SEASON_COS],
        "price.last": filled[-1, -1],
        "price.lag1_mean": filled[-1].mean(),
        "price.lag1_min": filled[-1].min(),
        "price.lag1_max": filled[-1].max(),
        "price.month_mean": filled[-28:].mean(),
        "price.week_spread": filled[-7:].std(),
        "price.zero": scale.apply(np.zeros(1))[0],
    }
    base = profile[ahead]
    if inventory.drivers:
        hours = known.slots(-OUTLOOK_OVERLAP_DAYS, OUTLOOK_OVERLAP_DAYS + min(days, OUTLOOK_DAYS))
        outlook = known.outlook(hours) if inventory.has_outlook else Outlook({}, {})
        courses = {driver.name: course_of(known, driver, outlook, facts) for driver in inventory.drivers}
        drivers = _centred(courses)
        for name, values in drivers.items():
            by_hour |= {
                f"{name}.expected": values[ahead],
                f"{name}.lag1": values[PAST_DAYS - 1],
                f"{name}.same_weekday": values[same_weekday],
            }
            by_day[f"{name}.mean"] = values[ahead].mean(axis=1)
        seen = np.all([course.known[:PAST_DAYS] for course in courses.values()], axis=0)
        seen[-OUTLOOK_OVERLAP_DAYS:] = seen[-OUTLOOK_OVERLAP_DAYS - 7 :].any()
        if np.isfinite(prices[seen]).sum() >= 7 * 24:
            scarcity, curves = merit_order(np.where(seen, prices, np.nan), drivers, off[:-1])
        else:
            scarcity, curves = np.zeros(profile.shape), np.stack([profile] * len(HALF_LIVES))
        merit = curves.mean(axis=0)
        unexplained = filled - merit[:PAST_DAYS]
        base = merit[ahead]
        by_hour |= {
            f"merit.{days_}": curve[ahead] - base for days_, curve in zip(HALF_LIVES, curves, strict=True)
        }
        by_hour |= {
            "merit.scarcity": scarcity[ahead],
            "merit.scarcity_ramp": scarcity[ahead] - np.roll(scarcity, 1)[ahead],
            "merit.scarcity_in_day": scarcity[ahead] - scarcity[ahead].mean(axis=1, keepdims=True),
            "merit.scarcity_change": scarcity[ahead] - scarcity[PAST_DAYS - 1],
            "merit.miss_lag1": unexplained[-1],
            "merit.miss_recent": weighted_mean(unexplained, recency(PAST_DAYS, 5)),
            "merit.miss_like_days": like_days(unexplained, facts, 14)[ahead],
        }
        by_day |= {
            "merit.scarcity_max": scarcity[ahead].max(axis=1),
            "merit.scarcity_min": scarcity[ahead].min(axis=1),
            "merit.miss_last": unexplained[-1, -3:].mean(),
            "merit.miss_lag1_mean": unexplained[-1].mean(),
        }
    if inventory.exaa:
        exaa = scale.apply(known.at("price_exaa", known.slots(-PAST_DAYS, PAST_DAYS + 1)))
        guess = base[0]
        base = np.concatenate([np.where(np.isnan(exaa[-1]), guess, exaa[-1])[None], base[1:]])
        by_hour |= {
            "exaa.price": base[0],
            "exaa.surprise": base[0] - guess,
            "exaa.gap_lag1": prices[-1] - exaa[-2],
            "exaa.gap_recent": weighted_mean(prices - exaa[:-1], recency(PAST_DAYS, 14)),
        }
        by_day["exaa.surprise_mean"] = (base[0] - guess).mean()
    for fuel in inventory.fuels:
        closes = known.at(fuel, known.slots(-28, 28)[:, 0])
        closes = np.log(closes[closes > 0])
        by_day[f"fuel.{fuel}_week"] = closes[-1] - closes[-6:].mean() if len(closes) else 0.0
        by_day[f"fuel.{fuel}_month"] = closes[-1] - closes.mean() if len(closes) else 0.0
    by_hour |= {"base.guess": base, "calendar.hour": np.arange(24.0)}
    by_day["calendar.lead"] = np.arange(1.0, days + 1)
    features = np.empty((days, 24, len(by_hour) + len(by_day)), np.float32)
    for place, values in enumerate(by_hour.values()):
        features[:, :, place] = values
    for place, values in enumerate(by_day.values(), len(by_hour)):
        features[:, :, place].T[:] = values
    features[np.isnan(features)] = 0
    return Example(scale, base, _shared((*by_hour, *by_day)), len(by_hour), features)


@cache
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


def _centred(courses: dict[str, Course]) -> dict[str, Floats]:
    """Each driver less its mean of the last week. Load, wind and solar keep one unit, so that they add up."""
    values = {name: or_zero(course.values) for name, course in courses.items()}
    spreads = {name: series[:PAST_DAYS].std() for name, series in values.items()}
    shared = np.sqrt(sum(spreads[name] ** 2 for name in spreads if name in _PHYSICAL))
    return {
        name: (series - series[PAST_DAYS - 7 : PAST_DAYS].mean())
        / ((shared if name in _PHYSICAL else spreads[name]) or 1)
        for name, series in values.items()
    }
