import re

import pandas as pd

from tests.loopback.server import Reply, Server, as_json, with_nulls
from tests.loopback.world import DAY, ZONE, now, published

SERIES = {
    4169: "price",
    251: "price",
    410: "load",
    411: "load_forecast",
    123: "wind_onshore_forecast",
    3791: "wind_offshore_forecast",
    125: "solar_forecast",
    4067: "gen_wind_onshore",
    1225: "gen_wind_offshore",
    4068: "gen_solar",
    4071: "gen_gas",
}
OTHER_ZONES = {4170: "AT", 4996: "BE", 4997: "NO2", 252: "DK1", 253: "DK2", 254: "FR", 255: "IT-NORD"}
OTHER_ZONES |= {256: "NL", 257: "PL", 258: "SE4", 259: "CH", 260: "SI", 261: "CZ", 262: "HU"}


class Smard(Server):
    def answer(self, request):
        asked = re.fullmatch(
            r"/app/chart_data/(\d+)/DE/(?:index_quarterhour|\1_DE_quarterhour_(\d+))\.json", request.path
        )
        if not asked:
            return Reply(status=404)
        zone = OTHER_ZONES.get(int(asked[1]))
        column, data = "price" if zone else SERIES.get(int(asked[1])), self.zones.get(zone, self.data)
        if column not in data:
            return Reply(status=404) if asked[2] else as_json({"timestamps": []})
        first, last = data.index[0] - 6 * DAY, min(data.index[-1], now() + DAY)
        mondays = pd.date_range(
            first.tz_convert(ZONE).date(), last.tz_convert(ZONE).date(), freq="W-MON", tz=ZONE, unit="ms"
        )
        if not asked[2]:
            return as_json({"timestamps": mondays.asi8.tolist()})
        if int(asked[2]) not in mondays.asi8:
            return Reply(status=404)
        monday = pd.Timestamp(int(asked[2]), unit="ms", tz=ZONE)
        values = published(data, column, monday, monday + pd.DateOffset(days=7))
        amounts = with_nulls(values if column == "price" else values / 4)
        series = list(zip(values.index.as_unit("ms").asi8.tolist(), amounts, strict=True))
        return as_json({"meta_data": {"version": 1}, "series": series})
