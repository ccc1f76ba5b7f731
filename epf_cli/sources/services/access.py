"""Where a service is, what key it takes, and how many requests it allows."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from epf_cli.errors import BadInputError

MEGABYTE = 1_000_000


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
