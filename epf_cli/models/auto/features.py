"""The features of one forecast. To give `auto` another, add a line to one of the dicts here.

A feature is an array of [lead day, 24], [24] or [lead day], or one number. It should be of about the size of
a scaled price, which is 1, and NaN counts as zero. The learners get it under its name, and so does the table
of `forecasting.history.training_table`. For example, in `_prices`:

    "price.week_high": prices[-7:].max(axis=0),

Every day must have the same features, in the same shapes. A view shows only the inputs that the plan names,
so a feature of a column that `auto` does not yet read also needs that column in `features/selection.py`.
"""

from collections.abc import Collection

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.view import View
from epf_cli.features import calendar, exaa
from epf_cli.features.drivers import above_recent
from epf_cli.features.lone_prices import without_lone_prices
from epf_cli.features.merit_order import merit_order, on_grid
from epf_cli.features.neighbours import neighbour_prices
from epf_cli.features.regression import or_zero
from epf_cli.features.residual_load import WindowMeans
from epf_cli.features.selection import EXAA, PAST_DAYS, DriverInputs, FurtherInputs
from epf_cli.features.signals import Signals, declared_signals, exaa_signals
from epf_cli.models.auto.situation import MILD, WARM, YESTERDAY, Fundamentals, PricesAndCalendar, Situation
from epf_cli.models.auto.table import CONTEXT, EARLY_AUCTION, GATE, SCALE, SIGNAL
from epf_cli.models.base import Arrays

Features = dict[str, Floats | float]

# From how many hours later to how many.
_AROUND = {
    "day_before": (-36, -13),
    "half_day_before": (-12, -5),
    "hours_before": (-4, -2),
    "hour_before": (-1, -1),
    "hour_after": (1, 1),
    "hours_after": (2, 4),
    "half_day_after": (5, 12),
    "day_after": (13, 36),
}
# In scaled prices: what counts as near the base forecast and near zero, and a neighbour's widest spread.
_NEAR_BASE, _NEAR_ZERO, _WIDEST_SPREAD = 1 / 3, 0.5, 2
_DEGREES_A_UNIT = 5
_MORNING_HOURS = 4
# Fuels: the days of closes read, the largest move in the logarithm, and the most that a price's level may
# count beside its spread. The weight makes the feature about as large as the others.
_FUEL_DAYS, _LARGEST_FUEL_MOVE, _MOST_LEVERAGE, _FUEL_WEIGHT = 21, 0.4, 5, 3


def main_features(situation: Situation, as_normal: Collection[str] = ()) -> Arrays:
    """The base forecast, and all that is made of prices, the calendar, load, wind, solar and neighbours."""
    now, fundamentals = situation.now, Fundamentals.of(situation, as_normal)
    base = merit_order(fundamentals.observations)
    features = _calendar(now) | _prices(now) | _drivers(situation, fundamentals)
    if situation.selection.has_outlook:
        features |= _temperature(now, fundamentals)
    if fundamentals.drivers:
        features |= _residual_load(now, fundamentals.residual_load)
    if situation.selection.has_neighbours:
        features |= _neighbours(situation, fundamentals, "neighbours" in as_normal)
    # A past price that is far from the base forecast was most likely an accident.
    for name in ("price.yesterday", "price.last_week", "price.profile"):
        features[f"{name}.if_near"] = _NEAR_BASE * np.tanh((features[name] - base) / _NEAR_BASE)
    # Prices stick at zero, where wind and solar plants start to switch off.
    zero = now.scale.apply(np.zeros(1))[0]
    features |= {
        "base": base,
        "base.below_zero": np.maximum(zero - base, 0),
        "base.near_zero": np.maximum(zero + _NEAR_ZERO - base, 0),
        "zero": zero,
        f"{SCALE}level": now.scale.level,
        f"{SCALE}spread": now.scale.spread,
    }
    # What another price implies for this one depends on the drivers too.
    drivers = on_grid(fundamentals.drivers | {"region": fundamentals.residual_load}, PAST_DAYS, days=1)
    return _as_arrays(features | {f"{CONTEXT}{name}": values for name, values in drivers.items()})


def further_features(
    view: View, further: FurtherInputs, main: Arrays, as_normal: Collection[str] = ()
) -> Arrays:
    """Those of fuels, EXAA and the user's inputs. They are made after the `main` features.

    So the main features of past days stay valid when one of these inputs comes or goes.
    """
    base = main["base"]
    drivers = {name.removeprefix(CONTEXT): main[name] for name in main if name.startswith(CONTEXT)}
    now, features = PricesAndCalendar.of(view, len(base)), Features()
    for fuel in further.fuels:
        features |= _fuel(now, fuel, "fuel" in as_normal)
    if further.exaa:
        features |= _exaa(now, base, drivers, "exaa" in as_normal)
    for one in further.declared:
        signals = declared_signals(view, one, now.scale, base)
        features |= _signals(str(one), signals, str(one) in as_normal)
    for zone in further.exaa_zones:
        signals = exaa_signals(view.neighbours[zone], now.scale, now.prices, base, now.facts, drivers)
        features |= _signals(f"{zone}:{EXAA}", signals, "exaa" in as_normal)
    return _as_arrays(features)


def _as_arrays(features: Features) -> Arrays:
    return {name: np.asarray(values, np.float32) for name, values in features.items()}


def _same_weekday(now: PricesAndCalendar) -> np.ndarray:
    """For each coming day, the row of its weekday in the last week."""
    return PAST_DAYS - 7 + np.arange(now.days) % 7


def _calendar(now: PricesAndCalendar) -> Features:
    facts = now.facts[now.coming]
    return {
        "hour": np.arange(24.0),
        **{f"calendar.weekday{day}": facts[:, calendar.WEEKDAY] == day for day in range(7)},
        "calendar.holiday": facts[:, calendar.HOLIDAY],
        "calendar.bridge": facts[:, calendar.BRIDGE],
        "calendar.year_end": facts[:, calendar.YEAR_END],
        "calendar.off": facts[:, calendar.OFF],
        "calendar.off_day_before": now.off[YESTERDAY : now.coming.stop - 1],
        "calendar.off_day_after": now.off[PAST_DAYS + 1 : now.coming.stop + 1],
        "calendar.off_yesterday": now.off[YESTERDAY],
        "calendar.off_last_week": now.off[_same_weekday(now)],
        "season.sin": facts[:, calendar.SEASON_SIN],
        "season.cos": facts[:, calendar.SEASON_COS],
    }


def _prices(now: PricesAndCalendar) -> Features:
    profile = now.profile()
    prices = np.where(np.isnan(now.prices), profile[:PAST_DAYS], now.prices)
    surprise = prices[YESTERDAY] - profile[YESTERDAY]
    # For each coming day, the latest day of the last week that was as much a day off.
    unlikeness = np.abs(now.off[YESTERDAY : YESTERDAY - 7 : -1] - now.off[now.coming, None]).round(1)
    return {
        "price.profile": profile[now.coming],
        "price.yesterday": prices[-1],
        "price.two_days_ago": prices[-2],
        "price.three_days_ago": prices[-3],
        "price.last_week": prices[_same_weekday(now)],
        "price.last_like_day": prices[YESTERDAY - unlikeness.argmin(axis=1)],
        "price.surprise": surprise,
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


def _drivers(situation: Situation, fundamentals: Fundamentals) -> Features:
    coming, features = situation.now.coming, Features()
    for name, values in fundamentals.drivers.items():
        features |= {
            f"{name}.expected": values[coming],
            f"{name}.yesterday": values[YESTERDAY],
            f"{name}.mean": values[coming].mean(axis=1),
        }
    for driver in situation.selection.drivers:
        if driver.name == "wind":
            last = fundamentals.drivers["wind"][YESTERDAY]
            spread = situation.drivers["wind"].values[:PAST_DAYS].std() or 1
            features |= {
                "wind.last": last[-1],
                "wind.last_rise": last[-1] - last[-2],
                "wind.evening_rise": last[-1] - last[-4],
                "wind.this_morning": _latest_forecast_error(situation.now.view, driver) / spread,
            }
    return features


def _latest_forecast_error(view: View, driver: DriverInputs) -> float:
    """How far the last measured hours lay above their day-ahead forecast."""
    hours = view.slots(-2, 2).ravel()
    errors = np.sum(
        [view.at(real, hours) - view.at(forecast, hours) for real, forecast in driver.parts], axis=0
    )
    errors = errors[~np.isnan(errors)][-_MORNING_HOURS:]
    return float(errors.mean()) if len(errors) else 0.0


def _temperature(now: PricesAndCalendar, fundamentals: Fundamentals) -> Features:
    """Heating and cooling move the price by more than the market's own load explains."""
    cold = np.maximum(MILD - fundamentals.celsius, 0)
    changes = {
        "colder_than_lately": above_recent(cold, 3),
        "colder_than_usual": above_recent(cold, 21),
        "frost": fundamentals.frost,
        "heat": above_recent(np.maximum(fundamentals.celsius - WARM, 0), 7),
    }
    return {f"temperature.{name}": degrees[now.coming] / _DEGREES_A_UNIT for name, degrees in changes.items()}


def _residual_load(now: PricesAndCalendar, residual_load: Floats) -> Features:
    """It is in standard deviations."""
    coming = residual_load[now.coming]
    around = WindowMeans(residual_load, np.arange(residual_load.size).reshape(-1, 24)[now.coming])
    return {
        **{f"residual_load.{name}": around.mean(*hours) - coming for name, hours in _AROUND.items()},
        "residual_load.now": coming,
        "residual_load.high": np.maximum(coming - 1, 0),
        "residual_load.low": np.minimum(coming + 1, 0),
        "residual_load.within_day": coming - coming.mean(axis=1, keepdims=True),
        "residual_load.since_yesterday": coming - residual_load[YESTERDAY],
        "residual_load.max": coming.max(axis=1),
        "residual_load.min": coming.min(axis=1),
    }


def _neighbours(situation: Situation, fundamentals: Fundamentals, as_normal: bool) -> Features:
    """How the zone differs from its region. A spread between coupled zones' prices tends to close."""
    now, zones = situation.now, situation.selection.neighbour_prices
    home = np.zeros((len(now.off), 24)) if fundamentals.home is None else fundamentals.home
    features: Features = {
        "home.now": home[now.coming],
        "home.since_yesterday": home[now.coming] - home[YESTERDAY],
    }
    if zones:
        theirs = without_lone_prices(now.scale.apply(neighbour_prices(now.view, zones)))
        spreads = or_zero(theirs - now.prices[-len(theirs) :]).clip(-_WIDEST_SPREAD, _WIDEST_SPREAD)
        spreads = np.zeros_like(spreads) if as_normal else spreads - spreads.mean()
        features |= {
            "neighbours.spread": spreads[-1],
            "neighbours.week_spread": spreads[-7:].mean(axis=0),
            "neighbours.day_spread": spreads[-1].mean(),
            "neighbours.last_spread": spreads[-1, -1],
        }
    return features


def _fuel(now: PricesAndCalendar, fuel: str, as_normal: bool) -> Features:
    """How far the last close is from those behind the recent prices, as if prices were to follow in full."""
    leverage = 0 if as_normal else np.clip(now.scale.level / now.scale.spread, 0, _MOST_LEVERAGE)
    closes = now.view.at(fuel, now.view.slots(-_FUEL_DAYS, _FUEL_DAYS)[:, 0])
    closes = np.log(closes[closes > 0]) if (closes > 0).any() else np.zeros(1)
    moves = {"week": closes[-1] - closes[-6:].mean(), "month": closes[-1] - closes.mean()}
    return {
        f"fuel.{fuel}_{span}": _FUEL_WEIGHT
        * leverage
        * np.clip(move, -_LARGEST_FUEL_MOVE, _LARGEST_FUEL_MOVE)
        for span, move in moves.items()
    }


def _exaa(now: PricesAndCalendar, base: Floats, drivers: Arrays, as_normal: bool) -> Features:
    """EXAA's news for the later days. Lead day 1 is first forecast without it, and then set beside it."""
    prices = now.scale.apply(now.view.at(EXAA, now.view.slots(-PAST_DAYS, PAST_DAYS + 1)))
    tomorrow = np.full(24, np.nan) if as_normal else prices[-1]
    news = or_zero(tomorrow - base[0]) * (np.arange(now.days) > 0)[:, None]
    for_day_one = {
        "price": tomorrow,
        "implied": exaa.implied_prices(now.prices, prices, now.off, drivers),
        **exaa.recent_spreads(now.prices - prices[:-1], now.facts),
    }
    return {
        "exaa.news": news,
        "exaa.news_mean": news.mean(axis=1),
        "exaa.news_last": news[:, -3:].mean(axis=1),
        **{f"{EARLY_AUCTION}{name}": values for name, values in for_day_one.items()},
    }


def _signals(source: str, signals: Signals, as_normal: bool) -> Features:
    named = {f"{SIGNAL}{source}.{name}": values for name, values in signals.terms.items()}
    named |= {f"{GATE}{source}.{name}": values for name, values in signals.gates.items()}
    return {name: np.zeros_like(values) if as_normal else or_zero(values) for name, values in named.items()}
