"""A mixed-integer program, written a series of variables at a time and solved by HiGHS."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads a subpackage on first use, so commands that solve nothing start sooner.
from numpy.typing import ArrayLike, NDArray

from epf_cli.data.column import Floats
from epf_cli.errors import EpfError

Variables = NDArray[np.intp]
"""Places in the solution. `ABSENT` stands for zero."""
Terms = list[tuple[ArrayLike, Variables]]
"""A series that is a sum of coefficients times variables."""

ABSENT = -1
_INFEASIBLE = 2


@dataclass(frozen=True)
class Solution:
    values: Floats
    gain: float
    bound: float
    """No solution gains more."""

    def __getitem__(self, variables: Variables) -> Floats:
        return self.values[variables]


class Program:
    """Maximises the variables' gains."""

    def __init__(self) -> None:
        self._columns: list[Floats] = []
        self._entries: list[tuple[Floats, Variables, Variables]] = []
        self._sides: list[Floats] = []
        self._width = self._height = 0

    def variables(
        self, count: int, low: ArrayLike, high: ArrayLike, gain: ArrayLike = 0, whole: ArrayLike = False
    ) -> Variables:
        columns = np.empty((4, count))
        columns[0], columns[1], columns[2], columns[3] = low, high, gain, whole
        self._columns.append(columns)
        self._width += count
        return np.arange(self._width - count, self._width)

    def previous(self, variables: Variables, first: float) -> Variables:
        """The series an interval earlier, starting from a fixed value."""
        return np.concatenate([self.variables(1, first, first), variables[:-1]])

    def require(self, terms: Terms, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """Bounds each element of a series. Variables as [term, element] add several terms at once."""
        count = terms[0][1].shape[-1]
        rows = np.arange(self._height, self._height + count)
        for coefficients, variables in terms:
            present = variables != ABSENT
            spread = np.zeros(variables.shape, int)
            self._entries.append(
                ((spread + coefficients)[present], (spread + rows)[present], variables[present])
            )
        sides = np.empty((2, count))
        sides[0], sides[1] = low, high
        self._sides.append(sides)
        self._height += count

    def solve(self, gap: float = 0, nodes: int | None = None) -> Solution | None:
        """None if there is no solution. The search ends within a relative `gap`, or after `nodes` nodes."""
        low, high, gain, whole = np.hstack(self._columns)
        if (low > high).any():
            return None
        values, rows, columns = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = scipy.sparse.csc_array((values, (rows, columns)), (self._height, self._width))
        problem = {
            "bounds": scipy.optimize.Bounds(low, high),
            "constraints": scipy.optimize.LinearConstraint(matrix, *np.hstack(self._sides)),
        }
        # A relaxation whose optimum is whole has solved the problem, in a fraction of the time.
        result = scipy.optimize.milp(-gain, **problem, options={"presolve": False})
        if result.success and np.abs(result.x - result.x.round())[whole > 0].max(initial=0) < 1e-9:
            return Solution(result.x, -result.fun, -result.fun)
        if result.status != _INFEASIBLE:
            # Presolving pays only in a search to the end.
            result = scipy.optimize.milp(
                -gain,
                integrality=whole,
                **problem,
                options={"mip_rel_gap": gap, "node_limit": nodes, "presolve": not gap},
            )
        if result.status == _INFEASIBLE:
            return None
        if result.x is None:
            raise EpfError(f"The solver found no schedule: {result.message}")
        return Solution(result.x, -result.fun, -(result.mip_dual_bound or result.fun))


def shifted(variables: Variables, lags: NDArray[np.intp]) -> Variables:
    """[lag, element]: the series so many intervals earlier, or later if the lag is negative."""
    places = np.arange(len(variables)) - lags[:, None]
    inside = (places >= 0) & (places < len(variables))
    return np.where(inside, variables[places * inside], ABSENT)
