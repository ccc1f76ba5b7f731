"""Chronos-2, Amazon's pretrained forecaster of time series. Needs the `chronos` extra."""

import logging
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from epf_cli.data.catalogue import variable_of
from epf_cli.data.column import Floats
from epf_cli.data.inputs import Input
from epf_cli.data.view import View
from epf_cli.errors import BadInputError, EpfError
from epf_cli.features import calendar
from epf_cli.features.power import place_mean
from epf_cli.features.selection import PHYSICAL
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.clock import Hours
from epf_cli.models.base import Fit, Model, Parameters, Plan

_LEAST_PAST_HOURS = 7 * 24
# An outlook fills the hours between the newest observation and the horizon.
_UNOBSERVED_HOURS = 3 * 24


class Chronos2Parameters(Parameters):
    weights: str = "amazon/chronos-2"
    """A name on the Hugging Face hub, or a folder."""
    context_hours: int = Field(2048, ge=_LEAST_PAST_HOURS, le=8192)


class Chronos2(Model):
    parameter_type = Chronos2Parameters
    parameters: Chronos2Parameters
    outlooks_wanted = PHYSICAL
    # These are among the levels that the network was trained on, and span every band.
    quantile_levels = tuple(round(0.05 * step, 2) for step in range(1, 20))

    def select(self, view: View) -> Plan:
        if not (variables := self._outlooks(view, 1)):
            return Plan()
        columns = view.outlook(self._hours(view, 1)[-_UNOBSERVED_HOURS:]).values
        used = [name for name in columns if (variable_of(name) or name) in variables]
        inputs = [Input(name) for name in used if name in view.columns]
        inputs += [Input(name, is_outlook=True) for name in used]
        observed = view.inputs is Inputs.OBSERVED_WEATHER
        return Plan("prices+observed-weather" if observed else "prices+outlook", tuple(inputs))

    @classmethod
    def files_version(cls, parameters: Parameters) -> str:
        assert isinstance(parameters, Chronos2Parameters)
        folder = Path(parameters.weights)
        if not folder.is_dir():
            return _downloaded_revision(parameters.weights)
        files = ((path, path.stat()) for path in sorted(folder.resolve().rglob("*")) if path.is_file())
        return repr([(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in files])

    def predict(self, fit: Fit, view: View, days: int) -> Floats:
        hours = self._hours(view, days)
        past = hours < view.start
        covariates = {"day_off": _days_off(view, hours), **self._outlooks(view, days)}
        task = {
            "target": view.at("price", hours[past]),
            "past_covariates": {name: values[past] for name, values in covariates.items()},
            "future_covariates": {name: values[~past] for name, values in covariates.items()},
        }
        with _quiet():
            quantiles, _ = load_pipeline(
                self.parameters.weights, self.files_version(self.parameters)
            ).predict_quantiles(
                [task], prediction_length=int((~past).sum()), quantile_levels=list(self.quantile_levels)
            )
        # Nothing in the network keeps its quantiles from crossing.
        return np.sort(np.asarray(quantiles[0][0]).astype(float), axis=1)

    def _hours(self, view: View, days: int) -> Hours:
        """The context, and then the horizon."""
        first = max(view.start - self.parameters.context_hours, view.hours_with_values("price")[0])
        return np.arange(first, view.horizon(days)[-1] + 1)

    def _outlooks(self, view: View, days: int) -> dict[str, Floats]:
        """What has an outlook and a past, over `_hours`. A weather variable is the mean of its places."""
        hours = self._hours(view, days)
        past, recent = hours < view.start, hours >= view.start - _UNOBSERVED_HOURS
        by_variable: dict[str, list[Floats]] = {}
        for name, expected in view.outlook(hours[recent]).values.items():
            values = view.past_weather([name], hours)[0]
            values[recent] = np.where(np.isnan(values[recent]), expected, values[recent])
            if np.isfinite(values[past]).sum() >= _LEAST_PAST_HOURS and np.isfinite(values[~past]).any():
                by_variable.setdefault(variable_of(name) or name, []).append(values)
        return {name: place_mean(np.column_stack(places)) for name, places in sorted(by_variable.items())}


def _days_off(view: View, hours: Hours) -> Floats:
    """1 on Sundays and national holidays, and a half on Saturdays."""
    days = clock.market_days(clock.times_of(hours), view.market.timezone)
    rows = (days - days[0]).days
    facts = calendar.day_facts(view.market.holidays, days[0].date(), rows[-1] + 1)[rows]
    weekday, holiday = facts[:, calendar.WEEKDAY], facts[:, calendar.HOLIDAY] == 1
    return np.select([holiday | (weekday == calendar.SUNDAY), weekday == calendar.SATURDAY], [1.0, 0.5])


def _downloaded_revision(name: str) -> str:
    """The hub's client keeps each revision in a folder that is named after it."""
    try:
        from huggingface_hub import try_to_load_from_cache

        return str(try_to_load_from_cache(name, "config.json"))
    except (ImportError, ValueError):  # Loading the weights will say what is wrong.
        return ""


@cache
def load_pipeline(weights: str, version: Hashable = None) -> Any:
    """`version` only keeps the cached network from outliving its files."""
    try:
        from chronos import Chronos2Pipeline
    except ImportError as error:
        raise BadInputError(
            f'chronos2 needs the chronos extra ({error}). In a clone of epf, run: pip install ".[chronos]"'
        ) from None
    try:
        return Chronos2Pipeline.from_pretrained(weights)
    except (OSError, ValueError) as error:
        raise EpfError(
            f"The weights {weights} could not be loaded; the first use downloads them from huggingface.co. "
            f"{error}"
        ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Torch and transformers log, warn and draw progress bars, all of which cron would mail."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(StringIO()),
            redirect_stderr(StringIO()),
        ):
            yield
    finally:
        logging.disable(level)
