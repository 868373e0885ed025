"""Labelled heads: from a folder of crops, or from the training cells that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import MISSING
from napari_gametes.core.errors import InputError
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import open_frames
from napari_gametes.sperm.classify.examples import Example, cut_examples
from napari_gametes.sperm.classify.model import NORMAL, SpermModel
from napari_gametes.sperm.extract import drawn_heads, extract_heads, head_again
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision.arrays import Array, Floats
from napari_gametes.vision.pyramid import Pyramid

MAX_TRAINING_HEADS = 20_000  # the SVM's time grows with the square of this


@dataclass(frozen=True)
class LabelledHeads:
    """Heads to train or test a model on.

    Attributes
    ----------
    heads : Heads
        To train on, they must have been described by the current networks, or as published.
    classes : (heads,) str array
    pixel_sizes : (heads,) float array
        In µm, or NaN.
    sources : (heads,) array
        Heads with the same value share a magnification.
    empty_crops : int
        How many pictures were left out, since they showed no head.
    examples : tuple of Example
        The cuts that a model trained on these heads will keep.
    """

    heads: Heads
    classes: Array
    pixel_sizes: Floats
    sources: Array
    empty_crops: int = 0
    examples: tuple[Example, ...] = ()

    @classmethod
    def from_examples(
        cls, examples: Sequence[Example], settings: SpermSettings, progress: Progress = ignore
    ) -> "LabelledHeads":
        """Describe kept cells anew, whichever networks first found them.

        Parameters
        ----------
        examples : sequence of Example
            From a model, or from `cut_examples`.
        settings : SpermSettings
            Those of the training. Their `pixel_size` only serves examples that have none.
        progress : callable, optional

        Returns
        -------
        LabelledHeads
        """
        if not examples:
            raise InputError("No head has a class yet. Label some, then train.")
        heads = []
        for done, example in enumerate(examples):
            progress(done, len(examples), "Describing the training heads")
            heads.append(_head_of(example, settings))
        classes = [example.class_name for example in examples]
        pixel_sizes = [example.picture.pixel_size or settings.pixel_size for example in examples]
        return _without_the_missing(heads, classes, pixel_sizes, examples)


def read_crops(
    folder: str | Path, settings: SpermSettings, progress: Progress = ignore, model: SpermModel | None = None
) -> LabelledHeads:
    """Find the one head in each crop, and label it by its subfolder.

    Parameters
    ----------
    folder : str or Path
        With one subfolder of crops for each class. One must be named `normal`.
    settings : SpermSettings
    progress : callable, optional
    model : SpermModel, optional
        A model to be tested. The heads are then described as it needs, and no examples are cut.

    Returns
    -------
    LabelledHeads
    """
    files = [(name, path) for name, paths in class_folders(Path(folder)).items() for path in paths]
    if not any(name == NORMAL for name, _ in files):
        raise InputError(
            f"{folder} needs one subfolder of crops for each class, and one of them must be named '{NORMAL}'."
        )
    if len(files) > MAX_TRAINING_HEADS:
        raise InputError(f"{folder} holds {len(files)} crops; the limit is {MAX_TRAINING_HEADS}.")

    settings = settings.changed(crops=True)
    heads = []
    classes = []
    pixel_sizes = []
    examples = []
    for done, (class_name, path) in enumerate(files):
        progress(done, len(files), "Reading crops")
        try:
            with open_frames(path, settings.stack, settings.channel) as frames:
                for frame in range(len(frames)):
                    picture = frames.picture(frame)
                    picture = replace(picture, pixel_size=settings.pixel_size or picture.pixel_size)
                    head = extract_heads(picture.grey(), settings, model=model)
                    heads.append(head)
                    classes.append(class_name)
                    pixel_sizes.append(picture.pixel_size)
                    if model is None and head.status[0] != MISSING:
                        examples += cut_examples(picture, head, [class_name])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return _without_the_missing(heads, classes, pixel_sizes, examples)


def _head_of(example: Example, settings: SpermSettings) -> Heads:
    """Describe an example's head, with its outline at the size that it had in the original picture."""
    pyramid = Pyramid(example.picture.grey())
    if example.is_drawn:
        head = drawn_heads(pyramid, example.outline[None], settings)
    else:
        # The cut has its own scale, in which a head length that was given for whole pictures does not hold.
        head = head_again(pyramid, example.outline, example.direction, settings.replaced(head_length=None))
    return replace(head, outlines=head.outlines * example.reduction, matrices=head.matrices * example.reduction)


def _without_the_missing(
    heads: list[Heads], classes: list[str], pixel_sizes: list[float | None], examples: Sequence[Example]
) -> LabelledHeads:
    """Join the heads of single pictures, and leave out the rows that stand for an empty one."""
    joined = Heads.joined(heads)
    is_there = joined.status != MISSING
    return LabelledHeads(
        heads=joined[is_there],
        classes=np.array(classes)[is_there],
        pixel_sizes=np.array([size or np.nan for size in pixel_sizes])[is_there],
        sources=np.zeros(np.count_nonzero(is_there)),
        empty_crops=int(np.count_nonzero(~is_there)),
        examples=tuple(examples),
    )
