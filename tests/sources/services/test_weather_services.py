"""DWD, MOSMIX and Open-Meteo on made-up replies, with the faults that other clients have had."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from epf_cli.market.zones import ZONES
from epf_cli.sources.services import dwd, open_meteo
from epf_cli.sources.services.dwd_server import STATIONS
from epf_cli.sources.services.places import PLACES
from tests.loopback import Reply
from tests.loopback.dwd import product
from tests.loopback.open_meteo import KEY
from tests.loopback.world import HOUR
from tests.sources.services.support import assert_same, berlin, outcomes, outlooks, serve, stored
from tests.support import Epf

FIVE = ["temperature", "dew_point", "pressure", "wind_speed", "radiation"]
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def at(table, place, variables=FIVE):
    return table[[f"{place}__{variable}" for variable in variables]]


def issue_times(epf, source):
    return outlooks(epf, source).index.unique("issued").strftime("%d %H:%M").tolist()


def test_observations_are_in_our_units_and_radiation_is_as_fresh_as_the_rest(epf, services):
    services.dwd.data.loc[berlin("2026-10-20 12:00")] = np.nan
    epf("fetch", "--source", "dwd")
    expected = services.dwd.data[FIVE][: berlin("2026-10-26 23:00")].dropna()
    assert_same(at(stored(epf, "dwd", "60min"), "norderney"), expected, 0.01)


def test_the_large_historical_files_are_left_unless_days_are_named(epf, services):
    epf("fetch", "--source", "dwd")
    assert all("/recent/" in request.path for request in services.dwd.requests)


def test_older_observations_come_from_the_historical_files_once(epf, services):
    truth = serve(services, "2025-05-01", "2025-07-31").weather
    services.dwd.data.loc[berlin("2025-05-05 12:00")] = np.nan
    services.dwd.stations = STATIONS[:1]
    epf("fetch", "--source", "dwd", "--to", "2025-07-31")
    assert_same(
        at(stored(epf, "dwd", "60min"), "norderney"), truth[FIVE].drop(berlin("2025-05-05 12:00")), 0.01
    )
    services.dwd.requests.clear()
    epf("fetch", "--source", "dwd", "--to", "2025-07-31")
    assert all("/recent/" in request.path for request in services.dwd.requests)


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        # Two of these round to 13:00. The hour from 12:00 has 30 minutes of one and 31 of the next.
        (["11:30", "12:30", "13:29", "14:29"], {11: 150, 12: (30 * 200 + 31 * 300) / 61, 13: 351.67}),
        (["11:59", "12:59", "13:59", "14:59"], {11: 101.67, 12: 201.67, 13: 301.67, 14: 400}),
        (["11:00", "12:00", "13:00", "14:00"], {10: 100, 11: 200, 12: 300, 13: 400}),
    ],
)
def test_true_solar_hours_are_spread_over_the_hours_they_cover(ends, expected):
    solar_times = [f"20220817{hour}:00" for hour in (12, 13, 14, 15)]
    columns = {"FG_LBERG": [36, 72, 108, 144], "MESS_DATUM_WOZ": solar_times}
    archive = product([f"20220817{end}" for end in ends], columns)
    watts = dwd.parse(archive, dwd.HOURLY_RADIATION, LONG_AGO).dropna()
    assert dict(zip(watts.index.hour, watts, strict=True)) == pytest.approx(expected, abs=0.01)


def test_an_hour_of_radiation_needs_all_its_ten_minutes():
    ends = pd.date_range("2026-06-01 10:10", periods=12, freq="10min").strftime("%Y%m%d%H%M")
    archive = product(ends, {"GS_10": [1, 2, 3, 4, 5, 21, 9, 9, -999, 9, 9, 9]})
    watts = dwd.parse(archive, dwd.VARIABLES["radiation"], LONG_AGO).dropna()
    assert watts.to_dict() == {pd.Timestamp("2026-06-01 10:00Z"): pytest.approx(100)}


def test_a_station_without_radiation_is_named_and_is_no_fault(epf, services):
    services.dwd.stations = STATIONS[:1]
    services.dwd.outlook["radiation"] = services.dwd.data["radiation"] = np.nan
    found = outcomes(epf, "--source", "dwd,mosmix", "--from", "2026-10-26")
    assert "norderney__radiation" in found["dwd"]["notes"]
    assert "norderney__pressure" not in found["dwd"]["notes"]
    assert "norderney has no radiation" in found["mosmix"]["notes"]


def test_mosmix_is_in_the_units_and_hours_of_the_observations(epf, services):
    epf("fetch", "--source", "mosmix")
    run = at(outlooks(epf, "mosmix").loc[berlin("2026-10-27 11:30")], "norderney").dropna()
    assert (run.index[0], len(run)) == (pd.Timestamp("2026-10-27 10:00Z"), 246)
    assert_same(run, services.dwd.outlook.loc[run.index, FIVE], 0.01)


def test_each_mosmix_run_is_kept_once_and_is_not_known_before_it_was_out(epf, services, move_to):
    services.dwd.runs_listed = 4
    epf("fetch", "--source", "mosmix")
    # The run of 09 UTC was fetched at 10:30, before the two hours that are allowed for the others.
    assert issue_times(epf, "mosmix") == ["26 17:00", "26 23:00", "27 05:00", "27 10:30"]
    move_to("2026-10-27 15:00")
    services.dwd.requests.clear()
    assert outcomes(epf, "--source", "mosmix")["mosmix"]["new"] == 0
    assert all(request.path.endswith("/") for request in services.dwd.requests)
    move_to("2026-10-27 19:00")
    epf("fetch", "--source", "mosmix")
    assert issue_times(epf, "mosmix") == ["26 17:00", "26 23:00", "27 05:00", "27 10:30", "27 17:00"]


def test_a_station_that_failed_joins_its_run_later(epf, services, move_to):
    services.dwd.runs_listed = 1
    services.dwd.trouble = lambda request: Reply(status=500) if "_10028" in request.path else None
    assert "st_peter_ording" in epf("fetch", "--source", "mosmix", exit_code=3).stderr
    services.dwd.trouble = lambda request: None
    move_to("2026-10-27 14:00")
    epf("fetch", "--source", "mosmix")
    assert issue_times(epf, "mosmix") == ["27 10:30"]
    assert outlooks(epf, "mosmix").shape[1] == 10


def test_open_meteo_keeps_the_past_apart_from_the_outlook(epf, services):
    server, romania = services.open_meteo, Epf(epf.cache, "RO")
    server.outlook += 1
    assert "non-commercial" in romania("fetch", "--source", "open-meteo", "--from", "2026-09-14").stdout
    variables = list(server.data)
    past = at(stored(romania, "open-meteo", "60min"), "bucharest", variables)
    assert_same(past, server.data[: berlin("2026-10-26 23:00")], 0.01)
    run = at(outlooks(romania, "open-meteo").loc[berlin("2026-10-27 11:30")], "cluj", variables)
    week = slice(berlin("2026-10-27 12:00"), berlin("2026-11-05"))
    assert_same(run[week], server.outlook[week], 0.01)


def test_an_unchanged_open_meteo_outlook_is_not_stored_again(epf, services, move_to):
    for moment, change in (("11:30", 0), ("13:10", 0), ("17:00", 1)):
        move_to(f"2026-10-27 {moment}")
        services.open_meteo.outlook += change
        epf("fetch", "--source", "open-meteo", "--from", "2026-10-27")
    assert issue_times(epf, "open-meteo") == ["27 10:30", "27 16:00"]


def test_a_rebuilt_outlook_uses_only_runs_that_were_out_and_older_ones_for_gaps(epf, services):
    gap = pd.Timestamp("2026-10-12 12:00Z")

    def its_age(values, days_before):
        return (values * 0 + days_before).mask((values.index == gap) & (days_before == 3))

    services.open_meteo.previous_run = its_age
    epf("fetch", "--source", "open-meteo", "--from", "2026-10-10", "--to", "2026-10-10")
    issued = pd.Timestamp("2026-10-10 07:00Z")
    run = outlooks(epf, "open-meteo").loc[issued]
    for column, stamp_after in (("husum__wind_speed_100m", 0), ("husum__radiation", 1)):
        ages = run[column].dropna()
        started = ages.index + stamp_after * HOUR - pd.to_timedelta(ages, "D")
        assert (started + 8 * HOUR <= issued).all()
    noons = run["husum__wind_speed_100m"].at_time("12:00")
    assert noons.tolist() == [1, 2, 4, 4, 5, 6, 7]


def test_a_morning_that_has_a_real_outlook_gets_no_rebuilt_one(epf, services, move_to):
    for moment in ("2026-10-27 11:30", "2026-10-29 11:30"):
        move_to(moment)
        epf("fetch", "--source", "open-meteo", "--from", "2026-10-26")
    assert issue_times(epf, "open-meteo") == ["26 07:00", "27 10:30", "28 07:00", "29 10:30"]


def test_open_meteo_is_asked_for_one_model(epf, services):
    epf("fetch", "--source", "open-meteo", "--from", "2026-09-14")
    assert {request.query["models"] for request in services.open_meteo.requests} == {"ecmwf_ifs025"}


def test_a_place_with_a_bare_nan_costs_only_its_own_weather(epf, services):
    def trouble(request):
        first, _, *others = map(json.dumps, json.loads(services.open_meteo.answer(request).body))
        odd, empty = '{"latitude":-nan,' + first[1:], '{"latitude":nan,"longitude": nan}'
        return Reply(f"[{','.join([odd, empty, *others])}]")

    services.open_meteo.trouble = trouble
    epf("fetch", "--source", "open-meteo", "--from", "2026-10-27")
    places = {name.partition("__")[0] for name in outlooks(epf, "open-meteo")}
    assert places == {place.name for place in PLACES["DE"]} - {PLACES["DE"][1].name}


def test_a_paid_plan_without_the_archives_is_no_fault(epf, services, monkeypatch):
    monkeypatch.setenv("OPEN_METEO_API_KEY", KEY)
    services.open_meteo.trouble = lambda request: Reply(status=403) if "previous" in request.target else None
    assert "Professional plan" in epf("fetch", "--source", "open-meteo", "--from", "2026-10-26").stdout
    assert issue_times(epf, "open-meteo") == ["27 10:30"]


def test_one_utc_offset_holds_for_a_whole_open_meteo_reply():
    reply = {
        "utc_offset_seconds": 7200,
        "hourly_units": {"time": "iso8601", "wind_speed_10m": "km/h"},
        "hourly": {
            "time": [f"2026-10-25T0{hour}:00" for hour in (2, 3, 4)],
            "wind_speed_10m": [36, None, 18],
        },
    }
    times = pd.date_range("2026-10-25 00:00Z", periods=3, freq="h")
    assert_same(open_meteo.parse(reply, ["wind_speed_10m"]), pd.DataFrame([10, np.nan, 5], times), 1e-9)


def test_every_zone_has_places_near_one_another():
    assert set(PLACES) == set(ZONES)
    for places in PLACES.values():
        table = pd.DataFrame(places).set_index("name")
        assert table.index.is_unique
        assert table["latitude"].between(34, 70).all() and table["longitude"].between(-10, 45).all()
        assert (table.max() - table.min() < 13).all()
    assert not {place.name for place in PLACES["DE"]} & {station.place for station in STATIONS}
