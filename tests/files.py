"""Writing small files for the tests of reading, and looking at what became of them."""

from pathlib import Path

import pandas as pd

BERLIN = ("--timezone", "Europe/Berlin")


def saved(name, *lines, encoding="utf-8"):
    """A file of these lines in the current folder."""
    path = Path(name)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode(encoding))
    return path


def held(epf, column="price", minutes=60):
    """A column of the prepared table as {"10-27 00:00": value}, in UTC and without its gaps."""
    values = epf.table("prepare", "--resolution", minutes).set_index("time")[column].dropna()
    return dict(zip(values.index.strftime("%m-%d %H:%M"), values, strict=True))


def on_the_wall(table):
    """A table with its times as a German clock shows them, without an offset."""
    return table.assign(time=pd.DatetimeIndex(table["time"]).tz_convert("Europe/Berlin").tz_localize(None))
