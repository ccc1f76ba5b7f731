"""The paper's five scikit-learn models. Their settings have scikit-learn's names."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from epf_cli.data.column import Floats
from epf_cli.errors import TooLittleHistoryError
from epf_cli.papers.scenario.preprocessing import VARIANTS, WEEK
from epf_cli.papers.scenario.windows import WindowModel, WindowParameters, Windows, pooled

_BLOCK_HOURS = 6
P = TypeVar("P", bound=WindowParameters)


class Regressor(WindowModel[P]):
    """One fit for the whole horizon: a row is a window's lead day, with that day's 24 hours as outputs."""

    @abstractmethod
    def estimator(self) -> BaseEstimator:
        """Not fitted yet."""

    def learn(self, windows: Windows, targets: Floats) -> Any:
        return self.estimator().fit(np.concatenate(day_rows(windows)), targets.reshape(-1, 24))

    def apply(self, fitted: Any, windows: Windows) -> Floats:
        return fitted.predict(np.concatenate(day_rows(windows))).reshape(windows.base.shape)


def day_rows(windows: Windows) -> Floats:
    """[window, lead day, feature]"""
    count, leads = len(windows.prices), np.arange(windows.base.shape[1] // 24)
    blocks = pooled(windows.prices, _BLOCK_HOURS).reshape(count, 7, -1)
    hour_of_day = windows.inputs[:, WEEK, :2]
    week = np.hstack([blocks[:, -1], blocks.mean(axis=1), blocks.mean(axis=2), hour_of_day])
    week = np.hstack([week, windows.inputs[:, :WEEK].mean(axis=1)])
    parts = [
        np.broadcast_to(week[:, None], (count, len(leads), week.shape[1])),
        np.broadcast_to(np.log1p(leads)[:, None], (count, len(leads), 1)),
        blocks[:, leads % 7],
        pooled(windows.inputs[:, WEEK:], 24),
    ]
    # Unrounded, a tree would split on the noise in a mean that should be zero, like that of a day's sines.
    return np.concatenate(parts, axis=2).round(4)


def _by_shapes(single_output: BaseEstimator, shapes: int) -> BaseEstimator:
    """For a learner with one output: a fit for each of a day's few main shapes, not for each of its hours."""
    basis = TruncatedSVD(shapes, random_state=0)
    return TransformedTargetRegressor(
        MultiOutputRegressor(single_output), transformer=basis, check_inverse=False
    )


class KnnParameters(WindowParameters):
    n_neighbors: int = Field(40, ge=1)
    weights: Literal["uniform", "distance"] = "distance"
    grid: ClassVar = {"variant": VARIANTS, "n_neighbors": [10, 40, 100]}


class Knn(Regressor[KnnParameters]):
    parameter_type = KnnParameters

    def learn(self, windows: Windows, targets: Floats) -> Any:
        if (rows := targets.size // 24) < self.parameters.n_neighbors:
            raise TooLittleHistoryError(f"Too little history: it allows n_neighbors up to {rows}.")
        return super().learn(windows, targets)

    def estimator(self) -> BaseEstimator:
        return KNeighborsRegressor(self.parameters.n_neighbors, weights=self.parameters.weights)


class SvmParameters(WindowParameters):
    C: float = Field(1.0, gt=0, le=1000)
    epsilon: float = Field(1.0, ge=0)
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    shapes: int = Field(3, ge=1, le=24)
    grid: ClassVar = {"variant": VARIANTS, "C": [0.3, 1.0, 3.0]}


class Svm(Regressor[SvmParameters]):
    parameter_type = SvmParameters

    def estimator(self) -> BaseEstimator:
        chosen = self.parameters
        return _by_shapes(SVR(kernel=chosen.kernel, C=chosen.C, epsilon=chosen.epsilon), chosen.shapes)


class TreeParameters(WindowParameters):
    max_depth: int = Field(2, ge=1)
    min_samples_leaf: int = Field(40, ge=1)
    grid: ClassVar = {"variant": VARIANTS, "max_depth": [2, 4, 8]}


class DecisionTree(Regressor[TreeParameters]):
    parameter_type = TreeParameters

    def estimator(self) -> BaseEstimator:
        chosen = self.parameters
        return DecisionTreeRegressor(
            max_depth=chosen.max_depth, min_samples_leaf=chosen.min_samples_leaf, random_state=chosen.seed
        )


class ForestParameters(WindowParameters):
    n_estimators: int = Field(40, ge=1)
    min_samples_leaf: int = Field(10, ge=1)
    max_features: float = Field(0.3, gt=0, le=1)
    max_samples: float = Field(0.5, gt=0, le=1)
    grid: ClassVar = {"variant": VARIANTS, "min_samples_leaf": [5, 15, 40]}


class RandomForest(Regressor[ForestParameters]):
    parameter_type = ForestParameters

    def estimator(self) -> BaseEstimator:
        chosen = self.parameters
        return RandomForestRegressor(
            chosen.n_estimators,
            min_samples_leaf=chosen.min_samples_leaf,
            max_features=chosen.max_features,
            max_samples=chosen.max_samples,
            random_state=chosen.seed,
        )


class BoostingParameters(WindowParameters):
    max_iter: int = Field(40, ge=1)
    learning_rate: float = Field(0.08, gt=0, le=1)
    max_depth: int = Field(3, ge=1)
    min_samples_leaf: int = Field(40, ge=1)
    shapes: int = Field(3, ge=1, le=24)
    grid: ClassVar = {"variant": VARIANTS, "max_depth": [2, 3, 5]}


class GradientBoosting(Regressor[BoostingParameters]):
    parameter_type = BoostingParameters

    def estimator(self) -> BaseEstimator:
        chosen = self.parameters
        booster = HistGradientBoostingRegressor(
            max_iter=chosen.max_iter,
            learning_rate=chosen.learning_rate,
            max_depth=chosen.max_depth,
            min_samples_leaf=chosen.min_samples_leaf,
            max_bins=32,
            early_stopping=False,
            random_state=chosen.seed,
        )
        return _by_shapes(booster, chosen.shapes)
