"""Takes the place of the chronos package, so that tests need neither torch nor a download."""

import logging
import sys
import warnings
from statistics import NormalDist

import numpy as np

from epf_cli.models import chronos2


class Chronos2Pipeline:
    """Repeats the last day, moved a little by every input. Is as noisy as the real one can be."""

    def __init__(self):
        self.tasks = []

    @classmethod
    def from_pretrained(cls, name):
        if name != "amazon/chronos-2":
            raise OSError(f"{name} is not a local folder and is not a valid model identifier")
        return cls()

    def predict_quantiles(self, inputs, prediction_length, quantile_levels):
        print("Loading weights", file=sys.stderr)
        logging.getLogger("transformers").warning("Something is deprecated")
        warnings.warn("No accelerator is found", stacklevel=2)
        [task] = inputs
        self.tasks.append(task)
        past, future = task["past_covariates"], task["future_covariates"]
        assert all(len(values) == len(task["target"]) for values in past.values())
        assert all(name in past and len(values) == prediction_length for name, values in future.items())
        median = np.resize(np.nan_to_num(task["target"][-24:]), prediction_length)
        median += sum(np.nan_to_num(future[name] - np.nanmean(past[name])) for name in future) / 100
        spread = [10 * NormalDist().inv_cdf(level) for level in quantile_levels]
        return [(median[:, None] + spread)[None]], [median[None]]


def install(monkeypatch):
    """Until the test ends, `chronos2` runs on the pipeline that this returns."""
    pipeline = Chronos2Pipeline()
    monkeypatch.setattr(chronos2, "load_pipeline", lambda weights, version: pipeline)
    return pipeline
