"""A table that an asset's file names, with the options that say how to read it.

heat_demand = "heat.csv"
heat_demand = { file = "heat.csv", stamps = "end", column = ["Leistung=heat_mw"] }
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from epf_cli.cache.settings import SettingsTable
from epf_cli.errors import BadInputError
from epf_cli.market.choices import DateOrder
from epf_cli.sources.options import MissingOptionError, ReadOptions, Stamps, merged, parsed_options

T = TypeVar("T")


def _as_list(given: Any) -> Any:
    """`"A=b"`, `["A=b"]` and `{ A = "b" }` all say the same."""
    if isinstance(given, Mapping):
        lists = {header: value if isinstance(value, list) else [value] for header, value in given.items()}
        return [f"{header}={value}" for header, values in lists.items() for value in values]
    return [given] if isinstance(given, str) else given


Repeatable = Annotated[list[str] | None, BeforeValidator(_as_list)]


class NamedTable(SettingsTable):
    """The keys after `file` are the command line's options."""

    file: str
    time_column: str | None = None
    column: Repeatable = None
    where: Repeatable = None
    rows: str | None = None
    stamps: Stamps | None = None
    sheet: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_name_will_do(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        self._own_options()
        return self

    def path(self, asset_file: Path) -> Path:
        return asset_file.parent / self.file

    def read(
        self,
        key: str,
        asset_file: Path,
        given: ReadOptions,
        timezone: str | None,
        reader: Callable[[Path, ReadOptions], T],
    ) -> T:
        """What `reader` makes of the table that `asset_file` names under `key`.

        The table's own keys go first, then the asset's `timezone`, and then the options that were `given`.
        """
        own = self._own_options()
        rows_may_be_another_tables = given.rows and "rows" in given.only_if_needed and not self.rows
        taken = own.get("columns", {}).values()
        given = replace(
            given,
            timezone=timezone or given.timezone,
            columns={header: name for header, name in given.columns.items() if name not in taken},
            where={} if self.where else given.where,
            only_if_needed={"where", *given.only_if_needed} - {"rows", *own},
            warn=cache(given.warn),  # The cache keeps a warning from coming twice.
        )
        path, options = self.path(asset_file), ReadOptions(**merged(vars(given), own))
        if rows_may_be_another_tables:
            with suppress(BadInputError):
                result = reader(path, options)
                options.warn(f"{path}: --rows was applied to this table too.")
                return result
            options = replace(options, rows=None)
        try:
            return reader(path, options)
        except MissingOptionError as error:
            # The morning run takes no such options, so the asset's file is the place for them.
            kept = own | ({"columns": options.columns} if options.columns else {})
            line = f"{key} = {self._as_toml(merged(kept, error.proposal))}"
            raise BadInputError(f"{error}\nTo keep that in {asset_file}, write there: {line}") from None

    def _own_options(self) -> dict[str, Any]:
        """The fields of `ReadOptions` that the keys set."""
        options, unset = parsed_options(**self.model_dump(exclude={"file"})), vars(ReadOptions())
        return {name: value for name, value in vars(options).items() if value != unset[name]}

    def _as_toml(self, fields: Mapping[str, Any]) -> str:
        keys: dict[str, Any] = {"file": self.file}
        for name, value in fields.items():
            if name in ("columns", "where"):
                keys[name.removesuffix("s")] = _as_list(value)
            else:
                keys[name] = "{}-{}".format(*value) if name == "rows" else value
        # JSON's strings and lists are TOML's too.
        pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in keys.items())
        return f"{{ {', '.join(pairs)} }}"


NumberOrTable = Annotated[
    Annotated[float, Tag("number")] | Annotated[NamedTable, Tag("table")],
    Discriminator(lambda given: "table" if isinstance(given, str | dict | NamedTable) else "number"),
]
