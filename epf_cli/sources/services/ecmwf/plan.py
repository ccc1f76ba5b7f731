"""Which steps of which runs to download, within the limits on size."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time

from epf_cli.market.clock import DAY, HOUR
from epf_cli.sources.services.ecmwf.archive import COARSE_HOURS, HeldRun
from epf_cli.sources.services.link import MEGABYTE

LAST_STEP = 216
"""An afternoon's forecast starts the day after tomorrow, and so ends nine days after the morning's run."""
PAST_DAYS = 21
"""Of past weather, on which a model learns how much power the wind and the sun bring."""
PAST_STEPS = range(0, 25, COARSE_HOURS)
USUAL_BYTES, FIRST_BYTES = 165 * MEGABYTE, 500 * MEGABYTE
"""What is planned. It leaves room within 200 and 600 MB for repeats and for the other services."""
MOST_UNASKED_BYTES = 10_000 * MEGABYTE
"""More past runs than this are taken only if the source is named."""
RUN_EVERY = 12 * HOUR
"""The runs of 06 and 18 UTC do not reach a week."""
USUALLY_OUT_AFTER = 9 * HOUR
"""ECMWF gives seven to nine hours."""
EARLIEST_OUT_AFTER = 6 * HOUR

# The first day in this layout. Wind at 100 m and radiation were probably added on 6 March.
_FIRST_DAY = date(2024, 2, 29)
FINE_HOURS, FINE_UNTIL = 3, 72
_RUNS_TRIED = 5
# With fewer days of past weather than this, a fetch counts as the first.
LEAST_PAST_DAYS = 10

Runs = Mapping[datetime, HeldRun]


def newest_runs(now: datetime) -> list[datetime]:
    """Those that may be out and are still of use, newest first."""
    latest = now - EARLIEST_OUT_AFTER
    newest = latest.replace(hour=latest.hour // 12 * 12, minute=0, second=0, microsecond=0)
    return [newest - RUN_EVERY * back for back in range(_RUNS_TRIED)]


def morning_runs(first: date, last: date, now: datetime) -> list[datetime]:
    """The run of 00 UTC of each of these days that is past its usual time, newest first."""
    days = (last - DAY * back for back in range((last - max(first, _FIRST_DAY)).days + 1))
    runs = (datetime.combine(day, time(0), UTC) for day in days)
    return [run for run in runs if run + USUALLY_OUT_AFTER <= now]


def run_steps(step_bytes: int) -> list[int]:
    """Every six hours, and then those between them for the first three days, as far as the size allows."""
    coarse = list(range(0, LAST_STEP + 1, COARSE_HOURS))
    fine = list(range(FINE_HOURS, min(FINE_UNTIL, LAST_STEP), COARSE_HOURS))
    return coarse + fine[: max(USUAL_BYTES // step_bytes - len(coarse), 0)]


def days_without_weather(held: Runs, planned: Collection[datetime], now: datetime) -> list[datetime]:
    """The last days that no run's first 24 hours cover, as their runs of 00 UTC, newest first."""
    runs = {*planned, *(run for run, one in held.items() if one.reaches(PAST_STEPS[-1]))}
    covered = runs | {run + RUN_EVERY for run in runs}
    days = morning_runs(now.date() - PAST_DAYS * DAY, now.date() - DAY, now)
    return [run for run in days if not {run, run + RUN_EVERY} <= covered]


def allowed_bytes(held: Runs, now: datetime) -> int:
    is_first = PAST_DAYS - len(days_without_weather(held, (), now)) < LEAST_PAST_DAYS
    return FIRST_BYTES if is_first else USUAL_BYTES
