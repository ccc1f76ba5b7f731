"""How long forecasts and backtests take, as whole processes."""

import subprocess
import sys
import time
from importlib.util import find_spec

from benchmarks.support import TRACK_DAYS, TRACKS, open_market, print_table, scratch_store, timed_command

_CHRONOS_EVERY = 12


def main() -> None:
    rows: list[dict[str, object]] = []

    def record(job: str, seconds: float, megabytes: float | None = None) -> None:
        rows.append({"job": job, "seconds": seconds, "peak MB": megabytes and str(round(megabytes))})

    started = time.perf_counter()
    subprocess.run([sys.executable, "-P", "-m", "epf_cli", "--help"], stdout=subprocess.DEVNULL, check=True)
    record("`epf --help`", time.perf_counter() - started)
    for track in ("history", "outlook"):
        with scratch_store("DE", *TRACKS[track]) as store:
            for day, job in ((22, "cold"), (23, "on the next day")):
                record(
                    f"`forecast`, {track} track, {job}",
                    *timed_command(store, "forecast", "--issued", f"2024-10-{day}T11:30"),
                )
    year = ("--from", TRACK_DAYS[0], "--to", TRACK_DAYS[1])
    with scratch_store("DE", *TRACKS["outlook"]) as store:
        record(
            "360 daily backtests of `auto`, outlook track",
            *timed_command(store, "evaluate", "--model", "auto", *year),
        )
        if find_spec("chronos"):
            chronos = ("evaluate", "--model", "chronos2", *year, "--every")
            one, _ = timed_command(store, *chronos[:-2], TRACK_DAYS[0])
            some, megabytes = timed_command(store, *chronos, _CHRONOS_EVERY)
            record("30 of those with `chronos2`", some, megabytes)
            record("360 with `chronos2`, at that pace after start-up", some + (some - one) / 29 * 330)
    with open_market("DE") as store:
        days = ("--from", "2016-01-04", "--to", "2017-12-31", "--days", 1, "--inputs", "tso-forecasts")
        for model in ("auto", "lear"):
            record(
                f"728 daily refits of `{model}`, open benchmark",
                *timed_command(store, "evaluate", "--model", model, *days),
            )
    print_table("Speed", rows)


if __name__ == "__main__":
    main()
