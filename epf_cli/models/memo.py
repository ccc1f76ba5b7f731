"""Results that a model need not compute twice. Losing them costs time and changes no number."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

_MOST_RESULTS = 12_000


class Memo:
    """A key must name all that its result depends on: `Known.fingerprint` stands for the data."""

    def __init__(self) -> None:
        self._held: LRUCache[str, Any] = LRUCache(_MOST_RESULTS)
        self._private: dict[type, Memo] = {}

    def private_to(self, owner: type) -> "Memo":
        """A memo that only this class uses, and that saves nothing."""
        if owner not in self._private:
            self._private[owner] = Memo()
        return self._private[owner]

    def recall(self, key: str, compute: Callable[[], T]) -> T:
        """A result that is kept in memory."""
        try:
            result: T = self._held[key]
        except KeyError:
            result = self._held[key] = compute()
        return result

    def recall_saved(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """A result that is worth keeping between runs too, if this memo has a place for that."""

        def read_or_compute() -> Arrays:
            if (arrays := self.saved(key)) is None:
                self.save(key, arrays := compute())
            return arrays

        return self.recall(key, read_or_compute)

    def saved(self, key: str) -> Arrays | None:
        """What an earlier run has saved under a key."""
        return None

    def save(self, key: str, arrays: Arrays) -> None:
        """A memo without a folder drops them."""
