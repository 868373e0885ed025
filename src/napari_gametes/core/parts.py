"""The named parts of a cell, such as a polar body or an edge of the zona."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array, Floats

_OWN_FRAME = -1  # as stored


@dataclass(frozen=True, eq=False)
class Part:
    """One outline or path that belongs to a cell. A cell may have several of one name.

    Attributes
    ----------
    name : str
        What it is. Each gamete names its own parts.
    points : (vertices, 2) float array
        As (y, x) in the picture. NaN along a stretch that could not be seen.
    score : float
        The machine's probability that the part is there, or NaN where it gives none.
    is_drawn : bool
        Whether a person drew it. Such a part is made from its correction each time, and is not stored.
    frame : int or None
        The frame that shows it, where that is another plane of a focal stack than its cell's.
    """

    name: str
    points: Floats
    score: float = np.nan
    is_drawn: bool = False
    frame: int | None = None


def parts_by_cell(parts: Iterable[Iterable[Part]]) -> Array:
    """Hold each cell's parts in an array, so that they are picked and joined along with the cell's other values.

    Parameters
    ----------
    parts : iterable of iterable of Part
        For each cell, its parts.

    Returns
    -------
    (cells,) object array of tuples of Part
    """
    return np.fromiter((tuple(own) for own in parts), dtype=object)


def parts_to_arrays(parts: Array) -> dict[str, Array]:
    """Lay parts out as plain arrays, which need no pickle.

    Parameters
    ----------
    parts : (cells,) object array of tuples of Part

    Returns
    -------
    dict of str to array
        With one row a part, but `parts.points`, which has the vertices of all parts one after the other.
    """
    every_part = [part for own in parts for part in own]
    return {
        "parts.cell": np.repeat(np.arange(len(parts)), [len(own) for own in parts]),
        "parts.name": np.array([part.name for part in every_part], dtype=str),
        "parts.score": np.array([part.score for part in every_part], dtype=np.float64),
        "parts.frame": np.array([_OWN_FRAME if part.frame is None else part.frame for part in every_part], np.int64),
        "parts.vertices": np.array([len(part.points) for part in every_part], dtype=np.int64),
        "parts.points": np.concatenate([np.zeros((0, 2)), *(part.points for part in every_part)], dtype=np.float32),
    }


def parts_from_arrays(arrays: Mapping[str, Array], cell_count: int) -> Array:
    """Undo `parts_to_arrays`.

    Parameters
    ----------
    arrays : mapping of str to array
        As stored. Without any parts among them, every cell has none.
    cell_count : int
        How many cells there are.

    Returns
    -------
    (cells,) object array of tuples of Part
    """
    parts: list[list[Part]] = [[] for _ in range(cell_count)]
    start = 0
    for index, cell in enumerate(arrays.get("parts.cell", ())):
        end = start + arrays["parts.vertices"][index]
        points = arrays["parts.points"][start:end]
        frame = int(arrays["parts.frame"][index]) if "parts.frame" in arrays else _OWN_FRAME
        name = str(arrays["parts.name"][index])
        score = float(arrays["parts.score"][index])
        parts[cell].append(Part(name, points, score, frame=None if frame == _OWN_FRAME else frame))
        start = end
    return parts_by_cell(parts)
