"""The morning run of one market: forecast, check, write, tell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import time
from logging import Logger
from pathlib import Path

import pandas as pd

from epf_cli.anomalies.detection import detect, with_region
from epf_cli.cache.coverage import coverage
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.data.dataset import MarketData
from epf_cli.errors import EpfError
from epf_cli.evaluation.live import live_record
from epf_cli.explanation.anomalies import explain_anomalies
from epf_cli.forecasting import from_cache
from epf_cli.forecasting.archive import archive
from epf_cli.forecasting.drivers import drivers_table
from epf_cli.forecasting.freshness import no_prices, stale_inputs
from epf_cli.forecasting.from_cache import Issued
from epf_cli.forecasting.memo import SavedMemo
from epf_cli.forecasting.price_series import missing_prices, price_series
from epf_cli.market import clock
from epf_cli.market.choices import CsvStyle
from epf_cli.models.table import DEFAULT_MODEL, ModelChoice
from epf_cli.operations import intake
from epf_cli.operations.alerts import Alert, call, raised_alerts
from epf_cli.operations.journal import Journal, log_path, taking_turns
from epf_cli.operations.report_paths import ReportPaths
from epf_cli.reports.export import write_table, write_workbook
from epf_cli.reports.forecast_drivers import change_since_previous
from epf_cli.reports.morning import Morning, write_morning
from epf_cli.reports.terminal import json_text
from epf_cli.reports.workbook import workbook_sheets
from epf_cli.sources.services.plan import CORRECTION_DAYS
from epf_cli.sources.services.table import SERVICES, service


@dataclass(frozen=True)
class RunOptions:
    """What is asked of a run."""

    folder: Path
    model: str = DEFAULT_MODEL
    sources: Sequence[str] | None = None
    """None fetches nothing; an empty list, from the default sources."""
    exaa_until: time | None = None
    issued: Issued = None
    """A replay is not archived, calls no command, and leaves the latest files and the journal alone."""
    days: int = 7
    minutes: int | None = None
    csv_style: CsvStyle = CsvStyle.PLAIN
    page_copy: Path | None = None
    workbook_copy: Path | None = None
    overview: Path | None = None
    """The page that links those of several markets."""
    alert_command: str | None = None


class RunFailedError(EpfError):
    """No page was written. The message has all that went wrong on the way."""

    def __init__(self, problems: Sequence[str], exit_code: int) -> None:
        super().__init__("\n".join(problems))
        self.exit_code = exit_code


def run_morning(
    store: Store,
    options: RunOptions,
    delivery: intake.Delivery | Exception,
    neighbours: dict[str, MarketData],
) -> Morning:
    """Only the forecast and its page can fail a run. Any other step that fails is named in `problems`.

    `delivery` is what the morning's fetch did for this market, or why it failed. `neighbours` are those
    that other markets of this run have read already.
    """
    if options.sources is None and not store.path.exists():
        raise no_prices(store.market.name)
    with taking_turns(store) as log:
        return _Run(store, options, log, neighbours).recorded(delivery)


class _Run:
    def __init__(
        self, store: Store, options: RunOptions, log: Logger, neighbours: dict[str, MarketData]
    ) -> None:
        self.store, self.options, self.log = store, options, log
        # A wait for EXAA can bring new prices of a neighbour.
        self.neighbours = {} if options.exaa_until else neighbours
        self.live, self.timezone = options.issued is None, store.market.timezone
        self.journal = Journal.of(store) if self.live else Journal()
        self.reports = ReportPaths(options.folder / store.market.name, self.timezone)
        self.problems: list[str] = []
        self.lesser: list[str] = []
        self.delivery = intake.Delivery(())
        self.bids: pd.DataFrame | None = None
        self.shown = self.journal.anomalies_shown

    def recorded(self, delivery: intake.Delivery | Exception) -> Morning:
        self.log.info("Started." if self.live else "Started a replay.")
        try:
            morning = self._steps(delivery)
        except Exception as error:
            self.problems.append(self._cause(error))
            # Exit code 2 promises that nothing has changed, and a fetch may have changed the cache.
            code = error.exit_code if isinstance(error, EpfError) and self.options.sources is None else 1
            self._end(code)
            raise RunFailedError(self.problems, code) from error
        self._end(3 if self.problems else 0)
        return morning

    def _steps(self, delivery: intake.Delivery | Exception) -> Morning:
        store, options = self.store, self.options
        self.problems += self.reports.remove_past_auctions(self.live)
        if options.sources is not None:
            with self._optional("The fetch failed"):
                self._take(delivery)
        data = load(store, kept=self.neighbours)
        choice = saved_choice(store, ModelChoice.typed(options.model))
        forecast = from_cache.forecast(store, options.issued, choice, options.days, options.minutes, data)
        known = forecast.known
        self.log.info("Forecast from %s on %s.", known.first_day, forecast.table["basis"].iloc[0])
        self.problems[:0] = stale_inputs(forecast)
        if self.live:
            with self._optional("The forecast was not archived"):
                archive(store, forecast)
                store.keep_result("forecast", forecast.table)
        morning = Morning(forecast, choice, self.live, self.problems, self.lesser)
        morning.notes += self.delivery.notes
        morning.label, morning.overview = store.cache.settings.run.note, options.overview
        alerts = raised_alerts(store, forecast, clock.market_day(known.issued, self.timezone))
        morning.alerts = [asdict(alert) for alert in alerts]
        self._check_exaa(morning)
        self._add_background(morning, data)
        self._write(morning)
        if self.live and options.alert_command:
            with self._optional("The alerts were not passed on"):
                self._tell(options.alert_command, alerts, morning)
        return morning

    def _tell(self, command: str, alerts: Sequence[Alert], morning: Morning) -> None:
        """A further run on the same day calls the command only if it has another alert."""
        today = clock.market_day(morning.forecast.known.issued, self.timezone)
        told = {key for key, day in self.journal.alerts_told.items() if day == today}
        if news := {alert.key for alert in alerts} - told:
            call(command, json_text(morning.summary))
            self.journal.alerts_told = dict.fromkeys(told | news, today)

    def _take(self, delivery: intake.Delivery | Exception) -> None:
        if isinstance(delivery, Exception):
            raise delivery
        self.delivery = delivery
        for line in self.delivery.log_lines:
            self.log.info(line)
        # If a failed source has left an input stale, the forecast says so.
        self._add_lesser(self.delivery.problems)
        if until := self.options.exaa_until:
            today = clock.market_day(clock.now(), self.timezone)
            intake.wait_for_exaa(self.store, clock.moment(today, until, self.timezone))

    def _check_exaa(self, morning: Morning) -> None:
        known, awaited = morning.forecast.known, self.options.exaa_until is not None
        if intake.lacks_exaa(known, awaited):
            missing = f"EXAA's prices for {known.first_day} are missing, so that day is less certain."
            if not intake.has_exaa_key():
                morning.notes.append(f"{missing} They come from ENTSO-E, which needs a key: ENTSOE_API_KEY.")
            else:
                (self.problems if awaited else morning.notes).append(missing)

    def _add_background(self, morning: Morning, data: MarketData) -> None:
        store, forecast, known = self.store, morning.forecast, morning.forecast.known
        if store.cache.settings.asset_files(store.market, store.cache.path):
            self._trade(morning)
        with self._optional("The drivers are missing"):
            morning.drivers = drivers_table(forecast)
            if self.options.model == DEFAULT_MODEL:
                morning.changes = change_since_previous(store, forecast.table)
        with self._optional("The prices were not checked for anomalies"):
            self._add_anomalies(morning, data)
        with self._optional("The record is missing"):
            morning.record = live_record(store, data, known, self.options.model)
            morning.scored = True
            morning.notes += morning.record.drift if morning.record else ()
        with self._optional("The list of inputs is missing"):
            held = coverage(store, data, known)
            fetched = {source.removesuffix("-file") for source in held["source"]} & set(SERVICES)
            morning.inputs = held
            morning.credits = self.delivery.credits | {
                name: self.delivery.credits.get(name) or service(name).terms(store.market)
                for name in sorted(fetched)
            }

    def _trade(self, morning: Morning) -> None:
        from epf_cli.operations.assets import TradingDay  # SciPy's solver is slow to load.

        trading = TradingDay(self.store, morning, self.reports, self.options.csv_style)
        with self._optional("The assets have no schedule", bears_on_bids=True):
            trading.schedule_and_bid()
        self.bids = trading.bids
        with self._optional("The assets have no nomination", bears_on_bids=True):
            trading.settle()
        with self._optional("The assets' earnings are missing"):
            morning.earnings = trading.earnings()

    def _add_anomalies(self, morning: Morning, data: MarketData) -> None:
        """Judges again all the days that a fetch may have corrected. An event is news for one day."""
        known, data = morning.forecast.known, with_region(self.store, data, self.neighbours)
        today = clock.market_day(known.issued, self.timezone)
        first = min(today, known.first_day - clock.DAY) - CORRECTION_DAYS * clock.DAY
        found = detect(data, first=first, last=known.first_day - clock.DAY).anomalies
        shown = {hour: self.shown.get(hour, today) for hour in found["time"].dt.to_pydatetime()}
        news = found[found["event"].isin(found.loc[[day == today for day in shown.values()], "event"])]
        morning.stories = explain_anomalies(self.store, data, news).stories if len(news) else []
        morning.checked_from, self.shown = first, shown

    def _write(self, morning: Morning) -> None:
        """The pages go last, so that they can name a table that was held open."""
        table, issued = morning.forecast.table, morning.forecast.known.issued
        suffixes, sheets = self.store.cache.settings.run.tables, {"intervals": table}
        if "xlsx" in suffixes or self.options.workbook_copy:
            with self._optional("The workbook has only the intervals"):
                memo = SavedMemo(self.store)
                sheets = workbook_sheets(
                    morning.forecast, morning.choice, memo, morning.spike_level, self.bids, self.problems
                )

        def write(path: Path) -> None:
            if path.suffix.lower() == ".xlsx":
                write_workbook(sheets, path, self.timezone)
            else:
                write_table(table, path, self.timezone, self.options.csv_style)

        if self.options.workbook_copy:
            with self._optional(f"{self.options.workbook_copy} was not written"):
                write(self.options.workbook_copy)
        for suffix in suffixes:
            if self.live and not (path := self.reports.dated(suffix, issued)).exists():
                write(path)
            path = self.reports.current(suffix, self.live)
            with self._optional(f"{path} was not updated"):
                write(path)
        path = self.reports.current("prices.json", self.live)
        with self._optional(f"{path} was not updated"):
            series = price_series(morning.forecast, per_kwh=True)
            self._add_lesser(missing_prices(series, morning.forecast))
            write_table(series, path, self.timezone)
        if self.options.page_copy:
            with self._optional(f"{self.options.page_copy} still holds an earlier page"):
                write_morning(morning, self.options.page_copy)
        if self.live and not (path := self.reports.dated("html", issued)).exists():
            write_morning(morning, path, shares_script=True)
        morning.page = self.reports.current("html", self.live)
        write_morning(morning, morning.page)
        self.journal.page, self.journal.anomalies_shown = str(morning.page), self.shown

    def _end(self, exit_code: int) -> None:
        self.problems[:] = dict.fromkeys(self.problems)
        for problem in self.problems:
            self.log.warning(problem)
        self.log.info("Ended with exit code %d.", exit_code)
        if not self.live:
            return
        journal, failed = self.journal, exit_code in (1, 2)
        journal.ended, journal.exit_code, journal.problems = clock.now(), exit_code, self.problems
        journal.model = self.options.model
        # Where these cannot be written, the run's own failure is the one to report.
        with suppress(OSError):
            journal.save(self.store)
        with suppress(OSError):
            self.reports.flag_failure(self.problems if failed else [])

    def _add_lesser(self, problems: Sequence[str]) -> None:
        self.problems += problems
        self.lesser += problems

    @contextmanager
    def _optional(self, consequence: str, bears_on_bids: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            add = self.problems.extend if bears_on_bids else self._add_lesser
            add([f"{consequence}. {self._cause(error)}"])

    def _cause(self, error: Exception) -> str:
        if isinstance(error, EpfError | OSError):
            return str(error)
        self.log.error("A fault in epf:", exc_info=error)
        return f"This is a fault in epf ({type(error).__name__}). {log_path(self.store)} has the details."
