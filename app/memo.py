"""A bounded cache that threads share."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Memo:
    """Keeps the `size` results that were used last. Nobody waits for another's computation."""

    def __init__(self, size: int) -> None:
        self._results: LRUCache[Any, Any] = LRUCache(size)
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._results:
                return self._results[key]
        value = make()
        with self._lock:
            return self._results.setdefault(key, value)

    def forget(self, owner: str) -> None:
        """Drop the results whose key is a tuple with `owner` in it."""
        with self._lock:
            for key in [key for key in self._results if owner in key]:
                del self._results[key]
