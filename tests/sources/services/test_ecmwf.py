"""ECMWF's open data, through GRIB messages that the loopback copy writes."""

import json
from datetime import UTC, date, datetime

import eccodes
import numpy as np
import pandas as pd
import pytest

from epf_cli.market.zones import ZONES
from epf_cli.sources.services.ecmwf import plan
from epf_cli.sources.services.ecmwf.archive import HeldRun, archive_columns
from epf_cli.sources.services.ecmwf.hourly import hourly
from epf_cli.sources.services.ecmwf.server import Mirrors, StepIndex, values_at
from epf_cli.sources.services.places import ALL_PLACES, Place, ecmwf_places
from tests.loopback import Reply, grib
from tests.loopback.ecmwf import EUROPE, FILE, GLOBE, ROOTS, run_and_step
from tests.loopback.world import HOUR
from tests.sources.services.support import assert_same, berlin, outcomes, outlooks, stored
from tests.support import Epf, prices

ECMWF = ("--source", "ecmwf")
TODAY = pd.Timestamp("2026-10-27T00:00Z")


@pytest.fixture
def romania(epf):
    return Epf(epf.cache, "RO")


def issue_times(epf):
    return outlooks(epf, "ecmwf").index.unique("issued").strftime("%d %H:%M").tolist()


def fields_asked(server):
    return [run_and_step(request) for request in server.requests if request.path.endswith(".grib2")]


def test_an_outlook_is_in_our_units_and_hours(romania, ecmwf):
    romania("fetch", *ECMWF)
    run, truth = outlooks(romania, "ecmwf").loc[TODAY + 9 * HOUR], ecmwf.data[TODAY : TODAY + 48 * HOUR]
    assert run.index.equals(truth.index[:-1])
    for variable in ("temperature", "wind_speed_100m"):
        between_steps = truth[variable][::3].reindex(truth.index).interpolate()[:-1]
        assert_same(run[f"ecmwf_cluj__{variable}"], between_steps, 0.11)
    radiation = run["ecmwf_cluj__radiation"].resample("3h").mean()
    assert_same(radiation, truth["radiation"][:-1].resample("3h").mean(), 0.5)


def test_the_wind_is_the_same_under_its_old_and_new_names(romania, ecmwf):
    line = ("fetch", *ECMWF, "--from", "2026-10-27")
    romania(*line)
    ecmwf.tables, ecmwf.lacks = grib.NEW_TABLES, lambda name, step: (name, step) == ("ssrd", 0)
    renamed = Epf(romania.cache.with_name("renamed"), "RO")
    renamed(*line)
    index = ecmwf.answer(next(one for one in ecmwf.requests if one.path.endswith(".index"))).body
    listed = [
        (one["param"], one["levtype"], one.get("levelist")) for one in map(json.loads, index.splitlines())
    ]
    assert listed.index(("u", "hl", "100")) < listed.index(("u", "pl", "100")) and "100u" not in index
    pd.testing.assert_frame_equal(outlooks(renamed, "ecmwf"), outlooks(romania, "ecmwf"))
    wind = outlooks(renamed, "ecmwf").loc[TODAY + 9 * HOUR, "ecmwf_cluj__wind_speed_100m"][::3]
    assert_same(wind, ecmwf.data["wind_speed_100m"][wind.index], 0.06)


@pytest.mark.parametrize(("field", "lost"), [("100v", "wind"), ("2t", "temperature"), ("ssrd", "radiation")])
def test_a_missing_field_costs_only_itself_and_is_fetched_once_it_is_back(romania, ecmwf, field, lost):
    line = ("fetch", *ECMWF, "--from", "2026-10-27")
    ecmwf.tables, ecmwf.lacks = grib.NEW_TABLES, lambda name, step: name == field
    for _ in range(2):
        ecmwf.requests.clear()
        assert f"failed in part. The {lost}" in romania(*line, exit_code=3).stderr
    assert not fields_asked(ecmwf)
    without = outlooks(romania, "ecmwf")
    ecmwf.lacks = lambda name, step: False
    romania(*line)
    whole = outlooks(romania, "ecmwf")
    assert whole.notna().all(axis=None) and whole.filter(like=lost).size
    pd.testing.assert_frame_equal(without, whole.drop(columns=whole.filter(like=lost).columns))


def test_a_field_that_one_step_lacks_is_interpolated_from_the_steps_beside_it(romania, ecmwf):
    ecmwf.lacks = lambda name, step: (name, step) == ("2t", 9)
    romania("fetch", *ECMWF, "--from", "2026-10-27", exit_code=3)
    found = outlooks(romania, "ecmwf")["ecmwf_cluj__temperature"].iloc[9]
    assert found == pytest.approx(ecmwf.data["temperature"][TODAY:].iloc[[6, 12]].mean(), abs=0.11)


@pytest.mark.parametrize(("busy_roots", "exit_code"), [(ROOTS[:2], 0), (ROOTS[1:], 0), (ROOTS, 3)])
def test_the_search_goes_on_to_the_run_before_when_mirrors_are_busy(romania, ecmwf, busy_roots, exit_code):
    """A run that one mirror lacks counts as late. One that no mirror could be asked for is a fault."""
    ecmwf.out_after = lambda run, step: (20 if run == TODAY else 7) * HOUR

    def trouble(request):
        is_spared = busy_roots == ROOTS and run_and_step(request)[0] != TODAY
        return FILE.fullmatch(request.path)["root"] in busy_roots and not is_spared and Reply(status=503)

    ecmwf.trouble = trouble
    result = romania("fetch", *ECMWF, "--from", "2026-10-27", exit_code=exit_code)
    assert "run of 2026-10-27 00 UTC" in result.output
    assert issue_times(romania) == ["26 21:00"]


def test_nothing_is_asked_for_before_the_archive_begins():
    runs = plan.morning_runs(date(2024, 1, 1), date(2024, 3, 1), TODAY)
    assert [run.date() for run in runs] == [date(2024, 3, 1), date(2024, 2, 29)]


def test_the_first_hours_of_earlier_runs_stand_in_for_past_weather(romania, ecmwf, move_to):
    romania("fetch", *ECMWF)
    assert issue_times(romania) == ["27 09:00"]
    move_to("2026-10-28 11:30")
    ecmwf.requests.clear()
    romania("fetch", *ECMWF)
    assert {run for run, _ in fields_asked(ecmwf)} == {TODAY + 24 * HOUR}
    past = stored(romania, "ecmwf", "60min")["ecmwf_galati__wind_speed_100m"]
    truth = ecmwf.data["wind_speed_100m"][TODAY - 48 * HOUR : berlin("2026-10-27 23:00")]
    assert past.index.equals(truth.index)
    assert_same(past[::6], truth[::6], 0.06)


def test_one_download_serves_every_zone_and_each_gets_its_own_places(epf, romania, ecmwf):
    ecmwf.regions = {(53.5, 56, 5, 8): ecmwf.data + 10}
    romania("fetch", *ECMWF)
    ecmwf.requests.clear()
    epf("fetch", *ECMWF)
    assert not fields_asked(ecmwf)
    run = outlooks(epf, "ecmwf").loc[TODAY + 9 * HOUR]
    at_sea = run["ecmwf_german_bight__wind_speed_100m"] - run["ecmwf_frankfurt__wind_speed_100m"]
    assert at_sea.to_numpy() == pytest.approx(10, abs=0.11)
    assert "ecmwf_german_bight__temperature" not in run and "ecmwf_cluj__temperature" not in run
    assert len(stored(epf, "ecmwf", "60min")) == len(stored(romania, "ecmwf", "60min")) == 47
    assert [path.name for path in (epf.cache / "weather" / "ecmwf").iterdir()] == ["2026-10.parquet"]


def test_no_column_is_shared_with_another_source(epf, ecmwf):
    epf("fetch", "--source", "ecmwf,mosmix,open-meteo", "--from", "2026-10-27")
    columns = [name for source in ("ecmwf", "mosmix", "open-meteo") for name in outlooks(epf, source)]
    assert len(set(columns)) == len(columns)
    assert len({place.name for place in ALL_PLACES}) == len(ALL_PLACES)
    assert all(ecmwf_places(zone) for zone in ZONES)


def test_a_run_is_issued_when_it_became_available(romania, ecmwf, move_to):
    line = ("fetch", *ECMWF)
    # At 07:02 UTC only the first steps of the new run are out.
    move_to("2026-10-27 08:02")
    romania(*line)
    move_to("2026-10-27 08:50")
    romania(*line)
    # The next day's run is five hours late.
    usual = ecmwf.out_after
    ecmwf.out_after = lambda run, step: usual(run, step) + 5 * HOUR * int(run == TODAY + 24 * HOUR)
    move_to("2026-10-28 11:30")
    assert "2026-10-28 00 UTC was not there" in romania(*line).stdout
    move_to("2026-10-28 14:00")
    romania(*line)
    assert issue_times(romania) == ["26 21:00", "27 07:50", "27 21:00", "28 13:00"]


def test_from_says_how_much_it_takes_and_stores_past_runs_as_they_were_issued(romania, ecmwf):
    line = ("fetch", *ECMWF, "--from", "2026-10-01", "--to", "2026-10-02", "--verbose")
    said = romania(*line).stderr
    assert said.index("taking 2 past runs, about 3 MB") < said.index(".grib2")
    assert ecmwf.bytes_sent == pytest.approx(2.5e6, rel=0.05)
    assert issue_times(romania) == ["01 09:00", "02 09:00"]
    ecmwf.requests.clear()
    romania(*line)
    assert not ecmwf.requests


def test_a_great_many_past_runs_are_taken_only_if_the_source_is_named(romania, ecmwf, monkeypatch):
    monkeypatch.setattr(plan, "MOST_UNASKED_BYTES", 1_000_000)
    assert "did not take 2 past runs, about" in outcomes(romania, "--from", "2026-10-25")["ecmwf"]["notes"]
    assert issue_times(romania) == ["27 09:00"]
    romania("fetch", *ECMWF, "--from", "2026-10-25")
    assert issue_times(romania) == ["25 09:00", "26 09:00", "27 09:00"]


@pytest.mark.parametrize("field_megabytes", [0.6, 1.2])
def test_the_limits_on_size_hold_for_all_real_sizes(
    romania, whole_ecmwf, monkeypatch, move_to, field_megabytes
):
    """The fields are not really sent: each step only counts its size, with an index of 40 kB."""
    size, asked = int(4e6 * field_megabytes) + 40_000, []
    weather = pd.Series(1.0, archive_columns(ALL_PLACES))

    def read(mirrors, run, step):
        asked.append((run, step))
        mirrors._link.bytes += size
        return weather

    fields = dict.fromkeys(["2t", "100u", "100v", "ssrd"], range(int(1e6 * field_megabytes)))
    monkeypatch.setattr(Mirrors, "index", lambda *_: StepIndex(fields, 40_000))
    monkeypatch.setattr(Mirrors, "read", read)
    romania("fetch", *ECMWF)
    assert len(asked) * size < 520e6
    assert len(stored(romania, "ecmwf", "60min")) > 12 * 24
    move_to("2026-10-28 11:30")
    asked.clear()
    romania("fetch", *ECMWF)
    assert len(asked) * size < 185e6
    assert len(outlooks(romania, "ecmwf").loc[TODAY + 33 * HOUR].dropna()) == 216


def test_a_missed_day_is_filled_in_and_runs_of_noon_leave_no_gap():
    now, whole = datetime(2026, 10, 27, 5, tzinfo=UTC), HeldRun(frozenset(range(0, 217, 6)))
    held = {datetime(2026, 10, day, 12, tzinfo=UTC): whole for day in range(1, 27) if day != 20}
    assert [run.day for run in plan.days_without_weather(held, (), now)] == [21, 20]
    assert plan.allowed_bytes(held, now) < 200e6 < plan.allowed_bytes({}, now)


def test_an_interrupted_run_is_completed_under_the_same_issue_time(romania, ecmwf, move_to):
    move_to("2026-10-27 08:50")
    ecmwf.trouble = lambda request: run_and_step(request) == (TODAY, 30) and Reply(status=500)
    assert "Hour 30 of the run of 2026-10-27 00 UTC" in romania("fetch", *ECMWF, exit_code=3).stderr
    ecmwf.trouble, ecmwf.requests[:] = lambda request: None, []
    move_to("2026-10-27 11:30")
    romania("fetch", *ECMWF)
    assert set(fields_asked(ecmwf)) == {(TODAY, 30)}
    assert len(outlooks(romania, "ecmwf").loc[berlin("2026-10-27 08:50")].dropna()) == 48


@pytest.mark.parametrize("root", ["/forecasts", ""])
def test_each_copy_stands_in_for_the_others(romania, ecmwf, root):
    ecmwf.roots = (root,)
    ecmwf.trouble = lambda request: request.path.startswith("/ecmwf-open-data") and Reply(status=503)
    romania("fetch", *ECMWF, "--from", "2026-10-27")
    assert issue_times(romania) == ["27 09:00"]


def test_a_proxy_that_ignores_the_range_is_not_read_from(romania, ecmwf):
    whole_file = Reply(iter(lambda: bytes(100_000), None))
    ecmwf.trouble = lambda request: "Range" in request.headers and whole_file
    assert "must pass on the Range header" in romania("fetch", *ECMWF, exit_code=1).stderr
    assert len(fields_asked(ecmwf)) <= 6


def test_a_wrong_address_is_a_fault(romania, ecmwf):
    ecmwf.roots = ()
    assert "No run from 2026-10-25 to 2026-10-27" in romania("fetch", *ECMWF, exit_code=1).stderr


@pytest.mark.parametrize("wrong", ["another run", "another field", "zeroed"])
def test_a_wrong_message_is_never_stored(romania, ecmwf, wrong):
    def trouble(request):
        if "Range" not in request.headers:
            return None
        run, step = run_and_step(request)
        sound = ecmwf.answer(request)
        if wrong == "zeroed":
            return Reply(sound.body[:16] + bytes(len(sound.body) - 20) + b"7777", 206)
        name = next(name for name, message in ecmwf._files[run, step].items() if message == sound.body)
        if wrong == "another run":
            return Reply(ecmwf._messages(run - 12 * HOUR, step)[name], 206)
        return Reply(ecmwf._files[run, step]["100u" if name == "2t" else name], 206)

    ecmwf.trouble = trouble
    assert "ecmwf failed." in romania("fetch", *ECMWF, exit_code=1).stderr
    assert not romania.files()


def test_a_zone_without_a_price_service_still_gets_its_weather(epf, ecmwf):
    ireland = Epf(epf.cache, "IE")
    assert "Set ENTSOE_API_KEY, or add a table" in ireland("fetch", exit_code=3).stderr
    ireland.add(prices("2026-10-01", "2026-10-27"))
    assert list(outcomes(ireland)) == ["energinet", "ecmwf"]
    assert issue_times(ireland) == ["27 09:00"]


def test_the_real_grid_has_each_place_on_its_side_of_greenwich(epf, ecmwf, monkeypatch):
    monkeypatch.setattr(plan, "LAST_STEP", 6)
    monkeypatch.setattr("epf_cli.sources.services.ecmwf.zones.LEAST_HOURS", 6)
    ecmwf.grid, ecmwf.regions = GLOBE, {(46.8, 47.6, -2, -1.2): ecmwf.data + 10}
    france = Epf(epf.cache, "FR")
    france("fetch", *ECMWF, "--from", "2026-10-27")
    first = outlooks(france, "ecmwf").iloc[0].filter(like="temperature")
    assert first[first > first.min() + 0.2].index.tolist() == ["ecmwf_nantes__temperature"]
    assert first.max() - first.min() == pytest.approx(10, abs=0.11)


@pytest.mark.parametrize(("bits", "slope"), [(12, 1), (24, 1), (16, 0)])
def test_ccsds_packing_of_any_width_and_a_constant_field_are_read(bits, slope):
    latitudes, longitudes = EUROPE
    field = 280 + slope * (latitudes[:, None] - longitudes) / 10
    handle = eccodes.codes_new_from_message(grib.message("2t", TODAY, TODAY, *EUROPE, field))
    eccodes.codes_set(handle, "packingType", "grid_ccsds")
    eccodes.codes_set(handle, "bitsPerValue", bits)
    eccodes.codes_set_values(handle, field.ravel())
    found = values_at(eccodes.codes_get_message(handle), TODAY, np.array([[38.5, -9], [60, 25]]))
    assert found == pytest.approx([280 + 4.75 * slope, 280 + 3.5 * slope], abs=0.01)


def test_radiation_follows_the_sun_within_a_step():
    """On 21 June the sun rises in Madrid at 04:45 UTC, is highest at 12:17, and sets at 19:48."""
    madrid, run = [Place("madrid", 40.4, -3.7)], datetime(2026, 6, 21, tzinfo=UTC)
    sums = {0: 0, 6: 100, 12: 3700, 18: 7700, 24: 7900}
    steps = pd.DataFrame(
        [[20, 5, total] for total in sums.values()], list(sums), archive_columns(madrid), float
    )
    watts = hourly(run, steps, madrid)["ecmwf_madrid__radiation"].to_numpy()
    assert np.flatnonzero(watts).tolist() == list(range(4, 20))
    assert watts.argmax() == 12 and watts.sum() == pytest.approx(7900, abs=1)
    assert hourly(run, steps.drop(12), madrid).iloc[6:18].isna().all(axis=None)


def test_a_recorded_message_and_index(reference, romania, ecmwf):
    folder = reference / "services" / "replies" / "ecmwf"
    message = (folder / "ifs_snow_depth_20260310_00z.grib2").read_bytes()
    points = np.array([[72, -40], [68, 26], [38.7, -9.1]])
    depths = values_at(message, datetime(2026, 3, 10, tzinfo=UTC), points)
    assert depths == pytest.approx([10, 0.2456, 0], abs=1e-4)

    index = Reply((folder / "aifs_single_20250301_00z_6h.index").read_bytes())
    ecmwf.trouble = lambda request: index if request.path.endswith(".index") else Reply(status=500)
    romania("fetch", *ECMWF, exit_code=1)
    ranges = {request.headers["Range"] for request in ecmwf.requests if "Range" in request.headers}
    assert ranges == {f"bytes=56971285-{56971285 + 1167103 - 1}"}
