"""The table of models. Loads none of them until it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from epf_cli.errors import BadInputError, unknown_name

if TYPE_CHECKING:
    from epf_cli.models.base import Model, Parameters

DEFAULT_MODEL = "auto"
MODELS = {
    "auto": "epf_cli.models.auto:Auto",
    "lear": "epf_cli.models.lear:Lear",
    "chronos2": "epf_cli.models.chronos2:Chronos2",
    "naive": "epf_cli.models.naive:Naive",
}


@dataclass(frozen=True)
class ModelChoice:
    """A model's name, and the settings in which it differs from its defaults."""

    name: str = DEFAULT_MODEL
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in MODELS:
            raise unknown_name("model", self.name, MODELS)

    @property
    def model_type(self) -> "type[Model]":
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
