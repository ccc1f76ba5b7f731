"""Made-up market days as publishers lay them out, and what the reader makes of them."""

import re
import shlex

import pandas as pd

from epf_cli.market.zones import ZONES
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.reading import read_files
from tests.support import prices

SPRING, AUTUMN = ("2024-03-30", "2024-04-01"), ("2024-10-26", "2024-10-28")
REPEATABLE = ("--column", "--where")


def days(span, minutes=60):
    """Prices by `time`, with each one's `wall` time, its `day` and its `period` counted from 1."""
    table = prices(*span, minutes)
    table["wall"] = table["time"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    table["day"] = table["wall"].dt.normalize()
    return table.assign(period=table.groupby("day").cumcount() + 1)


def comma(number, places=2):
    return f"{number:.{places}f}".replace(".", ",")


def read(path, market="DE", **options):
    """The values of a file by `time`, at whatever resolution each has, and the warnings."""
    (file,), batches = read_files([path], ZONES[market], ReadOptions(**options))
    return pd.concat([batch.values for batch in batches]).groupby(level=-1).first(), file.warnings


def assert_prices(values, truth, column="price"):
    expected = truth.set_index("time")["price"]
    pd.testing.assert_series_equal(values[column].dropna(), expected, check_names=False, check_freq=False)


def proposed(message):
    """The options in a message, as a shell would hand them over. Of alternatives, the first."""
    options, message = {}, re.sub(r""" or --column ("[^"]*"|'[^']*')""", "", message)
    for option, value in re.findall(r"""(--[a-z-]+) ("[^"]*"|'[^']*'|[\w/+-]+|[.,])""", message):
        options.setdefault((option, value) if option in REPEATABLE else option, [option, *shlex.split(value)])
    return [word for pair in options.values() for word in pair]


def with_proposals(epf, *line):
    """Runs a command, and then again with the options that a refusal or a warning proposes."""
    for _ in range(3):
        result = epf(*line, exit_code=None)
        options = [] if "HEADER=NAME" in result.stderr else proposed(result.stderr)
        if result.exit_code == 0 and set(options) <= set(line):
            return result
        assert options, result.stderr
        line = (*line, *options)
    raise AssertionError(f"{line} still gives: {result.stderr}")
