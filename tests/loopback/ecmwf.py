import json
import re

import numpy as np
import pandas as pd

from tests.loopback import grib
from tests.loopback.server import Reply, Server
from tests.loopback.world import HOUR, now

ROOTS = ("/ecmwf-open-data", "/forecasts", "")
FILE = re.compile(
    r"(?P<root>.*)/(?P<day>\d{8})/(?P<hour>00|12)z/ifs/0p25/oper/(?P=day)(?P=hour)0000-(?P<step>\d+)h-oper-fc"
    r"\.(?P<kind>index|grib2)"
)
STEPS = [*range(0, 144, 3), *range(144, 361, 6)]
EUROPE = np.arange(72, 33.9, -0.5), np.arange(-12, 46.1, 0.5)
GLOBE = np.arange(90, -90.1, -0.25), np.arange(-180, 180, 0.25)


def run_and_step(request):
    asked = FILE.fullmatch(request.path)
    return pd.Timestamp(f"{asked['day']}T{asked['hour']}:00Z"), int(asked["step"])


class Ecmwf(Server):
    """Stands for all three copies. Every run says what `data` does, at the time of the request.

    `regions` gives other weather to boxes: (south, north, west, east). The real grid, `GLOBE`, is slow.
    `tables` decides how the fields are named, and `lacks` leaves fields out.
    """

    def __init__(self, data):
        super().__init__(data)
        self.grid, self.regions, self.roots = EUROPE, {}, ROOTS
        self.tables, self.lacks = grib.OLD_TABLES, lambda name, step: False
        self.out_after = lambda run, step: 7 * HOUR + step * HOUR / 540
        self.bytes_sent, self._files = 0, {}

    def answer(self, request):
        asked = FILE.fullmatch(request.path)
        if not asked or asked["root"] not in self.roots:
            return Reply(status=404)
        run, step = run_and_step(request)
        is_covered = self.data.index[0] <= run and run + step * HOUR <= self.data.index[-1]
        if step not in STEPS or not is_covered or run + self.out_after(run, step) > now():
            return Reply(status=404)
        if asked["kind"] == "index" or (run, step) not in self._files:
            self._files[run, step] = self._messages(run, step)
        reply = self._index(run, step) if asked["kind"] == "index" else self._part(run, step, request)
        self.bytes_sent += len(reply.body)
        return reply

    def _index(self, run, step):
        lines, offset = [], 0
        for name, message in self._files[run, step].items():
            about = {"date": f"{run:%Y%m%d}", "time": f"{run:%H%M}", "step": str(step)}
            about |= grib.index_keys(name, self.tables)
            lines.append(json.dumps(about | {"_offset": offset, "_length": len(message)}))
            offset += len(message)
        return Reply("\n".join(lines) + "\n")

    def _part(self, run, step, request):
        whole = b"".join(self._files[run, step].values())
        if "Range" not in request.headers:
            return Reply(whole)
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        return Reply(whole[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/{len(whole)}"})

    def _messages(self, run, step):
        latitudes, longitudes = self.grid
        fields = np.empty((len(grib.PARAMETERS), len(latitudes), len(longitudes)))
        for (south, north, west, east), weather in {(-90, 90, -180, 180): self.data, **self.regions}.items():
            inside = ((latitudes >= south) & (latitudes <= north))[:, None]
            inside = inside & (longitudes >= west) & (longitudes <= east)
            fields[:, inside] = np.array(_values(weather, run, step))[:, None]
        return {
            name: grib.message(name, run, run + step * HOUR, latitudes, longitudes, values, self.tables)
            for name, values in zip(grib.PARAMETERS, fields, strict=True)
            if not self.lacks(name, step)
        }


def _values(weather, run, step):
    """In the order of `grib.PARAMETERS`. The wind turns round from step to step."""
    first = weather.index.get_loc(run)
    at, direction = weather.iloc[first + step], np.pi * step / 3 + 1
    aloft = at["wind_speed_100m"] * np.array([np.cos(direction), np.sin(direction)])
    joules = weather["radiation"].to_numpy()[first : first + step].sum() * 3600
    return [at["temperature"] + 273.15, at["wind_speed"], *aloft, joules, 35, -20]
