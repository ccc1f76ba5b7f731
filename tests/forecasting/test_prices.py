"""`epf prices`, against the imported prices and the table of `epf forecast`."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
import time_machine
import yaml
from jinja2 import Template

from epf_cli.models.naive import Naive
from tests.support import ROOT, prices

ZONE = "Europe/Berlin"
NAIVE = ("--model", "naive")
AUTUMN = prices("2024-09-15", "2024-11-02")
SPRING = prices("2026-02-15", "2026-04-02", 15)
SWITCH = pd.concat([prices("2025-08-20", "2025-09-30"), prices("2025-10-01", "2025-10-05", 15)])


@pytest.fixture(autouse=True)
def _short_calibration(monkeypatch):
    monkeypatch.setattr(Naive, "calibration_days", 21)


def check(epf, held, issued, known_until, exit_code=0):
    """The series is the held prices until a midnight and then the forecast, from the interval under way."""
    series = epf.table("prices", *NAIVE, "--issued", issued, exit_code=exit_code)
    ahead = epf.table("forecast", *NAIVE, "--issued", issued, exit_code=exit_code)
    paid = held[held["time"] < pd.Timestamp(known_until, tz=ZONE)]
    paid = paid.assign(mean=paid["price"], q10=paid["price"], q90=paid["price"], known=True)
    rows = pd.concat([paid, ahead.assign(known=False)]).rename(columns={"time": "start", "mean": "value"})
    last_end = ahead["time"].iloc[-1] + ahead["time"].diff().iloc[-1]
    rows["end"] = rows["start"].shift(-1, fill_value=last_end)
    rows = rows[rows["end"] > pd.Timestamp(issued)].reset_index(drop=True)
    pd.testing.assert_frame_equal(series, rows[["start", "end", "value", "known", "q10", "q90"]])


@pytest.mark.parametrize(
    ("held", "moments"),
    [
        (
            AUTUMN,
            {
                "2024-10-26T00:00+02:00": "2024-10-27",
                "2024-10-26T12:59+02:00": "2024-10-27",
                "2024-10-26T13:00+02:00": "2024-10-28",
                "2024-10-27T02:30+02:00": "2024-10-28",
                "2024-10-27T02:30+01:00": "2024-10-28",
                "2024-10-27T23:59+01:00": "2024-10-29",
            },
        ),
        (SPRING, {"2026-03-28T11:37+01:00": "2026-03-29", "2026-03-29T01:59+01:00": "2026-03-30"}),
        (
            SWITCH,
            {
                "2025-09-29T11:30+02:00": "2025-09-30",
                "2025-09-30T11:30+02:00": "2025-10-01",
                "2025-09-30T23:50+02:00": "2025-10-02",
                "2025-10-01T00:20+02:00": "2025-10-02",
            },
        ),
    ],
    ids=["autumn", "spring", "quarter hours begin"],
)
def test_known_prices_give_way_to_the_forecast_without_a_gap(epf, held, moments):
    for _, part in held.groupby(held["time"] >= "2025-09-30T22:00Z"):
        epf.add(part)
    for issued, known_until in moments.items():
        check(epf, held, issued, known_until)


def test_overdue_prices_are_forecast_from_now_on(epf):
    epf.add(AUTUMN)
    check(epf, AUTUMN, "2024-11-02T14:00+01:00", "2024-11-03", exit_code=3)
    check(epf, AUTUMN, "2024-11-04T09:10+01:00", "2024-11-03", exit_code=3)


def test_a_hole_in_the_known_prices_is_filled_and_named(epf):
    epf.add(AUTUMN[AUTUMN["time"] != "2024-10-22T16:00Z"])
    line = ("prices", *NAIVE, "--issued", "2024-10-22T14:00")
    assert "the first at 2024-10-22 18:00" in epf(*line, "-o", "s.parquet", exit_code=3).stderr
    series = pd.read_parquet("s.parquet").set_index("start")
    assert list(series["known"][:6]) == [True] * 4 + [False, True]
    assert series["value"]["2024-10-22T16:00Z"] == series["value"]["2024-10-24T16:00Z"]


def test_the_json_serves_evcc_and_the_recipe_for_home_assistant(epf):
    """evcc wants a list of start, end and value, with RFC 3339 times and a price per kWh."""
    epf.add(AUTUMN[AUTUMN["time"] < "2024-10-27T23:00Z"])
    with time_machine.travel(datetime(2024, 10, 26, 12, 10, tzinfo=UTC)):
        epf("prices", *NAIVE, "--unit", "kwh", "-o", "prices.json", "--report", "page.html")
    rates = json.loads(Path("prices.json").read_text("utf-8"))
    paid = AUTUMN[AUTUMN["time"] >= "2024-10-26T12:00Z"]["price"][:35]
    assert [rate["value"] for rate in rates if rate["known"] is True] == pytest.approx(list(paid / 1000))
    for rate in rates:
        assert isinstance(rate["value"], float)
        assert all(re.fullmatch(r"[\d-]{10}T[\d:]{8}\+0[12]:00", rate[key]) for key in ("start", "end"))
    recipe = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/prices.md").read_text("utf-8"), re.DOTALL)[1]
    template = Template(yaml.safe_load(recipe)["command_line"][0]["sensor"]["value_template"])
    now = datetime(2024, 10, 27, 1, tzinfo=UTC)  # The second 02:00 of that night.
    shown = template.render(value_json=rates, now=lambda: now, as_datetime=datetime.fromisoformat)
    assert float(shown) == pytest.approx(AUTUMN.set_index("time")["price"][now] / 1000)


def test_the_cheapest_window_is_the_best_of_all_windows(epf):
    for _, part in SWITCH.groupby(SWITCH["time"] >= "2025-09-30T22:00Z"):
        epf.add(part)
    line = ("prices", *NAIVE, "--issued", "2025-09-30T20:30")
    minutes = epf.table(*line).set_index("start")["value"].resample("15min").ffill()
    for hours, by, last_end in [
        (3, None, None),
        (4.5, "01:15", "10-01T01:15"),
        (0.25, "2025-09-30T23:00", "09-30T23:00"),
    ]:
        found = epf.summary(*line, "--cheapest", hours, *(["--by", by] if by else []))["cheapest"]
        allowed = minutes[minutes.index < pd.Timestamp(f"2025-{last_end}", tz=ZONE)] if by else minutes
        count = int(4 * hours)
        value, start = min(
            (allowed[i : i + count].mean(), allowed.index[i]) for i in range(len(allowed) - count + 1)
        )
        assert found["value"] == pytest.approx(value)
        assert (pd.Timestamp(found["start"]), pd.Timestamp(found["end"])) == (
            start,
            start + pd.Timedelta(hours=hours),
        )
    for arguments, words in [
        (["--by", "07:00"], "Add --cheapest"),
        (["--cheapest", "nan"], "whole quarters"),
        (["--cheapest", "0.1"], "whole quarters"),
        (["--cheapest", "999"], "until the forecast ends"),
        (["--cheapest", "3", "--by", "22:00"], "the 2 hours that are left until --by"),
        (["--cheapest", "3", "--by", "2025-09-01T07:00"], "the 0 hours"),
        (["--cheapest", "3", "--by", "7"], "not a time of day"),
    ]:
        assert words in epf.refusal(*line, *arguments)
