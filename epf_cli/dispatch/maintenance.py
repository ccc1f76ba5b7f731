"""What an outage of a given length would cost, by when it starts.

On each price path the asset is scheduled with and without the outage, knowing that path. So a day on which it
would stay off at the expected price still costs what its chance of a spike is worth.
"""

import numpy as np
import pandas as pd

from epf_cli.dispatch.planning import AssetPlan
from epf_cli.dispatch.schedule import Horizon
from epf_cli.errors import BadInputError
from epf_cli.market import clock
from epf_cli.progress import Progress, no_progress

COLUMNS = ["asset", "start", "end", "cost", "cost_at_mean"]
# A day's start hours are compared on this share of the paths, and only the best is valued on all.
_SCREENING_SHARE = 1 / 10


def cheapest_windows(plan: AssetPlan, hours: int, progress: Progress = no_progress) -> pd.DataFrame:
    """The cheapest window that starts on each day, cheapest first. They start on the hour."""
    asset, before, per_hour = plan.asset, plan.start.state, 60 // plan.prices.minutes
    count = len(plan.horizon) // per_hour
    if hours > count:
        cure = "Add --days" if len(plan.horizon) == len(plan.prices.table) else "Extend its production table"
        raise BadInputError(
            f"--maintenance {hours} is longer than the {count} hours of {asset.name}. {cure}."
        )
    paths = plan.horizon.price[None]
    if plan.prices.paths is not None:
        paths = np.vstack([paths, plan.prices.paths[: asset.maintenance_paths, : len(plan.horizon)]])
    paths = paths[:, : count * per_hour].reshape(len(paths), count, per_hour).mean(axis=2)
    horizon = Horizon.of(pd.Series(paths[0], plan.horizon.times[::per_hour][:count]), 60, plan.cost)
    unhindered, length = asset.best_margins(paths, horizon, before), pd.Timedelta(hours=hours)

    def costs(first: int, path_count: int) -> np.ndarray:
        out = asset.with_outage(horizon.times[first], horizon.times[first] + length)
        try:
            margins = out.best_margins(paths[:path_count], horizon, before)
        except BadInputError:  # The window clashes with a duty.
            return np.array([np.nan])
        return np.maximum(unhindered[: len(margins)] - margins, 0)

    days = clock.market_days(horizon.times[: count - hours + 1], asset.market.timezone)
    rows = []
    for day in progress(list(days.unique()), f"Valuing outages of {asset.name}"):
        screened = [
            (round(cost, 2), paths[0, first : first + hours].sum(), first)
            for first in np.flatnonzero(days == day).tolist()
            if np.isfinite(cost := costs(first, 1 + round(_SCREENING_SHARE * (len(paths) - 1))).mean())
        ]
        if screened:
            start, all_costs = horizon.times[min(screened)[2]], costs(min(screened)[2], len(paths))
            on_paths = all_costs[1:] if len(all_costs) > 1 else all_costs
            rows.append((asset.name, start, start + length, on_paths.mean(), all_costs[0]))
    if not rows:
        raise BadInputError(
            f"{asset.name} cannot be off for {hours} h at any time and keep to its limits or heat demand."
        )
    return (
        pd.DataFrame(rows, columns=COLUMNS)
        .round({"cost": 2, "cost_at_mean": 2})
        .sort_values("cost", ignore_index=True)
    )
