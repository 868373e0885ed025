"""Draw each pixel's sperm, and its part."""

import cv2
import numpy as np
from numpy.typing import DTypeLike

from napari_gametes.core.cells import DEBRIS, MISSING
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.sperm.parts.flagella import flagella_of
from napari_gametes.sperm.parts.paths import distances_along, points_at
from napari_gametes.vision.arrays import Booleans, Floats, Integers
from napari_gametes.vision.geometry import fill

_TAIL_WIDTH = 0.07  # head lengths; a tail is drawn this wide, and its width is not measured
_SLIVER = np.ones((3, 3), np.uint8)
_CODES_OF_HEAD = {names.ACROSOME: names.ACROSOME_CODE, names.VACUOLE: names.VACUOLE_CODE}


def part_pictures(heads: Heads, shape: tuple[int, int], dtype: DTypeLike = np.uint16) -> Integers:
    """Draw one frame's cells with their parts. Heads lie on top of all flagella.

    Parameters
    ----------
    heads : Heads
    shape : tuple of int
        The picture's height and width.
    dtype : dtype

    Returns
    -------
    (2, height, width) int array
        Each pixel's label, and the code of its part. A head whose parts do not show has its label and the code 0.
    """
    pictures = np.zeros((2, *shape), dtype)
    owners, codes = pictures
    flagella = list(zip(heads.labels.tolist(), flagella_of(heads), heads.poses.lengths, strict=True))
    for label, flagellum, head_length in flagella:
        if flagellum.path is None or (tail := _behind_the_midpiece(flagellum.path, flagellum.midpiece_length)) is None:
            continue
        if flagellum.midpiece_outline is not None and np.isnan(flagellum.midpiece_length):
            continue  # it was lost within its midpiece
        line = [tail[:, ::-1].round().astype(np.int32)]
        width = max(1, round(_TAIL_WIDTH * head_length))
        for picture, value in ((owners, label), (codes, names.TAIL_CODE)):
            cv2.polylines(picture, line, isClosed=False, color=(value,), thickness=width)
    for label, flagellum, _ in flagella:
        for outline, code in (
            (flagellum.midpiece_outline, names.MIDPIECE_CODE),
            (flagellum.droplet_outline, names.DROPLET_CODE),
        ):
            if outline is not None:
                fill(owners, outline[None], np.array([label]))
                fill(codes, outline[None], np.array([code]))
    _draw_heads(owners, codes, heads[~np.isin(heads.status, (DEBRIS, MISSING))])
    return pictures


def _behind_the_midpiece(path: Floats, midpiece_length: float) -> Floats | None:
    """Cut the first so many pixels off a (points, 2) path; none if that is NaN."""
    start = np.nan_to_num(midpiece_length)
    rest = path[distances_along(path) > start]
    return np.vstack([points_at(path, np.array([start])), rest]) if len(rest) else None


def _draw_heads(owners: Integers, codes: Integers, heads: Heads) -> None:
    """Paint each head's parts within its own pixels of the mask."""
    mask = heads.mask(owners.shape, dtype=owners.dtype)
    np.copyto(owners, mask, where=mask > 0)
    show_parts = heads.show_parts
    for row, outline in enumerate(heads.outlines):
        corner = np.maximum(outline.min(axis=0).astype(int) - 1, 0)
        bottom, right = outline.max(axis=0).astype(int) + 2
        window = np.s_[corner[0] : max(bottom, 0), corner[1] : max(right, 0)]
        own = np.full(mask[window].shape, names.NUCLEUS_CODE if show_parts[row] else 0, np.uint8)
        for part in heads.parts[row] if own.size else ():
            if part.name in _CODES_OF_HEAD:
                fill(own, (part.points - corner)[None], np.array([_CODES_OF_HEAD[part.name]]))
            if part.name == names.ACROSOME:
                _fill_to_the_rim(own, mask[window] == heads.labels[row])
        np.copyto(codes[window], own, where=mask[window] == heads.labels[row])


def _fill_to_the_rim(codes: Integers, is_head: Booleans) -> None:
    """Give the acrosome the slivers between its outline and the head's, so that they do not pass for nucleus."""
    is_nucleus = (is_head & (codes == names.NUCLEUS_CODE)).astype(np.uint8)
    is_solid = cv2.morphologyEx(is_nucleus, cv2.MORPH_OPEN, _SLIVER)
    is_near = cv2.dilate((codes == names.ACROSOME_CODE).astype(np.uint8), _SLIVER)
    codes[(is_nucleus > is_solid) & (is_near > 0)] = names.ACROSOME_CODE
