"""Makes the simulated market in this folder: python sample_data/simulate.py [FOLDER]

Weather drives wind, solar and load; what they leave is priced along a merit order. Nothing here is real.
"""

import sys
from pathlib import Path

import holidays
import numpy as np
import pandas as pd

SEED = 2025
ZONE = "Europe/Berlin"
START, END = pd.Timestamp("2024-09-01", tz=ZONE), pd.Timestamp("2025-12-01", tz=ZONE)
QUARTER_HOURS_FROM = pd.Timestamp("2025-10-01", tz=ZONE)
OUTLOOKS_FROM = pd.Timestamp("2025-06-01", tz="UTC")
OUTLOOK_HOURS = 204
# Mean wind speed and temperature, and share of the wind and of the solar fleet.
PLACES = {"coast": (8.2, 10.0, 0.55, 0.2), "plain": (6.6, 10.8, 0.3, 0.35), "hills": (5.4, 9.4, 0.15, 0.45)}
WIND_MW, SOLAR_MW, PARK_MW = 52_000, 62_000, 30
# First hour in market time, hours, what was done to the market, and what that does to the price.
EVENTS = [
    ("2025-02-12 16:00", 4, "wind", "spike"),
    ("2025-05-18 11:00", 4, "solar", "drop"),
    ("2025-07-15 19:00", 3, "unexplained", "spike"),
    ("2025-09-17 08:00", 3, "demand", "spike"),
    ("2025-11-09 01:00", 5, "wind", "drop"),
]

TIMES = pd.date_range(START, END, freq="15min", inclusive="left", unit="us").tz_convert("UTC").rename("time")
WALL = TIMES.tz_convert(ZONE)
SEASON = np.cos(2 * np.pi * (TIMES.day_of_year.to_numpy() - 15) / 365.25)  # 1 in midwinter
SOLAR_HOUR = (TIMES.hour + TIMES.minute / 60).to_numpy() + 0.8


def wandering(rng: np.random.Generator, hours: float) -> np.ndarray:
    """Smooth noise of unit variance that forgets its past in about so many hours."""
    kernel = np.arange(1, int(hours * 16) + 2) / (hours * 2)
    kernel = kernel * np.exp(-kernel)
    return np.convolve(
        rng.normal(size=len(TIMES) + len(kernel) - 1), kernel / np.linalg.norm(kernel), "valid"
    )


def planted(cause: str, kind: str, fade_hours: float) -> np.ndarray:
    """1 during the events of this cause and kind, fading to 0 around them."""
    weight = np.zeros(len(TIMES))
    for first, hours, *what in EVENTS:
        if what == [cause, kind]:
            after = ((TIMES - pd.Timestamp(first, tz=ZONE)) / pd.Timedelta(hours=1)).to_numpy()
            outside = np.maximum(np.maximum(-after, after - hours + 0.25), 0)
            weight += np.exp(-((outside / fade_hours) ** 2))
    return weight


def draw_anomalies(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Standard normal departures of wind, clearness and warmth at each place."""
    shared = {"wind": wandering(rng, 30), "clear": wandering(rng, 24), "warm": wandering(rng, 90)}
    return {
        f"{place} {name}": 0.9 * common + 0.44 * wandering(rng, 10)
        for place in PLACES
        for name, common in shared.items()
    }


def plant_weather(anomalies: dict[str, np.ndarray]) -> None:
    """Each event has one cause, so the other drivers are held near normal around it."""
    quiet = sum(planted(cause, kind, 14) for _, _, cause, kind in EVENTS)
    for place in PLACES:
        for name in ("wind", "clear", "warm"):
            anomalies[f"{place} {name}"] *= 1 - quiet
        anomalies[f"{place} wind"] += 2.6 * planted("wind", "drop", 6) - 4 * planted("wind", "spike", 8)
        anomalies[f"{place} clear"] += 4 * planted("solar", "drop", 10)


def weather_of(anomalies: dict[str, np.ndarray]) -> pd.DataFrame:
    declination = np.radians(-23.4 * np.cos(2 * np.pi * (TIMES.day_of_year.to_numpy() + 10) / 365.25))
    latitude, hour_angle = np.radians(51), np.radians(15 * (SOLAR_HOUR - 12))
    sun = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    columns = {}
    for place, (wind, warmth, _, _) in PLACES.items():
        daily_swing = 3.5 * np.cos(2 * np.pi * (SOLAR_HOUR - 15) / 24)
        columns[f"{place}__temperature"] = (
            warmth - 9 * SEASON + daily_swing + 3.2 * anomalies[f"{place} warm"]
        )
        columns[f"{place}__wind_speed_100m"] = (
            wind * (1 + 0.15 * SEASON) * np.exp(0.3 * anomalies[f"{place} wind"] - 0.05)
        )
        clearness = 0.2 + 0.8 / (1 + np.exp(0.3 * SEASON - anomalies[f"{place} clear"]))
        columns[f"{place}__radiation"] = 1000 * np.maximum(sun, 0) ** 1.2 * clearness
    return pd.DataFrame(columns, TIMES)


def grid_of(weather: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    wind = sum(
        p[2] / (1 + np.exp((8.8 - weather[f"{place}__wind_speed_100m"]) / 1.6)) for place, p in PLACES.items()
    )
    light = sum(p[3] * weather[f"{place}__radiation"] for place, p in PLACES.items())
    cold = np.maximum(15 - weather.filter(like="temperature").mean(axis=1), 0)
    hour = (WALL.hour + WALL.minute / 60).to_numpy()
    closed = holidays.country_holidays("DE", years=[2024, 2025])
    off = np.where(
        (WALL.day_of_week == 6) | pd.Index(WALL.date).isin(list(closed)), 1, 0.7 * (WALL.day_of_week == 5)
    )
    daytime = 1 / (1 + np.exp(-(hour - 6.5) / 0.8)) / (1 + np.exp((hour - 21.5) / 1.2))
    evening = np.exp(-(((hour - 18.5) / 2) ** 2))
    load = 41_000 - 2_500 * off + daytime * (17_000 - 9_000 * off) + 2_500 * evening + 420 * cold
    load += 700 * wandering(rng, 12) + 34_000 * planted("demand", "spike", 0.5)
    return pd.DataFrame(
        {
            "load": load,
            "gen_wind_onshore": WIND_MW * wind * (1 + 0.03 * wandering(rng, 3)),
            "gen_solar": SOLAR_MW * light / 1000 * (1 + 0.03 * wandering(rng, 3)),
        }
    )


def merit_order(residual_load: pd.Series, gas: np.ndarray, carbon: np.ndarray) -> np.ndarray:
    """Surplus is paid to go away, then come cheap plants, gas, and scarcity."""
    gigawatts, gas_plant = residual_load.to_numpy() / 1000, 1.9 * gas + 0.36 * carbon
    in_gas_plants = np.interp(
        gigawatts, [-25, -8, 2, 14, 30, 48, 58, 64, 80], [-1.6, -0.3, 0, 0.45, 0.85, 1.2, 1.7, 2.6, 7]
    )
    return gas_plant * in_gas_plants


def outlooks_of(anomalies: dict[str, np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
    """A run each morning, which blends the truth with other weather, more so the further ahead it looks."""
    others = [draw_anomalies(rng) for _ in range(9)]
    runs = []
    for number, issued in enumerate(
        pd.date_range(OUTLOOKS_FROM + pd.Timedelta(hours=5), END.tz_convert("UTC"), unit="us")
    ):
        lead_days = np.maximum((TIMES - issued) / pd.Timedelta(days=1), 0).to_numpy()
        skill, other = np.exp(-0.012 * lead_days**2 - 0.02), others[number % len(others)]
        blend = {
            name: skill * truth + np.sqrt(1 - skill**2) * other[name] for name, truth in anomalies.items()
        }
        run = weather_of(blend)[issued : issued + pd.Timedelta(hours=OUTLOOK_HOURS, minutes=-15)]
        runs.append(run.resample("h").mean().reset_index().assign(issued=issued))
    return pd.concat(runs).set_index(["issued", "time"])


def simulate(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    anomalies = draw_anomalies(rng)
    plant_weather(anomalies)
    weather = weather_of(anomalies)
    grid = grid_of(weather, rng)
    gas, carbon = 36 * np.exp(0.1 * wandering(rng, 900)), 72 * np.exp(0.06 * wandering(rng, 900))
    residual_load = grid["load"] - grid["gen_wind_onshore"] - grid["gen_solar"]
    price = (
        merit_order(residual_load, gas, carbon) + 4 * wandering(rng, 8) + 1.5 * rng.normal(size=len(TIMES))
    )
    market = grid.assign(
        price=price + 320 * planted("unexplained", "spike", 0.05),
        gen_gas=np.clip(0.45 * (residual_load - 18_000), 1_500, None),
        load_forecast=grid["load"] + 600 * wandering(rng, 10),
        wind_onshore_forecast=grid["gen_wind_onshore"] * (1 + 0.06 * wandering(rng, 8)),
        solar_forecast=grid["gen_solar"] * (1 + 0.05 * wandering(rng, 8)),
    )
    hourly = market[: QUARTER_HOURS_FROM.tz_convert("UTC")].iloc[:-1].resample("h").mean()
    market = pd.concat([hourly, market[QUARTER_HOURS_FROM.tz_convert("UTC") :]])
    market = market.round(dict.fromkeys(market, 0) | {"price": 2})
    fuels = (
        pd.DataFrame({"gas_price": gas, "co2_price": carbon}).groupby(pd.Index(WALL.date, name="date")).last()
    )
    events = pd.DataFrame(EVENTS, columns=["time", "hours", "cause", "kind"])
    events["time"] = pd.to_datetime(events["time"]).dt.tz_localize(ZONE)

    # The week after the last prices has outlooks, and nothing else.
    last = (END - pd.Timedelta(days=9)).tz_convert("UTC")
    outlooks = outlooks_of(anomalies, rng)
    tables = {
        "market": market[market.index < last],
        "weather": weather.resample("h").mean().loc[lambda table: table.index < last].round(1),
        "outlooks": outlooks[outlooks.index.get_level_values("issued") < last].round(1),
    }
    for name, table in tables.items():
        table.reset_index().to_parquet(folder / f"{name}.parquet", index=False, compression="zstd")
    traded = [day.weekday() < 5 and day < last.date() for day in fuels.index]
    fuels[traded].round(2).to_csv(folder / "fuels.csv", lineterminator="\n")
    park = (PARK_MW * market["solar_forecast"] / SOLAR_MW).resample("h").mean().round(2).rename("output_mw")
    days = slice(last - pd.Timedelta(days=1), last + pd.Timedelta(days=7, hours=-1))
    park[days].tz_convert(ZONE).to_csv(folder / "park.csv", lineterminator="\n")
    events.to_csv(folder / "events.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    simulate(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
