"""A review: results that the user is checking. Each correction is saved and applied as soon as it is made."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, TypeVar

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction, FileCorrections
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import Change
from napari_gametes.core.progress import Progress, no_progress
from napari_gametes.core.settings import LIMIT_SETTINGS
from napari_gametes.io.discovery import Source
from napari_gametes.study.corrections.store import CorrectionStore, FileContent
from napari_gametes.study.frame_metadata import FrameMetadata
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.sheet import Groups, Sheet, read_checked_sheet, samples_of
from napari_gametes.study.images import ImageSet
from napari_gametes.study.outputs import BatchResult, write_outputs
from napari_gametes.study.parallel.workers import Workers
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.lock import lock_folder
from napari_gametes.study.results.run import Origin, Run
from napari_gametes.study.user_data import UserJournals
from napari_gametes.study.workflow import Record, Results, StoredFile, Workflow

ResultsType = TypeVar("ResultsType", bound=Results)

NOT_MEASURED = "A drawn outline is kept, but cannot be measured without the image."

_ARRAY_FOLDER_LENGTH = 24  # hexadecimal digits
_KEPT_IN_THE_PROTOCOL = {"classes", "tags", *LIMIT_SETTINGS}  # so changing them does not make the results unsaved


class Review(Generic[ResultsType]):
    """The review of any workflow, without a GUI.

    Parameters
    ----------
    workflow : Workflow
        With the settings and the model that made the records.
    images : ImageSet
    records : dict of int to Record
        By the index of their file in `images.sources`. A file that failed has none.
    folder : ResultsFolder, optional
        A results folder that receives every correction too.
    notices : sequence of str
        Warnings from opening the results.
    is_saved : bool
        Whether the folder already holds these results.

    Attributes
    ----------
    results : Results
        The workflow's results, with the corrections applied.
    corrections : dict of int to FileCorrections
        The corrections in effect, by the index of their file. The dictionary is replaced at each change.
    listeners : list of callable
        Each is called with the `Change` after it has happened.
    unsaved_sheet : Sheet or None
        A sample sheet that the user has typed or opened since the last save.
    is_saving : bool
        True while `save` runs, which may be in another thread. No correction is possible meanwhile.
    """

    def __init__(
        self,
        workflow: Workflow[Any],
        images: ImageSet,
        records: dict[int, Record],
        folder: ResultsFolder | None = None,
        notices: Sequence[str] = (),
        is_saved: bool = False,
    ) -> None:
        self.workflow = workflow.with_settings(use_corrections=True)
        self.images = images
        self.records = dict(sorted(records.items()))
        self.folder = folder
        self.corrections: dict[int, FileCorrections] = {}
        self.listeners: list[Callable[[Change], object]] = []
        self.unsaved_sheet: Sheet | None = None
        self.is_saving = False
        self._notices = list(notices)
        self._saved_settings = self._result_settings() if is_saved else None
        self._index_of = {images.sources[index].name: index for index in self.records}
        self._focal_stacks = {index: record.focal_stacks for index, record in self.records.items()}

        user = UserJournals(self.analysis.settings_type.gamete)
        if user.has_first_release_journals:
            for index, record in self.records.items():
                if record.first_release_name == "":
                    record.first_release_name = images.first_release_name(index)
        self._store = CorrectionStore(self._contents(), user, folder.journal() if folder else None)
        self._orphaned = self._store.orphaned_corrections()
        results: Any = self.workflow.results(images, self.records)
        self.results: ResultsType = results
        self._apply(self._index_of)

    def __deepcopy__(self, memo: object) -> "Review[ResultsType]":
        """Return the same object, because napari copies a layer's metadata."""
        return self

    @property
    def analysis(self) -> Analysis:
        """The current settings, model and finder."""
        return self.workflow.analysis

    @property
    def origin(self) -> Origin:
        """The release and weights that found the cells. They may be older than the installed ones."""
        return next(iter(self.records.values())).origin

    @property
    def read_only_reason(self) -> str:
        """Why the results can be neither corrected nor saved. Usually empty."""
        return next(iter(self.records.values())).read_only_reason

    @property
    def is_saved(self) -> bool:
        """Whether a results folder holds these results with the current settings."""
        return self._saved_settings == self._result_settings()

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections whose image is not in the review, or whose cell is no longer found."""
        return self.results.unplaced + self._orphaned

    @property
    def warnings(self) -> list[str]:
        """The warnings to show to the user."""
        warnings = [*self._notices, *self._store.damage_warnings()]
        if count := len(self.unplaced):
            warnings.append(f"Corrections that match no cell now: {count}. They are kept.")
        return warnings

    @property
    def sheet(self) -> Sheet:
        """The current sample sheet: the `unsaved_sheet`, or else that of the results folder."""
        if self.unsaved_sheet is not None:
            return self.unsaved_sheet
        return self.folder.stored_sheet() if self.folder else Sheet()

    def groups(self) -> Groups:
        """Apply the `sheet` to the samples."""
        return self.sheet.applied_to(samples_of(self.images.sources))

    def summaries(self) -> list[Row]:
        """Return the rows of samples.csv."""
        return self.results.summaries(self.groups)

    def comparison(self, groups: Groups) -> Comparison:
        """Test the differences between groups."""
        return self.workflow.compare(groups, self.summaries(), self.results.percentages)

    def metadata_of(self, plane: int) -> FrameMetadata:
        """Return the metadata of one plane, with its content hash."""
        index, frame = self.images.planes[plane]
        return self.records[index].metadata[frame]

    def was_reviewed(self, plane: int) -> bool:
        """Return whether the user has ever corrected a plane or its focal stack, even if all of it was undone."""
        return any(self._store.has_history(*place) for place in self._focal_stack_of(plane))

    def history(self, plane: int) -> list[Correction]:
        """List every correction that was ever made to a plane or its focal stack, undone ones too."""
        return [each for place in self._focal_stack_of(plane) for each in self._store.history(*place)]

    def correct(self, corrections: Sequence[Correction]) -> None:
        """Save corrections as one step, and apply them to every image with the same content."""
        if corrections:
            self.check_can_change()
            self._apply_and_notify(self._store.record(corrections))

    def undo(self) -> list[Correction]:
        """Undo the last action, and return its corrections, once for each frame that had them."""
        self.check_can_change()
        before = self.corrections
        files = self._store.undo()
        self._apply_and_notify(files)
        undone = []
        for index in sorted(self._index_of[file] for file in files):
            for frame, own in before[index].items():
                kept = {correction.number for correction in self.corrections[index].get(frame, ())}
                undone += [correction for correction in own if correction.number not in kept]
        return undone

    def refresh(self) -> None:
        """Load the corrections that other windows and runs have made to the same images."""
        self._apply_and_notify(self._store.refresh())

    def change_settings(self, change: Change | None = None, /, **values: Any) -> None:
        """Evaluate the records with other settings, which must not need a new first pass. None unsets a value.

        A `change` of "dragging" means that more changes will follow, so listeners redraw only the fast layers.
        """
        self.workflow = self.workflow.with_settings(**values)
        applied = self.results.apply_settings(self.analysis)
        self.notify(change or applied)

    def notify(self, change: Change) -> None:
        """Call the listeners."""
        for listener in list(self.listeners):
            listener(change)

    def save(
        self,
        path: str | Path,
        overwrite: bool = False,
        sheet: str | Path | None = None,
        progress: Progress = no_progress,
        notify: bool = True,
    ) -> BatchResult:
        """Write a results folder as a batch would, which then receives every further correction too.

        Parameters
        ----------
        path : str or Path
            The folder. Any corrections that it already holds are merged in.
        overwrite : bool
            Whether results other than those that this review opened or saved may be replaced.
        sheet : str or Path, optional
            A sample sheet to use in place of the review's own.
        notify : bool
            Whether to call the listeners. A caller in another thread does that afterwards, from the main thread.

        Raises
        ------
        OtherResultsError
            If the folder holds other results, which `overwrite` would replace.
        """
        self.check_can_change()
        folder = ResultsFolder(Path(path).absolute())
        if self.folder and self.folder.path.resolve() == folder.path.resolve():
            folder = self.folder
        chosen = (
            read_checked_sheet(sheet, samples_of(self.images.sources)) if sheet else self.sheet or self.unsaved_sheet
        )
        self.is_saving = True
        try:
            return self._write(folder, chosen, overwrite, progress)
        finally:
            self.is_saving = False
            if notify:
                self.notify("shapes")

    def _write(self, folder: ResultsFolder, sheet: Sheet | None, overwrite: bool, progress: Progress) -> BatchResult:
        workflow = self.workflow
        sources = [self._source_of_array(folder)] if self.images.array_frames else self.images.sources
        stamps = [self.records[index].stamp if index in self.records else () for index in range(len(sources))]
        with lock_folder(
            folder, Run(workflow, sources, self.origin, stamps), sheet, overwrite, from_review=True
        ) as run:
            self.images.write_array(sources[0].path)
            self.folder = replace(folder, known_state=folder.stored_run().state)
            self.unsaved_sheet = None
            inherit_hashes(workflow, self.images, self.records, folder)
            self._store.include(self._contents())
            self._store.attach_journal(folder.journal())
            self._orphaned = self._store.orphaned_corrections()
            self._apply(self._index_of)
            files: list[StoredFile] = []
            for index, record in self.records.items():
                progress(len(files), len(self.records), "Saving")
                workflow.write_record(folder, sources[index].name, record, self.corrections[index])
                files.append(StoredFile(folder, sources[index], self.corrections[index], record.content.pixel_sizes))
            result = write_outputs(folder, run, files, self.images.errors, self._store, Workers(), progress)
        self._saved_settings = self._result_settings(workflow)
        return result

    def _source_of_array(self, folder: ResultsFolder) -> Source:
        """Choose the file in the results folder for a layer's array. The path has its hash, so it replaces no other."""
        if self.images.scene is None:
            raise InputError(
                "Tracks are saved for one video, one stack or a whole folder of frames, and these are several files. "
                "Put the frames in a folder of their own, and track that: your corrections will apply."
            )
        (source,) = self.images.sources
        content = sha256(" ".join(self.records[0].content_hashes).encode()).hexdigest()[:_ARRAY_FOLDER_LENGTH]
        return replace(source, path=folder.path / "images" / content / source.name)

    def _result_settings(self, workflow: Workflow[Any] | None = None) -> dict[str, Any]:
        return (workflow or self.workflow).settings.model_dump(exclude=_KEPT_IN_THE_PROTOCOL)

    def check_can_change(self) -> None:
        """Raise an `InputError` if the results cannot be corrected or saved now."""
        if self.read_only_reason or self.is_saving:
            raise InputError(self.read_only_reason or "Wait until the results are saved.")

    def _contents(self) -> dict[str, FileContent]:
        return {name: self.records[index].content for name, index in self._index_of.items()}

    def _focal_stack_of(self, plane: int) -> list[tuple[str, int]]:
        """List the file and frame of a plane, or of every plane of its focal stack."""
        index, frame = self.images.planes[plane]
        return [(self.images.sources[index].name, each) for each in self._focal_stacks[index].get(frame, [frame])]

    def _apply_and_notify(self, files: Collection[str]) -> None:
        if files:
            self.notify(self._apply(files))

    def _apply(self, files: Collection[str]) -> Change:
        """Apply the current corrections of some files."""
        changed: dict[int, FileCorrections] = {self._index_of[file]: self._store.corrections_of(file) for file in files}
        for index, corrections in changed.items():
            open_file = partial(self.images.open, index, grey=self.workflow.is_for_videos)
            try:
                self.workflow.add_drawn_cells(self.records[index], corrections, open_file)
            except InputError as error:
                message = f"{NOT_MEASURED} {error}"
                self.images.errors[self.images.sources[index].name] = message
                self._notices = list(dict.fromkeys([*self._notices, message]))
        self.corrections = self.corrections | changed
        return self.results.apply_corrections(changed)


def inherit_hashes(
    workflow: Workflow[Any], images: ImageSet, records: dict[int, Record], folder: ResultsFolder
) -> None:
    """Add to each record the hashes that its images had in a results folder, so that those corrections apply."""
    for index, record in records.items():
        if earlier := workflow.record_if_readable(folder, images.sources[index].name):
            workflow.inherit_hashes(record, earlier, partial(images.open, index))
