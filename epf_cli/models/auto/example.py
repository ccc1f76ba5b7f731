"""One forecast's inputs, as the learners see them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from epf_cli.features import calendar
from epf_cli.features.drivers import Course, course_of, experience_of, latest_miss
from epf_cli.features.inventory import PAST_DAYS, Inventory
from epf_cli.features.merit_order import HALF_LIVES, at_like_scarcity, merit_order
from epf_cli.features.outlooks import OVERLAP_DAYS, outlook_of
from epf_cli.features.regression import like_days, or_zero, recency, weighted_mean
from epf_cli.features.scaling import StickyScale
from epf_cli.market.clock import DAY
from epf_cli.market.data import Floats
from epf_cli.market.known import OUTLOOK_DAYS, Known, Outlook
from epf_cli.models.memo import Memo

PHYSICAL = ("load", "wind", "solar")
YESTERDAY = PAST_DAYS - 1
"""The row of the last day that has prices."""
_EXPERIENCE_DAYS = 28


@dataclass(frozen=True)
class Example:
    """Prices are scaled. Features are finite, and zero where an input was missing."""

    scale: StickyScale
    base: Floats
    """[lead day, 24]: a first guess. The learners supply the remainder."""
    names: tuple[str, ...]
    hourly_count: int
    """The features from this one on are the same in all hours of a day."""
    features: Floats
    """[lead day, 24, name]"""
    early_auction: Floats | None
    """EXAA's prices on lead day 1, and its recent gaps to the main auction: [24, 4]."""


class Situation:
    """What was known, as arrays with a row for each of the PAST_DAYS and for each day to come."""

    def __init__(self, known: Known, inventory: Inventory, days: int, memo: Memo) -> None:
        self.known, self.inventory, self.days, self._memo = known, inventory, days, memo
        self.scale = StickyScale.as_of(known)
        first_day = known.first_day - PAST_DAYS * DAY
        facts = calendar.day_facts(known.market.holidays, first_day, PAST_DAYS + days + 1)
        self.facts, self.off_next_day = facts[:-1], facts[1:, calendar.OFF]
        self.off = self.facts[:, calendar.OFF]
        self.same_weekday = PAST_DAYS - 7 + np.arange(days) % 7
        self.prices = self.scale.apply(known.at("price", known.slots(-PAST_DAYS, PAST_DAYS)))
        self.profile = or_zero(like_days(self.prices, self.facts, 7))
        self.filled = np.where(np.isnan(self.prices), self.profile[:PAST_DAYS], self.prices)

    @cached_property
    def courses(self) -> dict[str, Course]:
        known, drivers = self.known, self.inventory.drivers
        if not drivers:
            return {}
        then = known.replay_every(_EXPERIENCE_DAYS)
        key = f"experience {drivers} {then.fingerprint}"
        experience = self._memo.recall_saved(key, lambda: experience_of(then, drivers))
        outlook = outlook_of(known, self.days) if self.inventory.has_outlook else Outlook({}, {})
        return {driver.name: course_of(known, driver, outlook, self.facts, experience) for driver in drivers}

    def example(self, muted: Collection[str] = ()) -> Example:
        """`muted` drivers are expected to be normal; muted "fuel" and "exaa" bring no news."""
        sheet = _Sheet()
        _add_calendar(sheet, self)
        _add_prices(sheet, self)
        base = self.profile[PAST_DAYS:]
        if self.courses:
            drivers = _centred(self.courses, muted)
            _add_drivers(sheet, self, drivers)
            base = _add_merit_order(sheet, self, drivers)
        _add_fuels(sheet, self, "fuel" in muted)
        early_auction = _add_exaa(sheet, self, base, "exaa" in muted) if self.inventory.exaa else None
        zero = self.scale.apply(np.zeros(1))[0]
        # Prices stick at zero, where wind and solar plants start to switch off.
        sheet.by_hour |= {
            "base": base,
            "base.below_zero": np.maximum(zero - base, 0),
            "base.near_zero": np.maximum(zero + 0.5 - base, 0),
        }
        sheet.by_day["zero"] = zero
        names = (*sheet.by_hour, *sheet.by_day)
        return Example(self.scale, base, names, len(sheet.by_hour), sheet.stacked(self.days), early_auction)


class _Sheet:
    """Features by name. One that is the same on all lead days may lack that axis."""

    def __init__(self) -> None:
        self.by_hour: dict[str, Floats] = {}
        self.by_day: dict[str, Floats | float] = {}

    def stacked(self, days: int) -> Floats:
        features = np.empty((days, 24, len(self.by_hour) + len(self.by_day)), np.float32)
        for place, by_hour in enumerate(self.by_hour.values()):
            features[:, :, place] = by_hour
        for place, by_day in enumerate(self.by_day.values(), len(self.by_hour)):
            features[:, :, place].T[:] = by_day
        features[np.isnan(features)] = 0
        return features


def _add_calendar(sheet: _Sheet, now: Situation) -> None:
    facts = now.facts[PAST_DAYS:]
    sheet.by_hour["hour"] = np.arange(24.0)
    sheet.by_day |= {f"calendar.weekday{day}": facts[:, calendar.WEEKDAY] == day for day in range(7)}
    sheet.by_day |= {
        "lead": np.minimum(np.arange(1.0, now.days + 1), OUTLOOK_DAYS),
        "calendar.holiday": facts[:, calendar.HOLIDAY],
        "calendar.bridge": facts[:, calendar.BRIDGE],
        "calendar.year_end": facts[:, calendar.YEAR_END],
        "calendar.off": facts[:, calendar.OFF],
        "calendar.off_day_before": now.off[YESTERDAY:-1],
        "calendar.off_day_after": now.off_next_day[PAST_DAYS:],
        "calendar.off_yesterday": now.off[YESTERDAY],
        "calendar.off_last_week": now.off[now.same_weekday],
        "season.sin": facts[:, calendar.SEASON_SIN],
        "season.cos": facts[:, calendar.SEASON_COS],
    }


def _add_prices(sheet: _Sheet, now: Situation) -> None:
    prices, surprise = now.filled, now.filled[YESTERDAY] - now.profile[YESTERDAY]
    unlikeness = np.abs(now.off[YESTERDAY : YESTERDAY - 7 : -1] - now.off[PAST_DAYS:, None]).round(1)
    sheet.by_hour |= {
        "price.profile": now.profile[PAST_DAYS:],
        "price.long_profile": like_days(now.prices, now.facts, 28)[PAST_DAYS:],
        "price.yesterday": prices[-1],
        "price.two_days_ago": prices[-2],
        "price.three_days_ago": prices[-3],
        "price.last_week": prices[now.same_weekday],
        "price.last_like_day": prices[YESTERDAY - unlikeness.argmin(axis=1)],
        "price.surprise": surprise,
    }
    sheet.by_day |= {
        "price.last": prices[-1, -1],
        "price.last_change": prices[-1, -1] - prices[-2, -1],
        "price.last_surprise": (surprise[-1] + surprise[-2]) / 2,
        "price.yesterday_mean": prices[-1].mean(),
        "price.yesterday_min": prices[-1].min(),
        "price.yesterday_max": prices[-1].max(),
        "price.week_spread": prices[-7:].std(),
        "price.month_mean": prices[-28:].mean(),
        "price.quarter_mean": prices.mean(),
    }


def _add_drivers(sheet: _Sheet, now: Situation, drivers: dict[str, Floats]) -> None:
    for name, values in drivers.items():
        sheet.by_hour |= {
            f"{name}.expected": values[PAST_DAYS:],
            f"{name}.yesterday": values[YESTERDAY],
            f"{name}.last_week": values[now.same_weekday],
        }
        sheet.by_day[f"{name}.mean"] = values[PAST_DAYS:].mean(axis=1)
    for driver in now.inventory.drivers:
        if driver.name == "wind":
            last = drivers["wind"][YESTERDAY]
            sheet.by_day |= {
                "wind.last": last[-1],
                "wind.last_rise": last[-1] - last[-2],
                "wind.evening_rise": last[-1] - last[-4],
                "wind.this_morning": latest_miss(now.known, driver) / now.courses["wind"].spread,
            }


def _add_merit_order(sheet: _Sheet, now: Situation, drivers: dict[str, Floats]) -> Floats:
    """Returns the price on the recent supply curve, for the days to come."""
    seen = np.all([course.known[:PAST_DAYS] for course in now.courses.values()], axis=0)
    # The drivers of the last prices may not all be measured yet, but they are well estimated.
    seen[-OVERLAP_DAYS:] = seen[-OVERLAP_DAYS - 7 :].any()
    prices = np.where(seen, now.prices, np.nan)
    if np.isfinite(prices).sum() >= 7 * 24:
        scarcity, curves = merit_order(prices, drivers, now.off)
    else:
        scarcity, curves = np.zeros(now.profile.shape), np.stack([now.profile] * len(HALF_LIVES))
    merit = curves.mean(axis=0)
    base, coming, miss = merit[PAST_DAYS:], scarcity[PAST_DAYS:], now.filled - merit[:PAST_DAYS]
    rise = np.diff(scarcity.ravel(), prepend=0).reshape(scarcity.shape)[PAST_DAYS:]
    sheet.by_hour |= {
        "merit.quick_curve": curves[0, PAST_DAYS:] - base,
        "merit.slow_curve": curves[-1, PAST_DAYS:] - base,
        "merit.like_scarcity": at_like_scarcity(prices, scarcity) - base,
        "merit.scarcity": coming,
        "merit.high_scarcity": np.maximum(coming - 1, 0),
        "merit.low_scarcity": np.minimum(coming + 1, 0),
        "merit.rise": rise,
        "merit.next_rise": np.roll(coming, -1, axis=1) - coming,
        "merit.within_day": coming - coming.mean(axis=1, keepdims=True),
        "merit.since_yesterday": coming - scarcity[YESTERDAY],
        "merit.miss_yesterday": miss[-1],
        "merit.miss_recent": recency(PAST_DAYS, 5) @ miss / recency(PAST_DAYS, 5).sum(),
        "merit.miss_like_days": like_days(miss, now.facts, 14)[PAST_DAYS:],
    }
    sheet.by_day |= {
        "merit.scarcity_max": coming.max(axis=1),
        "merit.scarcity_min": coming.min(axis=1),
        "merit.miss_last": miss[-1, -3:].mean(),
        "merit.miss_yesterday_mean": miss[-1].mean(),
    }
    return base


def _add_fuels(sheet: _Sheet, now: Situation, muted: bool) -> None:
    """How far the last close is from those behind the recent prices, as if prices were to follow in full."""
    leverage = 0 if muted else np.clip(now.scale.level / now.scale.spread, 0, 5)
    for fuel in now.inventory.fuels:
        closes = now.known.at(fuel, now.known.slots(-21, 21)[:, 0])
        closes = np.log(closes[closes > 0]) if (closes > 0).any() else np.zeros(1)
        sheet.by_day[f"fuel.{fuel}_week"] = 3 * leverage * np.clip(closes[-1] - closes[-6:].mean(), -0.4, 0.4)
        sheet.by_day[f"fuel.{fuel}_month"] = 3 * leverage * np.clip(closes[-1] - closes.mean(), -0.4, 0.4)


def _add_exaa(sheet: _Sheet, now: Situation, base: Floats, muted: bool) -> Floats:
    """EXAA's news for the later days. Lead day 1 is first forecast without it, and then set beside it."""
    exaa = now.scale.apply(now.known.at("price_exaa", now.known.slots(-PAST_DAYS, PAST_DAYS + 1)))
    early = np.full(24, np.nan) if muted else exaa[-1]
    news = or_zero(early - base[0]) * (np.arange(now.days) > 0)[:, None]
    sheet.by_hour["exaa.news"] = news
    sheet.by_day |= {"exaa.news_mean": news.mean(axis=1), "exaa.news_last": news[:, -3:].mean(axis=1)}
    gaps, weights = or_zero(now.prices - exaa[:-1]), recency(PAST_DAYS, 14)
    usual = weighted_mean(np.abs(gaps), weights).mean()
    gaps = np.clip(gaps, -2 * usual, 2 * usual)
    yesterday, evening = np.full(24, gaps[-1].mean()), np.full(24, gaps[-1, -4:].mean())
    return np.column_stack([early, weighted_mean(gaps, weights), yesterday, evening])


def _centred(courses: dict[str, Course], muted: Collection[str]) -> dict[str, Floats]:
    """Each driver less its mean of the last week. Load, wind and solar keep one unit, so that they add up."""
    shared = np.sqrt(sum(course.spread**2 for name, course in courses.items() if name in PHYSICAL))
    drivers = {}
    for name, course in courses.items():
        coming = course.normal if name in muted else course.values
        values = np.concatenate([course.values[:PAST_DAYS], coming[PAST_DAYS:]])
        centre = values[PAST_DAYS - 7 : PAST_DAYS].mean()
        drivers[name] = (values - centre) / (shared if name in PHYSICAL else course.spread)
    return drivers
