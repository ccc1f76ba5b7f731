from datetime import timedelta

import numpy as np

from epf_cli.forecasting.history import History
from epf_cli.models.table import ModelChoice


def predicted(view, name="auto", days=7, **settings):
    """A model's forecast alone, without the past forecasts that bands need."""
    return History(view, ModelChoice(name, settings), days).median(view.first_day)


def inputs_of(history):
    return set(map(str, history.model.plan.inputs))


def past_error(history, days_back):
    """The mean absolute error of the model's forecasts on these days before its own."""
    today, errors = history.view_on(history.today), []
    for back in days_back:
        day = history.today - timedelta(days=back)
        errors.append(
            np.abs(history.median(day) - today.at("price", history.view_on(day).horizon(history.days)))
        )
    return np.concatenate(errors).mean()
