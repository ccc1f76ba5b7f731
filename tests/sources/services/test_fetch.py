"""What is asked for, and what happens when a service is late, wrong or away."""

import threading
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.data.merging import SERVICE_ORDER
from epf_cli.sources.services.fetching import fetch
from epf_cli.sources.services.plan import spans
from epf_cli.sources.services.table import SERVICES, service
from tests.loopback import Reply
from tests.loopback.energy_charts import LICENCE
from tests.sources.services.support import assert_same, berlin, day_of, outcomes, outlooks, server_of, stored
from tests.support import ROOT, Epf, prices

LAST_DAYS = ["--from", "2026-10-26"]
DOWN = Reply(status=503)


@pytest.fixture
def smard(services):
    """With prices alone, for speed."""
    services.smard.data = services.smard.data[["price"]]
    return services.smard


def weeks_asked(smard):
    names = [request.path.removesuffix(".json").rpartition("_")[2] for request in smard.requests]
    return sorted(int(name) // 1000 for name in names if name.isdigit())


def mondays(*days):
    return [berlin(day).timestamp() for day in days]


def test_every_service_has_a_rank_and_is_documented():
    assert tuple(SERVICES) == SERVICE_ORDER
    page = (ROOT / "docs" / "sources.md").read_text("utf-8")
    for name in SERVICES:
        found = service(name)
        assert found.name == name
        for fact in (name, *found.access.hosts, found.access.url_variable, found.access.key_variable):
            assert fact in page


def test_the_first_fetch_reaches_back_three_years(epf, services):
    outcomes(Epf(epf.cache, "SE3"))
    (asked,) = [request.query for request in services.energy_charts.requests]
    assert (asked["start"], asked["end"]) == ("2023-10-26T22:00Z", "2026-10-28T22:59Z")


def test_from_and_to_bound_what_is_stored(epf, smard):
    epf("fetch", "--source", "smard,mosmix", "--from", "2026-09-30", "--to", "2026-10-01")
    assert_same(stored(epf, "smard"), smard.data[berlin("2026-09-30") : berlin("2026-10-01 23:45")])


def test_a_correction_of_the_last_days_arrives_and_an_older_one_on_request(epf, smard):
    epf("fetch", "--source", "smard")
    for day in ("2026-10-22", "2026-09-22"):
        smard.data.loc[day_of(smard.data, day), "price"] += 1
    assert outcomes(epf, "--source", "smard")["smard"]["replaced"] == 96
    assert outcomes(epf, "--source", "smard", "--refetch")["smard"]["replaced"] == 96
    assert_same(stored(epf, "smard"), smard.data[: berlin("2026-10-27 23:45")])


def test_an_old_hole_is_filled_by_the_next_fetch(epf, smard):
    truth = smard.data.copy()
    smard.data.loc[berlin("2026-09-23 14:15"), "price"] = np.nan
    epf("fetch", "--source", "smard")
    smard.data, smard.requests[:] = truth, []
    assert outcomes(epf, "--source", "smard")["smard"]["new"] == 1
    assert weeks_asked(smard) == mondays("2026-09-21", "2026-10-19", "2026-10-26")


def test_a_hole_that_never_closes_is_asked_for_ever_more_rarely(epf, smard, move_to):
    smard.data.loc[day_of(smard.data, "2026-09-23"), "price"] = np.nan
    asked = []
    for day in range(20, 28):
        move_to(f"2026-10-{day} 11:30")
        smard.requests.clear()
        epf("fetch", "--source", "smard", "--from", "2026-09-21")
        asked += [day] * (mondays("2026-09-21")[0] in weeks_asked(smard))
    assert asked == [20, 21, 24]


def test_an_interrupted_backfill_keeps_what_came_and_resumes(epf, smard):
    released, stuck = threading.Event(), f"_{int(mondays('2026-09-14')[0])}000.json"
    smard.trouble = lambda request: released.wait() and None if request.path.endswith(stuck) else None

    def interrupted(steps, _):
        yield from steps[:-1]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(Store(Cache(epf.cache)), ["smard"], date(2026, 9, 14), progress=interrupted)
    released.set()
    assert stored(epf, "smard").index[0] == berlin("2026-09-21")
    smard.requests.clear()
    epf("fetch", "--source", "smard", "--from", "2026-09-14")
    assert weeks_asked(smard) == mondays("2026-09-14", "2026-10-19", "2026-10-26")
    assert_same(stored(epf, "smard"), smard.data[: berlin("2026-10-27 23:45")])


def test_one_bad_file_costs_only_its_own_days(epf, smard):
    bad = f"_{int(mondays('2026-10-05')[0])}000.json"
    smard.trouble = lambda request: DOWN if request.path.endswith(bad) else None
    assert (
        "smard failed in part. price from 2026-10-05" in epf("fetch", "--source", "smard", exit_code=3).stderr
    )
    assert len(stored(epf, "smard")) == len(smard.data[: berlin("2026-10-27 23:45")]) - 7 * 96


def test_a_failing_source_is_named_and_the_others_go_on(epf, services):
    services.dwd.trouble = lambda request: DOWN if "/climate/" in request.path else None
    result = epf("fetch", *LAST_DAYS, exit_code=3)
    assert [line.split()[1] for line in result.stderr.splitlines()] == ["dwd"]
    assert "answered 503" in result.stderr
    assert "Bundesnetzagentur | SMARD.de" in result.stdout
    assert stored(epf, "smard")["price"].count() == 2 * 96


def test_when_all_are_down_it_gives_up_early_and_fails(epf, services, token):
    for server in services:
        server.trouble = lambda request: DOWN
    message = epf("fetch", exit_code=1).stderr
    for name in ("entsoe", "smard", "energy-charts", "dwd", "mosmix"):
        assert f"\n{name} failed." in message
    assert max(len(server.requests) for server in services) < 70
    assert not epf.files()


def test_a_wrong_address_is_a_failure_and_does_not_write_off_the_history(epf, smard):
    arguments = ["fetch", "--source", "smard", "--from", "2026-09-14"]
    epf(*arguments[:3], *LAST_DAYS)
    smard.trouble = lambda request: Reply(status=404)
    for _ in range(2):
        assert "answered 404" in epf(*arguments, exit_code=1).stderr
    smard.trouble = lambda request: None
    epf(*arguments)
    assert stored(epf, "smard").index[0] == berlin("2026-09-14")


@pytest.mark.parametrize(
    ("source", "path"), [("entsoe", "A44"), ("smard", "/4169/"), ("dwd", "/wind/"), ("mosmix", "/10113/")]
)
def test_a_404_is_a_fault_and_its_days_are_asked_for_again(epf, services, token, source, path):
    server = server_of(services, source)
    line = ("fetch", "--source", source, "--from", "2026-09-28" if source != "mosmix" else "2026-10-27")
    server.trouble = lambda request: Reply(status=404) if path in request.target else None
    for _ in range(2):
        assert "answered 404" in epf(*line, exit_code=3).stderr
    server.trouble = lambda request: None
    epf(*line)
    sound = Epf(epf.cache.with_name("sound"))
    sound(*line)
    assert epf.summary(*line)["sources"][0]["new"] == 0
    for resolution in ("15min", "60min"):
        assert stored(epf, source, resolution).equals(stored(sound, source, resolution))


@pytest.mark.parametrize("source", ["entsoe", "smard", "energy-charts"])
def test_no_price_for_traded_days_is_a_fault(epf, services, token, source):
    data, line = server_of(services, source).data, ("fetch", "--source", source, "--from", "2026-10-24")
    truth, data["price"] = data["price"].copy(), np.nan
    assert "no price for any of these days" in epf(*line, exit_code=3).stderr
    data["price"] = truth.mask(day_of(data, "2026-10-27"))
    assert "no prices for 2026-10-27" in epf(*line, exit_code=3).stderr
    epf.add(prices("2026-10-27", "2026-10-27"))
    epf(*line)


def test_a_damaged_file_of_one_source_does_not_stop_the_others(epf, services, move_to):
    epf("fetch", *LAST_DAYS)
    (path := epf.cache / "markets/DE/values/smard/15min.parquet").write_bytes(b"damaged")
    move_to("2026-10-28 11:30")
    assert f"smard failed. {path} is damaged" in epf("fetch", *LAST_DAYS, exit_code=3).stderr
    assert outlooks(epf, "mosmix").index.unique("issued")[-1] == berlin("2026-10-28 11:30")
    assert path.read_bytes() == b"damaged"


def test_an_hourly_price_sent_four_times_does_not_hide_the_true_quarters(epf, services, smard):
    truth = smard.data.copy()
    smard.data["price"] = truth["price"].groupby(truth.index.floor("h")).transform("mean").round(2)
    epf("fetch", *LAST_DAYS)
    assert stored(epf, "smard").empty and len(stored(epf, "smard", "60min")) == 2 * 24
    quarters = epf.table("prepare", "--resolution", 15).set_index("time")["price"].dropna()
    assert_same(quarters, truth["price"][berlin("2026-10-26") : berlin("2026-10-27 23:45")])


@pytest.mark.parametrize(("market", "is_restricted"), [("RO", True), ("IT-NORD", True), ("SE4", False)])
def test_the_fetch_says_where_commercial_use_is_forbidden(epf, services, market, is_restricted):
    said = " ".join(Epf(epf.cache, market)("fetch", "--source", "energy-charts", *LAST_DAYS).stdout.split())
    assert (f"forbid commercial use of the prices of {market}" in said) == is_restricted
    assert ("ENTSOE_API_KEY" in said) == is_restricted


def test_energy_charts_fills_in_for_late_prices_only(epf, services, smard, move_to):
    smard.data.loc[day_of(smard.data, "2026-10-28"), "price"] = np.nan
    assert "energy-charts" not in outcomes(epf, *LAST_DAYS)
    move_to("2026-10-27 13:05")
    assert LICENCE in epf("fetch", *LAST_DAYS).stdout
    truth = services.energy_charts.data[["price"]]
    assert_same(stored(epf, "energy-charts"), truth[day_of(truth, "2026-10-28")])
    assert len(services.energy_charts.requests) == 1


def test_energy_charts_brings_the_whole_history_when_smard_is_down(epf, services):
    services.smard.trouble = lambda request: DOWN
    found = outcomes(epf, "--from", "2026-09-14", exit_code=3)
    assert (found["smard"]["status"], found["energy-charts"]["status"]) == ("failed", "ok")
    assert_same(
        stored(epf, "energy-charts"), services.energy_charts.data[["price"]][: berlin("2026-10-27 23:45")]
    )


def test_the_order_of_fetching_does_not_matter(epf, services, token):
    services.smard.data["price"] += 1
    services.energy_charts.data["price"] += 2
    services.entsoe.data.loc[day_of(services.entsoe.data, "2026-10-26"), "price"] = np.nan
    tables = []
    for order in (["entsoe", "smard", "energy-charts"], ["energy-charts", "smard", "entsoe"]):
        own = Epf(epf.cache.with_name(order[0]))
        for source in order:
            own("fetch", "--source", source, *LAST_DAYS)
        tables.append(own.table("prepare", "--resolution", 15).set_index("time"))
    assert tables[0].equals(tables[1])
    expected = services.entsoe.data["price"].fillna(services.smard.data["price"])
    assert_same(tables[0]["price"].dropna(), expected[berlin("2026-10-26") : berlin("2026-10-27 23:45")])


@pytest.mark.parametrize(
    ("market", "arguments", "advice"),
    [
        ("DE", ["--source", "smart"], "Did you mean smard?"),
        ("DE", ["--source", "entsoe"], "Set ENTSOE_API_KEY"),
        ("RO", ["--source", "dwd"], "dwd has nothing for RO"),
        ("DE", ["--from", "2026-10-02", "--to", "2026-10-01"], "Swap them"),
        ("DE", ["--from", "2026-12-24"], "Nothing is published"),
        ("DE", ["--from", "1.10.2026"], "is not a day"),
    ],
)
def test_bad_usage_is_refused_before_any_request(epf, services, market, arguments, advice):
    assert advice in Epf(epf.cache, market).refusal("fetch", *arguments)
    assert not any(server.requests for server in services)


def test_the_table_and_the_page_name_host_and_licence(epf, smard, monkeypatch):
    monkeypatch.setenv("EPF_SOURCES", "SMARD")
    (row,) = epf.table("fetch", *LAST_DAYS, "--report", "fetch.html").to_dict("records")
    assert (row["host"], row["new"], row["newest"]) == (smard.url[7:], 192, berlin("2026-10-27 23:45"))
    assert row["licence"] in (epf.cache.parent / "fetch.html").read_text("utf-8")


@given(st.sets(st.integers(0, 200), min_size=1), st.integers(1, 40))
def test_spans_hold_each_day_once_and_none_is_too_long(offsets, most_days):
    days = [date(2026, 1, 1) + timedelta(offset) for offset in sorted(offsets)]
    pieces = spans(days, most_days)
    assert [day for piece in reversed(pieces) for day in piece] == days
    assert all((piece[-1] - piece[0]).days < most_days for piece in pieces)
