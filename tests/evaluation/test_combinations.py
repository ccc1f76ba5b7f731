from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import time_machine

import epf_cli
from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.errors import BadInputError
from epf_cli.forecasting import from_cache
from epf_cli.forecasting.combination import learnt_weights
from epf_cli.forecasting.drivers import drivers_table
from epf_cli.models.naive import Naive
from epf_cli.models.vendor import Vendor
from tests.dispatch.support import battery
from tests.evaluation.test_vendors import HOURS, saved, vendor

NUMBERS = ["forecast", "mean", "q05", "q10", "q50", "q90", "q95"]
AT = ("--issued", "2024-10-26T11:30", "--days", 3)  # Its first day has 25 hours.
ACME = vendor("2024-09-20", "2024-11-05")


@pytest.fixture
def desk(epf, monkeypatch):
    for model in (Naive, Vendor):
        monkeypatch.setattr(model, "calibration_days", 30)
    epf.add(HOURS)
    return epf


def bought(epf, table=ACME, name="acme", *more):
    return epf("import", saved(table, f"{name}.csv"), "--vendor", name, *more)


def forecast(epf, model, *more, exit_code=0):
    return epf.table("forecast", "--model", model, *AT, *more, exit_code=exit_code)


def test_a_vendor_is_a_model_until_it_is_undone(desk):
    bought(desk, ACME, "Acme")
    table = forecast(desk, "acme").merge(HOURS)
    assert len(table) == 25 + 24
    assert (table["forecast"] - table["price"]).to_numpy() == pytest.approx(table["lead_day"].to_numpy())
    assert "Did you mean acme?" in desk.refusal("forecast", "--model", "naive+acmee", *AT)
    desk("undo")
    assert "Unknown model 'acme'" in desk.refusal("forecast", "--model", "acme", *AT)


def test_a_good_vendor_gains_weight_and_the_base_stands_in_beyond_its_horizon(desk):
    bought(desk)
    alone, both = (forecast(desk, model).merge(HOURS) for model in ("naive", "naive+acme"))
    near = both["lead_day"] <= 2
    error, width = (lambda t: (t["forecast"] - t["price"]).abs(), lambda t: t["q90"] - t["q10"])
    assert error(both)[near].mean() < 0.6 * error(alone)[near].mean()
    assert width(both)[near].mean() < width(alone)[near].mean()
    pd.testing.assert_frame_equal(both[NUMBERS][~near], alone[NUMBERS][~near])
    pd.testing.assert_frame_equal(forecast(desk, "acme+naive")[NUMBERS], both[NUMBERS])

    summary = desk.summary("forecast", "--model", "naive+acme", *AT, "--paths", 5)["combination"]
    weights = np.array(summary["weights"]["acme"])[both["lead_day"] - 1]
    by_hand = (1 - weights) * alone["forecast"] + weights * (both["price"] + both["lead_day"])
    assert both["forecast"].to_numpy() == pytest.approx(by_hand.to_numpy())
    assert summary["mae"] < summary["base_mae"]
    said = " ".join(desk("forecast", "--model", "naive+acme", *AT).stdout.split())
    assert f"and {summary['weights']['acme'][1]:.0%} on average up to day 2." in said


def test_nothing_that_a_vendor_issues_later_is_seen(desk):
    """It knows the prices, so any leak would show. Nor does a model of the user's get to see it."""
    Path("spy.py").write_text(
        "class Spy:\n"
        "    calibration_days = 7\n"
        "    def predict(self, past, future):\n"
        "        assert list(past) == ['price'] and not list(future)\n"
        "        return past['price'].to_numpy()[-len(future):]\n"
    )
    models, moment = ("acme", "naive+acme", "spy:Spy+acme"), pd.Timestamp("2024-10-26 11:30+02:00")
    bought(desk, ACME[ACME["issued"] <= moment])
    before = [forecast(desk, model) for model in models]
    later = vendor("2024-10-27", "2024-11-05", at="11:31", days=3)
    bought(desk, later.assign(forecast=later["forecast"] + 40))
    for model, table in zip(models, before, strict=True):
        pd.testing.assert_frame_equal(forecast(desk, model), table)


def test_auto_never_reads_a_vendor_and_a_combinations_drivers_add_up(desk):
    before = forecast(desk, "auto")
    bought(desk)
    pd.testing.assert_frame_equal(forecast(desk, "auto"), before)
    store, issued = Store(Cache(desk.cache), "DE"), pd.Timestamp("2024-10-26 11:30+02:00")
    both = from_cache.forecast(store, issued, saved_choice(store, "acme+auto"), days=3)
    pulls = drivers_table(both).query("driver == 'acme'")["contribution"].to_numpy()
    assert np.abs(pulls).mean() > 1
    assert pulls == pytest.approx((both.table["forecast"] - before["forecast"]).to_numpy())
    with pytest.raises(BadInputError, match="a file may not load"):
        saved_choice(store, "auto+spy:Spy")


def test_weights_have_not_seen_the_prices_that_they_are_scored_on():
    distances, errors = np.random.default_rng(1).normal(size=(2, 60, 3, 24))
    errors += distances / 2
    days = np.arange(60)
    changed = np.where((days[:, None] + np.arange(3) >= 40)[..., None], -errors, errors)
    first, second = (learnt_weights(distances[None], one, days)[0] for one in (errors, changed))
    assert np.array_equal(first[:41], second[:41])
    assert (first[41] > second[41]).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda prices: prices * np.nan, "acme is late: it has no current forecast of 2024-10-27 to"),
        (lambda prices: prices / 10, "in another unit"),
        (lambda prices: prices * 4.3, "in another unit"),
        (lambda prices: prices * 0, "stands still at 0"),
    ],
)
def test_the_base_stands_in_for_a_late_or_broken_vendor_with_exit_code_3(desk, spoil, message):
    today = ACME["issued"] == pd.Timestamp("2024-10-26 09:00+02:00")
    bought(desk, ACME.assign(forecast=ACME["forecast"].mask(today, spoil(ACME["forecast"]))))
    assert message in " ".join(desk("forecast", "--model", "naive+acme", *AT, exit_code=3).stderr.split())
    both = forecast(desk, "naive+acme", exit_code=3)
    pd.testing.assert_frame_equal(both[NUMBERS], forecast(desk, "naive")[NUMBERS])
    assert "no credible forecast" in desk.refusal("forecast", "--model", "acme", *AT)


@pytest.mark.parametrize("factor", [10, 0.1])
def test_another_unit_is_doubted_on_import_also_in_forecasts_of_one_day(desk, factor):
    assert not bought(desk, vendor("2024-10-01", "2024-10-26", days=1)).stderr
    today = vendor("2024-10-27", "2024-10-27", days=1)
    assert "many times" in bought(desk, today.assign(forecast=factor * today["forecast"])).stderr
    assert "many times" in desk("forecast", "--model", "naive+acme", *AT, exit_code=3).stderr


def test_a_vendor_that_never_works_on_saturdays_is_not_late(desk):
    bought(desk, ACME[ACME["issued"].dt.day_of_week < 5])
    assert desk.summary("forecast", "--model", "naive+acme", *AT)["combination"]["weights"]["acme"] == [0] * 3


def test_status_shows_how_old_a_vendors_newest_credible_forecast_is(desk):
    today = ACME["issued"] == pd.Timestamp("2024-10-26 09:00+02:00")
    bought(desk, ACME.assign(forecast=ACME["forecast"].mask(today, 0)))
    with time_machine.travel(pd.Timestamp("2024-10-26 12:00+02:00").timestamp(), tick=False):
        summary = desk.summary("status")
    row = summary["inputs"][-1]
    assert (row["input"], row["hours_behind"]) == ("forecasts that acme issued", 3)
    assert any("stands still at 0" in line for line in summary["warnings"])


def test_a_run_does_without_a_vendor_in_the_markets_that_it_does_not_serve(desk):
    bought(desk)
    replace(desk, market="FR").add(HOURS)
    both, line = replace(desk, market="DE,FR"), ("run", "--no-fetch", *AT, "--model")
    table = both.table(*line, "naive+acme")
    assert dict(table.groupby("market")["model"].first()) == {"DE": "naive+acme", "FR": "naive"}
    assert "Unknown model 'acmee'" in both(*line, "naive+acmee", exit_code=2).stderr


@pytest.mark.parametrize("command", ["evaluate", "dispatch"])
def test_a_backtest_says_how_often_it_did_without_the_vendor(desk, command):
    bought(desk, vendor("2024-09-20", "2024-10-21", days=1))
    line = (command, *([battery()] if command == "dispatch" else []), "--model", "naive+acme", "--days", 1)
    (warning,) = desk.summary(*line, "--from", "2024-10-20", "--to", "2024-10-24")["warnings"]
    assert warning.startswith("At 3 of the 5 issue times, the first 2024-10-21 11:30 CEST, acme had no")
    assert not desk.summary(*line, "--from", "2024-10-20", "--to", "2024-10-21")["warnings"]


def test_bad_imports_are_refused(desk):
    line = ("import", saved(ACME), "--vendor")
    assert "another name" in desk.refusal(*line, "auto")
    assert "only 40 letters" in desk.refusal(*line, "../a")
    saved(ACME.assign(forecast=ACME["forecast"] / 10))
    assert "another unit" in desk.refusal(*line, "acme")
    saved(pd.concat([ACME.assign(model="a"), ACME.assign(model="b")]))
    assert "several models" in desk.refusal(*line, "acme")


def test_backtests_and_the_library_agree_with_the_command(desk):
    bought(desk)
    days = ("--from", "2024-10-26", "--to", "2024-10-27", "--days", 3, "--resolution", 15)
    table = desk.table("evaluate", "--model", "naive,acme,naive+acme", *days)
    last = table.query("model == 'naive+acme' and issued == issued.max()").reset_index()
    one = forecast(desk, "naive+acme", "--resolution", 15)
    pd.testing.assert_frame_equal(last[NUMBERS], one[NUMBERS])
    ours = epf_cli.forecast(
        HOURS, "DE", AT[1], model="naive+acme", days=3, resolution=15, vendors={"acme": ACME}
    )
    pd.testing.assert_frame_equal(ours[NUMBERS], one[NUMBERS])
