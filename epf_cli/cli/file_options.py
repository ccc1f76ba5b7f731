"""The options that say how to read a file, which every command that reads tables shares."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import typer

from epf_cli.cli.shared import warn
from epf_cli.market.choices import DateOrder
from epf_cli.sources.options import Contents, Stamps, parsed_options


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="How to read files", show_default=False, **settings)


def _file_options(
    *,
    time_column: Annotated[
        str | None, _option("The column with each interval's time.", metavar="HEADER")
    ] = None,
    column: Annotated[
        list[str] | None,
        _option(
            "Read this column as price, load, forecast, heat_mw... Repeat it for each column to read. "
            "In place of a header, @3 is the third column.",
            metavar="HEADER=NAME",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        _option("Read only the rows that have this value. Repeat it for others.", metavar="HEADER=VALUE"),
    ] = None,
    rows: Annotated[
        str | None, _option("The lines that hold the table, its header included.", metavar="FIRST-LAST")
    ] = None,
    stamps: Annotated[
        Stamps | None, _option("Whether a time marks its interval's start or its end.", case_sensitive=False)
    ] = None,
    holds: Annotated[
        Contents | None,
        _option("What a download holds, if neither its header nor its name says.", case_sensitive=False),
    ] = None,
    sheet: Annotated[
        str | None, _option("Which sheet of a workbook, if several have tables.", metavar="NAME")
    ] = None,
    timezone: Annotated[str | None, _option("The zone of times that have none.", metavar="ZONE")] = None,
    decimal: Annotated[str | None, _option("The decimal mark, if it is unclear.", metavar=".|,")] = None,
    date_order: Annotated[DateOrder | None, _option("Day or month first, if it is unclear.")] = None,
) -> None:
    """Only the signature is used, which is how Typer learns of options."""


def with_file_options(function: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the options in place of the function's parameter `reading`, which gets their values.

    It goes under `with_common_options`.
    """
    shared = inspect.signature(_file_options).parameters
    own = [one for name, one in inspect.signature(function).parameters.items() if name != "reading"]

    def run(*arguments: Any, **options: Any) -> None:
        typed = {name: options.pop(name) for name in shared}
        reading = parsed_options(**typed, warn=cache(warn))  # The cache keeps a warning from coming twice.
        function(*arguments, reading=reading, **options)

    run.__doc__ = function.__doc__
    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
