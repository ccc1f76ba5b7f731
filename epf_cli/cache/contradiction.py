"""Telling an import that belongs elsewhere, such as another zone's prices, from an ordinary correction."""

from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from epf_cli.data.catalogue import Quantity, variable
from epf_cli.data.dataset import MarketData

# By what share of its usual size a value must differ to count. Publishers revise and estimate power, and
# quote fuels at different hubs, but there is only one price.
_TOLERANCES = {
    Quantity.PRICE: 0.1,
    Quantity.LOAD: 0.15,
    Quantity.WIND_POWER: 0.35,
    Quantity.SOLAR_POWER: 0.35,
    Quantity.WIND_SPEED: 0.35,
    Quantity.FUEL: 0.35,
}
# Changing this much is an ordinary correction: two days, one of which may have 25 hours, or a week of a
# fuel's daily prices, or two outlooks.
_MOST_HOURS_CORRECTED, _MOST_FUEL_HOURS_CORRECTED = 49, 7 * 24
_MOST_OUTLOOKS_CORRECTED = 2
# So is changing up to this share of the hours that both have.
_MOST_SHARE_CORRECTED = 0.1
# A shift of all values by less than this share of their usual size is not counted as a difference.
_LARGEST_SHIFT = 0.25
_OUTLOOKS_COMPARED, _MOST_COLUMNS_NAMED = 30, 4


def contradictions(held: MarketData, arriving: MarketData) -> list[str]:
    """A phrase for each column in which many credible values would change by a great deal."""
    found = []
    for name in held.hourly.columns.intersection(arriving.hourly.columns):
        old = held.hourly[name].iloc[held.hours_with_values[name] - held.first_hour]
        most = (
            _MOST_FUEL_HOURS_CORRECTED if variable(name).quantity is Quantity.FUEL else _MOST_HOURS_CORRECTED
        )
        found += _contradiction(name, name, old, arriving.hourly[name], most)
    again = sorted({*held.archive.issued} & {*arriving.archive.issued})[-_OUTLOOKS_COMPARED:]
    if len(again) > _MOST_OUTLOOKS_CORRECTED:
        old, new = _outlooks(held, again), _outlooks(arriving.unvalidated(), again)
        for name in old.columns.intersection(new.columns):
            most = _MOST_OUTLOOKS_CORRECTED * len(new) // len(again)
            found += _contradiction(f"the outlook of {name}", name, old[name], new[name], most)
    return found[:_MOST_COLUMNS_NAMED]


def _outlooks(data: MarketData, issued: Sequence[datetime]) -> pd.DataFrame:
    runs = [data.archive.run(data.archive.issued_by(moment) - 1) for moment in issued]
    return pd.concat({run.issued: pd.DataFrame(run.values, run.hours, data.archive.columns) for run in runs})


def _contradiction(label: str, name: str, old: pd.Series, new: pd.Series, most_corrected: int) -> list[str]:
    changes, tolerance = (new - old).dropna(), _TOLERANCES.get(variable(name).quantity)
    if tolerance is None or len(changes) <= most_corrected:
        return []
    old, new = old[changes.index], new[changes.index]
    size = old.abs().mean()
    # The same course at a slightly different level is the same series.
    if abs(shift := changes.median()) < _LARGEST_SHIFT * size:
        changes -= shift
    count = int((changes.abs() > tolerance * size).sum())
    if count <= max(most_corrected, _MOST_SHARE_CORRECTED * len(changes)):
        return []
    means = f"a mean of {new.mean():,.0f} against {old.mean():,.0f}"
    return [f"{label} differs widely in {count:,} of {len(changes):,} hours ({means})"]
