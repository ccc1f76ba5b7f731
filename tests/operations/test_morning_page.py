"""The morning page as a dispatcher acts on it, in headless Chromium and against the run's own files."""

import re
import shutil

import pandas as pd
import pytest
import time_machine

from tests.operations.browser import DESKTOP, PHONE
from tests.operations.support import NAIVE_RUN, configure, page_text, report
from tests.support import SAMPLE, Epf, prices

ZONE = "Europe/Berlin"
ASSETS = {"Example CCGT": "unit.toml", "Example battery": "battery.toml", "Example CHP": "chp.toml"}


def at(text):
    return pd.Timestamp(text, tz=ZONE)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The folder of reports before the results, after them, and on a next morning with an unknown state."""
    folder = tmp_path_factory.mktemp("desk")
    epf, market = Epf(folder / "cache"), pd.read_parquet(SAMPLE / "market.parquet")[["time", "price"]]
    for name in ASSETS.values():
        shutil.copy(SAMPLE / name, folder)

    def run(name, moment, first, end, exit_code):
        with time_machine.travel(at(moment).timestamp()):
            if len(new := market[market["time"].between(at(first), at(end), inclusive="left")]):
                epf.add(new)
            line = (*NAIVE_RUN, "--days", "2")
            summaries[name] = epf.summary(*line, exit_code=exit_code)
        shutil.copytree(report(epf).parent, folder / name)

    summaries = {}
    with time_machine.travel(at("2025-11-10 11:00").timestamp()):
        epf.add(pd.DataFrame({"time": ["2025-11-07"], "gas_price": [30], "co2_price": [70]}))
    configure(epf, f"[run]\nunits = {[f'../{name}' for name in ASSETS.values()]}")
    run("before", "2025-11-10 11:30", "2025-10-01", "2025-11-11", 0)
    with (folder / "unit.toml").open("a") as file:
        file.write("[[limits]]\ntime = 2025-11-11T18:00:00\nuntil = 2025-11-11T19:00:00\nmax_mw = 0\n")
    run("after", "2025-11-10 13:10", "2025-11-11", "2025-11-12", 0)
    with (folder / "chp.toml").open("a") as file:
        file.write("[state]\ntime = 2025-11-01\n")
    run("unknown", "2025-11-11 11:30", "2025-11-12", "2025-11-12", 3)
    return folder, summaries


def opened(browser, desk, name, size=DESKTOP):
    browser.open(desk[0] / name / "latest.html", size)
    # The page is old by the browser's clock, which on the morning itself it is not.
    browser.run("document.getElementById('old').remove()")
    return browser


def table_of(desk, name, file):
    table = pd.read_csv(desk[0] / name / file)
    return table.assign(time=pd.to_datetime(table["time"], utc=True).dt.tz_convert(ZONE))


def first_screen(browser):
    """The class and the text of each banner, set of tiles and card that is wholly in view, from the top."""
    found = browser.run(
        """[...document.querySelectorAll('.unsafe, .tiles, .card, #warnings')].map(one => [
            one.getBoundingClientRect().bottom,
            one.matches('.unsafe') ? 'unsafe' : one.classList[0] ?? one.id,
            one.innerText,
        ])"""
    )
    height = browser.run("innerHeight")
    return [(kind, " ".join(text.split())) for bottom, kind, text in sorted(found) if bottom <= height]


def quarters(spans):
    """The starts of the quarter hours in a text such as "06:00 to 06:30, 07:00 to 07:15"."""
    every = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 24 * 60 + 1, 15)]
    pairs = re.findall(r"(\d\d:\d\d) to (\d\d:\d\d)", spans)
    return [start for first, end in pairs for start in every[every.index(first) : every.index(end)]]


def starts(rows):
    return list(rows["time"].dt.strftime("%H:%M"))


def numbers(text):
    return [float(one.replace(",", "")) for one in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_first_screen_has_what_is_unsafe_then_the_prices_then_each_assets_offer(browser, desk, size):
    screen = first_screen(opened(browser, desk, "unknown", size))
    assert [kind for kind, _ in screen][:5] == ["unsafe", "tiles", "card", "card", "card"]
    unsafe, tiles, *cards = (text for _, text in screen[:5])
    assert "The state of Example CHP is unknown. In its file, give [state] with time = 2025-11-12" in unsafe
    assert f"Base {table_of(desk, 'unknown', 'latest.csv')['mean'].head(96).mean():.1f}" in tiles
    for card, asset in zip(cards[:2], desk[1]["unknown"]["schedule"]["assets"], strict=False):
        assert card.startswith(f"{asset['unit']} {asset['tomorrow']['expected_margin']:,.0f} EUR on Wed ")
    assert cards[2].startswith("Example CHP No bids")
    assert (browser.errors, browser.run("document.documentElement.scrollWidth <= innerWidth")) == ([], True)


def test_an_offer_on_the_first_screen_covers_just_the_files_orders(browser, desk):
    cards = [text for kind, text in first_screen(opened(browser, desk, "before", PHONE)) if kind == "card"]
    bids = table_of(desk, "before", "latest.bids.csv")
    for card, name in zip(cards, ASSETS, strict=True):
        for verb, side in (("Offers", 1), ("Bids to buy", -1)):
            rows = bids[(bids["asset"] == name) & (side * bids["quantity_mw"] > 0)]
            said = re.search(rf"{verb} up to ([\d.]+) MW (.*?): (.*?)\)\.", card)
            assert bool(said) == bool(len(rows))
            if said:
                assert float(said[1]) == rows["quantity_mw"].abs().max()
                limits = set(rows["limit_price"]) - {-500, 4000}
                assert numbers(said[2]) == (sorted({min(limits), max(limits)}) if limits else [])
                hours = quarters(said[3])
                assert set(starts(rows)) <= set(hours)
                assert (hours[0], hours[-1]) == (min(starts(rows)), max(starts(rows)))


def test_every_figure_and_span_of_the_bids_equals_the_files_and_is_printed(browser, desk):
    printed = opened(browser, desk, "before").printed_text()
    bids = table_of(desk, "before", "latest.bids.csv")
    shown = browser.run(
        """[...document.querySelectorAll('td[data-name=order]')].map(cell => [
            cell.closest('.asset').querySelector('h2').textContent,
            ...[...cell.parentNode.cells].map(one => one.textContent)
        ])"""
    )
    orders = dict(list(bids.groupby("order", sort=False)))
    assert [f"{asset} 2025-11-11 {order}" for asset, order, *_ in shown] == list(orders)
    assert sum("," in row[4] for row in shown) > 10, "some blocks should have gaps"
    for (_, *cells), rows in zip(shown, orders.values(), strict=True):
        _, kind, side, when, mw, mwh, price = cells
        sizes, limit = rows["quantity_mw"].abs(), rows["limit_price"].iloc[0]
        assert (kind, side) == (rows["type"].iloc[0], "sell" if rows["quantity_mw"].sum() > 0 else "buy")
        assert quarters(when) == starts(rows)
        assert numbers(mw) == sorted({sizes.min(), sizes.max()})
        assert numbers(mwh) == [pytest.approx(sizes.sum() / 4, abs=0.051)]
        assert price == "at any price" if limit in (-500, 4000) else numbers(price) == [limit]
        assert "\t".join(cells) in printed


def test_after_the_results_the_first_screen_has_what_was_accepted_and_what_to_nominate(browser, desk):
    (_, tiles), *cards = first_screen(opened(browser, desk, "after", PHONE))[:4]
    nomination = table_of(desk, "after", "latest.nomination.csv")
    assert f"Base {nomination['price'].mean():.1f}" in tiles
    for (_, card), name in zip(cards, ASSETS, strict=True):
        rows = nomination[nomination["asset"] == name]
        assert card.startswith(f"{name} {rows['margin'].sum():,.0f} EUR on Tue ")
        said = re.search(r"Sold (?:up to )?([\d.]+) MW: (.*?\))\.", card)
        sold = rows[rows["traded_mw"] > 0]
        assert float(said[1]) == sold["traded_mw"].max() and set(starts(sold)) <= set(quarters(said[2]))
        energy = sum(numbers(" ".join(re.findall(r"\((.*?)\)", said[2]))))
        assert energy == pytest.approx(sold["traded_mw"].sum() / 4, abs=1.5)
    unit = nomination[nomination["asset"] == "Example CCGT"]
    nominated, intraday = re.search(r"Nominate (.*) Buy intraday (.*)", cards[0][1]).groups()
    assert quarters(nominated) == starts(unit[unit["output_mw"] > 0])
    assert quarters(intraday) == starts(unit[unit["open_mw"] > 0]) and "18:30" in quarters(intraday)
    assert cards[1][1].endswith("Nominate just that.")


def test_each_asset_has_a_heading_a_link_and_a_chart_that_a_tap_reads(browser, desk):
    opened(browser, desk, "after", PHONE)
    nomination = table_of(desk, "after", "latest.nomination.csv").set_index(["asset", "time"])
    for number, name in enumerate(ASSETS):
        heading, links, x, y = browser.run(
            f"""(() => {{
                const part = document.querySelector(document.querySelectorAll('.card a')[{number}].hash);
                part.scrollIntoView();
                const box = part.querySelector('.nsewdrag').getBoundingClientRect();
                const links = [...part.querySelectorAll('a')].map(a => a.href);
                return [part.querySelector('h2').innerText, links, box.x + box.width * 17.6 / 24, box.y + 20];
            }})()"""
        )
        assert heading == name and (desk[0] / "after/latest.schedule.csv").as_uri() in links
        browser.tap(x, y)
        row = nomination.loc[name, at("2025-11-11 17:30")]
        lines = f"[...document.querySelectorAll('#asset-{number} .hovertext tspan.line')]"
        assert browser.run(f"{lines}.map(line => line.textContent)") == [
            "Tue 11 Nov 2025, 17:30 to 17:45",
            f"auction's price {row['price']:.1f}",
            f"output {row['output_mw']:.1f} MW",
        ]


def test_a_neighbours_warning_comes_last_and_no_table_contradicts_a_banner(epf, move_to):
    table = prices("2026-07-20", "2026-10-27")
    load = prices("2026-07-20", "2026-10-27", seed=2)["price"] * 100 + 45_000
    table = table.assign(load=load.where(table["time"] < at("2026-10-22")), gen_wind_onshore=load / 5)
    epf.add(table[table["time"] < at("2026-10-27 09:00")].drop(columns="price"))
    epf.add(table[["time", "price"]])
    abroad = prices("2026-07-20", "2026-10-27", seed=1)
    Epf(epf.cache, "FR").add(
        abroad.assign(price=abroad["price"].mask(abroad["time"] >= at("2026-10-27"), 31))
    )
    errors = epf("run", "--no-fetch", "--days", "1", exit_code=3).stderr
    assert "load is stale" in errors and "If it is right: epf vouch price --market FR" in errors
    page = page_text(epf)
    places = [page.index(words) for words in ("load is stale", "October Base", "EXAA's prices", "FR's price")]
    assert places == sorted(places) and "epf vouch" not in page
    assert re.search(r"load and generation import Tue 27 Oct \S+ load is 5 days behind", page)
