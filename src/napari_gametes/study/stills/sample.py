"""Score a sample of stills. The Python functions, batch runs and reviews all use this code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from napari_gametes.core.analysis import Analysis, Representatives, Scorer
from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import (
    Correction,
    FileCorrections,
    last_labels,
    reshaping_numbers,
    unmatched_corrections,
)
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.core.pixel_size import (
    ignored_pixel_size_note,
    implausible_pixel_size_note,
    pixel_size_spread_warning,
)
from napari_gametes.core.tally import rank_view
from napari_gametes.io.discovery import Source
from napari_gametes.study.stills.duplicates import DuplicateGroups, View, views_of
from napari_gametes.study.stills.record import RECORD_SUFFIX, CellRecord
from napari_gametes.study.workflow import StoredFile
from napari_gametes.vision.arrays import Floats, Integers

# These bound the time and memory needed to choose a sample's scorer. A reference is stable with far fewer cells.
MAX_FILES_READ = 300
MAX_REPRESENTATIVES = 3000


@dataclass(frozen=True, eq=False)
class AnalysedFile:
    """One file of a sample, with its `record` from the first pass and the user's `corrections`.

    `name` is as in the tables, and is empty for an array. `first_frame` is the number of the first frame in the tables,
    which is how arrays are told apart.
    """

    name: str
    record: CellRecord
    corrections: FileCorrections
    first_frame: int = 0

    @cached_property
    def frames(self) -> list[Any]:
        """Each frame's cells, after the user's drawing and erasing."""
        return self.record.corrected_frames(self.corrections)

    @cached_property
    def cell_corrections(self) -> FileCorrections:
        """The corrections by the frame of their cell, in whichever plane of a focal stack they were made."""
        return self.record.assign_to_cell_frames(self.corrections)

    @cached_property
    def focal_stacks(self) -> dict[int, tuple[int, ...]]:
        """The record's `focal_stacks`, cached."""
        return self.record.focal_stacks

    @property
    def pixel_sizes(self) -> set[float | None]:
        """The pixel sizes in µm that the file states for its frames."""
        return {metadata.pixel_size for metadata in self.record.metadata}

    def with_corrections(self, corrections: FileCorrections) -> "AnalysedFile":
        """Return a copy with other corrections. It reuses `frames` if the drawing and erasing are the same."""
        file = replace(self, corrections=corrections)
        if reshaping_numbers(corrections) == reshaping_numbers(self.corrections):
            vars(file)["frames"] = self.frames
        return file

    def unplaced(self) -> list[Correction]:
        """Return the corrections that match no cell."""
        return unmatched_corrections(self.frames, self.cell_corrections)

    def load(self) -> "AnalysedFile":
        """Return this file, which is already in memory."""
        return self


class SampleFile(Protocol):
    """A file whose cells may still be on disk."""

    @property
    def pixel_sizes(self) -> set[float | None]:
        """The pixel sizes in µm that the file states for its frames."""

    def load(self) -> AnalysedFile:
        """Return the file with its cells in memory."""


@dataclass(frozen=True)
class StoredCells:
    """A `SampleFile` whose cells, of `cells_type`, are in a results folder."""

    stored: StoredFile
    cells_type: type[Cells]

    @property
    def source(self) -> Source:
        """The input file."""
        return self.stored.source

    @property
    def pixel_sizes(self) -> set[float | None]:
        """The pixel sizes in µm that the file states for its frames."""
        return self.stored.pixel_sizes

    def load(self) -> AnalysedFile:
        """Read the file's record."""
        name = self.source.name
        record = CellRecord.read(self.stored.folder.record(name, RECORD_SUFFIX), self.cells_type, name)
        return AnalysedFile(name, record, self.stored.corrections)


Grouping = list[tuple[View, int]]
"""The views of one file, each with the number of its group of views that show the same cells."""


def group_duplicates(analysis: Analysis, files: Sequence[AnalysedFile]) -> list[Grouping]:
    """Group the duplicate views in one sample's files. Corrections do not affect this, so a review does it once."""
    if len(files) == 1 and len(files[0].record.frames) == 1:  # nothing to compare it with
        return [[(View(files[0].name, frames=(0,)), 0)]]
    duplicates = DuplicateGroups(analysis)
    return [_grouping(analysis, file, duplicates) for file in files]


def _grouping(analysis: Analysis, file: AnalysedFile, duplicates: DuplicateGroups) -> Grouping:
    return [(view, duplicates.group_of(view)) for view in views_of(analysis, file.name, file.record)]


@dataclass(frozen=True)
class Sample:
    """The way in which the images of one animal or patient are scored.

    Attributes
    ----------
    name : str
        As in the tables. Empty for arrays.
    scorer : Scorer
        The scorer that the analysis chose for the sample's cells.
    pixel_size_warning : str
        Why the pixel sizes are implausible, and therefore not used. Empty if they are plausible.
    own_pixel_sizes : frozenset of float or None
        The pixel sizes in µm that the files state.
    """

    analysis: Analysis
    name: str
    scorer: Scorer
    pixel_size_warning: str = ""
    own_pixel_sizes: frozenset[float | None] = frozenset()

    @classmethod
    def from_files(
        cls, analysis: Analysis, name: str, files: Sequence[SampleFile], groupings: Sequence[Grouping] | None = None
    ) -> "Sample":
        """Choose a sample's scorer from a limited selection of the cells in all its files.

        `groupings` has one entry for each file. If it is not given, duplicates are searched for here.
        """
        own_sizes = {size for file in files for size in file.pixel_sizes}
        pixel_sizes = {analysis.settings.effective_pixel_size(size) for size in own_sizes}
        known_sizes = [size for size in pixel_sizes if size]
        chosen = _choose_cells(analysis, files, groupings)
        warning = pixel_size_spread_warning(known_sizes) or _implausible_size_warning(analysis, chosen)
        cells = analysis.cells_type.joined([each.cells for each in chosen])
        are_calibrated = not warning and len(known_sizes) == len(pixel_sizes)
        landmarks = [each.landmarks for each in chosen if each.landmarks is not None]
        views = [(each.cells, each.pixel_size) for each in chosen]
        scorer = analysis.scorer_for(Representatives(cells, are_calibrated, landmarks, views))
        return cls(analysis, name, scorer, warning, frozenset(own_sizes))

    @property
    def note(self) -> str:
        """Notes on why there is no verdict or no value in µm, and any caveats on the other results."""
        model = self.analysis.model
        notes = [
            self.scorer.note,
            model.warning if model else "",
            implausible_pixel_size_note(self.pixel_size_warning),
        ]
        settings = self.analysis.settings
        if settings.prefer_own_pixel_size and settings.pixel_size:
            notes.append(ignored_pixel_size_note(settings.pixel_size, self.own_pixel_sizes))
        return " ".join(filter(None, notes))

    def has_same_measures(self, other: "Sample") -> bool:
        """Return whether this sample would measure its frames as another did."""
        has_same_sizes = all(
            self.analysis.settings.effective_pixel_size(size) == other.analysis.settings.effective_pixel_size(size)
            for size in self.own_pixel_sizes
        )
        return has_same_sizes and self.pixel_size_warning == other.pixel_size_warning

    def score(self, file: AnalysedFile) -> list[ScoredFrame[Any]]:
        """Measure and score every frame of one of its files."""
        return [self.score_frame(file, frame) for frame in range(len(file.frames))]

    def score_frame(self, file: AnalysedFile, frame: int) -> ScoredFrame[Any]:
        """Measure and score one frame of one of its files."""
        metadata = file.record.metadata[frame]
        pixel_size = (
            None if self.pixel_size_warning else self.analysis.settings.effective_pixel_size(metadata.pixel_size)
        )
        place = Place(
            self.name, file.name, file.first_frame + frame, metadata.shape, pixel_size, file.focal_stacks.get(frame, ())
        )
        corrections = file.cell_corrections.get(frame, ())
        return ScoredFrame.from_cells(self.analysis, self.scorer, place, file.frames[frame], corrections)


@dataclass(frozen=True, eq=False)
class _ViewCells:
    """Some counted `cells` of one view, with its `pixel_size` in µm, its `rank` among duplicates, and `landmarks`."""

    cells: Any
    pixel_size: float | None
    rank: int
    landmarks: Floats | None


def _choose_cells(
    analysis: Analysis, files: Sequence[SampleFile], groupings: Sequence[Grouping] | None
) -> list[_ViewCells]:
    """Choose cells evenly from the files. Of the views that show the same cells, only one is taken."""
    indices = _files_to_read(files)
    duplicates = DuplicateGroups(analysis)
    best: dict[int, _ViewCells] = {}
    for index in indices:
        file = files[index].load()
        grouping = groupings[index] if groupings else _grouping(analysis, file, duplicates)
        max_count = max(1, MAX_REPRESENTATIVES // len(indices) // len({group for _, group in grouping}))
        for view, group in grouping:
            chosen = _counted_cells(analysis, file, view)
            if group not in best or chosen.rank > best[group].rank:
                best[group] = replace(chosen, cells=chosen.cells[_evenly_spread(len(chosen.cells), max_count)])
    return list(best.values())


def _files_to_read(files: Sequence[SampleFile]) -> list[int]:
    """Choose files evenly, and add those with the smallest and the largest pixel size, which are to be checked."""
    indices = _evenly_spread(len(files), MAX_FILES_READ).tolist()
    sizes = sorted((size, index) for index, file in enumerate(files) for size in file.pixel_sizes if size)
    return sorted({*indices, *(index for _, index in sizes[:1] + sizes[-1:])})


def _counted_cells(analysis: Analysis, file: AnalysedFile, view: View) -> _ViewCells:
    """Return a view's counted cells, without those that the user has excluded."""
    planes = []
    correction_count = 0
    for frame in view.frames:
        cells = file.frames[frame]
        corrections = file.cell_corrections.get(frame, ())
        counts = np.isin(cells.status, analysis.counted_statuses)
        if corrections:
            counts &= ~np.isin(last_labels(cells, corrections), analysis.excluding_labels)
        planes.append(cells[counts])
        correction_count += len(corrections)
    cells = analysis.cells_type.joined(planes)
    pixel_size = analysis.settings.effective_pixel_size(file.record.metadata[view.frames[0]].pixel_size)
    landmarks = analysis.landmarks(file.record.frames[view.frames[0]])
    return _ViewCells(cells, pixel_size, rank_view(len(cells), correction_count), landmarks)


def _implausible_size_warning(analysis: Analysis, chosen: Sequence[_ViewCells]) -> str:
    """Return a warning if any pixel size would give the sample's cells an impossible size."""
    warnings = (
        analysis.plausible_size.pixel_size_warning(sizes, pixel_size)
        for pixel_size, sizes in _sizes_by_pixel_size(analysis, chosen)
    )
    return next(filter(None, warnings), "")


def _sizes_by_pixel_size(analysis: Analysis, chosen: Sequence[_ViewCells]) -> Iterator[tuple[float, Floats]]:
    """Yield each pixel size in µm, with the (cells,) sizes in pixels of the cells that have it."""
    groups: dict[float, list[Any]] = {}
    for each in chosen:
        if each.pixel_size:
            groups.setdefault(each.pixel_size, []).append(each.cells)
    for pixel_size, cells in groups.items():
        yield pixel_size, analysis.plausible_size.measure(analysis.cells_type.joined(cells))


def _evenly_spread(count: int, max_count: int) -> Integers:
    """Return all indices below `count`, or `max_count` evenly spaced ones if there are more."""
    if count <= max_count:
        return np.arange(count)
    return np.linspace(0, count - 1, max_count).astype(int)
