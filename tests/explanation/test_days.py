"""epf explain --day, on a made-up market whose causes are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tests.support import Epf, prices

TIMES = prices("2022-12-01", "2024-07-20")["time"]
WALL = pd.DatetimeIndex(TIMES).tz_convert("Europe/Berlin")


def on(day, hours=range(24)):
    return (WALL.strftime("%Y-%m-%d") == day) & WALL.hour.isin(hours)


def weather(seed):
    """Departures of about 1, which last a day or so."""
    return lfilter([0.28], [1, -0.96], np.random.default_rng(seed).normal(size=len(TIMES)))


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """NL's price rises ever more steeply with its own and Belgium's residual load, heat, and outages."""
    cache = tmp_path_factory.mktemp("days") / "cache"
    cache.mkdir()
    (cache / "epf.toml").write_text('[inputs.outages_mw]\nknown = "D-1 10:00"')
    summer, evening = -np.cos(2 * np.pi * WALL.day_of_year / 365), range(17, 22)
    load = (
        14_000
        + 2_000 * np.sin((WALL.hour - 9) * np.pi / 12)
        - 2_000 * (WALL.day_of_week >= 5)
        + 200 * weather(0)
    )
    sun = np.maximum(np.cos((pd.DatetimeIndex(TIMES).hour - 11) * np.pi / 12), 0) * (3_000 + 2_400 * summer)
    sun *= 1 + 0.03 * weather(1)
    abroad = 30_000 + 600 * weather(2) + 3_000 * on("2024-07-04", evening)
    outages = 2_000 + 300 * weather(3) + 2_500 * on("2024-07-11", evening)
    temperature = 12 + 9 * summer + 2.5 * weather(4)
    temperature = np.where(on("2024-07-17"), 33 + np.sin(WALL.hour * np.pi / 12), temperature)
    tight = (load - sun + abroad + outages + 200 * np.maximum(temperature - 22, 0) - 44_000) / 2_500
    price = np.asarray(
        60 + 12 * tight + 8 * np.exp(0.8 * tight) + np.random.default_rng(5).normal(size=len(TIMES))
    )
    own = {
        "price": price,
        "load": load,
        "gen_solar": sun,
        "outages_mw": outages,
        "a__temperature": temperature,
    }
    for zone, columns in {
        "NL": own,
        "BE": {"price": price, "load": abroad},
        "DE": {"price": price / 2},
        "FR": {"load": 50_000 + 900 * weather(6)},
    }.items():
        Epf(cache, zone).add(
            pd.DataFrame({"time": TIMES, **{name: np.asarray(one) for name, one in columns.items()}})
        )
    return Epf(cache, "NL")


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2023-10-29", 25), ("2024-01-10", 24)])
def test_any_day_adds_up_to_its_prices_without_a_file(market, day, hours):
    drivers = market.table("explain", "--day", day)
    paid = market.table("detect-anomalies", "--from", day, "--to", day, "--all-hours")["price"]
    assert len(paid) == hours
    assert np.allclose(drivers.groupby("time")["contribution"].sum(), paid)


@pytest.mark.parametrize("day", ["2023-12-13", "2024-06-19"])
def test_the_seasons_sun_and_a_sundays_demand_are_normal(market, day):
    assert "ordinary sun for the season" in market.summary("explain", "--day", day)["day"]["text"]
    sunday = market.summary("explain", "--day", str((pd.Timestamp(day) + pd.Timedelta(days=4)).date()))["day"]
    (demand,) = (each for each in sunday["drivers"] if each["driver"] == "demand")
    assert "A normal Sunday" in sunday["text"] and demand["normal"] == pytest.approx(12_000, abs=400)


def test_a_shortage_next_door_is_named_and_the_shared_price_too(market):
    event = market.summary("explain", "--day", "2024-07-04")["events"][0]
    assert (event["kind"], event["first_driver"]) == ("spike", "neighbours")
    assert event["unexplained_share"] < 0.35
    assert event["by_zone"]["BE"] > 5 * abs(event["by_zone"]["FR"])
    assert "(BE +" in event["text"] and "shared with BE. Next closest in price was DE" in event["text"]


def test_a_neighbours_price_explains_nothing(market):
    event = market.summary("explain", "--day", "2024-07-04", "--without", "load")["events"][0]
    assert event["first_driver"] == "unexplained"
    assert "Nothing is known of wind or demand" in event["text"]


def test_a_users_own_input_is_a_driver(market):
    event = market.summary("explain", "--day", "2024-07-11")["events"][0]
    assert event["first_driver"] == "outages_mw"
    assert "Your input outages mw was 4," in event["text"]


def test_a_high_price_that_falls_far_short_of_the_expected_one_is_not_called_a_spike(market):
    event = market.summary("explain", "--day", "2024-07-11")["events"][0]
    assert "extreme price" in event["reason"] and event["expected"] > 1.5 * event["price"]
    assert (event["kind"], event["name"]) == ("other", "below expected")
    assert "High price, below expected, on Thu 11 Jul" in market("explain", "--day", "2024-07-11").stdout


def test_heat_is_mentioned_and_gets_what_it_adds_beside_demand(market):
    day = market.summary("explain", "--day", "2024-07-17")["day"]
    (heat,) = (each for each in day["drivers"] if each["driver"] == "temperature")
    assert heat["contribution"] > 3 and heat["normal"] == pytest.approx(20.6, abs=1.5)
    assert "It was hot for the season (33.0 °C" in day["text"]


def test_with_prices_alone_the_missing_inputs_are_blamed(epf):
    table = prices("2024-01-01", "2024-02-10")
    table.loc[len(table) - 6, "price"] = 500
    epf.add(table)
    text = epf.summary("explain", "--day", "2024-02-10")["events"][0]["text"]
    assert "Nothing is known of wind, solar or demand" in text and "outages" not in text


def test_a_drop_beside_a_spike_is_its_own_event_and_each_is_told_by_its_own_hours(epf):
    table = prices("2024-01-01", "2024-02-10")
    table.loc[len(table) - 10 : len(table) - 5, "price"] = [-90, -100, -110, -105, 400, 500]
    epf.add(table)
    events = epf.summary("explain", "--day", "2024-02-10")["events"]
    spike, drop = sorted(events, key=lambda each: each["hours"])
    assert (spike["name"], spike["mean_price"]) == ("spike", pytest.approx(450))
    assert (drop["name"], drop["mean_price"]) == ("drop", pytest.approx(-101.25))
    above, left = 450 - spike["normal_price"], spike["drivers"][-1]["contribution"]
    assert f"or {left / above:.0%} of the {above:.0f} by which the price lay above normal" in spike["text"]
    assert "any price above" in spike["text"] and "any price below" in drop["text"]


def test_a_doubted_price_is_named_and_not_told_as_a_spike(epf):
    table = prices("2024-01-01", "2024-02-10")
    table.loc[len(table) - 6, "price"] = 99_999
    epf.add(table)
    summary = epf.summary("explain", "--day", "2024-02-10")
    (event,), (doubt,) = summary["events"], summary["doubts"]
    assert event["kind"] == "other" and "99,999" in doubt
    for text in (event["text"], summary["day"]["text"]):
        assert (
            text.startswith("This may be a data fault") and "unexplained" not in text and "dear" not in text
        )


def test_similar_days_come_from_the_same_price_level(epf):
    table = prices("2024-01-01", "2024-04-30")
    table["load"] = 50_000 + 100 * table["price"]
    # In February the demand of 30 April came every day, at thrice the price.
    crisis = table["time"] < "2024-03-10"
    table.loc[crisis | (table["time"] >= "2024-04-29 22:00Z"), "load"] += 4_000
    table.loc[crisis, "price"] *= 3
    epf.add(table)
    similar = epf.summary("explain", "--day", "2024-04-30")["day"]["context"]["similar_days"]
    assert len(similar) == 3 and all(each["price"] < 100 for each in similar)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "or else --day DAY"),
        (["--day", "2024-07-04", "--top", 1], "or else --day DAY"),
        (["--day", "2024-08-01"], "explain its forecast"),
        (["--day", "2022-12-03"], "14 days of prices"),
    ],
)
def test_a_day_that_cannot_be_explained_is_refused(market, arguments, message):
    assert message in market.refusal("explain", *arguments)
