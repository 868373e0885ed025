"""Labelled heads: from a folder of crops, or from the training cells that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_gametes.core.cells import MISSING, REJECTED
from napari_gametes.core.errors import InputError
from napari_gametes.core.examples import Example
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import open_frames
from napari_gametes.learning.copies import thumbnail
from napari_gametes.sperm.classify.copies import CROP_THUMBNAIL, copies_of_crops
from napari_gametes.sperm.classify.examples import cut_examples
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES, SpermModel
from napari_gametes.sperm.classify.whole_cell import part_features
from napari_gametes.sperm.extract import as_whole_cells, drawn_heads, extract_heads, head_again
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stain.intensity import with_intensities
from napari_gametes.vision.arrays import Array, Booleans, Floats
from napari_gametes.vision.colour import Channels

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
    groups : (heads,) array or None
        Equal for heads whose whole crops are copies. Training also looks for copies among the heads themselves.
    kept_parts : (heads, features) float array or None
        The `part_features` that they had in their whole pictures, where they have been described from cuts.
    """

    heads: Heads
    classes: Array
    pixel_sizes: Floats
    sources: Array
    empty_crops: int = 0
    examples: tuple[Example, ...] = ()
    groups: Array | None = None
    kept_parts: Floats | None = None

    @property
    def parts(self) -> Floats:
        """(heads, features) float array: their `part_features`."""
        return part_features(self.heads) if self.kept_parts is None else self.kept_parts

    def without_rejected(self) -> "LabelledHeads":
        """Leave out what a person has rejected, and the rows that stand for an empty crop."""
        is_missing = self.heads.status == MISSING
        is_kept = ~is_missing & (self.classes != REJECTED)
        return replace(
            self.only(is_kept),
            empty_crops=self.empty_crops + int(np.count_nonzero(is_missing)),
            examples=tuple(example for example in self.examples if example.class_name != REJECTED),
        )

    def only(self, is_kept: Booleans) -> "LabelledHeads":
        """Keep some of the (heads,), and all `examples`."""
        return replace(
            self,
            heads=self.heads[is_kept],
            classes=self.classes[is_kept],
            pixel_sizes=self.pixel_sizes[is_kept],
            sources=self.sources[is_kept],
            groups=None if self.groups is None else self.groups[is_kept],
            kept_parts=None if self.kept_parts is None else self.kept_parts[is_kept],
        )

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
            Those of the training. Their `pixel_size` wins over the examples' own.
        progress : callable, optional

        Returns
        -------
        LabelledHeads
        """
        if not examples:
            raise InputError("No head has a class yet. Label some, then train.")
        if settings.pixel_size:
            examples = [each.with_pixel_size(settings.pixel_size_given(each.picture.pixel_size)) for each in examples]
        heads = []
        for done, example in enumerate(examples):
            progress(done, len(examples), "Describing the training heads")
            heads.append(_head_of(example, settings))
        classes = [example.class_name for example in examples]
        pixel_sizes = [example.picture.pixel_size for example in examples]
        (unknown,) = part_features(heads[0])
        parts = np.array([example.from_whole_picture or unknown for example in examples])
        return _joined(heads, classes, pixel_sizes, examples, kept_parts=parts)


def read_crops(
    folder: str | Path, settings: SpermSettings, progress: Progress = ignore, model: SpermModel | None = None
) -> LabelledHeads:
    """Find the one head in each crop, and label it by its subfolder.

    Parameters
    ----------
    folder : str or Path
        With one subfolder of crops for each class. One named `rejected` is passed over.
    settings : SpermSettings
    progress : callable, optional
    model : SpermModel, optional
        A model to be tested. The heads are then described as it needs, and no examples are cut.

    Returns
    -------
    LabelledHeads
    """
    subfolders = class_folders(Path(folder))
    subfolders.pop(REJECTED, None)
    files = [(_class_named(name), path) for name, paths in subfolders.items() for path in paths]
    if not files:
        raise InputError(f"{folder} needs one subfolder of crops for each class, such as 'normal'.")
    if len(files) > MAX_TRAINING_HEADS:
        raise InputError(f"{folder} holds {len(files)} crops; the limit is {MAX_TRAINING_HEADS}.")

    settings = settings.changed(crops=True)
    describing = settings.changed(parts=model.uses_parts) if model else settings  # only a learned model needs parts
    heads = []
    classes = []
    pixel_sizes = []
    examples = []
    thumbnails = []
    for done, (class_name, path) in enumerate(files):
        progress(done, len(files), "Reading crops")
        try:
            with open_frames(path, settings.stack, settings.channel) as frames:
                for frame in range(len(frames)):
                    picture = frames.picture(frame)
                    picture = replace(picture, pixel_size=settings.pixel_size_given(picture.pixel_size))
                    thumbnails.append(thumbnail(picture.grey(), CROP_THUMBNAIL))
                    head = extract_heads(picture.for_finding(), settings, model=model)
                    head = as_whole_cells(head, picture, describing, model)
                    heads.append(head)
                    classes.append(class_name)
                    pixel_sizes.append(picture.pixel_size)
                    if model is None and head.status[0] != MISSING:
                        examples += cut_examples(picture, head, [class_name])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return _joined(heads, classes, pixel_sizes, examples, copies_of_crops(np.array(thumbnails)))


def _class_named(subfolder: str) -> str:
    """Give a subfolder's class. However `non_sperm` is spelt, it must not pass for a kind of abnormal head."""
    with_underscores = subfolder.replace("-", "_").replace(" ", "_")
    return with_underscores if with_underscores in DEBRIS_CLASSES else subfolder


def _head_of(example: Example, settings: SpermSettings) -> Heads:
    """Describe an example's head, with its outline at the size that it had in the original picture."""
    channels = Channels.from_pixels(example.picture.for_finding())
    # Otsu's level in a small cut is not that of the whole picture, and may give quite another region.
    if example.is_drawn or (example.is_by_paper and settings.in_force().segmentation == "paper"):
        head = drawn_heads(channels, example.outline[None], settings)
    else:
        # The cut has its own scale, in which a head length that was given for whole pictures does not hold.
        head = head_again(channels, example.outline, example.direction, settings.replaced(head_length=None))
    head = with_intensities(head, example.picture, plane=0)
    return replace(head, outlines=head.outlines * example.reduction, matrices=head.matrices * example.reduction)


def _joined(
    heads: list[Heads],
    classes: list[str],
    pixel_sizes: list[float | None],
    examples: Sequence[Example],
    groups: Array | None = None,
    kept_parts: Floats | None = None,
) -> LabelledHeads:
    """Join the heads of single pictures, and leave out the rows that stand for an empty one."""
    return LabelledHeads(
        heads=Heads.joined(heads),
        classes=np.array(classes),
        pixel_sizes=np.array([size or np.nan for size in pixel_sizes]),
        sources=np.zeros(len(classes)),
        examples=tuple(examples),
        groups=groups,
        kept_parts=kept_parts,
    ).without_rejected()
