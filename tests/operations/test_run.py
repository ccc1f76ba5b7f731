import errno
import json
import os
import re
import subprocess
import sys
from ast import literal_eval
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from epf_cli.operations import alerts, intake, journal, run
from tests.faults.support import before_each_change
from tests.loopback.entsoe import TOKEN
from tests.operations.support import NAIVE_RUN, configure, page_text, report
from tests.sources.services.support import berlin
from tests.support import ROOT, Epf, prices

UNIT = """name = "Block <b>7"
capacity_mw = 100
min_load_mw = 40
marginal_cost = 80
start_cost = 500
min_up_hours = 2
min_down_hours = 2
"""


def python(code):
    return f'"{sys.executable}" -c "{code}"'


def test_a_run_writes_the_same_forecast_as_the_forecast_command(market):
    table = market.table(*NAIVE_RUN, "--report", "copy.html")
    pd.testing.assert_frame_equal(table, market.table("forecast", "--model", "naive"))
    assert "Issued Tue 27 Oct" in Path("copy.html").read_text("utf-8")


def test_a_run_uses_saved_settings(market):
    untuned = market.table("forecast", "--days", "1")
    tuned = "chosen_on_prices_before = 2026-10-01T00:00:00Z\nsettings = { strictness = 50.0 }"
    configure(market, f"[tuned.DE.auto]\n{tuned}")
    table = market.table("run", "--no-fetch", "--days", "1")
    pd.testing.assert_frame_equal(table, market.table("forecast", "--days", "1"))
    assert not table.equals(untuned) and "by auto as tuned" in page_text(market)
    backtest = market.summary("evaluate", "--from", "2026-10-27", "--days", "1", "--model", "auto")
    assert backtest["tuned"]["auto"]["forecasts"] == 1


def test_the_days_are_those_of_the_table(market):
    summary = market.summary(*NAIVE_RUN)
    table = pd.read_csv(report(market, "latest.csv")).query("lead_day == 2")
    hours, day = table.groupby(table["time"].str[11:13])["forecast"].mean(), summary["days"][1]
    means = table.groupby(table["time"].str[11:13])["mean"].mean()
    assert [day["base"], day["peak"]] == pytest.approx([means.mean(), means["08":"19"].mean()])
    assert (
        f"Thu 29 Oct {day['base']:.1f} {day['base_q10']:z.0f} to {day['base_q90']:z.0f} {day['peak']:.1f} "
        f"{hours.min():.0f} at {hours.idxmin()}:00 {hours.max():.0f} at {hours.idxmax()}:00 "
    ) in page_text(market)


def test_the_hour_that_autumn_repeats_is_named_with_its_zone(epf, move_to):
    move_to("2026-10-24 11:30")
    table = prices("2026-09-20", "2026-10-24")
    table.loc[table["time"] == berlin("2026-10-18 03:00"), "price"] = -50
    epf.add(table)
    days = epf.summary(*NAIVE_RUN)["days"]
    assert "-50 at 02:00 CET" in page_text(epf)
    assert [day["chance_negative"] > 0.99 for day in days] == [True] + [False] * 6


def test_one_markets_failure_leaves_the_others_their_pages(market):
    Epf(market.cache, "FR").add(prices("2026-09-20", "2026-10-27", seed=1))
    several = ("--market", "nl,fr", "-o", "all.csv", "--report", "page.html")
    summary = market.summary(*NAIVE_RUN, *several, exit_code=1)
    assert [(one["market"], "error" in one) for one in summary["markets"]] == [
        ("DE", False),
        ("FR", False),
        ("NL", True),
    ]
    assert list(pd.read_csv("all.csv")["market"].unique()) == ["DE", "FR"]
    assert sorted(path.name for path in Path().glob("*.html")) == ["page-DE.html", "page-FR.html"]


def test_settings_choose_the_folder_the_formats_and_a_note(market):
    configure(
        market, 'csv_style = "de"\n[run]\nfolder = "../desk"\ntables = ["xlsx", "csv"]\nnote = "<i>Ours"'
    )
    market(*NAIVE_RUN)
    workbook = pd.read_excel("desk/DE/latest.xlsx", engine="openpyxl")
    assert len(workbook) == len(pd.read_csv("desk/DE/latest.csv", sep=";")) == 672
    assert "&lt;i&gt;Ours" in Path("desk/DE/latest.html").read_text("utf-8")


def test_a_table_that_excel_holds_open_is_named_and_the_dated_one_is_written(market, move_to, monkeypatch):
    market(*NAIVE_RUN)
    move_to("2026-10-27 12:00")
    replace = Path.replace

    def as_on_windows(self, target):
        if Path(target).name in ("latest.csv", "mine.csv"):
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    errors = market(*NAIVE_RUN, "-o", "mine.csv", exit_code=3).stderr
    assert "latest.csv was not updated" in errors and "mine.csv was not written" in errors
    assert "latest.csv was not updated" in page_text(market)
    assert len(pd.read_csv(report(market, "archive/2026-10-27_1200_CET.csv"))) == 672
    assert not list(market.cache.rglob("*.part"))


def test_a_step_that_breaks_costs_only_its_part_of_the_page(market, monkeypatch):
    monkeypatch.setattr(run, "detect", lambda *_, **__: 1 / 0)
    errors = market(*NAIVE_RUN, exit_code=3).stderr
    assert "not checked for anomalies" in errors and "Traceback" not in errors
    assert "not checked for anomalies" in page_text(market) and "Nothing new" not in page_text(market)
    assert "Traceback" in (market.cache / "markets/DE/run.log").read_text("utf-8")


def test_a_failure_is_flagged_until_a_run_succeeds(market, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(run.from_cache, "issue", lambda *_: 1 / 0)
        assert "a fault in epf" in market(*NAIVE_RUN, exit_code=1).stderr
    assert report(market, "FAILED.txt").exists()
    market(*NAIVE_RUN)
    assert not report(market, "FAILED.txt").exists()


def test_a_replay_sees_nothing_later_and_leaves_the_live_files_alone(market):
    configure(market, "[[alerts]]\nabove = 0")
    replay = (*NAIVE_RUN, "--issued", "2026-10-20T11:30", "--on-alert", python("open('told', 'w')"))
    market(*replay)
    page = page_text(market, "replay.html")
    assert "Replay as of Tue 20 Oct" in page and "price import Wed 21 Oct 00:00 up to date" in page
    market.add(
        prices("2026-10-21", "2026-10-27", seed=5).assign(price=lambda table: table["price"] * 9), "--replace"
    )
    market(*replay)
    assert page_text(market, "replay.html") == page
    assert sorted(path.name for path in report(market).parent.iterdir()) == [
        "replay.csv",
        "replay.html",
        "replay.prices.json",
    ]
    status = market.summary("status")
    assert (status["forecasts"], status["last_run"], Path("told").exists()) == (0, None, False)


def test_alerts_fire_by_level_chance_length_lead_and_market(market):
    # Weekdays then cost 155 to 205, and weekends 35 to 85.
    table = prices("2026-09-20", "2026-10-27")
    weekday = table["time"].dt.tz_convert("Europe/Berlin").dt.day_of_week < 5
    market.add(table.assign(price=table["price"] + 100 * weekday), "--replace")
    configure(
        market,
        """alerts = [
            {name = "dear", above = 180, chance = 0.6},
            {name = "soon", above = 180, days = 1},
            {name = "cheap", below = 55, hours = 4},
            {name = "long", below = 55, hours = 20},
            {name = "never", above = 500, chance = 0.01},
            {name = "elsewhere", above = 0, markets = ["fr"]},
        ]""",
    )
    days = {}
    for alert in market.summary(*NAIVE_RUN)["alerts"]:
        days.setdefault(alert["name"], []).append(int(alert["day"][-2:]))
    assert days == {"dear": [28, 29, 30, 2, 3], "soon": [28], "cheap": [31, 1]}
    assert "Alert. cheap: prices below 55 EUR/MWh for 4 h or more on Sat 31 Oct (" in page_text(market)


def test_the_command_hears_of_an_alert_once_a_day(market, move_to):
    configure(market, '[[alerts]]\nname = "$(exit 1) ü"\nabove = 50\ndays = 2')
    listen = ("--on-alert", python("import sys; open('told', 'a').write(repr(sys.stdin.read()) + chr(10))"))
    for moment in ("2026-10-27 11:30", "2026-10-27 12:30", "2026-10-28 11:30"):
        move_to(moment)
        market.add(prices(moment[:10], moment[:10]))
        market(*NAIVE_RUN, *listen)
    told = [json.loads(literal_eval(line)) for line in Path("told").read_text().splitlines()]
    assert [[alert["day"] for alert in one["alerts"]] for one in told] == [
        ["2026-10-28", "2026-10-29"],
        ["2026-10-29", "2026-10-30"],
    ]
    assert told[0]["alerts"][0]["name"] == "$(exit 1) ü" and Path(told[0]["page"]) == report(market)


def test_a_command_that_fails_or_hangs_is_named_and_tried_again(market, monkeypatch):
    configure(market, "[[alerts]]\nabove = 50")
    errors = market(*NAIVE_RUN, "--on-alert", python("exit('no mail')"), exit_code=3).stderr
    assert "exit code 1. no mail" in errors
    monkeypatch.setattr(alerts, "COMMAND_SECONDS", 0.1)
    errors = market(*NAIVE_RUN, "--on-alert", python("import time; time.sleep(3)"), exit_code=3).stderr
    assert "did not end within" in errors


def test_a_unit_appears_on_the_page_and_a_faulty_one_is_named(market):
    configure(market, '[run.units]\nde-lu = "unit.toml"')
    assert "unit.toml has no schedule" in market(*NAIVE_RUN, exit_code=3).stderr
    (market.cache / "unit.toml").write_text(UNIT)
    margin = market.summary(*NAIVE_RUN)["schedule"]["expected_margin"]
    assert margin > 0
    assert "Block <b>7 should run" in page_text(market) and f"margin of {margin:,.0f} EUR" in page_text(
        market
    )


def test_a_wait_for_exaa_ends_at_the_deadline_and_needs_a_key(market, services, move_to, monkeypatch):
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        move_to(f"2026-10-27 11:{30 + len(slept)}")

    monkeypatch.setattr(intake, "sleep", sleep)
    wait = ("run", "--model", "naive", "--source", "smard", "--wait-for", "exaa", "--until", "11:32")
    market(*wait)
    assert not slept and "needs a key" in page_text(market)
    monkeypatch.setenv("ENTSOE_API_KEY", TOKEN)
    del services.entsoe.data["price_exaa"]
    assert "EXAA's prices for 2026-10-28 are missing" in market(*wait, exit_code=3).stderr
    assert slept == [60, 60] and "2026, 11:32 CET" in page_text(market)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--market", "XX"], "", "Unknown market"),
        (["--model", "nope"], "", "nope"),
        ([], "[run]\nmodel = 'ideas:Mine'", "a file may not load"),
        (["--source", "smart"], "", "Did you mean smard?"),
        (["--source", "entsoe"], "", "ENTSOE_API_KEY"),
        (["--source", "smard", "--market", "RO"], "", "smard has nothing for RO"),
        (["--until", "11:40"], "", "Add --wait-for exaa"),
        (["--wait-for", "exaa", "--until", "noon"], "", "--until 'noon' is not a time"),
        (["--issued", "2026-10-20"], "", "no time of day"),
        ([], "[[alerts]]\nchance = 0.5", "give either above or below"),
        ([], "[[alerts]]\nabove = 100\nchance = 30", "alerts.0.chance"),
        ([], "[[alerts]]\nabove = 100\nmarkets = ['Germany']", "Unknown market 'Germany'"),
        ([], "[[alerts]]\nabove = 100\ncommand = 'mail'", "command: unknown key"),
    ],
)
def test_bad_input_is_refused_before_anything_is_done(market, services, arguments, settings, message):
    configure(market, settings)
    assert message in market.refusal("run", *arguments)
    assert not any(server.requests for server in services)


def test_a_refused_run_leaves_no_bids_of_an_earlier_auction(market, move_to):
    configure(market, '[run.units]\nDE = "unit.toml"')
    (market.cache / "unit.toml").write_text(UNIT)
    market(*NAIVE_RUN)
    handed_in = [report(market, name) for name in ("latest.bids.csv", "latest.hand-in.xlsx")]
    market("run", "--model", "nope", exit_code=2)
    assert all(path.exists() for path in handed_in)
    move_to("2026-10-28 11:00")
    market("run", "--model", "nope", exit_code=2)
    assert not any(path.exists() for path in handed_in)


def test_settings_choose_a_combination_and_the_page_says_what_the_vendor_adds(market):
    vendor = prices("2026-10-28", "2026-11-03", seed=3).rename(columns={"price": "forecast"})
    vendor.assign(issued="2026-10-27T08:00Z").to_csv("acme.csv", index=False)
    market("import", "acme.csv", "--vendor", "acme")
    configure(market, '[run]\nmodel = "naive+acme"')
    assert "acme" in market.summary("run", "--no-fetch")["combination"]["weights"]
    assert re.search(r"by naive\+acme,.* acme has (a|no) weight", page_text(market))


def test_a_mistyped_cache_is_refused_and_not_created(epf):
    assert "no prices for DE" in epf.refusal(*NAIVE_RUN)
    assert not epf.cache.exists()


def test_the_log_is_bounded_and_a_damaged_journal_is_replaced(market, monkeypatch):
    monkeypatch.setattr(journal, "LOG_BYTES", 100)
    (market.cache / "markets/DE/run.json").write_bytes(b"\xff{")
    market(*NAIVE_RUN)
    sizes = [path.stat().st_size for path in market.cache.glob("markets/DE/run.log*")]
    assert len(sizes) == 2 and max(sizes) <= 100
    assert market.summary("status")["last_run"]["exit_code"] == 0


def test_a_run_does_not_overtake_another(market, monkeypatch):
    monkeypatch.setattr(journal, "LOCK_WAIT_SECONDS", 0)
    with FileLock(market.cache / "markets/DE/run.lock"):
        assert "Another epf run of DE" in market(*NAIVE_RUN, exit_code=1).stderr
    assert not report(market).exists()


def test_two_runs_at_once_in_a_bare_environment_are_silent(epf):
    # The processes read the real clock, by which tomorrow's prices can exist only from noon on.
    now = pd.Timestamp.now("Europe/Berlin")
    last_day = now.date() + pd.Timedelta(days=int(now.hour >= 12))
    epf.add(prices(last_day - pd.Timedelta(days=40), last_day))
    bare = {name: os.environ[name] for name in ("SYSTEMROOT", "USERPROFILE") if name in os.environ}
    line = [sys.executable, "-m", "epf_cli", *NAIVE_RUN, "--quiet", "--cache", epf.cache]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    runs = [subprocess.Popen(line, env=bare | {"PYTHONPATH": str(ROOT)}, **pipes) for _ in range(2)]
    assert [(one.communicate()[0], one.returncode) for one in runs] == [(b"", 0)] * 2
    log = (epf.cache / "markets/DE/run.log").read_text("utf-8")
    assert [line.split()[2] for line in log.splitlines()] == ["Started.", "Forecast", "Ended"] * 2
    assert "Made with epf" in page_text(epf)


def test_a_read_only_cache_still_gives_a_page_in_another_folder(market, tmp_path):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with before_each_change(market.cache, refuse):
        result = market(*NAIVE_RUN, "--folder", tmp_path / "out", exit_code=3)
    assert "was not archived" in result.stderr
    assert "Traceback" not in result.stderr
    assert (tmp_path / "out/DE/latest.html").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_log_that_cannot_be_written_prints_nothing(market):
    (market.cache / "markets/DE/run.log").symlink_to("/dev/full")
    assert market(*NAIVE_RUN, "--quiet").output == ""


def test_escape_codes_in_a_name_do_not_reach_the_terminal(market):
    name = "red\x1b[31m\x9b.csv"
    prices("2026-10-01", "2026-10-01").to_csv(name, index=False)
    output = market("import", name).output + market("history").output + market.refusal("import", f"no {name}")
    assert output.count("red\\x1b[31m\\x9b.csv") == 3


def test_settings_that_are_nested_too_deeply_are_refused(market):
    configure(market, "alerts = " + "[" * 5000)
    assert "nested too deeply" in market.refusal(*NAIVE_RUN)


def test_an_xlsx_is_a_workbook_that_can_be_passed_on(market):
    market(*NAIVE_RUN, "-o", "week.xlsx")
    sheets = pd.read_excel("week.xlsx", sheet_name=None, engine="openpyxl")
    assert list(sheets) == ["intervals", "days", "products", "about"]
    assert sheets["days"]["base"][0] == pytest.approx(sheets["intervals"]["mean"][:96].mean(), abs=0.01)


def test_markets_on_several_cores_give_what_they_give_on_one(market):
    Epf(market.cache, "FR").add(prices("2026-09-20", "2026-10-27", seed=1))
    line = (*NAIVE_RUN, "--market", "NL,FR", "--issued", "2026-10-20T11:30")
    one, two = (market(*line, "--jobs", jobs, "-o", f"{jobs}.csv", exit_code=1) for jobs in (1, 2))
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr)
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()
    assert list(pd.read_csv("2.csv")["market"].unique()) == ["DE", "FR"]
