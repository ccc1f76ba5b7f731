"""The names of the files that the morning run leaves for one market."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from epf_cli.cache.files import write_text
from epf_cli.market import clock


@dataclass(frozen=True)
class ReportPaths:
    folder: Path
    timezone: str

    def current(self, suffix: str, live: bool) -> Path:
        return self.folder / f"{'latest' if live else 'replay'}.{suffix}"

    def dated(self, suffix: str, issued: datetime) -> Path:
        """The zone tells apart the two runs of an hour that autumn repeats."""
        return self.folder / "archive" / f"{clock.local(issued, self.timezone):%Y-%m-%d_%H%M_%Z}.{suffix}"

    def has_archived(self, name: str, moment: datetime) -> bool:
        """Whether a live run has written this table, such as `bids`, on the day of `moment`."""
        return any(self.folder.glob(f"archive/{clock.market_day(moment, self.timezone)}_*.{name}.*"))

    def remove(self, names: Iterable[str], live: bool) -> list[str]:
        """Removes these tables in all formats. Returns a sentence for each file that would not go."""
        problems = []
        for path in (
            path for name in names for path in self.folder.glob(self.current(f"{name}.*", live).name)
        ):
            try:
                path.unlink(missing_ok=True)
            except OSError:
                problems.append(f"{path} is from an earlier run, perhaps because Excel has it open.")
        return problems

    def remove_past_auctions(self, live: bool) -> list[str]:
        """Comes before all that can fail, so that the files of yesterday's auction never pass for today's."""
        names = ("bids", "hand-in", "nomination")
        return self.remove(
            [name for name in names if not (live and self.has_archived(name, clock.now()))], live
        )

    def flag_failure(self, problems: Sequence[str]) -> None:
        """Says beside the latest files that they are old. Without problems, takes that back."""
        path = self.folder / "FAILED.txt"
        if not problems:
            path.unlink(missing_ok=True)
            return
        when = clock.describe(clock.now(), self.timezone)
        lines = [f"The run of {when} failed. Any page here is from an earlier run.", *problems, ""]
        write_text("\n".join(lines), path)
