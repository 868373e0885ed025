"""A stack whose planes are made when they are looked at."""

from collections import OrderedDict
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.vision.arrays import Array

_KEPT = 4


class LazyStack:
    """Array-like. Smaller planes are padded below and to the right. A plane that is written to is held in `edited`."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, make: Callable[[int], Array]) -> None:
        self.shape, self.dtype, self.ndim, self.size = shape, np.dtype(dtype), len(shape), int(np.prod(shape))
        self.edited: dict[int, Array] = {}
        self._make, self._lock = make, RLock()
        self._recent: OrderedDict[int, Array] = OrderedDict()

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __deepcopy__(self, memo: object) -> "LazyStack":
        return LazyStack(self.shape, self.dtype, self._make)

    def __getitem__(self, key: Any) -> Any:
        planes, rest = self._split(key)
        if not planes.ndim:
            return self.plane(int(planes))[rest]
        if not any(np.ndim(part) for part in rest):
            pieces = [self.plane(index)[rest] for index in planes.tolist()]
            return (
                np.array(pieces)
                if pieces
                else np.zeros((0, *np.broadcast_to(0, self.shape[1:])[rest].shape), self.dtype)
            )
        values = np.zeros(planes.shape, self.dtype)
        for index in np.unique(planes).tolist():
            values[planes == index] = self.plane(index)[rest][planes == index]
        return values

    def __setitem__(self, key: Any, values: Any) -> None:
        planes, rest = self._split(key)
        for index in np.unique(planes).tolist():
            plane = self.edited.setdefault(index, self.plane(index))
            if not planes.ndim:
                plane[rest] = values
            elif any(np.ndim(part) for part in rest):
                plane[tuple(part[planes == index] for part in rest)] = np.broadcast_to(values, planes.shape)[
                    planes == index
                ]
            else:
                plane[rest] = np.broadcast_to(values, (len(planes), *plane[rest].shape))[planes == index][0]

    def plane(self, index: int) -> Array:
        with self._lock:
            if index in self.edited:
                return self.edited[index]
            if index not in self._recent:
                made = self._make(index)
                self._recent[index] = np.zeros(self.shape[1:], self.dtype)
                self._recent[index][: made.shape[0], : made.shape[1]] = made[: self.shape[1], : self.shape[2]]
                if len(self._recent) > _KEPT:
                    self._recent.popitem(last=False)
            self._recent.move_to_end(index)
            return self._recent[index]

    def forget(self) -> None:
        """Make every plane anew when it is next wanted."""
        with self._lock:
            self._recent.clear()
            self.edited.clear()

    def _split(self, key: Any) -> tuple[Array, tuple[Any, ...]]:
        first, *rest = (key or (slice(None),)) if isinstance(key, tuple) else (key,)
        if first is Ellipsis:
            first, rest = slice(None), [Ellipsis, *rest]
        return np.asarray(np.arange(len(self))[first]), tuple(rest)


def stack_of(count: int, shape: tuple[int, ...], dtype: DTypeLike, make: Callable[[int], Array]) -> Any:
    """A lazy stack, or for a single plane that plane."""
    stack = LazyStack((count, *shape), dtype, make)
    return stack if count != 1 else stack.plane(0)
