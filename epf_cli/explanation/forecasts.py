"""Why a forecast says what it says, and why it has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from epf_cli.anomalies.names import BASELINE, RECENT_LEVEL, UNEXPLAINED
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.errors import BadInputError
from epf_cli.explanation.contributions import ROUNDING, with_unexplained
from epf_cli.forecasting.archive import archive_index, archived_drivers, archived_forecast
from epf_cli.forecasting.drivers import drivers_table
from epf_cli.forecasting.from_cache import forecast
from epf_cli.market import clock
from epf_cli.market.choices import MOST_DAYS
from epf_cli.models.table import DEFAULT_MODEL

_USUAL_DAYS = 7


@dataclass(frozen=True)
class ForecastDrivers:
    issued: datetime
    table: pd.DataFrame
    """A drivers table, whose `unexplained` is what the model, run again, no longer gives."""

    @property
    def largest_unexplained(self) -> float:
        return float(self.table.loc[self.table["driver"] == UNEXPLAINED, "contribution"].abs().max())


def explain_forecast(store: Store, table: pd.DataFrame, without: Sequence[str] = ()) -> ForecastDrivers:
    """For any rows of one forecast: its archived drivers or, if it was not live, those of making it again."""
    model, issued = table["model"].iloc[0], table["issued"].iloc[0].to_pydatetime()
    if DEFAULT_MODEL not in model.split("+"):
        raise BadInputError(
            f"Only a forecast by {DEFAULT_MODEL} has drivers, and this one is by {model}. "
            f"Make one with: epf forecast --model {DEFAULT_MODEL} -o week.parquet"
        )
    prices = table.drop_duplicates("time").set_index("time")["forecast"].sort_index()
    if (archived := archived_drivers(store, issued, model)) is not None:
        # One made with --issued for a live one's minute, or at another length, is another forecast.
        found = _matched(issued, archived, prices)
        if found and found.largest_unexplained < ROUNDING:
            return found
    days = np.clip(table["lead_day"].fillna(0).max() if "lead_day" in table else 0, _USUAL_DAYS, MOST_DAYS)
    again = forecast(
        store,
        issued,
        saved_choice(store, model),
        int(days),
        15 if prices.index.minute.any() else 60,
        load(store).without(without),
    )
    drivers = drivers_table(again)
    if drivers is None or not (found := _matched(issued, drivers, prices)):
        raise BadInputError(
            f"The forecast of {clock.describe(issued, store.market.timezone)} is not in the archive, and the "
            "cache gives none of the same hours for that moment. Give --cache the folder it was made in."
        )
    return found


def previous_forecast(store: Store, issued: datetime) -> pd.DataFrame | None:
    """The default model's last live forecast before this moment."""
    earlier = [moment for moment, model in archive_index(store) if model == DEFAULT_MODEL and moment < issued]
    return archived_forecast(store, earlier[-1], DEFAULT_MODEL) if earlier else None


def with_changes(new: ForecastDrivers, old: ForecastDrivers) -> pd.DataFrame:
    """The new drivers, with `previous_value` and `change` in the hours that both forecasts cover.

    An interval's changes add up to the change of its forecast. A baseline is the price of the week before,
    so its move counts as recent level.
    """
    quarters = new.table["time"].dt.minute.any() and old.table["time"].dt.minute.any()
    now = new.table.pivot(index="time", columns="driver")
    then = old.table.pivot(index="time", columns="driver")
    then = (
        then.reindex(now.index)
        if quarters
        else then.groupby(then.index.floor("h")).mean().reindex(now.index.floor("h")).set_axis(now.index)
    )
    change = now["contribution"].sub(then["contribution"], fill_value=0)
    change[RECENT_LEVEL] = change.get(RECENT_LEVEL, 0) + change[BASELINE]
    change = change.assign(**{BASELINE: 0.0})[then["contribution", BASELINE].notna()]
    added = pd.concat({"previous_value": then["value"].stack(), "change": change.stack()}, axis="columns")
    added = added.dropna(subset="change").rename_axis(["time", "driver"]).reset_index()
    order = list(dict.fromkeys([*new.table["driver"], *old.table["driver"]]))
    table = new.table.merge(added, "outer", on=["time", "driver"]).fillna({"contribution": 0})
    ranks = table.assign(driver=table["driver"].map(order.index))
    return table.loc[ranks.sort_values(["time", "driver"]).index].reset_index(drop=True)


def _matched(issued: datetime, drivers: pd.DataFrame, prices: pd.Series) -> ForecastDrivers | None:
    if not prices.index.isin(drivers["time"]).all():
        return None
    return ForecastDrivers(issued, with_unexplained(drivers, prices))
