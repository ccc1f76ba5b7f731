"""What a change of inputs, or a refit day, costs a forecast that is otherwise warm. Whole processes.

To compare with another version, run this again with that version's Python named in `EPF_PYTHON`.
"""

from datetime import date

import pandas as pd

from benchmarks.support import (
    EUROPE_DAYS,
    TRACKS,
    add_neighbours,
    europe_store,
    print_table,
    reference,
    run_parts,
    scratch_store,
    timed_command,
)
from epf_cli.cache.store import Store
from epf_cli.market.neighbours import neighbours_of
from epf_cli.models.base import last_scheduled
from epf_cli.sources.importing import import_files

_USUAL_DAY = date(2024, 10, 22)
# A forecast that is issued on this day is the first to use a new fit.
_REFIT_DAY = last_scheduled(_USUAL_DAY, 112)
_DAY, _CYCLE_DAYS, _LOST_DAYS = pd.Timedelta(days=1), 61, 21


def _forecast(store: Store, day: date, *options: str) -> float:
    return timed_command(store, "forecast", "--issued", f"{day}T11:30", *options)[0]


def forecasts() -> None:
    seconds = {}
    with scratch_store("DE", *TRACKS["outlook"]) as store:
        seconds["outlook track: a first forecast"] = _forecast(store, _REFIT_DAY - _DAY)
        seconds["on a refit day"] = _forecast(store, _REFIT_DAY)
        seconds["on the next day"] = _forecast(store, _REFIT_DAY + _DAY)
        import_files(store, [reference("de/exaa.parquet")])
        seconds["on the first day with EXAA"] = _forecast(store, _REFIT_DAY + 2 * _DAY)
    with europe_store("DE") as store:
        seconds["ten neighbours: a first forecast"] = _forecast(store, _REFIT_DAY - _DAY)
        seconds["on a refit day "] = _forecast(store, _REFIT_DAY)
        seconds["on the next day "] = _forecast(store, _REFIT_DAY + _DAY)
        seconds["without one neighbour"] = _forecast(store, _REFIT_DAY + 2 * _DAY, "--without", "PL")
    print_table("DE", [{"forecast": job, "seconds": value} for job, value in seconds.items()], digits=1)


def patchy_neighbour() -> None:
    """Poland loses its wind, values and outlooks alike, for three weeks in every two months."""
    with scratch_store("DE", "europe/DE.parquet", "europe/DE_outlook_simulated.parquet") as store:
        add_neighbours(store, outlooks=True, zones=set(neighbours_of("DE")) - {"PL"})
        for name, moment in (("PL", "time"), ("PL_outlook_simulated", "issued")):
            table = pd.read_parquet(reference(f"europe/{name}.parquet"))
            is_lost = table[moment].dt.day_of_year % _CYCLE_DAYS < _LOST_DAYS
            table.loc[is_lost, table.filter(like="wind").columns] = None
            table.to_parquet(path := store.cache.path / f"{name}.parquet")
            import_files(Store(store.cache, "PL"), [path])
        year = ("--from", EUROPE_DAYS[0], "--to", EUROPE_DAYS[1])
        seconds, megabytes = timed_command(store, "evaluate", "--model", "auto", *year)
    print_table("A year's backtest of DE", [{"seconds": seconds, "peak MB": round(megabytes)}], digits=1)


if __name__ == "__main__":
    run_parts(forecasts, patchy_neighbour)
