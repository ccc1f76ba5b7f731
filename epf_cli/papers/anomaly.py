"""The method of "Explainable AI for Electricity Price Anomaly Detection", step by step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor

from epf_cli.data.catalogue import Kind, kind_of
from epf_cli.data.dataset import MarketData
from epf_cli.errors import BadInputError

REASON = "isolation forest"

_PHYSICAL = (Kind.ACTUAL, Kind.LOAD_FORECAST, Kind.DAY_AHEAD_FORECAST, Kind.INTRADAY_FORECAST)
_TREES, _SEED, _CONTAMINATION, _TEST_SHARE, _DEVIATIONS = 100, 42, 0.02, 0.2, 2
_LEAST_HOURS = 100
# Leaving out every hour that lacks a column would cost a whole year once, say, nuclear power has ended.
# So a column is itself left out unless it runs through this share of the span, and has this share of values.
_LEAST_REACH, _LEAST_FILLED = 0.9, 0.5
_WITHOUT_GAPS = " without gaps"
# Starting other processes takes as long as explaining about this many hours.
_PARALLEL_FROM_HOURS = 20


@dataclass(frozen=True)
class PaperModels:
    """The paper's models of one span. Each is fitted when it is first asked for."""

    prices: pd.Series
    features: pd.DataFrame
    gaps: pd.DataFrame
    """[hour of the span, column]: True where the data has no value."""
    gaps_filled: bool

    @classmethod
    def of(
        cls, data: MarketData, first: pd.Timestamp, last: pd.Timestamp, fill_gaps: bool = False
    ) -> "PaperModels":
        """On the hours from the first to the last price between these two.

        The paper sets missing load and generation to zero, and carries prices and forecasts forward. Its
        Isolation Forest then flags those zeros, so by default the hours with a gap are left out instead.
        """
        table, name = data.hourly.loc[first:last], data.market.name
        table = table.loc[table["price"].first_valid_index() : table["price"].last_valid_index()]
        held = [column for column in table if kind_of(column) in _PHYSICAL and table[column].count()]
        columns = [column for column in held if fill_gaps or _covers_span(table[column])]
        if not columns:
            raise BadInputError(
                f"The paper's method looks at load and generation, and {name} has none throughout that span. "
                "Import some, narrow the span, or use --method combined, which works with prices alone."
            )
        gaps, table = table[["price", *held]].isna(), table[["price", *columns]]
        if fill_gaps:
            table = table.fillna({column: 0 for column in columns if kind_of(column) is Kind.ACTUAL})
            table = table.ffill().bfill()
        table = table.dropna()
        if len(table) < _LEAST_HOURS:
            raise BadInputError(
                f"The paper's method needs {_LEAST_HOURS} hours without a gap, and {name} has {len(table)} "
                "in that span. Widen --from and --to."
            )
        return cls(table["price"], table[columns], gaps, fill_gaps)

    @property
    def fitted(self) -> str:
        """What `again` needs to repeat these models. It is one text, so that no spreadsheet converts it."""
        span = "/".join(f"{time:%Y-%m-%dT%H:%MZ}" for time in self.gaps.index[[0, -1]])
        return span if self.gaps_filled else span + _WITHOUT_GAPS

    @classmethod
    def again(cls, data: MarketData, fitted: str) -> "PaperModels":
        """Raises a ValueError if `fitted` is not such a text."""
        first, last = pd.to_datetime(fitted.removesuffix(_WITHOUT_GAPS).split("/"), utc=True)
        return cls.of(data, first, last, fill_gaps=not fitted.endswith(_WITHOUT_GAPS))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each hour, from `time` to `reason`."""
        isolation = IsolationForest(
            n_estimators=_TREES, contamination=_CONTAMINATION, random_state=_SEED, n_jobs=-1
        ).fit(self.features)
        scores = isolation.score_samples(self.features)
        flagged = scores < isolation.offset_
        deviations = (self.prices - self.prices.mean()) / self.prices.std()
        kind = np.select(
            [~flagged, deviations > _DEVIATIONS, deviations < -_DEVIATIONS],
            ["normal", "spike", "drop"],
            "other",
        )
        return pd.DataFrame(
            {
                "price": self.prices,
                "expected": self.expected,
                "score": -scores,
                "kind": kind,
                "reason": pd.Series(REASON, self.prices.index).where(flagged),
            }
        ).reset_index()

    @cached_property
    def forest(self) -> RandomForestRegressor:
        return self._fitted(self._split(shuffle=True)[0])

    @cached_property
    def expected(self) -> pd.Series:
        return pd.Series(self.forest.predict(self.features), self.prices.index)

    @cached_property
    def importances(self) -> pd.Series:
        return pd.Series(self.forest.feature_importances_, self.features.columns).sort_values(ascending=False)

    @cached_property
    def r2(self) -> pd.DataFrame:
        """For the paper's shuffled split, and for one that tests on the last fifth of the span."""
        by_time = self._fitted(self._split(shuffle=False)[0]).predict(self.features)
        rows = []
        for name, shuffle, expected in (
            ("shuffled", True, self.expected.to_numpy()),
            ("by time", False, by_time),
        ):
            train, test = (r2_score(self.prices.iloc[part], expected[part]) for part in self._split(shuffle))
            rows.append({"split": name, "train": train, "test": test})
        return pd.DataFrame(rows)

    def shap_values(self, times: pd.Index) -> tuple[float, pd.DataFrame]:
        """The forest's mean price, and what each column adds to it in these hours, as [hour, column].

        A forest is the mean of its trees, and so are its SHAP values. The shap library works on one core,
        so the trees are shared out among processes.
        """
        rows, console = self.features.loc[times], Console(stderr=True)
        parallel = Parallel(-1 if len(rows) >= _PARALLEL_FROM_HOURS else 1, return_as="generator")
        by_tree = parallel(delayed(_tree_shap)(tree, rows.to_numpy()) for tree in self.forest.estimators_)
        baseline, values = 0.0, pd.DataFrame(0.0, rows.index, rows.columns)
        for tree_baseline, tree_values in track(
            by_tree, "SHAP values", _TREES, console=console, transient=True, disable=not console.is_terminal
        ):
            baseline += tree_baseline / _TREES
            values += tree_values / _TREES
        return baseline, values

    def _split(self, shuffle: bool) -> list[np.ndarray]:
        rows = np.arange(len(self.prices))
        return list(train_test_split(rows, test_size=_TEST_SHARE, random_state=_SEED, shuffle=shuffle))

    def _fitted(self, rows: np.ndarray) -> RandomForestRegressor:
        forest = RandomForestRegressor(n_estimators=_TREES, random_state=_SEED, n_jobs=-1)
        return forest.fit(self.features.iloc[rows], self.prices.iloc[rows])


def _covers_span(values: pd.Series) -> bool:
    held = np.flatnonzero(values.notna())
    reach = held[-1] - held[0] + 1
    return bool(reach >= _LEAST_REACH * len(values) and len(held) >= _LEAST_FILLED * len(values))


def _tree_shap(tree: DecisionTreeRegressor, rows: np.ndarray) -> tuple[float, np.ndarray]:
    import shap

    explainer = shap.TreeExplainer(tree)
    return float(np.squeeze(explainer.expected_value)), explainer.shap_values(rows)
