"""Forecasts that somebody else made: reading them, and setting them beside a backtest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError
from epf_cli.evaluation.assessment import with_actual
from epf_cli.evaluation.backtest import Backtest, Origin
from epf_cli.evaluation.metrics import first_days
from epf_cli.forecasting.bands import QUANTILES
from epf_cli.market import auction, clock
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import Market
from epf_cli.progress import Progress, no_progress
from epf_cli.sources import across, plain
from epf_cli.sources.batches import by_resolution, in_quarters, is_daily, unique_rows
from epf_cli.sources.keys import key_name
from epf_cli.sources.long_table import missing_column, open_named
from epf_cli.sources.options import ReadOptions, with_all_proposals
from epf_cli.sources.sheet import Sheet
from epf_cli.sources.tables import column_name, typed
from epf_cli.sources.units import price_factor, without_missing_marks

_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".json")
_FORECAST_NAMES = ("forecast", "price_forecast", "price")
_PRICES = ("forecast", "mean", *QUANTILES)
_TEXTS = ("model", "basis")
_MOMENT_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?([01]\d|2[0-3])[-_.:h]?([0-5]\d)(?:[-_.:]?[0-5]\d)?"
    r"(?:[-_ ]?(Z|UTC|CES?T)(?![a-z])|([+-](?:0\d|1[0-4]):?[03]0))?(?![-_.:]?\d)",
    re.IGNORECASE,
)
_RUN = ["model", "issued"]
_QUARTER = pd.Timedelta(minutes=15)


@dataclass(frozen=True)
class Vendors:
    quarters: pd.DataFrame
    """`model`, `issued`, `time`, `lead_day`, `forecast`, and any `mean` and quantiles, by quarter hour."""
    minutes: int
    """15 if no forecast came by the hour."""
    days: list[date]
    """The first days on which every one of them has a forecast."""
    after_auction: dict[str, int]
    """By model, how many hours were left out because their price was known when they were issued."""
    hindsight: list[Inputs]
    """What the `basis` of a table that epf wrote admits to."""

    def span(self, first: date | None, last: date | None, priced: tuple[date, date]) -> tuple[date, date]:
        """`first` and `last` where they are given, and else the vendors' days as far as prices reach."""
        scorable = [day for day in self.days if (first or priced[0]) <= day <= (last or priced[1])]
        if not scorable:
            raise BadInputError(
                f"{self._extent}, and none lies from {first or priced[0]} to {last or priced[1]}. "
                "Change --from and --to, or add prices with: epf import FILE"
            )
        return first or scorable[0], last or scorable[-1]

    def matching(self, origins: Sequence[Origin]) -> list[Origin]:
        days = set(self.days)
        if matching := [origin for origin in origins if origin.first_day in days]:
            return matching
        raise BadInputError(f"{self._extent}, and --every steps over them all. Leave it out.")

    @property
    def _extent(self) -> str:
        return f"The given forecasts have first days from {self.days[0]} to {self.days[-1]}"


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame
    """The backtest's table with the vendors' rows."""
    runs: pd.DataFrame
    """`model` and `issued` of the vendors' forecasts, and how many `hours_later` than ours each came."""
    after_auction: dict[str, int]


def read_vendors(
    paths: Sequence[Path],
    market: Market,
    options: ReadOptions,
    taken: Iterable[str] = (),
    progress: Progress = no_progress,
) -> Vendors:
    """Each path is a file or a folder. Its models are renamed where their names are `taken`."""
    tables, names, bases = [], set(taken), set()
    for path in dict.fromkeys(paths):
        table, admitted = read_quarters(path, market, options, progress)
        bases |= admitted
        renamed = {name: _claim_name(name, _label(path), names) for name in table["model"].unique()}
        tables.append(table.assign(model=table["model"].map(renamed)))
    table = pd.concat(tables, ignore_index=True)
    known = table["lead_day"] < 1
    table, after_auction = table[~known], -(-table["model"][known].value_counts() // 4)
    models = table["model"].groupby(first_days(table, market.timezone)).nunique()
    days = list(models.index[models == table["model"].nunique()].date)
    if not days:
        raise BadInputError("The given forecasts have no first day in common. Compare them one by one.")
    return Vendors(
        table.drop(columns="minutes"),
        15 if table["minutes"].max() < 60 else 60,
        days,
        after_auction.to_dict(),
        [inputs for inputs in Inputs if any(inputs in basis for basis in bases)],
    )


def read_quarters(
    path: Path, market: Market, options: ReadOptions, progress: Progress
) -> tuple[pd.DataFrame, set[str]]:
    """A file's or a folder's forecasts as in `Vendors.quarters`, with the `minutes` that each came in.

    The second result is each `basis` that they name.
    """
    table, bases = with_all_proposals(partial(_read_path, path, _label(path), market, progress), options)
    return _with_lead_days(_without_repeats(table, path), path, market), bases


def beside(result: Backtest, vendors: Vendors, data: MarketData) -> Comparison:
    """Of several runs at one lead, the last that was out by our issue time counts, or else the next."""
    timezone = data.market.timezone
    ours = result.table["issued"].groupby(first_days(result.table, timezone)).first()
    table = vendors.quarters if result.minutes == 15 else whole_hours(vendors.quarters)
    later = (table["issued"] - ours.reindex(first_days(table, timezone)).array) / clock.HOUR
    table = table.assign(hours_later=later, late=later > 0, apart=later.abs()).dropna(subset="hours_later")
    table = table.sort_values(["late", "apart"]).drop_duplicates(["model", "time", "lead_day"]).sort_index()
    table = table[table["lead_day"] <= result.table["lead_day"].max()]
    if absent := set(vendors.quarters["model"].unique()) - set(table["model"].unique()):
        raise BadInputError(
            f"{', '.join(sorted(absent))} has no forecast of a whole hour at the leads of this backtest. "
            "Choose other days, or more of them with --days."
        )
    rows = with_actual(table, data, result.minutes).assign(market=data.market.name, basis="compared")
    rows["mean"] = rows.get("mean", rows["forecast"]).fillna(rows["forecast"])
    joined = pd.concat([result.table, rows.filter(result.table.columns)], ignore_index=True)
    return Comparison(joined, table[[*_RUN, "hours_later"]].drop_duplicates(), vendors.after_auction)


def _label(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Office leaves ~$ files beside the workbooks that are open.
    files = [
        f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and not f.name.startswith((".", "~$"))
    ]
    if not files:
        raise BadInputError(f"{path}: the folder holds no file that ends in {', '.join(_SUFFIXES)}.")
    return sorted(files)


@dataclass(frozen=True)
class _File:
    sheet: Sheet
    """Only the columns that are read, under epf's names."""
    factors: tuple[tuple[str, float], ...]
    """What brings each column of prices to the market's unit."""
    whole: Sheet
    """With the other columns too, one of which may tell two rows of one time apart."""


def _read_path(
    path: Path, label: str, market: Market, progress: Progress, options: ReadOptions
) -> tuple[pd.DataFrame, set[str]]:
    """The forecasts of a file or folder, and each `basis` that they name."""
    files = [_read(file, market, options) for file in progress(_files(path), label)]
    bases = {str(basis) for file in files for basis in pd.unique(file.sheet.cells.get("basis", pd.Series()))}
    return pd.concat([_forecasts(file, label, market, options) for file in _joined(path, files)]), bases


def _read(path: Path, market: Market, options: ReadOptions) -> _File:
    sheet, headers = open_named(path, market, options, [*_FORECAST_NAMES, *_PRICES, *_TEXTS, "market"])
    if sheet.lines is not None and across.VALUE in sheet.cells:
        headers.setdefault("price", across.VALUE)
    # A column that the user has named goes before one that happens to be called forecast.
    named = sorted(
        (name for name in _FORECAST_NAMES if name in headers),
        key=lambda name: name not in options.columns.values(),
    )
    if not named:
        others = sheet.cells.drop(columns=list(headers.values()))
        raise missing_column(replace(sheet, cells=others if others.shape[1] > 2 else sheet.cells), "forecast")
    headers = {name: headers[name] for name in (*_PRICES, *_TEXTS) if name in headers} | {
        "forecast": headers[named[0]]
    }
    plain.check_areas(sheet, {headers["forecast"]: "price"}, market)
    # Quantiles that state no unit are in that of the forecast.
    usual = price_factor(sheet, headers["forecast"], market.price_unit) or 1
    factors = {
        n: price_factor(sheet, headers[n], market.price_unit) or usual for n in _PRICES if n in headers
    }
    keys = [header for header in sheet.cells if key_name(header) or header in plain.OFFSET_COLUMNS]
    cells = sheet.cells[keys].assign(**{name: sheet.column(header) for name, header in headers.items()})
    cells = cells.rename(columns=lambda header: re.sub("^available_at", "issued", header))
    if "issued" not in map(column_name, cells):
        cells = cells.assign(issued=_issued_in_name(sheet, options))
    return _File(replace(sheet, cells=cells), tuple(factors.items()), sheet)


@dataclass(frozen=True)
class _Joined(Sheet):
    """Several files as one sheet. An error still names the file and its line."""

    sources: tuple[tuple[Sheet, int], ...] = ()

    def _placed(self, message: str, line: int | None) -> str:
        if line is None:
            return super()._placed(message, line)
        sheet, own_line = self.sources[line]
        return sheet._placed(message, own_line)


def _joined(path: Path, files: list[_File]) -> Iterator[_File]:
    """Files of one form are typed together. That is faster, and 13/02 in one settles 01/02 in another."""
    forms: dict[object, list[_File]] = {}
    for file in files:
        form = (file.sheet.separator, file.sheet.stamps, file.sheet.has_starts, file.factors)
        forms.setdefault((*form, *file.sheet.cells.dtypes.items()), []).append(file)
    for alike in forms.values():
        if len(alike) == 1:
            yield alike[0]
            continue
        sheets = [file.sheet for file in alike]
        joined = _Joined(
            path,
            pd.concat([sheet.cells for sheet in sheets], ignore_index=True),
            separator=sheets[0].separator,
            market=sheets[0].market,
            stamps=sheets[0].stamps,
            has_starts=sheets[0].has_starts,
            sources=tuple((sheet, line) for sheet in sheets for line in sheet.cells.index),
        )
        yield _File(joined, alike[0].factors, joined)


def _forecasts(file: _File, label: str, market: Market, options: ReadOptions) -> pd.DataFrame:
    sheet = file.sheet
    table = typed(sheet, options, _TEXTS)
    for name, factor in file.factors:
        if table[name].dtype.kind != "f":
            raise sheet.error(f"{name} holds no numbers.", table[name].first_valid_index())
        prices = without_missing_marks(sheet, table[name], -np.inf)
        table[name] = prices if factor == 1 else (prices * factor).round(9)
    table = table.dropna(subset="forecast").drop(columns="basis", errors="ignore")
    if table.empty:
        raise sheet.error("there are no forecasts under the header.")
    if "time" not in table or is_daily(table["time"]):
        raise sheet.error("the forecasts are daily, and epf compares them by the hour or quarter hour.")
    if (off_grid := table["time"] != table["time"].dt.floor(_QUARTER)).any():
        raise sheet.error("the time is not the start of an hour or of a quarter hour.", off_grid.idxmax())
    models = table.pop("model").fillna(label) if "model" in table else pd.Series(label, table.index)
    return pd.concat(
        in_quarters(batch.values.dropna(subset="forecast").reset_index(), batch.resolution.minutes).assign(
            minutes=batch.resolution.minutes, model=model
        )
        for model, rows in table.groupby(models, sort=False)
        for batch in by_resolution(unique_rows(file.whole, rows, ["issued", "time"]), label, market.timezone)
    )


def _issued_in_name(sheet: Sheet, options: ReadOptions) -> str:
    example = "vendor_2024-10-22T0900Z.csv"
    found = _MOMENT_IN_NAME.findall(sheet.path.stem)
    if len(found) != 1:
        raise sheet.error(
            "it is not clear when the forecast was issued. Add a column named issued, or put one day and "
            f"time into the file's name, like {example}."
        )
    year, month, day, hour, minute, zone, offset = found[0]
    if not (zone or offset or options.timezone):
        raise sheet.error(
            "the issue time in the name has no zone. Say which clock it is on, for example with "
            f"--timezone Europe/Berlin, or name the file like {example}."
        )
    return f"{year}-{month}-{day} {hour}:{minute}{zone}{offset}"


def whole_hours(quarters: pd.DataFrame) -> pd.DataFrame:
    """An hour is the mean of all four quarters."""
    hours = quarters.assign(time=quarters["time"].dt.floor("h")).groupby([*_RUN, "time", "lead_day"])
    return hours.mean()[hours.size() == 4].reset_index()


def _without_repeats(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table = table.drop_duplicates(ignore_index=True)
    if len(clashes := table[table.duplicated([*_RUN, "time"])]):
        raise BadInputError(
            f"{path} has two files that were issued at {clashes['issued'].iloc[0]} and disagree. Remove one."
        )
    return table


def _with_lead_days(table: pd.DataFrame, path: Path, market: Market) -> pd.DataFrame:
    """`lead_day` is below 1 on the days whose prices were out at the issue time."""
    first = {at: auction.first_unpriced_day(market, at) for at in table["issued"].unique()}
    days = clock.market_days(table["time"], market.timezone)
    lead = (days - pd.DatetimeIndex(table["issued"].map(first))).days + 1
    if not (lead >= 1).any():
        raise BadInputError(
            f"{path} has only forecasts of days whose prices were already out when they were issued "
            f"({market.results:%H:%M} on the day before). Check the issue times and their zone."
        )
    return table.assign(lead_day=lead).sort_values(["issued", "time"])


def _claim_name(name: str, label: str, taken: set[str]) -> str:
    while name in taken:
        name = f"{name} ({label})"
    taken.add(name)
    return name
