"""Grid search. A winner is chosen on the weeks before a scenario, and only then scored on the scenario."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View, cut_at, days_of_prices, lead_slots
from epf_cli.errors import BadInputError, EpfError, TooLittleHistoryError
from epf_cli.evaluation.backtest import end_of_prices, rolling_origins, scenario_origins
from epf_cli.evaluation.workers import IN_THIS_PROCESS, Workers
from epf_cli.forecasting.history import History
from epf_cli.forecasting.memo import Memo
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import DAY
from epf_cli.models.base import Arrays
from epf_cli.models.table import ModelChoice
from epf_cli.progress import Progress, no_progress

DAYS = 7
_SCENARIO_FOLD = 0
_TRIAL = ["model", "scenario", "trial"]

Candidates = Mapping[str, Mapping[int, ModelChoice]]
"""By model and trial number."""


@dataclass(frozen=True)
class Week:
    """One forecast that every configuration makes."""

    scenario: int | None
    fold: int
    """Counted from the oldest, or 0 for the scenario itself."""
    known: View

    @property
    def end(self) -> datetime:
        return clock.hour_start(int(self.known.horizon(DAYS)[-1]) + 1)


@dataclass(frozen=True)
class Study:
    trials: pd.DataFrame
    """The trials table of docs/tuning.md. Its `mae` and `rmse` never come from a scenario's week."""
    forecasts: pd.DataFrame
    """`model`, `scenario`, `trial`, `time`, `lead_day`, `forecast` and `actual`, for the scenarios' weeks."""
    tuned: dict[str, ModelChoice]
    """Each model's winner on the newest folds."""
    inputs: Inputs
    resumed: int
    """How many forecasts an earlier run had already made."""

    @property
    def configurations(self) -> pd.DataFrame:
        """A row for each configuration and scenario, with its mean scores over the folds."""
        return _by_configuration(self.trials)


def weeks_to_try(
    data: MarketData, scenarios: Sequence[int], folds: int = 3, inputs: Inputs = Inputs.AS_ISSUED
) -> list[Week]:
    """Before a scenario, folds are cut as it is. The latest weeks are forecast as a morning run would."""
    weeks = []
    for origin in scenario_origins(data, sorted(scenarios), inputs):
        for fold in range(1, folds + 1):
            instant = origin.known.issued - DAY * DAYS * (folds + 1 - fold)
            weeks.append(Week(origin.scenario, fold, cut_at(data, instant, inputs)))
        weeks.append(Week(origin.scenario, _SCENARIO_FOLD, origin.known))
    if not scenarios:
        after = clock.market_day(end_of_prices(data), data.market.timezone)
        origins = rolling_origins(data, after - DAY * DAYS * folds, after - DAY, DAYS, inputs=inputs)
        weeks = [Week(None, fold, origin.known) for fold, origin in enumerate(origins, 1)]
    return weeks


def search(
    data: MarketData,
    weeks: Sequence[Week],
    candidates: Candidates,
    memo: Memo | None = None,
    workers: Workers = IN_THIS_PROCESS,
    progress: Progress = no_progress,
) -> Study:
    """With a saved `memo`, a search that was interrupted goes on where it stopped."""
    memo = memo or Memo()
    _require_prices(data, weeks, candidates)
    # Week by week: the preprocessing is then shared, and the pace is even enough to tell the time left.
    runs = [
        _TrialWeek(week, trial, choice)
        for week in weeks
        for choices in candidates.values()
        for trial, choice in choices.items()
    ]
    for run in runs:
        run.outcome = memo.for_code(run.choice.outside_code).recall(run.key, lambda: None)
    waiting = [run for run in runs if not run.outcome]
    places = {week: place for place, week in enumerate(weeks)}
    tasks = [(places[run.week], run.choice) for run in waiting]
    finished = workers.run(_forecast, [week.known for week in weeks], memo, tasks)
    for _, (number, outcome) in zip(progress(tasks, "Trials"), finished, strict=True):
        waiting[number].finish(outcome, memo)

    order = {name: place for place, name in enumerate(candidates)}
    runs.sort(key=lambda run: (order[run.choice.name], run.week.scenario or 0, run.trial))
    forecasts = [run.forecast(data) for run in runs]
    trials = _trials_table(pd.DataFrame(map(_TrialWeek.row, runs, forecasts)))
    if not trials["winner"].any():
        raise EpfError(f"No trial succeeded. {trials['error'].dropna().iloc[0]}")
    newest = max((week for week in weeks if week.fold != _SCENARIO_FOLD), key=lambda week: week.end)
    winners = trials[trials["winner"] & (trials["scenario"].fillna(0) == (newest.scenario or 0))]
    tuned = {
        model: replace(candidates[model][trial], chosen_on_prices_before=newest.end)
        for model, trial in zip(winners["model"], winners["trial"], strict=True)
    }
    tested = [table for run, table in zip(runs, forecasts, strict=True) if run.week.fold == _SCENARIO_FOLD]
    return Study(
        trials,
        pd.concat(tested or [forecasts[0].iloc[:0]], ignore_index=True),
        tuned,
        weeks[0].known.inputs,
        len(runs) - len(waiting),
    )


def best_by_rank_sum(scores: pd.DataFrame, within: list[str]) -> pd.DataFrame:
    """In each group, the row with the least sum of its ranks in `mae` and `rmse`. RMSE settles a tie."""
    scores = scores.dropna(subset=["mae", "rmse"])
    rank_sum = scores.groupby(within, dropna=False)[["mae", "rmse"]].rank(method="min").sum(axis=1)
    ranked = scores.assign(rank_sum=rank_sum).sort_values(["rank_sum", "rmse"], kind="stable")
    return ranked.drop_duplicates(within).sort_index().drop(columns="rank_sum")


def table_one(study: Study) -> pd.DataFrame:
    """By model, the scores on the scenarios: of the winners, on average, and of the best in hindsight."""
    each = study.configurations
    scores = each[["model", "trial", "winner"]].assign(rmse=each["scenario_rmse"], mae=each["scenario_mae"])
    measures = ["rmse", "mae"]
    # A configuration or a winner counts only if it has a score in every scenario.
    whole = scores.groupby(["model", "trial"], sort=False)[measures].mean(skipna=False).reset_index()
    winners = scores[scores["winner"]].groupby("model")[measures]
    ways = {
        "chosen": winners.mean().where(winners.count() == each["scenario"].nunique()),
        "average": whole.groupby("model")[measures].mean(),
        "best": best_by_rank_sum(whole, ["model"]).set_index("model")[measures],
    }
    table = pd.concat([way.add_prefix(f"{name}_") for name, way in ways.items()], axis=1)
    return table.sort_values("chosen_rmse", kind="stable").reset_index()


@dataclass
class _TrialWeek:
    """One configuration on one week."""

    week: Week
    trial: int
    choice: ModelChoice
    outcome: Arrays | None = None
    error: str | None = None

    @cached_property
    def key(self) -> str:
        return f"trial {History(self.week.known, self.choice, DAYS).key}"

    def finish(self, outcome: Arrays | str, memo: Memo) -> None:
        """A failure is not saved: its cause may be gone by the next run."""
        if isinstance(outcome, str):
            self.error = outcome
        else:
            self.outcome = memo.for_code(self.choice.outside_code).recall(self.key, lambda: outcome)

    def forecast(self, data: MarketData) -> pd.DataFrame:
        known = self.week.known
        hours = known.horizon(DAYS)
        times = clock.times_of(hours)
        return pd.DataFrame(
            {
                "model": self.choice.name,
                "scenario": self.week.scenario,
                "trial": self.trial,
                "time": times,
                "lead_day": clock.slot_of_hours(lead_slots(known, DAYS), hours) // 24 + 1,
                "forecast": self.outcome["hourly"] if self.outcome else np.nan,
                "actual": data.prices_at(times, 60),
            }
        )

    def row(self, forecast: pd.DataFrame) -> dict[str, Any]:
        errors = forecast["forecast"] - forecast["actual"]
        return {
            "model": self.choice.name,
            "scenario": self.week.scenario,
            "trial": self.trial,
            "fold": self.week.fold,
            "parameters": json.dumps(dict(self.choice.settings)),
            "mae": errors.abs().mean(),
            "rmse": np.sqrt((errors**2).mean()),
            "seconds": float(self.outcome["seconds"]) if self.outcome else np.nan,
            "start": forecast["time"].iloc[0],
            "inputs": str(self.week.known.inputs),
            "error": self.error,
        }


def _forecast(views: Sequence[View], memo: Memo, task: tuple[int, ModelChoice]) -> Arrays | str:
    """The prediction and the seconds it took, or why there is none."""
    known, choice, started = views[task[0]], task[1], time.perf_counter()
    try:
        hourly = History(known, choice, DAYS, memo).median(known.first_day)
    except Exception as error:  # Whatever a library raises for one configuration, the others go on.
        return " ".join(f"{type(error).__name__}: {error}".split())
    if not np.isfinite(hourly).all():
        return "The forecast is not finite."
    return {"hourly": hourly, "seconds": np.array(time.perf_counter() - started)}


def _require_prices(data: MarketData, weeks: Sequence[Week], candidates: Candidates) -> None:
    needs = {
        one.name: one.model_type.least_history_days for each in candidates.values() for one in each.values()
    }
    neediest = max(needs, key=needs.__getitem__)
    advice = f"Use fewer --folds, or add prices with: epf import --market {data.market.name} FILE"
    for week in weeks:
        known = week.known
        if days_of_prices(known) < needs[neediest]:
            raise TooLittleHistoryError(
                f"Too little history: {neediest} needs {needs[neediest]} days of prices up to the week from "
                f"{known.first_day}, and {data.market.name} has {days_of_prices(known)}. {advice}"
            )
        if np.isnan(data.prices_at(clock.times_of(known.horizon(DAYS)), 60)).all():
            raise BadInputError(f"The week from {known.first_day} has no prices to be scored on. {advice}")


def _trials_table(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.astype({"scenario": "Int64", "error": "str"})
    is_fold = rows["fold"] != _SCENARIO_FOLD
    tested = rows[~is_fold].set_index(_TRIAL)[["mae", "rmse", "error"]].add_prefix("scenario_")
    trials = rows[is_fold].join(tested, on=_TRIAL).reset_index(drop=True)
    groups = trials.groupby(_TRIAL, dropna=False, sort=False)
    means = trials[_TRIAL].join(groups[["mae", "rmse"]].transform("mean", skipna=False))
    best = best_by_rank_sum(means.drop_duplicates(_TRIAL), ["model", "scenario"])
    trials["winner"] = groups.ngroup().isin(groups.ngroup()[best.index])
    trials["error"] = trials.pop("error").fillna(trials.pop("scenario_error"))
    return trials


def _by_configuration(trials: pd.DataFrame) -> pd.DataFrame:
    groups = trials.groupby(_TRIAL, dropna=False, sort=False)
    same = groups[["parameters", "winner", "scenario_mae", "scenario_rmse", "error"]].first()
    return same.join(groups[["mae", "rmse"]].mean(skipna=False)).reset_index()
