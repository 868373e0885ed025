"""Map between the single axis of planes that results have and the axes of an image layer, which may be many."""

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
    """The position of each analysed plane along an image layer's axes.

    Attributes
    ----------
    shape : tuple of int
        The lengths of the layer's axes before y and x.
    chosen : dict of int to int
        The analysed step of each channel or colour axis, by axis number. Such an axis adds no planes.
    """

    shape: tuple[int, ...] = ()
    chosen: dict[int, int] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of planes along each axis."""
        return tuple(1 if axis in self.chosen else size for axis, size in enumerate(self.shape))

    @cached_property
    def numbers(self) -> Integers:
        """An integer array of `shape`, with the plane at each slider position."""
        return np.broadcast_to(np.arange(np.prod(self.sizes, dtype=int)).reshape(self.sizes), self.shape)

    @cached_property
    def count(self) -> int:
        """The number of trailing axes that result layers share. napari shows them at every step of the other axes."""
        first = next((axis for axis, size in enumerate(self.sizes) if size > 1), len(self.shape))
        return len(self.shape) - first

    def steps(self, planes: Integers) -> Integers:
        """Return the (planes, axes) slider steps of the given (planes,) plane numbers."""
        steps = np.zeros((len(planes), len(self.shape)), int)
        if self.shape:
            steps[:] = np.transpose(np.unravel_index(planes, self.sizes))
        for axis, step in self.chosen.items():
            steps[:, axis] = step
        return steps

    def plane_at(self, steps: Sequence[float]) -> int | None:
        """Return the plane at the given steps along the last axes before y and x, or None outside the image."""
        index = [0] * (len(self.shape) - len(steps)) + [round(step) for step in steps]
        if all(0 <= step < size for step, size in zip(index, self.shape, strict=True)):
            return int(self.numbers[tuple(index)])
        return None

    def spread_points(self, points: Floats) -> Floats:
        """Convert (points, 3) positions, as (plane, y, x), to a result layer's (points, `count` + 2) coordinates."""
        if self.count < 2:
            return points
        steps = self.steps(np.rint(points[:, 0]).astype(int))
        return np.column_stack([steps[:, -self.count :], points[:, 1:]])

    def unspread_shape(self, points: Floats) -> Floats:
        """Invert `spread_points` for one shape's (vertices, `count` + 2) points. Outside the image, the plane is -1."""
        if self.count < 2:
            return points
        plane = self.plane_at(points[0, :-2].tolist())
        return np.column_stack([np.full(len(points), -1 if plane is None else plane), points[:, -2:]])

    def spread(self, layer: LayerData) -> LayerData:
        """Replace a result layer's single axis of planes with the image's axes."""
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
        """Convert (offsets, 3) in-plane offsets to the layer's axes."""
        return np.column_stack([np.zeros((len(offsets), self.count)), offsets[:, 1:]])


class SpreadStack:
    """A (planes, height, width) `LazyStack` viewed with several axes before y and x, for napari to show and paint.

    `numbers` holds the plane at each step along those axes.
    """

    def __init__(self, stack: Any, numbers: Integers) -> None:
        self.stack = stack
        self.shape = (*numbers.shape, *stack.shape[1:])
        self.dtype = stack.dtype
        self.ndim = len(self.shape)
        self.size = int(np.prod(self.shape))
        self._numbers = numbers

    def __len__(self) -> int:
        """Return the length of the first axis."""
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Compute all planes as one array."""
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Any:
        """Read pixels, with any kind of key that `LazyStack` accepts."""
        planes, within = self._split(key)
        if planes.ndim < 2:
            return self.stack[(planes, *within)]
        values = self.stack[(planes.ravel(), *within)]
        return values.reshape(planes.shape + values.shape[1:])

    def __setitem__(self, key: Any, values: Any) -> None:
        """Write pixels, with the same kinds of key as for reading."""
        planes, within = self._split(key)
        if planes.ndim < 2:
            self.stack[(planes, *within)] = values
            return
        values = np.broadcast_to(values, self[key].shape)
        for step in np.ndindex(planes.shape):
            self.stack[(planes[step], *within)] = values[step]

    def _split(self, key: Any) -> tuple[Integers, tuple[Any, ...]]:
        """Split a key into its plane numbers and the key within each plane."""
        keys = key if isinstance(key, tuple) else (key,)
        end = self._numbers.ndim
        for axis, each in enumerate(keys[:end]):
            if each is Ellipsis:
                end = axis
        return np.asarray(self._numbers[keys[:end]]), keys[end:]


def unspread(data: Any) -> Any:
    """Return a labels layer's data with at most one axis of planes."""
    return data.stack if isinstance(data, SpreadStack) else data
