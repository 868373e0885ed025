"""How much of its picture goes with a labelled head, so that it can be described again when the networks change."""

from dataclasses import replace

from numpy.typing import ArrayLike

from napari_gametes.core.examples import Example, Framing, cut_cells
from napari_gametes.core.picture import Picture
from napari_gametes.sperm.classify.whole_cell import part_features
from napari_gametes.sperm.heads import Heads

_REACH = 1.65  # head lengths each way from the centre; the far corners of the outline network's view lie at 1.6
_LONGEST_HEAD = 80  # pixels; a longer one is halved, since no view or pattern has more than 35 to a head


def cut_examples(picture: Picture, heads: Heads, classes: ArrayLike, plane: int = 0) -> list[Example]:
    """Cut labelled heads out of their picture. The tail is too long to go along, so each keeps its parts' measures.

    Parameters
    ----------
    picture : Picture
        With the `pixel_size` that is in force.
    heads : Heads
        The labelled ones only.
    classes : (heads,) array_like of str
        Each head's class.
    plane : int
        The focal plane in which the heads were found.

    Returns
    -------
    list of Example
        One for each head.
    """
    framing = Framing(heads.poses.centres, heads.poses.lengths, heads.directions, _REACH, _LONGEST_HEAD)
    cuts = zip(cut_cells(picture, heads, classes, framing, plane), part_features(heads).tolist(), strict=True)
    return [replace(example, from_whole_picture=tuple(features)) for example, features in cuts]
