"""The one path by which a sample is scored and summed up, whether for Python, a batch or a review."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from napari_gametes.core.analysis import Analysis, Representatives, Scorer
from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction, FileCorrections, unplaced
from napari_gametes.core.frame import Place, ScoredFrame
from napari_gametes.core.tally import Tally
from napari_gametes.study.record import Record
from napari_gametes.study.summary import summary_row
from napari_gametes.vision.arrays import Integers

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
    record : Record
        Its cells.
    corrections : FileCorrections
        What a person said about it.
    first_frame : int
        The number of its first frame in the tables. Arrays have no name, and are told apart by this.
    """

    name: str
    record: Record
    corrections: FileCorrections
    first_frame: int = 0

    @cached_property
    def frames(self) -> list[Any]:
        """Each frame's cells, after a person's drawing and erasing."""
        return self.record.corrected_frames(self.corrections)

    def unplaced(self) -> list[Correction]:
        """List the corrections whose cell is not there now."""
        return unplaced(self.frames, self.corrections)

    def load(self) -> "AnalysedFile":
        """Give itself, since it is in memory already."""
        return self


class SampleFile(Protocol):
    """A file whose cells may still be on disk."""

    def load(self) -> AnalysedFile:
        """Bring its cells into memory."""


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
    """

    analysis: Analysis
    name: str
    scorer: Scorer

    @classmethod
    def from_files(cls, analysis: Analysis, name: str, files: Sequence[SampleFile]) -> "Sample":
        """Decide how a sample is scored, from a bounded choice of the cells in its files."""
        return cls(analysis, name, analysis.scorer_for(partial(_representatives, analysis, files)))

    def score(self, file: AnalysedFile) -> list[ScoredFrame[Any]]:
        """Measure and score every frame of one of its files."""
        return [self.score_frame(file, frame) for frame in range(len(file.frames))]

    def score_frame(self, file: AnalysedFile, frame: int) -> ScoredFrame[Any]:
        """Measure and score one frame of one of its files."""
        record = file.record
        continues_video = record.is_video and frame > 0
        place = Place(self.name, file.name, file.first_frame + frame, record.shape, record.pixel_size, continues_video)
        corrections = file.corrections.get(frame, ())
        return ScoredFrame.from_cells(self.analysis, self.scorer, place, file.frames[frame], corrections)

    def summary(self, frames: Iterable[ScoredFrame[Any]]) -> Row:
        """Make its row of samples.csv from all its frames, in order."""
        tally = Tally(self.analysis)
        for frame in frames:
            tally.add(frame.rows, frame.place.continues_video)
        return self.summary_from(tally)

    def summary_from(self, tally: Tally) -> Row:
        """Make its row of samples.csv from a tally of its frames, for when they are too many to hold."""
        return summary_row(self.analysis, self.name, self.scorer, tally)


def _representatives(analysis: Analysis, files: Sequence[SampleFile]) -> Representatives[Any]:
    """Choose scored cells evenly from the files. Of a video, only the fullest frame is taken."""
    chosen_files = _evenly_spread(len(files), MAX_FILES_READ)
    groups = []
    are_calibrated = True
    for index in chosen_files.tolist():
        file = files[index].load()
        are_calibrated &= bool(file.record.pixel_size)
        scored = [cells[cells.status == SCORED] for cells in file.frames]
        cells = max(scored, key=len) if file.record.is_video else analysis.cells_type.joined(scored)
        groups.append(cells[_evenly_spread(len(cells), MAX_REPRESENTATIVES // len(chosen_files))])
    return Representatives(analysis.cells_type.joined(groups), are_calibrated)


def _evenly_spread(count: int, most: int) -> Integers:
    """Give all indices under `count`, or `most` of them at even steps."""
    if count <= most:
        return np.arange(count)
    return np.linspace(0, count - 1, most).astype(int)
