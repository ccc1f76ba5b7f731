import pandas as pd

from tests.loopback.server import Reply, Server
from tests.loopback.world import DAY, QUARTERS_FROM, ZONE, published

TOKEN = "5ec2e7-made-up-token"
TYPES = {"B04": "gas", "B16": "solar", "B18": "wind_offshore", "B19": "wind_onshore"}
TWO_AUCTIONS = ("10Y1001A1001A82H", "10Y1001A1001A63L", "10YAT-APG------L")
SEQUENCE = "classificationSequence_AttributeInstanceComponent.position"
SERIES_ON_A_PAGE = 100


def document(*series):
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        f'<Publication_MarketDocument xmlns="urn:made-up">{"".join(series)}</Publication_MarketDocument>'
    )


def acknowledgement(text, status=200, content_type="text/xml"):
    body = (
        '<Acknowledgement_MarketDocument xmlns="urn:made-up">'
        f"<Reason><code>999</code><text>{text}</text></Reason></Acknowledgement_MarketDocument>"
    )
    return Reply(body, status, {"Content-Type": content_type})


def periods(values, minutes, tag):
    """A period for each unbroken stretch. A value that repeats the one before is left out."""
    text, step = "", pd.Timedelta(minutes=minutes)
    for _, stretch in values.dropna().groupby(values.isna().cumsum()):
        amounts = stretch.tolist()
        points = "".join(
            f"<Point><position>{place + 1}</position><{tag}>{amount}</{tag}></Point>"
            for place, amount in enumerate(amounts)
            if not place or amount != amounts[place - 1]
        )
        text += (
            f"<Period><timeInterval><start>{stretch.index[0]:%Y-%m-%dT%H:%MZ}</start>"
            f"<end>{stretch.index[-1] + step:%Y-%m-%dT%H:%MZ}</end></timeInterval>"
            f"<resolution>PT{minutes}M</resolution>{points}</Period>"
        )
    return text


def price_series(values, minutes=15, sequence=None, currency="EUR"):
    if values.isna().all():
        return ""
    return (
        f"<TimeSeries><currency_Unit.name>{currency}</currency_Unit.name>"
        "<price_Measure_Unit.name>MWH</price_Measure_Unit.name>"
        + (f"<{SEQUENCE}>{sequence}</{SEQUENCE}>" if sequence else "")
        + f"<curveType>A03</curveType>{periods(values, minutes, 'price.amount')}</TimeSeries>"
    )


def power_series(values, production_type=None, direction="in"):
    if values.isna().all():
        return ""
    return (
        f"<TimeSeries><{direction}BiddingZone_Domain.mRID>zone</{direction}BiddingZone_Domain.mRID>"
        "<quantity_Measure_Unit.name>MAW</quantity_Measure_Unit.name><curveType>A03</curveType>"
        + (f"<MktPSRType><psrType>{production_type}</psrType></MktPSRType>" if production_type else "")
        + f"{periods(values, 15, 'quantity')}</TimeSeries>"
    )


class Entsoe(Server):
    """Unless it `filters_auctions`, it sends both German auctions whichever was asked for, EXAA's first."""

    filters_auctions = False

    def answer(self, request):
        query = request.query
        if TOKEN not in (request.headers.get("SECURITY_TOKEN"), query.get("securityToken")):
            return acknowledgement("Unauthorized. Missing or invalid security token.", 401)
        start, end = (pd.Timestamp(query[edge], tz="UTC") for edge in ("periodStart", "periodEnd"))
        if end - start > 28 * DAY:
            return acknowledgement("The period is longer than the one month allowed.", 400)
        series = []
        if start <= self.data.index[-1] and end > self.data.index[0]:
            found = self._series(query, lambda column: published(self.data, column, start, end))
            series = list(filter(None, found))[int(query.get("offset", 0)) :][:SERIES_ON_A_PAGE]
        if not series:
            return acknowledgement("No matching data found for this data item.")
        return Reply(document(*series), headers={"Content-Type": "text/xml"})

    def _series(self, query, values):
        kind, process = query["documentType"], query.get("processType")
        if kind == "A44":
            two = query["in_Domain"] in TWO_AUCTIONS
            asked = query.get(SEQUENCE) if self.filters_auctions else None
            if two and asked != "1":
                yield price_series(values("price_exaa"), sequence=2)
            if asked == "2":
                return
            prices = values("price")
            for _, day in prices.groupby(prices.index.tz_convert(ZONE).date):
                step = 1 if day.index[0] >= QUARTERS_FROM else 4
                yield price_series(day[::step], 15 * step, 1 if two else None)
        elif kind == "A65":
            yield power_series(values({"A16": "load", "A01": "load_forecast"}[process]), direction="out")
        elif kind == "A75":
            yield from (power_series(values(f"gen_{name}"), code) for code, name in TYPES.items())
            yield power_series(values("gen_gas") * 0 + 7, "B04", "out")
        else:
            suffix = {"A01": "", "A40": "_intraday", "A18": "_current"}[process]
            yield from (
                power_series(values(f"{name}_forecast{suffix}"), code) for code, name in TYPES.items()
            )
