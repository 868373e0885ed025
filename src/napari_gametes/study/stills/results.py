"""The scored cells of a review of stills. Each correction or new setting redoes only the samples that it affects."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction, FileCorrections
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.layers import Change, LayerData
from napari_gametes.core.settings import CALIBRATION
from napari_gametes.core.stack import ResultStack
from napari_gametes.core.tally import Counts, Percentage
from napari_gametes.study.groups.cell_values import CellSubsampler, CellValues, plotted_values
from napari_gametes.study.groups.sheet import Groups
from napari_gametes.study.images import ImageSet
from napari_gametes.study.qc import QcField, or_black
from napari_gametes.study.report.images import draw_field
from napari_gametes.study.stills.qc import qc_fields
from napari_gametes.study.stills.record import CellRecord
from napari_gametes.study.stills.sample import AnalysedFile, Grouping, Sample, group_duplicates
from napari_gametes.study.stills.summary import Summary, count_view, list_percentages
from napari_gametes.study.workflow import Results
from napari_gametes.vision.arrays import Bytes, Integers


class StillsResults(Results):
    """The results of either gamete's stills. `Results` describes most members.

    Attributes
    ----------
    stack : ResultStack
        The current scored frames, one for each plane. It is replaced at each change.
    """

    def __init__(self, analysis: Analysis, images: ImageSet, records: Mapping[int, CellRecord]) -> None:
        self.stack: ResultStack[Any]
        self._analysis = analysis
        self._images = images
        self._records = records
        self._files_by_sample: dict[str, list[int]] = {}
        for index in records:
            self._files_by_sample.setdefault(images.sources[index].sample, []).append(index)
        self._files: dict[int, AnalysedFile] = {}
        self._groupings: dict[int, Grouping] = {}
        self._samples: dict[str, Sample] = {}
        self._frames: dict[int, list[ScoredFrame[Any]]] = {}
        self._summaries: dict[str, Summary] = {}
        self._unplaced: dict[int, list[Correction]] = {}
        self._ids: dict[tuple[int, int], int] = {}
        self._previewed: dict[str, Any] = {}

    @property
    def unplaced(self) -> list[Correction]:
        """The corrections whose cell this segmentation does not have."""
        return [correction for own in self._unplaced.values() for correction in own]

    @property
    def percentages(self) -> Sequence[Percentage]:
        """The percentages in the `summaries`."""
        return list_percentages(self._analysis, self._current_summaries())

    def apply_corrections(self, corrections: Mapping[int, FileCorrections]) -> Change:
        """Apply some files' corrections, recomputing only the results that they can affect."""
        redrawn = []
        to_rescore = set()
        for index, own in corrections.items():
            source = self._images.sources[index]
            before = self._files.get(index)
            file = before.with_corrections(own) if before else AnalysedFile(source.name, self._records[index], own)
            self._files[index] = file
            self._unplaced[index] = file.unplaced()
            self._summaries.pop(source.sample, None)
            if before is None or file.frames is not before.frames:
                redrawn.append(index)
                to_rescore.add(source.sample)
            elif self._relabel(index):
                to_rescore.add(source.sample)
        if not self._groupings:
            for members in self._files_by_sample.values():
                groupings = group_duplicates(self._analysis, [self._files[index] for index in members])
                self._groupings |= dict(zip(members, groupings, strict=True))
        were_rescored = self._rescore(to_rescore, redrawn)
        return self._rebuild_stack("shapes" if redrawn else "scores" if were_rescored else "verdicts")

    def apply_settings(self, analysis: Analysis) -> Change:
        """Classify the cells again, and measure them again if the pixel size has changed."""
        before = self._analysis.settings
        self._analysis = analysis
        for index, frames in self._frames.items():
            self._frames[index] = [replace(frame, analysis=analysis) for frame in frames]
        is_recalibrated = any(getattr(analysis.settings, name) != getattr(before, name) for name in CALIBRATION)
        if is_recalibrated:
            self._rescore(self._files_by_sample)
        for name, sample in self._samples.items():
            self._samples[name] = replace(sample, analysis=analysis)
        self._summaries.clear()
        return self._rebuild_stack("scores" if is_recalibrated else "verdicts")

    def preview(self, **values: Any) -> Change:
        """Show the effect of other settings in the layers, without changing the results or what is saved."""
        self._previewed |= values
        return self._rebuild_stack("dragging")

    def view(self, plane: int, selected: int) -> ResultStack[Any]:
        """Return the `stack`: the layers of stills hold every plane."""
        return self.stack

    def qc_fields(self) -> Iterator[QcField]:
        """Draw each plane."""
        return qc_fields(self.stack, self._images)

    def layer_data(self) -> list[LayerData]:
        """Draw the gamete's layers."""
        return self.stack.layer_data()

    def summaries(self, groups: Callable[[], Groups]) -> list[Row]:
        """Return the rows of samples.csv."""
        percentages = self.percentages
        return [summary.row(percentages) for summary in self._current_summaries()]

    def denominators(self, groups: Callable[[], Groups]) -> list[dict[str, float]]:
        """Return the cells behind each value of the `summaries`."""
        percentages = self.percentages
        return [summary.denominators(percentages) for summary in self._current_summaries()]

    def example_image(self, side: int) -> Bytes:
        """Draw the field that has the most scored cells."""
        plane = int(np.argmax([frame.counts.scored for frame in self.stack.frames]))
        frame = self.stack.frames[plane]
        return draw_field(frame, or_black(self._images.try_read(plane), frame.place.shape)[0], side)[0]

    def distinct_counts(self) -> list[Counts]:
        """Return the counts behind each of the `summaries`."""
        return [summary.tally.distinct for summary in self._current_summaries()]

    def cell_values(self, sample: str) -> CellValues:
        """Return the measurements of a sample's distinct cells."""
        subsampler = CellSubsampler(self._analysis, len(self._files_by_sample))
        for index in self._files_by_sample[sample]:
            frames = self._frames[index]
            for view, group in self._groupings[index]:
                subsampler.add(
                    group, count_view(view, frames), plotted_values([frames[number] for number in view.frames])
                )
        return subsampler.chosen()

    def _relabel(self, index: int) -> bool:
        """Apply a file's new labels, and return whether this may change the cells that represent its sample."""
        corrections = self._files[index].cell_corrections
        before = self._frames[index]
        self._frames[index] = [frame.with_labels(corrections.get(number, ())) for number, frame in enumerate(before)]
        excluding = self._analysis.excluding_labels
        excludes_others = any(
            (np.isin(old.reviewed, excluding) != np.isin(new.reviewed, excluding)).any()
            for old, new in zip(before, self._frames[index], strict=True)
        )
        members = self._files_by_sample[self._images.sources[index].sample]
        groups = [group for member in members for _, group in self._groupings[member]]
        has_duplicates = len(set(groups)) < len(groups)  # the most reviewed duplicate is the one that counts
        return excludes_others or has_duplicates

    def _rescore(self, samples: Collection[str], redrawn: Collection[int] = ()) -> bool:
        """Choose some samples' scorers again, and score the files that need it. Return whether there were any."""
        were_rescored = False
        for name in samples:
            members = self._files_by_sample[name]
            files = [self._files[index] for index in members]
            sample = Sample.from_files(self._analysis, name, files, [self._groupings[index] for index in members])
            are_measures_valid = name in self._samples and sample.has_same_measures(self._samples[name])
            are_scores_valid = are_measures_valid and sample.scorer.same_as(self._samples[name].scorer)
            self._samples[name] = sample
            for index in members:
                if index in redrawn or not are_measures_valid:
                    self._frames[index] = sample.score(self._files[index])
                elif not are_scores_valid:
                    self._frames[index] = [frame.with_scorer(sample.scorer) for frame in self._frames[index]]
                were_rescored |= index in redrawn or not are_scores_valid
        return were_rescored

    def _current_summaries(self) -> list[Summary]:
        """Return each sample's summary, recomputing those that have changed."""
        failed_files = Counter(source.sample for source in self._images.sources if source.name in self._images.errors)
        for name, members in self._files_by_sample.items():
            if name not in self._summaries:
                files = [(self._files[index], self._groupings[index], self._frames[index]) for index in members]
                self._summaries[name] = Summary.from_frames(self._samples[name], files, failed_files[name])
        return [self._summaries[name] for name in self._files_by_sample]

    def _rebuild_stack(self, change: Change) -> Change:
        frames = [frame for index in self._records for frame in self._frames[index]]
        ids = self._number_cells(frames) if change == "shapes" else self.stack.ids
        self.stack = ResultStack(frames, ids, self._analysis.settings.model_copy(update=self._previewed))
        return change

    def _number_cells(self, frames: list[ScoredFrame[Any]]) -> list[Integers]:
        """Return the ids of each frame's cells. A cell keeps its id for the whole review."""
        if len(frames) == 1:
            return [frames[0].cells.labels]
        ids: list[Integers] = []
        for plane, frame in enumerate(frames):
            own = [self._ids.setdefault((plane, label), len(self._ids) + 1) for label in frame.cells.labels.tolist()]
            ids.append(np.array(own, np.int32))
        return ids
