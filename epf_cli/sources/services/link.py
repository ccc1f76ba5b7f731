"""The one way to a service: pacing, retries, the system's proxy and certificates, and errors without keys."""

import logging
import re
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from epf_cli import __version__
from epf_cli.errors import EpfError
from epf_cli.sources.services.access import Access

PATIENCE_SECONDS = 45.0
"""For one request, with all its attempts and the waits between them."""
RETRY_WAITS = (1.0, 2.0)
THROTTLED_WAIT = 30.0
"""After a 429 that does not say how long to wait."""

_CONNECT_SECONDS = 6.0
# A service that takes longer than this to fail is not asked for anything else.
_SLOW_FAILURE_SECONDS = 8.0
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_WEB_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_STATED_REASON = re.compile(r'<text>([^<]*)</text>|"(?:reason|detail)"\s*:\s*"([^"]*)"')
_LONGEST_REASON = 240


class ServiceError(EpfError):
    """One request failed. The message holds no key."""


class NotThereError(ServiceError):
    """The service has no such file."""


class UnavailableError(ServiceError):
    """Further requests would fail too."""


class RefusedKeyError(UnavailableError):
    pass


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificates beside requests' own: that is where a company puts its proxy's."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **named: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **named)
        return host, {**pool, "ssl_context": self._context}


class Link:
    """May be shared between threads. Use it in a `with` block."""

    def __init__(
        self, access: Access, tell: Callable[[str], None] | None = None, patience: float | None = None
    ) -> None:
        self.access, self.requests = access, 0
        self._tell, self._patience = tell, patience or PATIENCE_SECONDS
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"Mozilla/5.0 (compatible; epf/{__version__})"
        self._session.mount("https://", _SystemTrust())
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._paid_until: dict[str, float] = {}
        self._quiet_until = 0.0
        self._index_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._indexes: dict[str, requests.Response | ServiceError] = {}

    def __enter__(self) -> "Link":
        # urllib3 logs each address, and Open-Meteo takes its key nowhere else.
        logging.getLogger("urllib3.connectionpool").addFilter(self._hide_key)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("urllib3.connectionpool").removeFilter(self._hide_key)
        self._session.close()

    def stop(self) -> None:
        """Ends all waiting, and lets no further request out."""
        self._stopped.set()

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

    def get(
        self,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        host: str = "",
        calls: float = 1,
    ) -> requests.Response:
        """A successful reply that is neither empty nor a web page. It counts as so many `calls`."""
        self._wait(self.delay(path, calls) if self._is_remote else 0)
        query = f"?{urlencode(params)}" if params else ""
        response = self._persist(self.access.origin(host), path + query, headers)
        if not response.content.strip():
            raise ServiceError("The reply was empty.")
        if _WEB_PAGE.match(response.content) and not path.endswith("/"):
            raise ServiceError("A web page came in place of data: a maintenance notice, or a proxy's.")
        # Spares requests a slow guess. All these services write UTF-8 or plain ASCII.
        response.encoding = "utf-8"
        return response

    def index(self, path: str) -> requests.Response:
        """Like `get`, for a list of files that many pieces need: it is asked for once."""
        with self._lock:
            lock = self._index_locks[path]
        with lock:
            if path not in self._indexes:
                try:
                    self._indexes[path] = self.get(path)
                except ServiceError as error:
                    self._indexes[path] = error
        if isinstance(found := self._indexes[path], ServiceError):
            raise type(found)(str(found))
        return found

    def delay(self, path: str, calls: float) -> float:
        """Books a turn, and says how many seconds away it is."""
        if (pace := self.access.pace) is None:
            return 0
        with self._lock:
            now, seconds_a_call = time.monotonic(), 60 / pace.per_minute
            self._paid_until[path] = max(self._paid_until.get(path, now), now) + calls * seconds_a_call
            return max(self._paid_until[path] - pace.burst * seconds_a_call - now, 0)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever a parser makes of a damaged reply becomes a `ServiceError`."""
        try:
            yield
        except ServiceError as error:
            error.args = (self._scrubbed(str(error)),)
            raise
        except Exception as error:
            detail = self._quoted(f"{type(error).__name__}: {error}")
            raise ServiceError(f"A reply was cut off or has an unknown layout ({detail}).") from None

    @property
    def _is_remote(self) -> bool:
        """A service's limits do not bind a copy of it on this machine."""
        return urlsplit(self.access.origin()).hostname not in _THIS_MACHINE

    def _wait(self, seconds: float) -> None:
        if self._stopped.wait(max(seconds, 0)):
            raise UnavailableError("The fetch was stopped.")

    def _persist(self, origin: str, target: str, headers: Mapping[str, str] | None) -> requests.Response:
        started, waits = time.monotonic(), list(RETRY_WAITS)
        deadline = started + self._patience
        while True:
            self._wait(self._quiet_until - time.monotonic())
            answer = self._send(origin, target, headers, max(deadline - time.monotonic(), 1))
            if isinstance(answer, requests.Response) and answer.status_code == 200:
                return answer
            error, asked_wait = self._diagnose(answer)
            if asked_wait is None:
                raise error
            now = time.monotonic()
            if asked_wait and now + asked_wait > deadline:
                raise UnavailableError(f"{error} Try again in {asked_wait:.0f} seconds.")
            if not waits or now + waits[0] > deadline:
                raise UnavailableError(str(error)) if now - started > _SLOW_FAILURE_SECONDS else error
            self._quiet_until = max(self._quiet_until, now + asked_wait)
            self._wait(waits.pop(0))

    def _send(
        self, origin: str, target: str, headers: Mapping[str, str] | None, seconds: float
    ) -> requests.Response | OSError:
        """Returns a failure, since one raised from it would carry it along, and with it the address."""
        answer: requests.Response | OSError
        try:
            answer = self._session.get(
                origin + target,
                headers=headers,
                timeout=(min(_CONNECT_SECONDS, seconds), seconds),
                # A redirect would hand the key to another host.
                allow_redirects=not self.access.key,
            )
        except OSError as error:
            answer = error
        with self._lock:
            self.requests += 1
        if self._tell:
            result = answer.status_code if isinstance(answer, requests.Response) else type(answer).__name__
            self._tell(self._scrubbed(f"{result} {origin.rpartition('@')[2]}{target}"))
        return answer

    def _diagnose(self, answer: requests.Response | OSError) -> tuple[ServiceError, float | None]:
        """The error, and the least wait before another attempt, or None if that would be no use."""
        host = self.access.host
        proxy_advice = "Check HTTPS_PROXY and NO_PROXY, and the proxy's user name and password."
        if isinstance(answer, requests.exceptions.SSLError):
            return UnavailableError(
                f"The certificate of {host} was not accepted. If a proxy inspects traffic, add its "
                "certificate to the system's, or name the file in REQUESTS_CA_BUNDLE."
            ), None
        if isinstance(answer, requests.exceptions.ProxyError):
            return UnavailableError(f"The proxy did not connect to {host}. {proxy_advice}"), 0
        if isinstance(answer, requests.exceptions.ChunkedEncodingError):
            return ServiceError("The reply was cut off."), 0
        if isinstance(answer, requests.ReadTimeout):
            return UnavailableError(f"{host} did not answer in time."), None
        if isinstance(answer, requests.ConnectionError):
            return UnavailableError(f"{host} could not be reached. Behind a proxy, set HTTPS_PROXY."), 0
        if isinstance(answer, OSError):
            # The text of requests' own errors may hold a proxy's password.
            cause = type(answer).__name__ if isinstance(answer, requests.RequestException) else answer
            return UnavailableError(f"The request to {host} failed: {cause}."), None
        status, stated = answer.status_code, _STATED_REASON.search(answer.text)
        reason = f": {self._quoted(stated[1] or stated[2] or '')}" if stated else ""
        said = f"{host} answered {status}{reason.rstrip('.')}."
        if status == 407:
            return UnavailableError(f"The proxy asks for a password. {proxy_advice}"), None
        if self.access.key and (status in (401, 403) or "api key" in reason.lower()):
            return RefusedKeyError(f"The key in {self.access.key_variable} was refused. {said}"), None
        if status == 429:
            return UnavailableError(f"Too many requests. {said}"), _retry_after(answer, THROTTLED_WAIT)
        if status >= 500:
            return ServiceError(said), _retry_after(answer, 0)
        return (NotThereError if status == 404 else ServiceError)(said), None

    def _scrubbed(self, text: str) -> str:
        key = self.access.key
        return text.replace(key, "***").replace(quote_plus(key), "***") if key else text

    def _quoted(self, text: str) -> str:
        """Somebody else's words, fit for one line of a message."""
        printable = "".join(letter if letter.isprintable() else " " for letter in self._scrubbed(text))
        return " ".join(printable.split())[:_LONGEST_REASON]

    def _hide_key(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._scrubbed(record.getMessage()), None
        return True


def _retry_after(response: requests.Response, otherwise: float) -> float:
    with suppress(KeyError, InvalidHeader):
        return Retry().parse_retry_after(response.headers["Retry-After"])
    return otherwise
