"""Figures for docs/paper-scenarios.md. Name the parts, or none for all: study, auto, year, plain."""

import sys
import time
from datetime import date

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor

from benchmarks.support import print_table, scratch_store, timed_command
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.evaluation.backtest import backtest, rolling_origins, scenario_origins
from epf_cli.evaluation.grids import configurations
from epf_cli.evaluation.metrics import losses, scores
from epf_cli.evaluation.tuning import search, table_one, weeks_to_try
from epf_cli.forecasting.history import History
from epf_cli.forecasting.memo import Memo, SavedMemo
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.models.table import ModelChoice
from epf_cli.papers.scenario.base import REFIT_DAYS
from epf_cli.papers.scenario.regressors import Regressor, day_rows
from epf_cli.papers.scenario.weeks import PAPER_SCORES, SCENARIOS

FILES = ("de/market.parquet", "de/weather_stations.parquet", "de/fuels.csv")
TRACKS = (Inputs.AS_ISSUED, Inputs.OBSERVED_WEATHER)
# Each lies within four weeks that share a fit. None was used to choose a default.
PLAIN_PERIODS = (date(2024, 2, 5), date(2024, 8, 19))
# An SVM or a forest for each of 168 steps, on 8,400 windows, is too slow to be worth waiting for.
PLAIN_MODELS = ("decision-tree", "gradient-boosting", "lstm")


def print_table_one(store: Store, models: list[str], inputs: Inputs) -> None:
    data = load(store)
    weeks = weeks_to_try(data, list(SCENARIOS), inputs=inputs)
    found = search(data, weeks, {name: configurations(name) for name in models}, SavedMemo(store))
    each = found.configurations
    variants = each["parameters"].str.extract(r'"variant": "(\w+)"')[0]
    by_variant = each.groupby(["model", variants])["scenario_rmse"].mean().unstack().add_suffix("_rmse")
    print_table(f"Table 1, {inputs}", table_one(found).join(by_variant, on="model"))


def study(store: Store) -> None:
    with scratch_store("DE", *FILES) as other:
        lines = {"--model lstm --scenario 2": other, "--model all --scenario 1,2,3": store}
        rows = [
            {"epf tune": line, "seconds": timed_command(cache, "tune", *line.split())[0]}
            for line, cache in lines.items()
        ]
    print_table("Time from a cache without trials", rows, 0)
    for inputs in TRACKS:
        print_table_one(store, list(PAPER_SCORES), inputs)


def auto(store: Store) -> None:
    for inputs in TRACKS:
        print_table_one(store, ["auto"], inputs)


def year(store: Store) -> None:
    data, choices = load(store), [ModelChoice(name) for name in ("naive", "lstm", "cnn-lstm")]
    periods = {
        "the scenarios": scenario_origins(data, list(SCENARIOS)),
        "weekly forecasts through 2024": rolling_origins(data, date(2024, 1, 1), date(2024, 12, 25), every=7),
    }
    for period, origins in periods.items():
        table = scores(losses(backtest(data, origins, choices, memo=SavedMemo(store)).table, data, 60))
        print_table(f"Default settings on {period}", table[["model", "rmse", "mae"]])


class RegressorAStep(Regressor):
    """Mixed into a model, it fits that model's learner once for each hour ahead, on the same features."""

    def learn(self, windows, targets):
        learner, rows = self.estimator(), day_rows(windows)
        if isinstance(learner, TransformedTargetRegressor):
            learner = learner.regressor.estimator
        return [clone(learner).fit(rows[:, step // 24], target) for step, target in enumerate(targets.T)]

    def apply(self, fitted, windows):
        rows = day_rows(windows)
        return np.column_stack([learner.predict(rows[:, step // 24]) for step, learner in enumerate(fitted)])


def plain(store: Store) -> None:
    data, rows = load(store), []
    for day in PLAIN_PERIODS:
        first = day - DAY * ((day.toordinal() - 1) % REFIT_DAYS)
        views = [origin.known for origin in rolling_origins(data, first, first + DAY * (REFIT_DAYS - 1))]
        memo = Memo()
        for name in PLAIN_MODELS:
            ours = ModelChoice(name).model_type
            stepwise = type(name, (RegressorAStep, ours), {}) if issubclass(ours, Regressor) else ours
            # The first fit loads the libraries, preprocesses the year and traces the graph, for both ways.
            History(views[0], ModelChoice(name, {"stride": 25}), 7, memo).median(first)
            for way, model_type, stride in (("ours", ours, 24), ("plain", stepwise, 1)):
                choice, started = ModelChoice(model_type, {"stride": stride}), time.process_time()
                for known in views:
                    forecast = History(known, choice, 7, memo).median(known.first_day)
                    errors = forecast - data.prices_at(clock.times_of(known.horizon(7)), 60)
                    seconds = time.process_time() - started if known is views[0] else np.nan
                    rows.append((name, way, seconds, np.abs(errors).mean(), np.sqrt((errors**2).mean())))
    table = pd.DataFrame(rows, columns=["model", "way", "CPU seconds a fit", "mae", "rmse"])
    print_table("Against the plain way", table.groupby(["model", "way"]).mean().reset_index())


PARTS = {part.__name__: part for part in (study, auto, year, plain)}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if not set(names) <= set(PARTS):
        sys.exit(__doc__)
    with scratch_store("DE", *FILES) as store:
        for name in names:
            PARTS[name](store)


if __name__ == "__main__":
    main()
