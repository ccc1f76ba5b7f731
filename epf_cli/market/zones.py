"""The built-in bidding zones. Loads no numeric library, so that help and completion stay quick."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, time
from typing import NamedTuple

from epf_cli.errors import unknown_name

# The coupled auction's delivery day runs from midnight to midnight in Brussels in every zone, also where
# the clocks on the wall differ (Portugal, Ireland, Finland, the Baltic states, Romania, Bulgaria, Greece).
CENTRAL_EUROPE = "Europe/Brussels"
QUARTER_HOUR_SWITCH = date(2025, 10, 1)
LAST_JOINT_DAY = date(2018, 9, 30)
"""Until this day Germany shared its bidding zone with Austria."""
WITH_EXAA = ("DE", "AT", "DE-AT-LU")
"""The zones that have a second auction, at 10:15."""


class PriceLimits(NamedTuple):
    since: date
    """The first delivery day on which they hold."""
    floor: float
    ceiling: float


# The harmonised limits of the coupled auction. They widen whenever prices have come near them.
_EUROPEAN_LIMITS = (
    PriceLimits(date.min, -500, 3000),
    PriceLimits(date(2022, 5, 11), -500, 4000),
    PriceLimits(date(2026, 5, 29), -600, 4000),
)
_SERBIAN_LIMITS = (PriceLimits(date.min, 0, 4000), PriceLimits(date(2026, 5, 6), -500, 4000))
_BRITISH_LIMITS = (PriceLimits(date.min, -500, 6000),)


@dataclass(frozen=True)
class Market:
    name: str
    timezone: str
    """The zone whose midnight starts a delivery day."""
    holidays: str | None = None
    """An ISO 3166 country, or a country and its region: DE, US-PA."""
    currency: str = "EUR"
    quarter_hours_from: date | None = None
    gate_closure: time = time(12)
    """When bidding ends, in market time on the day before delivery."""
    results: time = time(13)
    """By when the prices are usually out."""
    price_limits: tuple[PriceLimits, ...] = ()
    """Oldest first."""

    @property
    def price_unit(self) -> str:
        return f"{self.currency}/MWh"


# A zone's name starts with its country.
_COUPLED = """
    AT BE BG CZ DE DK1 DK2 EE ES FI FR GR HR HU IT-CALA IT-CNOR IT-CSUD IT-NORD IT-SARD IT-SICI IT-SUD
    IT-SACO-AC IT-SACO-DC LT LV NL NO1 NO2 NO3 NO4 NO5 PL PT RO SE1 SE2 SE3 SE4 SI SK
"""
_HOURLY = """
    AL BA DE-AT-LU IE IT-BRNN IT-FOGN IT-GR IT-MALTA IT-NORD-AT IT-NORD-CH IT-NORD-FR IT-NORD-SI
    IT-PRGP IT-ROSN ME MK MT NO2-NSL XK
"""
COUPLED = frozenset(_COUPLED.split())
LIMITS_UNKNOWN = frozenset({"AL", "BA", "CY", "IE", "ME", "MK", "MT", "NO2-NSL", "XK"})
"""Uncoupled zones in euros. The coupled auction's limits will do for a forecast there, but not for bids."""


def _european(name: str) -> Market:
    return Market(name, CENTRAL_EUROPE, name[:2], price_limits=_EUROPEAN_LIMITS)


_ZONES = [
    *(replace(_european(name), quarter_hours_from=QUARTER_HOUR_SWITCH) for name in COUPLED),
    *map(_european, _HOURLY.split()),
    replace(_european("CH"), gate_closure=time(11), results=time(11, 15)),
    Market("RS", CENTRAL_EUROPE, "RS", "EUR", None, time(11), time(11, 10), _SERBIAN_LIMITS),
    Market("CY", "Asia/Nicosia", "CY"),
    # Of Britain's two morning auctions, the first closes at 10:20 and the second has cleared by 11:00.
    Market("GB", CENTRAL_EUROPE, "GB-ENG", "GBP", None, time(10, 20), time(11), _BRITISH_LIMITS),
    Market("GE", "Asia/Tbilisi", "GE", "GEL"),
    Market("MD", "Europe/Chisinau", "MD", "MDL"),
    Market("TR", "Europe/Istanbul", "TR", "TRY"),
    *(Market(name, "Europe/Kyiv", "UA", "UAH") for name in ("UA", "UA-BEI", "UA-IPS")),
]
ZONES = {zone.name: zone for zone in sorted(_ZONES, key=lambda zone: zone.name)}

_OTHER_NAMES = {
    "DE-LU": "DE",
    "LU": "DE",
    "IE-SEM": "IE",
    "SEM": "IE",
    "UK": "GB",
    "IT-North": "IT-NORD",
    "IT-Centre-North": "IT-CNOR",
    "IT-Centre-South": "IT-CSUD",
    "IT-South": "IT-SUD",
    "IT-Calabria": "IT-CALA",
    "IT-Sardinia": "IT-SARD",
    "IT-Sicily": "IT-SICI",
}


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).upper()


_BY_LETTERS = {_letters(name): zone for name, zone in ZONES.items()} | {
    _letters(other): ZONES[name] for other, name in _OTHER_NAMES.items()
}


def built_in(name: str) -> Market | None:
    """The zone of this name, whatever its letter case and punctuation."""
    return _BY_LETTERS.get(_letters(name))


def find_market(name: str, own: Mapping[str, Market] | None = None) -> Market:
    """One of the user's `own` markets or a built-in zone."""
    own = own or {}
    market = {_letters(key): value for key, value in own.items()}.get(_letters(name)) or built_in(name)
    if market is None:
        advice = "To add your own, put a [markets.NAME] table with its timezone into epf.toml in the cache."
        raise unknown_name("market", name, [*own, *ZONES], advice)
    return market
