import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.arima.model import ARIMA

from epf_cli.data.view import cut_at, published_at
from epf_cli.errors import TooLittleHistoryError
from epf_cli.forecasting.issue import issue
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import Inputs
from epf_cli.models.table import ModelChoice
from epf_cli.papers.scenario.preprocessing import Columns, Preprocessing, slots_around
from epf_cli.papers.scenario.regressors import Knn
from epf_cli.papers.scenario.weeks import SCENARIOS
from tests.models.support import predicted
from tests.papers.support import TINY, market_data, utc, windy_market
from tests.support import QUANTILES, ROOT, prices

TABLE = windy_market()
DATA = market_data(TABLE)


def predict(known, name, days=7, **settings):
    return predicted(known, name, days, **TINY.get(name, {}) | settings)


def morning_before(data, day, inputs=Inputs.AS_ISSUED):
    return published_at(data, issue_moment(data.market, date.fromisoformat(day)), inputs)


def mae(known, name, **settings):
    actual = DATA.hourly["price"].to_numpy()[known.horizon(7) - DATA.first_hour]
    return np.abs(predict(known, name, **settings) - actual).mean()


@pytest.mark.parametrize("name", TINY)
def test_a_week_with_a_clock_change_has_169_hours_and_ordered_bands(name):
    table = issue(morning_before(DATA, "2022-10-27"), ModelChoice(name, TINY[name])).table
    assert len(table) == 169
    assert (np.diff(table[QUANTILES], axis=1) >= 0).all()
    assert (table["q95"] - table["q05"] > 5).all()


@pytest.mark.parametrize("name", TINY)
def test_a_scenario_is_blind_to_all_from_its_first_instant_but_not_to_the_hour_before(name):
    def forecast(changed_from):
        table = TABLE.copy()
        table.loc[table["time"] >= changed_from, table.columns[1:]] *= 3
        return predict(cut_at(market_data(table), SCENARIOS[2]), name, variant="stationary")

    untouched = forecast(utc("2030-01-01"))
    np.testing.assert_array_equal(forecast(SCENARIOS[2]), untouched)
    assert np.abs(forecast(SCENARIOS[2] - pd.Timedelta(hours=1)) - untouched).max() > 0.01


def test_a_scenario_is_trained_on_exactly_the_8760_hours_before_it():
    table, oldest = prices("2021-08-01", "2022-09-20"), SCENARIOS[1] - pd.Timedelta(hours=8760)

    def forecast(changed):
        data = market_data(table.assign(price=table["price"] + 500 * changed))
        return predict(cut_at(data, SCENARIOS[1]), "arima")

    np.testing.assert_array_equal(forecast(table["time"] < oldest), forecast(False))
    assert not np.array_equal(forecast(table["time"] == oldest), forecast(False))


@pytest.mark.parametrize("known", [morning_before(DATA, "2022-10-12"), cut_at(DATA, SCENARIOS[3])])
def test_a_forecast_with_its_bands_costs_two_fits(known, monkeypatch):
    fits, learn = [], Knn.learn
    monkeypatch.setattr(Knn, "learn", lambda *arguments: fits.append(1) or learn(*arguments))
    issue(known, ModelChoice("knn"))
    assert len(fits) == 2


@pytest.mark.parametrize("variant", ["raw", "stationary"])
@pytest.mark.parametrize("name", ["arima", "knn"])
@pytest.mark.parametrize(("first", "last"), [("2021-12-01", "2022-03-25"), ("2022-07-01", "2022-10-28")])
def test_the_daily_peak_stays_at_its_hour_on_the_wall_clock_across_a_clock_change(name, variant, first, last):
    table = prices(first, last)
    table["price"] += 200 * (table["time"].dt.tz_convert("Europe/Berlin").dt.hour == 18)
    data = market_data(table)
    for known in (morning_before(data, last), cut_at(data, utc(last))):
        times = pd.to_datetime(known.horizon(7), unit="h", utc=True).tz_convert("Europe/Berlin")
        assert list(times[predict(known, name, variant=variant) > 170].hour) == [18] * 7


@pytest.mark.parametrize("name", TINY)
def test_each_model_learns_the_weekend_well_enough_to_beat_naive(name):
    table = prices("2022-03-01", "2022-09-20")
    known = cut_at(market_data(table), SCENARIOS[1])
    actual = table.set_index("time")["price"][SCENARIOS[1] :].to_numpy()[:168]
    settings = {"epochs": 12, "learning_rate": 0.02} if "lstm" in name else {}
    settings = {"max_iter": 30} if name == "gradient-boosting" else settings
    ours, naive = predict(known, name, **settings), predict(known, "naive")
    assert np.abs(ours - actual).mean() < np.abs(naive - actual).mean()


def test_observed_weather_helps_where_the_wind_sets_the_price():
    blind, seeing = (
        cut_at(DATA, SCENARIOS[3], inputs) for inputs in (Inputs.AS_ISSUED, Inputs.OBSERVED_WEATHER)
    )
    without, with_weather = (mae(known, "gradient-boosting", max_iter=60) for known in (blind, seeing))
    assert with_weather < 0.75 * without
    assert issue(seeing, ModelChoice("knn")).model.plan.basis == "prices+observed-weather+fuels"


def test_a_network_gives_the_same_numbers_whatever_was_trained_before_and_others_with_another_seed():
    known = cut_at(DATA, SCENARIOS[1])
    first = predict(known, "lstm")
    predict(cut_at(DATA, SCENARIOS[3]), "lstm", learning_rate=0.1)
    np.testing.assert_array_equal(predict(known, "lstm"), first)
    assert not np.array_equal(predict(known, "lstm", seed=1), first)


def test_a_network_stops_early():
    known = cut_at(DATA, SCENARIOS[1])
    short, long = (predict(known, "lstm", epochs=most, patience=1, learning_rate=0.1) for most in (30, 10**6))
    np.testing.assert_array_equal(short, long)


def test_arima_goes_on_as_the_kalman_filter_of_statsmodels_does():
    known, choice = cut_at(DATA, SCENARIOS[1]), ModelChoice("arima")
    series = np.random.default_rng(0).normal(size=300)
    expected = ARIMA(series, order=(2, 0, 1), trend="n").filter([0.6, 0.2, 0.4, 1.0]).forecast(24)
    model = choice.model_type(known, choice.parameters)
    found = model.extend((np.array([1, -0.6, -0.2]), np.array([1, 0.4])), None, known, series, 24)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["arima", "svm", "decision-tree"])
@pytest.mark.parametrize("days", [1, 14])
def test_the_least_history_with_gaps_and_weather_that_ended_is_enough(name, days):
    table = windy_market("2022-08-01", "2022-10-02")
    table.loc[500:, ["north__wind_speed", "south__wind_speed", "north__temperature"]] = np.nan
    table.loc[[30, 31, 32, 1490, 1491], "price"] = np.nan
    table = pd.concat([prices("2022-07-31", "2022-07-31"), table])
    forecast = issue(morning_before(market_data(table), "2022-10-03"), ModelChoice(name), days)
    assert forecast.table["forecast"].between(-50, 150).sum() == 24 * days
    assert "weather" not in forecast.model.plan.basis


def test_a_constant_price_is_forecast_as_it_is():
    known = cut_at(market_data(TABLE.assign(price=42.0)), SCENARIOS[1])
    np.testing.assert_allclose(predict(known, "arima"), 42)


def test_old_prices_do_not_make_up_for_an_empty_year():
    table = pd.concat([prices("2020-01-01", "2020-06-01"), prices("2022-09-01", "2022-09-20")])
    with pytest.raises(TooLittleHistoryError, match="has 8 days of prices to train on"):
        predict(cut_at(market_data(table), SCENARIOS[1]), "knn")


def test_preprocessing_imputes_weather_from_its_neighbours_and_carries_fuels_forward():
    known = cut_at(DATA, SCENARIOS[1])
    steps = Preprocessing(known, Columns.of(known))
    past, features = TABLE[TABLE["time"] < SCENARIOS[1]], steps.training_features
    assert features.weather.shape == (len(past), 2)
    gaps = past["south__wind_speed"].isna().to_numpy()
    assert abs(np.corrcoef(features.weather[gaps, 0], past["north__wind_speed"][gaps])[0, 1]) > 0.98
    carried = past["gas_price"].ffill()[48:-2]
    assert np.corrcoef(features.fuels[48:-2, 0], carried)[0, 1] == pytest.approx(1)
    assert np.ptp(steps.features(known, slots_around(known, 0, 168)).fuels) == 0


def test_diagnose_shows_a_trend_before_and_none_after_and_the_weather_components(epf):
    table = windy_market("2022-06-01", "2022-09-01")
    table["price"] = prices("2022-06-01", "2022-09-01")["price"] + np.arange(len(table)) / 10
    epf.add(table)
    diagnosis = epf.summary("prepare", "--diagnose")["diagnosis"]
    assert [row["verdict"] for row in diagnosis["stationarity"]] == ["not stationary", "stationary"]
    assert [round(row["cumulative"], 1) for row in diagnosis["components"]] == [0.7, 1.0]
    assert "Weather components kept: 2, from 3 columns" in epf("prepare", "--diagnose").stdout


def test_diagnose_works_on_prices_alone_and_refuses_too_few(epf):
    epf.add(prices("2022-06-01", "2022-06-10"))
    assert "Too little history" in epf.refusal("prepare", "--diagnose")
    epf.add(prices("2022-06-01", "2022-07-10"))
    assert "No weather components" in epf("prepare", "--diagnose").stdout


def test_tensorflow_loads_only_for_a_network_and_says_nothing(epf):
    epf.add(TABLE)
    script = """if True:
        import sys
        from epf_cli.cli.app import app
        from epf_cli.evaluation.grids import configurations

        def tune(model):
            options = ["--model", model, "--trials=1", "--folds=1", "--jobs=1", "--cache", sys.argv[1]]
            app(["tune", *options], standalone_mode=False)
            print("loaded:", "tensorflow" in sys.modules)

        configurations("lstm")
        tune("arima,svm")
        tune("lstm")
    """
    done = subprocess.run([sys.executable, "-c", script, epf.cache], capture_output=True, text=True, cwd=ROOT)
    assert [line for line in done.stderr.splitlines() if not line.startswith("Trials: ")] == []
    assert [line for line in done.stdout.splitlines() if "loaded" in line] == [
        "loaded: False",
        "loaded: True",
    ]
