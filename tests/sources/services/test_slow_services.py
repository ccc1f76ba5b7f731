"""Services that are slow, silent or endless. Their patience is cut to a fraction of a second."""

import gzip

import pandas as pd
import pytest

from epf_cli.sources.services.table import service
from tests.loopback import Reply
from tests.sources.services.support import assert_same, berlin, server_of, stored
from tests.support import Epf


@pytest.fixture
def impatient(monkeypatch):
    def limit(source, **limits):
        for name, value in ({"patience": 0.3} | limits).items():
            monkeypatch.setitem(vars(service(source).access), name, value)

    return limit


def days_asked(request):
    return (pd.Timestamp(request.query["periodEnd"]) - pd.Timestamp(request.query["periodStart"])).days


def is_price(request):
    return request.query["documentType"] == "A44"


def test_entsoe_is_given_the_five_minutes_that_it_allows_itself():
    assert service("entsoe").access.patience >= 300


@pytest.mark.parametrize("kind", ["silent", "trickling", "trickling headers"])
@pytest.mark.parametrize("source", ["smard", "energy-charts"])
def test_a_reply_that_never_ends_is_given_up(epf, services, stalling, impatient, source, kind):
    impatient(source, patience=0.1)
    server = server_of(services, source)
    server.trouble = stalling[kind]
    assert "did not answer in time" in epf("fetch", "--source", source, exit_code=1).stderr
    assert len(server.requests) <= max(2 * service(source).access.connections, 6)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"[", headers={"Content-Length": 10**12}),
        Reply(gzip.compress(bytes(20_000_000)), headers={"Content-Encoding": "gzip"}),
        Reply(iter(lambda: bytes(100_000), None)),
        Reply(iter(lambda: bytes(100_000), None), 302, {"Location": "/elsewhere"}),
    ],
    ids=["announced", "packed", "endless", "redirect"],
)
def test_a_huge_reply_is_not_read_to_its_end(epf, services, reply):
    services.smard.trouble = lambda request: reply
    assert "larger than the 2 MB allowed" in epf("fetch", "--source", "smard", exit_code=1).stderr


@pytest.mark.parametrize("kind", ["silent", "504"])
def test_a_span_that_was_too_slow_is_halved_by_the_next_fetch(
    epf, services, token, stalling, impatient, kind
):
    impatient("entsoe", patience=1)
    services.entsoe.data = truth = services.entsoe.data[["price"]]
    fail = stalling.get(kind, lambda request: Reply(status=504))
    services.entsoe.trouble = lambda request: is_price(request) and days_asked(request) > 14 and fail(request)
    romania, line = Epf(epf.cache, "RO"), ("fetch", "--source", "entsoe", "--from", "2026-10-05")
    assert "price from 2026-10-05" in romania(*line, exit_code=1).stderr
    romania(*line)
    assert_same(stored(romania, "entsoe"), truth[berlin("2026-10-05") : berlin("2026-10-27 23:45")])


def test_a_feed_that_hangs_does_not_hold_up_the_others(epf, services, token):
    services.entsoe.trouble = lambda request: is_price(request) and Reply(status=504)
    romania = Epf(epf.cache, "RO")
    assert "price from" in romania("fetch", "--source", "entsoe", "--from", "2026-09-14", exit_code=3).stderr
    assert stored(romania, "entsoe")["load"].first_valid_index() == berlin("2026-09-14")


def test_each_rerun_of_a_backfill_gets_past_what_failed_before(epf, services, impatient):
    impatient("smard", connections=1, patience=10)
    services.smard.data = services.smard.data[["price"]]
    stuck = [f"_{berlin(monday).timestamp():.0f}000.json" for monday in ("2026-10-05", "2026-09-28")]
    services.smard.trouble = lambda request: request.path.endswith(tuple(stuck)) and Reply(status=504)
    line = ("fetch", "--source", "smard", "--from", "2026-09-14")
    epf(*line, exit_code=3)
    assert stored(epf, "smard").index[0] == berlin("2026-10-12")
    for _ in stuck:
        epf(*line, exit_code=3)
    assert stored(epf, "smard").index[0] == berlin("2026-09-14")
    services.smard.trouble = lambda request: None
    epf(*line)
    assert_same(stored(epf, "smard"), services.smard.data[: berlin("2026-10-27 23:45")])
