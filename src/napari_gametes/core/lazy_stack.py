"""A stack whose planes are made when they are looked at."""

from collections import OrderedDict
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.vision.arrays import Array, Integers

_KEPT_PLANES = 4  # the one on show, and a few that were just passed


class LazyStack:
    """An array-like that napari can show and paint in.

    Parameters
    ----------
    shape : tuple of int
        (planes, height, width), with a further axis for colour.
    dtype : dtype
        Of every plane.
    make_plane : callable
        From a plane's number to its array. A smaller one is padded below and to the right.

    Attributes
    ----------
    edited : dict of int to array
        The planes that were written to.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, make_plane: Callable[[int], Array]) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.size = int(np.prod(shape))
        self.edited: dict[int, Array] = {}
        self._make_plane = make_plane
        self._recent: OrderedDict[int, Array] = OrderedDict()
        self._lock = RLock()

    def __len__(self) -> int:
        """Count the planes."""
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Make every plane."""
        return np.asarray(self[:], dtype)

    def __deepcopy__(self, memo: object) -> "LazyStack":
        """Copy it for a duplicated layer, without making a plane."""
        return LazyStack(self.shape, self.dtype, self._make_plane)

    def __getitem__(self, key: Any) -> Any:
        """Read by integers and slices, or by one array of coordinates an axis, as napari's brush does."""
        planes, within = self._split(key)
        if planes.ndim == 0:
            return self.plane(int(planes))[within]
        if _are_coordinates(within):
            values = np.zeros(planes.shape, self.dtype)
            for index in np.unique(planes).tolist():
                here = planes == index
                values[here] = self.plane(index)[within][here]
            return values
        piece_shape = np.broadcast_to(0, self.shape[1:])[within].shape
        pieces = [self.plane(index)[within] for index in planes.tolist()]
        return np.array(pieces, self.dtype).reshape(len(pieces), *piece_shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        """Write, with the keys that reading takes."""
        planes, within = self._split(key)
        for index in np.unique(planes).tolist():
            plane = self.edited.setdefault(index, self.plane(index))
            here = planes == index
            if planes.ndim == 0:
                plane[within] = values
            elif _are_coordinates(within):
                plane[tuple(axis[here] for axis in within)] = np.broadcast_to(values, planes.shape)[here]
            else:
                plane[within] = np.broadcast_to(values, (len(planes), *plane[within].shape))[here][0]

    def plane(self, index: int) -> Array:
        """Give one plane, at the stack's height and width."""
        with self._lock:
            if index in self.edited:
                return self.edited[index]
            if index not in self._recent:
                made = self._make_plane(index)[: self.shape[1], : self.shape[2]]
                padded = np.zeros(self.shape[1:], self.dtype)
                padded[: made.shape[0], : made.shape[1]] = made
                self._recent[index] = padded
                if len(self._recent) > _KEPT_PLANES:
                    self._recent.popitem(last=False)
            self._recent.move_to_end(index)
            return self._recent[index]

    def follow(self, other: "LazyStack") -> None:
        """Show the planes of another stack from now on, and forget what was painted."""
        with self._lock:
            self._make_plane = other._make_plane
            self._recent.clear()
            self.edited.clear()

    def _split(self, key: Any) -> tuple[Integers, tuple[Any, ...]]:
        """Part a key into the numbers of its planes, and the key within each plane."""
        keys = key if isinstance(key, tuple) else (key,)
        if not keys or keys[0] is Ellipsis:
            keys = (slice(None), *keys)
        return np.asarray(np.arange(len(self))[keys[0]]), keys[1:]


def _are_coordinates(keys: tuple[Any, ...]) -> bool:
    return any(np.ndim(key) > 0 for key in keys)


def stack_of(count: int, shape: tuple[int, ...], dtype: DTypeLike, make_plane: Callable[[int], Array]) -> Any:
    """Make a `LazyStack` of `count` planes of one `shape`; a single plane comes as a plain array."""
    stack = LazyStack((count, *shape), dtype, make_plane)
    return stack.plane(0) if count == 1 else stack
