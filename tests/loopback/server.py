import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from requests.structures import CaseInsensitiveDict


@dataclass
class Request:
    target: str
    headers: CaseInsensitiveDict

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    body: bytes | str | Iterable[bytes] = b""
    """Parts are sent as they come, with no length ahead of them."""
    status: int | None = 200
    """With None, the body comes in place of the headers."""
    headers: dict = field(default_factory=dict)


def as_json(content, status=200):
    return Reply(json.dumps(content), status, {"Content-Type": "application/json"})


def with_nulls(values):
    return [None if np.isnan(value) else value for value in values.tolist()]


class Server:
    """Subclasses `answer`. A test may set `trouble` to a function of the request: a `Reply` that it returns
    is sent in place of the answer."""

    def __init__(self, data=None, tls=None):
        self.data, self.requests = data, []
        self.zones = {}
        """By name, the zones that have other data than `data`."""
        self.trouble = lambda request: None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def answer(self, request):
        return Reply(status=404)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        owner, request = self.server.owner, Request(self.path, CaseInsensitiveDict(self.headers))
        owner.requests.append(request)
        reply = owner.trouble(request) or owner.answer(request)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        is_whole = isinstance(body, bytes)
        length = {"Content-Length": len(body)} if is_whole else {}
        # A promised length that is not kept is how a test cuts a connection.
        self.close_connection = "Content-Length" in reply.headers or not is_whole
        with suppress(ConnectionError):
            if reply.status:
                self.send_response(reply.status)
                for name, value in (length | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
            if self.command != "HEAD":
                for part in [body] if is_whole else body:
                    self.wfile.write(part)

    do_HEAD = do_CONNECT = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
