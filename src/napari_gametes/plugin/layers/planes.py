"""Results have one axis of planes, and an image layer may have any number. This lays the one over the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.layers import LayerData
from napari_gametes.vision.arrays import Array, Floats, Integers


@dataclass(frozen=True)
class PlaneAxes:
    """Where each analysed plane lies along an image layer's axes.

    Attributes
    ----------
    shape : tuple of int
        The lengths of the layer's axes before y and x.
    chosen : dict of int to int
        For an axis of channels or colours, by its number, the step that was analysed. It holds no further planes.
    """

    shape: tuple[int, ...] = ()
    chosen: dict[int, int] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many planes lie along each axis."""
        return tuple(1 if axis in self.chosen else size for axis, size in enumerate(self.shape))

    @cached_property
    def numbers(self) -> Integers:
        """Int array of the `shape`: the plane at each step of the sliders."""
        return np.broadcast_to(np.arange(np.prod(self.sizes, dtype=int)).reshape(self.sizes), self.shape)

    @cached_property
    def count(self) -> int:
        """How many of the last axes result layers have too. napari shows them at every step of the others."""
        first = next((axis for axis, size in enumerate(self.sizes) if size > 1), len(self.shape))
        return len(self.shape) - first

    def steps(self, planes: Integers) -> Integers:
        """Give the (planes, axes) steps along all of the layer's axes at which some (planes,) planes lie."""
        steps = np.zeros((len(planes), len(self.shape)), int)
        if self.shape:
            steps[:] = np.transpose(np.unravel_index(planes, self.sizes))
        for axis, step in self.chosen.items():
            steps[:, axis] = step
        return steps

    def plane_at(self, steps: Sequence[float]) -> int | None:
        """Find the plane at some steps along the layer's last axes before y and x. None outside the image."""
        index = [0] * (len(self.shape) - len(steps)) + [round(step) for step in steps]
        if all(0 <= step < size for step, size in zip(index, self.shape, strict=True)):
            return int(self.numbers[tuple(index)])
        return None

    def spread_points(self, points: Floats) -> Floats:
        """Turn (points, 3) places, as (plane, y, x), into a result layer's (points, `count` + 2) coordinates."""
        if self.count < 2:
            return points
        steps = self.steps(np.rint(points[:, 0]).astype(int))
        return np.column_stack([steps[:, -self.count :], points[:, 1:]])

    def gather_shape(self, points: Floats) -> Floats:
        """Undo `spread_points` for the (vertices, `count` + 2) points of one shape. Outside, its plane is -1."""
        if self.count < 2:
            return points
        plane = self.plane_at(points[0, :-2].tolist())
        return np.column_stack([np.full(len(points), -1 if plane is None else plane), points[:, -2:]])

    def spread(self, layer: LayerData) -> LayerData:
        """Give a result layer the image's axes in place of its one axis of planes."""
        if self.count < 2:
            return layer
        data, options, kind = layer
        options = dict(options)
        if kind in ("image", "labels"):
            data = SpreadStack(data, self.numbers.reshape(-1, *self.shape[-self.count :])[0])
        elif kind == "shapes":
            data = [self.spread_points(shape) for shape in data]
        elif kind == "vectors":
            data = np.stack([self.spread_points(data[:, 0]), self._spread_offsets(data[:, 1])], axis=1)
        elif kind == "tracks":
            data = np.column_stack([data[:, 0], self.spread_points(data[:, 1:])])
        else:
            data = self.spread_points(data)
        if "ndim" in options:
            options["ndim"] = self.count + 2
        text = options.get("text", {})
        if "translation" in text:
            options["text"] = text | {"translation": self._spread_offsets(np.array([text["translation"]]))[0]}
        return data, options, kind

    def _spread_offsets(self, offsets: Floats) -> Floats:
        """Widen (offsets, 3) steps, which stay within their planes."""
        return np.column_stack([np.zeros((len(offsets), self.count)), offsets[:, 1:]])


class SpreadStack:
    """A `LazyStack` as an array-like with several axes before y and x, which napari can show and paint in.

    Parameters
    ----------
    stack : LazyStack
        Of (planes, height, width).
    numbers : int array
        The plane at each step along those axes.
    """

    def __init__(self, stack: Any, numbers: Integers) -> None:
        self.stack = stack
        self.shape = (*numbers.shape, *stack.shape[1:])
        self.dtype = stack.dtype
        self.ndim = len(self.shape)
        self.size = int(np.prod(self.shape))
        self._numbers = numbers

    def __len__(self) -> int:
        """Give the first axis's length."""
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Make every plane."""
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Any:
        """Read, with the kinds of key that `LazyStack` takes."""
        planes, within = self._split(key)
        if planes.ndim < 2:
            return self.stack[(planes, *within)]
        values = self.stack[(planes.ravel(), *within)]
        return values.reshape(planes.shape + values.shape[1:])

    def __setitem__(self, key: Any, values: Any) -> None:
        """Write, with the keys that reading takes."""
        planes, within = self._split(key)
        if planes.ndim < 2:
            self.stack[(planes, *within)] = values
            return
        values = np.broadcast_to(values, self[key].shape)
        for step in np.ndindex(planes.shape):
            self.stack[(planes[step], *within)] = values[step]

    def _split(self, key: Any) -> tuple[Integers, tuple[Any, ...]]:
        """Part a key into the numbers of its planes, and the key within each plane."""
        keys = key if isinstance(key, tuple) else (key,)
        end = self._numbers.ndim
        for axis, each in enumerate(keys[:end]):
            if each is Ellipsis:
                end = axis
        return np.asarray(self._numbers[keys[:end]]), keys[end:]


def gathered(data: Any) -> Any:
    """Give a labels layer's data with at most one axis of planes."""
    return data.stack if isinstance(data, SpreadStack) else data
