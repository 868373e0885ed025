"""Results that a person is checking. Every correction is saved as it is made, and the results follow at once."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction
from napari_gametes.core.errors import InputError
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import Change
from napari_gametes.core.progress import ignore
from napari_gametes.core.stack import ResultStack
from napari_gametes.study.extract import Outcome, measure_drawn
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.images import ImageSet
from napari_gametes.study.outputs import BatchResult, planned_outputs, write_outputs
from napari_gametes.study.record import Record
from napari_gametes.study.run import Origin, Run
from napari_gametes.study.sample import AnalysedFile, Sample
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.workers import Workers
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

    Attributes
    ----------
    stack : ResultStack
        The results as they stand. It is replaced at each change.
    listeners : list of callable
        Each is told the `Change` after it.
    """

    def __init__(
        self, images: ImageSet, analysis: Analysis, records: dict[int, Record], folder: ResultsFolder | None = None
    ) -> None:
        self.images = images
        self.analysis = analysis
        self.folder = folder
        self.listeners: list[Callable[[Change], None]] = []
        self.stack: ResultStack[Any]
        self._records = dict(sorted(records.items()))
        self._source_named = {images.sources[index].name: index for index in self._records}
        self._files: dict[int, AnalysedFile] = {}
        self._samples: dict[str, Sample] = {}
        self._frames: dict[int, list[ScoredFrame[Any]]] = {}
        self._ids: dict[tuple[int, int], int] = {}
        self._previewed: dict[str, Any] = {}
        identities = {source.name: name for source, name in zip(images.sources, images.identities, strict=True) if name}
        self._store = CorrectionStore(analysis.settings_type.gamete, identities)
        if folder:
            self._store.keep_in(folder.journal())
        self._rescore(self._records)

    def __deepcopy__(self, memo: object) -> "Review":
        """Stay the same object when napari copies a layer's metadata."""
        return self

    def table(self) -> pd.DataFrame:
        """Make the table of cells, with each one's `id` and `plane`."""
        return self.stack.table()

    def summaries(self) -> list[Row]:
        """Make the rows of samples.csv."""
        frames: dict[str, list[ScoredFrame[Any]]] = {name: [] for name in self._samples}
        for frame in self.stack.frames:
            frames[frame.place.sample].append(frame)
        return [sample.summary(frames[name]) for name, sample in self._samples.items()]

    def is_video(self, plane: int) -> bool:
        """Tell whether a plane's file shows the same cells in all its frames."""
        return self._records[self.images.planes[plane][0]].is_video

    @property
    def origin(self) -> Origin:
        """The release and the weights that found the cells, which may be older than those that show them."""
        return next(iter(self._records.values())).origin

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections whose cell this segmentation does not have."""
        return [correction for file in self._files.values() for correction in file.unplaced()]

    @property
    def warnings(self) -> list[str]:
        """What the person must be told about these results, in sentences."""
        return [f"Corrections that match no cell now: {len(self.unplaced)}. They are kept."] if self.unplaced else []

    def set_label(self, cell_id: int, value: str) -> None:
        """Give a cell a class, reject it, or with an empty value leave it to the machine again."""
        found = self.stack.find(cell_id)
        if found:
            plane, row = found
            self.correct([self.stack.frames[plane].label_correction(row, value)])

    def correct(self, corrections: list[Correction]) -> None:
        """Save corrections as one step, and apply them."""
        if not corrections:
            return
        self._store.record(corrections)
        sources = {self._source_named[correction.file] for correction in corrections}
        if any(correction.reshapes for correction in corrections):
            self._rescore(sources)
        else:
            self._relabel(sources)

    def undo(self) -> None:
        """Take back the last step."""
        file = self._store.undo()
        if file in self._source_named:
            self._rescore([self._source_named[file]])

    def adopt_corrections(self, other: "Review") -> None:
        """Take in what was corrected in an earlier review of the same pictures since this one began."""
        if other.images.identities == self.images.identities:
            before = self._store.corrections
            self._store.adopt(other._store)
            if self._store.corrections != before:
                self._rescore(self._records)

    def change_settings(self, change: Change = "verdicts", **values: Any) -> None:
        """Judge the cells again by other settings, which must need no new analysis. None unsets a value."""
        self.analysis = self.analysis.with_settings(self.analysis.settings.replaced(**values))
        for name, sample in self._samples.items():
            self._samples[name] = replace(sample, analysis=self.analysis)
        for index, frames in self._frames.items():
            self._frames[index] = [replace(frame, analysis=self.analysis) for frame in frames]
        self._publish(change)

    def preview(self, **values: Any) -> None:
        """Show in the layers what other settings would do. The results, and what is saved, stay as they are."""
        self._previewed |= values
        self._publish("dragging")

    def save(self, path: str | Path, overwrite: bool = False) -> BatchResult:
        """Write a results folder, which then receives every further correction too.

        A folder that holds results for other images is refused.
        """
        folder = ResultsFolder(Path(path).absolute())
        sources = self.images.sources_for(folder.path)
        run = Run("analyze", self.analysis, sources, self.origin)
        with folder.claimed(run, planned_outputs(folder, run), overwrite or folder.holds_results_of(sources)):
            self.images.keep_array_in(folder.path)
            self._store.keep_in(folder.journal())
            self.folder = folder
            self._rescore(self._records)
            for file in self._files.values():
                file.record.write(folder.record(file.name), folder.mask(file.name), file.corrections)
            outcomes = [
                Outcome(index in self._records, self.images.errors.get(source.name, ""))
                for index, source in enumerate(sources)
            ]
            return write_outputs(folder, run, outcomes, Workers(), ignore)

    def _rescore(self, sources: Collection[int]) -> None:
        """Replay the corrections to some sources, and score their samples again."""
        for index in sources:
            self._files[index] = self._corrected_file(index)
        members: dict[str, list[int]] = {}
        for index in self._records:
            members.setdefault(self.images.sources[index].sample, []).append(index)
        for name, indices in members.items():
            if any(index in sources for index in indices):
                before = self._samples.get(name)
                sample = Sample.from_files(self.analysis, name, [self._files[index] for index in indices])
                self._samples[name] = sample
                scores_hold = before is not None and sample.scorer.same_as(before.scorer)
                for index in indices:
                    if index in sources or not scores_hold:
                        self._frames[index] = sample.score(self._files[index])
        self._publish("shapes")

    def _relabel(self, sources: Collection[int]) -> None:
        """Apply new labels to some sources, whose cells and scores stay."""
        for index in sources:
            file = self._corrected_file(index)
            self._files[index] = file
            self._frames[index] = [
                frame.with_labels(file.corrections.get(number, ())) for number, frame in enumerate(self._frames[index])
            ]
        self._publish("verdicts")

    def _corrected_file(self, index: int) -> AnalysedFile:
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
        return AnalysedFile(name, record, corrections)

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
