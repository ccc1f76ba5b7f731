"""Scoring a table that a user brings. It may hold several markets, or several runs of one model."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from epf_cli.errors import BadInputError, unknown_name
from epf_cli.evaluation.assessment import POOLED, pair_tests
from epf_cli.evaluation.metrics import scores, with_losses
from epf_cli.forecasting.paths import noted_market

_NEEDED = ("model", "issued", "time", "lead_day", "forecast", "actual")
_SAME_ROW = ["market", "time", "lead_day"]
_PRICE_ROUNDING = 0.01


def score_rows(rows: pd.DataFrame, by: list[str], against: str | None) -> tuple[pd.DataFrame, list[str]]:
    """The table of `epf.score`, and sentences on what it leaves out."""
    given, rows = rows, _checked(rows, by)
    models, markets = list(rows["model"].unique()), list(rows["market"].unique())
    if against is not None and against not in models:
        raise unknown_name("model in against", str(against), map(str, models))
    loss, notes = _comparable_losses(rows)
    keys = [key for key in dict.fromkeys(by) if key != "model"]
    if len(markets) == 1 or "market" in keys:
        return _scores(loss, keys, against), notes
    parts = dict(list(loss.groupby("market", sort=False)))
    if len({zone.currency for name in markets if (zone := noted_market(given, name))}) > 1:
        notes.append(f"{', '.join(markets)} differ in their currency, so their scores are not pooled.")
    else:
        parts[POOLED] = loss
    table = pd.concat({name: _scores(part, keys, against) for name, part in parts.items()}, names=["market"])
    return table.reset_index("market").reset_index(drop=True), notes


def _checked(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The rows with a market each. Refuses those that could be scored only by mixing unlike things."""
    if not isinstance(rows, pd.DataFrame):
        raise BadInputError(f"rows must be a pandas DataFrame, and is a {type(rows).__name__}.")
    if missing := [name for name in (*_NEEDED, *by) if name not in rows]:
        raise BadInputError(f"rows lacks {', '.join(missing)}. Give it a table as backtest returns it.")
    if rows.empty:
        raise BadInputError("rows is empty.")
    if texts := [name for name in ("lead_day", "forecast", "actual") if not is_numeric_dtype(rows[name])]:
        raise BadInputError(f"{', '.join(texts)} must hold numbers.")
    rows = rows.reset_index(drop=True)
    rows.attrs = {}
    # A vendor's rows often name no market. That is harmless where there is only one.
    if len(markets := rows["market"].dropna().unique() if "market" in rows else []) <= 1:
        rows["market"] = markets[0] if len(markets) else ""
    for name in ("model", "issued", *_SAME_ROW):
        if empty := rows[name].isna().sum():
            raise BadInputError(f"{name} is empty in {empty:,} of the rows. Fill it in, or drop them.")
    try:
        # A CSV file brings times as text, whose offset changes with the clocks.
        rows = rows.assign(**{name: pd.to_datetime(rows[name], utc=True) for name in ("issued", "time")})
    except (TypeError, ValueError):
        raise BadInputError("issued and time must hold times, like 2024-10-22T11:30+02:00.") from None
    rows = rows.astype({"model": object, "market": "str"})
    if len(again := rows[rows.duplicated(list({"model", *_SAME_ROW, *by}))]):
        first = again.iloc[0]
        raise BadInputError(
            f"{first['model']} has several forecasts of {first['time']} at lead day {first['lead_day']}. "
            "Tell the runs apart: give each its own name in model or market, or a column that you name in by."
        )
    prices = rows.groupby([*_SAME_ROW, *(key for key in by if key not in _SAME_ROW)])["actual"]
    if (prices.transform("max") - rows["actual"] > _PRICE_ROUNDING).any():
        raise BadInputError(
            "The models' rows differ in actual at the same time, so they are of other markets or "
            "resolutions. Name each row's market, or backtest them with the same resolution."
        )
    return rows


def _comparable_losses(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The losses of the rows that have a price and that every model has, and a count of the others."""
    priced = with_losses(rows)
    shared = priced.groupby(_SAME_ROW)["model"].transform("nunique") == rows["model"].nunique()
    if not shared.any():
        raise BadInputError(
            "No interval has a price and a forecast at the same lead day from each of "
            f"{', '.join(map(str, rows['model'].unique()))}. Backtest them on the same markets and days."
        )
    notes = [
        f"{len(left):,} of {len(rows):,} rows are not scored, since {reason}"
        + (f" ({', '.join(left['market'].unique())})." if rows["market"].nunique() > 1 else ".")
        for reason, left in (
            ("they lack a price or a forecast", rows.drop(priced.index)),
            ("another model has no forecast of their interval and lead day", priced[~shared]),
        )
        if len(left)
    ]
    return priced[shared], notes


def _scores(loss: pd.DataFrame, keys: list[str], against: str | None) -> pd.DataFrame:
    table = scores(loss, keys).reset_index(drop=True)
    if against is None:
        return table
    loss = loss.assign(first_day=_forecast_days(loss))
    p_values = []
    for _, rows in loss.groupby(keys, dropna=False) if keys else [((), loss)]:
        for model, first_row in rows.drop_duplicates("model").groupby("model"):
            can_test = model != against and (rows["model"] == against).any()
            p_value = pair_tests(rows, [model, against])["dm_p_value"].iloc[0] if can_test else np.nan
            p_values.append(first_row[["model", *keys]].assign(p_value=p_value))
    return table.merge(pd.concat(p_values), how="left")


def _forecast_days(loss: pd.DataFrame) -> pd.Series:
    """A day for each row that is the same within a forecast, and that steps on as the forecasts do.

    A table does not say when its markets' days start, so this goes by the issue times of its first model.
    """
    of_first_model = loss["issued"].where(loss["model"] == loss["model"].iloc[0])
    issued = of_first_model.groupby([loss[name] for name in _SAME_ROW]).transform("min")
    return pd.Timestamp(0) + (issued - issued.min()).dt.round("D")
