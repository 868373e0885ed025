"""Analyse stills from Python without a results folder, and the types of the results."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import CellsType
from napari_gametes.core.columns import Row, Table, concatenate_rows
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.labels import as_labels
from napari_gametes.core.picture import Picture
from napari_gametes.core.stack import ResultStack
from napari_gametes.io.discovery import find_sources
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.study.stills.extract import extract_again, extract_frames, size_hints
from napari_gametes.study.stills.sample import AnalysedFile, Grouping, Sample, group_duplicates
from napari_gametes.study.stills.summary import Summary, list_percentages
from napari_gametes.vision.arrays import Array, Integers

ImageInput = str | Path | Frames | Picture | ArrayLike
"""A file's path, an opened file, one image of a file, or a (height, width) or (height, width, 3) array."""


@dataclass(frozen=True, eq=False, repr=False)
class ImageResult(Generic[CellsType]):
    """The cells of one image or file. Tables and label images are made when they are first asked for.

    For a file with several frames or focal planes, each label image has the frames along its first axis.

    Attributes
    ----------
    scored : ScoredFrame
        The cells of the first frame.
    given_labels : (height, width) int array, optional
        The mask that was used in place of the segmentation of a single frame.
    note : str
        Why there is no verdict, or any caveats on the verdicts.
    other_frames : sequence of ScoredFrame
        The cells of any further frames.
    """

    scored: ScoredFrame[CellsType]
    given_labels: Integers | None = None
    note: str = ""
    other_frames: Sequence[ScoredFrame[CellsType]] = field(default=(), kw_only=True)

    def __repr__(self) -> str:
        """Describe the result in one line."""
        return f"<{type(self).__name__}: {_describe(self.scored_frames)}>"

    @property
    def scored_frames(self) -> list[ScoredFrame[CellsType]]:
        """The cells of each frame."""
        return [self.scored, *self.other_frames]

    @property
    def cells(self) -> CellsType:
        """The cells' outlines and parts, in the order of the `table`."""
        cells = self.scored.cells
        return cells.joined([frame.cells for frame in self.scored_frames]) if self.other_frames else cells

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each cell, as in heads.csv or oocytes.csv."""
        return self._table(self.scored.analysis.cell_table)

    @cached_property
    def labels(self) -> Integers:
        """(height, width) int array: each cell's mask, with the values of the `label` column."""
        if self.given_labels is not None:
            return self.given_labels
        return self._image(lambda frame: frame.cells.mask(frame.place.shape))

    def as_stack(self) -> ResultStack[CellsType]:
        """Return the result in the form from which layers are drawn."""
        return _as_stack(self.scored_frames, self.given_labels)

    def _table(self, table: Table) -> pd.DataFrame:
        parts = [frame.tables[table.name] for frame in self.scored_frames]
        return table.data_frame(concatenate_rows(parts) if self.other_frames else parts[0])

    def _image(self, draw: Callable[[ScoredFrame[CellsType]], Array]) -> Array:
        return _stack_padded(list(map(draw, self.scored_frames))) if self.other_frames else draw(self.scored)


Result = TypeVar("Result", bound=ImageResult[Any])


@dataclass(frozen=True, eq=False, repr=False)
class SampleResult(Generic[Result]):
    """The fields of one sample, scored together.

    Attributes
    ----------
    sample : Sample
        The scorer and the calibration that were used.
    fields : list
        One result for each image or file.
    """

    sample: Sample
    fields: list[Result]
    _files: list[AnalysedFile]
    _groupings: list[Grouping]

    def __repr__(self) -> str:
        """Describe the result in one line."""
        return f"<SampleResult: {_describe(self._frames)}>"

    @property
    def note(self) -> str:
        """Why there is no verdict, or the assumptions behind the verdicts."""
        return " ".join(filter(None, [self.sample.note, *(file.record.problem for file in self._files)]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each cell. Images that have no file name are numbered consecutively in the column `frame`."""
        return self.sample.analysis.cell_table.data_frame(concatenate_rows(frame.rows for frame in self._frames))

    @cached_property
    def labels(self) -> Integers:
        """(frames, height, width) int array: the label images. Smaller ones are padded below and to the right."""
        planes = [plane for each in self.fields for plane in each.labels.reshape(-1, *each.labels.shape[-2:])]
        return _stack_padded(planes).astype(np.int32, copy=False)

    @cached_property
    def summary(self) -> Row:
        """The sample's row of samples.csv."""
        frames = [each.scored_frames for each in self.fields]
        failed_files = sum(bool(file.record.problem) for file in self._files)
        summary = Summary.from_frames(self.sample, zip(self._files, self._groupings, frames, strict=True), failed_files)
        return summary.row(list_percentages(self.sample.analysis, [summary]))

    def as_stack(self) -> ResultStack[Any]:
        """Return the results in the form from which layers are drawn."""
        return self.fields[0].as_stack() if len(self.fields) == 1 else _as_stack(self._frames)

    @property
    def _frames(self) -> list[ScoredFrame[Any]]:
        return [frame for each in self.fields for frame in each.scored_frames]


def analyze_stills(
    analysis: Analysis,
    images: str | Path | Frames | Iterable[ImageInput],
    masks: Iterable[ArrayLike | None] | None,
    result_type: type[Result],
) -> SampleResult[Result]:
    """Analyse images as the fields of one sample. Nothing is written, and no correction applies.

    `images` may be one file or folder too. Each of the `masks` is a label image of the shape of its image.
    """
    names: Iterable[str] = repeat("")
    if isinstance(images, str | Path):
        sources = find_sources([images])
        if len({source.sample for source in sources}) > 1:
            raise InputError(f"{images} holds several samples. Pass one of its subfolders, or use analyze_files.")
        images = [source.path for source in sources]
        names = [source.name for source in sources]
    elif isinstance(images, Frames):
        images = [images]
    pairs = zip(images, repeat(None)) if masks is None else zip(images, masks, strict=True)

    files: list[AnalysedFile] = []
    given_labels = []
    readers = []
    unnamed_frames = 0
    for (image, mask), name in zip(pairs, names, strict=False):
        if isinstance(image, str | Path) and not name:
            is_taken = any(file.name == Path(image).name for file in files)
            name = Path(image).as_posix() if is_taken else Path(image).name
        with open_input(image, analysis) as frames:
            labels = _as_label_images(mask, frames)
            is_file = isinstance(image, str | Path | Frames)
            record = extract_frames(analysis, frames, labels.get, with_hashes=is_file)
            sparse = [
                frame
                for frame, metadata in enumerate(record.metadata)
                if metadata.is_sparse and analysis.takes_size_hints
            ]
            readers.append(_deferred_reader(image, frames, sparse, analysis))
        files.append(AnalysedFile(name, record, {}, first_frame=0 if name else unnamed_frames))
        unnamed_frames += 0 if name else len(record.frames)
        given_labels.append(labels.get(0) if len(record.frames) == 1 else None)
    if not files:
        raise InputError("A sample needs at least one image.")
    for file, hints, read in zip(
        files, size_hints(analysis, [file.record.metadata for file in files]), readers, strict=True
    ):
        extract_again(analysis, file.record, hints, read)

    groupings = group_duplicates(analysis, files)
    sample = Sample.from_files(analysis, "", files, groupings)
    fields = []
    for file, labels_of_file in zip(files, given_labels, strict=True):
        first, *others = sample.score(file)
        empty = "" if any(len(frame.cells) for frame in (first, *others)) else "No cell was found."
        note = " ".join(filter(None, [empty, sample.note, file.record.problem]))
        fields.append(result_type(first, labels_of_file, note, other_frames=others))
    return SampleResult(sample, fields, files, groupings)


def open_input(image: ImageInput, analysis: Analysis) -> AbstractContextManager[Frames]:
    """Open any kind of input as frames. A file that the caller opened stays open."""
    if isinstance(image, Frames):
        return nullcontext(image)
    if isinstance(image, str | Path):
        if Path(image).is_dir():
            raise InputError(f"{image} is a folder. Pass one file, or use analyze_sample or analyze_files.")
        return open_frames(image, analysis.settings.stack, analysis.settings.channel)
    picture = image if isinstance(image, Picture) else Picture.from_array(image)
    planes = range(len(picture.planes))

    def read_picture(frames: Sequence[int]) -> Picture:
        return replace(picture, planes=[picture.planes[frame] for frame in frames], frames=frames, video=None)

    shape = picture.planes[0].shape
    return Frames(len(planes), shape, picture.for_finding, focal_stacks=[planes], read_picture=read_picture)


def _as_label_images(mask: ArrayLike | None, frames: Frames) -> dict[int, Integers]:
    """Check a mask against its image, and return its (height, width) labels by frame."""
    if mask is None:
        return {}
    height, width = frames.shape[:2]
    planes: Any = [mask] if len(frames) == 1 else np.asarray(mask)
    if len(frames) > 1 and (planes.ndim != 3 or len(planes) != len(frames)):
        raise InputError(
            f"The image has {len(frames)} frames, so its mask needs the shape {len(frames), height, width}."
        )
    return {frame: as_labels(plane, (height, width)) for frame, plane in enumerate(planes)}


def _deferred_reader(
    image: ImageInput, frames: Frames, wanted: list[int], analysis: Analysis
) -> Callable[[int], Picture]:
    """Return a function that reads some frames again, although the caller may by then have closed or refilled them."""

    def reopen(frame: int) -> Picture:
        with open_input(image, analysis) as again:
            return again.picture(frame)

    if isinstance(image, str | Path):
        return reopen
    pictures = {frame: frames.picture(frame) for frame in wanted}
    return {frame: replace(each, planes=[np.array(each.planes[0])]) for frame, each in pictures.items()}.__getitem__


def _as_stack(frames: list[ScoredFrame[Any]], given_labels: Integers | None = None) -> ResultStack[Any]:
    """Return frames as a `ResultStack`. Cells are numbered across all frames, so that each has its own features."""
    settings = frames[0].analysis.settings
    if len(frames) == 1:
        return ResultStack(frames, [frames[0].cells.labels], settings, given_labels)
    ends = np.cumsum([len(frame.cells) for frame in frames])
    return ResultStack(frames, np.split(np.arange(1, ends[-1] + 1), ends[:-1]), settings)


def _stack_padded(images: Sequence[Array]) -> Array:
    """Stack (..., height, width) images along a new first axis, with zeros below and to the right of smaller ones."""
    stack = np.zeros((len(images), *np.max([image.shape for image in images], axis=0)), images[0].dtype)
    for plane, image in zip(stack, images, strict=True):
        plane[..., : image.shape[-2], : image.shape[-1]] = image
    return stack


def _describe(frames: Sequence[ScoredFrame[Any]]) -> str:
    found = sum(len(frame.cells) for frame in frames)
    counted = sum(int(frame.are_counted.sum()) for frame in frames)
    return f"{found} found, {counted} counted" + (f", in {len(frames)} frames" if len(frames) > 1 else "")
