"""Users' own models, through the command line and as classes."""

import json
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.errors import BadInputError, EpfError
from epf_cli.evaluation.backtest import backtest, rolling_origins
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.memo import Memo
from epf_cli.market.zones import ZONES
from epf_cli.models.table import ModelChoice
from tests.data.test_view import data, largest_change, moments  # noqa: F401 (data is a fixture)
from tests.support import QUANTILES, ROOT, prices
from tests.test_docs import code_blocks

ISSUED = datetime(2025, 10, 22, 9, 30, tzinfo=UTC)
FORECAST = ("forecast", "--issued", "2024-10-22T11:30", "--model")
LAST_WEEK = """
    class Mine:
        def predict(self, past, future):
            print("thinking")
            return [past["price"].iloc[-168 + hour % 168] + {shift} for hour in range(len(future))]
"""


@pytest.fixture
def autumn(epf, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    epf.add(prices("2024-09-01", "2024-11-10"))
    yield epf
    sys.modules.pop("ideas", None)


def write_model(source):
    """As for a new process, which has not imported the file yet."""
    sys.modules.pop("ideas", None)
    Path("ideas.py").write_text(dedent(source))


def test_a_class_in_the_working_directory_gets_bands_and_a_test_of_significance(autumn):
    write_model(LAST_WEEK.format(shift=30))
    span = ("--from", "2024-10-01", "--to", "2024-10-20", "--days", 1)
    result = autumn("evaluate", "--model", "ideas:Mine,NAIVE", *span, "--json", "-o", "rows.parquet")
    mine, naive = (rows.reset_index() for _, rows in pd.read_parquet("rows.parquet").groupby("model"))
    np.testing.assert_allclose(mine["forecast"], naive["forecast"] + 30)
    assert set(mine["model"]) == {"ideas:Mine"} and (mine["q05"] < mine["forecast"] - 20).all()
    assert json.loads(result.stdout)["tests"][0]["winner"] == "naive"
    assert "thinking" in result.stderr


def test_the_model_in_the_docs_runs(autumn):
    autumn.add(prices("2024-09-01", "2024-11-10").eval("load_forecast = 50_000 + 100 * price"))
    write_model(code_blocks(ROOT / "docs/forecasts.md", "python")[0])
    line = ("--model", "naive,ideas:Mine", "--days", 1, "--from", "2024-10-01", "--to", "2024-10-03")
    naive, mine = autumn.summary("evaluate", *line)["overall"]
    assert mine["mae"] < naive["mae"] / 2


def test_a_changed_file_changes_the_forecast_and_nothing_is_saved(autumn):
    weeks = []
    for shift in (0, 5):
        write_model(LAST_WEEK.format(shift=shift))
        weeks.append(autumn.table(*FORECAST, "ideas:Mine"))
    np.testing.assert_allclose(weeks[1]["forecast"], weeks[0]["forecast"] + 5)
    assert not list(autumn.cache.glob("**/memo/*"))


def test_a_class_that_is_defined_again_shares_nothing_with_the_old_one(data):  # noqa: F811
    memo, known = Memo(), published_at(data, ISSUED)
    for level in (10, 20):
        mine = type("Mine", (), {"calibration_days": 7, "predict": lambda _, p, f, x=level: [x] * len(f)})
        assert set(issue(known, ModelChoice(mine), memo=memo).table["forecast"]) == {level}


@pytest.mark.parametrize(
    ("body", "exit_code", "said"),
    [
        (
            "def predict(self, past, future): return 1 / 0",
            1,
            "ZeroDivisionError: division by zero (FILE, line 2)",
        ),
        ("def predict(self, past, future): return [1] * 168", 1, "169 rows of future, and returned 168"),
        ("def predict(self, past, future): pass", 1, "returned NoneType"),
        ("def predict(self, past, future): return ['dear'] * len(future)", 1, "returned list"),
        ("def predict(self, past, future): return [[1, 2]] * len(future)", 1, "returned 169 by 2"),
        ("def predict(self, past, future): return [1e999] * len(future)", 1, "no finite forecast for 169"),
        ("def predict(self, past, future): raise SystemExit(0)", 1, "Mine.predict failed"),
        ("predict = fit = lambda self, past: past['wind']", 1, "Mine.fit failed"),
        ("def forecast(self): pass", 2, "no method predict"),
        ("refit_days = 0; predict = print", 2, "refit_days must be a whole number"),
        ("import nowhere", 2, "No module named 'nowhere' (FILE, line 2)"),
        ("def predict(", 2, "SyntaxError"),
    ],
)
def test_a_faulty_model_is_a_plain_error(autumn, body, exit_code, said):
    write_model(f"class Mine:\n    {body}\n")
    message = autumn(*FORECAST, "ideas:Mine", exit_code=exit_code).stderr
    assert said.replace("FILE", str(Path.cwd() / "ideas.py")) in message


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ideas:Other", "has no class Other"),
        ("absent.ideas:Mine", "no module"),
        ("../ideas:Mine", "not a model"),
    ],
)
def test_a_wrong_name_is_refused(autumn, name, said):
    write_model(LAST_WEEK.format(shift=0))
    assert said in autumn.refusal(*FORECAST, name)


def test_neither_the_settings_nor_a_table_can_name_code_to_run(autumn):
    write_model(LAST_WEEK.format(shift=0))
    autumn(*FORECAST, "ideas:Mine", "-o", "week.parquet")
    write_model("open('ran', 'w').close()")
    autumn("explain", "week.parquet", exit_code=None)
    tuned = '[tuned.DE."ideas:Mine"]\nchosen_on_prices_before = 2024-01-01T00:00:00Z\nsettings = {}'
    (autumn.cache / "epf.toml").write_text(tuned)
    assert "Unknown model" in autumn.refusal(*FORECAST, "naive")
    assert not Path("ran").exists()


def test_the_tables_hold_what_was_known_and_no_more(data):  # noqa: F811
    calls = []

    class Spy:
        calibration_days = 7

        def predict(self, past, future):
            calls.append((past, future))
            return np.zeros(len(future))

    with_france = MarketData(data.market, data.hourly, outlooks=data.outlooks)
    with_france.neighbours = {"FR": MarketData(ZONES["FR"], data.hourly[["price"]] + 1)}
    issue(published_at(with_france, ISSUED), ModelChoice(Spy))
    past, future = calls[0]
    assert list(future.index) == list(pd.date_range("2025-10-22T22:00Z", periods=169, freq="h"))
    assert (past.index.name, future.index.name) == ("time", "time")
    pd.testing.assert_series_equal(past["price"], data.hourly["price"][:"2025-10-22 21:00"], check_freq=False)
    assert list(past["FR:price"]) == list(past["price"] + 1)
    assert past["load"].last_valid_index() == pd.Timestamp("2025-10-22T06:00Z")
    assert list(future) == list(past.drop(columns="price"))
    counts = future.count()
    assert (counts["load_forecast"], counts["price_exaa"]) == (24, 24)
    assert not counts[["load", "solar_forecast", "FR:price", "gas_price"]].any()
    newest = data.outlooks[data.outlooks["issued"] <= ISSUED].groupby("time").last()
    np.testing.assert_allclose(
        future["coast__temperature"], newest["coast__temperature"].reindex(future.index)
    )


class ReadsEverything:
    calibration_days = 10

    def __init__(self, weight=1.0):
        self.weight = weight

    def fit(self, past):
        self.level = past.mean().sum() / 1e4

    def predict(self, past, future):
        return self.level + self.weight * (past.tail(72).mean().sum() + future.sum(axis="columns")) / 1e4


def test_a_users_model_is_not_moved_by_what_was_not_yet_known(data):  # noqa: F811
    @settings(max_examples=4)
    @given(issued=moments, seed=st.integers(0, 99))
    def unmoved(issued, seed):
        assert largest_change(data, ModelChoice(ReadsEverything, {"weight": 2}), issued, seed) == 0

    unmoved()


def test_fit_is_called_once_a_week_on_days_that_the_calendar_fixes(data):  # noqa: F811
    ends = []

    class Counted(ReadsEverything):
        def fit(self, past):
            ends.append(past.index[-1].date())
            super().fit(past)

    origins = rolling_origins(data, date(2025, 10, 14), date(2025, 10, 24))
    rows = backtest(data, origins, [ModelChoice(Counted)], days=2).table
    assert len(ends) == 4 and set(np.diff(sorted(ends))) == {pd.Timedelta(days=7)}
    alone = issue(origins[-1].known, ModelChoice(Counted), 2).table
    np.testing.assert_allclose(rows.tail(len(alone))[QUANTILES], alone[QUANTILES])


def test_replays_from_before_the_outlooks_began_may_fail_but_others_may_not(data):  # noqa: F811
    class NeedsWind:
        def predict(self, past, future):
            return 100 - int(future["coast__wind_speed_100m"].iloc[0]) + np.zeros(len(future))

    class FailsInSeptember:
        def predict(self, past, future):
            assert future.index[0].month != 9
            return np.zeros(len(future))

    assert issue(published_at(data, ISSUED), ModelChoice(NeedsWind)).table["q95"].notna().all()
    with pytest.raises(EpfError, match=r"FailsInSeptember\.predict failed in the forecast from 2025-09"):
        issue(published_at(data.without(["outlook"]), ISSUED), ModelChoice(FailsInSeptember))


def test_an_instance_is_not_a_model():
    with pytest.raises(BadInputError, match="an instance of ReadsEverything"):
        ModelChoice(ReadsEverything())
