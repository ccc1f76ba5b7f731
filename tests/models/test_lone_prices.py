"""No lone price steers the next day, and a change that lasts still does."""

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.features.lone_prices import without_lone_prices
from epf_cli.forecasting.history import History
from epf_cli.forecasting.memo import Memo
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from tests.models.test_auto import ISSUED, sample


def base_with(hourly, issued):
    """A function from some hours of the newest day and their price to tomorrow's base. None is doubted."""
    memo, midnight = Memo(), issued.normalize()

    def base(hours=(), price=np.nan):
        changed = hourly.copy()
        changed.loc[[midnight + pd.Timedelta(hours=hour) for hour in hours], "price"] = price
        view = published_at(MarketData(ZONES["DE"], changed).unvalidated(), issued.to_pydatetime())
        return History(view, ModelChoice(), 1, memo).median(view.first_day).mean()

    return base


def assert_no_hour_steers(base):
    usual = base()
    for hour in (0, 12, 20, 22, 23):
        lowest, zero, highest = (base([hour], price) - usual for price in (-100, 0, 999))
        assert max(map(abs, (lowest, zero, highest))) < 15, hour
        assert highest > -5, hour


def test_on_the_simulated_market():
    base = base_with(sample("market").set_index("time"), ISSUED)
    assert_no_hour_steers(base)
    assert base(range(19, 24), 170) - base() > 10 > base([23], 170) - base()
    assert base(range(19, 24), 0) - base() < -15


def test_a_wrong_price_does_not_drag_the_last_hour_along():
    prices = np.random.default_rng(0).normal(0, 0.1, (30, 24))
    prices[-1, 21:] = 0, -9, 0
    bounded = without_lone_prices(prices)[-1]
    assert abs(bounded[23]) < 1e-12 and -1 < bounded[22] < 0


def test_on_real_prices(reference):
    day = "2023-10-17"
    hourly = pd.read_parquet(reference / "data/de/market.parquet").set_index("time")["2022-09-01":day]
    assert_no_hour_steers(base_with(hourly, pd.Timestamp(f"{day} 11:30", tz="CET")))
