"""One download for all zones: first a look at which run is out and how large it is, then its steps."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count
from math import inf
from typing import TypeAlias

import numpy as np
import pandas as pd

from epf_cli.cache.parquet import DamagedFileError
from epf_cli.market.clock import HOUR
from epf_cli.sources.services.base import FetchContext
from epf_cli.sources.services.ecmwf import plan, zones
from epf_cli.sources.services.ecmwf.archive import VARIABLES, Archive, HeldRun
from epf_cli.sources.services.ecmwf.server import NAME, Mirrors, StepIndex, UnconfirmedError
from epf_cli.sources.services.jobs import Job, Outcome, Task, add_new
from epf_cli.sources.services.link import (
    MEGABYTE,
    NotThereError,
    OutOfTimeError,
    OverloadError,
    ServiceError,
    UnavailableError,
)
from epf_cli.sources.services.places import ALL_PLACES

# Steps differ in size, and some are repeated. This far beyond the plan, no further one is begun.
_SPARE_BYTES = 20 * MEGABYTE
# A late run that is fetched only afterwards counts as issued just before the next one can be.
_LATE_RUN_OUT_AFTER = plan.RUN_EVERY + plan.EARLIEST_OUT_AFTER - HOUR / 60
_MOST_SURVEYED = 5


@dataclass(frozen=True)
class _Survey:
    """The result of a job's first task, which looks for a run and measures it."""

    run: datetime
    """The newest of those asked for that is out in full."""
    last_step: StepIndex


@dataclass(frozen=True)
class _Step:
    """One forecast hour of one run: the subject of every later task."""

    run: datetime
    step: int
    issued: datetime | None


_Answer: TypeAlias = _Survey | pd.Series | ServiceError | None


class EcmwfJob(Job):
    def __init__(
        self, contexts: Sequence[FetchContext], outcomes: Sequence[Outcome], announce: Callable[[str], None]
    ) -> None:
        super().__init__(NAME, contexts[0].link, outcomes)
        self._contexts, self._announce = contexts, announce
        self._now, self._scope = contexts[0].now, contexts[0].scope
        self._is_live = (self._scope.last or date.max) >= self._now.date()
        self._mirrors, self._archive = Mirrors(self.link), Archive(contexts[0].store.cache)
        self._held: plan.Runs = {}
        self._late: set[datetime] = set()
        self._newest: datetime | None = None
        self._most_bytes, self._step_bytes, self._begun = inf, 0, count(1)
        self._absent: set[datetime] = set()
        self._unreadable: dict[datetime, ServiceError] = {}
        self._missing_variables: dict[str, set[datetime]] = {}
        self._unsaved: dict[_Step, pd.Series] = {}
        self._changed: set[datetime] = set()
        self._faults: list[str] = []
        self._notes: list[str] = []
        self._is_unfinished = self._is_damaged = False

    def first_tasks(self) -> list[Task]:
        with self._naming_damage():
            self._held, self._late = self._archive.runs(), self._archive.late_runs()
        if self._is_damaged:
            return []
        runs = plan.newest_runs(self._now) if self._is_live else self._past_runs()[:_MOST_SURVEYED]
        return [Task((0,), runs)] if runs else []

    def _past_runs(self) -> list[datetime]:
        first, last = self._scope.first, min(self._scope.last or date.max, self._now.date())
        runs = plan.morning_runs(first, last, self._now) if first else []
        return [run for run in runs if self._scope.refetch or not self._held_of(run).reaches(plan.LAST_STEP)]

    def _held_of(self, run: datetime) -> HeldRun:
        return self._held.get(run, HeldRun())

    def download(self, subject: list[datetime] | _Step) -> _Answer:
        if isinstance(subject, list):
            return self.attempt(lambda: self._survey(subject))
        if subject.run in self._absent:
            return None
        if max(self.link.bytes, next(self._begun) * self._step_bytes) > self._most_bytes:
            return OutOfTimeError("The limit on the download's size was reached.")
        answer = self.attempt(lambda: self._mirrors.read(subject.run, subject.step))
        if isinstance(answer, NotThereError) and subject.run != self._newest:
            self._absent.add(subject.run)
        elif isinstance(answer, ServiceError):
            self.count_failure(answer)
        else:
            self.count_success()
        return answer

    def _survey(self, runs: list[datetime]) -> _Survey:
        """A run comes out step by step, so its last step shows whether it is whole."""
        for run in runs:
            try:
                return _Survey(run, self._mirrors.index(run, plan.LAST_STEP))
            except NotThereError:
                self._absent.add(run)
            except (OutOfTimeError, OverloadError, UnavailableError):
                raise  # No mirror answers, so it is no use to ask for an earlier run.
            except ServiceError as error:
                self._unreadable[run] = error
        if self._unreadable:
            raise next(iter(self._unreadable.values()))
        raise ServiceError(f"No run from {runs[-1]:%Y-%m-%d} to {runs[0]:%Y-%m-%d} is there.")

    def receive(self, subject: list[datetime] | _Step, answer: _Answer) -> list[Task]:
        if isinstance(answer, OutOfTimeError):
            self._is_unfinished = True
        if isinstance(subject, _Step):
            self._receive_step(subject, answer)
        elif isinstance(answer, ServiceError):
            add_new(self._faults, str(answer))
        elif isinstance(answer, _Survey):
            with self._naming_damage():
                return [Task((place,), step) for place, step in enumerate(self._steps(answer))]
        return []

    def _receive_step(self, step: _Step, answer: _Answer) -> None:
        if isinstance(answer, pd.Series):
            self._unsaved[step] = answer
            for name in answer.index[answer.isna()]:
                self._missing_variables.setdefault(name.partition("__")[2], set()).add(step.run)
        elif isinstance(answer, OutOfTimeError | NotThereError) and step.run != self._newest:
            return  # The forecast does not depend on an older run.
        elif isinstance(answer, OutOfTimeError | UnavailableError):
            add_new(self._faults, str(answer))
        elif answer:
            add_new(self._faults, f"Hour {step.step} of the run of {_name(step.run)}: {answer}")

    def _steps(self, survey: _Survey) -> list[_Step]:
        """The newest run, then the past runs that were asked for, then the past weather."""
        size = self._step_bytes = survey.last_step.download_bytes
        wanted = plan.run_steps(size)
        steps = self._newest_steps(survey, wanted) if self._is_live else []
        allowed = plan.allowed_bytes(self._held, self._now)
        room = allowed - len(steps) * size

        past_runs = [run for run in self._past_runs() if run != self._newest and run not in self._absent]
        past = [step for run in past_runs for step in self._missing(run, wanted)]
        noun = "run" if len(past_runs) == 1 else "runs"
        amount = f"{len(past_runs):,} past {noun}, about {_size(len(past) * size)}"
        if len(past) * size > plan.MOST_UNASKED_BYTES and not self._contexts[0].is_named:
            self._notes.append(f"It did not take {amount}. To take them, repeat --from with --source {NAME}.")
            past = []
        elif past:
            self._announce(f"{NAME}: taking {amount}. Ctrl-C stops it, and the same command resumes.")
        steps += past
        self._most_bytes = inf if past else allowed + _SPARE_BYTES

        first, last = self._scope.first or date.min, self._scope.last or date.max
        for run in plan.days_without_weather(self._held, {step.run for step in steps}, self._now):
            if first <= run.date() <= last and run not in self._absent:
                hours = [
                    _Step(run, step, None) for step in plan.PAST_STEPS if step not in self._held_of(run).steps
                ]
                room -= len(hours) * size
                steps += hours if room >= 0 else []
        return steps

    def _newest_steps(self, survey: _Survey, wanted: Sequence[int]) -> list[_Step]:
        """The steps to download of the newest run. Also notes what the search for that run has found."""
        self._newest = survey.run
        for run, error in self._unreadable.items():
            if isinstance(error, UnconfirmedError):
                self._absent.add(run)
            elif self._is_due(run):
                self._faults.append(f"The run of {_name(run)} could not be read: {error}")
        if late := set(filter(self._is_due, self._absent)) - self._late:
            self._archive.note_late(late)
        for variable in survey.last_step.missing_variables:
            self._missing_variables.setdefault(variable, set()).add(survey.run)
        # Steps that lacked a field are downloaded again, unless the run still lacks one.
        incomplete = set()
        if survey.run in self._held and not self._missing_variables:
            incomplete = self._archive.incomplete_steps(survey.run, ALL_PLACES[-1])
        return self._missing(survey.run, wanted, incomplete)

    def _missing(
        self, run: datetime, steps: Sequence[int], incomplete: Set[int] = frozenset()
    ) -> list[_Step]:
        held = self._held_of(run)
        issued = held.issued or self._issued(run)
        complete = frozenset() if self._scope.refetch else held.steps - incomplete
        return [_Step(run, step, issued) for step in steps if step not in complete]

    def _is_due(self, run: datetime) -> bool:
        return run + plan.USUALLY_OUT_AFTER <= self._now

    def _issued(self, run: datetime) -> datetime:
        """When the run became available: at its usual time, unless it was seen to be early or late."""
        if run not in self._late:
            return min(run + plan.USUALLY_OUT_AFTER, self._now)
        return self._now if run == self._newest else min(run + _LATE_RUN_OUT_AFTER, self._now)

    def save(self) -> None:
        steps, self._unsaved = self._unsaved, {}
        if not steps:
            return
        keys = pd.DataFrame(
            [(one.run, one.step, one.issued) for one in steps], columns=["run", "step", "issued"]
        )
        keys = keys.astype(dict.fromkeys(["run", "issued"], "datetime64[us, UTC]"))
        values = pd.DataFrame(
            np.array(list(steps.values()), np.float32), columns=next(iter(steps.values())).index
        )
        with self._naming_damage():
            self._archive.add(keys.join(values))
            self._changed.update(one.run for one in steps)

    def finish(self) -> None:
        """Each zone gets its part of the archive, including what earlier fetches downloaded for others."""
        if not self._is_damaged:
            with self._naming_damage():
                self._update_zones()
        if absent := set(filter(self._is_due, self._absent)):
            self._notes.append(f"The run of {_names(absent)} was not there.")
        for variable, runs in self._missing_variables.items():
            # Only the newest run counts as a fault, since the forecast rests on it.
            lines = self._faults if self._newest in runs else self._notes
            lines.append(f"The {VARIABLES[variable]} is missing from the run of {_names(runs)}.")
        if self._changed:
            self._notes.append(f"Downloaded {_size(self.link.bytes)}, for all zones.")
        for outcome in self.outcomes:
            outcome.requests, outcome.unfinished = self.link.requests, self._is_unfinished
            outcome.faults += self._faults
            outcome.notes += self._notes

    def _update_zones(self) -> None:
        held = self._archive.runs() if self._changed else self._held
        is_up_to_date = self._newest in held and not self._faults
        updates = []
        for context, outcome in zip(self._contexts, self.outcomes, strict=True):
            with outcome.naming_damage():
                updates.append((zones.ZoneUpdate.of(context, held, self._changed), outcome))
        tables = zones.hourly_runs(self._archive, [update for update, _ in updates])
        for update, outcome in updates:
            with outcome.naming_damage():
                batches = update.batches(tables)
                outcome.change = update.context.save(batches, self._scope.arrival(NAME))
                outcome.delivered = bool(is_up_to_date or self._changed or outcome.change.new)
                ends = [batch.values.index.get_level_values("time").max() for batch in batches]
                outcome.newest = max(ends, default=None)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedFileError as error:
            self._faults.insert(0, str(error))
            self._is_damaged = True
            self.link.stop()


def _name(run: datetime) -> str:
    return f"{run:%Y-%m-%d %H} UTC"


def _names(runs: Set[datetime]) -> str:
    return _name(max(runs)) + (f" and {len(runs) - 1} before it" if len(runs) > 1 else "")


def _size(size: float) -> str:
    megabytes = size / MEGABYTE
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{max(megabytes, 1):.0f} MB"
