"""Tracked videos under review: a person's corrections and settings act at once, and nothing is tracked again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_gametes.core.columns import Row
from napari_gametes.core.corrections import Correction
from napari_gametes.core.progress import Progress, ignore
from napari_gametes.io.discovery import Source
from napari_gametes.sperm.motility.batch import content_of, corrections_to
from napari_gametes.sperm.motility.outputs import compare_motility, planned_files, sample_of_videos, write_motility
from napari_gametes.sperm.motility.result import VideoResult
from napari_gametes.sperm.motility.summary import SampleMotility
from napari_gametes.sperm.motility.timed import TimedVideo
from napari_gametes.sperm.track.stored import VideoRecord
from napari_gametes.study.claim import claimed, inherited_sheet
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.sheet import Groups, Sheet, samples_of
from napari_gametes.study.images import ImageSet
from napari_gametes.study.outputs import BatchResult, check_can_report
from napari_gametes.study.run import Run
from napari_gametes.study.saving import source_of_array
from napari_gametes.study.store import CorrectionStore
from napari_gametes.study.user_data import UserJournals

VIDEO_IS_GONE = "Its file is gone or holds another video now, so its tracks are shown alone."


class MotilityReview:
    """Every correction is saved as it is made, in the user's data folder and in any results folder.

    Parameters
    ----------
    run : Run
        What tracked the videos.
    images : ImageSet
        Their frames, with one source a video.
    records : mapping of int to VideoRecord
        Of those that could be tracked, by their place among the sources.
    folder : ResultsFolder, optional
        Where they are saved.

    Attributes
    ----------
    results : dict of int to VideoResult
        As they stand, by the same places.
    unsaved_sheet : Sheet or None
        Groups that a person has given since the last save.
    listeners : list of callable
        Each is called when the results have changed.
    """

    def __init__(
        self, run: Run, images: ImageSet, records: Mapping[int, VideoRecord], folder: ResultsFolder | None = None
    ) -> None:
        self.analysis = run.analysis
        self.images = images
        self.folder = folder
        self.results: dict[int, VideoResult] = {}
        self.unsaved_sheet: Sheet | None = None
        self.listeners: list[Callable[[], object]] = []
        self._run = run
        self._records = records
        contents = {images.sources[index].name: content_of(record.video) for index, record in records.items()}
        self._store = CorrectionStore(contents, UserJournals(run.gamete), folder.journal() if folder else None)
        self._renew()

    @property
    def sheet(self) -> Sheet:
        """What puts the samples in groups: the `unsaved_sheet`, or else that of the results folder."""
        if self.unsaved_sheet is not None:
            return self.unsaved_sheet
        return self.folder.kept_sheet() if self.folder else Sheet()

    def sample(self, name: str) -> SampleMotility:
        """Sum up a sample that has a tracked video."""
        return self._sample(name, self.sheet.applied_to(samples_of(self.images.sources)))

    def summaries(self) -> list[Row]:
        """Give the rows of samples.csv."""
        groups = self.sheet.applied_to(samples_of(self.images.sources))
        names = samples_of(result.source for result in self.results.values())
        return [self._sample(name, groups).row for name in names]

    def cell_values(self, sample: str) -> CellValues:
        """Give a sample's motile cells, for plots."""
        return self._sample(sample, Groups()).cell_values()

    def comparison(self, groups: Groups) -> Comparison:
        """Test the groups."""
        return compare_motility(groups, self.summaries())

    def warnings(self, index: int) -> list[str]:
        """Say what a person must know of the corrections and the files, while one video is on show."""
        sentences = self._store.damage()
        unplaced = self.results[index].unplaced if index in self.results else []
        if count := len(unplaced) + len(self._store.to_other_pictures()):
            sentences.append(f"Corrections that match no track now: {count}. They are kept.")
        if error := self.images.errors.get(self.images.sources[index].name):
            sentences.append(error)
        if index in self.images.replaced:
            sentences.append(VIDEO_IS_GONE)
        if not self.analysis.settings.use_corrections:
            sentences.append("A batch would leave the corrections out. They show here, and saving adds them.")
        return sentences

    def correct(self, correction: Correction) -> None:
        """Save and apply what `sperm.track.edits` made."""
        self._store.record([correction])
        self._renew()

    def undo(self) -> dict[int, Correction]:
        """Take back the last correction, and give it by the place of each video that it was in."""
        before = self.results
        self._store.undo()
        self._renew()
        return {
            index: correction
            for index, result in before.items()
            for correction in set(result.corrections) - set(self.results[index].corrections)
        }

    def refresh(self) -> None:
        """Take in what has been corrected in the same videos elsewhere, or has come with a results folder."""
        self._store.refresh()
        self._renew()

    def change_settings(self, **values: Any) -> None:
        """Measure the tracks by other values of the `MEASURING_SETTINGS`. None unsets one."""
        self.analysis = self.analysis.with_settings(self.analysis.settings.replaced(**values))
        self._renew()

    def save(self, path: str | Path, overwrite: bool = False, progress: Progress = ignore) -> BatchResult:
        """Write a results folder as a batch would, which then receives every further correction too.

        It tells no listener, so that it can run in a thread. `overwrite` is as for `Review.save`.
        """
        folder = ResultsFolder(Path(path).absolute())
        if self.folder and self.folder.path.resolve() == folder.path.resolve():
            folder = self.folder
        sources = self.images.sources
        if self.images.held:
            sources = [source_of_array(folder, sources[0], [self._records[0].video.identity])]
        run = replace(self._run, analysis=self.analysis, sources=sources)
        has_own_sheet = self.unsaved_sheet is not None or self.sheet
        run = replace(run, sheet=self.sheet if has_own_sheet else inherited_sheet(folder, run))
        check_can_report(run)
        with claimed(folder, run, planned_files(folder, run), overwrite, from_review=True):
            self.images.write_array(sources[0].path)
            for index, record in self._records.items():
                record.write(folder.sperm_tracks(sources[index].name))
            self.folder = replace(folder, known_state=folder.stored_run().state)
            self.unsaved_sheet = None
            self._store.keep_in(folder.journal())
            results = {sources[index]: self._result(index, sources[index]) for index in self._records}
            return write_motility(folder, run, results.get, self.images.errors, self._store, progress)

    def _sample(self, name: str, groups: Groups) -> SampleMotility:
        results = [result for result in self.results.values() if result.source.sample == name]
        failed = [each for each in self.images.sources if each.sample == name and each.name in self.images.errors]
        return sample_of_videos(name, results, groups, len(failed))

    def _renew(self) -> None:
        self.results = {index: self._result(index, self.images.sources[index]) for index in self._records}
        for listener in list(self.listeners):
            listener()

    def _result(self, index: int, source: Source) -> VideoResult:
        """Give a video's present results, keeping whatever has been worked out and still holds."""
        settings = self.analysis.settings
        corrections = corrections_to(source, self._store)
        last = self.results.get(index)
        if last is None or not last.timed.suits(settings):
            timed = TimedVideo(self._records[index].video, settings)
            return VideoResult(source, timed, settings, corrections)
        if (last.source, last.settings, last.corrections) == (source, settings, corrections):
            return last
        return VideoResult(source, last.timed, settings, corrections)
