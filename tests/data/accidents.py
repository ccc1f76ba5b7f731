"""The usual accidents, applied to a market's tables as they stood on one morning."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from epf_cli.data.dataset import MarketData
from epf_cli.data.view import published_at
from epf_cli.market.auction import issue_moment


class Accident(NamedTuple):
    columns: str
    """A pattern."""
    first: int
    hours: int
    """Counted from the midnight at which the forecast starts. None of both stands for the newest outlook."""
    change: object


def times(factor):
    return lambda values: values * factor


def rounded_times(factor):
    return lambda values: (values * factor).round(2)


def constant(value):
    return lambda values: values * 0 + value


def stuck(values):
    return values * 0 + values.bfill().iloc[0]


# Measured values are known up to 09:00, which is 15 hours before that midnight.
ACCIDENTS = {
    "tomorrow's load forecast in GW": Accident("^load_forecast$", 0, 24, times(0.001)),
    "tomorrow's load forecast a third too low": Accident("^load_forecast$", 0, 24, times(2 / 3)),
    "one hour of load at 999,999": Accident("^load$", -20, 1, constant(999_999)),
    "three days of load in GW": Accident("^load$", -87, 72, times(0.001)),
    "the last 12 prices are 0": Accident("^price$", -12, 12, constant(0)),
    "the last price is 99,999": Accident("^price$", -1, 1, constant(99_999)),
    "one EXAA price is 99,999": Accident("^price_exaa$", 18, 1, constant(99_999)),
    "the last day's prices in ct/kWh": Accident("^price$", -24, 24, times(0.1)),
    "the last week's prices in ct/kWh": Accident("^price$", -168, 168, times(0.1)),
    "tomorrow's EXAA in ct/kWh": Accident("^price_exaa$", 0, 24, times(0.1)),
    "the last day's prices in DKK": Accident("^price$", -24, 24, rounded_times(7.46)),
    "the last day's prices in PLN": Accident("^price$", -24, 24, rounded_times(4.3)),
    "the last three days' prices in SEK": Accident("^price$", -72, 72, rounded_times(11.4)),
    "the last day's signs flipped": Accident("^price$", -24, 24, times(-1)),
    "a week of wind at 0": Accident("^(gen_wind_onshore|wind_onshore_forecast)$", -192, 168, constant(0)),
    "a week of load at one value": Accident("^load$", -183, 168, stuck),
    "a past week of zero prices": Accident("^price$", -240, 168, constant(0)),
    "the newest wind outlook in km/h": Accident("wind_speed", None, None, times(3.6)),
    "the newest wind outlook all zero": Accident("wind", None, None, constant(0)),
}


@dataclass
class Morning:
    market: object
    hourly: pd.DataFrame
    outlooks: pd.DataFrame
    first_day: object

    @property
    def issued(self):
        return issue_moment(self.market, self.first_day)

    def view(self):
        return published_at(MarketData(self.market, self.hourly, outlooks=self.outlooks), self.issued)

    def after(self, accident, removed=False):
        """With the accident's values, or with gaps in their place. None if there is no such column."""
        change = times(np.nan) if removed else accident.change
        hourly, outlooks = self.hourly, self.outlooks
        if accident.first is None:
            table = outlooks = outlooks.copy()
            rows = outlooks["issued"] == outlooks["issued"][outlooks["issued"] <= self.issued].max()
        else:
            table = hourly = hourly.copy()
            midnight = pd.Timestamp(self.first_day, tz=self.market.timezone)
            start = midnight + pd.Timedelta(hours=accident.first)
            rows = (hourly.index >= start) & (hourly.index < start + pd.Timedelta(hours=accident.hours))
        columns = list(table.filter(regex=accident.columns))
        for name in columns:
            table.loc[rows, name] = change(table.loc[rows, name])
        return Morning(self.market, hourly, outlooks, self.first_day) if columns else None

    def is_set_aside(self, accident):
        """Whether a model is shown just what it would be shown without those values, and they are named."""
        spoilt, without = self.after(accident).view(), self.after(accident, removed=True).view()
        return len(spoilt.doubts) > len(without.doubts) and show_the_same(spoilt, without)


def show_the_same(one, other, days=30):
    """Whether two views have the same values and outlooks, from `days` before the forecast to its end."""
    hours = one.start + np.arange(-24 * days, 24 * 7)

    def values(view):
        outlook = {f"outlook:{name}": row for name, row in view.outlook(hours).values.items()}
        table = pd.DataFrame({name: view.at(name, hours) for name in view.columns} | outlook)
        return table.dropna(axis="columns", how="all").sort_index(axis="columns")

    return one.start == other.start and values(one).equals(values(other))
