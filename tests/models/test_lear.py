from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import cut_at, published_at
from epf_cli.errors import BadInputError
from epf_cli.evaluation.backtest import rolling_origins
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import ZONES, Market
from epf_cli.models.lasso import lasso
from epf_cli.models.lear import Lear, LearParameters
from epf_cli.models.table import ModelChoice
from tests.models import support
from tests.support import prices

MORNING = datetime(2024, 10, 22, 9, 30, tzinfo=UTC)


def market(first="2024-06-01"):
    """Prices that fall with a wind forecast, which the past does not foretell."""
    table = prices(first, "2024-11-15").set_index("time")
    wind = np.random.default_rng(1).uniform(0, 40_000, len(table) // 24 + 1)
    table["wind_onshore_forecast"] = wind[
        (clock.market_days(table.index, "Europe/Berlin") - pd.Timestamp(first)).days
    ]
    return table.assign(price=table["price"] - table["wind_onshore_forecast"] / 500)


def predicted(known, days=7, **settings):
    return support.predicted(known, "lear", days, **settings)


def mae(data, first, last, every, inputs=Inputs.AS_ISSUED):
    views = [origin.known for origin in rolling_origins(data, first, last, every, inputs=inputs)]
    times = clock.times_of(np.concatenate([known.horizon(1) for known in views]))
    errors = np.concatenate([predicted(known, 1) for known in views]) - data.prices_at(times, 60)
    return np.abs(errors).mean(), times


@pytest.mark.parametrize("rows", [56, 600])
def test_the_solver_agrees_with_scikit_learn(rows):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(rows, 100)).cumsum(axis=1) / 7
    targets = inputs[:, [5, 40, 90]] * [7, -14, 3] + random.normal(3, 2, (rows, 3))
    penalty = LearParameters().penalty / rows**0.5
    x, y = inputs, targets / targets.std(axis=0)
    exact = Lasso(penalty, tol=1e-9, max_iter=100_000).fit(x, y)
    weights, intercepts = lasso(inputs, targets, penalty)
    assert np.abs((inputs @ weights + intercepts) / targets.std(axis=0) - exact.predict(x)).mean() < 0.01
    weights, _ = lasso(inputs, targets, penalty, steps=3000)
    assert weights / targets.std(axis=0) == pytest.approx(exact.coef_.T, abs=1e-3)


def test_it_beats_naive_on_every_lead_day_with_three_months_of_prices(epf):
    epf.add(prices("2024-08-01", "2024-11-05"))
    summary = epf.summary("evaluate", "--model", "lear", "--from", "2024-10-20", "--to", "2024-10-29")
    assert max(score["rmae"] for score in summary["by_lead_day"]) < 0.9
    assert 0.65 < summary["overall"][0]["coverage_80"] < 0.95


def test_a_wind_forecast_helps_only_once_it_is_known():
    data, span = MarketData(ZONES["DE"], market()), (date(2024, 10, 1), date(2024, 11, 10), 4)
    assert mae(data, *span, Inputs.TSO_FORECASTS)[0] < 8
    assert mae(data, *span)[0] > 15


def test_the_basis_names_the_inputs_for_the_first_day():
    data = MarketData(ZONES["DE"], market().eval("price_exaa = price + 1"))
    views = [
        published_at(data, MORNING - timedelta(hours=3)),
        published_at(data, MORNING, Inputs.TSO_FORECASTS),
    ]
    assert [Lear(view, LearParameters()).plan.basis for view in views] == [
        "history",
        "history+tso-forecasts+exaa",
    ]


def test_a_longer_horizon_does_not_change_the_first_days():
    known = published_at(MarketData(ZONES["DE"], market()), MORNING)
    fortnight = predicted(known, 14)
    assert len(fortnight) == 14 * 24 + 1
    assert fortnight[:24] == pytest.approx(predicted(known, 1))
    assert fortnight[:169] == pytest.approx(predicted(known, 7))


def test_a_scenario_keeps_the_hours_of_the_day():
    table = prices("2024-06-01", "2024-11-15").set_index("time")
    known = cut_at(MarketData(ZONES["DE"], table), datetime(2024, 10, 8, tzinfo=UTC))
    assert np.abs(predicted(known) - table["price"][clock.times_of(known.horizon(7))]).mean() < 6.2


def test_gaps_constant_inputs_and_a_young_input_do_no_harm():
    clean = prices("2024-06-01", "2024-11-15").set_index("time")
    holed = clean.assign(solar_forecast=0.0, load_forecast=clean["price"][-30 * 24 :] * 0 + 5e4)
    holed.loc[np.random.default_rng(0).random(len(holed)) < 0.03, "price"] = np.nan
    holed.loc["2024-09-10":"2024-09-20", "price"] = np.nan
    forecasts = [predicted(published_at(MarketData(ZONES["DE"], table), MORNING)) for table in (clean, holed)]
    assert np.abs(np.subtract(*forecasts)).mean() < 2


def test_the_first_sunlight_in_an_hour_does_not_throw_the_forecast():
    table = prices("2024-06-01", "2024-11-15").set_index("time")
    dark = np.random.default_rng(0).uniform(0, 1, len(table))
    table["solar_forecast"] = np.where((table.index.hour - 8) % 24 < 8, 20_000, dark)
    brighter = table.copy()
    brighter.loc["2024-10-22 04:00":"2024-10-22 07:00", "solar_forecast"] = 3000
    usual, bright = (predicted(published_at(MarketData(ZONES["DE"], t), MORNING)) for t in (table, brighter))
    assert np.abs(bright - usual).max() < 3


def test_a_wild_input_cannot_take_the_forecast_far_outside_past_prices():
    table = market().eval("price_exaa = price + 1")
    table.loc["2024-10-23", "price_exaa"] = 1e6
    assert predicted(published_at(MarketData(ZONES["DE"], table), MORNING)).max() < 4 * table["price"].max()


def test_a_price_that_never_moves_is_forecast_as_it_is():
    known = published_at(MarketData(ZONES["DE"], market().assign(price=42.0)), MORNING)
    assert predicted(known) == pytest.approx(42)


def test_the_forecast_is_the_mean_over_the_windows():
    known = published_at(MarketData(ZONES["DE"], market()), MORNING)
    short, long = (predicted(known, windows=[days]) for days in (28, 100))
    assert np.abs(short - long).mean() > 1
    assert predicted(known, windows=[28, 100]) == pytest.approx((short + long) / 2)


@pytest.mark.parametrize("settings", [{"windows": []}, {"windows": [3]}, {"penalty": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(BadInputError, match=next(iter(settings))):
        _ = ModelChoice("lear", settings).parameters


def test_it_lands_near_the_published_ensemble(reference):
    table, published = (
        pd.read_parquet(reference / f"data/lago/{name}.parquet").set_index("time")
        for name in ("DE", "DE_published")
    )
    span = (published.index[0].date(), published.index[-1].date(), 20)
    ours, times = mae(MarketData(Market("LAGO", "UTC"), table), *span, Inputs.TSO_FORECASTS)
    assert ours < 1.05 * (published["lear_ensemble"] - table["price"])[times].abs().mean()
