"""Two weeks of mornings against the loopback services."""

import json

import numpy as np
import pandas as pd
import pytest

from epf_cli.market import clock
from epf_cli.operations import intake
from tests.loopback import Reply
from tests.loopback.entsoe import TOKEN
from tests.loopback.world import ZONE
from tests.operations.support import page_text, report
from tests.sources.services.support import berlin, day_of, serve
from tests.support import QUANTILES


class Desk:
    """Runs a morning, and checks all that must hold on every one."""

    def __init__(self, epf, move_to):
        self.epf, self.move_to, self.kept, self.issued = epf, move_to, {}, []

    def morning(self, moment, first_day, exit_code=0, *arguments, issued=None):
        self.move_to(moment)
        result = self.epf("run", "--quiet", *arguments, exit_code=exit_code)
        issued, page = berlin(issued or moment), page_text(self.epf)
        wall, first = issued.tz_convert(ZONE), pd.Timestamp(first_day)
        assert result.stdout == ""
        assert bool(result.stderr) == bool(exit_code)
        bid_for = max(first, pd.Timestamp(wall.date()) + pd.Timedelta(days=1))
        top = page[: page.index(f"{bid_for:%A} {bid_for.day} {bid_for:%B} Base")]
        assert f"Issued {wall:%a} {wall.day} {wall:%b %Y, %H:%M %Z}" in top
        assert f"{first:%a} {first.day} {first:%b} to " in top
        for line in result.stderr.splitlines():
            # A source that fails is a lesser matter, unless it leaves an input stale.
            warning = line.removeprefix("Warning: DE: ").partition(". ")[0]
            assert warning in page and (warning in top) == ("failed" not in warning)

        table = pd.read_parquet(self.epf.cache / f"markets/DE/forecasts/auto/{issued:%Y%m%dT%H%M}Z.parquet")
        week = pd.date_range(first, first + pd.Timedelta(days=7), freq="15min", tz=ZONE, inclusive="left")
        assert list(table["time"]) == list(week)
        assert (table["issued"] == issued).all()
        assert (np.diff(table[QUANTILES]) >= 0).all()
        base = table.loc[table["lead_day"] == (bid_for - first).days + 1, "mean"].mean()
        assert f"{base:.1f}" in page[len(top) :][:40]
        latest = report(self.epf, "latest.csv")
        assert pd.read_csv(latest)["forecast"].to_numpy() == pytest.approx(table["forecast"].to_numpy())
        dated = f"archive/{wall:%Y-%m-%d_%H%M_%Z}"
        assert report(self.epf, f"{dated}.csv").read_bytes() == latest.read_bytes()
        assert page_text(self.epf, f"{dated}.html") == page
        assert not report(self.epf, "FAILED.txt").exists()

        archived = self.archived()
        assert archived.items() >= self.kept.items()
        self.kept = archived
        self.issued.append(table)
        return page, result.stderr

    def archived(self):
        return self.epf.files("markets/DE/forecasts/*/*") | self.epf.files("reports/DE/archive/*")


def set_down(servers, down=True):
    for server in servers:
        server.trouble = lambda request: Reply(status=503) if down else None


def test_two_weeks_of_mornings(epf, services, move_to, monkeypatch):
    truth = serve(services, "2026-08-24", "2026-11-20").market["price"].copy()
    services.dwd.stations, services.dwd.runs_listed = services.dwd.stations[:1], 1
    desk = Desk(epf, move_to)

    page, _ = desk.morning("2026-10-19 11:30", "2026-10-20")
    assert "outlook" in desk.issued[-1]["basis"].iloc[0]
    assert "needs a key: ENTSOE_API_KEY" in page
    assert "no earlier live forecast" in page and "No forecast was issued" in page
    assert "Bundesnetzagentur | SMARD.de" in page and "Deutscher Wetterdienst" in page
    assert "Sun 25 Oct 25 hours" in page

    page, _ = desk.morning("2026-10-20 11:30", "2026-10-21")
    assert "Change since the forecast of 2026-10-19 11:30 CEST" in page
    assert "On 1 of the last 30 days" in page

    # An outage, in which the fallback has the prices.
    set_down([services.smard])
    page, errors = desk.morning("2026-10-21 11:30", "2026-10-22", 3)
    assert "smard failed" in errors and "prices of DE are stale" not in errors
    assert "price smard Wed 21 Oct 00:00 24 h behind" in page
    assert "price energy-charts Thu 22 Oct 00:00 up to date" in page
    set_down([services.smard], False)
    desk.morning("2026-10-22 11:30", "2026-10-23")

    # Late prices.
    for server in (services.smard, services.energy_charts):
        server.data.loc[day_of(truth, "2026-10-23"), "price"] = np.nan
    _, errors = desk.morning("2026-10-23 11:30", "2026-10-23", 3)
    assert "complete to 2026-10-22, and 1 day is overdue" in errors
    services.smard.data["price"] = services.energy_charts.data["price"] = truth

    # The clock change.
    desk.morning("2026-10-24 11:30", "2026-10-25")
    assert (desk.issued[-1]["lead_day"] == 1).sum() == 100
    page, _ = desk.morning("2026-10-25 11:30", "2026-10-26")
    assert "Price spike on Fri 23 Oct" not in page

    # A corrected day is news once.
    truth[berlin("2026-10-23 18:00") : berlin("2026-10-23 18:45")] = 900.0
    services.smard.data["price"] = truth
    page, _ = desk.morning("2026-10-26 11:30", "2026-10-27")
    assert "on Fri 23 Oct 2026, 18:00 to 19:00 The price was 900 EUR/MWh" in page
    page, _ = desk.morning("2026-10-27 11:30", "2026-10-28")
    assert "The price was 900" not in page

    # With a key, a run that starts early waits for EXAA, which this copy publishes at 11:00.
    with monkeypatch.context() as patch:
        patch.setenv("ENTSOE_API_KEY", TOKEN)
        patch.setattr(
            intake, "sleep", lambda _: move_to(f"{clock.local(clock.now() + clock.HOUR / 60, ZONE):%F %R}")
        )
        services.entsoe.data = services.smard.data[berlin("2026-10-10") :]
        wait = ("--wait-for", "exaa", "--until", "11:40")
        page, _ = desk.morning("2026-10-28 10:58", "2026-10-29", 0, *wait, issued="2026-10-28 11:00")
    assert "+exaa" in desk.issued[-1]["basis"].iloc[0] and "EXAA's prices" not in page

    # After the auction the forecast moves on a day. Then all services go down.
    desk.morning("2026-10-29 14:00", "2026-10-31")
    set_down(services)
    _, errors = desk.morning("2026-10-30 11:30", "2026-10-31", 3)
    assert all(f"{name} failed" in errors for name in ("smard", "dwd", "mosmix"))
    _, errors = desk.morning("2026-10-31 11:30", "2026-10-31", 3)
    assert "1 day is overdue" in errors
    set_down(services, False)
    page, _ = desk.morning("2026-11-01 11:30", "2026-11-02")

    # The record, worked out by hand: the last forecast of each lead that came before its day's auction.
    rows = pd.concat(table.assign(start=table["time"].min()) for table in desk.issued)
    auction = rows["time"].dt.tz_convert(ZONE).dt.tz_localize(None).dt.normalize() - pd.Timedelta(hours=11)
    rows = rows[(rows["issued"] < auction.dt.tz_localize(ZONE)) & (rows["time"] < berlin("2026-11-02"))]
    rows = rows.drop_duplicates(["time", "lead_day"], keep="last")
    mae = (rows["forecast"] - rows["time"].map(truth)).abs().mean()
    # The last hour of a week with the clock change lies 168 hours after one that was not yet known.
    back = pd.Timedelta(hours=168) * (1 + (rows["time"] - rows["start"] >= pd.Timedelta(hours=168)))
    naive = ((rows["time"] - back).map(truth) - rows["time"].map(truth)).abs().mean()
    assert f"On 13 of the last 30 days, as issued, auto was off by {mae:.1f} EUR/MWh" in page
    assert f"{mae / naive:.2f} times the error of naive" in page
    scores = {row["model"]: row["mae"] for row in epf.summary("evaluate", "--live")["overall"]}
    assert scores == pytest.approx({"auto": mae, "naive": naive})
    assert mae < naive

    # Prices that are over a week old give no forecast, and leave the last good page.
    set_down(services)
    move_to("2026-11-09 11:30")
    before = {name: report(epf, name).read_bytes() for name in ("latest.html", "latest.csv")}
    assert "too old to forecast from" in epf("run", "--quiet", exit_code=1).stderr
    assert {name: report(epf, name).read_bytes() for name in before} == before
    assert desk.archived() == desk.kept and len(desk.issued) == 14
    assert "The run of 2026-11-09 11:30 CET failed" in report(epf, "FAILED.txt").read_text("utf-8")
    status = json.loads(epf("status", "--json").stdout)
    assert status["last_run"]["exit_code"] == 1 and status["forecasts"] == 14
    assert {"Stale input: price, 8 days behind.", "The last run failed."} <= set(status["warnings"])
