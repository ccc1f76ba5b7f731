"""The form in which values go into the store, and come out of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

AVAILABLE_AT = "available_at"
KEY_COLUMNS = ("issued", "time", "date")


class Resolution(StrEnum):
    """Finest first. The values name files and folders."""

    QUARTER = "15min"
    HALF = "30min"
    HOUR = "60min"
    DAY = "daily"

    @property
    def minutes(self) -> int:
        return 24 * 60 if self is Resolution.DAY else int(self.removesuffix("min"))


@dataclass(frozen=True)
class Batch:
    """Values from one source at one resolution."""

    source: str
    resolution: Resolution
    values: pd.DataFrame
    """Floats under a unique index: `time` in UTC, (`issued`, `time`) for outlooks, or a naive `date`.

    If the index starts with `available_at`, each row is a version: the values as known from that moment.
    """

    @property
    def is_outlook(self) -> bool:
        return "issued" in self.values.index.names

    @property
    def has_versions(self) -> bool:
        return AVAILABLE_AT in self.values.index.names


def combined(batches: Iterable[Batch]) -> list[Batch]:
    """One batch for each source, resolution and kind of index, in the stored types. Later values win.

    Batches with versions come last, so that they are stored after the plain values that they revise.
    """
    tables: dict[tuple[bool, bool, str, Resolution], pd.DataFrame] = {}
    for batch in batches:
        values = batch.values.dropna(how="all").dropna(how="all", axis="columns").astype(float)
        if values.empty:
            continue
        keys = {
            key: "datetime64[us]" if key == "date" else "datetime64[us, UTC]" for key in values.index.names
        }
        values = as_rows(values).astype(keys).set_index(list(keys))
        # Lower case, because Windows and macOS would take two spellings for one folder.
        key = batch.has_versions, batch.is_outlook, batch.source.lower(), batch.resolution
        tables[key] = values.combine_first(tables[key]) if key in tables else values
    return [Batch(*key[2:], tables[key]) for key in sorted(tables)]


@dataclass(frozen=True)
class Change:
    """How many values a write added, replaced, and found already there."""

    new: int = 0
    replaced: int = 0
    unchanged: int = 0

    def __add__(self, other: "Change") -> "Change":
        return Change(self.new + other.new, self.replaced + other.replaced, self.unchanged + other.unchanged)


def as_rows(values: pd.DataFrame) -> pd.DataFrame:
    """The values with their index turned into columns, as a file holds them."""
    return values.copy().reset_index()  # The copy joins the columns, of which pandas otherwise warns.
