"""Labelled training cells: reading class folders, finding duplicates, and checking that each class has enough."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from napari_gametes.core.cells import REJECTED
from napari_gametes.core.classes import class_title
from napari_gametes.core.errors import InputError
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress
from napari_gametes.core.settings import Settings
from napari_gametes.io.discovery import class_folders
from napari_gametes.io.images import open_frames
from napari_gametes.learning.evaluation import Confusion
from napari_gametes.learning.svm import FOLDS
from napari_gametes.vision.arrays import Array, Booleans, Floats, Integers

MIN_CELLS = FOLDS  # in each class: one for each fold of the cross-validation

_BLOCK_SIZE = 1000  # set by hand: thumbnails that are compared with all others at once, which bounds the memory

ClassCounts = Mapping[str, int]
"""The number of labelled cells in each class."""

GameteSettings = TypeVar("GameteSettings", bound=Settings)


def list_labelled_files(folder: Path) -> list[tuple[str, Path]]:
    """Return the class and the path of each image in a folder's subfolders. The subfolder `rejected` is skipped."""
    return [(name, path) for name, paths in class_folders(folder).items() if name != REJECTED for path in paths]


def for_each_image(
    files: list[tuple[str, Path]],
    settings: Settings,
    action: Callable[[Picture, str, Path], None],
    progress: Progress,
    task: str,
) -> None:
    """Call ``action(image, class, path)`` for every frame of the labelled files. An `InputError` names its file."""
    for done, (class_name, path) in enumerate(files):
        progress(done, len(files), task)
        try:
            with open_frames(path, settings.stack, settings.channel) as frames:
                for frame in range(len(frames)):
                    action(frames.picture(frame), class_name, path)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes of some training images, and which of the images show the same cell.

    Duplicates of a cell share a cross-validation fold, and count once in every reported number.

    Attributes
    ----------
    classes : (images,) str array
    groups : (images,) int array
        Equal for images of the same cell.
    """

    classes: Array
    groups: Integers

    def __getitem__(self, rows: Booleans | Integers) -> "Labels":
        """Select some of the images."""
        return Labels(self.classes[rows], self.groups[rows])

    @property
    def names(self) -> tuple[str, ...]:
        """The distinct classes, sorted."""
        return tuple(np.unique(self.classes).tolist())

    @property
    def codes(self) -> Integers:
        """Each image's class as an index into `names`."""
        return np.unique(self.classes, return_inverse=True)[1]

    @cached_property
    def is_distinct(self) -> Booleans:
        """An (images,) mask of the first image of each cell in each class."""
        first_rows: dict[tuple[int, str], int] = {}
        for row, group_and_class in enumerate(zip(self.groups.tolist(), self.classes.tolist(), strict=True)):
            first_rows.setdefault(group_and_class, row)
        return np.isin(np.arange(len(self.groups)), list(first_rows.values()))

    @property
    def duplicate_count(self) -> int:
        """The number of images that repeat an earlier cell of the same class."""
        return int(np.count_nonzero(~self.is_distinct))

    @property
    def counts(self) -> Counter[str]:
        """The number of distinct cells in each class."""
        return Counter(self.classes[self.is_distinct].tolist())

    @property
    def is_learnable(self) -> Booleans:
        """An (images,) mask of the images whose class has enough distinct cells."""
        return np.isin(self.classes, learnable_classes(self.counts))

    def confusion(self, predicted: Array) -> Confusion:
        """Compare the (images,) predicted classes with the true ones, counting each cell once."""
        return Confusion.from_predictions(self.classes[self.is_distinct], predicted[self.is_distinct])


def learnable_classes(counts: ClassCounts) -> list[str]:
    """Return the classes that have at least `MIN_CELLS` cells."""
    return sorted(name for name, count in counts.items() if count >= MIN_CELLS)


def skipped_classes_note(counts: ClassCounts) -> str:
    """Return a sentence that names the classes with too few cells, or "" if there are none."""
    small = [f"{class_title(name)} ({count})" for name, count in sorted(counts.items()) if 0 < count < MIN_CELLS]
    return f"Skipped classes with fewer than {MIN_CELLS} cells: {', '.join(small)}." if small else ""


def missing_cells_message(counts: ClassCounts) -> str:
    """Return a sentence on the fewest extra cells that would give two learnable classes, or "" if there are two."""
    largest = sorted((name for name in counts if counts[name]), key=lambda name: (-counts[name], name))[:2]
    missing = [f"{MIN_CELLS - counts[name]} more {class_title(name)}" for name in largest if counts[name] < MIN_CELLS]
    rule = f"Training needs {MIN_CELLS} cells in each of two classes"
    if not largest:
        return f"{rule}."
    if len(largest) == 1:
        missing.append(f"{MIN_CELLS} of another class")
    return f"{rule}: {' and '.join(missing)}." if missing else ""


def readiness_message(counts: ClassCounts) -> str:
    """Return a message that names the classes that training would learn, or the cells that it still needs."""
    names = ", ".join(class_title(name) for name in learnable_classes(counts))
    return missing_cells_message(counts) or f"Ready to learn {names}. {skipped_classes_note(counts)}".strip()


def make_thumbnail(image: Array, shape: tuple[int, int]) -> Floats:
    """Shrink a 2-D image to a float32 (height, width), which averages out noise and compression artefacts."""
    height, width = shape
    return np.asarray(cv2.resize(image.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA), np.float32)


def find_similar_pairs(thumbnails: Floats, max_distance: float) -> tuple[Integers, Floats]:
    """Find the pairs of thumbnails that are nearly the same, regardless of brightness, contrast and flips.

    Square thumbnails are also compared after rotations by right angles.

    Parameters
    ----------
    thumbnails : (images, height, width) float array
    max_distance : float
        A pair's distance is the RMS of the difference, after scaling each thumbnail to an SD of 1.

    Returns
    -------
    pairs : (pairs, 2) int array
        Rows of `thumbnails`, the earlier one first. A pair is listed once for each orientation that matches.
    distances : (pairs,) float array
    """
    upright = _unit_vectors(thumbnails)
    min_correlation = 1 - max_distance**2 / 2
    pairs = [np.zeros((0, 2), dtype=int)]
    correlations = [np.zeros(0)]
    for rotated in map(_unit_vectors, _orientations(thumbnails)):
        for start in range(0, len(thumbnails), _BLOCK_SIZE):
            block = upright[start : start + _BLOCK_SIZE] @ rotated[start:].T
            found = np.argwhere(block >= min_correlation)
            found = found[found[:, 0] < found[:, 1]]
            pairs.append(found + start)
            correlations.append(block[found[:, 0], found[:, 1]])
    squared_distances = 2 - 2 * np.concatenate(correlations)
    return np.concatenate(pairs), np.sqrt(squared_distances.clip(min=0))


def merge_groups(groups: Array, pairs: Integers) -> Integers:
    """Merge the (images,) groups that (pairs, 2) rows link, directly or indirectly, and renumber them from 0."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names, numbers = np.unique(groups, return_inverse=True)
    ends = (numbers[pairs[:, 0]], numbers[pairs[:, 1]])
    links = coo_array((np.ones(len(pairs)), ends), shape=(len(names), len(names)))
    _, components = connected_components(links, directed=False)
    return components[numbers]


def _orientations(thumbnails: Floats) -> Iterator[Floats]:
    """Yield the (images, height, width) thumbnails in every flip and rotation that keeps their shape."""
    _, height, width = thumbnails.shape
    bases = [thumbnails]
    if height == width:
        bases.append(thumbnails.swapaxes(1, 2))
    for base in bases:
        for axes in ((), (1,), (2,), (1, 2)):
            yield np.flip(base, axis=axes)


def _unit_vectors(thumbnails: Floats) -> Floats:
    """Flatten each thumbnail to a row, so that the dot product of two rows is their correlation. Blank ones are 0."""
    count, height, width = thumbnails.shape
    rows = thumbnails.reshape(count, height * width)
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    is_blank = np.ptp(rows, axis=1, keepdims=True) == 0
    return np.divide(centred, lengths, out=np.zeros_like(centred), where=~is_blank)
