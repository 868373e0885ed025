"""The workflow for stills: find the cells in each image, and score them sample by sample."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from napari_gametes.core.analysis import Masks, no_masks
from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import Row, Rows, Table, concatenate_rows
from napari_gametes.core.corrections import Correction, FileCorrections
from napari_gametes.core.errors import InputError
from napari_gametes.core.layers import ResultLayer
from napari_gametes.core.picture import Picture
from napari_gametes.core.progress import Progress
from napari_gametes.core.tally import CLASSED, Counts, Percentage, Tally
from napari_gametes.io.discovery import Source
from napari_gametes.io.frames import Frames
from napari_gametes.io.masks import mask_writer
from napari_gametes.study.frame_metadata import FrameMetadata, provisional_hash
from napari_gametes.study.groups.cell_values import CellSubsampler, CellValues, plotted_values
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.names import quote_names
from napari_gametes.study.groups.sheet import Groups
from napari_gametes.study.images import ImageSet
from napari_gametes.study.report.images import ReportImageChooser, ReportImages
from napari_gametes.study.report.sample_pages import SamplePageData, limit_titles, sample_pages
from napari_gametes.study.results.folder import ResultsFolder
from napari_gametes.study.results.run import Command, Stamp
from napari_gametes.study.stills import extract
from napari_gametes.study.stills.duplicates import DuplicateGroups, View, views_of
from napari_gametes.study.stills.record import (
    RECORD_SUFFIX,
    CellRecord,
    inherit_content_hashes,
    verify_record,
    with_former_hashes,
)
from napari_gametes.study.stills.results import StillsResults
from napari_gametes.study.stills.sample import Sample, StoredCells
from napari_gametes.study.stills.summary import (
    Summary,
    count_view,
    file_notes,
    format_percentage,
    list_percentages,
    samples_table,
)
from napari_gametes.study.workflow import AddRows, OpenFile, SampleInputs, SizeHints, StoredFile, StudySummary, Workflow
from napari_gametes.vision.arrays import Array, Floats

_FILES_PER_GALLERY_UPDATE = 64  # choosing the report's cells is slow for each call


class StillsWorkflow(Workflow[CellRecord]):
    """Everything that differs between the gametes is in the `analysis`. `Workflow` describes each member."""

    command: ClassVar[Command] = "analyze"
    record_suffix = RECORD_SUFFIX
    files_per_process = 20

    @property
    def tables(self) -> tuple[Table, ...]:
        """The table of cells, and any of their parts."""
        return (self.analysis.cell_table, *self.analysis.part_tables)

    @property
    def layers(self) -> tuple[ResultLayer, ...]:
        """The gamete's layers."""
        return self.analysis.layers

    def extract(self, source: Source, frames: Frames, progress: Progress, masks: Masks = no_masks) -> CellRecord:
        """Find the cells in every frame, or take them from the `masks`."""

        def report_and_mask(frame: int) -> Array | None:
            progress(frame, len(frames), "Analysing")
            return masks(frame)

        return extract.extract_frames(self.analysis, frames, report_and_mask)

    def extract_with_masks(
        self, images: ImageSet, masks: Any, are_drawn: bool = False
    ) -> Callable[[Source, Frames, Progress], CellRecord]:
        """Return an `extract` that takes the cells of some images from their ([planes,] height, width) label images.

        Masks that `are_drawn` as shapes are refused if one lies around several cells, and so was meant as a region.
        """
        if tuple(masks.shape) != images.layer_shape:
            raise InputError(
                f"The mask layer has shape {tuple(masks.shape)}, which is not the image's. Choose a mask of this image."
            )

        def mask_of(plane: int) -> Array:
            return np.asarray(masks if len(images.planes) == 1 else masks[plane])

        for plane in range(len(images.planes)) if are_drawn else ():
            if (mask := mask_of(plane)).any():
                (cells,) = self.analysis.extract(images.picture(plane))
                centres = cells.centres[cells.status == SCORED].round().astype(int)
                max_cells = np.bincount(mask[centres[:, 0], centres[:, 1]], minlength=2)[1:].max()
                if max_cells > 1:
                    raise InputError(
                        f"One of the shapes holds {max_cells} cells. Under Masks, each shape is one cell's outline. "
                        "To analyse a part of the image, choose its layer under Region."
                    )
        first_planes = dict(zip(images.sources, accumulate([0, *images.counts]), strict=False))
        return lambda source, frames, progress: self.extract(
            source, frames, progress, lambda frame: mask_of(first_planes[source] + frame)
        )

    def size_hints(self, files: Sequence[Sequence[FrameMetadata]]) -> list[SizeHints]:
        """List the frames that have too few cells to estimate their size."""
        return extract.size_hints(self.analysis, files)

    def extract_again(self, record: CellRecord, hints: SizeHints, frames: Frames) -> None:
        """Search those frames at the sizes of the sample's other cells."""
        extract.extract_again(self.analysis, record, hints, frames.picture)

    def add_drawn_cells(self, record: CellRecord, corrections: FileCorrections, open_file: OpenFile) -> None:
        """Measure each drawn outline in its frame."""
        extract.measure_drawn(self.analysis, record, corrections, partial(_read_frame, open_file))

    def fill_unread_frames(self, records: dict[int, CellRecord], images: ImageSet) -> None:
        """Add an empty frame for each unreadable image, so that the results have the same planes as the images."""
        example = next(iter(records.values()))
        for index, (source, count) in enumerate(zip(images.sources, images.counts, strict=True)):
            if not count:
                continue
            unread = CellRecord(
                frames=[], metadata=[], origin=example.origin, problem=images.errors.get(source.name, "")
            )
            record = records.setdefault(index, unread)
            if len(record.frames) > count:
                raise InputError(f"{source.name} has changed since it was opened. Open it again.")
            for frame in range(len(record.frames), count):
                record.frames.append(example.frames[0][:0])
                record.metadata.append(
                    FrameMetadata(provisional_hash(f"{source.name} unread", frame), images.shape, frame)
                )
                record.stamp = ()  # so that a batch tries the file again

    def read_record(self, folder: ResultsFolder, file: str) -> CellRecord:
        """Read one input's cells."""
        return CellRecord.read(self.record_path(folder, file), self.analysis.cells_type, file)

    def mask_paths(self, folder: ResultsFolder, file: str) -> list[Path]:
        """List the mask of the cells, and for some analyses that of their parts."""
        return [folder.mask(file), folder.parts(file)] if self.analysis.draws_parts else [folder.mask(file)]

    def other_paths(self, folder: ResultsFolder, sample: str) -> list[Path]:
        """List the file of a sample's own reference, if there is no model."""
        return [] if self.analysis.model else [folder.reference(sample)]

    def write_masks(self, paths: Sequence[Path], record: CellRecord, corrections: FileCorrections) -> None:
        """Write each page with the pixel size that applies to it."""
        corrected = record.corrected_frames(corrections)
        highest_label = max(cells.labels.max(initial=0) for cells in corrected)
        dtype = np.uint16 if highest_label <= np.iinfo(np.uint16).max else np.int32
        with ExitStack() as files:
            write_mask, *write_parts = (files.enter_context(mask_writer(path)) for path in paths)
            for cells, metadata in zip(corrected, record.metadata, strict=True):
                calibration = self.settings.effective_pixel_size(metadata.pixel_size), metadata.pixel_aspect
                write_mask(cells.mask(metadata.shape, dtype=dtype), *calibration)
                for write in write_parts:
                    for page in self.analysis.draw_part_masks(cells, metadata.shape, dtype):
                        write(page, *calibration)

    def verify_frames(self, record: CellRecord, frames: Frames, stamp: Stamp, is_quick: bool) -> CellRecord | None:
        """Compare every frame."""
        return verify_record(self.analysis, record, frames, stamp)

    def inherit_hashes(self, record: CellRecord, earlier: CellRecord, open_file: OpenFile) -> None:
        """Recognise a frame whose hash has changed by its stored cells."""
        if earlier.content_hashes == record.content_hashes:
            record.metadata = list(map(with_former_hashes, record.metadata, earlier.metadata))
            return
        with suppress(InputError), open_file() as frames:  # without its pixels, nothing shows that a frame is the same
            inherit_content_hashes(self.analysis, record, earlier, frames.picture)

    def prepare_sample(self, name: str, files: Sequence[StoredFile]) -> Sample:
        """Choose the sample's scorer, and store its own reference if it has one."""
        sample = Sample.from_files(self.analysis, name, [StoredCells(file, self.analysis.cells_type) for file in files])
        self.analysis.save_reference(sample.scorer, files[0].folder.reference(name), name)
        return sample

    def evaluate(self, file: StoredFile, prepared: Sample, add_rows: AddRows) -> "_ScoredFile":
        """Score one file's cells."""
        loaded = StoredCells(file, self.analysis.cells_type).load()
        frames = prepared.score(loaded)
        views = [
            (view, count_view(view, frames), plotted_values([frames[number] for number in view.frames]))
            for view in views_of(self.analysis, loaded.name, loaded.record)
        ]
        rows = {table: concatenate_rows(frame.tables[table.name] for frame in frames) for table in self.tables}
        scored = _ScoredFile(rows[self.analysis.cell_table], views, file_notes(loaded), loaded.unplaced())
        for table, own in rows.items():
            add_rows(table, own)
        return scored

    def start_totals(self, sample: SampleInputs) -> "_SampleTotals":
        """Return empty totals of a sample's distinct cells."""
        return _SampleTotals(sample)

    def summarise(self, summaries: Sequence["_ScoredSample"], groups: Groups) -> StudySummary:
        """Combine the samples. Each gets a percentage for every class or tag that occurs in any of them."""
        analysis = self.analysis
        percentages = list_percentages(analysis, (each.summary for each in summaries))
        unreliable = [each.summary.sample.name for each in summaries if not each.summary.is_reliable]
        compared = [name for name in unreliable if len(groups.names) > 1 and name not in groups.ungrouped]
        return StudySummary(
            table=samples_table(analysis, percentages),
            samples=[each.page_data(percentages) for each in summaries],
            pages=lambda table, samples: sample_pages(analysis, table, percentages, samples),
            percentages=percentages,
            unreliable=unreliable,
            notes=[f"Compared, though their counts are unreliable: {quote_names(compared)}."] if compared else [],
        )

    def limit_titles(self) -> dict[str, str]:
        """List the counts, the percentages of the known classes and findings, and the measures."""
        classes = [
            (CLASSED, name) for name in self.settings.classes if name not in ("", *self.analysis.excluding_labels)
        ]
        return limit_titles(self.analysis, self.analysis.percentages(classes))

    def compare(self, groups: Groups, rows: Sequence[Row], percentages: Sequence[Percentage]) -> Comparison:
        """Test each percentage and each measure."""
        return Comparison(groups, rows, self.analysis.measures, percentages)

    @staticmethod
    def headline(row: Row, percentages: Sequence[Percentage]) -> list[str]:
        """Return a sample's counts and percentages as short phrases."""
        distinct = f" ({row['distinct_scored']} distinct)" if row["distinct_scored"] != row["scored"] else ""
        counts = [f"{row['scored']} scored{distinct}", f"{row['excluded']} excluded"]
        return counts + [format_percentage(percentage, row) for percentage in percentages if percentage.is_listed]

    def results(self, images: ImageSet, records: Mapping[int, CellRecord]) -> StillsResults:
        """Create the in-memory results of a review."""
        return StillsResults(self.analysis, images, records)


def _read_frame(open_file: OpenFile, frame: int) -> Picture:
    with open_file() as frames:
        return frames.picture(frame)


@dataclass(frozen=True)
class _ScoredFile:
    """A worker's result for one file: its `rows` of cells, and each view with its counts and plotted values."""

    rows: Rows
    views: list[tuple[View, Counts, Floats]]
    notes: list[str]
    unplaced: list[Correction]


@dataclass(frozen=True)
class _ScoredSample:
    """The data that is kept for a sample after its rows are written."""

    summary: Summary
    cells: CellValues
    images: ReportImages

    def page_data(self, percentages: Sequence[Percentage]) -> SamplePageData:
        """Return the sample's row of samples.csv, with the other data for its report page."""
        distinct = self.summary.tally.distinct
        counts = {
            percentage.columns[0].name: (percentage.hits(distinct), distinct.answered(percentage.question))
            for percentage in percentages
        }
        row, denominators = self.summary.row(percentages), self.summary.denominators(percentages)
        return SamplePageData(self.summary.sample.name, row, counts, denominators, self.cells, self.images)


class _SampleTotals:
    """Counts each of a sample's cells once, and chooses those that its report page shows."""

    def __init__(self, inputs: SampleInputs) -> None:
        self._sample: Sample = inputs.prepared
        analysis = self._sample.analysis
        self._tally = Tally()
        self._duplicates = DuplicateGroups(analysis)
        self._notes: list[str] = []
        self._cells = CellSubsampler(analysis, inputs.sample_count)
        files = [StoredCells(file, analysis.cells_type) for file in inputs.files]
        self._image_chooser = ReportImageChooser(self._sample, files) if inputs.is_illustrated else None
        self._waiting_rows: list[Any] = []

    def add(self, result: _ScoredFile) -> None:
        for view, counts, values in result.views:
            group = self._duplicates.group_of(view)
            self._tally.add(counts, group, view.content_hashes, view.continues_video)
            self._cells.add(group, counts, values)
        self._notes += result.notes
        if self._image_chooser:
            if len(self._waiting_rows) == _FILES_PER_GALLERY_UPDATE:
                self._image_chooser.add(concatenate_rows(self._waiting_rows))
                self._waiting_rows.clear()
            self._waiting_rows.append(result.rows)

    def finish(self, failed_files: int) -> _ScoredSample:
        if self._image_chooser:
            self._image_chooser.add(concatenate_rows(self._waiting_rows))
        summary = Summary(self._sample, self._tally, self._notes, failed_files)
        return _ScoredSample(
            summary, self._cells.chosen(), self._image_chooser.draw() if self._image_chooser else ReportImages()
        )
