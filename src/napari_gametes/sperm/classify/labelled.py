"""Labelled heads for training and testing, from a folder of crops or from the examples that a model stores.

Also checks such a set for duplicate heads and implausible pixel sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_gametes.core.cells import MISSING, REJECTED
from napari_gametes.core.errors import InputError, ModelError
from napari_gametes.core.examples import Example, crop_cells
from napari_gametes.core.picture import Picture
from napari_gametes.core.pixel_size import PlausibleSize
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.learning.training_set import (
    find_similar_pairs,
    for_each_image,
    list_labelled_files,
    make_thumbnail,
    merge_groups,
)
from napari_gametes.sperm.classify.features import part_features
from napari_gametes.sperm.classify.model import DEBRIS_CLASSES, SpermModel
from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.measure import length
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.stain.intensity import add_intensities
from napari_gametes.sperm.stills.extract import (
    add_parts_and_intensities,
    describe_drawn_heads,
    extract_head_again,
    extract_heads,
)
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers
from napari_gametes.vision.colour import Channels

_CROP_HALF_WIDTH = 1.65  # head lengths from the centre; the far corners of the outline network's view lie at 1.6
_MAX_HEAD_LENGTH = 80  # pixels; a longer head is halved, since no view or pattern has more than 35 pixels a head

MAX_TRAINING_HEADS = 20_000  # the SVM's time grows with the square of this

# For finding duplicates. All are set by hand, on simulated crops and on HuSHeM, SMIDS and MHSMA.
# The distances are those of `find_similar_pairs`.
_CROP_THUMBNAIL = (16, 16)
_VIEW_THUMBNAIL = (6, 10)
_VIEW_INTERIOR = np.s_[5:35, 10:60]  # without the rim, where the tail moves and a crop may end
_SAME_CROP = 0.02  # tight, since different crops may have the same shading
_SAME_VIEW = 0.035  # nearly all different heads are further apart
_SAME_VIEW_AND_POSE = 0.07  # allows for the noise of another frame
_SAME_DIRECTION = np.radians(2)
_SAME_LOG_LENGTH = 0.02

# Set by hand, with a margin on both sides, for the heads of mammals, fowl and most fish.
PLAUSIBLE_HEAD_SIZE = PlausibleSize(length, min_um=1.5, max_um=60, wording="a head {} µm long")

# Both set by hand.
_SUSPECT_SIZE_RATIO = 5.0  # half of the factor of ten that a misplaced decimal point gives
_SUSPECT_LENGTH_RATIO = 3.0  # of lengths in µm; samples of one species differ by less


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


@dataclass(frozen=True)
class LabelledHeads:
    """Heads with classes, to train or test a model on.

    Attributes
    ----------
    heads : Heads
        For training, they must have been extracted with the current networks, or as published.
    classes : (heads,) str array
    pixel_sizes : (heads,) float array
        In µm, or NaN.
    sources : (heads,) array
        Equal for heads that have the same magnification.
    empty_crops : int
        The number of images that were left out because they show no head.
    examples : tuple of Example
        The crops that a model trained on these heads will store.
    groups : (heads,) array or None
        Equal for heads whose whole crops are duplicates. Training also compares the heads themselves.
    stored_part_features : (heads, features) float array or None
        For heads that were extracted from stored examples, the `part_features` measured in their whole images.
    """

    heads: Heads
    classes: Array
    pixel_sizes: Floats
    sources: Array
    empty_crops: int = 0
    examples: tuple[Example, ...] = ()
    groups: Array | None = None
    stored_part_features: Floats | None = None

    @property
    def parts(self) -> Floats:
        """The heads' `part_features`, as a (heads, features) float array."""
        return part_features(self.heads) if self.stored_part_features is None else self.stored_part_features

    def without_rejected(self) -> "LabelledHeads":
        """Drop the heads that the user rejected, and the placeholder rows of empty crops."""
        is_missing = self.heads.status == MISSING
        is_kept = ~is_missing & (self.classes != REJECTED)
        return replace(
            self.select(is_kept),
            empty_crops=self.empty_crops + int(np.count_nonzero(is_missing)),
            examples=tuple(example for example in self.examples if example.class_name != REJECTED),
        )

    def select(self, is_kept: Booleans) -> "LabelledHeads":
        """Keep the heads of a (heads,) mask. All `examples` are kept."""
        return replace(
            self,
            heads=self.heads[is_kept],
            classes=self.classes[is_kept],
            pixel_sizes=self.pixel_sizes[is_kept],
            sources=self.sources[is_kept],
            groups=None if self.groups is None else self.groups[is_kept],
            stored_part_features=None if self.stored_part_features is None else self.stored_part_features[is_kept],
        )

    @classmethod
    def from_examples(
        cls, examples: Sequence[Example], settings: SpermSettings, progress: Progress = no_progress
    ) -> "LabelledHeads":
        """Extract stored examples again with the current networks. The settings' pixel size overrides their own."""
        if not examples:
            raise InputError("No head has a class yet. Label some, then train.")
        if settings.pixel_size:
            examples = [
                each.with_pixel_size(settings.effective_pixel_size(each.picture.pixel_size)) for each in examples
            ]
        heads = []
        for done, example in enumerate(examples):
            progress(done, len(examples), "Measuring the training heads")
            heads.append(_extract_example(example, settings))
        classes = [example.class_name for example in examples]
        pixel_sizes = [example.picture.pixel_size for example in examples]
        (unknown,) = part_features(heads[0])
        parts = np.array([example.whole_image_features or unknown for example in examples])
        return _concatenate(heads, classes, pixel_sizes, examples, kept_parts=parts)


def read_crops(
    folder: str | Path, settings: SpermSettings, progress: Progress = no_progress, model: SpermModel | None = None
) -> LabelledHeads:
    """Find the one head in each crop of a folder, and label it with the name of its subfolder.

    If a `model` to be tested is given, the heads are extracted as that model needs, and no examples are cropped.
    """
    files = list_labelled_files(Path(folder))
    if not files:
        raise InputError(f"{folder} needs one subfolder of crops for each class, such as 'normal'.")
    if len(files) > MAX_TRAINING_HEADS:
        raise InputError(f"{folder} holds {len(files)} crops; the limit is {MAX_TRAINING_HEADS}.")

    settings = settings.changed(crops=True)
    part_settings = settings.changed(parts=model.uses_parts) if model else settings
    heads = []
    classes = []
    pixel_sizes = []
    examples: list[Example] = []
    thumbnails = []

    def add_crop(picture: Picture, subfolder: str, _: Path) -> None:
        picture = replace(picture, pixel_size=settings.effective_pixel_size(picture.pixel_size))
        head = extract_heads(picture.for_finding(), settings, model=model)
        head = add_parts_and_intensities(head, picture, part_settings, model)
        heads.append(head)
        classes.append(_subfolder_class(subfolder))
        pixel_sizes.append(picture.pixel_size)
        thumbnails.append(make_thumbnail(picture.grey(), _CROP_THUMBNAIL))
        if model is None and head.status[0] != MISSING:
            examples.extend(crop_heads(picture, head, classes[-1:]))

    for_each_image(files, settings, add_crop, progress, "Reading crops")
    # Whole crops are compared too, because another head may be found in a flipped copy of a crowded crop.
    pairs, _ = find_similar_pairs(np.array(thumbnails), _SAME_CROP)
    return _concatenate(heads, classes, pixel_sizes, examples, merge_groups(np.arange(len(heads)), pairs))


def group_duplicate_heads(heads: Heads, groups: Array | None = None) -> Integers:
    """Return (heads,) numbers that are equal for copies and video frames of one head, or for equal `groups`.

    The upright views are compared, which rotating or shifting an image does not change.
    """
    if not len(heads):
        return np.zeros(0, dtype=int)
    if groups is None:
        groups = np.arange(len(heads))
    thumbnails = np.array([make_thumbnail(view[_VIEW_INTERIOR], _VIEW_THUMBNAIL) for view in heads.views])
    pairs, distances = find_similar_pairs(thumbnails, _SAME_VIEW_AND_POSE)
    first, second = pairs.T
    has_same_direction = np.cos(heads.directions[first] - heads.directions[second]) > np.cos(_SAME_DIRECTION)
    has_same_length = np.abs(np.log(heads.poses.lengths[first] / heads.poses.lengths[second])) < _SAME_LOG_LENGTH
    return merge_groups(groups, pairs[(distances < _SAME_VIEW) | (has_same_direction & has_same_length)])


def _subfolder_class(subfolder: str) -> str:
    """Return a subfolder's class. Every spelling of `non_sperm` counts as debris, not as a kind of abnormal head."""
    with_underscores = subfolder.replace("-", "_").replace(" ", "_")
    return with_underscores if with_underscores in DEBRIS_CLASSES else subfolder


def _extract_example(example: Example, settings: SpermSettings) -> Heads:
    """Extract an example's head, with its outline at the scale of the original image."""
    channels = Channels.from_pixels(example.picture.for_finding())
    # Otsu's threshold in a small crop differs from that of the whole image, and may give a very different region.
    if example.is_drawn or (example.is_from_paper_segmentation and settings.effective().segmentation == "paper"):
        head = describe_drawn_heads(channels, example.outline[None], settings)
    else:
        # The crop may have been shrunk, so a head length that was set for whole images does not apply.
        head = extract_head_again(channels, example.outline, example.direction, settings.replaced(head_length=None))
    head = add_intensities(head, example.picture, plane=0)
    return replace(head, outlines=head.outlines * example.reduction, matrices=head.matrices * example.reduction)


def _concatenate(
    heads: list[Heads],
    classes: list[str],
    pixel_sizes: list[float | None],
    examples: Sequence[Example],
    groups: Array | None = None,
    kept_parts: Floats | None = None,
) -> LabelledHeads:
    """Concatenate the heads of single crops, without the rejected and the empty ones."""
    return LabelledHeads(
        heads=Heads.joined(heads),
        classes=np.array(classes),
        pixel_sizes=np.array([size or np.nan for size in pixel_sizes]),
        sources=np.zeros(len(classes)),
        examples=tuple(examples),
        groups=groups,
        stored_part_features=kept_parts,
    ).without_rejected()


def drop_implausible_pixel_sizes(labelled: LabelledHeads, given: float | None) -> tuple[LabelledHeads, str]:
    """Drop all pixel sizes of one or more labelled heads if any is implausible, and return a note for the user.

    If the implausible size is `given`, the one that the user set, a `ModelError` is raised instead.
    """
    lengths = length(labelled.heads)
    is_known = np.isfinite(labelled.pixel_sizes)
    if not is_known.any():
        return labelled, _magnification_note(lengths)

    pixel_sizes = np.unique(labelled.pixel_sizes[is_known])
    lengths_um = np.array([size * np.median(lengths[labelled.pixel_sizes == size]) for size in pixel_sizes])
    if error := _pixel_size_error(pixel_sizes, lengths_um):
        if given is not None:
            raise ModelError(f"{error} Correct the pixel size, or leave it out.")
        note = f"{error} So no pixel size is used, and one magnification is assumed."
        return _without_pixel_sizes(labelled), f"{note} {_magnification_note(lengths)}".strip()
    if not is_known.all():
        unknown = np.count_nonzero(~is_known)
        return labelled, f"{unknown} heads have no pixel size, so none is used, and one magnification is assumed."
    if pixel_sizes[-1] >= _SUSPECT_SIZE_RATIO * pixel_sizes[0]:
        span = f"{pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm"
        return labelled, f"The pixel sizes run from {span}. They are used, since the heads' lengths agree."
    return labelled, ""


def _pixel_size_error(pixel_sizes: Floats, lengths_um: Floats) -> str:
    """Return why some ascending pixel sizes are implausible, given the median head length at each, or else ""."""
    for size, length_um in zip(pixel_sizes, lengths_um, strict=True):
        if not PLAUSIBLE_HEAD_SIZE.min_um <= length_um <= PLAUSIBLE_HEAD_SIZE.max_um:
            return (
                f"A pixel size of {size:.3g} µm makes the heads {length_um:.3g} µm long, "
                f"outside {PLAUSIBLE_HEAD_SIZE.min_um:g} to {PLAUSIBLE_HEAD_SIZE.max_um:g} µm."
            )
    if (
        pixel_sizes[-1] >= _SUSPECT_SIZE_RATIO * pixel_sizes[0]
        and lengths_um.max() >= _SUSPECT_LENGTH_RATIO * lengths_um.min()
    ):
        return (
            f"The pixel sizes run from {pixel_sizes[0]:.3g} to {pixel_sizes[-1]:.3g} µm, "
            f"which makes the heads {lengths_um.min():.3g} to {lengths_um.max():.3g} µm long."
        )
    return ""


def _magnification_note(lengths: Floats) -> str:
    """Return a note if the (heads,) lengths in pixels cannot all come from one magnification, or else ""."""
    ratios = lengths / np.sort(lengths)[len(lengths) // 2]
    outliers = np.count_nonzero((ratios >= _SUSPECT_SIZE_RATIO) | (ratios <= 1 / _SUSPECT_SIZE_RATIO))
    if not outliers:
        return ""
    return (
        f"{outliers} heads differ at least {_SUSPECT_SIZE_RATIO:g}-fold from the median length in pixels. "
        "Crops of several magnifications each need their pixel size."
    )


def _without_pixel_sizes(labelled: LabelledHeads) -> LabelledHeads:
    """Remove every pixel size, also from the examples."""
    examples = [example.with_pixel_size(None) for example in labelled.examples]
    return replace(labelled, pixel_sizes=np.full(len(labelled.heads), np.nan), examples=tuple(examples))
