"""From files and pandas tables of market data to batches of values, and an account of what was understood."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import pandas as pd

from epf_cli.cache.batch import Batch
from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.merging import IMPORT_SOURCE
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.market.zones import Market
from epf_cli.sources import across, plain, selection
from epf_cli.sources.batches import table_batches
from epf_cli.sources.cells import frame_cells
from epf_cli.sources.downloads.energy_charts import ENERGY_CHARTS
from epf_cli.sources.downloads.entsoe import ENTSOE, ENTSOE_PY
from epf_cli.sources.downloads.exchanges import EXCHANGES
from epf_cli.sources.downloads.layout import Extract, check_holds
from epf_cli.sources.downloads.operators import OPERATORS
from epf_cli.sources.downloads.smard import SMARD
from epf_cli.sources.keys import key_name
from epf_cli.sources.numbers import is_empty
from epf_cli.sources.options import ReadOptions, Stamps, unheeded, with_all_proposals
from epf_cli.sources.shapes import TIME_NAMES, open_sheet, timed
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.tables import averaged, reading_minutes, typed
from epf_cli.sources.units import converted

PUBLISHERS = (SMARD, ENTSOE, ENERGY_CHARTS, ENTSOE_PY, *EXCHANGES, *OPERATORS)
"""The first that recognises a file reads it."""

_ADVICE_FOR_FRAMES = {
    "--stamps": 'Say which, with stamps="end" or stamps="start".',
    "--where": "Keep the rows of one series.",
    "--timezone": "Give the times their zone, with tz_localize.",
    "--date-order": "Make the column one of times, with pandas.to_datetime.",
    "--decimal": "Make the column one of numbers.",
    "--time-column": "Name the column, or the index, time.",
    "--column": "Rename the column, if it is one that epf knows.",
    "--market": "Check the argument market.",
    "--holds": "Rename the columns to epf's names.",
    "--compare": "",
    "--vendor": "",
}


@dataclass(frozen=True)
class ImportedFile:
    """What was understood of a file."""

    path: Path
    format: str
    source: str
    timezone: str | None
    """The zone in which times without an offset were read."""
    columns: pd.DataFrame
    """A row for each column and resolution."""
    left_out: list[str]
    warnings: list[str]


class _Frame(Sheet):
    """A pandas table. Its messages count rows as `iloc` does, and name no option of the command line."""

    def _placed(self, message: str, line: int | None) -> str:
        sentences = re.split(r"(?<=\.) (?=[A-Z]|epf)", message)
        advice = [text for option, text in _ADVICE_FOR_FRAMES.items() if option in message][:1]
        kept = [one for one in sentences if not any(option in one for option in _ADVICE_FOR_FRAMES)]
        place = "" if line is None else f", row {self.line(line)}"
        return f"{self.path}{place}: {' '.join([*kept, *advice]).strip()}"


def read_files(
    paths: Sequence[Path], market: Market, options: ReadOptions, source: str | None = None
) -> tuple[list[ImportedFile], list[Batch]]:
    """What was understood of each file, and the values of them all, in the files' order.

    Unless `source` names another, a publisher's downloads go to a source of their own.
    """
    options = replace(options, warn=unheeded)  # Each file's warnings are part of the result.

    def read_file(path: Path) -> tuple[ImportedFile, list[Batch]]:
        return with_all_proposals(
            lambda given: _read(open_sheet(path, given), market, given, source), options
        )

    read = list(map(read_file, paths))
    files = [file for file, _ in read]
    if options.holds:
        check_holds(options.holds, [name for file in files for name in file.columns["column"]])
    return files, [batch for _, batches in read for batch in batches]


def read_frame(
    frame: pd.DataFrame,
    market: Market,
    label: str = "frame",
    timezone: str | None = None,
    declared: Collection[str] = (),
    stamps: str | None = None,
) -> list[Batch]:
    """The batches that a file of this table would give. `label` names it in messages.

    `time`, and `issued` or `available_at`, are columns or levels of the index. Times without a zone are in
    `timezone`, and are refused if there is none. What a file would be warned of is a `UserWarning`.
    """
    if not isinstance(frame, pd.DataFrame):
        raise BadInputError(f"{label} must be a pandas DataFrame, and is a {type(frame).__name__}.")
    levels = {}
    for place, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(place)
        is_time = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
        name = "time" if name is None and is_time else str(name)
        if (is_time or key_name(name)) and name not in frame.columns:
            levels[name] = level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level
    cells = frame_cells(label, frame.reset_index(drop=True).assign(**levels))
    if cells.empty:
        raise BadInputError(f"{label} has no values.")
    options = ReadOptions(timezone and clock.find_timezone(timezone), declared=declared)
    options = replace(options, stamps=cast(Stamps, stamps))
    understood, batches = _read(_Frame(Path(label), cells), market, options, IMPORT_SOURCE)
    for warning in understood.warnings:
        warnings.warn(warning, stacklevel=3)
    return batches


def _read(
    sheet: Sheet, market: Market, options: ReadOptions, source: str | None
) -> tuple[ImportedFile, list[Batch]]:
    publisher = next((publisher for publisher in PUBLISHERS if publisher.recognises(sheet)), None)
    options = replace(options, **publisher.habits(sheet)) if publisher else options
    was_wide = (sheet := across.lengthwise(sheet)).lines is not None
    chosen = selection.chosen_columns(sheet, options.columns)
    values = {header: name for header, name in chosen.items() if name not in TIME_NAMES}
    if not values:
        selection.require_a_header(sheet, chosen, "value", "Write price, load or the like in place of value.")
    sheet = plain.rows_of(market, sheet, values.values() or plain.own_names(sheet))
    table = timed(sheet, market, options, chosen)
    sheet, keys, options = table.sheet, table.keys, table.options
    extracts = None
    if publisher and not values:
        extracts = publisher.layout(replace(sheet, stamps=sheet.stamps or Stamps.START), table)
    if extracts is None:
        tested = [header for header in sheet.cells if selection.is_tested(sheet, header, options)]
        columns = values or plain.plain_columns(sheet, [*keys, *tested], market)
        plain.check_areas(sheet, columns, market)
        if hint := not values and columns and plain.hint(sheet, columns, market, options.declared):
            if was_wide and list(columns) == [across.VALUE]:
                raise sheet.error(f"the table does not say what its values are, and {hint}")
            sheet.warn(str(hint))
        extracts, publisher = [Extract(sheet, columns, options)], None
    source = source or (publisher.source if publisher else IMPORT_SOURCE)
    batches, described = [], []
    for extract in extracts:
        headers = {name: header for header, name in extract.columns.items()}
        for batch in _batches(extract, keys, source, market):
            batches.append(batch)
            described += _described(batch, headers, market.timezone)
    if not described:
        raise sheet.error(
            "there are no values that epf knows under the header. To read others, name them with "
            '--column "HEADER=NAME".'
        )
    used = {*keys, *(header for extract in extracts for header in extract.columns)}
    left_out = [header for header, cells in sheet.cells.items() if header not in used and cells.notna().any()]
    name = f"{publisher.name} download" if publisher else "table"
    warned = list(dict.fromkeys(sheet.warnings))
    timezone = extracts[0].options.timezone
    return ImportedFile(
        sheet.path, name, source, timezone, pd.DataFrame(described), left_out, warned
    ), batches


def _batches(extract: Extract, keys: Mapping[str, str], source: str, market: Market) -> Iterator[Batch]:
    sheet, options = extract.sheet, extract.options
    if all(is_empty(sheet.column(header)) for header in extract.columns):
        return
    # Of a fuel's time only the day counts, whatever the clock.
    kinds = set(map(kind_of, extract.columns.values()))
    if kinds == {Kind.FUEL} and {*keys.values()} <= {"date", "time"}:
        options = replace(options, timezone=options.timezone or market.timezone)
    # The weather is of an instant, and a model's run starts an hour after midnight, so its span says nothing.
    if kinds <= {Kind.WEATHER, Kind.FUEL}:
        sheet = replace(sheet, stamps=sheet.stamps or Stamps.START)
    table = typed(sheet, options, names={**keys, **extract.columns})
    headers = {name: header for header, name in extract.columns.items()}

    def in_epfs_units(values: pd.DataFrame, minutes: float) -> pd.DataFrame:
        names = values.columns.intersection(list(headers))
        return values.assign(
            **{
                name: converted(sheet, values[name], headers[name], minutes, market.currency)
                for name in names
            }
        )

    if minutes := reading_minutes(table):
        table = averaged(in_epfs_units(table, minutes), minutes)
        yield from table_batches(sheet, table, source, market, headers)
        return
    for batch in table_batches(sheet, table, source, market, headers):
        yield replace(batch, values=in_epfs_units(batch.values, batch.resolution.minutes))


def _described(batch: Batch, headers: Mapping[str, str], timezone: str) -> list[dict[str, object]]:
    times = clock.interval_starts(batch.values.index, timezone)
    kinds = {"issued": "outlook", "available_at": "versions"}
    return [
        {
            "column": name,
            "header": headers[name],
            "kind": kinds.get(batch.values.index.names[0], "values"),
            "resolution": str(batch.resolution),
            "first": times[present].min(),
            "last": times[present].max(),
            "values": int(present.sum()),
        }
        for name, present in zip(batch.values, batch.values.notna().to_numpy().T, strict=True)
        if present.any()
    ]
