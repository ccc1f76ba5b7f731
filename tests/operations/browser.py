"""Headless Chromium, driven through its DevTools protocol over a pipe."""

import json
import os
import subprocess
from contextlib import contextmanager
from itertools import count

from tests.loopback.server import Server

PHONE, DESKTOP = (390, 700), (1200, 900)


class Browser:
    def __init__(self, commands, replies):
        self._commands, self._replies, self._unread = commands, replies, b""
        self._numbers, self._session, self.events = count(1), {}, []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._read()).get("id") != number:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def _read(self):
        while b"\0" not in self._unread:
            chunk = os.read(self._replies, 1 << 22)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, page, size=DESKTOP):
        """Returns once the first plots are drawn."""
        phone = size == PHONE
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=size[0],
            height=size[1],
            deviceScaleFactor=1,
            mobile=phone,
        )
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.events.append(self._read())
        self.run(
            "Promise.all([...document.querySelectorAll('.plot')].map(plot => plot.drawing)).then(() => 0)"
        )
        return self

    def run(self, script):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result["exceptionDetails"]
        return result["result"].get("value")

    def settle(self):
        """Plotly draws a tooltip or a zoom up to 50 ms after its cause."""
        self.run("new Promise(done => setTimeout(() => requestAnimationFrame(done), 70))")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def tap(self, x, y):
        """With a finger. The browser adds a click of its own, as a phone does."""
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()

    def printed_text(self):
        """What is laid out while the page is being printed."""
        self.run("addEventListener('beforeprint', () => window.printed = document.body.innerText)")
        self.call("Page.printToPDF", transferMode="ReturnAsStream")
        return self.run("printed")

    @property
    def errors(self):
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [json.dumps(event["params"]) for event in self.events if event.get("method") in kinds]

    @property
    def requests(self):
        """Those beyond this computer's files."""
        asked = (
            each["params"]["request"]["url"]
            for each in self.events
            if each.get("method") == "Network.requestWillBeSent"
        )
        return {url for url in asked if not url.startswith(("file:", "data:", "blob:"))}


@contextmanager
def chromium(folder):
    (their_input, commands), (replies, their_output) = os.pipe(), os.pipe()
    # A proxy that has nothing keeps the browser's own requests on this machine.
    with Server() as proxy:
        line = [
            *(
                "chromium",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-sync",
            ),
            *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
            *(f"--user-data-dir={folder}", f"--proxy-server={proxy.url}"),
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        # Chromium expects the pipe at the descriptors 3 and 4.
        process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *line],
            stdin=their_input,
            stdout=their_output,
            stderr=subprocess.DEVNULL,
        )
        os.close(their_input)
        os.close(their_output)
        try:
            yield Browser(commands, replies)
        finally:
            os.close(commands)
            os.close(replies)
            process.terminate()
            process.wait()
