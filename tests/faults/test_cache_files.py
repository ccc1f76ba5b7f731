"""Damaged files, other formats, and names that must not become paths."""

import shutil
from datetime import UTC, date, datetime

import pandas as pd
import pytest

from epf_cli.cache.folder import Cache
from epf_cli.cache.parquet import DamagedFileError, read_stored
from epf_cli.cache.prepared import load, prepared_table
from epf_cli.cache.store import Store
from epf_cli.cache.tuned import saved_choice
from epf_cli.forecasting.archive import archive_index, archived_drivers, archived_forecast
from epf_cli.sources.services.plan import FetchPlan
from tests.faults.support import three_tables
from tests.operations.support import NAIVE_RUN
from tests.support import ROOT, Epf, prices

FORMAT_1 = ROOT / "tests" / "faults" / "format_1"
DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "zeroed within": lambda path: path.write_bytes((data := path.read_bytes())[:40] + bytes(40) + data[80:]),
    "another table": lambda path: pd.DataFrame({"name": ["a"]}).to_parquet(path),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["values/import/60min.parquet", "outlooks/import/60min/2024-01.parquet"])
def test_damaged_data_is_named_and_left_alone_until_it_is_moved_away(epf, tmp_path, name, damage):
    files = three_tables(tmp_path)
    epf("import", *files)
    epf.add(prices("2023-12-20", "2024-01-29"))
    DAMAGE[damage](path := epf.cache / "markets" / "DE" / name)
    before = epf.files()
    for line in (
        ("import", *files),
        ("forecast", "--model", "naive", "--issued", "2024-01-31T11:30"),
        ("status",),
    ):
        message = epf(*line, exit_code=1).stderr
        assert f"{path} is damaged" in message
        assert "move it out" in message
    assert epf.files() == before
    path.unlink()
    epf("import", *files)
    epf("status")


def test_no_flipped_bit_changes_a_table_unnoticed(epf):
    epf.add(prices("2024-01-01", "2024-01-01"))
    path = epf.cache / "markets/DE/values/import/60min.parquet"
    sound, table, noticed = path.read_bytes(), read_stored(path), 0
    for place in range(0, len(sound), 3):
        flipped = bytearray(sound)
        flipped[place] ^= 1 << place % 8
        try:
            found = read_stored(path, content=bytes(flipped))
        except DamagedFileError:
            noticed += 1
        else:
            assert found.to_csv() == table.to_csv()
    assert noticed > 100


def test_a_damaged_archived_forecast_is_named_and_costs_no_page(market, move_to):
    market(*NAIVE_RUN)
    (path,) = market.cache.glob("markets/DE/forecasts/naive/*")
    DAMAGE["cut short"](path)
    damaged = path.read_bytes()
    market.add(prices("2026-10-28", "2026-10-28"))
    move_to("2026-10-28 11:30")
    assert f"{path} is damaged" in market(*NAIVE_RUN, exit_code=3).stderr
    assert f"{path} is damaged" in market("evaluate", "--live", "--model", "naive", exit_code=1).stderr
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("damage", ["empty", "another table"])
def test_a_damaged_note_of_gaps_is_named(epf, services, damage):
    path = epf.cache / "markets/DE/asked/smard.parquet"
    path.parent.mkdir(parents=True)
    DAMAGE[damage](path)
    assert f"{path} is damaged" in epf("fetch", "--source", "smard", exit_code=1).stderr


@pytest.mark.parametrize(
    ("name", "content", "exit_code", "advice"),
    [
        ("format.json", b'{"format": 3}', 2, "Upgrade epf"),
        ("format.json", b"\x00\xff", 1, 'write {"format": 2} into it'),
        ("epf.toml", b"\x00\xff", 2, "epf.toml"),
    ],
)
def test_a_newer_format_or_damaged_settings_stop_every_command(
    market, tmp_path, name, content, exit_code, advice
):
    (market.cache / name).write_bytes(content)
    before = market.files()
    for line in (("import", *three_tables(tmp_path)), NAIVE_RUN, ("status",), ("forecast",), ("tune",)):
        assert advice in market(*line, exit_code=exit_code).stderr
    assert market.files() == before


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "C:", "NUL", "com1", "ends.", "x" * 300])
def test_a_name_that_is_no_plain_folder_everywhere_is_refused(epf, tmp_path, name):
    files = three_tables(tmp_path)
    assert "source name" in epf.refusal("import", *files, "--source", name)
    epf.cache.mkdir()
    (epf.cache / "epf.toml").write_text(f"[markets.'{name}']\ntimezone = 'UTC'\n")
    assert "market name" in Epf(epf.cache, name).refusal("import", *files)


@pytest.mark.parametrize("command", ["evaluate", "detect-anomalies", "fetch"])
@pytest.mark.parametrize("span", [("0001-01-01", "2026-10-01"), ("2026-10-01", "9999-12-31")])
def test_an_absurd_span_is_refused(market, services, command, span):
    assert "1990 to 2099" in market.refusal(command, "--from", span[0], "--to", span[1])


def test_a_cache_of_format_1_opens_whole(epf):
    """The folder is never made anew: it stands for the caches that users have."""
    shutil.copytree(FORMAT_1, epf.cache)
    store = Store(Cache(epf.cache))
    assert (store.market.name, store.market.currency) == ("OWN", "USD")
    assert {
        (batch.source, str(batch.resolution)): batch.values.count().sum() for batch in store.values()
    } == {
        ("import", "15min"): 96,
        ("import", "30min"): 48,
        ("import", "60min"): 2 * 40 * 24,
        ("import", "daily"): 2,
        ("vendor", "60min"): 24,
    }
    hours = prepared_table(store)
    assert list(hours.loc["2024-02-09 23:00":"2024-02-11 00:00", "price"].iloc[[0, 1, -1]]) == [
        73,
        1.5,
        100.5,
    ]
    assert list(hours["gas_price"].dropna().unique()) == [30.5, 31.25]
    archive = load(store).archive
    assert archive.issued == [datetime(2024, 1, 31, 6, tzinfo=UTC), datetime(2024, 2, 1, 6, tzinfo=UTC)]
    assert [archive.run(number).values[0, 0] for number in (0, 1)] == [5, 6]
    assert saved_choice(store, "knn").settings == {"n_neighbors": 7}
    ((issued, model),) = archive_index(store)
    assert (issued, model) == (datetime(2024, 2, 9, 11, 30, tzinfo=UTC), "auto")
    forecast, drivers = archived_forecast(store, issued, model), archived_drivers(store, issued, model)
    assert len(forecast) == 24
    assert list(drivers.groupby("time")["contribution"].sum()) == pytest.approx(
        list(forecast["forecast"]), abs=0.01
    )
    assert FetchPlan(store, "smard", date(2024, 2, 10))._asked == {
        "price": {date(2023, 12, 1): (1, date(2024, 2, 9))}
    }
    own = Epf(epf.cache, "OWN")
    assert len(own.table("evaluate", "--live", "--model", "auto")) == 24
    assert own.summary("status")["last_run"]["exit_code"] == 3
    assert own.add(prices("2024-02-12", "2024-02-12", timezone="UTC"))["new"] == 24
