"""The one way to a service: rate limits, retries, deadlines, and errors that hold no key.

The retries are not left to urllib3, which knows nothing of the fetch's deadline, does not repeat a reply that
is cut off, and would let each thread find out for itself that the service has asked for a pause.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from epf_cli.errors import BadInputError, EpfError
from epf_cli.sources.services.transfer import RangeIgnoredError, TooLargeError, Transfer, new_session

MEGABYTE = 1_000_000
UNPACED_HOSTS = ("localhost", "127.0.0.1", "::1")
"""A service's limits do not bind a copy of it on this machine."""
RETRY_WAITS = (1.0, 2.0)
"""The seconds before the second and the third attempt, after an error that may pass."""
THROTTLED_WAIT = 30.0
"""The seconds to wait after a 429 (too many requests) that does not say how long."""

# One request waits no longer in all, and no more often, when the service says to come back later.
_MOST_THROTTLED_SECONDS, _MOST_THROTTLES = 300.0, 5
# A request that took longer than this to fail counts as a timeout, and is not repeated.
_SLOW_FAILURE_SECONDS = 30.0
_OVERLOAD_STATUSES = (408, 413, 504)
_WEB_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_STATED_REASON = re.compile(r'<text>([^<]*)</text>|"(?:reason|detail)"\s*:\s*"([^"]*)"')
_LONGEST_REASON, _REASON_WITHIN_BYTES = 240, 8192


class ServiceError(EpfError):
    """One request failed. The message holds no key."""


class NotThereError(ServiceError):
    """The service answered 404. Only its module knows whether that means that there is no data."""


class OverloadError(ServiceError):
    """The reply was too slow or too large. A request for fewer days may succeed."""


class OutOfTimeError(ServiceError):
    """The fetch's budget ended before the reply came."""


class UnavailableError(ServiceError):
    """Further requests would fail too."""


class RefusedKeyError(UnavailableError):
    pass


@dataclass(frozen=True)
class Pace:
    """A rate limit on each path: `burst` calls may go out at once, and after that `per_minute`."""

    per_minute: float
    burst: float


@dataclass(frozen=True)
class Access:
    hosts: tuple[str, ...]
    """The main one first."""
    url_variable: str
    """The environment variable that can replace the scheme and host."""
    key_variable: str = ""
    """A service that takes a key is a default source only once the key is set."""
    needs_key: bool = False
    key_host_prefix: str = ""
    connections: int = 1
    pace: Pace | None = None
    patience: float = 120
    """How many seconds a whole reply may take."""
    most_bytes: int = 32 * MEGABYTE
    """The limit on one reply, unpacked. It is several times the size of the largest real one."""

    @property
    def key(self) -> str:
        return _setting(self.key_variable) if self.key_variable else ""

    def origin(self, host: str = "") -> str:
        """The scheme and host that stand for one of `hosts`."""
        prefix = self.key_host_prefix if self.key else ""
        return _setting(self.url_variable).rstrip("/") or f"https://{prefix}{host or self.hosts[0]}"

    def host(self, host: str = "") -> str:
        """One of `hosts` as it is really called, without any password in the replacement."""
        return urlsplit(self.origin(host)).netloc.rpartition("@")[2]

    def check(self) -> None:
        """Refuses settings that cannot work."""
        try:
            parts = urlsplit(self.origin())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise BadInputError(f"{self.url_variable} must be a scheme and host, like https://mirror:8443.")
        if self.needs_key and not self.key:
            raise BadInputError(f"{self.hosts[0]} needs a key. Set {self.key_variable}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise BadInputError(f"{self.key_variable} holds a character that no key has. Copy it again.")


def _setting(variable: str) -> str:
    # `set NAME="value"` on Windows keeps the quotes.
    return os.environ.get(variable, "").strip().strip("\"'")


class Channel:
    """What all links to one service share: its connections and its rate limit. Close it after use."""

    def __init__(self, access: Access) -> None:
        self.access, self.session = access, new_session()
        self.quiet_until: dict[str, float] = defaultdict(float)
        """By origin: until when the service has asked to be left alone."""
        self.replies: dict[str, requests.Response | ServiceError] = {}
        """What `Link.get_once` has got, by path and query."""
        self.reply_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.first_day_asked = date.max
        """For a service whose reply is the same for all markets: the day from which they all ask."""
        self._lock = threading.Lock()
        self._paid_until: dict[str, float] = {}

    def close(self) -> None:
        self.session.close()

    def delay(self, path: str, calls: float = 1, book: bool = False) -> float:
        """How many seconds a request to this path must wait. With `book`, it is counted as sent then.

        Each call moves a moment in the future on by its share of a minute. Requests may go out as long as
        that moment is no more than a burst's worth of calls away.
        """
        if (pace := self.access.pace) is None or urlsplit(self.access.origin()).hostname in UNPACED_HOSTS:
            return 0
        with self._lock:
            now, seconds_a_call = time.monotonic(), 60 / pace.per_minute
            paid_until = max(self._paid_until.get(path, now), now) + calls * seconds_a_call
            if book:
                self._paid_until[path] = paid_until
            return max(paid_until - pace.burst * seconds_a_call - now, 0)


class Link:
    """One job's use of a channel. May be shared between threads."""

    def __init__(
        self,
        channel: Channel,
        tell: Callable[[str], None] | None = None,
        seconds: float = inf,
        patience: float = inf,
    ) -> None:
        """All waiting ends `seconds` from now, and one reply may take `patience` seconds at most."""
        self.channel, self.access = channel, channel.access
        self.requests = self.bytes = 0
        self._tell, self._patience = tell, min(patience, self.access.patience)
        self._deadline = time.monotonic() + seconds
        self._lock, self._stopped = threading.Lock(), threading.Event()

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
        """A successful reply that is neither empty nor a web page. `calls` is its cost in the rate limit."""
        # A turn that comes too late is not booked, since it would hold up other links.
        self._check_time(self.channel.delay(path, calls))
        self.wait(self.channel.delay(path, calls, book=True))
        query = f"?{urlencode(params)}" if params else ""
        response = self._get_with_retries(host, path + query, headers or {})
        if not response.content.strip():
            raise ServiceError("The reply was empty.")
        if _WEB_PAGE.match(response.content) and not path.endswith("/"):
            raise ServiceError("A web page came in place of data: a maintenance notice, or a proxy's.")
        # Spares requests a slow guess. All these services write UTF-8 or plain ASCII.
        response.encoding = "utf-8"
        return response

    def get_once(self, path: str, params: Mapping[str, Any] | None = None) -> requests.Response:
        """Like `get`, for a reply that many tasks or markets need: a fetch asks for it only once."""
        key, replies = f"{path} {params}", self.channel.replies
        with self.channel.reply_locks[key]:
            if key not in replies:
                try:
                    replies[key] = self.get(path, params)
                except ServiceError as error:
                    # Another market's link may have more time than this one.
                    if self.stopped or isinstance(error, OutOfTimeError):
                        raise
                    replies[key] = error
        if isinstance(found := replies[key], ServiceError):
            raise type(found)(str(found))
        return found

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

    def _check_time(self, seconds: float) -> None:
        if time.monotonic() + max(seconds, 0) >= self._deadline:
            raise OutOfTimeError(f"{self.access.host()} did not answer in time.")

    def wait(self, seconds: float) -> None:
        """Sleeps, unless the link is stopped meanwhile."""
        if self._stopped.wait(max(seconds, 0)):
            raise UnavailableError("The fetch was stopped.")

    def _get_with_retries(self, host: str, target: str, headers: Mapping[str, str]) -> requests.Response:
        origin, quiet_until = self.access.origin(host), self.channel.quiet_until
        waits = list(RETRY_WAITS)
        throttles: list[float] = []
        while True:
            self._check_time(pause := quiet_until[origin] - time.monotonic())
            self.wait(pause)
            started = time.monotonic()
            answer = self._send(origin, target, headers)
            if isinstance(answer, requests.Response) and answer.status_code in (200, 206):
                return answer
            error, asked_wait = self._diagnose(answer, self.access.host(host))
            now = time.monotonic()
            if isinstance(answer, requests.ReadTimeout) and now >= self._deadline:
                raise OutOfTimeError(str(error))
            if asked_wait is None:
                raise error
            if asked_wait:
                throttles.append(asked_wait)
                too_long = sum(throttles) > _MOST_THROTTLED_SECONDS or now + asked_wait >= self._deadline
                if too_long or len(throttles) > _MOST_THROTTLES:
                    raise UnavailableError(f"{error} Try again in {asked_wait:.0f} seconds.")
                quiet_until[origin] = max(quiet_until[origin], now + asked_wait)
            elif now - started > _SLOW_FAILURE_SECONDS:
                raise OverloadError(str(error))
            elif waits and now + waits[0] < self._deadline:
                self.wait(waits.pop(0))
            else:
                raise error

    def _send(self, origin: str, target: str, headers: Mapping[str, str]) -> requests.Response | OSError:
        seconds = max(min(self._patience, self._deadline - time.monotonic()), 0.01)
        transfer = Transfer(self.channel.session, seconds, self.access.most_bytes)
        # A redirect would hand the key to another host.
        answer = transfer.get(origin + target, headers, not self.access.key, self._stopped)
        with self._lock:
            self.requests += 1
            self.bytes += len(answer.content) if isinstance(answer, requests.Response) else 0
        if self._tell:
            result = answer.status_code if isinstance(answer, requests.Response) else type(answer).__name__
            self._tell(self._scrubbed(f"{result} {origin.rpartition('@')[2]}{target}"))
        return answer

    def _diagnose(self, answer: requests.Response | OSError, host: str) -> tuple[ServiceError, float | None]:
        """The error, and the least wait before another attempt, or None if that would be no use."""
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
            return OverloadError(f"{host} did not answer in time."), None
        if isinstance(answer, TooLargeError):
            limit = self.access.most_bytes / MEGABYTE
            return OverloadError(f"A reply of {host} was larger than the {limit:g} MB allowed."), None
        if isinstance(answer, RangeIgnoredError):
            return UnavailableError(
                f"A whole file came from {host} in place of a part. A proxy must pass on the Range header."
            ), None
        if isinstance(answer, requests.ConnectionError):
            return UnavailableError(f"{host} could not be reached. Behind a proxy, set HTTPS_PROXY."), 0
        if isinstance(answer, OSError):
            # The text of requests' own errors may hold a proxy's password.
            cause = type(answer).__name__ if isinstance(answer, requests.RequestException) else answer
            return UnavailableError(f"The request to {host} failed: {cause}."), None
        status = answer.status_code
        stated = _STATED_REASON.search(answer.content[:_REASON_WITHIN_BYTES].decode(errors="replace"))
        reason = f": {self._quoted(stated[1] or stated[2] or '')}" if stated else ""
        said = f"{host} answered {status}{reason.rstrip('.')}."
        if status == 407:
            return UnavailableError(f"The proxy asks for a password. {proxy_advice}"), None
        if self.access.key and (status in (401, 403) or "api key" in reason.lower()):
            return RefusedKeyError(f"The key in {self.access.key_variable} was refused. {said}"), None
        if status == 429:
            return UnavailableError(f"Too many requests. {said}"), _retry_after(answer, THROTTLED_WAIT)
        if status in _OVERLOAD_STATUSES:
            return OverloadError(said), _retry_after(answer, 0)
        if status >= 500:
            return ServiceError(said), _retry_after(answer, 0)
        return (NotThereError if status == 404 else ServiceError)(said), None

    def _scrubbed(self, text: str) -> str:
        key = self.access.key
        return text.replace(key, "***").replace(quote_plus(key), "***") if key else text

    def _quoted(self, text: str) -> str:
        """A service's own text, made fit for one line of a message."""
        letters = self._scrubbed(text)[:_REASON_WITHIN_BYTES]
        printable = "".join(letter if letter.isprintable() else " " for letter in letters)
        return " ".join(printable.split())[:_LONGEST_REASON]


def _retry_after(response: requests.Response, otherwise: float) -> float:
    with suppress(KeyError, InvalidHeader):
        return Retry().parse_retry_after(response.headers["Retry-After"])
    return otherwise
