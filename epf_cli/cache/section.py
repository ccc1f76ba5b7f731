"""The base of every table in a settings file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A TOML table in which a mistyped key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)
