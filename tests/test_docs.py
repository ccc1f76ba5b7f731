"""What the docs tell users to type works."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from epf_cli.cli.app import COMMANDS, app
from tests.operations.support import text_of
from tests.support import ROOT, SAMPLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def follow(page):
    """Does what a page says, in order, and returns what each command printed.

    A block that starts with a file's name in a comment is saved under that name.
    """
    printed = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language != "sh":
            Path(block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "python":
                runpy.run_path(*arguments)
            else:
                printed.append(run(arguments))
    return printed


def run(arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, (arguments, result.output)
    return result.stdout


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


def test_the_readmes_offline_commands_run(clone):
    lines = [
        line
        for block in code_blocks(PAGES[0], "sh")
        for line in block.splitlines()
        if "--cache trial" in line
    ]
    assert len(lines) >= 5
    for line in lines:
        run(shlex.split(line)[1:])


def test_the_dispatchers_and_the_traders_guides_run(clone):
    """They share a cache, as they would for a reader, so that the model is trained once."""
    *_, products, costs, _, _, day = follow(ROOT / "docs/guide-trader.md")
    assert "above" in products and "total" in costs and "wind" in day
    assert pd.read_parquet("week-paths.parquet")["path"].nunique() == 500

    _, bids, settled, after_outage, morning = follow(ROOT / "docs/guide-dispatcher.md")
    assert bids.splitlines()[1].startswith("On Fri 21 Nov, the bids") and "left open" not in settled
    assert "intraday, 18:00 to" in after_outage and "Dear hours" in morning
    unit = pd.read_csv("nomination.csv").query("asset == 'my-unit'").set_index("time")
    assert set(unit["output_mw"]["2025-11-21T18":]) == {0} and unit["open_mw"].max() == 400
    assert list(pd.read_excel("hand-in.xlsx", None, engine="openpyxl")) == ["curve", "blocks"]
    page = text_of(Path("trial/reports/DE/replay.html").read_text("utf-8"))
    assert "my-unit is taken to be off, for 6 h by then. That follows from the day before" in page
    assert "On 1 booked day" in page


def test_the_researchers_guide_runs(clone, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "ideas", raising=False)
    *_, scores, _, against_blind = follow(ROOT / "docs/guide-researcher.md")
    del sys.modules["ideas"]
    assert re.search(r"ideas:Mine +lear .* cannot tell", scores)
    assert re.search(r"ideas:Mine +naive .* ideas:Mine", scores)
    assert re.search(r"lear +\S*blind.* lear", against_blind), against_blind
    rows = pd.read_parquet("rows.parquet")
    mae = (rows["forecast"] - rows["actual"]).abs().groupby(rows["model"]).mean()
    assert mae["ideas:Mine"] < mae["naive"]
    assert (rows["q10"] < rows["q90"]).all()


def test_the_python_page_runs(clone):
    on_tables, with_a_cache, _online = code_blocks(ROOT / "docs/python.md", "python")
    exec(on_tables, names := {})
    assert (len(names["week"]), len(names["rows"])) == (168, 2 * 7 * 168)
    exec(with_a_cache, names := {})
    assert len(names["week"].table) == 7 * 96
    assert set(names["result"].table["model"]) == {"auto", "naive"}
    assert len(names["schedule"].table) == 7 * 96 and len(names["schedule"].runs)
    assert len(names["assessed"].scores["by_hour"]) == 2 * 24 and len(names["assessed"].tests) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_modules_that_a_page_points_to_exist(page):
    """The docs leave methods and thresholds to the code, and name the module instead."""
    held = [path.as_posix() for folder in ("epf_cli", "scripts") for path in (ROOT / folder).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py|epf_cli/[\w/]+/)`", page.read_text("utf-8")))
    for name in named - {"ideas.py", "make_input.py"}:
        assert any(f"/{name}" in path for path in held), name


def test_the_demo_tours_the_commands_and_leaves_the_users_cache_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("EPF_MARKET", "FR")
    result = CliRunner().invoke(app, ["demo", "--keep", str(tmp_path / "tour")], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert set(re.findall(r"^\$ epf (\S+)", result.stdout, re.MULTILINE)) == set(COMMANDS) - {"demo", "fetch"}
    assert "simulated" in result.stdout.splitlines()[0]
    assert "epf fetch --market DE" in result.stdout[-300:]
    assert [path.name for path in tmp_path.iterdir()] == ["tour"]
    assert "None of these numbers is real" in (tmp_path / "tour/morning.html").read_text("utf-8")
