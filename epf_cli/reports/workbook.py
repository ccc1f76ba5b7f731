"""The morning run's workbook, which can be passed on as it is."""

from collections.abc import Sequence

import pandas as pd

from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.memo import Memo
from epf_cli.forecasting.positions import products_table
from epf_cli.forecasting.products import Curves, forecast_for_products
from epf_cli.market import clock
from epf_cli.models.table import ModelChoice
from epf_cli.reports.forecast import day_table

_DAY_COLUMNS = [
    *("day", "base", "base_q10", "base_q90", "peak", "peak_q10", "peak_q90"),
    *("low", "low_at", "high", "high_at", "chance_negative", "chance_spike"),
]


def workbook_sheets(
    forecast: Forecast,
    choice: ModelChoice,
    memo: Memo,
    spike_level: float,
    bids: pd.DataFrame | None = None,
    problems: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """For `write_workbook`. The forecast table comes first, where programs that read the file look for it."""
    known, market = forecast.known, forecast.known.market
    longer = forecast_for_products(known, choice, memo, forecast.minutes)
    about = [
        ("market", market.name),
        ("issued", clock.describe(known.issued, market.timezone)),
        ("model", f"{choice.name}, on {forecast.table['basis'].iloc[0]}"),
        ("unit", market.price_unit),
        ("times", f"{market.timezone}; each is the start of its interval, and an end is not included"),
        ("mean, base, peak", "expected prices; peak is 08:00 to 20:00"),
        ("forecast, low, high", "medians"),
        ("q10, q90", "the 80% band of the figure beside them"),
        ("chance_negative, chance_spike", f"of any price that day below 0, or above {spike_level:z.0f}"),
        *(("warning", problem) for problem in problems),
    ]
    return {
        "intervals": forecast.table,
        "days": _rounded(day_table(forecast, spike_level)[_DAY_COLUMNS]),
        "products": _rounded(products_table(Curves([longer]))),
        **({} if bids is None else {"bids": bids}),
        "about": pd.DataFrame(about, columns=["item", "meaning"]),
    }


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.round(dict.fromkeys(table.select_dtypes("floating"), 2))
