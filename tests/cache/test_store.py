"""The cache, and the table that is prepared from it."""

import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load, prepared_table
from epf_cli.cache.store import Store
from tests.support import prices

START = pd.Timestamp("2024-10-26 22:00", tz="UTC")
SOURCES = ["import", "entsoe", "smard"]
cells = st.dictionaries(st.integers(0, 11), st.integers(-99, 99).map(float) | st.just(np.nan), min_size=1)
writes = st.lists(
    st.tuples(st.sampled_from(SOURCES), st.sampled_from([15, 60]), cells), min_size=1, max_size=5
)


def batch(source, minutes, values):
    times = pd.DatetimeIndex([START + pd.Timedelta(minutes=minutes * step) for step in values], name="time")
    return Batch(source, Resolution(f"{minutes}min"), pd.DataFrame({"price": list(values.values())}, times))


@given(writes=writes)
def test_the_prepared_hours_follow_the_documented_rules(writes):
    writes = [("smard", 60, {11: 1.0}), *writes]
    held = {}
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Cache(folder))
        for source, minutes, values in writes:
            store.add([batch(source, minutes, values)])
            held |= {(source, minutes, step): value for step, value in values.items() if not np.isnan(value)}
        found = prepared_table(store)["price"]

    def quarters(sources, hour):
        cells = ([(source, 15, 4 * hour + quarter) for source in sources] for quarter in range(4))
        return np.array([next((held[key] for key in keys if key in held), np.nan) for keys in cells])

    for hour in range(12):
        own, theirs = quarters(SOURCES[:1], hour), quarters(SOURCES[1:], hour)
        hourly = next((held[key] for source in SOURCES[1:] if (key := (source, 60, hour)) in held), np.nan)
        expected = hourly if np.isnan(theirs).any() else theirs.mean()
        if ("import", 60, hour) in held:
            expected = held["import", 60, hour] if np.isnan(own).any() else own.mean()
        elif not np.isnan(own).all():
            expected = np.where(np.isnan(own), np.where(np.isnan(theirs), expected, theirs), own).mean()
        assert found.get(START + pd.Timedelta(hours=hour), np.nan) == pytest.approx(expected, nan_ok=True)


def test_hours_and_quarters_make_one_series(epf):
    hours, quarters = prices("2025-09-29", "2025-10-01"), prices("2025-10-01", "2025-10-02", 15, seed=1)
    epf.add(quarters)
    epf.add(hours)
    fine = epf.table("prepare", "--resolution", 15).set_index("time")["price"]
    assert list(fine[: 48 * 4]) == list(np.repeat(hours["price"][:48], 4))
    assert list(fine[48 * 4 :]) == list(quarters["price"])
    coarse = epf.table("prepare")["price"]
    np.testing.assert_allclose(coarse[48:], quarters["price"].to_numpy().reshape(-1, 4).mean(axis=1))


def test_a_daily_close_stands_on_its_market_day_and_no_other(epf, tmp_path):
    epf.add(prices("2024-10-25", "2024-10-28"))
    (tmp_path / "gas.csv").write_text("date,gas_price\n2024-10-25,41.5\n2024-10-27,43.25\n")
    epf("import", "gas.csv")
    table = epf.table("prepare")
    by_day = table.groupby(table["time"].dt.tz_convert("Europe/Berlin").dt.day)["gas_price"]
    assert by_day.count().to_dict() == {25: 24, 26: 0, 27: 25, 28: 0}
    assert by_day.mean()[27] == 43.25


def test_the_quality_report_counts_gaps_constant_days_and_implausible_values(epf):
    table = prices("2024-01-01", "2024-01-10").assign(load=lambda t: 50_000 + t["price"])
    table.loc[24:47, "price"] = 0
    table.loc[[100, 101, 102, 150], "price"] = np.nan
    table.loc[200, ["price", "load"]] = 9_999, 0
    epf.add(table)
    rows = {row["column"]: row for row in epf.summary("prepare")["columns"]}
    expected = {"missing": 4, "gaps": 2, "longest_gap_hours": 3, "constant_days": 1, "implausible": 25}
    assert {key: rows["price"][key] for key in expected} == expected
    assert (rows["load"]["missing"], rows["load"]["implausible"]) == (0, 1)
    assert pd.Timestamp(rows["price"]["last"]) == table["time"].iloc[-1]
    assert epf.table("prepare")["price"][200] == 9_999


def test_stored_files_open_in_pandas_as_they_are(epf):
    table = prices("2024-01-01", "2024-01-02")
    epf.add(table)
    pd.testing.assert_frame_equal(
        pd.read_parquet(epf.cache / "markets/DE/values/import/60min.parquet"), table
    )


def test_every_outlook_is_kept_and_quarters_become_hours(epf):
    times = pd.date_range("2024-02-01", periods=8, freq="15min", tz="UTC")
    epf.add(prices("2024-01-30", "2024-01-31"))
    for issued, level in (("2024-01-31T05:00Z", 100), ("2024-02-01T00:00Z", 200)):
        epf.add(
            pd.DataFrame({"issued": pd.Timestamp(issued), "time": times, "gen_solar": level + np.arange(8)})
        )
    archive = load(Store(Cache(epf.cache))).archive
    assert [archive.run(number).values.tolist() for number in (0, 1)] == [
        [[101.5], [105.5]],
        [[201.5], [205.5]],
    ]


def test_python_and_the_commands_have_the_same_default_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EPF_CACHE", str(tmp_path / "ours"))
    assert Cache().path == tmp_path / "ours"
    assert Cache(tmp_path).path == tmp_path
