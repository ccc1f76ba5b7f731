"""The drivers of a forecast, as a table."""

import numpy as np
import pandas as pd

from epf_cli.forecasting.issue import Forecast

QUARTER_SHAPE = "shape within the hour"
AUCTION_LIMIT = "the auction's limit"


def drivers_table(forecast: Forecast) -> pd.DataFrame | None:
    """`time, driver, value, normal, contribution`, or None if the model cannot tell.

    With the row `baseline`, an interval's contributions add up to its forecast.
    """
    table, parts = forecast.table, 60 // forecast.minutes
    drivers = forecast.history.drivers()
    if drivers is None:
        return None
    contributions = {name: np.repeat(values, parts) for name, values in drivers.contributions.items()}
    contributions |= {one.name: np.repeat(one.pulls, parts) for one in forecast.members[1:]}
    rest = table["forecast"].to_numpy() - sum(contributions.values())
    at_limit = (table[["forecast"]].to_numpy() == forecast.limits).any(axis=1)
    if parts > 1:
        contributions[QUARTER_SHAPE] = np.where(at_limit, 0, rest)
    if at_limit.any():
        contributions[AUCTION_LIMIT] = np.where(at_limit, rest, 0)
    nothing = np.full(len(table) // parts, np.nan)
    rows = [
        pd.DataFrame(
            {
                "time": table["time"],
                "driver": name,
                "value": np.repeat(drivers.values.get(name, nothing), parts),
                "normal": np.repeat(drivers.normals.get(name, nothing), parts),
                "contribution": contribution,
            }
        )
        for name, contribution in contributions.items()
    ]
    return pd.concat(rows).sort_values("time", kind="stable", ignore_index=True)
