"""What the other members of a combination add to its base."""

import numpy as np
import pandas as pd

from epf_cli.forecasting.issue import Forecast


def combination_summary(forecast: Forecast) -> dict[str, object]:
    """Each member's weights by lead day, and the MAE of the last `days` days with and without the others."""
    mix, weights = forecast.mix, _weights(forecast)
    summary: dict[str, object] = {"weights": {name: weights[name].tolist() for name in weights}}
    if mix is None or not mix.shared.any():
        return summary | {"days": 0, "mae": None, "base_mae": None}
    days = int(mix.shared.any(axis=(1, 2)).sum())
    return summary | {"days": days, "mae": mix.mean_error(mix.combined), "base_mae": mix.mean_error(mix.base)}


def combination_lines(forecast: Forecast) -> list[str]:
    """Plain sentences for the report and the morning page. There are none for a single model."""
    if len(forecast.members) == 1:
        return []
    lines, weights, summary = [], _weights(forecast), combination_summary(forecast)
    for member in forecast.members[1:]:
        name, by_day = member.name, weights[member.name]
        # Days beyond the member's horizon would dilute the average.
        after = by_day.iloc[1 : len(np.trim_zeros(by_day.to_numpy(), "b"))]
        later = f", and {after.mean():.0%} on average up to day {after.index[-1]}" if len(after) else ""
        if by_day.any():
            lines.append(f"{name} has a weight of {by_day.iloc[0]:.0%} on the first day{later}.")
        elif np.isfinite(member.history.median(forecast.known.first_day)).any():
            lines.append(f"{name} has no weight: its record is too short, or shows no gain.")
        else:
            lines.append(f"{name} has no forecast today.")
    if summary["days"] and (mix := forecast.mix) and (alone := mix.mean_error(mix.base)):
        together = mix.mean_error(mix.combined)
        lines.append(
            f"Over the last {summary['days']} forecasts, with the weights that each would have had, "
            f"the combination's MAE was {together:.2f} {forecast.known.market.price_unit}, against "
            f"{alone:.2f} for {forecast.members[0].name} alone ({together / alone - 1:+z.1%})."
        )
    return lines


def _weights(forecast: Forecast) -> pd.DataFrame:
    lead_days = forecast.table["lead_day"].to_numpy()[:: 60 // forecast.minutes]
    return pd.DataFrame({one.name: one.weights for one in forecast.members}).groupby(lead_days).mean()
