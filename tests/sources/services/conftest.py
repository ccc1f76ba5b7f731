import threading

import pytest
import time_machine

from epf_cli.market.neighbours import neighbours_of
from epf_cli.sources.services import fetching, link
from epf_cli.sources.services.ecmwf import plan
from epf_cli.sources.services.table import service
from tests.loopback import Reply, Services, made_up
from tests.loopback.entsoe import TOKEN
from tests.sources.services.support import berlin

_ECMWF_SERVES = service("ecmwf").serves


@pytest.fixture
def move_to():
    """Sets the clock to a time in Berlin. It starts on a Tuesday morning, two days after a 25-hour day."""
    with time_machine.travel(berlin("2026-10-27 11:30").timestamp(), tick=False) as traveller:
        yield lambda text: traveller.move_to(berlin(text).timestamp())


@pytest.fixture
def services(monkeypatch, move_to):
    """Copies of all services, with six weeks of history and two weather stations.

    ECMWF and the neighbours take hundreds of requests, and are fetched only with the fixtures of their names.
    """
    monkeypatch.setitem(vars(service("ecmwf")), "serves", lambda market: False)
    monkeypatch.setattr(fetching, "neighbours_of", lambda zone: ())
    monkeypatch.setattr(link, "RETRY_WAITS", (0.0, 0.0))
    with Services.running(monkeypatch, made_up("2026-09-14", "2026-11-20")) as running:
        running.dwd.stations = running.dwd.stations[:2]
        yield running


@pytest.fixture
def ecmwf(services, monkeypatch):
    """With two days ahead in place of nine, and two days of past weather in place of 21."""
    monkeypatch.setitem(vars(service("ecmwf")), "serves", _ECMWF_SERVES)
    for name, value in (("LAST_STEP", 48), ("PAST_DAYS", 2), ("LEAST_PAST_DAYS", 1)):
        monkeypatch.setattr(plan, name, value)
    return services.ecmwf


@pytest.fixture
def whole_ecmwf(services, monkeypatch):
    monkeypatch.setitem(vars(service("ecmwf")), "serves", _ECMWF_SERVES)
    return services.ecmwf


@pytest.fixture
def neighbours(services, monkeypatch):
    monkeypatch.setattr(fetching, "neighbours_of", neighbours_of)


@pytest.fixture
def token(services, monkeypatch):
    monkeypatch.setenv("ENTSOE_API_KEY", TOKEN)
    return TOKEN


@pytest.fixture
def stalling():
    """Ways for a server's `trouble` never to finish a reply. They end with the test."""
    ended = threading.Event()

    def drops():
        while not ended.wait(0.02):
            yield b" "

    yield {
        "silent": lambda request: ended.wait() and Reply(status=503),
        "trickling": lambda request: Reply(drops()),
        "trickling headers": lambda request: Reply(drops(), status=None),
    }
    ended.set()
