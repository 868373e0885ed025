"""Results that a person is checking. Every correction is saved as it is made, and the results follow at once."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.classes import as_name
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import Change
from napari_gametes.core.settings import CALIBRATION
from napari_gametes.core.stack import ResultStack
from napari_gametes.core.tally import Counts, Share
from napari_gametes.study.extract import measure_drawn
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.cell_values import CellChooser, CellValues, values_of
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.sheet import Groups, Sheet, checked_sheet, samples_of
from napari_gametes.study.images import ImageSet
from napari_gametes.study.outputs import BatchResult
from napari_gametes.study.record import MaskState, Record
from napari_gametes.study.run import Origin
from napari_gametes.study.sample import AnalysedFile, Grouping, Sample, grouped
from napari_gametes.study.saving import saving
from napari_gametes.study.store import CorrectionStore, FileContent
from napari_gametes.study.summary import Summary, counts_of, shares_of
from napari_gametes.study.user_data import UserJournals
from napari_gametes.vision.arrays import Integers


class Review:
    """The review of either gamete, without a GUI.

    Parameters
    ----------
    images : ImageSet
        The pictures.
    analysis : Analysis
        The gamete's, with the settings and the model that made the results.
    records : dict of int to Record
        The cells of each source that has planes, by its place in `images.sources`.
    folder : ResultsFolder, optional
        Results that receive every correction too.
    notices : sequence of str
        What opening the results found amiss.

    Attributes
    ----------
    stack : ResultStack
        The results as they stand. It is replaced at each change.
    listeners : list of callable
        Each is told the `Change` after it.
    unsaved_sheet : Sheet or None
        Groups that a person has given since the last save.
    """

    def __init__(
        self,
        images: ImageSet,
        analysis: Analysis,
        records: dict[int, Record],
        folder: ResultsFolder | None = None,
        notices: Sequence[str] = (),
    ) -> None:
        self.images = images
        self.analysis = analysis.with_settings(analysis.settings.replaced(use_corrections=True))
        self.folder = folder
        self.listeners: list[Callable[[Change], None]] = []
        self.stack: ResultStack[Any]
        self._notices = notices
        self._records = dict(sorted(records.items()))
        self._source_named = {images.sources[index].name: index for index in self._records}
        self._members: dict[str, list[int]] = {}
        for index in self._records:
            self._members.setdefault(images.sources[index].sample, []).append(index)
        self._files: dict[int, AnalysedFile] = {}
        self._groupings: dict[int, Grouping] = {}
        self._samples: dict[str, Sample] = {}
        self._frames: dict[int, list[ScoredFrame[Any]]] = {}
        self._summaries: dict[str, Summary] = {}
        self._unplaced: dict[int, list[Correction]] = {}
        self._ids: dict[tuple[int, int], int] = {}
        self._previewed: dict[str, Any] = {}
        self.unsaved_sheet: Sheet | None = None
        self._begin()

    def __deepcopy__(self, memo: object) -> "Review":
        """Stay the same object when napari copies a layer's metadata."""
        return self

    def table(self) -> pd.DataFrame:
        """Make the table of cells, with each one's `id` and `plane`."""
        return self.stack.table()

    def summaries(self) -> list[Row]:
        """Make the rows of samples.csv."""
        shares = self.shares
        return [summary.row(shares) for summary in self._current_summaries()]

    def distinct_counts(self) -> list[Counts]:
        """Give what each of the `summaries` was worked out from."""
        return [summary.tally.distinct for summary in self._current_summaries()]

    @property
    def shares(self) -> Sequence[Share]:
        """The percentages that the `summaries` have."""
        return shares_of(self.analysis, self._current_summaries())

    @property
    def sheet(self) -> Sheet:
        """What puts the samples in groups: the `unsaved_sheet`, or else that of the results folder."""
        if self.unsaved_sheet is not None:
            return self.unsaved_sheet
        return self.folder.kept_sheet() if self.folder else Sheet()

    def comparison(self, groups: Groups) -> Comparison:
        """Test the groups."""
        return Comparison(groups, self.summaries(), self.analysis.measures, self.shares)

    def cell_values(self, sample: str) -> CellValues:
        """Give the measures of a sample's distinct cells, for plots."""
        chooser = CellChooser(self.analysis, len(self._members))
        for index in self._members[sample]:
            frames = self._frames[index]
            for view, group in self._groupings[index]:
                chooser.add(group, counts_of(view, frames), values_of([frames[number] for number in view.frames]))
        return chooser.chosen()

    def is_video(self, plane: int) -> bool:
        """Tell whether a plane is a frame of a time series."""
        index, frame = self.images.planes[plane]
        return self._records[index].facts[frame].video is not None

    def was_reviewed(self, plane: int) -> bool:
        """Tell whether a person has ever corrected a plane or its focal stack, even if all of it was undone."""
        place = self.stack.frames[plane].place
        return any(self._store.has_history(place.file, frame) for frame in place.focal_stack or [place.frame])

    @property
    def corrections(self) -> list[Sequence[Correction]]:
        """Those in effect on each plane."""
        return [frame.corrections for frame in self.stack.frames]

    def history(self, plane: int) -> list[Correction]:
        """List every correction that was ever made to a plane or its focal stack, undone ones too."""
        place = self.stack.frames[plane].place
        return [each for frame in place.focal_stack or [place.frame] for each in self._store.history(place.file, frame)]

    def identity(self, plane: int) -> str:
        """Give the name of a plane's content."""
        index, frame = self.images.planes[plane]
        return self._records[index].facts[frame].identity

    @property
    def origin(self) -> Origin:
        """The release and the weights that found the cells, which may be older than those that show them."""
        return next(iter(self._records.values())).origin

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections whose picture is not here, or whose cell this segmentation does not have."""
        return [correction for own in self._unplaced.values() for correction in own] + self._to_other_pictures

    @property
    def warnings(self) -> list[str]:
        """What the person must be told about these results, in sentences."""
        sentences = [*self._notices, *self._store.damage()]
        if count := len(self.unplaced):
            sentences.append(f"Corrections that match no cell now: {count}. They are kept.")
        return sentences

    def set_label(self, cell_id: int, value: str) -> None:
        """Give a cell a label, such as `REJECTED`, or with an empty value leave it to the machine again."""
        found = self.stack.find(cell_id)
        if found:
            plane, row = found
            self.correct([self.stack.frames[plane].label_correction(row, value)])

    def set_class(self, cell_id: int, name: str) -> None:
        """Give a cell a class, which takes back a rejection. An empty name leaves it to the machine again."""
        found = self.stack.find(cell_id)
        if found:
            plane, row = found
            self.correct(self.stack.frames[plane].class_corrections(row, as_name(name)))

    def set_finding(self, cell_id: int, part: str, value: str) -> None:
        """Say what a part of a cell is like, such as its tail. An empty value leaves it to the machine again."""
        found = self.stack.find(cell_id)
        if found:
            plane, row = found
            self.correct([replace(self.stack.frames[plane].label_correction(row, value), part=part)])

    def toggle_tag(self, cell_id: int, name: str) -> None:
        """Give a cell a defect tag, or take it away."""
        found = self.stack.find(cell_id)
        if found:
            plane, row = found
            frame = self.stack.frames[plane]
            tag = as_name(name)
            self.correct([frame.cell_correction(row, "untag" if tag in frame.tags[row] else "tag", tag)])

    def correct(self, corrections: list[Correction]) -> None:
        """Save corrections as one step, and apply them to every picture with the same content."""
        if corrections:
            self._follow(self._store.record(corrections))

    def undo(self) -> None:
        """Take back the last step."""
        self._follow(self._store.undo())

    def refresh(self) -> None:
        """Take in what has been corrected in the same pictures elsewhere."""
        self._follow(self._store.refresh())

    def change_settings(self, change: Change = "verdicts", **values: Any) -> None:
        """Judge the cells again by other settings, which must need no new analysis. None unsets a value."""
        before = self.analysis.settings
        self.analysis = self.analysis.with_settings(before.replaced(**values))
        for index, frames in self._frames.items():
            self._frames[index] = [replace(frame, analysis=self.analysis) for frame in frames]
        if any(getattr(self.analysis.settings, name) != getattr(before, name) for name in CALIBRATION):
            self._decide_again(self._members)
            change = "scores"
        for name, sample in self._samples.items():
            self._samples[name] = replace(sample, analysis=self.analysis)
        self._summaries.clear()
        self._publish(change)

    def preview(self, **values: Any) -> None:
        """Show in the layers what other settings would do. The results, and what is saved, stay as they are."""
        self._previewed |= values
        self._publish("dragging")

    def save(self, path: str | Path, overwrite: bool = False, sheet: str | Path | None = None) -> BatchResult:
        """Write a results folder, which then receives every further correction too.

        Parameters
        ----------
        path : str or Path
            The folder.
        overwrite : bool
            Whether results other than those that this review opened or saved may be replaced.
        sheet : str or Path, optional
            A table that puts the samples in groups, in place of the review's own.

        Returns
        -------
        BatchResult

        Raises
        ------
        OtherResultsError
            If only `overwrite` is lacking.
        """
        folder = ResultsFolder(Path(path).absolute())
        if self.folder and self.folder.path.resolve() == folder.path.resolve():
            folder = self.folder
        chosen = self.unsaved_sheet
        if sheet:
            chosen = checked_sheet(sheet, samples_of(self.images.sources))
        elif self.sheet:
            chosen = self.sheet
        with saving(folder, self.images, self.analysis, self._records, chosen, overwrite) as save:
            self.folder = save.folder
            self.unsaved_sheet = None
            self._store.include(self._contents())
            self._store.keep_in(folder.journal())
            self._to_other_pictures = self._store.to_other_pictures()
            self._follow(self._source_named)
            return save.write(self._files, self._store)

    def _begin(self) -> None:
        """Gather the corrections, and score everything."""
        user = UserJournals(self.analysis.settings_type.gamete)
        if user.has_first_release_journals:
            for index, record in self._records.items():
                record.first_release_name = record.first_release_name or self.images.first_release_name(index)
        self._store = CorrectionStore(self._contents(), user, self.folder.journal() if self.folder else None)
        self._to_other_pictures = self._store.to_other_pictures()
        for index in self._records:
            self._correct_file(index)
        for members in self._members.values():
            groupings = grouped(self.analysis, [self._files[index] for index in members])
            self._groupings |= dict(zip(members, groupings, strict=True))
        self._decide_again(self._members)
        self._publish("shapes")

    def _contents(self) -> dict[str, FileContent]:
        return {name: FileContent.from_record(self._records[index]) for name, index in self._source_named.items()}

    def _follow(self, files: Collection[str]) -> None:
        """Apply the corrections that some files have now, doing no more than their kind calls for."""
        if not files:
            return
        redrawn = []
        undecided = set()
        for index in (self._source_named[file] for file in files):
            before = self._files[index].corrections
            now = self._correct_file(index).corrections
            sample = self.images.sources[index].sample
            self._summaries.pop(sample, None)
            if MaskState.from_corrections(now, None) != MaskState.from_corrections(before, None):
                redrawn.append(index)
                undecided.add(sample)
            elif self._relabel(index):
                undecided.add(sample)
        were_rescored = self._decide_again(undecided, redrawn)
        if redrawn:
            self._publish("shapes")
        else:
            self._publish("scores" if were_rescored else "verdicts")

    def _correct_file(self, index: int) -> AnalysedFile:
        name = self.images.sources[index].name
        record = self._records[index]
        corrections = self._store.of_file(name)
        try:
            measure_drawn(
                self.analysis,
                record,
                corrections,
                lambda frame: self.images.picture(self.images.planes.index((index, frame))),
            )
        except InputError as error:
            self.images.errors[name] = f"A drawn outline is kept, but cannot be measured without the image. {error}"
        self._files[index] = AnalysedFile(name, record, corrections)
        self._unplaced[index] = self._files[index].unplaced()
        return self._files[index]

    def _relabel(self, index: int) -> bool:
        """Apply a file's new labels, and tell whether other cells may now stand for its sample."""
        corrections = self._files[index].to_cells
        before = self._frames[index]
        self._frames[index] = [frame.with_labels(corrections.get(number, ())) for number, frame in enumerate(before)]
        excluding = self.analysis.excluding_labels
        leaves_out_others = any(
            (np.isin(old.reviewed, excluding) != np.isin(new.reviewed, excluding)).any()
            for old, new in zip(before, self._frames[index], strict=True)
        )
        members = self._members[self.images.sources[index].sample]
        groups = [group for member in members for _, group in self._groupings[member]]
        has_repeats = len(set(groups)) < len(groups)  # the most reviewed one stands for them
        return leaves_out_others or has_repeats

    def _decide_again(self, samples: Collection[str], redrawn: Collection[int] = ()) -> bool:
        """Decide how some samples are scored, and score what that or redrawing has changed. Tell whether any was."""
        were_rescored = False
        for name in samples:
            members = self._members[name]
            files = [self._files[index] for index in members]
            sample = Sample.from_files(self.analysis, name, files, [self._groupings[index] for index in members])
            scores_hold = name in self._samples and sample.scores_as(self._samples[name])
            self._samples[name] = sample
            for index in members:
                if index in redrawn or not scores_hold:
                    self._frames[index] = sample.score(self._files[index])
                    were_rescored = True
        return were_rescored

    def _current_summaries(self) -> list[Summary]:
        """Sum up the samples that have changed since they were last asked for."""
        failed_files = Counter(source.sample for source in self.images.sources if source.name in self.images.errors)
        for name, members in self._members.items():
            if name not in self._summaries:
                files = [(self._files[index], self._groupings[index], self._frames[index]) for index in members]
                self._summaries[name] = Summary.from_frames(self._samples[name], files, failed_files[name])
        return [self._summaries[name] for name in self._members]

    def _publish(self, change: Change) -> None:
        frames = [frame for index in self._records for frame in self._frames[index]]
        ids = self._number_cells(frames) if change == "shapes" else self.stack.ids
        self.stack = ResultStack(frames, ids, self.analysis.settings.model_copy(update=self._previewed))
        for listener in list(self.listeners):
            listener(change)

    def _number_cells(self, frames: list[ScoredFrame[Any]]) -> list[Integers]:
        """Give each cell its id, which it keeps for as long as the review lasts."""
        if len(frames) == 1:
            return [frames[0].cells.labels]
        ids: list[Integers] = []
        for plane, frame in enumerate(frames):
            own = [self._ids.setdefault((plane, label), len(self._ids) + 1) for label in frame.cells.labels.tolist()]
            ids.append(np.array(own, np.int32))
        return ids
