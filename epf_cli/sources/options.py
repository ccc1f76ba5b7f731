"""What a user may say about a file. Loads no numeric library, so that help stays quick."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from epf_cli.errors import BadInputError
from epf_cli.market.choices import DateOrder
from epf_cli.sources.downloads.contents import Contents

T = TypeVar("T")


@dataclass(frozen=True)
class ReadOptions:
    """What the user, or a publisher's format, says about a file that does not say it itself."""

    timezone: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """epf's names by header. If any is of values, rather than of times, only those values are imported."""
    holds: Contents | None = None
    sheet: str | None = None
    """Which of a workbook's sheets to read."""
    two_decimals: bool = False
    """No number has more, so that 1.234 is a whole one."""
    allow_24_hour_days: bool = False
    """The zone is beyond doubt, so that a row for the skipped hour is dropped, whatever its day holds."""
    likely_timezone: str = "Europe/Berlin"
    """The zone to propose for times that have none, unless they give another away."""
    declared: Collection[str] = ()
    """The user's own inputs, which the models know as well as any."""


class MissingOptionError(BadInputError):
    """The file leaves open what an option settles."""

    def __init__(self, message: str, proposal: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.proposal = proposal or {}
        """The options that the message proposes, as fields of `ReadOptions`."""


def with_all_proposals(read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """Calls `read`. If it asks for an option, the error also asks for those that it would need next."""
    try:
        return read(options)
    except MissingOptionError as first:
        columns = {**options.columns, **first.proposal.get("columns", {})}
        proposed = replace(options, **{**first.proposal, "columns": columns})
        try:
            if proposed != options:
                with_all_proposals(read, proposed)
        except MissingOptionError as second:
            raise MissingOptionError(f"{first}\n{second}") from None
        except BadInputError:
            pass
        raise


def quoted(text: str) -> str:
    """A file's text as one argument that is safe to paste into a shell."""
    return shlex.quote(text) if re.search(r'["`!\\]|\$(?![/ )\]])', text) else f'"{text}"'
