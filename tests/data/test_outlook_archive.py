"""Outlooks that are unpacked month by month read as one table would."""

import pickle
import tempfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epf_cli.cache import outlook_months
from epf_cli.cache.batch import AVAILABLE_AT, Batch, Resolution
from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import dataset_of, load
from epf_cli.cache.store import Store
from epf_cli.data.inputs import Input
from epf_cli.data.timeline import Timeline
from epf_cli.data.view import published_at
from epf_cli.market import clock
from epf_cli.market.zones import ZONES
from tests.data.support import assert_show_the_same
from tests.support import prices

COLUMNS = ["east__wind_speed", "west__wind_speed"]
# More months than the archive keeps unpacked.
ISSUES = pd.date_range("2023-10-20", "2024-04-10", freq="31h", tz="UTC", unit="us")
HOURS = clock.hour_numbers(pd.date_range("2023-10-15", "2024-04-25", freq="h", tz="UTC"))
moments = st.datetimes(pd.Timestamp("2023-10-25"), pd.Timestamp("2024-04-15")).map(
    lambda moment: pd.Timestamp(moment, tz="UTC").to_pydatetime()
)


def outlooks(seed):
    """Ten days each, from a little before their issue, with holes."""
    random, issued = np.random.default_rng(seed), ISSUES.repeat(240)
    times = issued + np.tile(pd.timedelta_range("-3h", periods=240, freq="h", unit="us"), len(ISSUES))
    index = pd.MultiIndex.from_arrays([issued, times], names=["issued", "time"])
    table = pd.DataFrame(random.uniform(0, 20, (len(index), 2)), index, COLUMNS)
    return table.mask(random.random(table.shape) < 0.3)


def stored(folder, **tables):
    store = Store(Cache(folder))
    tables["prices"] = prices("2024-01-01", "2024-01-02").set_index("time")
    store.add(Batch(source, Resolution.HOUR, table) for source, table in tables.items())
    return store


def loaded(**tables):
    with tempfile.TemporaryDirectory() as folder:
        return load(stored(folder, **tables))


def test_each_hour_has_the_newest_value_that_was_out():
    first, second = outlooks(0), outlooks(1)
    data = pickle.loads(pickle.dumps(loaded(a=first, b=second)))  # As a worker gets it, without the cache.
    merged = first.combine_first(second).reset_index()

    def newest(rows):
        return rows.groupby("time")[COLUMNS].last().reindex(clock.times_of(HOURS))

    @settings(max_examples=15)
    @given(moments)
    def agrees(moment):
        known, out = published_at(data, moment), merged[merged["issued"] <= moment]
        recent = newest(out[out["issued"] > moment - timedelta(days=7)])
        past = newest(out[(out["time"] > out["issued"]) & (out["time"] <= out["issued"].max())])
        for name in COLUMNS:
            np.testing.assert_array_equal(known.outlook(HOURS).values[name], recent[name])
            np.testing.assert_array_equal(known.past_weather([name], HOURS)[0], past[name])

    agrees()


@settings(max_examples=6)
@given(moments, st.randoms())
def test_saved_work_is_keyed_by_every_earlier_outlook(moment, random):
    table = outlooks(0)
    edited = table.copy()
    edited.iloc[random.randrange((table.index.get_level_values("issued") <= moment).sum()), 0] = 21.0
    views = (published_at(loaded(a=version), moment) for version in (table, table, edited))
    inputs = [Input(name, is_outlook=True) for name in COLUMNS]
    first, again, changed = (Timeline(view, inputs).fingerprint(view.first_day) for view in views)
    assert first == again != changed


def test_a_view_unpacks_only_the_months_that_it_reads(tmp_path, monkeypatch):
    data, unpacked, unpack = load(stored(tmp_path, a=outlooks(0))), [], outlook_months.read_rows
    monkeypatch.setattr(
        outlook_months, "read_rows", lambda *file: unpacked.append(file[0].stem) or unpack(*file)
    )
    known = published_at(data, pd.Timestamp("2024-03-20T10:30Z"))
    assert known.outlook(HOURS).values
    # A month's first outlooks are judged against the last ones of the month before.
    assert unpacked == ["2024-03", "2024-02"]


@pytest.mark.parametrize("factors", [(1, 0.1), (0.1, 1)], ids=["revised to wrong", "revised to right"])
def test_a_later_revision_of_the_weather_changes_no_verdict_on_an_outlook(factors):
    """Outlooks that overlap so little are validated against the observed weather alone."""
    market, random, name = ZONES["DE"], np.random.default_rng(0), COLUMNS[0]
    times = pd.date_range("2024-01-01", "2024-03-31", freq="h", tz="UTC", unit="us", name="time")
    wind = pd.DataFrame({name: random.uniform(6, 10, len(times))}, times)
    issued = times[::24].repeat(48)
    ahead = issued + np.tile(pd.timedelta_range("1h", periods=48, freq="h", unit="us"), len(issued) // 48)
    index = pd.MultiIndex.from_arrays([issued, ahead], names=["issued", "time"])
    expected = pd.DataFrame({name: random.uniform(6, 10, len(index))}, index)
    revision = pd.concat({pd.Timestamp("2024-05-01T00:00Z"): wind * factors[1]}, names=[AVAILABLE_AT])
    tables = prices("2024-01-01", "2024-03-31").set_index("time"), expected, wind * factors[0], revision
    batches = [Batch("import", Resolution.HOUR, table) for table in tables]

    first, revised = dataset_of(market, batches[:-1]), dataset_of(market, batches)
    for moment in pd.to_datetime(["2024-02-20T10:30Z", "2024-03-20T10:30Z"]):
        then, again = published_at(first, moment), published_at(revised, moment)
        assert bool(then.doubts) == (factors[0] != 1)
        assert then.doubts == again.doubts
        assert_show_the_same(then, again)
        timelines = (Timeline(view, [Input(name, is_outlook=True)]) for view in (then, again))
        assert len({timeline.fingerprint(then.first_day) for timeline in timelines}) == 1
    assert revised.archive.run(60).doubts != first.archive.run(60).doubts
