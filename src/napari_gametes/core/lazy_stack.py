"""An image stack whose planes are computed on demand."""

from collections import OrderedDict
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.vision.arrays import Array, Integers

_CACHED_PLANES = 4  # the displayed plane, and a few recent ones


class LazyStack:
    """A lazy array-like that napari can display and paint in.

    Parameters
    ----------
    shape : tuple of int
        (planes, height, width), with a further axis for colour.
    dtype : dtype
        The dtype of every plane.
    make_plane : callable
        Takes a plane number and returns its array. A smaller array is padded at the bottom and right.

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
        self._cache: OrderedDict[int, Array] = OrderedDict()
        self._lock = RLock()

    def __len__(self) -> int:
        """Return the number of planes."""
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Compute every plane."""
        return np.asarray(self[:], dtype)

    def __deepcopy__(self, memo: object) -> "LazyStack":
        """Copy the stack for a duplicated layer, without computing any plane."""
        return LazyStack(self.shape, self.dtype, self._make_plane)

    def __getitem__(self, key: Any) -> Any:
        """Index with integers and slices, or with one coordinate array per axis, as napari's brush does."""
        planes, plane_key = self._split_key(key)
        if planes.ndim == 0:
            return self.plane(int(planes))[plane_key]
        if _are_coordinates(plane_key):
            values = np.zeros(planes.shape, self.dtype)
            for index in np.unique(planes).tolist():
                in_plane = planes == index
                values[in_plane] = self.plane(index)[plane_key][in_plane]
            return values
        piece_shape = np.broadcast_to(0, self.shape[1:])[plane_key].shape
        pieces = [self.plane(index)[plane_key] for index in planes.tolist()]
        return np.array(pieces, self.dtype).reshape(len(pieces), *piece_shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        """Assign values, with the same keys as `__getitem__`."""
        planes, plane_key = self._split_key(key)
        for index in np.unique(planes).tolist():
            plane = self.edited.setdefault(index, self.plane(index))
            in_plane = planes == index
            if planes.ndim == 0:
                plane[plane_key] = values
            elif _are_coordinates(plane_key):
                plane[tuple(axis[in_plane] for axis in plane_key)] = np.broadcast_to(values, planes.shape)[in_plane]
            else:
                plane[plane_key] = np.broadcast_to(values, (len(planes), *plane[plane_key].shape))[in_plane][0]

    def plane(self, index: int) -> Array:
        """Return one plane, padded or cropped to the stack's height and width."""
        with self._lock:
            if index in self.edited:
                return self.edited[index]
            if index not in self._cache:
                plane = self._make_plane(index)[: self.shape[1], : self.shape[2]]
                padded = np.zeros(self.shape[1:], self.dtype)
                padded[: plane.shape[0], : plane.shape[1]] = plane
                self._cache[index] = padded
                if len(self._cache) > _CACHED_PLANES:
                    self._cache.popitem(last=False)
            self._cache.move_to_end(index)
            return self._cache[index]

    def switch_source(self, other: "LazyStack") -> None:
        """Switch to the planes of another stack, discarding any edits."""
        with self._lock:
            self._make_plane = other._make_plane
            self._cache.clear()
            self.edited.clear()

    def _split_key(self, key: Any) -> tuple[Integers, tuple[Any, ...]]:
        """Split a key into its plane numbers and the key within each plane."""
        keys = key if isinstance(key, tuple) else (key,)
        if not keys or keys[0] is Ellipsis:
            keys = (slice(None), *keys)
        return np.asarray(np.arange(len(self))[keys[0]]), keys[1:]


def _are_coordinates(keys: tuple[Any, ...]) -> bool:
    return any(np.ndim(key) > 0 for key in keys)


def make_lazy_stack(count: int, shape: tuple[int, ...], dtype: DTypeLike, make_plane: Callable[[int], Array]) -> Any:
    """Return a `LazyStack` of `count` planes of one `shape`, or a plain array if there is only one plane."""
    stack = LazyStack((count, *shape), dtype, make_plane)
    return stack.plane(0) if count == 1 else stack
