"""Issuing one forecast. Live runs, replays of past moments and backtests all come through here."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from epf_cli.errors import EpfError, TooLittleHistoryError
from epf_cli.features.scaling import PriceScale
from epf_cli.forecasting.bands import LEVELS, QUANTILES, error_quantiles
from epf_cli.market import clock
from epf_cli.market.data import Floats
from epf_cli.market.known import Known
from epf_cli.models.base import Model
from epf_cli.models.memo import Arrays, Memo
from epf_cli.models.table import ModelChoice

_LEAST_REPLAYS = 7


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """The forecast table of docs/tables.md."""
    known: Known
    model: Model
    minutes: int


def issue(
    known: Known,
    choice: ModelChoice | None = None,
    days: int = 7,
    minutes: int | None = None,
    memo: Memo | None = None,
) -> Forecast:
    """A forecast with bands. By default it has the resolution that the market then traded in."""
    choice, memo = choice or ModelChoice(), memo or Memo()
    _require_history(known, choice)
    model = choice.model_type(known, choice.parameters, memo)
    key = f"{choice.name} {model.parameters!r} {model.setup!r} {days}"

    def predicted(view: Known) -> Arrays:
        return memo.recall_saved(f"{key} {view.fingerprint}", partial(_predict, model, view, days))

    own = predicted(known)
    hours, hourly = known.horizon(days), own["hourly"]
    slots = clock.slot_of_hours(known.lead_slots(days), hours)
    values = model.quantiles(known, days, LEVELS)
    if values is None:
        views = (known.replay(back) for back in range(model.calibration_days, 0, -1))
        replays = [predicted(view) for view in views if view.days_of_prices >= model.least_history_days]
        if not replays:
            raise TooLittleHistoryError(f"{choice.name} needs the prices of the last months for its bands.")
        scale = PriceScale(*own["scale"])
        offsets = error_quantiles(_errors(known, replays)).reshape(-1, len(QUANTILES))[slots]
        scaled = scale.apply(hourly)[:, None]
        values = hourly[:, None] + (scale.invert(scaled + offsets) - scale.invert(scaled))
    minutes = minutes or traded_minutes(known)
    if minutes == 15:
        shape = model.quarter_shape(known, days, hourly)
        hourly = (hourly[:, None] + shape).ravel()
        values = (values[:, None] + shape[..., None]).reshape(-1, len(QUANTILES))
    if not np.isfinite(values).all():
        raise EpfError(f"{choice.name} gave no finite forecast for {known.first_day}.")
    table = pd.DataFrame(
        {
            "market": known.market.name,
            "model": choice.name,
            "issued": pd.Timestamp(known.issued).as_unit("us"),
            "time": clock.times_of(hours, minutes),
            "lead_day": np.repeat(slots // 24 + 1, 60 // minutes),
            "forecast": hourly,
            **dict(zip(QUANTILES, values.T, strict=True)),
            "basis": model.basis,
        }
    )
    return Forecast(table, known, model, minutes)


def traded_minutes(known: Known) -> int:
    """15 once the market has switched, or if its latest prices show that it has."""
    switch = known.market.quarter_hours_from
    if switch is not None:
        return 15 if known.first_day >= switch else 60
    quarters = known.quarter_prices(known.slots(-1, 1))
    return 15 if (np.ptp(quarters, axis=-1) > 0).any() else 60


def _require_history(known: Known, choice: ModelChoice) -> None:
    needed = choice.model_type.least_history_days + _LEAST_REPLAYS
    if known.days_of_prices < needed:
        name, when = known.market.name, clock.describe(known.issued, known.market.timezone)
        raise TooLittleHistoryError(
            f"Too little history: {choice.name} needs {needed} days of prices, and {name} had "
            f"{known.days_of_prices} at {when}. Choose a later moment, or add earlier prices with: "
            f"epf import --market {name} FILE"
        )


def _predict(model: Model, view: Known, days: int) -> Arrays:
    scale, hourly, hours = PriceScale.as_of(view), model.predict(view, days), view.lead_slots(days)
    return {
        "hourly": hourly,
        "scale": np.array([scale.level, scale.spread]),
        "hours": hours,
        "by_slot": hourly[hours - view.start],
    }


def _errors(known: Known, replays: list[Arrays]) -> Floats:
    """[replay, lead day, 24], each on the scale of its own day."""
    hours, predictions, scales = (
        np.stack([r[name] for r in replays]) for name in ("hours", "by_slot", "scale")
    )
    scale = PriceScale(*scales.T[:, :, None, None])
    return scale.apply(known.at("price", hours)) - scale.apply(predictions)
