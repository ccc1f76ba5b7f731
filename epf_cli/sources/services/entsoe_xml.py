"""ENTSO-E's market documents, read strictly.

entsoe-py's own parser pads a cut-off document, mixes the two German auctions and ignores the currency.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Resolution
from epf_cli.sources.services.link import ServiceError

NO_DATA = "No matching data"
_RESOLUTIONS = {
    "PT15M": Resolution.QUARTER,
    "PT30M": Resolution.HALF,
    "PT60M": Resolution.HOUR,
    "PT1H": Resolution.HOUR,
}
_REPEATING_CURVE = "A03"
# The service has been known to stop a series after this many points, which then looks like a flat tail.
_CUT_AT_POINTS = 1000
# A few bytes can describe a long period. These limits are far beyond a month of all kinds of generation.
_MOST_PERIODS, _MOST_PERIOD_DAYS = 10_000, 20_000


@dataclass(frozen=True)
class Period:
    """An unbroken stretch of one series."""

    resolution: Resolution
    values: pd.Series
    last_position: int
    """Of the last point that was sent, from 1. The values after it are repeats of it."""
    unit: str
    """MAW, or a currency and MWH, as in EUR/MWH."""
    auction: str | None
    """Where a zone has two: 1 is the coupled auction, 2 is EXAA's."""
    production_type: str | None
    is_consumption: bool


def periods(document: str) -> list[Period]:
    """Empty if the service says that it has no data."""
    root = ElementTree.fromstring(document)
    if root.tag.endswith("Acknowledgement_MarketDocument"):
        # "No data" and real errors share one code, so only the text tells them apart.
        reason = root.findtext("{*}Reason/{*}text", "")
        if NO_DATA in reason:
            return []
        raise ServiceError(f"The request was turned down: {reason}")
    if not root.tag.endswith("_MarketDocument"):
        raise ValueError("not a market document")
    edges = [_edges(period) for period in root.iterfind("{*}TimeSeries/{*}Period")]
    if len(edges) > _MOST_PERIODS or sum(abs(end - start).days for start, end in edges) > _MOST_PERIOD_DAYS:
        raise ValueError("it holds far more than was asked for")
    found = []
    for series in root.iterfind("{*}TimeSeries"):
        # Intraday auctions come in the same kind of document.
        if series.findtext("{*}contract_MarketAgreement.type", "A01") != "A01":
            continue
        price_unit = "/".join(
            series.findtext(f"{{*}}{n}_Unit.name", "") for n in ("currency", "price_Measure")
        )
        found += [
            Period(
                *_values(period, series.findtext("{*}curveType") == _REPEATING_CURVE),
                series.findtext("{*}quantity_Measure_Unit.name", price_unit),
                series.findtext("{*}classificationSequence_AttributeInstanceComponent.position"),
                series.findtext("{*}MktPSRType/{*}psrType"),
                series.find("{*}outBiddingZone_Domain.mRID") is not None,
            )
            for period in series.iterfind("{*}Period")
        ]
    return found


def _edges(period: ElementTree.Element) -> tuple[datetime, datetime]:
    start, end = (period.findtext(f"{{*}}timeInterval/{{*}}{edge}", "").strip() for edge in ("start", "end"))
    return datetime.fromisoformat(start), datetime.fromisoformat(end)


def _values(period: ElementTree.Element, omitted_repeat: bool) -> tuple[Resolution, pd.Series, int]:
    namespace = period.tag.removesuffix("Period")

    def texts(tag: str) -> list[str]:
        return [(element.text or "").strip() for element in period.iter(namespace + tag)]

    resolution = _RESOLUTIONS[texts("resolution")[0]]
    start, end = _edges(period)
    step = timedelta(minutes=resolution.minutes)
    if start.timestamp() % step.total_seconds():
        raise ValueError(f"a period of {resolution} starts at {start}")
    times = pd.date_range(start, end, freq=step, inclusive="left", unit="us", name="time").tz_convert("UTC")
    positions = np.array(texts("position"), dtype=int)
    amounts = np.array(texts("price.amount") or texts("quantity"), dtype=float)
    if len(amounts) != len(positions) or ((positions < 1) | (positions > len(times))).any():
        raise ValueError(f"the points do not fit the period from {start}")
    values = np.full(len(times), np.nan)
    values[positions - 1] = amounts
    series = pd.Series(values, times)
    if omitted_repeat:
        series = series.ffill(limit_area="inside" if len(positions) == _CUT_AT_POINTS else None)
    return resolution, series, positions.max(initial=0)
