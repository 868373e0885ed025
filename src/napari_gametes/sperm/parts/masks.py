"""Draw masks that give each pixel's sperm and part."""

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.flagella import describe_flagella
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import distances_along, fill_polygons, points_at

_TAIL_WIDTH = 0.07  # head lengths; a tail is drawn this wide, and its width is not measured
_SLIVER = np.ones((3, 3), np.uint8)
_HEAD_PART_CODES = {names.ACROSOME: names.ACROSOME_CODE, names.VACUOLE: names.VACUOLE_CODE}


def draw_part_masks(heads: Heads, shape: tuple[int, int], dtype: DTypeLike = np.uint16) -> Integers:
    """Draw one frame's cells as a (2, height, width) int array: each pixel's label, and the code of its part.

    Heads lie on top of all flagella. A head whose parts are not visible has its label and the code 0.
    """
    masks = np.zeros((2, *shape), dtype)
    labels, codes = masks
    flagella = list(zip(heads.labels.tolist(), describe_flagella(heads), heads.poses.lengths, strict=True))
    for label, flagellum, head_length in flagella:
        if flagellum.path is None or (tail := _remove_midpiece(flagellum.path, flagellum.midpiece_length)) is None:
            continue
        if flagellum.midpiece_outline is not None and np.isnan(flagellum.midpiece_length):
            continue  # it was lost within its midpiece
        line = [tail[:, ::-1].round().astype(np.int32)]
        width = max(1, round(_TAIL_WIDTH * head_length))
        for canvas, value in ((labels, label), (codes, names.TAIL_CODE)):
            cv2.polylines(canvas, line, isClosed=False, color=(value,), thickness=width)
    for label, flagellum, _ in flagella:
        for outline, code in (
            (flagellum.midpiece_outline, names.MIDPIECE_CODE),
            (flagellum.droplet_outline, names.DROPLET_CODE),
        ):
            if outline is not None:
                fill_polygons(labels, outline[None], np.array([label]))
                fill_polygons(codes, outline[None], np.array([code]))
    _draw_heads(labels, codes, heads[~np.isin(heads.status, (DEBRIS, MISSING))])
    return masks


def _remove_midpiece(path: Floats, midpiece_length: float) -> Floats | None:
    """Remove the first `midpiece_length` pixels from a (points, 2) path, or nothing if that is NaN."""
    start = np.nan_to_num(midpiece_length)
    rest = path[distances_along(path) > start]
    return np.vstack([points_at(path, np.array([start])), rest]) if len(rest) else None


def _draw_heads(labels: Integers, codes: Integers, heads: Heads) -> None:
    """Paint each head's parts within its own pixels of the mask."""
    mask = heads.mask(labels.shape, dtype=labels.dtype)
    show_parts = heads.has_outlined_parts
    for row, outline in enumerate(heads.outlines):
        corner = np.maximum(outline.min(axis=0).astype(int) - 1, 0)
        bottom, right = outline.max(axis=0).astype(int) + 2
        window = np.s_[corner[0] : max(bottom, 0), corner[1] : max(right, 0)]
        is_head = mask[window] == heads.labels[row]
        head_codes = np.full(is_head.shape, names.NUCLEUS_CODE if show_parts[row] else 0, np.uint8)
        for part in heads.parts[row] if head_codes.size else ():
            if part.name in _HEAD_PART_CODES:
                fill_polygons(head_codes, (part.points - corner)[None], np.array([_HEAD_PART_CODES[part.name]]))
            if part.name == names.ACROSOME:
                _extend_acrosome_to_rim(head_codes, is_head)
        labels[window][is_head] = heads.labels[row]
        codes[window][is_head] = head_codes[is_head]


def _extend_acrosome_to_rim(codes: Integers, is_head: Booleans) -> None:
    """Assign the slivers between the acrosome's outline and the head's to the acrosome, not to the nucleus."""
    is_nucleus = (is_head & (codes == names.NUCLEUS_CODE)).astype(np.uint8)
    is_solid = cv2.morphologyEx(is_nucleus, cv2.MORPH_OPEN, _SLIVER)
    is_near = cv2.dilate((codes == names.ACROSOME_CODE).astype(np.uint8), _SLIVER)
    codes[(is_nucleus > is_solid) & (is_near > 0)] = names.ACROSOME_CODE
