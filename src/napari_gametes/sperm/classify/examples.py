"""Crop labelled heads, so that a model can be retrained when the networks change."""

from dataclasses import replace

from numpy.typing import ArrayLike

from napari_gametes.core.examples import Example, crop_cells
from napari_gametes.core.picture import Picture
from napari_gametes.sperm.classify.features import part_features
from napari_gametes.sperm.heads import Heads

_CROP_HALF_WIDTH = 1.65  # head lengths from the centre; the far corners of the outline network's view lie at 1.6
_MAX_HEAD_LENGTH = 80  # pixels; a longer head is halved, since no view or pattern has more than 35 pixels a head


def crop_heads(picture: Picture, heads: Heads, classes: ArrayLike, plane: int = 0) -> list[Example]:
    """Crop heads with (heads,) classes from a focal plane of their image, which has the pixel size that applies.

    The tail is too long for the crop, so each example stores the measurements of its parts.
    """
    examples = crop_cells(
        picture,
        heads,
        classes,
        centres=heads.poses.centres,
        sizes=heads.poses.lengths,
        directions=heads.directions,
        half_width=_CROP_HALF_WIDTH,
        max_size=_MAX_HEAD_LENGTH,
        plane=plane,
    )
    with_features = zip(examples, part_features(heads).tolist(), strict=True)
    return [replace(example, whole_image_features=tuple(features)) for example, features in with_features]
