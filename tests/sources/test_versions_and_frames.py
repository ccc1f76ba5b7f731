"""Tables that say when each value was known, pandas tables, and tables too large to hold."""

import pandas as pd
import pytest

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.history import Import
from epf_cli.cache.store import Store
from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.reading import read_files, read_frame
from tests.files import on_the_wall, saved
from tests.support import prices

DE = ZONES["DE"]

pytestmark = pytest.mark.usefixtures("epf")


def read(*lines):
    batches = read_files([saved("table.csv", *lines)], DE, ReadOptions("UTC"))[1]
    return {
        (*batch.values.index.names, str(batch.resolution)): batch.values.to_dict("list") for batch in batches
    }


def test_a_time_may_have_several_versions():
    assert read(
        "available_at,time,load_forecast,gas_price",
        "2024-10-21 08:00,2024-10-22 10:00,50000,40",
        "2024-10-21 15:00,2024-10-22 10:00,52000,41",
    ) == {
        ("available_at", "date", "daily"): {"gas_price": [40, 41]},
        ("available_at", "time", "60min"): {"load_forecast": [50_000, 52_000]},
    }


def test_quarters_that_each_have_their_own_moment_stay_quarters():
    rows = [f"2024-10-22 11:{minute},2024-10-22 10:{minute},5" for minute in ("00", "15", "30", "45")]
    assert read("available_at,time,load", *rows) == {("available_at", "time", "15min"): {"load": [5] * 4}}


def test_an_outlook_takes_the_users_columns_and_makes_versions_of_day_ahead_forecasts():
    assert read(
        "issued,time,nuclear_availability,load_forecast", "2024-10-21 08:00,2024-10-22 10:00,9,5"
    ) == {
        ("issued", "time", "60min"): {"nuclear_availability": [9]},
        ("available_at", "time", "60min"): {"load_forecast": [5]},
    }


def test_a_daily_outlook_covers_each_hour_of_its_market_day():
    assert read("issued,date,outages", "2024-10-21 08:00,2024-10-27,9") == {
        ("issued", "time", "60min"): {"outages": [9] * 25}
    }


def test_an_issued_price_is_a_version_only_after_its_auction():
    assert list(read("issued,time,price", "2024-10-21 10:55,2024-10-22 10:00,80")) == [
        ("available_at", "time", "60min")
    ]
    with pytest.raises(BadInputError, match="evaluate --compare"):
        read(
            "issued,time,price", "2024-10-21 10:55,2024-10-22 10:00,80", "2024-10-21 10:55,2024-10-23 10:00,9"
        )


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["available_at,time,load", "2024-10-21,2024-10-22 10:00,1"], "available_at has no time of day"),
        (
            ["available_at,issued,time,load", "2024-10-21 08:00,2024-10-21 08:00,2024-10-22 10:00,1"],
            "Keep one",
        ),
        (["available_at,time,load", *(f"2024-10-21 08:00,2024-10-22 10:00,{n}" for n in (1, 2))], "again"),
    ],
)
def test_unclear_versions_are_refused(lines, cause):
    with pytest.raises(BadInputError, match=cause):
        read(*lines)


def test_many_columns_over_a_long_span_are_refused():
    header = ",".join(["time", *(f"c{n}" for n in range(300))])
    with pytest.raises(BadInputError, match="300 columns over 350,640 hours"):
        read(header, *(f"{year}-01-01T00:00Z{',1' * 300}" for year in (1995, 2035)))


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.set_index("time"),
        lambda table: table.set_index("time").rename_axis(None).tz_convert("Asia/Tokyo"),
        lambda table: on_the_wall(table).set_axis(["a"] * len(table)),
        lambda table: table.astype("str").rename(columns=str.upper),
    ],
)
def test_a_frame_gives_the_batches_of_its_file(form):
    table = prices("2024-10-26", "2024-10-28")
    given = form(table)
    before = given.copy()
    (batch,) = read_frame(given, DE, timezone="Europe/Berlin")
    pd.testing.assert_frame_equal(batch.values, table.set_index("time"))
    pd.testing.assert_frame_equal(given, before)


def test_a_frame_of_outlooks_may_have_both_times_in_its_index():
    table = prices("2024-10-26", "2024-10-26").rename(columns={"price": "load"})
    table = table.assign(issued=pd.Timestamp("2024-10-24T06:00Z")).set_index(["issued", "time"])
    (batch,) = read_frame(table, DE)
    assert batch.is_outlook and batch.values["load"].tolist() == table["load"].tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (on_the_wall, "frame, row 0: the time .* has no zone.* tz_localize"),
        (lambda table: table.drop(columns="time"), "no column is named time"),
        (lambda table: table.rename(columns={"time": "when"}), "Name the column, or the index, time"),
        (lambda table: table.assign(price=float("inf")), "infinite"),
        (lambda table: table.assign(price="high"), "not a number"),
        (lambda table: pd.concat([table, table.assign(price=1.0)]), "row 24: .* comes again"),
        (lambda table: table.assign(area="FR"), "not of DE. Check the argument market"),
        (lambda table: table.head(0), "no values"),
        (lambda table: table["price"], "must be a pandas DataFrame"),
    ],
)
def test_a_frame_is_checked_like_a_file_and_no_option_is_proposed(change, cause):
    with pytest.raises(BadInputError, match=cause) as refusal:
        read_frame(change(prices("2024-10-22", "2024-10-22")), DE)
    assert "--" not in str(refusal.value)


def test_what_a_file_is_warned_of_is_a_warning():
    with pytest.warns(UserWarning, match="mark of a gap"):
        read_frame(prices("2024-10-22", "2024-10-22").assign(load=[-999] + [5] * 23), DE)


@pytest.mark.parametrize("has_history", [False, True])
def test_a_load_forecast_that_an_older_epf_misnamed_gets_its_name(epf, has_history):
    """0.1.0 kept no history of its imports."""
    times = pd.date_range("2024-10-22T10:00Z", periods=2, freq="h", unit="us", name="time")
    values = pd.DataFrame({"day_ahead_total_load_forecast": [50_000.0, 51_000.0]}, times)
    arrival = Import("load.csv") if has_history else None
    Store(Cache(epf.cache), "DE").add([Batch("entsoe-file", Resolution.HOUR, values)], arrival)
    header = "MTU (UTC),Area,Day-ahead Total Load Forecast (MW)"
    epf("import", saved("next.csv", header, "22/10/2024 12:00 - 22/10/2024 13:00,BZN|DE-LU,52000"))
    table = epf.table("prepare").set_index("time").dropna()
    assert table.to_dict("list") == {"load_forecast": [50_000, 51_000, 52_000]}
    if has_history:
        epf("undo", 1)
        assert epf.table("prepare")["load_forecast"].dropna().tolist() == [52_000]
