import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from epf_cli.errors import EpfError
from epf_cli.models import chronos2
from tests.models import chronos_stand_in
from tests.support import QUANTILES, SAMPLE, prices

FORECAST = ("forecast", "--model", "chronos2", "--issued")


@pytest.fixture(autouse=True)
def _no_pipeline_from_other_tests():
    chronos2.load_pipeline.cache_clear()


@pytest.fixture
def pipeline(monkeypatch):
    return chronos_stand_in.install(monkeypatch)


def test_one_run_gives_the_forecast_and_its_bands(epf, pipeline, caplog):
    held = prices("2024-06-01", "2024-11-10")
    epf.add(held)
    result = epf(*FORECAST, "2024-10-22T11:30", "-o", "week.parquet")
    table, [task] = pd.read_parquet("week.parquet"), pipeline.tasks
    assert (result.stderr, caplog.text) == ("", "")
    assert list(task["target"]) == list(held["price"][held["time"] < "2024-10-22T22:00Z"][-2048:])
    assert list(task["future_covariates"]["day_off"]) == [0] * 72 + [0.5] * 24 + [1] * 25 + [0] * 48
    offsets = table[QUANTILES].sub(table["forecast"], axis="index").to_numpy()
    assert offsets == pytest.approx(
        np.tile([-16.45, -12.82, -6.74, 0, 6.74, 12.82, 16.45], (169, 1)), abs=0.01
    )
    assert set(table["basis"]) == {"prices"}


def test_a_holiday_is_a_day_off_and_a_short_history_will_do(epf, pipeline):
    epf.add(prices("2024-09-01", "2024-10-01"))
    epf(*FORECAST, "latest", "--days", 3)
    [task] = pipeline.tasks
    assert list(task["future_covariates"]["day_off"]) == [0] * 24 + [1] * 24 + [0] * 24
    assert len(task["target"]) == 31 * 24


def test_weather_is_observed_until_it_is_not_yet_known_and_then_the_outlook(sample, pipeline):
    issued = pd.Timestamp("2025-08-12T09:30Z")
    table = sample.table(*FORECAST, issued.isoformat())
    [task] = pipeline.tasks
    observed = pd.read_parquet(SAMPLE / "weather.parquet").set_index("time")
    outlooks = pd.read_parquet(SAMPLE / "outlooks.parquet").query("issued <= @issued")
    expected = outlooks.sort_values("issued").groupby("time").last()
    start = table["time"].min()
    past = pd.date_range(end=start, periods=2049, freq="h")[:-1]
    for variable in ("temperature", "wind_speed_100m", "radiation"):
        seen, said = (source.filter(like=variable).mean(axis=1) for source in (observed, expected))
        context = task["past_covariates"][variable]
        assert context[:-24] == pytest.approx(list(seen[past[:-24]]), abs=1e-3)
        assert context[-12:] == pytest.approx(list(said[past[-12:]]), abs=1e-3)
        assert task["future_covariates"][variable] == pytest.approx(list(said[table["time"]]), abs=1e-3)
    assert set(table["basis"]) == {"prices+outlook"}


def test_without_the_extra_the_message_says_what_to_install(epf, monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    epf.add(prices("2024-09-01", "2024-10-01"))
    assert 'pip install ".[chronos]"' in epf(*FORECAST, "latest", exit_code=2).stderr


def test_weights_that_cannot_be_loaded_are_a_plain_failure(monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", chronos_stand_in)
    with pytest.raises(EpfError, match="The weights nowhere could not be loaded"):
        chronos2.load_pipeline("nowhere")


@pytest.mark.skipif(not find_spec("chronos"), reason="the chronos extra is not installed")
def test_the_real_network_is_near_the_reference_forecast(epf, reference, monkeypatch):
    from huggingface_hub import constants, try_to_load_from_cache

    if not try_to_load_from_cache("amazon/chronos-2", "model.safetensors"):
        pytest.skip("the weights have not been downloaded")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    epf("import", reference / "data/de/market.parquet")
    result = epf(*FORECAST, "2024-07-09T11:30", "-o", "week.parquet")
    published = pd.read_parquet(reference / "data/reference/chronos2_history.parquet")
    theirs = published[published["issued"] == "2024-07-09T09:30Z"][QUANTILES].to_numpy()
    assert np.abs(pd.read_parquet("week.parquet")[QUANTILES].to_numpy() - theirs).mean() < 0.1
    assert result.stderr == ""
