"""Any explanation as a `shap.Explanation`, so that shap's own plots work on it."""

from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.anomalies.detection import load_region
from epf_cli.anomalies.names import BASELINE
from epf_cli.cache.store import Store
from epf_cli.errors import BadInputError
from epf_cli.explanation.anomalies import explain_anomalies, explain_day
from epf_cli.explanation.files import inputs_left_out, is_forecast
from epf_cli.explanation.forecasts import explain_forecast

if TYPE_CHECKING:
    import shap


def shap_explanation(what: pd.DataFrame | date | str, store: Store | None = None) -> "shap.Explanation":
    """Explains a market day, or any rows of an anomaly table, a forecast or a drivers table.

    The result has a row for each interval, named by its start in UTC, and a feature for each driver. An
    interval's base value and values add up to its price, or to its forecast.

    `store` holds the market's data. Only a drivers table can do without it.
    """
    import shap

    drivers = _drivers(what, store)
    names = [name for name in drivers["driver"].unique() if name != BASELINE]
    wide = drivers.pivot(index="time", columns="driver")
    contributions, values = wide["contribution"].astype(float).fillna(0), wide["value"].astype(float)
    # A driver such as the calendar has no value of its own, and shap's plots would label it "nan".
    values = values.dropna(axis="columns", how="all")
    shown = contributions.assign(**values)
    return shap.Explanation(
        contributions[names].to_numpy(),
        base_values=contributions[BASELINE].to_numpy(),
        data=shown[names].to_numpy(),
        feature_names=names,
        instance_names=[f"{time:%Y-%m-%dT%H:%MZ}" for time in wide.index],
    )


def _drivers(what: pd.DataFrame | date | str, store: Store | None) -> pd.DataFrame:
    if isinstance(what, pd.DataFrame) and "contribution" in what:
        table = _checked(what, ["time", "driver", "value"], same=[])
        if BASELINE not in table["driver"].to_numpy() or table.duplicated(["time", "driver"]).any():
            raise BadInputError(f"A drivers table needs each driver once an interval, {BASELINE} included.")
        return table
    if store is None:
        raise BadInputError('Give the store that holds the data too, such as Store(Cache(), "DE").')
    if not isinstance(what, pd.DataFrame):
        return explain_day(store, load_region(store), _day(what)).drivers
    same = ["market", "model", "issued"] if is_forecast(what) else ["market", "method"]
    table = _checked(what, ["time", *same], same)
    market = table["market"].iloc[0]
    if store.cache.settings.find_market(market) != store.market:
        raise BadInputError(f"The table is for {market}, and the store for {store.market.name}.")
    if is_forecast(table):
        return explain_forecast(store, table).table
    return explain_anomalies(store, load_region(store).without(inputs_left_out(table)), table).drivers


def _day(what: date | str) -> date:
    try:
        return date.fromisoformat(str(what))
    except ValueError:
        raise BadInputError(f"{what!r} is neither a table nor a day such as '2024-12-12'.") from None


def _checked(table: pd.DataFrame, needed: list[str], same: list[str]) -> pd.DataFrame:
    """With its times in UTC. The columns `same` must each hold one value."""
    if missing := [name for name in needed if name not in table]:
        raise BadInputError(
            f"The table has no column {' or '.join(missing)}. Give anomalies, a forecast or their drivers."
        )
    if table.empty:
        raise BadInputError("The table has no rows to explain.")
    for name in same:
        if (count := table[name].nunique()) != 1:
            raise BadInputError(f"{name} has {count} different values. Keep the rows of one of them.")
    for name in {"time", "issued"}.intersection(needed):
        if not isinstance(table[name].dtype, pd.DatetimeTZDtype):
            raise BadInputError(f"{name} must hold times with a zone, as in a .parquet file from epf.")
        table = table.assign(**{name: table[name].dt.tz_convert("UTC")})
    return table
