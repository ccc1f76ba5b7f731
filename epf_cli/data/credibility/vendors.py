"""Validating a vendor's price forecasts. They may be poor: only what shows a broken feed is set aside."""

from collections import deque
from datetime import datetime, timedelta

import numpy as np

from epf_cli.data.column import Floats
from epf_cli.data.credibility.bounds import is_code
from epf_cli.data.credibility.price_units import LEAST_EXCHANGE_RATE, SUBSTANTIAL_PRICE

_LEAST_QUARTERS = 4 * 23
# A revision changes the prices' shape too. The same shape at another size is a change of unit or sign.
_SAME_SHAPE = 0.9
# Prices near zero may well be tripled by a revision, so there only the larger factor shows another unit.
_OTHER_UNIT = 6
# A forecast may go this many times beyond all of the last weeks' forecasts, if those span a week at least.
_BEYOND_THE_RECORD, _RECORD, _SHORTEST_RECORD = 4, timedelta(days=28), timedelta(days=7)


class VendorJudge:
    """Validates one vendor's forecasts in the order of their issue."""

    def __init__(self) -> None:
        self._record: deque[tuple[datetime, float, float]] = deque()
        """The recent forecasts' issue time, mean and peak. With doubted ones, so a lasting change passes."""

    def verdict(
        self, issued: datetime, prices: Floats, earlier: Floats, limits: tuple[float, float]
    ) -> tuple[Floats, str]:
        """The prices with a gap for each that is not credible, and the reason.

        `earlier` is the vendor's last sound forecast of the same times, and `limits` are the auction's.

        >>> week = 60 + 20 * np.sin(np.arange(672) / 15)
        >>> VendorJudge().verdict(datetime(2025, 3, 3), week / 10, week, (-500, 4000))[1]
        'repeats the one before in another unit'
        """
        impossible = (prices < limits[0]) | (prices > limits[1]) | is_code(prices)
        possible = np.where(impossible, np.nan, prices)
        if len(given := possible[np.isfinite(possible)]) >= _LEAST_QUARTERS:
            beyond = self._beyond_the_record(issued, np.abs(given))
            if reason := _standstill(given) or _other_unit(possible, earlier) or beyond:
                return np.full(prices.shape, np.nan), reason
        return possible, f"holds {prices[impossible][0]:g}, which is no price" if impossible.any() else ""

    def _beyond_the_record(self, issued: datetime, sizes: Floats) -> str:
        """This finds another unit also where forecasts do not overlap, as those of one day do not."""
        while self._record and issued - self._record[0][0] > _RECORD:
            self._record.popleft()
        earlier = list(self._record)
        self._record.append((issued, sizes.mean(), sizes.max()))
        if not earlier or issued - earlier[0][0] < _SHORTEST_RECORD:
            return ""
        if sizes.mean() > _BEYOND_THE_RECORD * max(mean for _, mean, _ in earlier):
            return "is many times higher than any of the last weeks"
        if sizes.max() * _BEYOND_THE_RECORD < min(peak for _, _, peak in earlier):
            return "is many times lower than any of the last weeks"
        return ""


def _standstill(prices: Floats) -> str:
    return "" if np.ptp(prices) else f"stands still at {prices[0]:g}"


def _other_unit(prices: Floats, earlier: Floats) -> str:
    shared = np.isfinite(prices + earlier)
    new, old = prices[shared], earlier[shared]
    if len(new) < _LEAST_QUARTERS or not (np.ptp(new) and np.ptp(old)):
        return ""
    likeness, sizes = np.corrcoef(new, old)[0, 1], np.abs([new, old]).mean(axis=1)
    factor = LEAST_EXCHANGE_RATE if sizes.min() >= SUBSTANTIAL_PRICE else _OTHER_UNIT
    if likeness > _SAME_SHAPE and sizes.max() > factor * sizes.min():
        return "repeats the one before in another unit"
    if likeness < -_SAME_SHAPE and new.mean() * old.mean() < 0:
        return "repeats the one before with its signs flipped"
    return ""
