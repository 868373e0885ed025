"""Cell measures. Declaring one creates its columns, its mean and SD per sample, and its entry in the manual."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from napari_gametes.core.cells import CellsType
from napari_gametes.core.columns import Column, Rows
from napari_gametes.vision.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Floats])


@dataclass(frozen=True)
class Dimension:
    """How a measure scales with the pixel size, and how its columns are named.

    Attributes
    ----------
    power : int
        The exponent of the pixel size.
    pixel_unit, real_unit : str
        The units for display, without and with calibration.
    pixel_suffix, real_suffix : str
        The corresponding endings of column names.
    """

    power: int
    pixel_unit: str = ""
    real_unit: str = ""
    pixel_suffix: str = ""
    real_suffix: str = ""


RATIO = Dimension(0)
ANGLE = Dimension(0, "°", "°", "_deg", "_deg")
LENGTH = Dimension(1, "px", "µm", "_px", "_um")
AREA = Dimension(2, "px²", "µm²", "_px", "_um2")


@dataclass(frozen=True)
class Measure(Generic[CellsType]):
    """One measure.

    Attributes
    ----------
    compute : callable
        Takes cells and returns a (cells,) float array, in pixels. The function's name is the measure's name, and
        the first line of its docstring is the definition.
    dimension : Dimension
        `RATIO`, `ANGLE`, `LENGTH` or `AREA`.
    is_charted : bool
        Whether the report draws its histogram.
    """

    compute: Callable[[CellsType], Floats]
    dimension: Dimension
    is_charted: bool

    @property
    def name(self) -> str:
        """The prefix of the measure's column names."""
        return self.compute.__name__

    @property
    def title(self) -> str:
        """The measure's title in the report."""
        return self.name.replace("_", " ").capitalize()

    @property
    def description(self) -> str:
        """The measure's definition."""
        return (self.compute.__doc__ or "").partition("\n")[0].removesuffix(".")

    @cached_property
    def in_pixels(self) -> Column:
        """The column that needs no pixel size."""
        return Column(self.name + self.dimension.pixel_suffix, "number", self.description, self.dimension.pixel_unit)

    @cached_property
    def in_micrometres(self) -> Column:
        """The calibrated column. For a ratio or an angle it equals `in_pixels`."""
        return Column(self.name + self.dimension.real_suffix, "number", self.description, self.dimension.real_unit)


class Measures(Generic[CellsType]):
    """The measures of one kind of cell, in the order in which they were declared."""

    def __init__(self) -> None:
        self._measures: list[Measure[CellsType]] = []

    def __iter__(self) -> Iterator[Measure[CellsType]]:
        """Iterate over the measures."""
        return iter(self._measures)

    def add(self, dimension: Dimension, charted: bool = False) -> Callable[[Function], Function]:
        """Return a decorator that declares a function as a measure. With `charted`, the report draws its histogram.

        Examples
        --------
        >>> measures = Measures()
        >>> @measures.add(LENGTH)
        ... def girth(heads):
        ...     '''The length of the outline.'''
        ...     return heads.perimeters
        >>> [column.name for column in measures.columns]
        ['girth_um', 'girth_px']
        """

        def declare(compute: Function) -> Function:
            self._measures.append(Measure(compute, dimension, charted))
            return compute

        return declare

    @property
    def columns(self) -> list[Column]:
        """The sizes in µm, the sizes in pixels, and then the ratios and angles."""
        sizes = [measure for measure in self if measure.dimension.power]
        ratios = [measure for measure in self if not measure.dimension.power]
        return [measure.in_micrometres for measure in sizes] + [measure.in_pixels for measure in sizes + ratios]

    def apply(self, cells: CellsType, pixel_size: float | None) -> Rows:
        """Measure cells, and return a (cells,) float array for each of the `columns`.

        Cells that are not `measurable` get NaN. Without a `pixel_size` in µm, so do all the µm columns.
        """
        unknown = ~cells.measurable
        has_unknown = unknown.any()
        rows = {}
        for measure in self:
            values = measure.compute(cells)
            if has_unknown:
                values = np.where(unknown, np.nan, values)
            rows[measure.in_pixels.name] = values
            if measure.dimension.power:
                rows[measure.in_micrometres.name] = values * (pixel_size or np.nan) ** measure.dimension.power
        return rows
