"""Signals: inputs that may say much about the price, and may say nothing.

A user's declared input and another zone's EXAA price are such. They are kept out of the other features,
where a useless one would add noise and a strong one would be shrunk, and correct the forecast last.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import View
from epf_cli.features import calendar
from epf_cli.features.exaa import bump, implied_prices, recent_spreads
from epf_cli.features.regression import forward_filled, or_zero, recency, weighted_mean
from epf_cli.features.scaling import PriceScale
from epf_cli.features.selection import EXAA, PAST_DAYS

# An input's anomaly is cut at this many standard deviations, and then made about as large as a price's.
_WIDEST_ANOMALY, _ANOMALY_SIZE = 4, 0.3
_LEAST_HOURS = 72
# Two zones count as coupled in an hour in which their scaled prices are about this near.
_COUPLING_HALF_LIFE, _COUPLED_WITHIN = 10, 0.15
_NIGHT = np.exp(-np.arange(24) / 3)


class Signals(NamedTuple):
    """By name, [lead day, 24]. They are zero or NaN where a signal has nothing to say."""

    terms: dict[str, Floats]
    """Regressors for the forecast's error."""
    gates: dict[str, Floats]
    """Each multiplies the learners' correction of the base forecast, so that a signal can overrule it."""


def declared_signals(view: View, declared: Input, scale: PriceScale, base: Floats) -> Signals:
    """A user's input, in any unit: its anomalies, and the price that a regression on it alone implies."""
    zone, column = view.neighbours[declared.zone] if declared.zone else view, declared.column
    hours = view.slots(-PAST_DAYS, PAST_DAYS + len(base))
    values = zone.at(column, hours)
    values[:PAST_DAYS] = zone.past_weather([column], hours[:PAST_DAYS])[0]
    if (ahead := zone.outlook(hours[PAST_DAYS:]).values.get(column)) is not None:
        np.copyto(values[PAST_DAYS:], ahead, where=np.isnan(values[PAST_DAYS:]))
    prices = view.at("price", hours[:PAST_DAYS])
    both, given = np.isfinite(values[:PAST_DAYS] + prices), np.isfinite(values[PAST_DAYS:])
    news: Floats = np.zeros(base.shape)
    since_yesterday = since_last_week = since_last_month = news
    r_squared = 0.0
    if both.sum() >= _LEAST_HOURS:
        values = forward_filled(values - values[:PAST_DAYS][both].mean())
        past, coming, prices = values[:PAST_DAYS], values[PAST_DAYS:], prices[both]
        slope = past[both] @ prices / (past[both] @ past[both] or 1)
        r_squared = (slope * past[both]).var() / (prices.var() or 1)
        news = or_zero(r_squared * (scale.apply(prices.mean() + slope * coming) - base)) * given
        # An input that had not moved before, such as an outage's size, is measured by its first move.
        spread = np.sqrt(np.nanmean(values**2)) or 1.0
        anomalies = [(coming - weighted_mean(past[-days:], np.ones(days))) / spread for days in (1, 7, 28)]
        since_yesterday, since_last_week, since_last_month = _ANOMALY_SIZE * np.clip(
            anomalies, -_WIDEST_ANOMALY, _WIDEST_ANOMALY
        )
    terms = {
        "news": news,
        "since_yesterday": since_yesterday * given,
        "since_last_week": since_last_week * given,
        "since_last_month": since_last_month * given,
        # Beyond its last value, a slow input is likely to stay as it is, and day 1's news to last a while.
        "as_it_last_was": since_last_week * ~given,
        "lasting_news": news[0].mean() * ~given,
    }
    return Signals(terms, {"r_squared": r_squared * given})


def exaa_signals(
    zone: View, scale: PriceScale, own: Floats, base: Floats, facts: Floats, drivers: Mapping[str, Floats]
) -> Signals:
    """Another `zone`'s EXAA price. It counts for more in hours in which the two zones have been coupled.

    `own` are this zone's scaled prices on the past days, and `drivers` are as for `implied_prices`.
    """
    hours = zone.slots(-PAST_DAYS, PAST_DAYS + 1)
    early, theirs = scale.apply(zone.at(EXAA, hours)), scale.apply(zone.at("price", hours))
    theirs[PAST_DAYS] = np.nan
    theirs = np.where(np.isnan(theirs), early, theirs)
    exaa, past = theirs[PAST_DAYS], theirs[:PAST_DAYS]
    coupled = weighted_mean(
        np.exp(-np.abs(own - past) / _COUPLED_WITHIN), recency(PAST_DAYS, _COUPLING_HALF_LIFE)
    )
    between_auctions = recent_spreads(past - early[:PAST_DAYS], facts)
    given, stale = np.isfinite(exaa), between_auctions["stale_days"] / 2
    # The news is how far the base forecast lies from their price, and from what that implies for ours.
    direct = or_zero(exaa - base[0]) * or_zero(coupled)
    indirect = or_zero(implied_prices(own, theirs, facts[:, calendar.OFF], drivers) - base[0]) * given
    on_day_one = {
        "difference": or_zero(exaa - base[0]).clip(-1, 1),
        "bump": coupled * bump(exaa[None])[0],
        "usual_spread": coupled * between_auctions["usual_spread"] * given,
    }
    for name, news in (("direct", direct), ("indirect", indirect)):
        on_day_one |= {
            name: news,
            f"{name}_if_stale": news * stale,
            f"{name}_at_night": news * _NIGHT,
            f"{name}_mean": news.mean() * given,
            f"{name}_mean_if_stale": news.mean() * stale,
        }
    later = {
        "later": indirect,
        "later_direct_mean": direct.mean(),
        "later_indirect_mean": indirect.mean(),
        "later_evening": indirect[-3:].mean(),
    }
    is_day_one = np.zeros(base.shape)
    is_day_one[0] = 1
    terms = {name: is_day_one * term for name, term in on_day_one.items()}
    terms |= {name: (1 - is_day_one) * term for name, term in later.items()}
    gates = {"given": 1, "coupled": coupled, "stale": stale}
    return Signals(terms, {name: is_day_one * given * gate for name, gate in gates.items()})
