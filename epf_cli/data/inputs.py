"""What a forecast can rest on."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Input(NamedTuple):
    """One column of one zone: its values, or the outlooks of it.

    >>> print(Input("load"), Input("gen_solar", zone="FR", is_outlook=True))
    load FR:outlook:gen_solar
    """

    column: str
    zone: str = ""
    """A neighbour's name. Empty for the zone that is being forecast."""
    is_outlook: bool = False

    def __str__(self) -> str:
        zone = f"{self.zone}:" if self.zone else ""
        return f"{zone}outlook:{self.column}" if self.is_outlook else f"{zone}{self.column}"


PRICE = Input("price")


def names_used(used: Iterable[Input]) -> list[str]:
    """As `inputs_used` lists them. Every model uses the price."""
    return [str(one) for one in (PRICE, *used)]


def names_unused(held: Iterable[Input], used: Collection[Input]) -> list[str]:
    return [str(one) for one in held if one not in used]
