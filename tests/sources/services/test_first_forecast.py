"""From an empty cache to a forecast, through entsoe-py and wetterdienst."""

import shutil
from collections import Counter

import numpy as np
import pytest

from epf_cli.sources.services import fetching
from epf_cli.sources.services.dwd_server import STATIONS
from epf_cli.sources.services.ecmwf import plan
from tests.loopback import Reply, made_up
from tests.loopback.entsoe import TOKEN
from tests.loopback.open_meteo import KEY
from tests.sources.services.support import berlin, outcomes, outlooks, serve, stored
from tests.support import Epf

THREE_DAYS = slice(berlin("2026-10-28"), berlin("2026-10-30 23:00"))
CALM, STORMY = 0.2, 0.8
# What the stronger wind takes off the made-up price, by the formula of `made_up`: 72 EUR/MWh.
WIND_EFFECT = (36_000 * (STORMY**2 - CALM**2) + 6_000 * (STORMY - CALM)) / 350


def set_wind(weather, strength):
    """For the first three days. It wavers, since a wind that stood still would not be believed."""
    wind = strength + 0.05 * np.sin(np.arange(72) / 3)
    weather.loc[THREE_DAYS, ["wind_speed", "wind_speed_100m"]] = np.column_stack(
        [1 + 10 * wind, 2 + 16 * wind]
    )


def forecasts_by_wind(epf, weather_service, move_to, *arguments, exit_code=0):
    """The mean forecast for the first three days after a calm outlook, and after a stormy one."""
    means = []
    for moment, strength in (("2026-10-27 11:00", CALM), ("2026-10-27 11:30", STORMY)):
        move_to(moment)
        set_wind(weather_service.outlook, strength)
        epf("fetch", *arguments, exit_code=exit_code)
        week = epf.table("forecast")
        assert week["time"].iloc[0] == berlin("2026-10-28")
        assert len(week) == 7 * 96
        assert np.isfinite(week["forecast"]).all()
        assert "+outlook" in week["basis"].iloc[0]
        means.append(week.query("lead_day <= 3")["forecast"].mean())
    return means


def test_a_keyless_german_forecast_follows_the_mosmix_wind(epf, services, ecmwf, move_to):
    """ECMWF is down."""
    serve(services, "2026-07-20", "2026-11-10")
    ecmwf.trouble = lambda request: Reply(status=503)
    calm, stormy = forecasts_by_wind(epf, services.dwd, move_to, exit_code=3)
    assert calm - stormy == pytest.approx(WIND_EFFECT, rel=0.5)
    assert not (services.entsoe.requests or services.energy_charts.requests or services.open_meteo.requests)


def test_a_romanian_forecast_follows_the_open_meteo_wind(epf, services, token, move_to):
    serve(services, "2026-07-20", "2026-11-10")
    romania = Epf(epf.cache, "RO")
    arguments = ["--source", "entsoe,open-meteo", "--from", "2026-07-20"]
    calm, stormy = forecasts_by_wind(romania, services.open_meteo, move_to, *arguments)
    assert calm - stormy == pytest.approx(WIND_EFFECT, rel=0.5)
    assert {request.query.get("in_Domain") for request in services.entsoe.requests} == {
        "10YRO-TEL------P",
        None,
    }


def test_all_stations_give_observations_and_outlooks_in_the_same_columns(epf, services):

    serve(services, "2026-10-22", "2026-11-10")
    services.dwd.stations, services.dwd.runs_listed = STATIONS, 1
    found = outcomes(epf, "--source", "dwd,mosmix")
    assert not found["dwd"]["notes"] and not found["mosmix"]["notes"]
    assert list(stored(epf, "dwd", "60min")) == list(outlooks(epf, "mosmix"))
    assert outlooks(epf, "mosmix").shape[1] == 18 * 5


@pytest.mark.parametrize(
    ("market", "keys", "expected"),
    [
        ("DE", [], ["smard", "energinet", "dwd", "mosmix", "ecmwf"]),
        ("DE", ["ENTSOE_API_KEY"], ["entsoe", "smard", "energinet", "dwd", "mosmix", "ecmwf"]),
        ("RO", [], ["energy-charts", "energinet", "ecmwf"]),
        ("RO", ["ENTSOE_API_KEY", "OPEN_METEO_API_KEY"], ["entsoe", "energinet", "open-meteo", "ecmwf"]),
    ],
)
def test_the_default_sources_follow_the_zone_and_the_keys(epf, ecmwf, monkeypatch, market, keys, expected):
    for name in keys:
        monkeypatch.setenv(name, TOKEN if name == "ENTSOE_API_KEY" else KEY)
    assert list(outcomes(Epf(epf.cache, market), "--from", "2026-10-27")) == expected


def test_a_daily_fetch_asks_for_nothing_twice_and_only_for_the_last_days(epf, services, token, move_to):
    for moment in ("2026-10-27 11:30", "2026-10-28 11:30"):
        move_to(moment)
        services.forget_requests()
        found = outcomes(epf, "--from", "2026-09-28")
    for server in services:
        assert set(Counter(request.target for request in server.requests).values()) <= {1}
    # An index and this week's and last week's file for ten series; the copy lists no files for seven more.
    assert found["smard"]["requests"] == 10 * 3 + 7
    assert found["smard"]["new"] == 10 * 96
    # One for each kind of document, and a second for the two kinds that have never had a value.
    assert found["entsoe"]["requests"] == 8 + 2
    assert found["dwd"]["requests"] == 5 + 2 * 5


def test_a_keyless_romanian_forecast_follows_the_wind_over_romania_and_over_hungary(
    epf, services, whole_ecmwf, neighbours, move_to, monkeypatch
):
    monkeypatch.setattr(fetching, "HISTORY_DAYS", 99)
    monkeypatch.setattr(plan, "FINE_UNTIL", 0)
    serve(services, "2026-07-20", "2026-11-10")
    own, other = (made_up("2026-07-20", "2026-11-10", seed) for seed in (1, 2))
    own.market["price"] = 0.6 * own.market["price"] + 0.4 * other.market["price"]
    services.energy_charts.zones = services.smard.zones = {"RO": own.market, "HU": other.market}
    whole_ecmwf.regions = {(43.6, 48, 20.5, 30): own.weather}
    whole_ecmwf.regions |= dict.fromkeys([(45.5, 48.5, 16, 20), (47, 48.5, 20, 22.5)], other.weather)

    def mean_forecast(market):
        week = market.table("forecast", "--days", 3)
        assert {"outlook", "neighbours"} <= set(week["basis"].iloc[0].split("+"))
        return week["forecast"].mean()

    # The first fetch comes before the morning's run is out, and finds a calm in the one before.
    romania = Epf(epf.cache, "RO")
    set_wind(own.weather, CALM)
    set_wind(other.weather, CALM)
    move_to("2026-10-27 07:30")
    romania("fetch")
    move_to("2026-10-27 11:30")
    means = [mean_forecast(romania)]
    for at_home, next_door in ((STORMY, CALM), (CALM, STORMY)):
        set_wind(own.weather, at_home)
        set_wind(other.weather, next_door)
        morning = Epf(shutil.copytree(epf.cache, epf.cache.with_name(f"wind-{len(means)}")), "RO")
        morning("fetch", "--source", "ecmwf")
        means.append(mean_forecast(morning))
    calm, windy_at_home, windy_next_door = means
    assert calm - windy_at_home == pytest.approx(0.6 * WIND_EFFECT, rel=0.6)
    assert calm - windy_next_door == pytest.approx(0.4 * WIND_EFFECT, rel=0.6)


def test_in_germany_ecmwf_covers_for_mosmix(epf, services, whole_ecmwf, monkeypatch):
    monkeypatch.setattr(fetching, "HISTORY_DAYS", 50)
    monkeypatch.setattr(plan, "FINE_UNTIL", 0)
    monkeypatch.setattr(plan, "PAST_DAYS", 12)
    services.dwd.trouble = lambda request: Reply(status=503)
    epf("fetch", exit_code=3)
    assert "+outlook" in epf.table("forecast")["basis"].iloc[0]
