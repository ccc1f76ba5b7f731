"""How long the morning run and `epf status` take. With --screenshot, draws docs/morning.png instead."""

import shutil
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

from benchmarks.support import print_table, scratch_store, timed_command
from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cli.demo import sample_folder
from epf_cli.data.view import published_at
from epf_cli.evaluation.live import RECORD_DAYS
from epf_cli.forecasting.archive import archive
from epf_cli.forecasting.issue import issue
from epf_cli.forecasting.memo import SavedMemo
from epf_cli.market import auction, clock
from epf_cli.sources.importing import import_files

_FILES = ("market.parquet", "weather.parquet", "outlook_simulated.parquet", "exaa.parquet", "fuels.csv")
_SAMPLE_SETTINGS = f"""
[run]
note = "A simulated market and made-up assets. None of these numbers is real."
units = {[str(sample_folder() / name) for name in ("unit.toml", "battery.toml", "chp.toml")]}

{(sample_folder() / "epf.toml").read_text("utf-8").partition("[run]")[0]}
"""


def morning_after_a_month(store: Store, day: date) -> list[str]:
    """Archives a month of replays, as if they had been issued. Returns the command of the next morning."""
    data, memo = load(store), SavedMemo(store)
    for back in range(RECORD_DAYS, 0, -1):
        moment = clock.moment(
            day - back * clock.DAY, auction.usual_issue_time(store.market), store.market.timezone
        )
        archive(store, issue(published_at(data, moment), memo=memo))
    return ["run", "--no-fetch", "--issued", f"{day}T{auction.usual_issue_time(store.market)}"]


def screenshot(target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="epf-screenshot-") as name:
        folder = Path(name)
        (folder / "epf.toml").write_text(_SAMPLE_SETTINGS, "utf-8")
        store = Store(Cache(folder), "SAMPLE")
        import_files(store, [*sample_folder().glob("*.parquet"), sample_folder() / "fuels.csv"])
        timed_command(store, "run", "--no-fetch", "--issued", "2025-11-10T11:30")
        line = [shutil.which("chromium") or sys.exit("Install chromium."), "--headless", "--no-sandbox"]
        line += ["--hide-scrollbars", "--disable-lcd-text", "--window-size=1060,1090"]
        line += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
        line += [f"--screenshot={target}", (folder / "reports/SAMPLE/replay.html").as_uri()]
        subprocess.run(line, check=True, capture_output=True)


def main() -> None:
    if "--screenshot" in sys.argv:
        screenshot(Path(__file__).parent.parent / "docs" / "morning.png")
        return
    settings = f"[run.units]\nDE = '{sample_folder() / 'unit.toml'}'"
    with scratch_store("DE", *(f"de/{name}" for name in _FILES), settings=settings) as store:
        commands = {"run --no-fetch": morning_after_a_month(store, date(2024, 12, 20)), "status": ["status"]}
        rows = [
            {"command": f"epf {name}", "seconds": timed_command(store, *line)[0]}
            for name, line in commands.items()
        ]
    print_table("DE with six years of prices, a unit, and a month of archived forecasts", rows)


if __name__ == "__main__":
    main()
