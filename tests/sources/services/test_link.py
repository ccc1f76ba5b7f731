"""Retries, limits, proxies, certificates, damaged replies and keys."""

import logging
import shutil
import socket
import ssl
import subprocess
import traceback
from dataclasses import replace

import pytest

from epf_cli.cache.folder import Cache
from epf_cli.cache.store import Store
from epf_cli.sources.services import link as link_module
from epf_cli.sources.services.link import Channel, Link, ServiceError
from epf_cli.sources.services.probing import probe
from epf_cli.sources.services.table import SERVICES, service
from tests.loopback import Reply
from tests.loopback.entsoe import acknowledgement
from tests.loopback.open_meteo import KEY
from tests.loopback.server import Server
from tests.loopback.smard import Smard
from tests.sources.services.support import outcomes, server_of
from tests.support import Epf

YESTERDAY_ON = ["--from", "2026-10-26"]


def fault_of(epf, source):
    (found,) = probe(Store(Cache(epf.cache)), [source])
    return found.fault


@pytest.fixture
def waits(monkeypatch):
    """The seconds that links would have waited. Their clock moves on as if they had."""
    waited = []
    monkeypatch.setattr(Link, "wait", lambda self, seconds: seconds > 0 and waited.append(seconds))
    monkeypatch.setattr(link_module, "time", type("Clock", (), {"monotonic": lambda: sum(waited)}))
    return waited


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def test_tests_may_connect_to_loopback_alone(pytestconfig):
    assert pytestconfig.getoption("--allow-hosts") == "127.0.0.1,::1"
    assert socket.socket.connect.__module__ == "pytest_socket"


DAMAGE = {
    "empty": lambda body: Reply(b""),
    "web page": lambda body: Reply("<!DOCTYPE html><html><body>Back soon</body></html>"),
    "half": lambda body: Reply(body[: len(body) // 2]),
    "dropped": lambda body: Reply(body[: len(body) // 2], headers={"Content-Length": len(body)}),
    "other layout": lambda body: Reply('{"version": 2}'),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("source", SERVICES)
def test_a_damaged_reply_is_never_stored(epf, services, ecmwf, token, source, damage):
    server = server_of(services, source)

    def trouble(request):
        sound = server.answer(request)
        is_index = request.path.endswith("/") or "index" in request.path
        if is_index or sound.status == 404:
            return None
        return replace(DAMAGE[damage](sound.body), status=sound.status)

    server.trouble = trouble
    assert f"{source} failed." in epf("fetch", "--source", source, *YESTERDAY_ON, exit_code=1).stderr
    assert not epf.files()


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": 60}, 60), ({"Retry-After": "Tue, 27 Oct 2026 10:30:20 GMT"}, 20), ({}, 30)],
)
def test_a_throttled_request_waits_as_told_and_succeeds(epf, services, waits, headers, seconds):
    server = services.energy_charts
    server.trouble = lambda request: Reply(status=429, headers=headers) if len(server.requests) == 1 else None
    assert outcomes(Epf(epf.cache, "SE3"), *YESTERDAY_ON)["energy-charts"]["new"] == 2 * 96
    assert waits == [seconds]


@pytest.mark.parametrize("status", [429, 503])
def test_a_long_ban_is_neither_waited_for_nor_pressed(epf, services, waits, status):
    services.energy_charts.trouble = lambda request: Reply(status=status, headers={"Retry-After": 600})
    assert "Try again in 600 seconds" in Epf(epf.cache, "RO")("fetch", exit_code=3).stderr
    assert (len(services.energy_charts.requests), waits) == (1, [])


@pytest.mark.parametrize("reply", [Reply(status=503), Reply(status=429), Reply("", 503, {"Retry-After": 20})])
@pytest.mark.parametrize("source", ["energy-charts", "open-meteo"])
def test_a_service_that_is_down_or_keeps_throttling_is_given_up(
    epf, services, waits, monkeypatch, source, reply
):
    monkeypatch.setattr(link_module, "RETRY_WAITS", (1.0, 2.0))
    server_of(services, source).trouble = lambda request: reply
    epf("fetch", "--source", source, exit_code=1)
    assert 0 < sum(waits) <= 150


def test_energy_charts_is_paced_to_two_requests_a_minute_on_each_path(epf, services, waits, monkeypatch):
    monkeypatch.setattr(link_module, "UNPACED_HOSTS", ())
    times = {}
    services.energy_charts.trouble = lambda request: times.setdefault(request.path, []).append(sum(waits))
    Epf(epf.cache, "RO")("fetch")
    assert times["/public_power_forecast"] == [0, 0, 30, 60, 90, 120, 150, 180, 210]
    assert times["/public_power"] == [0, 0, 30]


@pytest.mark.parametrize("status", [200, 301, 400, 401, 429, 503, None])
@pytest.mark.parametrize("source", ["entsoe", "open-meteo"])
def test_no_key_shows_in_output_logs_or_cache(
    epf, services, token, monkeypatch, caplog, waits, closed_port, source, status
):
    monkeypatch.setenv("OPEN_METEO_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    if status is None:
        monkeypatch.setenv(service(source).access.url_variable, f"http://{closed_port}")
    elif status != 200:

        def echo(request):
            keys = [request.headers.get(name) for name in ("SECURITY_TOKEN", "X-Api-Key")]
            reply = acknowledgement(f"{request.target} {keys}"[-200:], status)
            reply.headers["Location"] = services.smard.url + request.target
            return reply

        server_of(services, source).trouble = echo
    result = epf("fetch", "--source", source, "--verbose", *YESTERDAY_ON, exit_code=int(status != 200))
    assert "/api?" in result.stderr or "/v1/forecast?" in result.stderr
    written = result.output + caplog.text + repr(epf.files())
    assert token not in written
    assert "made-up+paid" not in written and "made-up%2Bpaid" not in written
    assert not services.smard.requests
    assert not any("made-up" in request.target for request in server_of(services, source).requests)


def test_an_exception_carries_no_other_that_holds_the_key(services, monkeypatch, closed_port):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "hush")
    monkeypatch.setenv("EPF_OPEN_METEO_URL", f"http://{closed_port}")
    access = service("open-meteo").access
    with pytest.raises(ServiceError, match="could not be reached") as caught:
        Link(Channel(access)).get("/v1/forecast", headers={"X-Api-Key": access.key})
    assert caught.value.__context__ is None
    assert "hush" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("source", ["entsoe", "open-meteo"])
def test_a_refused_key_says_so_and_is_not_tried_again(epf, services, monkeypatch, source):
    access = service(source).access
    monkeypatch.setenv(access.key_variable, "mistyped")
    message = epf("fetch", "--source", source, exit_code=1).stderr
    assert f"The key in {access.key_variable} was refused" in message
    assert "mistyped" not in message
    assert len(server_of(services, source).requests) <= access.connections
    assert "was refused" in fault_of(epf, source)


def test_a_key_is_read_as_people_paste_it(epf, token, monkeypatch):
    monkeypatch.setenv("ENTSOE_API_KEY", f'"{token}" \r\n')
    assert fault_of(epf, "entsoe") is None
    monkeypatch.setenv("ENTSOE_API_KEY", f"{token}\N{ZERO WIDTH SPACE}")
    assert "Copy it again" in epf.refusal("fetch")


@pytest.mark.parametrize("address", ["127.0.0.1:8080", "ftp://127.0.0.1", "http://127.0.0.1:port"])
def test_an_unusable_address_is_refused(epf, services, monkeypatch, address):
    monkeypatch.setenv("EPF_DWD_URL", address)
    assert "EPF_DWD_URL must be a scheme and host" in epf.refusal("fetch")


def test_a_paid_key_goes_to_the_customer_hosts(monkeypatch):
    monkeypatch.setenv("OPEN_METEO_API_KEY", KEY)
    monkeypatch.delenv("EPF_OPEN_METEO_URL", raising=False)
    access = service("open-meteo").access
    assert access.origin(access.hosts[2]) == "https://customer-previous-runs-api.open-meteo.com"


def test_a_probe_is_one_request_a_service_and_stores_nothing(epf, services, ecmwf, token):
    found = probe(Store(Cache(epf.cache)), list(SERVICES))
    assert [(one.source, one.fault) for one in found] == [(name, None) for name in SERVICES]
    assert sum(len(server.requests) for server in services) == len(SERVICES)
    assert not epf.cache.exists()


@pytest.fixture
def use_proxy(services, monkeypatch):
    def use(address):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, address)

    return use


def test_the_system_proxy_is_used(epf, services, use_proxy):
    with Smard(services.smard.data) as proxy:
        use_proxy(proxy.url)
        assert fault_of(epf, "smard") is None
    assert proxy.requests[0].target.startswith(services.smard.url)


def test_a_proxy_at_fault_is_named_without_its_password(epf, services, use_proxy, closed_port, monkeypatch):
    use_proxy(f"http://me:hush@{closed_port}")
    faults = [fault_of(epf, "smard")]
    with Server() as proxy:
        proxy.trouble = lambda request: Reply(status=407)
        use_proxy(proxy.url.replace("//", "//me:hush@"))
        faults.append(fault_of(epf, "smard"))
        monkeypatch.setenv("EPF_SMARD_URL", services.smard.url.replace("http", "https"))
        faults.append(fault_of(epf, "smard"))
    assert all(fault.startswith("The proxy") and "hush" not in fault for fault in faults)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_an_unknown_certificate_is_named_and_can_be_trusted(epf, services, monkeypatch, tmp_path, variable):
    line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate"
    own = ["-subj", "/CN=made-up", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(line.split() + own, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with Smard(services.smard.data, tls) as server:
        monkeypatch.setenv("EPF_SMARD_URL", server.url)
        assert "The certificate of 127.0.0.1" in fault_of(epf, "smard")
        # OpenSSL takes SSL_CERT_FILE for the system's store.
        monkeypatch.setenv(variable, str(tmp_path / "certificate"))
        assert fault_of(epf, "smard") is None
