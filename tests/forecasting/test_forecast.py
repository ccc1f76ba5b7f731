from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import time_machine

from tests.support import QUANTILES, SAMPLE, Epf, prices

NUMBERS = ["forecast", "mean", *QUANTILES]
ZONE = "Europe/Berlin"

WITH_PATHS = ("forecast", "--issued", "2024-10-22T11:30", "--paths", 2000, "--paths-output", "paths.parquet")


@pytest.fixture
def autumn(epf):
    epf.add(prices("2024-08-01", "2024-11-10"))
    return epf


def assert_sound(week):
    assert np.isfinite(week[NUMBERS]).all(axis=None)
    assert (np.diff(week[QUANTILES]) >= 0).all()


@pytest.mark.parametrize(("issued", "hours"), [("2024-10-22T11:30", 169), ("2024-10-01T11:30", 168)])
def test_a_forecast_covers_whole_market_days(autumn, issued, hours):
    week = autumn.table("forecast", "--issued", issued)
    assert list(week) == ["market", "model", "issued", "time", "lead_day", *NUMBERS, "basis"]
    first = pd.Timestamp(issued, tz=ZONE).normalize() + pd.Timedelta(days=1)
    assert list(week["time"]) == list(pd.date_range(first, periods=hours, freq="h"))
    assert list(week["lead_day"]) == list(week["time"].dt.tz_convert(ZONE).dt.day - first.day + 1)
    assert week.iloc[0][["market", "model", "issued", "basis"]].to_list() == [
        "DE",
        "auto",
        pd.Timestamp(issued, tz=ZONE),
        "prices",
    ]
    assert_sound(week)


@pytest.mark.parametrize("issued", ["2024-03-28T11:30", "2024-10-24T11:30", "2024-10-29T11:30"])
def test_the_daily_shape_keeps_to_the_wall_clock_across_a_change(epf, issued):
    table = prices("2024-01-01", "2024-11-10")
    table["price"] += 200 * (table["time"].dt.tz_convert(ZONE).dt.hour == 18)
    epf.add(table[table["time"] > pd.Timestamp(issued, tz=ZONE) - pd.Timedelta(days=60)])
    week = epf.table("forecast", "--issued", issued).set_index("time")
    assert set(week.groupby("lead_day")["forecast"].idxmax().dt.tz_convert(ZONE).dt.hour) == {18}
    assert week.groupby("lead_day")["forecast"].max().min() > 220


@pytest.mark.parametrize(("clock_time", "first_day"), [("12:59", 23), ("13:00", 24), ("00:10", 23)])
def test_lead_day_one_moves_on_with_the_auction(autumn, clock_time, first_day):
    week = autumn.table("forecast", "--model", "naive", "--issued", f"2024-10-22T{clock_time}", "--days", 1)
    assert set(week["time"].dt.tz_convert(ZONE).dt.day) == {first_day}


def test_naive_is_the_price_168_hours_earlier_or_336_where_that_is_not_known(autumn):
    week = autumn.table("forecast", "--model", "naive", "--issued", "2024-10-22T11:30")
    known = prices("2024-08-01", "2024-11-10").set_index("time")["price"]
    assert list(week["forecast"]) == list(
        known[week["time"] - pd.to_timedelta([168] * 168 + [336], unit="h")]
    )


def test_the_terminal_shows_a_day_a_row_and_a_chart(autumn):
    week, shown = autumn.table(*WITH_PATHS), autumn(*WITH_PATHS).stdout
    sunday = week[week["lead_day"] == 5]
    row = next(line for line in shown.splitlines() if line.startswith("Sun 2024-10-27")).split()
    # The day has 25 hours, so 08:00 is its tenth.
    assert [row[2], row[6]] == [f"{sunday['mean'].mean():.1f}", f"{sunday['mean'].iloc[9:21].mean():.1f}"]
    assert [row[7], row[9]] == [f"{sunday['forecast'].min():.0f}", f"{sunday['forecast'].max():.0f}"]
    # The band is that of the day's mean over the paths, and so narrower than a single price's.
    paths = pd.read_parquet("paths.parquet")
    bases = paths[paths["time"].isin(sunday["time"])].groupby("path")["price"].mean()
    assert [row[3], row[5]] == [f"{value:.0f}" for value in bases.quantile([0.1, 0.9])]
    assert float(row[5]) - float(row[3]) < (sunday["q90"] - sunday["q10"]).mean()
    assert "█" in shown and "|Wed" in shown and "\x1b" not in shown


def test_auto_works_from_eight_weeks_of_prices_and_beats_naive(epf):
    epf.add(prices("2024-05-01", "2024-07-10"))
    scores = epf.summary("evaluate", "--from", "2024-06-26", "--to", "2024-07-04")["overall"]
    assert scores[0]["model"] == "auto"
    assert scores[0]["rmae"] < 0.85
    assert 0.7 < scores[0]["coverage_80"] < 0.92


@pytest.mark.parametrize("issue_time", ["11:30", "08:00"])
def test_a_forecast_equals_its_backtest_row_whatever_ran_before_or_came_later(epf, tmp_path, issue_time):
    tables = [pd.read_parquet(SAMPLE / f"{name}.parquet") for name in ("market", "weather", "outlooks")]
    later = Epf(tmp_path / "later")
    for table in tables:
        table = table[table["time"] > "2025-07-20"]
        later.add(table)
        epf.add(table[table.get("issued", table["time"]) < "2025-10-25"])
    rows = later.table(
        "evaluate", "--from", "2025-10-17", "--to", "2025-10-26", "--every", 3, "--issue-time", issue_time
    )
    for model in ("auto", "naive"):
        week = epf.table("forecast", "--model", model, "--issued", f"2025-10-22T{issue_time}")
        same = rows[(rows["model"] == model) & (rows["issued"] == week["issued"][0])].reset_index(drop=True)
        pd.testing.assert_frame_equal(same.drop(columns=["actual", "last_week"]), week, atol=0.001, rtol=0)


def test_saved_state_changes_no_number_even_if_damaged_or_out_of_date(autumn, tmp_path):
    arguments = ("forecast", "--issued", "2024-10-22T11:30")
    first = autumn.table(*arguments)
    (saved,) = autumn.cache.glob("markets/DE/memo/*")
    content = np.frombuffer(saved.read_bytes(), np.uint8)
    flipped = content ^ (np.random.default_rng(0).random(len(content)) < 2e-4).astype(np.uint8)
    for damaged in (flipped, content[: len(content) // 2], content[::-1]):
        saved.write_bytes(damaged.tobytes())
        pd.testing.assert_frame_equal(autumn.table(*arguments), first)
    correction = prices("2024-10-15", "2024-10-15").assign(price=lambda table: table["price"] + 40)
    fresh = Epf(tmp_path / "fresh")
    for cache in (fresh, autumn):
        cache.add(prices("2024-08-01", "2024-11-10"))
        cache.add(correction)
    corrected = autumn.table(*arguments)
    pd.testing.assert_frame_equal(corrected, fresh.table(*arguments))
    assert not corrected.equals(first)


def test_a_live_forecast_uses_what_has_arrived_and_is_archived_once(epf):
    epf.add(prices("2024-08-01", "2024-10-23"))
    with time_machine.travel(datetime(2024, 10, 22, 10, 50, 20, tzinfo=UTC), tick=False):
        week = epf.table("forecast")
        archived = epf.files("markets/DE/forecasts/*/*")
        epf.add(prices("2024-10-20", "2024-10-23", seed=5))
        assert not epf.table("forecast").equals(week)
        epf("forecast", "--issued", "2024-10-20T11:30")
    # At 12:50 the next day's prices are not due yet, but they are there.
    assert week["time"][0] == pd.Timestamp("2024-10-24", tz=ZONE)
    assert epf.files("markets/DE/forecasts/*/*") == archived
    assert [path.name for path in archived] == ["20241022T1050Z.parquet"]
    pd.testing.assert_frame_equal(pd.read_parquet(next(iter(archived))), week)


@pytest.mark.parametrize(("day", "exit_code"), [(10, 0), (11, 3), (17, 3), (18, 1)])
def test_overdue_prices_give_3_for_a_week_and_then_1(autumn, day, exit_code):
    with time_machine.travel(datetime(2024, 11, day, 10, 30, tzinfo=UTC)):
        result = autumn("forecast", "--model", "naive", exit_code=exit_code)
    assert ("stale" in result.stderr) == (exit_code != 0)
    assert ("2024-11-11" in result.stdout) == (exit_code != 1)
    assert (f"2024-11-{day + 1}" in result.stdout) == (exit_code != 1)
    assert ("--issued latest" in result.stderr) == (exit_code == 1)


def test_latest_is_half_past_eleven_on_the_last_day_with_prices_or_now(autumn):
    def issued():
        return pd.Timestamp(autumn.summary("forecast", "--model", "naive", "--issued", "latest")["issued"])

    assert issued() == pd.Timestamp("2024-11-10 11:30", tz=ZONE)
    with time_machine.travel(datetime(2024, 11, 9, 14, 5, tzinfo=UTC), tick=False):
        assert issued() == pd.Timestamp("2024-11-09 15:05", tz=ZONE)


def test_the_resolution_is_the_markets_and_hourly_prices_give_flat_quarters(epf):
    epf.add(prices("2025-07-20", "2025-10-30"))
    assert len(epf.table("forecast", "--issued", "2025-09-20T11:30")) == 168
    quarters = epf.table("forecast", "--issued", "2025-10-22T11:30")
    hours = epf.table("forecast", "--issued", "2025-10-22T11:30", "--resolution", 60)
    np.testing.assert_allclose(quarters[NUMBERS], np.repeat(hours[NUMBERS], 4, axis=0))
    assert list(quarters.groupby("lead_day").size()) == [96, 96, 96, 100, 96, 96, 96]


def test_quarters_learn_the_shape_inside_the_hour(epf):
    table = prices("2025-10-01", "2025-12-10", 15)
    local = table["time"].dt.tz_convert(ZONE)
    table["price"] += (local.dt.hour == 7) * (local.dt.minute - 22.5)
    epf.add(table)
    week = epf.table("forecast", "--issued", "latest")
    hours = epf.table("forecast", "--issued", "latest", "--resolution", 60)
    by_hour = week["forecast"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(by_hour.mean(axis=1), hours["forecast"])
    np.testing.assert_allclose(by_hour[7] - by_hour[7].mean(), [-22.5, -7.5, 7.5, 22.5], atol=6)
    assert (week["q90"] - week["q10"]).mean() > 1.3 * (hours["q90"] - hours["q10"]).mean()


def test_paths_agree_with_the_bands_and_hang_together(autumn, tmp_path):
    week, paths = autumn.table(*WITH_PATHS), pd.read_parquet("paths.parquet")
    assert list(paths) == ["market", "issued", "time", "path", "price"]
    grid = paths.pivot(index="path", columns="time", values="price")
    assert grid.shape == (2000, 169)
    for name in QUANTILES:
        assert (grid <= week[name].to_numpy()).mean(axis=None) == pytest.approx(int(name[1:]) / 100, abs=0.02)
    correlation = grid.corr().to_numpy()
    assert np.diag(correlation, 1).mean() > 0.8 > np.diag(correlation, 48).mean() > 0.15
    autumn(*WITH_PATHS)
    pd.testing.assert_frame_equal(pd.read_parquet("paths.parquet"), paths)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--market", "XX"], "Unknown market 'XX'"),
        (["--market", "../DE"], "Unknown market"),
        (["--model", "niave"], "Did you mean naive?"),
        (["--market", "FR"], "epf import --market FR"),
        (["--issued", "2024-08-10T11:30"], "needs 28 days of prices, and DE had 10"),
        (["--issued", "2020-01-01T11:30"], "Too little history"),
        (["--issued", "yesterday"], "--issued 2024-10-22T11:30"),
        (["--issued", "2024-10-22"], "no time of day"),
        (["--issued", "2024-10-27T02:30"], "clock change"),
        (["--issued", "9999-10-27T12:30"], "years 1990 to 2099"),
        (["--issued", "latest", "-o", "week.txt"], ".parquet"),
        (["--resolution", "30"], "60 or 15"),
    ],
)
def test_bad_input_is_refused_with_what_to_type(autumn, arguments, said):
    assert said in autumn.refusal("forecast", *arguments)


def test_an_empty_cache_is_not_even_created(epf):
    assert "epf import" in epf.refusal("forecast")
    assert not epf.cache.exists()


def test_real_prices_give_a_week_with_the_clock_change(epf, reference):
    epf("import", reference / "data/de/market.parquet")
    week = epf.table("forecast", "--issued", "2024-10-22T11:30")
    assert len(week) == 169
    assert_sound(week)
    actual = pd.read_parquet(reference / "data/de/market.parquet").set_index("time")["price"][week["time"]]
    assert np.corrcoef(actual, week["forecast"])[0, 1] > 0.6
