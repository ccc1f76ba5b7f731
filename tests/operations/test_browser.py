"""The pages in headless Chromium."""

import json
import re
from itertools import pairwise

import pandas as pd
import pytest
import time_machine

from epf_cli.reports import plots
from epf_cli.reports.page import write_page
from epf_cli.reports.report import Chart, Report, Section, Sections, Table
from tests.loopback.server import Server
from tests.operations.browser import DESKTOP, PHONE
from tests.operations.support import NAIVE_RUN, configure, report
from tests.support import SAMPLE, Epf, prices

ZONE = "Europe/Berlin"
PLOT = "document.querySelector('.plot')"
TOOLTIP = "[...document.querySelectorAll('.hovertext tspan.line')].map(line => line.textContent)"


def at(text):
    return pd.Timestamp(text, tz=ZONE)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Two live mornings before the clocks go back, with quarter hours, a unit, and outdated weather."""
    epf = Epf(tmp_path_factory.mktemp("live") / "cache")
    market = pd.read_parquet(SAMPLE / "market.parquet")[["time", "price", "load", "gen_wind_onshore"]]
    market = market[market["time"] >= at("2025-09-10")]
    market.loc[market["time"].dt.floor("h") == at("2025-10-23 18:00"), "price"] = 480
    epf.add(
        prices("2025-04-01", "2025-04-30")
        .rename(columns={"price": "berlin__pressure"})
        .assign(berlin__pressure=lambda table: 900 + table["berlin__pressure"])
    )
    configure(epf, f"[run.units]\nDE = '{SAMPLE / 'unit.toml'}'\n[[alerts]]\nabove = 90")
    for day in ("2025-10-22", "2025-10-23"):
        known = market[market["time"] <= at(f"{day} 23:45")].copy()
        known.loc[known["time"] >= at(f"{day} 09:00"), ["load", "gen_wind_onshore"]] = None
        with time_machine.travel(at(f"{day} 11:30").timestamp()):
            for rows in (known["time"] < at("2025-10-01"), known["time"] >= at("2025-10-01")):
                epf.add(known[rows])
            closes = pd.date_range("2025-09-01", day, inclusive="left").strftime("%Y-%m-%d")
            wave = pd.Series(range(len(closes))) % 5 / 10
            epf.add(pd.DataFrame({"time": closes, "gas_price": 30 + wave, "co2_price": 70 + wave}))
            epf("run", "--no-fetch", "-o", epf.cache.parent / "week.parquet", exit_code=None)
    return epf


@pytest.fixture(scope="module")
def other_pages(live):
    folder = live.cache.parent
    with time_machine.travel(at("2025-10-23 11:45").timestamp()):
        for name, line in {
            "anomalies": ("detect-anomalies", "--from", "2025-10-15"),
            "day": ("explain", "--day", "2025-10-23"),
            "drivers": ("explain", folder / "week.parquet"),
            "backtest": ("evaluate", "--model", "naive", "--from", "2025-10-13", "--to", "2025-10-16"),
        }.items():
            live(*line, "--report", folder / f"{name}.html", exit_code=None)
    return folder


def forecast_of(epf):
    return pd.read_parquet(epf.cache.parent / "week.parquet")


def pixel(browser, time):
    """Where an instant lies on the first plot, which is scrolled into view."""
    return browser.run(
        f"""(() => {{
            const plot = {PLOT}, [from, to] = plot.layout.xaxis.range;
            plot.scrollIntoView();
            const box = plot.querySelector('.nsewdrag').getBoundingClientRect();
            const share = ({time.timestamp() / 3600} - from) / (to - from);
            return [box.x + box.width * share, box.y + box.height / 2];
        }})()"""
    )


def tooltip(browser, time):
    browser.mouse("mouseMoved", *pixel(browser, time))
    browser.settle()
    return browser.run(TOOLTIP)


def drag(browser, start, end):
    (left, y), (right, _) = pixel(browser, start), pixel(browser, end)
    browser.mouse("mouseMoved", left, y)
    browser.mouse("mousePressed", left, y, button="left", clickCount=1)
    browser.mouse("mouseMoved", right, y, button="left", buttons=1)
    browser.mouse("mouseReleased", right, y, button="left", clickCount=1)
    browser.settle()


def boxes(browser, selector):
    found = f"[...document.querySelectorAll('{selector}')]"
    return browser.run(f"{found}.map(one => one.getBoundingClientRect().toJSON())")


def tick_boxes(browser):
    """Each plot's labels along the bottom: their text, left edge and right edge."""
    return browser.run(
        """[...document.querySelectorAll('.plot')].map(plot => [...plot.querySelectorAll('.xtick text')].map(
            tick => [tick.textContent, tick.getBoundingClientRect().left, tick.getBoundingClientRect().right]
        ).sort((one, other) => one[1] - other[1]))"""
    )


def test_the_browser_would_show_an_error_and_a_request(browser, tmp_path):
    with Server() as server:
        (page := tmp_path / "bad.html").write_text(f'<img src="{server.url}/a.png"><script>oops()</script>')
        browser.open(page)
    assert any("oops" in error for error in browser.errors)
    assert browser.requests == {f"{server.url}/a.png"}


def test_a_full_page_opens_offline_without_errors_and_its_links_lead_somewhere(browser, live):
    browser.open(report(live))
    assert (browser.errors, browser.requests) == ([], set())
    assert browser.run("document.querySelectorAll('.plot .cartesianlayer').length") == 3
    targets = browser.run(
        """[...document.querySelectorAll('nav a[href^="#"]')]
            .map(a => document.querySelector(a.hash).innerText)"""
    )
    assert len(targets) == 8
    for words in ("Change since the forecast of 2025-10-22", "was off by", "Price spike on Thu 23 Oct"):
        assert any(words in text for text in targets)


def test_tooltips_give_the_tables_values_for_the_interval_under_the_pointer(browser, live):
    table = forecast_of(live).set_index("time")
    browser.open(report(live))
    # The last price, the first forecast, and the hour that the clock shows twice.
    for first, count in ((at("2025-10-23 23:00"), 8), (pd.Timestamp("2025-10-26 00:30Z"), 4)):
        starts = pd.date_range(first, periods=count, freq="15min").tz_convert(ZONE)
        browser.run(
            f"{PLOT}.show({first.timestamp() / 3600 - 1}, {first.timestamp() / 3600 + 3}).then(() => 0)"
        )
        for start, minute in zip(starts, [1, 14] * count, strict=False):
            heading, *lines = tooltip(browser, start + pd.Timedelta(minutes=minute))
            if start not in table.index:
                assert heading.startswith("Thu 23 Oct 2025, 23:") and [line.split()[0] for line in lines] == [
                    "price"
                ]
                continue
            row = table.loc[start]
            assert heading.startswith(f"{start:%a %d %b %Y, %H:%M} to ")
            assert heading.endswith(f" {start:%Z}") == (start.day == 26)
            assert lines == [
                f"forecast {row['forecast']:z.1f}",
                f"mean {row['mean']:z.1f}",
                f"80% band {row['q10']:z.1f} to {row['q90']:z.1f}",
            ]


def test_a_timeline_has_no_hour_that_spring_skips_and_no_value_in_a_gap(browser, tmp_path):
    times = pd.date_range(at("2025-03-30"), periods=6, freq="h").tz_convert("UTC")
    name = "</script><b>x"
    table = pd.DataFrame({"price": [1.0, 2, 3, None, 5, 6], name: [7.0, 8, None, None, None, None]}, times)
    chart = Chart("", lambda: plots.timeline(table, "EUR/MWh", ZONE))
    write_page(Report("", [chart], {}), tmp_path / "page.html", ZONE)
    browser.open(tmp_path / "page.html")
    assert [tooltip(browser, time + pd.Timedelta(minutes=55)) for time in times[1:4]] == [
        ["Sun 30 Mar 2025, 01:00 to 02:00", "price 2.0", f"{name} 8.0"],
        ["Sun 30 Mar 2025, 03:00 to 04:00", "price 3.0"],
        ["Sun 30 Mar 2025, 04:00 to 05:00", "no value"],
    ]
    assert not any(text.startswith("02:") for text, *_ in tick_boxes(browser)[0])


def test_a_zoomed_axis_shows_hours_and_rescales(browser, live):
    browser.open(report(live))
    assert not any(":" in text for text, *_ in tick_boxes(browser)[0])
    assert browser.run(f"{PLOT}.layout.yaxis.range[1]") > 480
    drag(browser, at("2025-10-25 00:00"), at("2025-10-25 18:00"))
    assert {"06:00", "12:00"} <= {text for text, *_ in tick_boxes(browser)[0]}
    highest = forecast_of(live).set_index("time")["2025-10-24 22:00Z":"2025-10-25 16:00Z"]
    assert (
        highest["forecast"].max()
        < browser.run(f"{PLOT}.layout.yaxis.range[1]")
        < 1.1 * highest["q95"].max() + 10
    )


def test_one_wide_band_does_not_flatten_the_week(browser, tmp_path):
    table = prices("2025-03-03", "2025-03-09").rename(columns={"price": "forecast"})
    table = table.assign(**dict.fromkeys(("q05", "q10", "q25", "q75", "q90", "q95"), table["forecast"]))
    table.loc[40:44, "q95"] = 3000
    past = prices("2025-03-01", "2025-03-02").set_index("time")["price"]
    write_page(
        Report("", [Chart("", lambda: plots.fan(table, past, "", ZONE))], {}), tmp_path / "page.html", ZONE
    )
    assert browser.open(tmp_path / "page.html").run(f"{PLOT}.layout.yaxis.range[1]") < 200


def test_an_input_that_the_forecast_did_without_is_named_after_the_bids(browser, live):
    browser.open(report(live), PHONE)
    assert boxes(browser, "#warnings")[0]["top"] > boxes(browser, ".card")[-1]["bottom"]
    assert "weather, 175 days behind" in browser.run("document.getElementById('warnings').innerText")
    assert "weather" in browser.run("document.querySelector('tr.late').innerText")


@pytest.mark.parametrize("name", ["cache/reports/DE/latest", "anomalies", "day", "drivers", "backtest"])
def test_a_page_fits_a_phone(browser, other_pages, name):
    browser.open(other_pages / f"{name}.html", PHONE)
    assert browser.errors == []
    assert browser.run("[innerWidth, document.documentElement.scrollWidth]") == [PHONE[0]] * 2
    assert max(box["right"] for box in boxes(browser, "td, th, p, h2, .main-svg")) <= PHONE[0]
    for labels in tick_boxes(browser):
        assert all(one[2] <= other[1] for one, other in pairwise(labels)), labels


def test_a_wide_table_keeps_all_its_figures_on_a_phone_and_its_columns_elsewhere(browser, tmp_path):
    rows = pd.DataFrame({f"column {number}": [1000.25 + number] for number in range(12)})
    write_page(Report("", [Table("", rows)], {}), tmp_path / "page.html", ZONE)
    assert max(box["right"] for box in boxes(browser.open(tmp_path / "page.html", PHONE), "td")) <= PHONE[0]
    assert len({box["top"] for box in boxes(browser.open(tmp_path / "page.html", DESKTOP), "td")}) == 1


def test_a_swipe_over_the_chart_scrolls_the_page_and_a_button_zooms(browser, live):
    browser.open(report(live), PHONE)
    x, y = pixel(browser, at("2025-10-25 12:00"))
    state = f"JSON.stringify([scrollY, {PLOT}.layout.xaxis.range])"
    scrolled, shown = json.loads(browser.run(state))
    browser.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
    for step in range(1, 5):
        browser.call(
            "Input.dispatchTouchEvent",
            type="touchMove",
            touchPoints=[{"x": x + 8 * step, "y": y - 30 * step}],
        )
    browser.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
    browser.settle()
    after = json.loads(browser.run(state))
    assert after[0] > scrolled + 50 and after[1] == shown
    browser.run("document.querySelector('[title=\"Zoom in\"]').click()")
    browser.settle()
    first, last = json.loads(browser.run(state))[1]
    assert last - first == pytest.approx((shown[1] - shown[0]) / 3)


def test_a_tap_after_a_zoom_keeps_the_range_and_reads_the_tapped_interval(browser, tmp_path):
    table = prices("2025-03-03", "2025-03-09").set_index("time")
    chart = Chart("", lambda: plots.timeline(table, "EUR/MWh", ZONE))
    write_page(Report("", [chart], {}), tmp_path / "page.html", ZONE)
    browser.open(tmp_path / "page.html", PHONE)
    (button,) = boxes(browser, '[title="Zoom in"]')
    for _ in range(2):
        browser.tap(button["x"] + 9, button["y"] + 9)
    zoomed = browser.run(f"{PLOT}.layout.xaxis.range")
    assert zoomed[1] - zoomed[0] == pytest.approx(168 / 9)
    for hour in (7, 16):
        start = at(f"2025-03-06 {hour}:00")
        browser.tap(*pixel(browser, start + pd.Timedelta(minutes=30)))
        assert browser.run(f"{PLOT}.layout.xaxis.range") == zoomed
        assert browser.run(TOOLTIP) == [
            f"Thu 6 Mar 2025, {hour:02}:00 to {hour + 1:02}:00",
            f"price {table.loc[start, 'price']:.1f}",
        ]


def test_a_folded_table_is_printed_and_a_link_unfolds_it(browser, tmp_path):
    parts = [
        Section(f"Part {number}", [Table("", pd.DataFrame({"MW": [f"figure {number}"]}))], f"part-{number}")
        for number in range(6)
    ]
    index = Table("", pd.DataFrame({"part": ["last"]}), anchor="list", links=["#part-5"])
    write_page(Report("", [index, Sections(parts, "part", "list")], {}), tmp_path / "page.html", ZONE)
    assert "figure 5" in browser.open(tmp_path / "page.html").printed_text()
    assert "figure 5" not in browser.run("document.body.innerText")
    browser.run("document.querySelector('td a').click()")
    assert "figure 5" in browser.run("document.body.innerText")
    assert browser.run("document.querySelector('#part-5 a').hash") == "#list"


def test_a_list_of_events_leads_to_each_ones_chart_and_explanation(browser, other_pages):
    browser.open(other_pages / "anomalies.html")
    account = "document.querySelector(document.querySelector('td a').hash)"
    text = browser.run(f"{account}.innerText")
    assert "Price spike on Thu 23 Oct 2025" in text and text.count("The price was 480") == 1
    assert browser.run(f"{account}.querySelectorAll('.plot').length") == 2
    back = browser.run(f"document.querySelector({account}.querySelector('nav a').hash).innerText")
    assert back.startswith("Events, worst first")


def test_an_overview_leads_to_each_markets_page_and_back(browser, market):
    Epf(market.cache, "FR").add(prices("2026-09-20", "2026-10-24", seed=1))
    summary = Epf(market.cache, "DE,FR,PL").summary(*NAIVE_RUN, exit_code=1)
    overview = market.cache / "reports/index.html"
    browser.open(overview, PHONE)
    assert (browser.errors, browser.run("document.documentElement.scrollWidth")) == ([], PHONE[0])
    text = " ".join(browser.run("document.body.innerText").split())
    assert "PL has no forecast" in text and "stale or doubted in FR" in text
    assert f"DE {summary['markets'][0]['days'][0]['base']:.1f}" in text
    pages = [report(Epf(market.cache, name)) for name in ("DE", "FR")]
    assert browser.run("[...document.querySelectorAll('td a')].map(a => a.href)") == [
        page.as_uri() for page in pages
    ]
    assert browser.open(pages[1]).run("document.querySelector('nav a').href") == overview.as_uri()


def test_an_old_page_says_so_and_a_dated_one_finds_its_script(browser, market):
    market(*NAIVE_RUN)
    browser.open(report(market, "archive/2026-10-27_1130_CET.html"))
    assert (browser.errors, browser.requests) == ([], set())
    assert browser.run("document.querySelectorAll('.plot .cartesianlayer').length") == 1
    assert re.search(
        r"This is not today's page. It was issued \d+ days ago", browser.run("document.body.innerText")
    )
    browser.run("Date.now = () => Date.parse('2026-10-27T20:00Z'); checkAge()")
    assert "not today's page" not in browser.run("document.body.innerText")
