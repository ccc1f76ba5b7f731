"""The history of imports, and taking one back."""

import itertools
import shutil
import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epf_cli.cache.folder import Cache
from epf_cli.cache.history import Import
from epf_cli.cache.store import Store
from epf_cli.cache.undo import undo
from tests.cache.test_store import batch, cells
from tests.faults.support import held, remains_of_kills, three_tables
from tests.faults.test_cache_files import FORMAT_1
from tests.support import Epf, prices

GERMAN = prices("2024-01-01", "2024-01-31")
FRENCH = prices("2024-01-10", "2024-02-05", seed=1).eval("price = price * 0.5 + 10").round({"price": 2})


def test_another_zones_prices_need_replace_and_can_be_taken_back(epf):
    epf.add(GERMAN)
    before = epf.table("prepare")
    FRENCH.to_csv("fr.csv", index=False)
    message = epf.refusal("import", "fr.csv")
    assert "price differs widely" in message and "--market" in message and "--replace" in message
    assert "epf undo 2" in epf("import", "fr.csv", "--replace").stdout
    assert not epf.table("prepare").equals(before)
    assert "fr.csv" in epf("undo").stdout
    pd.testing.assert_frame_equal(epf.table("prepare"), before)
    history = epf.table("history")
    assert history[["number", "kind", "new", "replaced"]].to_numpy().tolist() == [
        [1, "import", 744, 0],
        [2, "import", 120, 528],
    ]
    assert history["undone"].notna().tolist() == [False, True]
    assert "already" in epf.refusal("undo", 2)
    assert "no entry 3" in epf.refusal("undo", 3)


@pytest.mark.parametrize(
    "correction",
    [GERMAN.tail(48).eval("price = price * 2"), GERMAN.eval("price = price + 5")],
    ids=["two days", "a shift"],
)
def test_an_ordinary_correction_needs_no_option(epf, correction):
    epf.add(GERMAN)
    assert epf.add(correction)["replaced"] == len(correction)


def test_mending_doubted_values_is_an_ordinary_correction(epf):
    epf.add(GERMAN.assign(price=GERMAN["price"].mask(GERMAN.index >= 576, 0)))
    assert epf.add(GERMAN)["replaced"] == 168


def test_a_dry_run_says_what_would_happen_and_changes_nothing(epf):
    FRENCH.to_csv("fr.csv", index=False)
    epf("import", "fr.csv", "--dry-run")
    assert not epf.cache.exists()
    epf.add(GERMAN)
    before = epf.files()
    result = epf("import", "fr.csv", "--dry-run")
    assert "120 new values, 528 replaced" in result.stdout
    assert "--replace" in result.stderr
    assert epf.files() == before


def test_undo_without_a_market_takes_the_last_import_of_any(epf):
    epf.add(GERMAN)
    Epf(epf.cache, "FR").add(FRENCH)
    assert undo(Cache(epf.cache))["market"] == "FR"
    assert "no market data" in Epf(epf.cache, "FR").refusal("prepare")
    assert len(epf.table("prepare")) == len(GERMAN)


@settings(max_examples=15)
@given(writes=st.lists(cells, min_size=2, max_size=4), order=st.permutations(range(4)))
def test_undoing_in_any_order_leaves_what_the_other_imports_would_have_left(writes, order):
    writes = [values | {11: 1.0} for values in writes]
    with tempfile.TemporaryDirectory() as folder:
        store, standing = Store(Cache(folder)), dict(enumerate(writes, 1))
        for values in writes:
            store.add([batch("import", 60, values)], Import("a file"))
        for number in (place + 1 for place in order if place < len(writes)):
            undo(store.cache, number)
            del standing[number]
            expected = {
                step: value
                for values in standing.values()
                for step, value in values.items()
                if not np.isnan(value)
            }
            found = [one.values["price"].to_dict() for one in store.values()]
            assert found == ([batch("import", 60, expected).values["price"].to_dict()] if expected else [])


def revised(price):
    """Two days of prices that became known on the afternoon of the first."""
    return GERMAN.head(48).assign(price=price, available_at=pd.Timestamp("2024-01-01T15:00Z"))


@pytest.mark.parametrize(
    "accident", ["moved out", "moved out with its last number", "restored from a backup"]
)
def test_an_undo_after_a_lost_history_leaves_the_earlier_entries_alone(epf, accident):
    path = epf.cache / "history.parquet"
    epf.add(GERMAN)
    backup = path.read_bytes()
    epf.add(revised(55.5))
    Epf(epf.cache, "FR").add(FRENCH)
    before = epf.files("markets/*/v*/**/*.parquet") | epf.files("replaced/*")
    assert any("versions" in one.parts for one in before)
    path.unlink()
    if accident == "restored from a backup":
        path.write_bytes(backup)
        assert "the history has lost entries" in epf.refusal("undo")
    elif accident != "moved out":
        path.with_name("last_entry.parquet").unlink()
    for seed in (2, 3):
        prices("2024-03-01", "2024-03-02", seed=seed).to_csv("new.csv", index=False)
        epf("import", "new.csv", "--source", "other")
        epf("undo")
    assert epf.files("markets/*/v*/**/*.parquet") | epf.files("replaced/*") == before
    history = Epf(epf.cache, "DE").table("history")
    assert history["number"].tolist()[-3:] == [3, 4, 5] and history["kind"].iloc[-3] == "lost"


def test_a_vouchings_number_is_not_used_again_after_an_older_history_is_restored(epf):
    path = epf.cache / "history.parquet"
    epf.add(GERMAN.assign(price=GERMAN["price"].mask(GERMAN["time"] == "2024-01-20 12:00Z", 99_999)))
    backup = path.read_bytes()
    epf("vouch", "price", "--from", "2024-01-20")
    path.write_bytes(backup)
    epf.add(prices("2024-02-01", "2024-02-02"))
    epf("undo")
    assert epf.table("vouch").empty


def test_premature_prices_stay_doubted_after_a_lost_history(epf, move_to):
    epf.add(prices("2026-10-01", "2026-10-29"))
    (epf.cache / "history.parquet").unlink()
    move_to("2026-11-05 11:30")
    epf.add(revised(55.5))
    assert epf.table("vouch", "--from", "2026-10-01")["hours"].sum() == 48


def test_an_undo_without_a_later_imports_record_is_refused(epf):
    epf.add(GERMAN)
    epf.add(GERMAN.eval("price = price + 5"))
    (epf.cache / "replaced/2.parquet").unlink()
    before = epf.files()
    assert "2.parquet is missing" in epf.refusal("undo", 1)
    assert epf.files() == before


def test_a_killed_undo_happened_whole_or_not_at_all(epf, tmp_path):
    epf("import", *three_tables(tmp_path)[:2])
    after = held(epf.cache)
    epf("import", *three_tables(tmp_path, seed=1))
    before = held(epf.cache)
    copies = remains_of_kills(epf.cache, lambda: epf("undo"))
    found = [(held(copy), Epf(copy).table("history")["undone"].count()) for copy in copies]
    assert len(copies) > 6
    assert [state for state, _ in itertools.groupby(found)] == [(before, 0), (after, 1)]


def test_a_cache_of_format_1_stays_whole_wherever_its_first_write_is_killed(epf):
    shutil.copytree(FORMAT_1, epf.cache)
    own = Epf(epf.cache, "OWN")
    before = own.table("prepare")
    correction = before[["time", "price"]].head(3).assign(price=55.5)
    shutil.rmtree(epf.cache)
    shutil.copytree(FORMAT_1, epf.cache)
    for copy in [*remains_of_kills(epf.cache, lambda: own.add(correction)), epf.cache]:
        killed = Epf(copy, "OWN")
        if len(killed.table("history")):
            killed("undo")
        pd.testing.assert_frame_equal(killed.table("prepare"), before)
    assert (epf.cache / "format.json").read_text() == '{"format": 2}\n'


@pytest.mark.parametrize(
    "line", [("import", "mine.csv"), ("evaluate", "--compare", "mine.csv"), ("explain", "mine.csv")]
)
def test_no_command_writes_over_its_own_input(epf, tmp_path, line):
    GERMAN.to_csv("mine.csv", index=False)
    before = (tmp_path / "mine.csv").read_bytes()
    assert "would overwrite" in epf.refusal(*line, "-o", tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_bytes() == before


def test_no_output_goes_among_the_stored_values(epf):
    epf.add(GERMAN)
    assert "cache's own files" in epf.refusal(
        "prepare", "-o", epf.cache / "markets/DE/values/import/60min.parquet"
    )


def test_another_zones_outlooks_need_replace_too(epf):
    def outlooks(level):
        days = (
            day.assign(issued=day["time"].min() - pd.Timedelta(days=1))
            for _, day in GERMAN.groupby(GERMAN.index // 168)
        )
        return pd.concat(days).eval(f"gen_wind_onshore = {level} * price").drop(columns="price")

    epf.add(outlooks(200))
    outlooks(50).to_csv("fr.csv", index=False)
    assert "the outlook of gen_wind_onshore differs widely" in epf.refusal("import", "fr.csv")


def test_prices_of_an_auction_not_yet_held_stay_doubted_when_their_first_import_is_undone(epf, move_to):
    table = prices("2026-10-01", "2026-10-29")
    epf.add(table)
    epf.add(table)
    epf("undo", 1)
    move_to("2026-11-05 11:30")
    assert epf.table("vouch")["hours"].sum() == 48
