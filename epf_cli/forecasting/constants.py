"""The fitted constants of bands and paths. `scripts/fit_bands.py` and `fit_spreads.py` write them."""

import json
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("constants.json")


@cache
def fitted(part: str) -> dict[str, float]:
    """`below` and `above` for the bands, `zero` and `tails` for the distribution, `copula` or `markets`."""
    constants: dict[str, float] = json.loads(FILE.read_text("utf-8"))[part]
    return constants
