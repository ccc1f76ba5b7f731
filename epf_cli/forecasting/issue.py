"""Issuing one forecast. Live runs, replays of past moments and backtests all come through here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from epf_cli.data.dataset import Floats
from epf_cli.data.view import Known
from epf_cli.errors import EpfError, TooLittleHistoryError
from epf_cli.forecasting.bands import LEVELS, QUANTILES, ConformalBands, widened
from epf_cli.forecasting.paths import mean_of, row_limits
from epf_cli.forecasting.predictor import LEAST_REPLAYS, Predictor
from epf_cli.market import clock
from epf_cli.models.base import Model
from epf_cli.models.memo import Memo
from epf_cli.models.table import ModelChoice


@dataclass(frozen=True)
class PastErrors:
    """The errors of a forecast's replays, from which its dependence on another market is learnt."""

    first_days: np.ndarray
    scores: Floats
    """[replay, lead day, 24], each over its usual size; NaN where it is not yet known."""


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """The forecast table of docs/tables.md."""
    known: Known
    model: Model
    minutes: int
    limits: Floats
    """[row, 2]: the auction's floor and ceiling."""
    past_errors: PastErrors | None
    """None if the model brings its own bands."""


def issue(
    known: Known,
    choice: ModelChoice | None = None,
    days: int = 7,
    minutes: int | None = None,
    memo: Memo | None = None,
) -> Forecast:
    """A forecast with bands. By default it has the resolution that the market then traded in."""
    choice = (choice or ModelChoice()).as_of(known)
    memo = choice.memo_within(memo or Memo())
    whole, only_prices = known, choice.model_type.reads_only_prices
    known = known.prices_only() if only_prices else known
    _require_history(known, choice)
    model = choice.model_type(known, choice.parameters, memo)
    known = known.resting_on(model.outlook_groups)
    predictor = Predictor(choice, model, days, memo)
    hours, values = known.horizon(days), predictor.at(known)["hourly"]
    if gaps := int((~np.isfinite(values)).sum()):
        raise EpfError(
            f"{choice.name} gave no finite forecast for {gaps} of the hours from {known.first_day}."
            + (" If its inputs do not reach so far, give fewer --days." if gaps < len(hours) else "")
        )
    slots = clock.slot_of_hours(known.lead_slots(days), hours)
    own_quantiles = model.quantiles(known, days, LEVELS)
    if own_quantiles is None:
        replays = predictor.replays(known, model.calibration_days)
        conformal = ConformalBands(replays)
        offsets = conformal.offsets().reshape(-1, len(LEVELS))[slots]
        errors = PastErrors(replays.first_days, conformal.scores)
    else:
        offsets, errors = own_quantiles - values[:, None], None
    minutes = minutes or traded_minutes(known)
    if minutes == 15:
        values = (values[:, None] + model.quarter_shape(known, days, values)).ravel()
        offsets = widened(
            np.repeat(offsets, 4, axis=0), predictor.quarter_misses(known, own_quantiles is None)
        )
    times = clock.times_of(hours, minutes)
    limits = row_limits(times, known.market.timezone, known.price_limits)
    values = np.clip(values, *limits.T)
    bands = np.clip(values[:, None] + offsets, limits[:, :1], limits[:, 1:])
    if not np.isfinite(bands).all():
        raise EpfError(f"{choice.name} gave no finite forecast for {known.first_day}.")
    table = pd.DataFrame(
        {
            "market": known.market.name,
            "model": choice.name,
            "issued": pd.Timestamp(known.issued).as_unit("us"),
            "time": times,
            "lead_day": np.repeat(slots // 24 + 1, 60 // minutes),
            "forecast": values,
            "mean": mean_of(bands, limits),
            **dict(zip(QUANTILES, bands.T, strict=True)),
            "basis": model.basis,
        }
    )
    return Forecast(table, whole if only_prices else known, model, minutes, limits, errors)


def traded_minutes(known: Known) -> int:
    """15 once the market has switched, or if its latest prices show that it has."""
    switch = known.market.quarter_hours_from
    if switch is not None:
        return 15 if known.first_day >= switch else 60
    quarters = known.quarter_prices(known.slots(-1, 1))
    return 15 if (np.ptp(quarters, axis=-1) > 0).any() else 60


def _require_history(known: Known, choice: ModelChoice) -> None:
    needed = choice.model_type.least_history_days + LEAST_REPLAYS
    if known.days_of_prices < needed:
        name, when = known.market.name, clock.describe(known.issued, known.market.timezone)
        raise TooLittleHistoryError(
            f"Too little history: {choice.name} needs {needed} days of prices, and {name} had "
            f"{known.days_of_prices} at {when}. Choose a later moment, or add earlier prices with "
            f"epf fetch --market {name} or epf import --market {name} FILE"
        )
