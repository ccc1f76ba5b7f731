"""Kills, Ctrl-C and a full disk, at every step at which a command changes a file."""

import errno
import itertools
import os
import shutil

import pandas as pd
import pytest

from epf_cli.sources.services import fetching
from tests.faults.support import before_each_change, held, remains_of_kills, restore, three_tables
from tests.operations.support import NAIVE_RUN, report
from tests.support import Epf, prices


@pytest.fixture
def importing(epf, tmp_path):
    """An import that replaces three files, and what is held before it."""
    epf("import", *three_tables(tmp_path))
    return ("import", *three_tables(tmp_path, seed=1)), held(epf.cache)


def test_a_killed_import_happened_whole_or_not_at_all(epf, importing):
    line, before = importing
    copies = remains_of_kills(epf.cache, lambda: epf(*line))
    after, found = held(epf.cache), [held(copy) for copy in copies]
    assert len(copies) > 6
    assert before != after
    assert [state for state, _ in itertools.groupby(found)] == [before, after]
    for copy in copies:
        Epf(copy)(*line)
        assert held(copy) == after


def test_a_killed_first_import_leaves_a_cache_that_opens(epf, tmp_path):
    line = ("import", *three_tables(tmp_path))
    for copy in remains_of_kills(epf.cache, lambda: epf(*line)):
        assert held(copy) in ([], held(epf.cache))


@pytest.mark.parametrize(
    ("fault", "exit_codes"),
    [(KeyboardInterrupt(), {130}), (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), {0, 1})],
    ids=["Ctrl-C", "a full disk"],
)
def test_an_import_that_is_stopped_happened_whole_or_not_at_all(epf, importing, tmp_path, fault, exit_codes):
    line, before = importing
    shutil.copytree(epf.cache, tmp_path / "before")
    steps = []
    with before_each_change(epf.cache, lambda event, *_: steps.append(event)):
        epf(*line)
    after, seen = held(epf.cache), set()
    for stop in (number for number, event in enumerate(steps) if event in ("open", "os.rename")):
        restore(tmp_path / "before", epf.cache)
        count = itertools.count()

        def fail(*_, count=count, stop=stop):
            if next(count) == stop:
                raise fault

        with before_each_change(epf.cache, fail):
            result = epf(*line, exit_code=None)
        seen.add(result.exit_code)
        assert held(epf.cache) in ([after] if result.exit_code == 0 else [before, after])
        assert result.exit_code != 1 or "No space left" in result.stderr
        assert not list(epf.cache.rglob("*.part"))
    assert seen == exit_codes


def test_the_next_fetch_completes_a_killed_one(epf, services, monkeypatch):
    monkeypatch.setattr(fetching, "SAVE_EVERY_SECONDS", 0)
    services.smard.data = services.smard.data[["price"]]
    services.smard.data.iloc[96 * 8 : 96 * 9] = None  # An old gap, of which a fetch keeps a note.
    monkeypatch.setattr("epf_cli.sources.services.plan.YOUNG_GAP_DAYS", 7)
    line = ("fetch", "--source", "smard", "--from", "2026-09-21", "--to", "2026-10-04")
    # Of France, SMARD has one series and not nineteen, so there are far fewer saves to interrupt.
    copies = remains_of_kills(epf.cache, lambda: Epf(epf.cache, "FR")(*line))
    after = held(epf.cache, "FR")
    assert len(copies) > 6 and after
    for copy in copies:
        Epf(copy, "FR")(*line)
        assert held(copy, "FR") == after


def test_a_killed_search_resumes_and_keeps_the_settings(epf):
    epf.add(prices("2024-01-01", "2024-03-20"))
    (epf.cache / "epf.toml").write_text('market = "DE"  # ours\n')
    line = ("tune", "--model", "knn", "--trials", 2, "--folds", 1, "--jobs", 1, "--save")
    copies = remains_of_kills(epf.cache, lambda: epf(*line))
    trials = pd.read_parquet(epf.cache / "markets/DE/results/trials.parquet")
    assert len(copies) > 3
    for copy in copies:
        assert "# ours" in (copy / "epf.toml").read_text()
        assert Epf(copy).table(*line)["mae"].equals(trials["mae"])
        assert (copy / "epf.toml").read_text() == (epf.cache / "epf.toml").read_text()


def test_a_killed_run_leaves_whole_pages_and_the_next_completes_the_archive(market, move_to, monkeypatch):
    monkeypatch.setattr("epf_cli.forecasting.memo.SavedMemo.save", lambda *_: None)
    market(*NAIVE_RUN, "--days", 1)
    move_to("2026-10-27 11:45")
    copies = remains_of_kills(market.cache, lambda: market(*NAIVE_RUN, "--days", 1))
    assert len(copies) > 6

    def archived(epf):
        files = epf.files("markets/DE/forecasts/*/*") | epf.files("reports/DE/archive/*.csv")
        return {path.name: data for path, data in files.items()}

    for killed in map(Epf, copies):
        assert report(killed).read_text("utf-8").rstrip().endswith("</html>")
        assert len(pd.read_csv(report(killed, "latest.csv"))) == 96
    # Each state of the archive is worth a run of its own.
    for killed in {tuple(archived(Epf(copy))): Epf(copy) for copy in copies}.values():
        killed(*NAIVE_RUN, "--days", 1)
        assert archived(killed) == archived(market)
