"""Read a person's painting, drawing and typing in the layers as corrections."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_gametes.core.corrections import CONFIRMED, REJECTED, Correction
from napari_gametes.layers.lazy import LazyStack
from napari_gametes.review.base import Review
from napari_gametes.review.oocyte import OocyteReview
from napari_gametes.review.sperm import SpermReview
from napari_gametes.vision.arrays import Array
from napari_gametes.vision.geometry import area_and_centre, outline_of, resample

_LEAST_PIXELS = 12  # a smaller piece is a slip of the brush
_VERTICES = 96


def painted(review: Review, data: Any) -> list[Correction]:
    """How a labels layer differs from the review's cells. Each separate piece of a changed label is a cell."""
    planes = data.edited if isinstance(data, LazyStack) else dict(enumerate(data if review.is_stack else [data]))
    corrections = []
    for plane, now in planes.items():
        was, now = review.mask(plane), np.asarray(now)
        changed = was != now
        values = sorted((set(np.unique(was[changed])) | set(np.unique(now[changed]))) - {0})
        cells, ids = review.cells[plane], review.ids[plane].tolist()
        corrections += [_erasing(review, plane, ids.index(value)) for value in values if value in ids]
        for value in values:
            pieces, _ = ndimage.label(now == value, np.ones((3, 3)))
            label = int(cells.labels[ids.index(value)]) if value in ids else 0 if review.is_stack else int(value)
            found = [(pieces[box] == number, box) for number, box in enumerate(ndimage.find_objects(pieces), 1)]
            # The piece that is most of the old cell keeps its label.
            for piece, box in sorted(found, key=lambda item: -np.count_nonzero(item[0] & (was[item[1]] == value))):
                if piece.sum() >= _LEAST_PIXELS:
                    corrections.append(
                        _drawing(review, plane, outline_of(piece, _VERTICES) + (box[0].start, box[1].start), label)
                    )
    return corrections


def _erasing(review: Review, plane: int, row: int) -> Correction:
    return review.correction(plane, "erase", review.cells[plane].inner_point(row))


def _drawing(review: Review, plane: int, outline: Array, label: int) -> Correction:
    points = tuple(map(tuple, np.round(outline.astype(float), 2).tolist()))
    return review.correction(plane, "outline", area_and_centre(outline)[1], outline=points, label=label)


def typed(review: SpermReview, features: pd.DataFrame, shown: pd.DataFrame) -> list[Correction]:
    """Classes typed over those `shown` in the features table."""
    corrections = []
    for column in ("class", "reviewed_class"):
        if column in features and len(features) == len(shown) and not features[column].equals(shown[column]):
            now, was = (
                table[column].astype(object).fillna("").astype(str).str.strip().str.lower().to_numpy()
                for table in (features, shown)
            )
            for index in np.flatnonzero(now != was):
                if found := review.find(int(shown["index"].iloc[index])):
                    corrections.append(
                        review.correction(
                            found[0], "label", review.cells[found[0]].inner_point(found[1]), value=now[index]
                        )
                    )
    return corrections


def _compared(
    review: Review, shown: list[Array], now: list[Array]
) -> tuple[list[tuple[int, Array]], list[tuple[int, Array]]]:
    """The shapes that went and those that came, each with its plane."""

    def missing(shapes: list[Array], others: list[Array]) -> list[tuple[int, Array]]:
        there = {np.asarray(shape, np.float32).tobytes() for shape in others}
        absent = [np.asarray(shape, float) for shape in shapes if np.asarray(shape, np.float32).tobytes() not in there]
        placed = [(round(shape[0, 0]) if review.is_stack else 0, shape[:, -2:]) for shape in absent]
        return [(plane, shape) for plane, shape in placed if 0 <= plane < len(review.cells)]

    return missing(shown, now), missing(now, shown)


def reshaped(review: OocyteReview, shown: list[Array], now: list[Array], kinds: list[str]) -> list[Correction]:
    """Contours that were edited, deleted or drawn. An ellipse is given by the corners of its box."""
    now = [_around_ellipse(shape) if kind == "ellipse" else shape for shape, kind in zip(now, kinds, strict=True)]
    (gone, new), corrections, labels = _compared(review, shown, now), [], {}
    for plane, outline in gone:
        if (row := review.cells[plane].row_at(*area_and_centre(outline)[1])) is not None:
            corrections.append(_erasing(review, plane, row))
            labels[plane] = int(review.cells[plane].labels[row])
    drawn = [(plane, outline) for plane, outline in new if area_and_centre(outline)[0] >= _LEAST_PIXELS]
    return corrections + [
        _drawing(review, plane, resample(outline, 3 * _VERTICES), labels.get(plane, 0)) for plane, outline in drawn
    ]


def _around_ellipse(corners: Array) -> Array:
    turn = np.linspace(0, 2 * np.pi, _VERTICES, endpoint=False)[:, None]
    return corners.mean(0) + np.cos(turn) * (corners[1] - corners[0]) / 2 + np.sin(turn) * (corners[3] - corners[0]) / 2


def reboxed(review: OocyteReview, shown: list[Array], now: list[Array]) -> list[Correction]:
    """A deleted box is rejected, a drawn one is confirmed, and a moved one is both."""
    gone, new = _compared(review, shown, now)
    changes = [(plane, box, REJECTED) for plane, box in gone] + [
        (plane, box, CONFIRMED) for plane, box in new if np.ptp(box, axis=0).min() >= 1
    ]
    return [review.box_correction(plane, (*box.min(0), *box.max(0)), value) for plane, box, value in changes]
