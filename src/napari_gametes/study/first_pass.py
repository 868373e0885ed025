"""What a worker does in the first pass: bring one file's record and mask up to date. Work on disk is kept."""

import errno
from collections.abc import Callable
from dataclasses import dataclass

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.errors import GametesError, WriteError
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import working_on_file
from napari_gametes.io.atomic import delete
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.io.images import open_frames
from napari_gametes.study.borrowing import Loans, borrow
from napari_gametes.study.extract import extract_frames, measure_drawn
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.label_files import label_files, write_label_files
from napari_gametes.study.recognise import confirmed, inherit_identities
from napari_gametes.study.record import MaskState, Record
from napari_gametes.study.run import Origin, same_size_and_time, stamp_of
from napari_gametes.study.store import FileContent
from napari_gametes.study.stored_file import StoredFile
from napari_gametes.study.user_data import first_release_name

# Why one file's results cannot be written, where the others' can.
_BAD_NAME = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)


@dataclass(frozen=True)
class Outcome:
    """How the first pass went for one file. One that breaks off has both content and an error.

    Attributes
    ----------
    content : FileContent or None
        None if it has no record.
    error : str
        What went wrong with it.
    mask_state : MaskState or None
        What its mask shows. None if there is no mask.
    """

    content: FileContent | None = None
    error: str = ""
    mask_state: MaskState | None = None


@dataclass(frozen=True)
class FirstPass:
    """What all files of a run share. It is sent to workers.

    Attributes
    ----------
    analysis : Analysis
        The gamete's.
    origin : Origin
        That of a record which can be kept.
    folder : ResultsFolder
        Claimed for the run.
    needs_first_release_names : bool
        Whether the user has corrections from release 0.1.0.
    """

    analysis: Analysis
    origin: Origin
    folder: ResultsFolder
    needs_first_release_names: bool

    def find_cells(self, source: Source) -> Outcome:
        """Make sure that a file has a record of the pictures that it holds now."""
        return self._outcome(source, lambda: self._current_record(source))

    def borrow_sizes(self, due: tuple[Source, Loans]) -> Outcome:
        """Search a file's thin frames again, at the sizes that their sample suggests."""
        source, loans = due

        def searched_again() -> Record:
            record = self.folder.read_record(source.name, self.analysis.cells_type)
            with self._open(source) as frames:
                borrow(self.analysis, record, loans, frames.picture)
            write_label_files(self.folder, source.name, self.analysis, record, {})
            record.write(self.folder.record(source.name))
            return record

        return self._outcome(source, searched_again)

    def redraw(self, file: StoredFile) -> Outcome:
        """Measure the cells that a person drew in a file, and write its mask as corrected."""
        source = file.source

        def read_picture(frame: int) -> Picture:
            with self._open(source) as frames:
                return frames.picture(frame)

        def redrawn_record() -> Record:
            record = file.load().record
            measure_drawn(self.analysis, record, file.corrections, read_picture)
            write_label_files(self.folder, source.name, self.analysis, record, file.corrections)
            record.write(self.folder.record(source.name))
            return record

        return self._outcome(source, redrawn_record)

    def failed(self, source: Source, error: str) -> Outcome:
        """Take away what would pass for a failed file's results. An older run's record does not, and stays."""
        record = self.folder.record_if_readable(source.name, self.analysis.cells_type)
        if record is None or record.origin == self.origin:
            delete(self.folder.record(source.name))
        for path in label_files(self.folder, source.name, self.analysis):
            delete(path)
        return Outcome(error=error)

    def _outcome(self, source: Source, work: Callable[[], Record]) -> Outcome:
        """Do some work on a file. Whatever goes wrong is that file's error, unless no file could be written."""
        try:
            with working_on_file():
                record = work()
        except WriteError as error:
            if getattr(error.__cause__, "errno", None) not in _BAD_NAME:
                raise
            return self.failed(source, str(error))
        except GametesError as error:
            return self.failed(source, str(error))
        has_mask = all(path.exists() for path in label_files(self.folder, source.name, self.analysis))
        return Outcome(FileContent.from_record(record), record.problem, record.mask_state if has_mask else None)

    def _current_record(self, source: Source) -> Record:
        stored = self.folder.record_if_readable(source.name, self.analysis.cells_type)
        stamp = stamp_of(source.path)
        record = None
        # Another time may mean another calibration, so only a file with the same one is compared with its record.
        if stored and stored.origin == self.origin and same_size_and_time(stored.stamp, stamp):
            record = confirmed(self.analysis, stored, source)
        if record is None:
            with self._open(source) as frames:
                record = extract_frames(self.analysis, frames)
                record.stamp = stamp
                if stored:
                    inherit_identities(self.analysis, record, stored, frames.picture)
            write_label_files(self.folder, source.name, self.analysis, record, {})
        needs_name = self.needs_first_release_names and not record.first_release_name and not record.problem
        if needs_name:
            with self._open(source, grey=True) as frames:
                record.first_release_name = first_release_name(frames)
        if needs_name or record is not stored:
            record.write(self.folder.record(source.name))
        return record

    def _open(self, source: Source, grey: bool = False) -> Frames:
        return open_frames(source.path, self.analysis.settings.stack, self.analysis.settings.channel, grey)
