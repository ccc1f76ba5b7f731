"""Keeping a vendor's price forecasts in the cache, where they serve as a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.history import Import
from epf_cli.cache.prepared import zone_data
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.data.vendors import VendorArchive
from epf_cli.errors import BadInputError
from epf_cli.evaluation.vendors import read_quarters
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import Market
from epf_cli.models.table import vendor_name
from epf_cli.progress import no_progress
from epf_cli.sources.importing import Imported
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.reading import ImportedFile

# Forecasts that are off by these factors are in another unit: against two weeks or more of the prices that
# they forecast, or else against the last four weeks' prices, from which a calm or a storm may stray far.
_OFF_THEIR_PRICES, _OFF_RECENT_PRICES = 5, 100
_LEAST_QUARTERS, _RECENT_HOURS = 14 * 96, 28 * 24
_DOUBTS_SHOWN = 5


def import_vendor(
    store: Store, paths: Sequence[Path], options: ReadOptions, vendor: str, *, replace: bool, dry_run: bool
) -> Imported:
    """Stores all the files or none. One in another unit than the held prices is refused without `replace`."""
    name, market, data = vendor_name(vendor), store.market, zone_data(store)
    files, batches, warnings = [], [], []
    for path in paths:
        quarters = _read(path, name, market, options)
        if not replace and (refusal := _other_unit(path, quarters, data)):
            if not dry_run:
                raise BadInputError(refusal)
            warnings.append(refusal)
        batches += (found := _batches(quarters, name))
        columns = pd.DataFrame(map(_described, found))
        files.append(ImportedFile(path, "price forecasts", name, options.timezone, columns, [], []))
    arrival = Import(f"{', '.join(path.name for path in paths)} (vendor {name})")
    change = store.preview(batches)[0] if dry_run else store.add(batches, arrival)
    return Imported(files, change, arrival.number, [], warnings + _doubts(name, batches, data))


def _read(path: Path, name: str, market: Market, options: ReadOptions) -> pd.DataFrame:
    quarters, bases = read_quarters(path, market, options, no_progress)
    if len(models := quarters["model"].unique()) > 1:
        raise BadInputError(
            f"{path} has forecasts of several models: {', '.join(map(str, models))}. "
            f'Choose one for {name}, like --where "model={models[0]}".'
        )
    if hindsight := [one for one in Inputs if one is not Inputs.AS_ISSUED and any(one in b for b in bases)]:
        raise BadInputError(f"{path} was made with hindsight ({hindsight[0]}), so its record would mislead.")
    return quarters


def _batches(quarters: pd.DataFrame, name: str) -> list[Batch]:
    batches = []
    for minutes, rows in quarters.groupby("minutes"):
        starts = rows[rows["time"] == rows["time"].dt.floor(f"{minutes}min")]
        prices = starts.set_index(["issued", "time"])["forecast"].to_frame("price")
        batches.append(Batch(name, Resolution(f"{minutes}min"), prices))
    return batches


def _described(batch: Batch) -> dict[str, object]:
    times = batch.values.index.get_level_values("time")
    what = {"column": "forecast", "header": "forecast", "kind": "vendor", "resolution": str(batch.resolution)}
    return what | {"first": times.min(), "last": times.max(), "values": len(times)}


def _other_unit(path: Path, quarters: pd.DataFrame, data: MarketData) -> str:
    """Why the forecasts cannot be of this market's prices. Empty if they can."""
    if "price" not in data.hourly:
        return ""
    forecasts = quarters["forecast"].to_numpy()
    prices = data.prices_at(pd.DatetimeIndex(quarters["time"]), 15)
    if len(np.unique(quarters["time"][out := np.isfinite(prices)])) >= _LEAST_QUARTERS:
        forecasts, prices, allowed = forecasts[out], prices[out], _OFF_THEIR_PRICES
    else:
        prices = data.hourly["price"].loc[: quarters["time"].max()].dropna().to_numpy()[-_RECENT_HOURS:]
        allowed = _OFF_RECENT_PRICES
    if not len(prices):
        return ""
    theirs, ours = (float(np.quantile(np.abs(one), 0.75)) for one in (forecasts, prices))
    if max(theirs, ours) <= allowed * min(theirs, ours):
        return ""
    return (
        f"{path} has forecasts of around {theirs:.3g}, and the prices of {data.market.name} are around "
        f"{ours:.3g} {data.market.price_unit}. If it is in another unit, say so in its header, like "
        "forecast [ct/kWh]. To store it all the same, give --replace."
    )


def _doubts(name: str, batches: Sequence[Batch], data: MarketData) -> list[str]:
    """About the arriving forecasts, which are judged beside those that were held."""
    arriving = [(batch.resolution.minutes, batch.values.reset_index()) for batch in batches]
    held = data.vendors[name].read() if name in data.vendors else []
    issued = {moment for _, table in arriving for moment in table["issued"].unique()}
    runs = VendorArchive(data.market, lambda: [*held, *arriving]).issued_by(max(issued))
    doubted = [run for run in runs if run.doubt and run.issued in issued]
    lines = [run.warning(name, data.market.timezone) for run in doubted[-_DOUBTS_SHOWN:]]
    if more := len(doubted) - len(lines):
        lines.append(f"So were values in {more} earlier forecasts of {name}.")
    return lines
