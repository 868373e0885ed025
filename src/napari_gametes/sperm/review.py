"""What is particular to a review of sperm heads: their classes, the doubt about each, and the labels for training."""

from dataclasses import replace

import numpy as np

from napari_gametes.core.cells import DEBRIS, REJECTED
from napari_gametes.core.errors import InputError
from napari_gametes.core.stack import ResultStack
from napari_gametes.sperm.analysis import SpermAnalysis
from napari_gametes.sperm.classify.examples import Example, cut_examples
from napari_gametes.sperm.classify.labelled import LabelledHeads
from napari_gametes.sperm.classify.model import NON_NORMAL, NORMAL, weights_for
from napari_gametes.sperm.heads import Heads
from napari_gametes.study.images import ImageSet
from napari_gametes.study.review import Review
from napari_gametes.study.run import Origin
from napari_gametes.vision.arrays import Booleans, Floats, Texts


def analysis_of(review: Review) -> SpermAnalysis:
    """Give the analysis of a review of sperm heads."""
    assert isinstance(review.analysis, SpermAnalysis)
    return review.analysis


def offered_classes(review: Review) -> list[str]:
    """List what a person can call a head: the model's classes, and any that a person has used."""
    model = analysis_of(review).model
    known = model.classes if model else (NON_NORMAL,)
    used = sorted(set(review.stack.rows["reviewed_class"]) - {"", REJECTED})
    return list(dict.fromkeys([NORMAL, *known, DEBRIS, *used]))


def doubt(review: Review) -> Floats:
    """Give a (heads,) array that is highest where the machine is least sure, and NaN where it said nothing."""
    rows = review.stack.rows
    if np.isfinite(rows["confidence"]).any():
        return 1 - rows["confidence"]
    return -np.abs(rows["deviation"] - analysis_of(review).threshold)


def labelled_heads(stack: ResultStack[Heads], images: ImageSet, origin: Origin) -> LabelledHeads:
    """Gather the heads that a person has given a class, with the cuts of them that a model will keep.

    Parameters
    ----------
    stack : ResultStack
        The reviewed results.
    images : ImageSet
        Their pictures. Without them a model can still be trained, but keeps no cells.
    origin : Origin
        What found the heads. Those from earlier networks are described anew, which does need the pictures.

    Returns
    -------
    LabelledHeads
    """
    settings = stack.analysis.settings
    if origin.weights != weights_for(settings, None):
        return LabelledHeads.from_examples(_examples(stack, images), settings)
    try:
        examples = _examples(stack, images)
    except InputError:
        examples = []
    has_class = _has_class(stack.rows["reviewed_class"])
    pixel_sizes = np.array([frame.place.pixel_size or np.nan for frame in stack.frames])
    return LabelledHeads(
        heads=Heads.joined([frame.cells for frame in stack.frames])[has_class],
        classes=stack.rows["reviewed_class"][has_class].astype(str),
        pixel_sizes=pixel_sizes[stack.rows["plane"][has_class]],
        sources=np.zeros(has_class.sum()),
        examples=tuple(examples),
    )


def _examples(stack: ResultStack[Heads], images: ImageSet) -> list[Example]:
    examples = []
    for plane, frame in enumerate(stack.frames):
        has_class = _has_class(frame.reviewed)
        if has_class.any():
            picture = replace(images.picture(plane), pixel_size=frame.place.pixel_size)
            examples += cut_examples(picture, frame.cells[has_class], frame.reviewed[has_class])
    return examples


def _has_class(reviewed: Texts) -> Booleans:
    return (reviewed != "") & (reviewed != REJECTED)
