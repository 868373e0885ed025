"""The named parts of a cell, such as a polar body or an edge of the zona."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from napari_gametes.vision.arrays import Array, Floats

_SAME_FRAME = -1  # the stored value for a part in its cell's own frame


@dataclass(frozen=True, eq=False)
class Part:
    """An outline or path that belongs to a cell, such as a polar body. A cell may have several with the same name.

    Attributes
    ----------
    name : str
        The kind of part. Each gamete defines its own names.
    points : (vertices, 2) float array
        As (y, x) in the image. NaN along a stretch that was not visible.
    score : float
        The predicted probability that the part exists, or NaN if there is no prediction.
    is_drawn : bool
        Whether the user drew it. Such a part is rebuilt from its correction each time, and is not stored.
    frame : int or None
        The frame that shows the part, if it is in a different focal plane than its cell.
    found_by : str
        Which search proposed the part, if there are several.
    """

    name: str
    points: Floats
    score: float = np.nan
    is_drawn: bool = False
    frame: int | None = None
    found_by: str = ""


def parts_by_cell(parts: Iterable[Iterable[Part]]) -> Array:
    """Return a (cells,) object array of each cell's tuple of parts, which is indexed like the cells' other fields."""
    return np.fromiter((tuple(cell_parts) for cell_parts in parts), dtype=object)


def parts_to_arrays(parts: Array) -> dict[str, Array]:
    """Flatten a `parts_by_cell` array into plain arrays that can be stored without pickle.

    Each array has one row per part, except `parts.points`, which concatenates the vertices of all parts.
    """
    all_parts = [part for cell_parts in parts for part in cell_parts]
    return {
        "parts.cell": np.repeat(np.arange(len(parts)), [len(cell_parts) for cell_parts in parts]),
        "parts.name": np.array([part.name for part in all_parts], dtype=str),
        "parts.score": np.array([part.score for part in all_parts], dtype=np.float64),
        "parts.frame": np.array([_SAME_FRAME if part.frame is None else part.frame for part in all_parts], np.int64),
        "parts.found_by": np.array([part.found_by for part in all_parts], dtype=str),
        "parts.vertices": np.array([len(part.points) for part in all_parts], dtype=np.int64),
        "parts.points": np.concatenate([np.zeros((0, 2)), *(part.points for part in all_parts)], dtype=np.float32),
    }


def parts_from_arrays(arrays: Mapping[str, Array], cell_count: int) -> Array:
    """Rebuild a `parts_by_cell` array from the result of `parts_to_arrays`."""
    parts: list[list[Part]] = [[] for _ in range(cell_count)]
    found_by = arrays.get("parts.found_by", np.full(len(arrays["parts.cell"]), ""))  # unknown, like any absent field
    start = 0
    for index, cell in enumerate(arrays["parts.cell"]):
        end = start + arrays["parts.vertices"][index]
        points = arrays["parts.points"][start:end]
        frame = int(arrays["parts.frame"][index])
        name = str(arrays["parts.name"][index])
        score = float(arrays["parts.score"][index])
        own_frame = None if frame == _SAME_FRAME else frame
        parts[cell].append(Part(name, points, score, frame=own_frame, found_by=str(found_by[index])))
        start = end
    return parts_by_cell(parts)
