import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from datetime import date
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import cpu_count
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import save_tuned, saved_choice
from epf_cli.cli import workers as cli_workers
from epf_cli.errors import EpfError
from epf_cli.evaluation import workers
from epf_cli.evaluation.backtest import backtest, rolling_origins, scenario_origins
from epf_cli.evaluation.grids import configurations
from epf_cli.evaluation.tuning import best_by_rank_sum
from epf_cli.evaluation.workers import Workers
from epf_cli.forecasting.memo import Memo
from epf_cli.models.table import MODELS, ModelChoice
from epf_cli.papers.scenario.regressors import Knn
from epf_cli.papers.scenario.weeks import PAPER_SCORES, SCENARIOS
from epf_cli.reports.report import Report
from epf_cli.reports.tuned import with_saved_settings
from tests.papers.support import market_data, windy_market
from tests.support import ROOT, Epf, prices

TABLE = windy_market()
LONG_AGO = "chosen_on_prices_before = 2020-01-01T00:00:00Z"
SCORES = ["model", "scenario", "trial", "fold", "parameters", "mae", "rmse", "scenario_mae", "winner"]


@pytest.fixture
def market(epf):
    epf.add(TABLE)
    return epf


def knn(epf, *more, grid="[knn]\nn_neighbors = [1, 10, 60]", where=("--jobs", 1)):
    path = epf.cache.parent / "grid.toml"
    path.write_bytes(grid if isinstance(grid, bytes) else grid.encode())
    return "tune", "--model", "knn", "--grid", path, "--folds", 2, *where, *more


def test_the_trials_table_has_a_row_for_each_configuration_and_week_before_the_scenario(market):
    trials = market.table(*knn(market, "--scenario", "2"))
    assert list(trials)[:8] == ["model", "scenario", "trial", "fold", "parameters", "mae", "rmse", "seconds"]
    assert trials[["trial", "fold"]].to_numpy().tolist() == [[t, f] for t in (1, 2, 3) for f in (1, 2)]
    assert list((SCENARIOS[2] - trials["start"]).dt.days[:2]) == [14, 7]
    assert json.loads(trials["parameters"][2]) == {"n_neighbors": 10}
    assert set(trials["trial"][trials["winner"]]) == {trials.groupby("trial")["rmse"].mean().idxmin()}
    assert not (market.cache / "epf.toml").exists()


def test_a_scenario_scores_as_it_does_in_evaluate(market):
    tuned = market.summary(*knn(market, "--scenario", "1,3", grid="[knn]"))["table_1"][0]
    weeks = market.table("evaluate", "--model", "knn", "--scenario", "1,3").groupby("scenario")
    for name, measure in (("mae", mean_absolute_error), ("rmse", root_mean_squared_error)):
        expected = np.mean([measure(week["actual"], week["forecast"]) for _, week in weeks])
        assert tuned[f"chosen_{name}"] == pytest.approx(expected)


def test_a_scenario_that_favours_a_loser_changes_the_best_in_hindsight_and_not_the_winner(market):
    line = knn(market, "--scenario", "2", grid="n_neighbors = [1, 40]")
    before = market.table(*line)
    assert set(before["trial"][before["winner"]]) == {2}
    data = load(Store(Cache(market.cache)))
    losers = backtest(data, scenario_origins(data, [2]), [ModelChoice("knn", {"n_neighbors": 1})]).table
    market.add(losers[["time", "forecast"]].rename(columns={"forecast": "price"}), "--replace")
    after, row = market.table(*line), market.summary(*line)["table_1"][0]
    pd.testing.assert_frame_equal(*(t[["mae", "rmse", "winner"]] for t in (before, after)))
    assert row["best_rmse"] == pytest.approx(0, abs=1e-6)
    assert row["chosen_rmse"] == pytest.approx(2 * row["average_rmse"])
    assert row["chosen_rmse"] > 1


def test_the_rank_sum_can_pick_what_leads_in_neither_measure():
    scores = pd.DataFrame({"model": "m", "mae": [1, 2, 3, 4, 0], "rmse": [9, 6, 8, 5, np.nan]})
    assert list(best_by_rank_sum(scores, ["model"]).index) == [1]


def test_an_interrupted_search_resumes_and_computes_nothing_twice(market, monkeypatch):
    fits, learn = [], Knn.learn

    def interrupted(*arguments):
        fits.append(1)
        if len(fits) == 5:
            raise KeyboardInterrupt
        return learn(*arguments)

    monkeypatch.setattr(Knn, "learn", interrupted)
    market(*knn(market, "--scenario", "1"), exit_code=130)
    assert market.summary(*knn(market, "--scenario", "1"))["resumed"] == 4
    assert len(fits) == 9 + 1
    market.add(prices("2022-09-08", "2022-09-08"))
    assert market.summary(*knn(market, "--scenario", "1"))["resumed"] == 6


def test_a_failing_trial_is_recorded_and_the_rest_go_on(market):
    line = knn(market, grid="n_neighbors = [100000, 5]")
    trials = market.table(*line, exit_code=3).set_index("trial")
    assert trials.loc[1, "error"].str.contains("n_neighbors").all()
    assert trials.loc[1, "mae"].isna().all()
    assert trials.loc[2, "winner"].all()
    assert "knn failed in trial 1" in market(*line, exit_code=3).stderr
    assert "No trial succeeded" in market(*knn(market, grid="n_neighbors = 100000"), exit_code=1).stderr


def test_saved_settings_hold_only_for_forecasts_that_knew_the_prices_that_chose_them(market):
    own = '# Mine.\ncsv_style = "de"\n\n'
    own += f"[tuned.FR.svm]\n{LONG_AGO}\nsettings = {{}}\n"
    (market.cache / "epf.toml").write_text(own, "utf-8-sig")
    market(*knn(market, "--scenario", "1", "--save", grid="weights = 'uniform'"))
    assert (
        "Saved in epf.toml: knn with n_neighbors=3,"
        in market(*knn(market, "--scenario", "2,1", "--save", grid="n_neighbors = 3")).stdout
    )
    assert own in (market.cache / "epf.toml").read_text()

    store = Store(Cache(market.cache))
    data, choice = load(store), saved_choice(store, "knn")
    assert choice == ModelChoice("knn", {"n_neighbors": 3}, SCENARIOS[2])
    assert saved_choice(store, "svm") == ModelChoice("svm")
    origins = rolling_origins(data, date(2022, 9, 28), date(2022, 9, 29))
    saved, default, tuned = (
        backtest(data, origins, [each]).table["forecast"].to_numpy().reshape(2, -1)
        for each in (choice, ModelChoice("knn"), ModelChoice("knn", {"n_neighbors": 3}))
    )
    np.testing.assert_array_equal(saved, [default[0], tuned[1]])
    assert not np.allclose(default, tuned)

    def said(some):
        return with_saved_settings(Report("", [], {}), [choice], [o.known for o in some]).blocks[0].text

    assert said(origins[:1]).startswith("knn uses its defaults")
    assert said(origins[1:]).startswith("knn uses the tuned settings saved in epf.toml (n_neighbors=3,")
    assert "for 1 of the 2 forecasts" in said(origins)


def test_without_a_scenario_the_last_weeks_choose_and_the_next_forecast_may_use_the_winner(market):
    market.add(prices("2022-11-07", "2022-11-07")[:1])  # As in a file that ends at midnight UTC.
    trials = market.table(*knn(market, "--save"))
    assert trials["scenario"].isna().all()
    assert list(trials["start"][:2].dt.tz_convert("Europe/Berlin").dt.day) == [24, 31]
    saved = tomllib.loads((market.cache / "epf.toml").read_text())["tuned"]["DE"]["knn"]
    assert saved["chosen_on_prices_before"] == pd.Timestamp("2022-11-07", tz="Europe/Berlin")
    assert saved["settings"] == json.loads(trials["parameters"][trials["winner"]].iloc[0])


@pytest.mark.parametrize(
    "text",
    [
        'market = "DE"',
        "tuned = { FR = {} }",
        f"[tuned.DE.lear]\n{LONG_AGO}\nsettings.penalty = 1\n"
        f"[markets]\n[tuned.DE.svm]\n{LONG_AGO}\nsettings = {{}}",
    ],
)
def test_saving_changes_nothing_else_however_the_file_is_written(epf, text):
    epf.cache.mkdir()
    (epf.cache / "epf.toml").write_text(text)
    save_tuned(Store(Cache(epf.cache)), [ModelChoice("lear", {"windows": (56, 84)}, SCENARIOS[1])])
    expected = tomllib.loads(text)
    entry = {"chosen_on_prices_before": SCENARIOS[1], "settings": {"windows": [56, 84]}}
    expected.setdefault("tuned", {}).setdefault("DE", {})["lear"] = entry
    assert tomllib.loads((epf.cache / "epf.toml").read_text()) == expected


def test_a_file_that_saving_would_scramble_is_left_alone(epf):
    epf.cache.mkdir()
    (epf.cache / "epf.toml").write_text(text := f"tuned.DE.svm.settings.C = 1\ntuned.DE.svm.{LONG_AGO}\n")
    with pytest.raises(EpfError, match="a heading of its own"):
        save_tuned(Store(Cache(epf.cache)), [ModelChoice("knn", {"n_neighbors": 3}, SCENARIOS[1])])
    assert (epf.cache / "epf.toml").read_text() == text


def test_the_page_has_table_1_and_the_papers_figures(market, tmp_path):
    line = ["--scenario", "3", "--inputs", "observed-weather", "--report", tmp_path / "page.html"]
    shown = market(*knn(market, *line, grid="variant = ['raw', 'stationary']")).stdout
    assert "Hindsight" in shown
    page = (tmp_path / "page.html").read_text("utf-8")
    for part in ("106.97", "Spread of RMSE", "Raw against stationary", "by horizon", "against the price"):
        assert part in page


def test_auto_and_naive_can_be_tuned(market):
    trials = market.table("tune", "--model", "auto,naive", "--trials", 2, "--folds", 1, "--jobs", 1)
    assert list(trials["model"]) == ["auto", "auto", "naive"]
    assert trials["mae"].nunique() == 3


@pytest.mark.parametrize("model", MODELS)
def test_every_default_grid_is_valid_and_the_networks_have_eight_configurations(model):
    assert len(configurations(model)) >= (8 if "lstm" in model else 1)


def test_a_random_subset_is_part_of_every_larger_one():
    few, more, every = (configurations("lstm", most=most).items() for most in (2, 5, 99))
    assert [len(few), len(more), len(every)] == [2, 5, 8]
    assert all(trial in more for trial in few)
    assert all(trial in every for trial in more)


def test_a_grid_saved_on_windows_is_read_and_a_repeated_value_is_tried_once(market):
    grid = "\ufeff[KNN]\r\nn_neighbors = [5, 5, 7]\r\n".encode()
    assert market.table(*knn(market, grid=grid))["trial"].nunique() == 2


@pytest.mark.parametrize(
    ("more", "grid", "message"),
    [
        ((), "n_neighbours = [1]", "Did you mean n_neighbors?"),
        ((), "n_neighbors = [0]", "greater than or equal to 1"),
        ((), "n_neighbors = []", "no value for n_neighbors"),
        ((), "n_neighbors = [1", "grid.toml"),
        ((), "[kn]\nseed = 1", "Did you mean knn?"),
        ((), "[svm]\nC = 1", "no grid for knn"),
        ((), f"seed = {list(range(101))}\nstride = {list(range(1, 101))}", "the limit is 10,000"),
        (("--model", "knn,svm"), "seed = 1", "under its name"),
        (("--scenario", "4"), "[knn]", "Unknown scenario"),
        (("--folds", 20), "[knn]", "Use fewer --folds"),
        (("--save", "--inputs", "observed-weather"), "[knn]", "rest on hindsight"),
        (("--scheduler", "tcp://127.0.0.1:1"), "[knn]", "either --jobs or --scheduler"),
    ],
)
def test_bad_input_is_refused(market, more, grid, message):
    assert message in market.refusal(*knn(market, *more, grid=grid))


@pytest.mark.parametrize(
    ("names", "message"), [("de.knn", "write tuned.DE"), ("DE.kn", "Did you mean knn?"), ("XX.knn", "XX")]
)
def test_saved_settings_under_a_wrong_name_are_not_silently_ignored(market, names, message):
    text = f"[tuned.{names}]\n{LONG_AGO}\nsettings = {{}}"
    (market.cache / "epf.toml").write_text(text)
    assert message in market.refusal("prepare")


def assert_same_as_in_this_process(market, where, pool):
    alone = Epf(shutil.copytree(market.cache, market.cache.with_name("alone")))
    spread = market.table(*knn(market, "--scenario", "2", where=where))
    pd.testing.assert_frame_equal(spread[SCORES], alone.table(*knn(alone, "--scenario", "2"))[SCORES])
    assert market.summary(*knn(market, "--scenario", "2"))["resumed"] == 9

    data = market_data(TABLE[TABLE["time"].dt.strftime("%m-%d") != "10-03"])
    job = data, rolling_origins(data, date(2022, 10, 2), date(2022, 10, 6)), [ModelChoice("arima")]
    there, here = backtest(*job, workers=pool), backtest(*job)
    pd.testing.assert_frame_equal(there.table, here.table)
    pd.testing.assert_frame_equal(there.skipped, here.skipped)
    assert len(here.skipped) == 1


def test_jobs_have_a_limit_and_are_at_most_two_a_core(market):
    assert "256" in market.refusal(*knn(market, where=("--jobs", 100_000)))
    assert cli_workers.workers(256, None).jobs == min(256, 2 * cpu_count())


def test_off_a_terminal_a_search_says_how_far_it_is_also_during_a_long_trial(market, monkeypatch):
    assert "Trials: 0 of 6 done." in market(*knn(market)).stderr
    monkeypatch.setattr(cli_workers, "SECONDS_BETWEEN_LINES", 0.001)
    said = threading.Event()
    monkeypatch.setattr(cli_workers.typer, "echo", lambda line, err: "1 of 2" in line and said.set())
    for step in cli_workers.logged_progress(["quick", "long"], "Trials"):
        assert step == "quick" or said.wait(30)


def test_two_jobs_give_the_same_trials_and_backtests(market):
    assert_same_as_in_this_process(market, ("--jobs", 2), Workers(2))


def threads_allowed(shared, memo, task):
    return os.environ["OMP_NUM_THREADS"]


def die(shared, memo, task):
    os._exit(1)


def test_workers_keep_to_one_thread_and_a_dead_one_gives_a_message(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert dict(Workers(2).run(threads_allowed, None, Memo(), [0, 1])) == {0: "1", 1: "1"}
    with pytest.raises(EpfError, match="fewer --jobs"):
        list(Workers(2).run(die, None, Memo(), [0, 1]))


@pytest.fixture
def scheduler():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


# The worker is refused every file in the cache, as if it had another disk.
WORKER = """
import sys
from distributed.cli.dask_worker import main

def refuse(event, arguments):
    if event in ("open", "os.mkdir") and sys.argv[2] in str(arguments[0]):
        raise SystemExit("the worker reached for the cache")

sys.addaudithook(refuse)
main([sys.argv[1], "--nthreads=2", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"])
"""


def assert_resumes(market, scheduler):
    """Days that the cluster has finished are not sent to it again, unless their data has changed."""

    def evaluate(last, *where):
        with patch.object(workers, "_on_cluster", wraps=workers._on_cluster) as sent:
            table = market.table("evaluate", "--model", "naive", "--from", "2022-10-02", "--to", last, *where)
        return table, [day for call in sent.call_args_list for stretch in call.args[3] for day in stretch]

    there = ("--scheduler", scheduler)
    assert evaluate("2022-10-04", *there)[1] == [0, 1, 2]
    table, days = evaluate("2022-10-06", *there)
    assert days == [3, 4]
    pd.testing.assert_frame_equal(table, evaluate("2022-10-06")[0])
    market.add(pd.DataFrame({"time": [pd.Timestamp("2022-10-04 12:00Z")], "price": 111.0}))
    assert evaluate("2022-10-06", *there)[1] == [3, 4]


def test_a_cluster_that_shares_no_disk_gives_the_same_trials_and_backtests(market, scheduler):
    worker = subprocess.Popen([sys.executable, "-c", WORKER, scheduler, market.cache], cwd=ROOT)
    try:
        with Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(1, 120)
            assert_same_as_in_this_process(market, ("--scheduler", scheduler), Workers(scheduler=scheduler))
            (done,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
            assert done == 9 + 2
            assert_resumes(market, scheduler)
    finally:
        worker.kill()
        worker.wait()


def test_a_scheduler_that_is_mistyped_absent_or_idle_gives_a_message(market, scheduler, monkeypatch):
    monkeypatch.setattr(workers, "WAIT_SECONDS", 1)
    assert "not an address" in market.refusal(*knn(market, where=("--scheduler", "http://127.0.0.1")))
    for address, message in ((scheduler, "has no workers"), ("tcp://127.0.0.1:1", "No Dask scheduler")):
        assert message in market(*knn(market, where=("--scheduler", address)), exit_code=1).stderr


def test_naive_has_the_papers_scores_on_real_prices(epf, reference):
    epf("import", reference / "data" / "de" / "market.parquet")
    (row,) = epf.summary("tune", "--model", "naive", "--scenario", "1,2,3", "--jobs", 1)["table_1"]
    assert (row["chosen_rmse"], row["chosen_mae"]) == pytest.approx(PAPER_SCORES["naive"][:2], abs=0.005)
