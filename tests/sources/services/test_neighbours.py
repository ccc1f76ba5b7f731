"""Fetching the neighbouring zones along with the user's own."""

import re

import pytest

from epf_cli.sources.services import fetching
from epf_cli.sources.services import link as link_module
from epf_cli.sources.services.link import Link
from tests.loopback import Reply
from tests.loopback.smard import OTHER_ZONES
from tests.sources.services.support import assert_same, berlin, outcomes, stored
from tests.support import Epf

LAST_DAYS = ("--from", "2026-10-26")
pytestmark = pytest.mark.usefixtures("neighbours")


@pytest.fixture
def romania(epf):
    return Epf(epf.cache, "RO")


def zones_asked(server, path):
    asked = [request.query for request in server.requests if request.path == path]
    return [query.get("bzn") or query["country"].upper() for query in asked]


def held(epf):
    return sorted(folder.parent.name for folder in epf.cache.glob("markets/*/values"))


def test_smard_has_the_prices_of_its_other_zones_and_energy_charts_the_rest(epf, services):
    truth = services.smard.data[["price"]]
    services.smard.zones = {zone: truth + number for number, zone in OTHER_ZONES.items()}
    for number, zone in OTHER_ZONES.items():
        market = Epf(epf.cache, zone)
        market("fetch", "--source", "smard", "--no-neighbours", "--from", "2026-10-27")
        assert_same(
            stored(market, "smard"), truth[berlin("2026-10-27") : berlin("2026-10-27 23:45")] + number
        )
    assert list(outcomes(Epf(epf.cache, "FR"), "--no-neighbours", *LAST_DAYS))[:2] == [
        "smard",
        "energy-charts",
    ]
    columns = set(stored(Epf(epf.cache, "FR"), "energy-charts"))
    assert "price" not in columns and {"load", "gen_wind_onshore", "load_forecast"} <= columns


def test_neighbours_come_after_the_own_zone_and_without_restricted_prices(romania, services):
    said = romania("fetch", *LAST_DAYS).stdout
    assert held(romania) == ["BG", "DE", "HU", "RO", "RS"]
    assert "Neighbours fetched: BG, HU, RS, DE." in said and "Bundesnetzagentur | SMARD.de" in said
    assert zones_asked(services.energy_charts, "/price") == ["RO"]
    assert zones_asked(services.energy_charts, "/public_power") == ["RO", "BG", "HU", "RS"]
    for zone in ("HU", "DE"):
        assert stored(Epf(romania.cache, zone), "smard")["price"].count() == 2 * 96
    assert not services.dwd.requests and len(services.energinet.requests) == 1


@pytest.mark.parametrize(("licence", "is_taken"), [("CC BY 4.0", True), ("For private use only", False)])
def test_a_neighbours_prices_are_left_out_if_the_reply_restricts_them(epf, services, licence, is_taken):
    services.energy_charts.licence = licence
    Epf(epf.cache, "DK2")("fetch", "--source", "energy-charts", *LAST_DAYS)
    assert ("price" in stored(Epf(epf.cache, "SE4"), "energy-charts")) == is_taken


def test_with_a_key_all_neighbours_prices_come_from_entsoe(romania, services, token):
    romania("fetch", *LAST_DAYS)
    assert stored(Epf(romania.cache, "BG"), "entsoe")["price"].count() == 2 * 96
    assert "price_exaa" in stored(Epf(romania.cache, "DE"), "entsoe")
    assert not services.energy_charts.requests


def test_they_can_be_switched_off(romania, services, monkeypatch):
    romania("fetch", "--no-neighbours", *LAST_DAYS)
    monkeypatch.setenv("EPF_NEIGHBOURS", "0")
    romania("fetch", *LAST_DAYS)
    assert held(romania) == ["RO"]


@pytest.mark.parametrize("kind", ["down", "silent", "damaged"])
def test_a_neighbour_that_fails_is_no_fault(romania, services, stalling, monkeypatch, kind):
    if kind == "damaged":
        (path := romania.cache / "markets/HU/values/smard/15min.parquet").parent.mkdir(parents=True)
        path.write_bytes(b"damaged")
    else:
        monkeypatch.setattr(fetching, "NEIGHBOURS_SECONDS", 1.5)
        services.smard.trouble = stalling.get(kind, lambda request: Reply(status=503))
    result = romania("fetch", *LAST_DAYS)
    assert not result.stderr and "Still to come from smard for HU" in result.stdout
    assert stored(romania, "energy-charts")["price"].count() == 2 * 96


def test_a_rate_limit_spreads_the_neighbours_over_several_fetches(epf, services, monkeypatch):
    waited = []
    monkeypatch.setattr(Link, "wait", lambda self, seconds: waited.append(max(seconds, 0)))
    monkeypatch.setattr(link_module, "time", type("Clock", (), {"monotonic": lambda: sum(waited)}))
    monkeypatch.setattr(link_module, "UNPACED_HOSTS", ())
    monkeypatch.setattr(fetching, "NEIGHBOURS_SECONDS", 89)
    hungary, turns = Epf(epf.cache, "HU"), []
    for _ in range(3):
        services.forget_requests()
        said = hungary("fetch", "--source", "energy-charts", "--from", "2026-10-27").stdout
        assert re.search("Still to come from energy-charts .* no fault", said)
        own, *others = zones_asked(services.energy_charts, "/public_power")
        assert own == "HU" and len(others) == 3
        turns += others
    assert sorted(turns[:7]) == ["AT", "DE", "HR", "RO", "RS", "SI", "SK"]
