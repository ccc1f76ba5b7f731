"""Users' own models: any class with `predict(past, future)`, and perhaps `fit(past)`."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import date
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from epf_cli.data.column import Floats
from epf_cli.data.view import View, days_of_prices, held_inputs
from epf_cli.errors import BadInputError, EpfError
from epf_cli.market import clock
from epf_cli.market.clock import Hours
from epf_cli.models.base import Fit, Model, Parameters, Plan, last_scheduled

# What a class may set for itself: the default, and the least and the most.
_SETTINGS = {"least_history_days": (14, 7, 3650), "calibration_days": (56, 7, 730), "refit_days": (7, 1, 365)}
_LEAST_FIT_DAYS = 7


class UserModelError(EpfError):
    """A user's code failed, or returned something other than prices."""


class Arguments(Parameters):
    """Whatever the constructor of the user's class takes."""

    model_config = ConfigDict(extra="allow", frozen=True)


def import_class(path: str) -> type:
    """`package.module:Class`, from the installed packages or else the working directory."""
    module_name, _, class_name = path.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):
            module = import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise BadInputError(
                f"There is no module {module_name}, neither installed nor in {Path.cwd()}. "
                "The class Mine in the file ideas.py is --model ideas:Mine."
            ) from None
        raise BadInputError(f"{module_name} could not be imported: {_described(error)}") from error
    found = getattr(module, class_name, None)
    if not isinstance(found, type):
        raise BadInputError(f"{getattr(module, '__file__', module_name)} has no class {class_name}.")
    adapted(found)
    return found


@cache
def adapted(user_class: type) -> type[Model]:
    """The class as a `Model`."""
    if issubclass(user_class, Model):
        return user_class
    name = user_class.__name__
    if not callable(getattr(user_class, "predict", None)):
        raise BadInputError(f"{name} is not a model: it has no method predict(self, past, future).")
    settings = {}
    for setting, (default, least, most) in _SETTINGS.items():
        settings[setting] = value = getattr(user_class, setting, default)
        if not isinstance(value, int) or not least <= value <= most:
            raise BadInputError(f"{name}.{setting} must be a whole number from {least} to {most}.")
    return type(name, (UserModel,), {"user_class": user_class, **settings})


class UserModel(Model):
    """Hands a user's class its view as two hourly tables."""

    parameter_type = Arguments
    user_class: ClassVar[type]
    refit_days: ClassVar[int]

    def select(self, view: View) -> Plan:
        """Past days get today's columns, so that the user's code need not ask which there are."""
        self._today = view
        return Plan("user-model", held_inputs(view))

    def refit_day(self, view: View) -> date | None:
        if not hasattr(self.user_class, "fit"):
            return None
        day = last_scheduled(view.first_day, self.refit_days)
        held_then = days_of_prices(view, before=clock.first_hour(day, view.market.timezone))
        return day if held_then >= max(self.least_history_days - 7, _LEAST_FIT_DAYS) else view.first_day

    def fit(self, training: View | None, days: int) -> object:
        """A new instance of the user's class. If that fails, `predict` gets the error and decides."""
        try:
            with self._running("__init__", training or self._today):
                instance = self.user_class(**dict(self.parameters))
            if training:
                past = self._past(training)
                with self._running("fit", training):
                    instance.fit(past)
        except UserModelError as error:
            return error
        return instance

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        future = self._future(view, days)
        try:
            if isinstance(fit.result, UserModelError):
                raise fit.result
            past = self._past(view)
            with self._running("predict", view):
                answer = fit.result.predict(past, future.copy())
        except UserModelError:
            # A day from before an input began, such as the archive of outlooks, is no test of the model.
            if (self._future(self._today, days).notna().any() & future.isna().all()).any():
                return np.full(len(future), np.nan)
            raise
        return self._as_prices(answer, len(future), view)

    def _past(self, view: View) -> pd.DataFrame:
        hours = np.arange(view.hours_with_values("price")[0], view.start)
        return _table({"price": view.at("price", hours), **self._columns(view, hours, False)}, hours)

    def _future(self, view: View, days: int) -> pd.DataFrame:
        hours = view.horizon(days)
        return _table(self._columns(view, hours, True), hours)

    def _columns(self, view: View, hours: Hours, ahead: bool) -> dict[str, Floats]:
        """An outlook has the name of what it forecasts, so that a model fitted on the past can read it."""
        columns: dict[str, Floats] = {}
        outlooks: dict[str, dict[str, Floats]] = {}
        for one in self.plan.inputs:
            zone, name = view.neighbours[one.zone] if one.zone else view, str(one._replace(is_outlook=False))
            values = np.full(len(hours), np.nan)
            if not one.is_outlook:
                values = zone.at(one.column, hours)
            elif ahead:
                if one.zone not in outlooks:
                    outlooks[one.zone] = zone.outlook(hours).values
                values = outlooks[one.zone].get(one.column, values)
            elif name not in columns:
                values = zone.past_weather([one.column], hours)[0]
            held = columns.get(name, values)
            columns[name] = np.where(np.isnan(held), values, held)
        return columns

    def _as_prices(self, answer: object, count: int, view: View) -> Floats:
        fault = (
            f"{self.user_class.__name__}.predict must return a price for each of the {count} rows of future"
        )
        try:
            prices = np.array(answer, dtype=float)
        except (TypeError, ValueError):
            prices = np.array(np.nan)
        if prices.ndim == 0:
            raise UserModelError(f"{fault}, and returned {type(answer).__name__}: {answer!r:.60}")
        if prices.shape not in ((count,), (count, 1)):
            found = " by ".join(map(str, prices.shape))
            raise UserModelError(
                f"{fault}, and returned {found} for the forecast from {view.first_day}. "
                "Use len(future): it changes with --days, and a day may have 23 or 25 hours."
            )
        return np.where(np.isfinite(prices), prices, np.nan).ravel()

    @contextmanager
    def _running(self, method: str, view: View) -> Iterator[None]:
        """What the user's code prints must not end up in a table or in JSON on standard output."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            raise UserModelError(
                f"{self.user_class.__name__}.{method} failed in the forecast from {view.first_day}, "
                f"with {days_of_prices(view)} days of prices: {_described(error)}"
            ) from error


def _table(columns: dict[str, Floats], hours: Hours) -> pd.DataFrame:
    times = pd.date_range(clock.hour_start(int(hours[0])), periods=len(hours), freq="h", unit="us")
    return pd.DataFrame(columns, index=times.rename("time"))


def _described(error: BaseException) -> str:
    """The error, and the last line that it passed in the user's own file."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__
        and "importlib" not in frame.filename
        and "contextlib" not in frame.filename
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{type(error).__name__}: {error}" + (
        f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    )
