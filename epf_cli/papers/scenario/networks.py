"""The paper's two networks.

Both read the known week and go on over the horizon, where they are shown the calendar and last week's prices,
and give 24 prices for each day ahead. TensorFlow loads only once one of them runs.
"""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from epf_cli.data.column import Floats
from epf_cli.models.base import Arrays
from epf_cli.papers.scenario.preprocessing import VARIANTS, WEEK
from epf_cli.papers.scenario.quiet_keras import load_keras
from epf_cli.papers.scenario.windows import WindowModel, WindowParameters, Windows, pooled

_WEEKS_A_HELD_OUT_ONE = 4
_FADING_A_DAY, _LAST_HOURS = 0.75, 6
# Folds keep different numbers of weather components. Padded to one width, they share a compiled graph.
_WIDTH_STEP = 32
# Compiled graphs are shared, and a Dask worker may run several trials in threads.
_ONE_AT_A_TIME = threading.Lock()


class LstmParameters(WindowParameters):
    units: int = Field(32, ge=1, le=1024)
    dropout: float = Field(0.1, ge=0, lt=1)
    learning_rate: float = Field(0.004, gt=0, le=1)
    weight_decay: float = Field(3.0, ge=0, le=100)
    epochs: int = Field(30, ge=1)
    patience: int = Field(6, ge=1)
    batch_size: int = Field(32, ge=1)
    step_hours: Literal[1, 2, 3, 4, 6, 8, 12, 24] = 24
    """How many hours the network reads at a step."""
    grid: ClassVar = {"variant": VARIANTS, "units": [16, 32], "learning_rate": [0.004, 0.01]}


class CnnLstmParameters(LstmParameters):
    step_hours: Literal[1, 2, 3, 4, 6, 8, 12, 24] = 6
    filters: int = Field(16, ge=1, le=1024)
    kernel_size: int = Field(3, ge=1, le=WEEK)


@dataclass(frozen=True)
class _Architecture:
    steps: int
    width: int
    step_hours: int
    units: int
    dropout: float
    weight_decay: float
    seed: int
    filters: int = 0
    kernel_size: int = 0


class Lstm(WindowModel[LstmParameters]):
    parameter_type: ClassVar[type[LstmParameters]] = LstmParameters

    def apply(self, fitted: Arrays, windows: Windows) -> Floats:
        sequences = self._sequences(windows)
        with _ONE_AT_A_TIME:
            network, _ = _compiled(self._architecture(sequences))
            network.set_weights(list(fitted.values()))
            return network.predict_on_batch(sequences)[..., 0]

    def learn(self, windows: Windows, targets: Floats) -> Arrays:
        targets = targets.astype(np.float32)
        chosen, sequences = self.parameters, self._sequences(windows)
        # Whole weeks decide when to stop, and are no window's target in training. They are spread over the
        # year, since one stretch of it is too like itself to judge by.
        weeks_back = (windows.places.max() - windows.places) // WEEK
        held_out = weeks_back % _WEEKS_A_HELD_OUT_ONE == min(weeks_back.max(), _WEEKS_A_HELD_OUT_ONE - 1)
        weights, judging = (~held_out).astype(np.float32), held_out.any(axis=1)
        batches = -(-len(targets) // chosen.batch_size)
        random = np.random.default_rng(chosen.seed)
        with _ONE_AT_A_TIME:
            network, fresh = _compiled(self._architecture(sequences))
            for variable, value in fresh:
                variable.assign(value)
            network.optimizer.learning_rate = chosen.learning_rate
            best_error, best_epoch, best = np.inf, 0, network.get_weights()
            # Keras's own loop spends more time setting up an epoch than one of these takes.
            for epoch in range(chosen.epochs):
                for batch in np.resize(random.permutation(len(targets)), (batches, chosen.batch_size)):
                    network.train_on_batch(sequences[batch], targets[batch, :, None], weights[batch])
                errors = network.predict_on_batch(sequences[judging])[..., 0] - targets[judging]
                error = np.abs(errors[held_out[judging]]).mean()
                if error < best_error:
                    best_error, best_epoch, best = error, epoch, network.get_weights()
                elif epoch - best_epoch >= chosen.patience:
                    break
        return {f"weights_{number}": weights for number, weights in enumerate(best)}

    def _sequences(self, windows: Windows) -> Floats:
        """[window, step, width]: a step's prices one by one, and its mean inputs."""
        count, hours, _ = windows.inputs.shape
        step, ahead = self.parameters.step_hours, np.arange(hours) - WEEK
        days = windows.prices.reshape(count, 7, 24)
        departures = (days - days.mean(axis=1, keepdims=True) * self.parameters.relative).reshape(count, WEEK)
        # A year is too little to learn to carry the last day across a week, so it is shown again, fading.
        fading = np.where(ahead < 0, 0, 2 * _FADING_A_DAY ** (ahead / 24))
        reminders = np.broadcast_arrays(
            ahead >= 0,
            fading * departures[:, WEEK - 24 + ahead % 24],
            fading * departures[:, -_LAST_HOURS:].mean(axis=1, keepdims=True),
        )
        inputs = pooled(np.dstack([*reminders, windows.inputs]), step)
        prices = departures[:, ahead % WEEK].reshape(count, -1, step)
        padding = np.zeros((*prices.shape[:2], -inputs.shape[2] % _WIDTH_STEP))
        return np.concatenate([prices, inputs, padding], axis=2, dtype=np.float32)

    def _architecture(self, sequences: Floats) -> _Architecture:
        shaping = self.parameters.model_dump(include=set(_Architecture.__annotations__))
        return _Architecture(sequences.shape[1], sequences.shape[2], **shaping)


class CnnLstm(Lstm):
    parameter_type = CnnLstmParameters


@lru_cache(maxsize=16)
def _compiled(shape: _Architecture) -> tuple[Any, list[tuple[Any, Floats]]]:
    """A network, and the first value of each of its variables. Tracing it takes longer than training it."""
    keras = load_keras()
    layers, initial = keras.layers, keras.initializers
    step_hours, stack = shape.step_hours, [keras.Input((shape.steps, shape.width))]
    if shape.filters:
        stack += [
            layers.Conv1D(
                shape.filters,
                shape.kernel_size,
                padding="same",
                activation="relu",
                kernel_initializer=initial.GlorotUniform(shape.seed),
            ),
            # The LSTM then reads a day's feature maps at a step.
            layers.Reshape((-1, shape.filters * 24 // step_hours)),
        ]
        step_hours = 24
    stack += [
        layers.Dropout(shape.dropout, seed=shape.seed),
        layers.LSTM(
            shape.units,
            return_sequences=True,
            kernel_initializer=initial.GlorotUniform(shape.seed + 1),
            recurrent_initializer=initial.Orthogonal(seed=shape.seed + 2),
        ),
        layers.Cropping1D((WEEK // step_hours, 0)),
        layers.Dense(
            shape.units, activation="relu", kernel_initializer=initial.GlorotUniform(shape.seed + 3)
        ),
        layers.Dense(step_hours, kernel_initializer="zeros"),
        layers.Reshape((-1, 1)),
    ]
    network = keras.Sequential(stack)
    network.compile(
        keras.optimizers.Adam(weight_decay=shape.weight_decay), keras.losses.Huber(), jit_compile=False
    )
    network.optimizer.build(network.trainable_variables)
    return network, [(v, v.numpy()) for v in (*network.variables, *network.optimizer.variables)]
