"""A made-up market whose price falls when the wind blows, and the times at which its values come out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ZONE = "Europe/Berlin"
QUARTERS_FROM = pd.Timestamp("2025-10-01", tz=ZONE)
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


@dataclass
class World:
    market: pd.DataFrame
    """By the quarter hour, under epf's column names and in its units."""
    weather: pd.DataFrame
    """By the hour, a column a variable. It is the same at every place."""


def made_up(first, last, seed=0):
    """From the first market day to the last."""
    end = pd.Timestamp(last) + DAY
    times = pd.date_range(first, end, freq="15min", tz=ZONE, inclusive="left", unit="us", name="time")
    random, hour = np.random.default_rng(seed), times.hour.to_numpy() + times.minute.to_numpy() / 60

    def drifting(quarters):
        knots = np.arange(0, len(times) + quarters, quarters)
        return np.interp(np.arange(len(times)), knots, random.uniform(0, 1, len(knots)))

    wind, light = drifting(60), np.maximum(np.sin((hour - 6) * np.pi / 12), 0) * (0.4 + drifting(96) / 2)
    load = 55_000 + 8_000 * np.sin((hour - 8) * np.pi / 12) - 7_000 * (times.day_of_week.to_numpy() >= 5)
    power = {
        "wind_onshore": 1_000 + 36_000 * wind**2,
        "wind_offshore": 200 + 6_000 * wind,
        "solar": 20_000 * light,
    }
    rest = load - sum(power.values())
    price = pd.Series(rest / 350 + random.normal(0, 3, len(times)), times)
    price = price.where(times >= QUARTERS_FROM, price.to_numpy()[::4].repeat(4))
    market = pd.DataFrame(
        {"price": price, "price_exaa": price + random.normal(0, 4, len(times))}
        | {"load": load, "load_forecast": load + 300, "gen_gas": np.maximum(rest, 0) / 3}
        | {f"gen_{name}": values for name, values in power.items()}
        | {f"{name}_forecast": values * 1.02 for name, values in power.items()}
    )
    temperature = 4 + 10 * drifting(300) + 3 * light
    weather = pd.DataFrame(
        {
            "temperature": temperature,
            "dew_point": temperature - 3,
            "pressure": 1025 - 30 * wind,
            "wind_speed": 1 + 10 * wind,
            "wind_speed_100m": 2 + 16 * wind,
            "radiation": 700 * light,
        },
        times,
    )
    return World(market.tz_convert("UTC").round(2), weather.tz_convert("UTC").resample("h").mean().round(1))


def now():
    return pd.Timestamp.now("UTC")


def published(data, column, start, end):
    """A market column from `start` to before `end`, missing where it is not out yet."""
    times = pd.date_range(start, end, freq="15min", inclusive="left", unit="us").tz_convert("UTC")
    wall = now().tz_convert(ZONE)
    if column.startswith("gen_") or column == "load":
        horizon = now().floor("h") - HOUR
    else:
        release = {"price": 13, "price_exaa": 11, "load_forecast": 10}.get(column, 18)
        horizon = wall.normalize() + pd.DateOffset(days=1 + (wall.hour >= release))
    values = data[column].reindex(times) if column in data else pd.Series(np.nan, times)
    return values.where(times < horizon)


def as_traded(prices):
    """Hourly before the auction had quarters."""
    return prices[(prices.index >= QUARTERS_FROM) | (prices.index.minute == 0)]
