"""The mean and the paths of a table with bands, and the auction's limits."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm, norm, spearmanr

import epf_cli
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.forecasting.drivers import drivers_table
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.paths import mean_of, paths_table, price_paths
from epf_cli.market.zones import Market, PriceLimits
from tests.support import QUANTILES, prices

LEVELS = [int(name[1:]) / 100 for name in QUANTILES]


def banded(distribution, first="2024-10-01", last="2024-10-02", **columns):
    table = prices(first, last)[["time"]]
    return table.assign(**dict(zip(QUANTILES, distribution.ppf(LEVELS), strict=True)), **columns)


def test_the_mean_is_that_of_the_paths_and_close_to_a_skewed_distributions():
    skewed = lognorm(0.6, scale=80)
    table = banded(skewed)
    mean = mean_of(table[QUANTILES].to_numpy())
    assert mean == pytest.approx(price_paths(table, 20_000).mean(axis=0), rel=0.02)
    assert mean == pytest.approx(skewed.mean(), rel=0.03)


def test_paths_linger_at_zero_and_still_follow_their_bands():
    """Moved up by 1,000, the same bands have no zero within reach, and so show the paths without it."""
    table, far = banded(norm(40, 22)), banded(norm(1040, 22))
    paths, unstuck = price_paths(table, 20_000), price_paths(far, 20_000) - 1000
    assert np.quantile(paths, LEVELS) == pytest.approx(table[QUANTILES].iloc[0].to_numpy(), abs=0.5)
    assert (paths < -10).mean() < 0.5 * (unstuck < -10).mean()
    np.testing.assert_allclose(paths[unstuck > 15], unstuck[unstuck > 15], atol=0.01)


def test_the_chance_of_a_negative_price_is_about_right_on_real_prices(reference):
    """A summer of Dutch prices. Bands that passed freely through zero would state a third more hours."""
    frames = {"NL": pd.read_parquet(reference / "data/europe/NL.parquet")}
    rows = epf_cli.backtest(frames, "NL", "2023-03-01", "2023-10-31", every=7, model="naive")
    stated = np.mean([(price_paths(week, 200) < 0).mean() for _, week in rows.groupby("issued")])
    assert stated == pytest.approx((rows["actual"] < 0).mean(), rel=0.2)


@pytest.mark.parametrize("columns", [{}, {"market": "AT"}], ids=["bare", "named"])
def test_paths_keep_within_the_limits_of_their_own_day(columns):
    paths = price_paths(banded(norm(1000, 2000), "2022-05-10", "2022-05-11", **columns), 500)
    assert (paths.min(), paths[:, :24].max(), paths[:, 24:].max()) == (-500, 3000, 4000)


def test_a_market_of_ones_own_has_its_own_limits_or_none():
    table = banded(norm(40_000, 9000), market="OWN")
    own = Market("OWN", "UTC", price_limits=(PriceLimits(date.min, 0, 50_000),))
    assert price_paths(table, 500, own).max() == 50_000
    assert price_paths(table, 500).max() > 60_000
    assert price_paths(table.drop(columns="market"), 500).max() > 60_000


def test_paths_from_tables_keep_to_an_own_markets_limits_however_they_are_drawn(tmp_path):
    own = Market("OWN", "Europe/Berlin", price_limits=(PriceLimits(date.min, 0, 180),))
    frame = prices("2024-09-01", "2024-10-22")
    frame["price"] = np.random.default_rng(0).uniform(1, 179, len(frame))
    week = epf_cli.forecast(frame, own, "latest", model="naive")
    drawn = epf_cli.paths(frame, own, "latest", model="naive", count=50)
    assert (drawn["price"].min(), drawn["price"].max()) == (0, 180)
    week.to_parquet(tmp_path / "week.parquet")
    pd.testing.assert_frame_equal(paths_table(pd.read_parquet(tmp_path / "week.parquet"), 50), drawn)
    week.attrs = {}  # As after a CSV file.
    with pytest.raises(epf_cli.BadInputError, match="price limits of OWN"):
        paths_table(week, 50)
    pd.testing.assert_frame_equal(paths_table(week, 50, own), drawn)
    with pytest.raises(epf_cli.BadInputError, match="several forecasts"):
        paths_table(pd.concat([week, week]), 50, own)


def test_two_markets_tables_do_not_share_their_draws():
    ours, theirs = (
        price_paths(banded(norm(80, 20), market=name), 1000).mean(axis=1) for name in ("DE", "FR")
    )
    assert abs(spearmanr(ours, theirs).statistic) < 0.15


@pytest.mark.parametrize("minutes", [60, 15])
def test_no_figure_of_a_forecast_lies_beyond_the_limits_and_the_drivers_still_add_up(minutes):
    hourly = prices("2024-09-01", "2024-10-22").set_index("time").sub(80).clip(-22, 15)
    market = Market("OWN", "Europe/Berlin", price_limits=(PriceLimits(date.min, -22, 15),))
    known = published_at(MarketData(market, hourly), datetime(2024, 10, 22, 9, 30, tzinfo=UTC))
    forecast = issue(known, minutes=minutes)
    table = forecast.table
    for figures in (table[["forecast", "mean", *QUANTILES]].to_numpy(), price_paths(table, 200, market)):
        assert (figures.min(), figures.max()) == (-22, 15)
    assert (table["q50"] == table["forecast"]).all() and (table["forecast"] == 15).any()
    sums = drivers_table(forecast).groupby("time")["contribution"].sum()
    np.testing.assert_allclose(sums, table["forecast"], atol=1e-3)
