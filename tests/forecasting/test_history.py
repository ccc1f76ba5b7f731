"""Work on past days is reused while, and only while, all that it was made from stays the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.errors import BadInputError
from epf_cli.forecasting import history
from epf_cli.forecasting.history import History, training_table
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.memo import Memo
from epf_cli.market.zones import ZONES
from epf_cli.models.auto import features
from epf_cli.models.table import ModelChoice
from tests.models.test_auto import ISSUED, sample


@pytest.fixture(scope="module")
def data():
    """Outlooks begin five weeks before the forecast, so the days before that have synthetic ones."""
    hourly = sample("market").merge(sample("weather")).set_index("time")["2025-07-10":]
    hourly = hourly.assign(price_exaa=hourly["price"] + 1, gas_price=30.0 + hourly.index.day % 5)
    outlooks = sample("outlooks").query("issued > '2025-08-05T00:00Z'")
    french = MarketData(ZONES["FR"], hourly.drop(columns="price_exaa") * 0.9, outlooks=outlooks)
    return MarketData(ZONES["DE"], hourly, outlooks=outlooks, neighbours={"FR": french})


def tomorrow(data, memo, issued=ISSUED):
    view = published_at(data, issued.to_pydatetime())
    return History(view, ModelChoice(), 1, memo).median(view.first_day)


@pytest.fixture(scope="module")
def warm(data):
    return (memo := Memo()), tomorrow(data, memo)


def edited(data, column, factor=1.1):
    zone, _, name = column.rpartition(":")
    if zone == "FR":
        return replace(data, neighbours={"FR": edited(data.neighbours["FR"], name)})
    if zone == "outlook":
        old = data.outlooks["issued"].between("2025-08-08", "2025-08-12")
        return replace(
            data, outlooks=data.outlooks.assign(**{name: data.outlooks[name] * np.where(old, factor, 1)})
        )
    hourly = data.hourly.copy()
    hourly.loc["2025-08-02":"2025-08-04", name] *= factor
    return replace(data, hourly=hourly)


@pytest.mark.parametrize(
    "column",
    [
        *("price", "load", "price_exaa", "gas_price", "coast__wind_speed_100m"),
        *("outlook:coast__wind_speed_100m", "FR:wind_onshore_forecast", "FR:price"),
    ],
)
def test_an_old_value_that_is_corrected_reaches_the_forecast(data, warm, column):
    (memo, before), corrected = warm, edited(data, column)
    after = tomorrow(corrected, memo)
    np.testing.assert_array_equal(after, tomorrow(corrected, Memo()))
    assert not np.array_equal(after, before)


def test_yesterdays_work_on_unfinished_synthetic_outlooks_is_done_again(data):
    data = replace(data, outlooks=data.outlooks.query("issued > '2025-09-09T00:00Z'"), neighbours={})
    memo, later = Memo(), published_at(data, (ISSUED + pd.Timedelta(days=1)).to_pydatetime())
    issue(published_at(data, ISSUED.to_pydatetime()), days=2, memo=memo)
    pd.testing.assert_frame_equal(issue(later, days=2, memo=memo).table, issue(later, days=2).table)


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_other_neighbours_do_not_cost_the_work_on_the_zones_own_outlooks(data, warm, monkeypatch):
    outlooks, rows = (
        counted(monkeypatch, history, "archived_outlook"),
        counted(monkeypatch, features, "main_features"),
    )
    alone = data.without(["neighbours"])
    found = tomorrow(alone, warm[0])
    assert rows and not outlooks
    np.testing.assert_array_equal(found, tomorrow(alone, Memo()))


def test_exaa_and_fuels_come_and_go_without_costing_the_main_features(data, warm, monkeypatch):
    rows = counted(monkeypatch, features, "main_features")
    assert not np.array_equal(tomorrow(data.without(["exaa", "fuels"]), warm[0]), warm[1])
    assert not rows


def test_the_training_table_has_what_came_beside_what_was_known(data):
    view = published_at(data.without(["neighbours"]), ISSUED.to_pydatetime())
    table = training_table(issue(view, days=2))
    wall = table["first_day"] + pd.to_timedelta(24 * (table["lead_day"] - 1) + table["hour"], "h")
    came = data.hourly["price"].reindex(wall.dt.tz_localize("CET"))
    np.testing.assert_array_equal(table["price"], came)
    assert wall.max() < pd.Timestamp(view.first_day)
    assert len(table) == table["first_day"].nunique() * 7 * 24
    assert table["wind.expected"].corr(table["price"]) < -0.3
    assert table["price"].corr(table["scale.level"] + table["scale.spread"] * table["base"]) > 0.7
    with pytest.raises(BadInputError, match="Only auto"):
        training_table(issue(view, ModelChoice("naive")))
