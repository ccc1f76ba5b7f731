"""The table of models. Loads none of them until it is asked for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any

from epf_cli.errors import BadInputError, unknown_name

if TYPE_CHECKING:
    from epf_cli.data.view import View
    from epf_cli.models.base import Model, Parameters

DEFAULT_MODEL = "auto"
MODELS = {
    "auto": "epf_cli.models.auto:Auto",
    "lear": "epf_cli.models.lear:Lear",
    "chronos2": "epf_cli.models.chronos2:Chronos2",
    "naive": "epf_cli.models.naive:Naive",
    "arima": "epf_cli.papers.scenario.arima:Arima",
    "knn": "epf_cli.papers.scenario.regressors:Knn",
    "svm": "epf_cli.papers.scenario.regressors:Svm",
    "decision-tree": "epf_cli.papers.scenario.regressors:DecisionTree",
    "random-forest": "epf_cli.papers.scenario.regressors:RandomForest",
    "gradient-boosting": "epf_cli.papers.scenario.regressors:GradientBoosting",
    "lstm": "epf_cli.papers.scenario.networks:Lstm",
    "cnn-lstm": "epf_cli.papers.scenario.networks:CnnLstm",
}
_CLASS_PATH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*", re.ASCII)
# The name becomes a folder in the archive.
_LONGEST_NAME = 100


def model_name(typed: str) -> str:
    """The proper form of what was typed after `--model`. Imports nothing."""
    name = typed.strip()
    if ":" not in name:
        if name.lower() not in MODELS:
            raise unknown_name("model", name, MODELS, "Give a model of your own as package.module:Class.")
        return name.lower()
    if len(name) > _LONGEST_NAME or not _CLASS_PATH.fullmatch(name):
        raise BadInputError(
            f"{name[:_LONGEST_NAME]!r} is not a model. Give your own as package.module:Class, in at most "
            f"{_LONGEST_NAME} characters: the class Mine in the file ideas.py is ideas:Mine."
        )
    return name


@dataclass(frozen=True, init=False)
class ModelChoice:
    """A built-in model's name or a user's class, and the settings in which it differs from its defaults.

    A name never loads a user's code, since names also come from tables and `epf.toml`. Only `typed` does.
    """

    name: str
    settings: Mapping[str, Any]
    chosen_on_prices_before: datetime | None
    """If tuning chose the settings: the end of the last week that it scored."""
    user_class: type | None

    def __init__(
        self,
        name: str | type = DEFAULT_MODEL,
        settings: Mapping[str, Any] | None = None,
        chosen_on_prices_before: datetime | None = None,
        user_class: type | None = None,
    ) -> None:
        if isinstance(name, type):
            user_class = name
            name = user_class.__name__
        elif not isinstance(name, str):
            kind = type(name).__name__
            raise BadInputError(f"A model is a name or a class, and this is an instance of {kind}.")
        elif user_class is None and name not in MODELS:
            raise unknown_name("model", name, MODELS)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "settings", settings or {})
        object.__setattr__(self, "chosen_on_prices_before", chosen_on_prices_before)
        object.__setattr__(self, "user_class", user_class)

    @classmethod
    def typed(cls, text: str) -> "ModelChoice":
        """A built-in model, or `package.module:Class`, which this imports. Only for what the user typed."""
        name = model_name(text)
        if name in MODELS:
            return cls(name)
        from epf_cli.models.user import import_class

        return cls(name, user_class=import_class(name))

    def as_of(self, view: "View") -> "ModelChoice":
        """This choice or, for a forecast that did not yet know all the prices that made it, the defaults."""
        from epf_cli.market.clock import hour_start

        if self.chosen_on_prices_before and hour_start(view.start) < self.chosen_on_prices_before:
            return ModelChoice(self.name, user_class=self.user_class)
        return self

    @property
    def model_type(self) -> "type[Model]":
        if self.user_class:
            from epf_cli.models.user import adapted

            return adapted(self.user_class)
        module, _, name = MODELS[self.name].partition(":")
        found: type[Model] = getattr(import_module(module), name)
        return found

    @property
    def parameters(self) -> "Parameters":
        from pydantic import ValidationError

        try:
            return self.model_type.parameter_type.model_validate(self.settings)
        except ValidationError as error:
            faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            raise BadInputError(f"The settings of {self.name} are wrong. {faults}.") from None

    @property
    def key(self) -> str:
        """What a prediction depends on, besides the data and the code."""
        parameters = self.parameters
        return f"{self.name} {parameters!r} {self.model_type.files_version(parameters)}"

    @property
    def outside_code(self) -> type | None:
        """The model's class, if that is not part of this package."""
        source = self.user_class or self.model_type
        return None if source.__module__.startswith("epf_cli.") else source
