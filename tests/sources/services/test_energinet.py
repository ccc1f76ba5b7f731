"""The gas price, on made-up replies: no recording could be had."""

from datetime import date

import pandas as pd
import pytest

from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.data.view import last_hour, published_at
from epf_cli.market import clock
from epf_cli.sources.services.base import Scope
from epf_cli.sources.services.fetching import fetch_markets
from tests.loopback.energinet import gas_price
from tests.loopback.server import Reply, as_json
from tests.sources.services.support import outcomes, stored
from tests.support import Epf

GAS = ("--source", "energinet")


def reply_with(services, *records):
    names = ("GasDay", "THEPriceDKK_kWh", "ExchangeRateEUR_DKK")
    reply = as_json({"records": [dict(zip(names, record, strict=True)) for record in records]})
    services.energinet.trouble = lambda request: reply


def test_each_gas_day_comes_in_euros_and_then_only_the_last_days_are_asked_for(epf, services, move_to):
    epf("fetch", *GAS, "--from", "2026-09-14")
    move_to("2026-10-28 11:30")
    assert outcomes(epf, *GAS, "--from", "2026-09-14")["energinet"]["new"] == 1
    days = pd.date_range("2026-09-14", "2026-10-26")
    assert stored(epf, "energinet", "daily")["gas_price"].to_dict() == {day: gas_price(day) for day in days}
    asked = services.energinet.requests[-1].query
    assert (asked["start"], asked["end"]) == ("2026-10-21T00:00", "2026-10-28T00:00")
    assert epf.table("prepare")["gas_price"].iloc[-1] == gas_price(days[-1])


@pytest.mark.parametrize("is_down", [False, True])
def test_all_markets_share_one_request_whatever_each_lacks(epf, services, is_down):
    epf("fetch", *GAS, "--from", "2026-09-14")
    services.forget_requests()
    services.energinet.trouble = lambda request: is_down and Reply(status=429, headers={"Retry-After": 600})
    stores = {Store(Cache(epf.cache), zone): ["energinet"] for zone in ("DE", "FR", "NL", "RO")}
    found = fetch_markets(stores, Scope(date(2026, 9, 14)))
    assert len(services.energinet.requests) == 1
    assert [one.status for one in found] == ["failed" if is_down else "ok"] * 4
    assert [one.change.new for one in found] == ([0] * 4 if is_down else [0, 42, 42, 42])


def test_a_day_without_a_price_or_a_rate_stays_empty(epf, services):
    days = [f"2026-10-{day}T00:00:00" for day in (20, 21, 22, 23)]
    reply_with(
        services, (days[0], 0.2238, 746), (days[1], None, 746), (days[2], 0.2, None), (days[3], 0, 746)
    )
    epf("fetch", *GAS)
    assert stored(epf, "energinet", "daily")["gas_price"].to_dict() == {
        pd.Timestamp(days[0]): pytest.approx(30)
    }


def test_an_exchange_rate_in_another_unit_is_refused(epf, services):
    reply_with(services, ("2026-10-20T00:00:00", 0.2238, 7.46))
    assert "kroner for 100 EUR" in epf("fetch", *GAS, exit_code=1).stderr


def test_the_usual_delay_is_no_fault(epf, services):
    assert outcomes(epf, *GAS, "--from", "2026-10-26")["energinet"]["status"] == "ok"


def test_it_is_not_asked_where_gas_is_imported_or_prices_are_not_in_euros(epf, services):
    epf.add(pd.DataFrame({"date": pd.date_range("2026-01-05", periods=5), "gas_price": 31.0}))
    epf("fetch", *GAS)
    assert "nothing for GB" in Epf(epf.cache, "GB").refusal("fetch", *GAS)
    assert not services.energinet.requests


def test_a_past_forecast_sees_a_gas_day_no_sooner_than_a_live_one_would_have(epf, services):
    epf("fetch", *GAS, "--from", "2026-09-14")
    known = published_at(load(Store(Cache(epf.cache))), pd.Timestamp("2026-10-07 11:30", tz="CET"))
    assert clock.hour_start(last_hour(known, "gas_price")) == pd.Timestamp("2026-10-05 23:00", tz="CET")
