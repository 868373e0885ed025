"""The one path by which a sample is scored, whether for Python, a batch or a review."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from napari_gametes.core.analysis import Analysis, Representatives, Scorer
from napari_gametes.core.cells import Cells
from napari_gametes.core.corrections import Correction, FileCorrections, last_labels, reshaping_numbers, unplaced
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

# These bound the time and memory that deciding on a sample takes. A reference is steady long before them.
MAX_FILES_READ = 300
MAX_REPRESENTATIVES = 3000


@dataclass(frozen=True, eq=False)
class AnalysedFile:
    """One file of a sample, after the first pass.

    Attributes
    ----------
    name : str
        As in the tables. Empty for an array.
    record : CellRecord
        Its cells.
    corrections : FileCorrections
        What a person said about it.
    first_frame : int
        The number of its first frame in the tables. Arrays have no name, and are told apart by this.
    """

    name: str
    record: CellRecord
    corrections: FileCorrections
    first_frame: int = 0

    @cached_property
    def frames(self) -> list[Any]:
        """Each frame's cells, after a person's drawing and erasing."""
        return self.record.corrected_frames(self.corrections)

    @cached_property
    def to_cells(self) -> FileCorrections:
        """The corrections to each frame's cells, in whichever plane of a focal stack they were made."""
        return self.record.with_their_cells(self.corrections)

    @cached_property
    def focal_stacks(self) -> dict[int, tuple[int, ...]]:
        """Its record's, worked out once."""
        return self.record.focal_stacks

    @property
    def pixel_sizes(self) -> set[float | None]:
        """Those that it states for its frames, in µm."""
        return {facts.pixel_size for facts in self.record.metadata}

    def with_corrections(self, corrections: FileCorrections) -> "AnalysedFile":
        """Return a copy with other corrections. Unless they draw or erase otherwise, it shares the same `frames`."""
        file = replace(self, corrections=corrections)
        if reshaping_numbers(corrections) == reshaping_numbers(self.corrections):
            vars(file)["frames"] = self.frames
        return file

    def unplaced(self) -> list[Correction]:
        """List the corrections whose cell is not there now."""
        return unplaced(self.frames, self.to_cells)

    def load(self) -> "AnalysedFile":
        """Give itself, since it is in memory already."""
        return self


class SampleFile(Protocol):
    """A file whose cells may still be on disk."""

    @property
    def pixel_sizes(self) -> set[float | None]:
        """Those that it states for its frames, in µm."""

    def load(self) -> AnalysedFile:
        """Bring its cells into memory."""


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
        """Those that it states for its frames, in µm."""
        return self.stored.pixel_sizes

    def load(self) -> AnalysedFile:
        """Read its cells."""
        name = self.source.name
        record = CellRecord.read(self.stored.folder.record(name, RECORD_SUFFIX), self.cells_type, name)
        return AnalysedFile(name, record, self.stored.corrections)


Grouping = list[tuple[View, int]]
"""The views of one file, each with the number of its group of views that show the same cells."""


def group_duplicates(analysis: Analysis, files: Sequence[AnalysedFile]) -> list[Grouping]:
    """Find the repeats among the files of one sample. No correction changes them, so a review does it once."""
    if len(files) == 1 and len(files[0].record.frames) == 1:  # nothing to compare it with
        return [[(View(files[0].name, frames=(0,)), 0)]]
    repeats = DuplicateGroups(analysis)
    return [_grouping(analysis, file, repeats) for file in files]


def _grouping(analysis: Analysis, file: AnalysedFile, repeats: DuplicateGroups) -> Grouping:
    return [(view, repeats.group_of(view)) for view in views_of(analysis, file.name, file.record)]


@dataclass(frozen=True)
class Sample:
    """One animal's or patient's pictures, and how they are scored.

    Attributes
    ----------
    analysis : Analysis
        The gamete's.
    name : str
        As in the tables. Empty for arrays.
    scorer : Scorer
        What the analysis decided, having seen the sample's cells.
    pixel_size_warning : str
        Why its pixel sizes cannot be right, and so are not used. Empty if they can.
    own_pixel_sizes : frozenset of float or None
        Those that its files state, in µm.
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
        """Decide how a sample is scored, from a bounded choice of the cells in its files.

        Parameters
        ----------
        analysis : Analysis
            The gamete's.
        name : str
            The sample's.
        files : sequence of SampleFile
            All of them.
        groupings : sequence of Grouping, optional
            One a file, where the caller has them already.

        Returns
        -------
        Sample
        """
        own_sizes = {size for file in files for size in file.pixel_sizes}
        pixel_sizes = {analysis.settings.pixel_size_given(size) for size in own_sizes}
        known_sizes = [size for size in pixel_sizes if size]
        chosen = _choose_cells(analysis, files, groupings)
        objection = pixel_size_spread_warning(known_sizes) or _size_objection(analysis, chosen)
        cells = analysis.cells_type.joined([each.cells for each in chosen])
        are_calibrated = not objection and len(known_sizes) == len(pixel_sizes)
        scorer = analysis.scorer_for(Representatives(cells, are_calibrated))
        return cls(analysis, name, scorer, objection, frozenset(own_sizes))

    @property
    def note(self) -> str:
        """Why there is no verdict or no figure in µm, and what to know before trusting the others."""
        model = self.analysis.model
        sentences = [
            self.scorer.note,
            model.warning if model else "",
            implausible_pixel_size_note(self.pixel_size_warning),
        ]
        settings = self.analysis.settings
        if settings.prefer_own_pixel_size and settings.pixel_size:
            sentences.append(ignored_pixel_size_note(settings.pixel_size, self.own_pixel_sizes))
        return " ".join(filter(None, sentences))

    def scores_as(self, other: "Sample") -> bool:
        """Tell whether the frames that another has scored would get the same scores and measures from this one."""
        has_same_sizes = all(
            self.analysis.settings.pixel_size_given(size) == other.analysis.settings.pixel_size_given(size)
            for size in self.own_pixel_sizes
        )
        return (
            has_same_sizes and self.pixel_size_warning == other.pixel_size_warning and self.scorer.same_as(other.scorer)
        )

    def score(self, file: AnalysedFile) -> list[ScoredFrame[Any]]:
        """Measure and score every frame of one of its files."""
        return [self.score_frame(file, frame) for frame in range(len(file.frames))]

    def score_frame(self, file: AnalysedFile, frame: int) -> ScoredFrame[Any]:
        """Measure and score one frame of one of its files."""
        facts = file.record.metadata[frame]
        pixel_size = None if self.pixel_size_warning else self.analysis.settings.pixel_size_given(facts.pixel_size)
        place = Place(
            self.name, file.name, file.first_frame + frame, facts.shape, pixel_size, file.focal_stacks.get(frame, ())
        )
        corrections = file.to_cells.get(frame, ())
        return ScoredFrame.from_cells(self.analysis, self.scorer, place, file.frames[frame], corrections)


@dataclass(frozen=True, eq=False)
class _Chosen:
    """Some counted `cells` of one view, with its `pixel_size` in µm and its `rank` among its repeats."""

    cells: Any
    pixel_size: float | None
    rank: int


def _choose_cells(
    analysis: Analysis, files: Sequence[SampleFile], groupings: Sequence[Grouping] | None
) -> list[_Chosen]:
    """Choose cells evenly from the files. Of the views that show the same cells, only one is taken."""
    indices = _files_to_read(files)
    repeats = DuplicateGroups(analysis)
    best: dict[int, _Chosen] = {}
    for index in indices:
        file = files[index].load()
        grouping = groupings[index] if groupings else _grouping(analysis, file, repeats)
        most = max(1, MAX_REPRESENTATIVES // len(indices) // len({group for _, group in grouping}))
        for view, group in grouping:
            chosen = _cells_that_count(analysis, file, view)
            if group not in best or chosen.rank > best[group].rank:
                best[group] = replace(chosen, cells=chosen.cells[_evenly_spread(len(chosen.cells), most)])
    return list(best.values())


def _files_to_read(files: Sequence[SampleFile]) -> list[int]:
    """Choose files evenly, and add those with the smallest and the largest pixel size, which are to be checked."""
    indices = _evenly_spread(len(files), MAX_FILES_READ).tolist()
    sizes = sorted((size, index) for index, file in enumerate(files) for size in file.pixel_sizes if size)
    return sorted({*indices, *(index for _, index in sizes[:1] + sizes[-1:])})


def _cells_that_count(analysis: Analysis, file: AnalysedFile, view: View) -> _Chosen:
    """Take a view's counted cells, less those that a person has left out."""
    planes = []
    correction_count = 0
    for frame in view.frames:
        cells = file.frames[frame]
        corrections = file.to_cells.get(frame, ())
        counts = np.isin(cells.status, analysis.counted_statuses)
        if corrections:
            counts &= ~np.isin(last_labels(cells, corrections), analysis.excluding_labels)
        planes.append(cells[counts])
        correction_count += len(corrections)
    cells = analysis.cells_type.joined(planes)
    pixel_size = analysis.settings.pixel_size_given(file.record.metadata[view.frames[0]].pixel_size)
    return _Chosen(cells, pixel_size, rank_view(len(cells), correction_count))


def _size_objection(analysis: Analysis, chosen: Sequence[_Chosen]) -> str:
    """Name a pixel size at which a sample's cells could not exist."""
    objections = (
        analysis.plausible_size.pixel_size_warning(sizes, pixel_size)
        for pixel_size, sizes in _sizes_by_pixel_size(analysis, chosen)
    )
    return next(filter(None, objections), "")


def _sizes_by_pixel_size(analysis: Analysis, chosen: Sequence[_Chosen]) -> Iterator[tuple[float, Floats]]:
    """Give each pixel size in µm, with the (cells,) sizes in pixels of the cells that have it."""
    groups: dict[float, list[Any]] = {}
    for each in chosen:
        if each.pixel_size:
            groups.setdefault(each.pixel_size, []).append(each.cells)
    for pixel_size, cells in groups.items():
        yield pixel_size, analysis.plausible_size.measure(analysis.cells_type.joined(cells))


def _evenly_spread(count: int, most: int) -> Integers:
    """Give all indices under `count`, or `most` of them at even steps."""
    if count <= most:
        return np.arange(count)
    return np.linspace(0, count - 1, most).astype(int)
