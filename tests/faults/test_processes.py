"""What only a real process can meet: signals, pipes, permissions, consoles and other processes."""

import errno
import os
import shutil
import signal
import subprocess
import threading

import pytest

from epf_cli.cache import folder
from epf_cli.cache.folder import Cache
from epf_cli.reports.export import SUFFIXES, write_table
from tests.faults.support import before_each_change, ended, held, remains_of_kills, started, three_tables
from tests.loopback import Reply
from tests.support import Epf, prices

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or permissions")
FORECAST = ("forecast", "--model", "naive", "--issued", "latest")


def test_writers_at_once_lose_nothing(epf, tmp_path):
    tables = [prices(f"2024-01-0{day}", f"2024-01-0{day}") for day in (1, 2, 3)]
    for number, table in enumerate(tables):
        table.to_parquet(tmp_path / f"{number}.parquet")
    with Cache(epf.cache).writing():  # They queue up behind this.
        writers = [started(epf, "import", f"{number}.parquet") for number in range(len(tables))]
        with pytest.raises(subprocess.TimeoutExpired):
            writers[0].wait(3)
    assert [ended(writer)[0] for writer in writers] == [0, 0, 0]
    assert list(epf.table("prepare")["price"]) == [price for table in tables for price in table["price"]]


def test_a_writer_that_never_ends_is_named(epf, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_WAIT_SECONDS", 0.1)
    with Cache(epf.cache).writing():
        assert "Another epf" in epf("import", *three_tables(tmp_path), exit_code=1).stderr


@posix_only
@pytest.mark.parametrize(("sent", "exit_code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_signal_ends_a_run_that_waits_for_a_service_and_leaves_no_lock(market, services, sent, exit_code):
    asked, released, before = threading.Event(), threading.Event(), held(market.cache)
    services.smard.trouble = lambda request: asked.set() or (released.wait() and Reply(status=503))
    process = started(
        market, "run", "--source", "smard", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        assert asked.wait(60)
        process.send_signal(getattr(signal, sent))
        process.wait(10)  # Well before the request would time out.
    finally:
        released.set()
    assert ended(process)[0] == exit_code
    assert held(market.cache) == before
    market("run", "--no-fetch", "--model", "naive")


@pytest.mark.parametrize("line", [("prepare", "-o", "-"), ("prepare",)])
def test_a_closed_pipe_ends_a_command_in_silence(market, line):
    process = started(market, *line)
    process.stdout.close()
    assert process.stderr.read() == b""
    process.stderr.close()
    assert process.wait() == 1
    assert (market.cache / "markets/DE/results/prepared.parquet").exists()


@pytest.fixture
def no_bytecode(monkeypatch):
    """Under a limit on file size, Python would leave truncated .pyc files that break later imports."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sys.dont_write_bytecode", True)


@posix_only
@pytest.mark.usefixtures("no_bytecode")
def test_a_disk_that_fills_in_mid_file_is_named_and_costs_nothing(market, tmp_path):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    before = market.files()
    code, _, messages = ended(started(market, "import", *three_tables(tmp_path), preexec_fn=small_disk))
    assert code == 1
    assert str(market.cache) in messages
    code, output, messages = ended(started(market, *FORECAST, "-o", "-", preexec_fn=small_disk))
    assert (code, len(output.splitlines())) == (0, 1 + 7 * 96)
    assert "not left in the cache" in messages
    assert market.files() == before


@posix_only
@pytest.mark.usefixtures("no_bytecode")
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("rows", [100, 5000])
def test_a_table_that_does_not_fit_the_disk_is_named_and_the_old_one_stays(tmp_path, suffix, rows):
    import resource

    (path := tmp_path / f"table{suffix}").write_text("old")
    table, limits = prices("2024-01-01", "2024-12-31").head(rows), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"too large.*{path.name}"):
            write_table(table, path, "CET")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_paths_that_were_not_written_are_not_said_to_be_anywhere(market):
    def full(event, path, empties):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with before_each_change(market.cache / "markets/DE/results", full):
        said = market(*FORECAST, "--paths", 3).stdout
        assert market.summary(*FORECAST, "--paths", 3)["paths"] is None
    assert "The paths were not written" in said and "paths.parquet" not in said


@pytest.fixture
def read_only():
    """Runs a command that may not write to its cache. Root has to give up its right to write anywhere."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not (shutil.which("setpriv") and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("root cannot give up its rights here")

    def run(epf, *line):
        subprocess.check_call(["chmod", "-R", "a-w", epf.cache])
        try:
            return ended(started(epf, *line, prefix=prefix))
        finally:
            subprocess.check_call(["chmod", "-R", "u+w", epf.cache])

    return run


@posix_only
def test_a_read_only_cache_gives_forecasts_and_refuses_imports(market, read_only, tmp_path):
    before = market.files()
    code, output, messages = read_only(market, *FORECAST, "-o", "-")
    assert code == 0
    assert "not left in the cache" in messages
    code, _, messages = read_only(market, "import", *three_tables(tmp_path))
    assert code == 1
    assert "Permission denied" in messages
    assert market.files() == before
    assert output == market(*FORECAST, "-o", "-").stdout_bytes


@posix_only
def test_half_an_import_is_never_read_where_it_cannot_be_completed(epf, read_only, tmp_path):
    copies = remains_of_kills(epf.cache, lambda: epf("import", *three_tables(tmp_path)))
    halfway = next(c for c in copies if (c / ".committed").exists() and (c / "markets/DE/values").exists())
    code, _, messages = read_only(Epf(halfway), "prepare")
    assert code == 1
    assert "was interrupted" in messages


@pytest.mark.parametrize(
    ("encoding", "line"),
    [("cp1252", ("import", "preț.csv")), ("ascii", (*FORECAST, "--report", "week.html"))],
)
def test_a_console_need_not_know_unicode(epf, tmp_path, encoding, line):
    epf = Epf(tmp_path / "Übersicht €")
    table = prices("2024-01-01", "2024-02-15").assign(north__temperature=3.0)
    table.to_csv(tmp_path / "preț.csv", index=False)
    env = {"PYTHONIOENCODING": encoding, "PYTHONWARNDEFAULTENCODING": "1"}
    env["PYTHONWARNINGS"] = "always::EncodingWarning"
    epf.add(table)
    code, output, messages = ended(started(epf, *line, env=env))
    assert code == 0
    assert output.decode(encoding).strip()
    assert "epf_cli" not in messages  # As it would be in a warning that a file's encoding was left open.
