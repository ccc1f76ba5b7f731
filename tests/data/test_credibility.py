"""Accidents steer nothing and are named, and real extremes pass."""

import warnings
from dataclasses import replace
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epf_cli
from epf_cli.data.credibility.case import Vouched
from epf_cli.data.dataset import MarketData
from epf_cli.data.publication import Daily
from epf_cli.data.view import cut_at, published_at
from epf_cli.forecasting.issue import issue, price_limits
from epf_cli.forecasting.memo import Memo
from epf_cli.market import clock
from epf_cli.market.zones import ZONES
from tests.data.accidents import (
    ACCIDENTS,
    Accident,
    Morning,
    constant,
    rounded_times,
    show_the_same,
    stuck,
    times,
)
from tests.operations.support import NAIVE_RUN, page_text
from tests.support import SAMPLE, Epf, prices

ISSUED = "2025-09-10T11:30"


@pytest.fixture(scope="module")
def morning():
    """Ten weeks of the simulated market, with EXAA."""
    table = pd.read_parquet(SAMPLE / "market.parquet").set_index("time")["2025-07-01":"2025-09-12"]
    noise = np.random.default_rng(0).normal(0, 3, len(table))
    table = table.join(pd.read_parquet(SAMPLE / "weather.parquet").set_index("time"))
    outlooks = pd.read_parquet(SAMPLE / "outlooks.parquet").query(
        "'2025-09-01T00:00Z' < issued < '2025-09-11T00:00Z'"
    )
    exaa = (table["price"] + noise).round(2)
    return Morning(ZONES["DE"], table.assign(price_exaa=exaa), outlooks, date(2025, 9, 11))


def doubts_in(table, column="price", market="DE"):
    return MarketData(ZONES[market], table).doubts(column)


def at(text):
    return pd.Timestamp(text, tz="Europe/Berlin")


def test_clean_data_is_believed(morning):
    assert morning.view().doubts == ()


@pytest.mark.parametrize("name", ACCIDENTS)
def test_a_model_sees_what_it_would_see_without_the_wrong_values(morning, name):
    assert morning.is_set_aside(ACCIDENTS[name])


@pytest.mark.parametrize(
    "accident",
    [
        Accident("^price$", -24, 24, lambda values: (values / 1000).round(3)),
        Accident("^price$", -24, 24, times(10)),
        Accident("^price$", -24, 24, lambda values: (values * 100).round()),
        Accident("^price$", -3, 3, constant(0)),
        Accident("^price$", -1, 1, times(10)),
        Accident("^price$", -30, 1, constant(-9999)),
        Accident("^load_forecast$", 0, 24, times(1.5)),
        Accident("^load$", -60, 30, times(0.25)),
        Accident("^wind_onshore_forecast$", -24, 24, times(1000)),
        Accident("^solar_forecast$", -24, 24, constant(0)),
        Accident("^coast__temperature$", -80, 24, lambda celsius: celsius * 1.8 + 32),
        Accident("temperature", None, None, lambda celsius: celsius * 1.8 + 32),
        Accident("wind_speed", None, None, stuck),
        Accident("radiation", None, None, constant(0)),
    ],
    ids=lambda accident: f"{accident.columns} {accident.first}",
)
def test_other_accidents_of_those_kinds_are_undone_too(morning, accident):
    assert morning.is_set_aside(accident)


@pytest.mark.parametrize(
    "name", ["tomorrow's EXAA in ct/kWh", "the last 12 prices are 0", "the newest wind outlook in km/h"]
)
def test_the_command_forecasts_without_them_and_says_so(epf, morning, name):
    tables = []
    for removed in (True, False):
        own, version = Epf(epf.cache / str(removed)), morning.after(ACCIDENTS[name], removed)
        own.cache.mkdir(parents=True)
        own.add(version.hourly["2025-08-01":].reset_index())
        own.add(version.outlooks)
        result = own("forecast", "--issued", ISSUED, "-o", "week.parquet", exit_code=None)
        assert ("Not credible" in result.stderr) is not removed
        tables.append(pd.read_parquet("week.parquet"))
    assert result.exit_code == 3
    pd.testing.assert_frame_equal(*tables)


def test_a_corrupted_input_is_caught_or_too_small_to_matter(morning):
    memo = Memo()
    morning = Morning(morning.market, morning.hourly["2025-08-01":], morning.outlooks, morning.first_day)

    def week(version):
        known = version.view()
        return known.doubts, issue(known, memo=memo).table.set_index("time")["forecast"]

    _, clean = week(morning)
    columns = ["price", "price_exaa", "load", "load_forecast", "wind_onshore_forecast", "solar_forecast"]
    changes = [*map(times, (0.001, 0.1, 10, 100, 1000)), constant(0), constant(99_999), stuck]

    @settings(max_examples=25)
    @given(
        st.sampled_from(columns),
        st.integers(-2, 0),
        st.sampled_from([1, 6, 24, 72]),
        st.sampled_from(changes),
    )
    def check(column, last_day, hours, change):
        spoilt = morning.after(Accident(f"^{column}$", 24 * last_day - hours, hours, change))
        if not spoilt.view().doubts:
            assert abs((week(spoilt)[1] - clean).mean()) < 0.05 * clean.mean()

    check()


@given(
    name=st.sampled_from([name for name, accident in ACCIDENTS.items() if accident.first is not None]),
    hours_back=st.integers(0, 260),
)
def test_a_verdict_rests_only_on_what_was_known(morning, name, hours_back):
    spoilt = morning.after(ACCIDENTS[name]).hourly
    issued = morning.issued - timedelta(hours=hours_back)
    whole = MarketData(morning.market, spoilt)
    hours = clock.hour_numbers(spoilt.index)
    view = published_at(whole.unvalidated(), issued)
    then = pd.DataFrame({column: view.at(column, hours) for column in spoilt}, spoilt.index)
    assert show_the_same(published_at(MarketData(morning.market, then), issued), published_at(whole, issued))


@pytest.mark.parametrize(
    "hours",
    [
        {"16:00": 490.5, "17:00": 936.28, "18:00": 674.18},
        {"18:00": 4000},
        {"02:00": 500},
        {"13:00": -500, "14:00": -500},
        {"19:00": 4500.5},
        {f"{hour}:00": 0 for hour in range(12, 15)},
    ],
    ids=str,
)
def test_extreme_prices_pass(hours):
    table = prices("2024-11-01", "2024-12-12").set_index("time")
    for hour, price in hours.items():
        table.loc[at(f"2024-12-12 {hour}"), "price"] = price
    assert doubts_in(table) == ()


@pytest.mark.parametrize("change", [constant(2), constant(14), times(0.5), times(1.6)])
def test_a_calm_or_a_storm_that_the_last_outlook_did_not_foresee_passes(morning, change):
    assert morning.after(Accident("wind_speed", None, None, change)).view().doubts == ()


@pytest.mark.parametrize(
    ("column", "first", "hours", "change"),
    [
        ("coast__wind_speed_100m", 17, 24, times(3.6)),
        ("coast__wind_speed_100m", 41, 24, constant(0)),
        ("coast__temperature", 41, 48, lambda celsius: celsius + 25),
        ("gen_wind_onshore", 30, 1, constant(999_999)),
        ("gen_wind_onshore", 17, 72, constant(0)),
        ("gen_solar", 30, 1, constant(999_999)),
        ("load", 17, 24, times(0.001)),
    ],
)
def test_a_wrong_stretch_of_an_outlook_is_set_aside_and_the_rest_is_kept(
    morning, column, first, hours, change
):
    issued = pd.DatetimeIndex(["2025-09-03T05:00Z", "2025-09-04T05:00Z"])
    runs = [
        morning.hourly[[column]][moment:].head(168).reset_index().assign(issued=moment) for moment in issued
    ]
    runs[1].loc[first : first + hours - 1, column] = change(runs[1][column])
    archive = MarketData(morning.market, morning.hourly, outlooks=pd.concat(runs)).archive
    assert list(np.flatnonzero(np.isnan(archive.run(1).values))) == list(range(first, first + hours))


@pytest.mark.parametrize(
    ("rows", "change", "hours"),
    [
        (slice(-1, None), times(10), 1),
        (slice(-7, None), constant(0), 2),
        (slice(-96, None), lambda day: day * np.tile([1, 0, 0, 0], 24), 24),
    ],
    ids=["a slipped decimal mark", "a blank end", "blanks but for the first"],
)
def test_wrong_quarters_are_found_though_their_hours_mean_hides_them(rows, change, hours):
    quarters = prices("2025-11-01", "2025-12-03", 15).set_index("time")["price"]
    quarters.iloc[rows] = change(quarters.iloc[rows])
    data = MarketData(ZONES["DE"], quarters.resample("h").mean().to_frame(), quarters)
    assert len(data.hourly) - len(data.hours_with_values["price"]) == hours
    assert data.doubts("price")[-1].end == data.first_hour + len(data.hourly)


@given(
    seed=st.integers(0, 999),
    hours=st.integers(1, 900),
    gaps=st.sampled_from([0, 0.3, 1]),
    start=st.integers(0, 23),
)
def test_no_series_is_too_odd_to_be_judged(seed, hours, gaps, start):
    random = np.random.default_rng(seed)
    index = pd.date_range(
        pd.Timestamp("2024-03-01", tz="UTC") + pd.Timedelta(hours=start), periods=hours, freq="h"
    )
    levels = random.choice([0, 0, 0.01, -3, 20, 85.5, 900, 60_000], hours)
    values = np.where(
        random.random(hours) < gaps, np.nan, np.repeat(levels, random.integers(1, 14, hours))[:hours]
    )
    names = [
        "price",
        "load",
        "gen_solar",
        "wind_onshore_forecast",
        "a__wind_speed",
        "a__temperature",
        "gas_price",
        "tip",
    ]
    data = MarketData(ZONES["FI"], pd.DataFrame(dict.fromkeys(names, values), index))
    for name in names:
        assert all(
            data.first_hour <= one.start < one.end <= data.first_hour + hours for one in data.doubts(name)
        )


def test_importing_the_prepared_table_again_clears_no_doubt(market):
    market.add(prices("2026-10-27", "2026-10-27").eval("price = price / 10"), "--source", "a-vendor")
    market.add(market.table("prepare"))
    market("forecast", "--model", "naive", exit_code=3)


def test_the_proposed_command_accepts_only_what_the_warning_describes(market):
    wrong = pd.DataFrame({"time": [at("2026-10-20 12:00"), at("2026-10-22 12:00")], "price": [99_999, 9_999]})
    market.add(wrong)
    warning = market("forecast", "--model", "naive", exit_code=3).stderr
    assert "9,999" in warning and "1 earlier stretch" in warning
    assert warning.strip().endswith("--from 2026-10-22")


def test_an_outlook_that_changes_after_it_was_vouched_for_is_judged_afresh(epf, morning):
    epf.add(morning.hourly.reset_index())
    epf.add(morning.after(ACCIDENTS["the newest wind outlook in km/h"]).outlooks)
    epf("vouch", "outlook", "--from", "2025-09-10")
    assert epf.table("vouch").empty
    epf.add(morning.after(ACCIDENTS["the newest wind outlook all zero"]).outlooks)
    assert len(epf.table("vouch"))


def test_a_real_price_beyond_the_known_limits_widens_them():
    table = prices("2024-11-01", "2024-12-12").set_index("time")
    table.loc[at("2024-12-12 13:00"), "price"] = -640.5
    data, day = MarketData(ZONES["DE"], table), date(2024, 12, 13)
    assert price_limits(published_at(data, at("2024-12-10 11:30")), day) == (-500, 4000)
    assert price_limits(published_at(data, at("2024-12-12 11:30")), day) == (-640.5, 4000)


def test_gas_may_double_but_not_lose_its_decimal_mark():
    closes = [30.0, 31, 62, 29, 2950, 30, 0, 31]
    table = pd.DataFrame(
        {"gas_price": np.repeat(closes, 24)}, pd.date_range("2024-01-01", periods=192, freq="h", tz="UTC")
    )
    first = clock.hour_number(table.index[0])
    assert [(one.start - first) // 24 for one in doubts_in(table, "gas_price")] == [4, 6]


def test_a_new_level_of_load_that_lasts_is_believed_in_the_end(morning):
    table = morning.hourly[["load"]].copy()
    table[at("2025-08-01") :] *= 0.7
    (doubt,) = doubts_in(table, "load")
    assert (clock.hour_start(doubt.start), doubt.end - doubt.start) == (at("2025-08-01"), 14 * 24)


def test_prices_of_an_auction_not_yet_held_are_set_aside_and_stay_so(market, move_to):
    clean = market.table("forecast", "--model", "naive")
    filled = prices("2026-10-28", "2026-10-31", seed=3)
    typo = pd.DataFrame({"time": [pd.Timestamp("2027-10-20T10:00Z")], "price": 70.5})
    assert len(market.add(pd.concat([filled, typo]))["doubts"]) == 2
    pd.testing.assert_frame_equal(market.table("forecast", "--model", "naive", exit_code=3), clean)
    status = market.summary("status")
    assert "had not been held" in status["warnings"][0]
    assert pd.Timestamp(status["inputs"][0]["until"]) == at("2026-10-28")

    move_to("2026-10-29 11:30")
    assert market.table("forecast", "--model", "naive", exit_code=3)["time"].iloc[0] == at("2026-10-28")
    # The same values, once they can exist, are the auction's.
    market.add(filled.head(48))
    assert market.table("forecast", "--model", "naive", exit_code=3)["time"].iloc[0] == at("2026-10-30")


def test_a_second_source_stands_in_for_a_doubted_day_or_confirms_it(market):
    clean = market.table("forecast", "--model", "naive")
    day = prices("2026-10-27", "2026-10-27").assign(price=0.0)
    market.add(day, "--source", "a-vendor")
    pd.testing.assert_frame_equal(market.table("forecast", "--model", "naive", exit_code=3), clean)
    market("undo")
    for source in ("smard", "energy-charts"):
        other = Epf(market.cache, "FR")
        other.add(pd.concat([prices("2026-09-20", "2026-10-26"), day]), "--source", source)
    assert (other.table("forecast", "--model", "naive")["forecast"].tail(96) == 0).all()


def test_the_user_can_vouch_for_a_value_and_take_that_back(market):
    day = prices("2026-10-27", "2026-10-27").assign(price=31.0)
    market.add(day)
    message = market(*NAIVE_RUN, exit_code=3).stderr
    assert "Not credible, and set aside: DE's price, 24 hours" in page_text(market)[:600]
    assert len(market.table("vouch")) == 1

    command = message.partition("If it is right: epf ")[2].splitlines()[0].split()
    number = market.summary(*command)["number"]
    assert (market.table("forecast", "--model", "naive")["forecast"].tail(96) == 31).all()
    market("undo", number)
    market("forecast", "--model", "naive", exit_code=3)

    # The user's word was for that value, and not for any other that takes its place.
    market(*command)
    market.add(day.assign(price=32.0))
    market("forecast", "--model", "naive", exit_code=3)


def test_a_doubt_in_an_input_that_the_model_does_not_read_is_left_to_status(market):
    market.add(prices("2026-10-26", "2026-10-26").assign(price=0).rename(columns={"price": "load"}))
    assert "Not credible" not in market("forecast", "--model", "naive").stderr
    assert "Not credible, and set aside: DE's load" in market.summary("status")["warnings"][0]


@pytest.mark.parametrize(
    ("accident", "warns"),
    [
        (Accident("^load$", -20, 1, constant(999_999)), True),
        (Accident("^load$", -120, 24, times(0.001)), False),
        (Accident("^load$", -240, 96, times(0.001)), True),
        (Accident("^load$", -800, 800, times(0.001)), True),
        (Accident("^load_forecast$", 0, 24, times(0.001)), True),
        (Accident("^load_forecast$", -48, 24, times(0.001)), False),
        (Accident("^price$", -100, 1, constant(99_999)), True),
        (Accident("^price$", -240, 1, constant(99_999)), False),
    ],
    ids=lambda value: f"{value.columns} {value.first}" if isinstance(value, Accident) else "",
)
def test_a_forecast_warns_only_of_values_that_it_leans_on(epf, morning, move_to, accident, warns):
    table = morning.after(accident).hourly
    epf.add(table.filter({"price", "load", accident.columns.strip("^$")}).sort_index(axis=1).reset_index())
    result = epf("forecast", "--issued", ISSUED, "--days", 1, exit_code=3 if warns else 0)
    assert ("Not credible" in result.stderr) is warns
    move_to(ISSUED)
    assert "Not credible" in epf.summary("status")["warnings"][0]


OWN_INPUTS = ["nuclear_outage", "load_shedding_forecast", "wind_curtailment_forecast", "gen_cable"]


def with_own_input(morning, name, values):
    table = morning.hourly[["price"]].assign(**{name: np.asarray(values, float)})
    return MarketData(morning.market, table, declared={name: Daily(1, time(10))})


@pytest.mark.parametrize("name", OWN_INPUTS)
@pytest.mark.parametrize(("usual", "then"), [(50, 1400), (1400, 150), (300, 0), (2, 90_000), (0, -600)])
def test_an_own_input_may_jump_or_stand_still(morning, name, usual, then):
    values = np.full(len(morning.hourly), usual)
    values[-100:] = then
    assert with_own_input(morning, name, values).doubts(name) == ()


@pytest.mark.parametrize("name", OWN_INPUTS)
@pytest.mark.parametrize("code", [-999, -999.9, -9999, 9999, 99_999, 1e20])
@pytest.mark.parametrize(("mean", "spread"), [(50, 0), (0, 700), (55_000, 4000)])
def test_a_placeholder_in_an_own_input_is_set_aside(morning, name, code, mean, spread):
    values = np.random.default_rng(0).normal(mean, spread, len(morning.hourly)).round(2)
    values[-30:-27] = code
    data = with_own_input(morning, name, values)
    (doubt,) = data.doubts(name)
    assert (doubt.start - data.first_hour, doubt.end - doubt.start) == (len(values) - 30, 3)


def test_an_outlook_of_an_own_input_may_jump_but_have_no_placeholder(morning):
    values = np.r_[np.full(60, 50), np.full(60, 1400), np.zeros(40), -999, np.zeros(7)]
    times = pd.date_range("2025-09-10T06:00Z", periods=len(values), freq="h")
    run = pd.DataFrame({"issued": times[0], "time": times} | dict.fromkeys(OWN_INPUTS, values))
    gaps = np.isnan(MarketData(morning.market, morning.hourly, outlooks=run).archive.run(0).values)
    assert gaps[160].all() and gaps.sum() == len(OWN_INPUTS)


def test_a_forecast_names_a_placeholder_in_an_own_input_but_no_outage(morning):
    table = morning.hourly.loc["2025-08-10":, ["price"]].assign(nuclear_outage=50.0)
    table.loc[at("2025-09-11") :, "nuclear_outage"] = 1400
    options = {"market": "DE", "issued": ISSUED, "days": 1, "known": {"nuclear_outage": "D-1 10:00"}}
    with warnings.catch_warnings(action="error", category=epf_cli.DataWarning):
        epf_cli.forecast(table.reset_index(), **options)
    table.loc[at("2025-09-11 08:00"), "nuclear_outage"] = 65_535
    with pytest.warns(epf_cli.DataWarning, match="nuclear_outage.*65,535"):
        epf_cli.forecast(table.reset_index(), **options)


@pytest.mark.parametrize("share", [0.25, 2.5])
def test_a_calm_or_a_storm_in_a_two_day_outlook_passes(morning, share):
    wind = morning.hourly[["coast__wind_speed_100m"]]
    run = wind["2025-09-10 06:00":].head(48)
    run = (run * share * wind.mean() / run.mean()).clip(upper=1.3 * wind.max(), axis="columns")
    outlooks = run.reset_index().assign(issued=run.index[0])
    assert MarketData(morning.market, wind, outlooks=outlooks).archive.run(0).doubts == ()


def test_an_air_pressure_of_999_is_no_placeholder(morning):
    pressure = np.random.default_rng(0).normal(1005, 8, len(morning.hourly))
    pressure[[-50, -20]] = 999, 999.9
    assert doubts_in(morning.hourly.assign(coast__pressure=pressure), "coast__pressure") == ()


@pytest.mark.parametrize("fade", [[40, 9, 2, 1, *[0] * 40], [30, 8, *[2] * 20, *[1] * 20, *[0] * 20]])
@pytest.mark.parametrize("capacity", [60, 400, 3000])
def test_wind_that_fades_to_nothing_passes(morning, fade, capacity):
    wind = morning.hourly["gen_wind_onshore"]
    wind = (wind * capacity / wind.max()).round()
    wind.iloc[-100 : -100 + len(fade)] = fade
    assert doubts_in(wind.to_frame(), "gen_wind_onshore") == ()


@pytest.mark.parametrize(
    "shares",
    [[0.7], [0.75, 0.6, 0.55, 0.6, 0.75], [0.7, 0.4, 0.2, 0.1, 0.1, 0.2, 0.4, 0.7], [0.72] * 10],
    ids=str,
)
def test_a_dip_in_the_load_of_a_holiday_passes(morning, shares):
    load = morning.hourly[["load"]].copy()
    load.loc[pd.date_range(at("2025-09-07 09:00"), periods=len(shares), freq="h"), "load"] *= shares
    assert doubts_in(load, "load") == ()


@pytest.mark.parametrize(("first", "hours"), [(9, 7), (8, 8), (7, 12), (11, 10)])
def test_zeros_at_a_sunny_midday_pass_however_dear_the_hours_around_them(first, hours):
    table = prices("2026-01-10", "2026-02-15").set_index("time")
    table.loc[pd.date_range(at(f"2026-02-15 {first}:00"), periods=hours, freq="h"), "price"] = 0
    assert doubts_in(table) == ()


@pytest.mark.parametrize("factor", [4.3, 7.46, 11.4, 25.2, -1])
def test_days_in_another_currency_or_flipped_are_set_aside_unless_exaa_bears_them_out(morning, factor):
    accident = Accident("^price$", -72, 48, rounded_times(factor))
    assert replace(morning, hourly=morning.hourly[["price"]]).is_set_aside(accident)
    table = morning.after(accident).hourly[["price"]]
    table["price_exaa"] = table["price"] + 0.5
    vouched = Vouched({"price_exaa": table["price_exaa"].set_axis(clock.hour_numbers(table.index))})
    doubts = MarketData(morning.market, table, vouched=vouched).doubts("price")
    assert all("auction can give" in doubt.reason for doubt in doubts)


def test_a_shock_that_lifts_every_price_from_midnight_passes(morning):
    table = morning.hourly[["price"]].copy()
    table[at("2025-09-03") :] += 400
    assert doubts_in(table) == ()


def test_a_day_that_falls_below_zero_at_midnight_passes_if_it_keeps_its_shape():
    table = prices("2026-01-10", "2026-02-11").set_index("time")
    midnight = at("2026-02-11")
    before, after = table["price"][:midnight].iloc[-2:]
    table[midnight:] = (table[midnight:] - before - after).round(2)
    assert table["price"][midnight] == -before
    assert doubts_in(table) == ()


def test_a_load_that_repeats_the_fault_of_its_forecast_is_set_aside_too(morning):
    table = morning.hourly[["load"]].assign(load_forecast=morning.hourly["load"])
    table[at("2025-09-03") : at("2025-09-03 23:00")] *= 0.6
    assert [doubt.end - doubt.start for name in table for doubt in doubts_in(table, name)] == [24, 24]


def test_a_frame_with_missing_rows_does_not_shift_the_later_ones():
    table = prices("2024-01-01", "2024-02-10").set_index("time")
    known = cut_at(MarketData(ZONES["DE"], table.drop(table.index[100:124])), at("2024-02-01"))
    np.testing.assert_array_equal(
        known.at("price", known.slots(-1, 1))[0], table["price"][at("2024-01-31") :][:24]
    )


def test_no_real_price_is_set_aside(reference):
    paths = [
        *reference.glob("data/*/market*.parquet"),
        *reference.glob("data/europe/*.parquet"),
        reference / "data/de/exaa.parquet",
    ]
    paths = [path for path in paths if "outlook" not in path.name]
    assert len(paths) >= 30
    for path in paths:
        table = pd.read_parquet(path).set_index("time").filter(like="price").resample("h").mean()
        assert [doubt for name in table for doubt in doubts_in(table, name)] == [], path
