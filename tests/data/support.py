from datetime import timedelta

import numpy as np

from epf_cli.data.inputs import PRICE
from epf_cli.data.timeline import Timeline
from epf_cli.data.view import held_inputs


def days_earlier(view, days):
    return Timeline(view, (PRICE, *held_inputs(view))).view_on(view.first_day - timedelta(days=days))


def all_shown(view):
    """Every value that a view gives for the 120 days before its horizon and the 20 from it on."""
    hours, shown = view.start + np.arange(-24 * 120, 24 * 20), {}
    for zone, one in {"": view, **view.neighbours}.items():
        outlook = one.outlook(hours)
        shown[zone] = {
            "first day": one.first_day,
            "values": {name: one.at(name, hours) for name in one.columns},
            "quarters": one.quarter_prices(hours),
            "outlooks": outlook.values,
            "leads": outlook.lead_hours,
            "past weather": {name: one.past_weather([name], hours) for name in outlook.values},
        }
    return shown


def assert_show_the_same(view, other):
    np.testing.assert_equal(all_shown(view), all_shown(other))
