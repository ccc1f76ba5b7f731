"""The table of models. Loads none of them until it is asked for."""

import re
from collections.abc import Iterable, Mapping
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
_VENDOR_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_VENDOR = "epf_cli.models.vendor:Vendor"
# The name becomes a folder in the archive.
_LONGEST_NAME = 100


def model_name(typed: str) -> str:
    """The proper form of what was typed after `--model`. Imports nothing.

    Any other word may be a vendor's name, which only the data can tell.

    >>> model_name("Acme + AUTO + ideas:Mine")
    'acme+auto+ideas:Mine'
    """
    members = dict.fromkeys(
        part.strip() if ":" in part else part.strip().lower() for part in typed.split("+")
    )
    name = "+".join(members)
    for member in members:
        if ":" not in member and not _VENDOR_NAME.fullmatch(member):
            raise unknown_model(member[:_LONGEST_NAME])
        if len(name) > _LONGEST_NAME or (":" in member and not _CLASS_PATH.fullmatch(member)):
            raise BadInputError(
                f"{name[:_LONGEST_NAME]!r} is not a model. Give your own as package.module:Class, in at most "
                f"{_LONGEST_NAME} characters: the class Mine in the file ideas.py is ideas:Mine."
            )
    return name


def vendor_name(typed: str) -> str:
    """The proper form of the name under which a vendor's forecasts are to be kept."""
    name = typed.strip().lower()
    if not _VENDOR_NAME.fullmatch(name):
        raise BadInputError(f"The vendor name {typed!r} may hold only 40 letters, digits, - and _.")
    if name in (*MODELS, "exaa", "all"):
        raise BadInputError(f"{name} already has a meaning after --model. Give the vendor another name.")
    return name


def unknown_model(name: str, vendors: Iterable[str] = ()) -> BadInputError:
    advice = "Give a model of your own as package.module:Class. Add a vendor with epf import --vendor NAME."
    return unknown_name("model", name, [*MODELS, *vendors], advice)


@dataclass(frozen=True, init=False)
class ModelChoice:
    """A built-in model, a vendor, a user's class or a combination, and its settings that are no defaults.

    A name never loads a user's code, since names also come from tables and `epf.toml`. Only `typed` does.
    """

    name: str
    settings: Mapping[str, Any]
    chosen_on_prices_before: datetime | None
    """If tuning chose the settings: the end of the last week that it scored."""
    user_class: type | None
    is_vendor: bool
    combines: tuple["ModelChoice", ...]
    """The members of a combination, its base first."""

    def __init__(
        self,
        name: str | type = DEFAULT_MODEL,
        settings: Mapping[str, Any] | None = None,
        chosen_on_prices_before: datetime | None = None,
        user_class: type | None = None,
        *,
        is_vendor: bool = False,
        combines: tuple["ModelChoice", ...] = (),
    ) -> None:
        if isinstance(name, type):
            user_class = name
            name = user_class.__name__
        elif not isinstance(name, str):
            kind = type(name).__name__
            raise BadInputError(f"A model is a name or a class, and this is an instance of {kind}.")
        elif not (user_class or is_vendor or combines or name in MODELS):
            raise unknown_name("model", name, MODELS)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "settings", settings or {})
        object.__setattr__(self, "chosen_on_prices_before", chosen_on_prices_before)
        object.__setattr__(self, "user_class", user_class)
        object.__setattr__(self, "is_vendor", is_vendor)
        object.__setattr__(self, "combines", combines)

    @classmethod
    def typed(cls, text: str) -> "ModelChoice":
        """Any model, also `package.module:Class`, which this imports. Only for what the user typed."""
        name = model_name(text)
        if "+" in name:
            # The base must have a forecast every day, and auto has the drivers.
            members = map(cls.typed, name.split("+"))
            ordered = sorted(members, key=lambda one: (one.is_vendor, one.name != DEFAULT_MODEL))
            return cls(name, combines=tuple(ordered))
        if ":" not in name:
            return cls(name) if name in MODELS else cls(name, {"vendor": name}, is_vendor=True)
        from epf_cli.models.user import import_class

        return cls(name, user_class=import_class(name))

    @classmethod
    def named(cls, text: str) -> "ModelChoice":
        """As `typed`, for a name from a file: a user's class is refused."""
        if ":" in text:
            raise BadInputError(
                f"{text[:_LONGEST_NAME]!r} names code of your own, which a file may not load. "
                "Type it after --model."
            )
        return cls.typed(text)

    @property
    def members(self) -> tuple["ModelChoice", ...]:
        """Those of a combination, or else this model alone. `model_type` and `key` are for these."""
        return self.combines or (self,)

    def as_of(self, view: "View") -> "ModelChoice":
        """This choice or, for a forecast that did not yet know all the prices that made it, the defaults."""
        from epf_cli.market.clock import hour_start

        if self.combines:
            return ModelChoice(self.name, combines=tuple(one.as_of(view) for one in self.combines))
        if self.chosen_on_prices_before and hour_start(view.start) < self.chosen_on_prices_before:
            return ModelChoice(self.name, user_class=self.user_class)
        return self

    @property
    def model_type(self) -> "type[Model]":
        if self.user_class:
            from epf_cli.models.user import adapted

            return adapted(self.user_class)
        module, _, name = (_VENDOR if self.is_vendor else MODELS[self.name]).partition(":")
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
        """The model's class, if that is not part of this package. Results of such code are never saved."""
        if self.combines:
            return next(filter(None, (one.outside_code for one in self.combines)), None)
        source = self.user_class or self.model_type
        return None if source.__module__.startswith("epf_cli.") else source
