"""The first pass: each file's cells and mask. Work that is on disk already is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from napari_gametes.core.analysis import Analysis, Masks, no_masks
from napari_gametes.core.corrections import FileCorrections, with_drawn_cells
from napari_gametes.core.errors import InputError, ResultsError
from napari_gametes.core.picture import Picture
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames, reading
from napari_gametes.io.images import open_frames
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.record import Record, reshaping_numbers, stamp_of
from napari_gametes.study.run import Origin
from napari_gametes.study.sample import AnalysedFile
from napari_gametes.vision.arrays import Floats


@dataclass(frozen=True)
class StoredFile:
    """One input of a run, whose cells are kept in a results folder. It is small, and is sent to workers.

    Attributes
    ----------
    folder : ResultsFolder
        Where its record lies.
    cells_type : type
        The gamete's cells.
    source : Source
        The input.
    corrections : FileCorrections
        What a person said about it.
    """

    folder: ResultsFolder
    cells_type: Any
    source: Source
    corrections: FileCorrections

    def load(self) -> AnalysedFile:
        """Read its cells."""
        record = Record.read(self.folder.record(self.source.name), self.cells_type)
        return AnalysedFile(self.source.name, record, self.corrections)


@dataclass(frozen=True)
class Outcome:
    """How the first pass went for one file. One that breaks off has both cells and an error."""

    has_cells: bool
    error: str = ""


def extract_files(analysis: Analysis, files: Sequence[StoredFile]) -> list[Outcome]:
    """Bring the record and the mask of each file up to date. A file that cannot be read loses its stale ones."""
    outcomes = []
    for file in files:
        try:
            outcomes.append(Outcome(True, _extract_file(analysis, file).problem))
        except (InputError, MemoryError) as error:
            file.folder.record(file.source.name).unlink(missing_ok=True)
            file.folder.mask(file.source.name).unlink(missing_ok=True)
            outcomes.append(Outcome(False, str(error) or "There was not enough memory for this file."))
    return outcomes


def _extract_file(analysis: Analysis, file: StoredFile) -> Record:
    source = file.source
    mask_path = file.folder.mask(source.name)
    with reading(source.path):
        stamp = stamp_of(source.path)
    record = _record_still_valid(file, stamp)
    if record and record.redrawn == reshaping_numbers(file.corrections) and mask_path.exists():
        return record
    with open_frames(source.path, analysis.settings.stack, analysis.settings.channel) as frames:
        record = record or replace(extract_frames(analysis, frames), stamp=stamp)
        measure_drawn(analysis, record, file.corrections, frames.picture)
    record.write(file.folder.record(source.name), mask_path, file.corrections)
    return record


def _record_still_valid(file: StoredFile, stamp: list[int]) -> Record | None:
    try:
        record = file.load().record
    except ResultsError:
        return None
    return record if record.stamp == stamp else None


def extract_frames(analysis: Analysis, frames: Frames, masks: Masks = no_masks) -> Record:
    """Find the cells in every frame of a file. One that breaks off gives the frames that it has.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    frames : Frames
        The open file.
    masks : callable
        From a frame's number to the label image that stands in for its segmentation, or None.

    Returns
    -------
    Record
        Without a stamp.
    """
    pixel_size = analysis.settings.pixel_size or frames.pixel_size
    found = {}
    failure = None
    try:
        for picture in frames.pictures():
            planes = analysis.extract(replace(picture, pixel_size=pixel_size), masks)
            for frame, cells in zip(picture.frames, planes, strict=True):
                found[frame] = cells
    except InputError as error:
        if 0 not in found:
            raise
        failure = error
    unbroken = [found[frame] for frame in takewhile(found.__contains__, count())]
    problem = f"Only {len(unbroken)} of {len(frames)} frames were read. {failure}" if failure else frames.problem
    height, width = frames.shape[:2]
    return Record(unbroken, (height, width), Origin.for_new_results(analysis), pixel_size, frames.is_video, problem)


def measure_drawn(
    analysis: Analysis, record: Record, corrections: FileCorrections, read_picture: Callable[[int], Picture]
) -> None:
    """Add to a record the cells that a person drew and that it does not hold yet.

    Parameters
    ----------
    analysis : Analysis
        The gamete's.
    record : Record
        It is changed in place.
    corrections : FileCorrections
        To its file.
    read_picture : callable
        From a frame's number to its picture. It is called only where there is something to measure.
    """

    def measure(frame: int, outlines: Floats) -> Any:
        return analysis.measure_drawn(read_picture(frame), outlines)

    for frame, own in corrections.items():
        if frame < len(record.frames):
            record.frames[frame] = with_drawn_cells(record.frames[frame], own, partial(measure, frame))
