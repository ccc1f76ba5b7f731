"""Scoring the live archive: forecasts as they were issued, against prices as they now stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import View
from epf_cli.errors import BadInputError
from epf_cli.evaluation.assessment import with_actual
from epf_cli.evaluation.metrics import first_days, losses, scores
from epf_cli.forecasting.archive import archive_index, archived_forecast
from epf_cli.forecasting.bands import QUANTILES
from epf_cli.forecasting.freshness import MOST_DAYS_OVERDUE
from epf_cli.market import clock
from epf_cli.market.auction import first_unpriced_day
from epf_cli.market.choices import MOST_DAYS
from epf_cli.market.clock import DAY

NAIVE = "naive"
RECORD_DAYS, RECENT_DAYS = 30, 10
_LEAST_DAYS = 7
# A day's errors hang together, so ten days' figures scatter widely. These limits leave room for that.
_WORSE_BY, _COVERAGE_LIMITS = 1.5, (0.55, 0.97)


class NothingToScoreError(BadInputError):
    """The archive has no forecast whose prices are out."""


@dataclass(frozen=True)
class Record:
    """One model's scores over the last delivery days."""

    model: str
    days: int
    """How many of them had a forecast."""
    overall: pd.Series
    by_lead_day: pd.DataFrame
    drift: tuple[str, ...]


def live_forecasts(
    store: Store,
    data: MarketData,
    models: Sequence[str],
    first: date | None = None,
    last: date | None = None,
    days: int = MOST_DAYS,
    minutes: int | None = None,
) -> tuple[pd.DataFrame, int]:
    """The archived forecasts with `actual`, and their resolution. `first` and `last` bound their first days.

    Beside other models `naive` is worked out for the same rows, so that nobody has to have issued it.
    """
    archived = [name for name in models if name != NAIVE] or [NAIVE]
    tables = [_issued_by(store, name, first or date.min, last or date.max) for name in archived]
    table = pd.concat(tables, ignore_index=True).query("lead_day <= @days")
    all_quarters = (table["time"].dt.minute > 0).groupby([table["model"], table["issued"]]).any().all()
    if minutes == 15 and not all_quarters:
        raise BadInputError("Some of these forecasts were issued by the hour. Leave out --resolution 15.")
    minutes = minutes or (15 if all_quarters else 60)
    if minutes == 60:
        keys = [name for name in table if name not in ("forecast", "mean", *QUANTILES)]
        hours = table.assign(time=table["time"].dt.floor("h")).groupby(keys, sort=False)
        table = hours.mean().reset_index()[table.columns]
    table = with_actual(table, data, minutes)
    if table["actual"].isna().all():
        raise NothingToScoreError("The prices of the archived forecasts are not out yet. Try again tomorrow.")
    if NAIVE in models and NAIVE not in archived:
        rows = losses(table[table["model"] == archived[0]], data, minutes)
        naive = rows.assign(model=NAIVE, forecast=rows["last_week"], basis="prices").dropna(subset="forecast")
        table = pd.concat([table, naive[table.columns.difference(["mean", *QUANTILES])]], ignore_index=True)
    return table, minutes


def _issued_by(store: Store, model: str, first: date, last: date) -> pd.DataFrame:
    timezone, tables = store.market.timezone, []
    for issued, name in archive_index(store):
        due = first_unpriced_day(store.market, issued)
        # A forecast starts earlier than is due if prices were late, and a day later if they were early.
        if name == model and first <= due + DAY and due - MOST_DAYS_OVERDUE * DAY <= last:
            table = archived_forecast(store, issued, model)
            # Days whose auction was over are no test of a forecast, even if their prices had not arrived.
            tables.append(table[table["time"] >= clock.day_start(due, timezone)])
    if tables:
        table = pd.concat(tables, ignore_index=True)
        if len(table := table[first_days(table, timezone).dt.date.between(first, last)]):
            return table
    raise NothingToScoreError(
        f"The archive of {store.market.name} has no forecast by {model} for these days. "
        f"It is filled by: epf run --market {store.market.name} --model {model}"
    )


def live_record(store: Store, data: MarketData, known: View, model: str) -> Record | None:
    """Over the days before `known`'s first. Of several forecasts at one lead, the last counts."""
    end, timezone = known.first_day, data.market.timezone
    try:
        table, minutes = live_forecasts(
            store, data, [model], end - (RECORD_DAYS + MOST_DAYS) * DAY, end - DAY
        )
    except NothingToScoreError:
        return None
    loss = losses(table.drop_duplicates(["time", "lead_day"], keep="last"), data, minutes)
    loss = loss.assign(age=pd.Timestamp(end) - clock.market_days(loss["time"], timezone))
    loss = loss[loss["age"].between(DAY, RECORD_DAYS * DAY)]
    if loss.empty:
        return None
    by_lead = scores(loss, ["lead_day"]).assign(naive_mae=lambda table: table["mae"] / table["rmae"])
    is_recent = loss["age"] <= timedelta(days=RECENT_DAYS)
    drift = _drift(model, loss[is_recent], loss[~is_recent])
    return Record(model, loss["age"].nunique(), scores(loss).iloc[0], by_lead, drift)


def _drift(model: str, recent: pd.DataFrame, earlier: pd.DataFrame) -> tuple[str, ...]:
    """Errors are taken relative to naive's, so that a wild week is not blamed on the model."""
    if recent["age"].nunique() < _LEAST_DAYS:
        return ()
    now, lines = scores(recent).iloc[0], []
    before = scores(earlier).iloc[0]["rmae"] if earlier["age"].nunique() >= _LEAST_DAYS else float("nan")
    if model != NAIVE and (now["rmae"] > 1 or now["rmae"] > _WORSE_BY * before):
        lines.append(
            f"Errors have drifted: over the last {RECENT_DAYS} days they were {now['rmae']:.2f} times those "
            f"of naive{f', after {before:.2f} before' * pd.notna(before)}."
        )
    if not _COVERAGE_LIMITS[0] <= now["coverage_80"] <= _COVERAGE_LIMITS[1]:
        lines.append(
            f"The bands have drifted: over the last {RECENT_DAYS} days the 80% band held "
            f"{now['coverage_80']:.0%} of prices."
        )
    return tuple(lines)
