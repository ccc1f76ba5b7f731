"""Options that several commands take."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli.shared import completing
from epf_cli.errors import BadInputError
from epf_cli.market.choices import MOST_DAYS, DateOrder, Inputs
from epf_cli.models.table import MODELS

if TYPE_CHECKING:
    from epf_cli.forecasting.from_cache import Issued
    from epf_cli.sources.tables import Spelling

FILES = "How to read files"


def _check_resolution(minutes: int | None) -> int | None:
    if minutes not in (None, 60, 15):
        raise typer.BadParameter("give 60 or 15.")
    return minutes


Minutes = Annotated[
    int | None,
    typer.Option("--resolution", metavar="60|15", callback=_check_resolution, help="Minutes a row."),
]
Model = Annotated[str, typer.Option(help=f"One of {', '.join(MODELS)}.", autocompletion=completing(MODELS))]
IssuedOption = Annotated[
    str | None,
    typer.Option(
        metavar="TIME|latest",
        help="Replay a past moment, in market time. latest is 11:30 on the last day with prices.",
    ),
]
Days = Annotated[int, typer.Option(min=1, max=MOST_DAYS, help="Market days to forecast.")]
FirstDay = Annotated[str | None, typer.Option("--from", metavar="DAY", help="The first market day.")]
LastDay = Annotated[str | None, typer.Option("--to", metavar="DAY", help="The last market day, included.")]
InputsOption = Annotated[Inputs, typer.Option(help="Widen what the models may see. That is hindsight.")]

Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of times that have none.", rich_help_panel=FILES)
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar=".|,", help="The decimal mark, if it is unclear.", rich_help_panel=FILES),
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(help="Day or month first, if it is unclear.", rich_help_panel=FILES)
]


def day(text: str | None, option: str) -> date | None:
    from epf_cli.market.clock import parse_day

    return None if text is None else parse_day(text, option)


def issued(text: str | None, timezone: str) -> "Issued":
    from epf_cli.market.clock import parse_moment

    if text is None:
        return None
    return "latest" if text.strip().lower() == "latest" else parse_moment(text, timezone, "--issued")


def spelling(timezone: str | None, decimal: str | None, date_order: DateOrder | None) -> "Spelling":
    from epf_cli.market.clock import find_timezone
    from epf_cli.sources.tables import Spelling

    if decimal not in (None, ".", ","):
        raise BadInputError(f"--decimal {decimal!r}: give --decimal . or --decimal ,")
    return Spelling(timezone and find_timezone(timezone), decimal, date_order)
