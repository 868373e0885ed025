"""samples.csv: one row per sample, with columns that follow from the gamete's declarations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.cells import SCORED
from napari_gametes.core.columns import SAMPLE, Column, Row, Table
from napari_gametes.core.frame import ScoredFrame
from napari_gametes.core.measures import Measure
from napari_gametes.core.tally import CLASSED, DRAWN, REVIEWED, TAGGED, Counts, Percentage, Tally, tag_percentages
from napari_gametes.learning.evaluation import wilson_interval
from napari_gametes.study.stills.duplicates import View
from napari_gametes.study.stills.sample import AnalysedFile, Grouping, Sample

SAMPLES = "samples"
_COUNTS = (
    Column("pictures", "whole", "The frames that were analysed"),
    Column("found", "whole", "The sample's rows in the table of cells", is_headline=True),
    Column("scored", "whole", "Those of them with the status `scored`", is_headline=True),
    Column("excluded", "whole", "The others", is_headline=True),
)
_DISTINCT = Column(
    "distinct_scored",
    "whole",
    "The scored cells, each counted once however many images show it. Only these are classified",
    is_headline=True,
)
_REVIEW = (
    Column(
        "classified",
        "whole",
        "The distinct cells that have a class from a model or the user. The class percentages refer to these",
    ),
    Column("reviewed", "whole", "The distinct objects that the user reviewed in any way"),
    Column("drawn", "whole", "Those that the user drew or added"),
)
_NOTE = Column("note", "text", "Why a value is missing, or what was assumed in computing it")
_MAX_LISTED_NOTES = 3


def samples_table(analysis: Analysis, percentages: Sequence[Percentage]) -> Table:
    """Declare the columns of samples.csv for one analysis."""
    excluded = [
        Column(f"excluded_{status}", "whole", f"The cells with the status `{status}`") for status in analysis.exclusions
    ]
    statistics = [
        Column(f"{column.name}_{suffix}", "number", f"The {statistic} of `{column.name}`", column.unit)
        for column in analysis.measures.columns
        for suffix, statistic in (("mean", "mean"), ("sd", "SD"))
    ]
    return Table(
        SAMPLES,
        (SAMPLE, *_COUNTS, *percentages, _DISTINCT, *_REVIEW, *analysis.summary_columns, *excluded, *statistics, _NOTE),
    )


def count_view(view: View, frames: Sequence[ScoredFrame[Any]]) -> Counts:
    """Count one view, given all the frames of its file."""
    if len(view.frames) == 1:
        return frames[view.frames[0]].counts
    return Counts.total([frames[frame].counts for frame in view.frames])


def file_notes(file: AnalysedFile) -> list[str]:
    """Return the distinct notes on how a file was read."""
    return list(dict.fromkeys(metadata.remark for metadata in file.record.metadata if metadata.remark))


@dataclass(frozen=True, eq=False)
class Summary:
    """The totals of one sample.

    Attributes
    ----------
    sample : Sample
        The sample, with its analysis and scorer.
    tally : Tally
        The totals over its views.
    reading_notes : sequence of str
        The `file_notes` of all its files.
    failed_files : int
        The number of its files that are wholly or partly missing from the tally.
    """

    sample: Sample
    tally: Tally
    reading_notes: Sequence[str] = ()
    failed_files: int = 0

    @classmethod
    def from_frames(
        cls,
        sample: Sample,
        files: Iterable[tuple[AnalysedFile, Grouping, Sequence[ScoredFrame[Any]]]],
        failed_files: int = 0,
    ) -> "Summary":
        """Summarise a sample that is in memory, given each file with its views and its scored frames."""
        tally = Tally()
        reading_notes = []
        for file, grouping, frames in files:
            reading_notes += file_notes(file)
            for view, group in grouping:
                tally.add(count_view(view, frames), group, view.content_hashes, view.continues_video)
        return cls(sample, tally, reading_notes, failed_files)

    @property
    def is_reliable(self) -> bool:
        """Whether limits may give the sample a verdict."""
        return self.sample.analysis.is_reliable(self.tally.distinct, self.sample.scorer)

    def row(self, percentages: Sequence[Percentage]) -> Row:
        """Return the sample's row of the `samples_table` with these percentages."""
        analysis = self.sample.analysis
        statuses = self.tally.statuses
        distinct = self.tally.distinct
        row: Row = {
            "sample": self.sample.name or None,
            "pictures": self.tally.pictures,
            "found": statuses.total(),
            "scored": statuses[SCORED],
            "excluded": statuses.total() - statuses[SCORED],
            "distinct_scored": distinct.scored,
            "classified": distinct.answered(CLASSED),
            "reviewed": distinct.findings[REVIEWED, True],
            "drawn": distinct.findings[DRAWN, True],
        }
        for percentage in percentages:
            row |= dict(
                zip((column.name for column in percentage.columns), self._percent_and_interval(percentage), strict=True)
            )
        for status in analysis.exclusions:
            row[f"excluded_{status}"] = statuses[status]
        for column, mean, sd in zip(analysis.measures.columns, *distinct.means_and_sds(), strict=True):
            row[f"{column.name}_mean"] = mean
            row[f"{column.name}_sd"] = sd
        row |= analysis.summarise(distinct, self.sample.scorer)
        withheld_note = analysis.withheld_percentages_note(distinct, self.sample.scorer)
        row["note"] = " ".join(filter(None, [self.sample.note, row.get("note"), withheld_note, *self._notes()]))
        return {name: row[name] for name in samples_table(analysis, percentages).names}

    def denominators(self, percentages: Sequence[Percentage]) -> dict[str, float]:
        """Return the number of cells that each percentage, mean and SD rests on, by its column."""
        distinct = self.tally.distinct
        denominators: dict[str, float] = {}
        for percentage in percentages:
            is_provisional = percentage.is_provisional and percentage.is_provisional(distinct)
            cells = 0 if is_provisional else distinct.answered(percentage.question)
            denominators |= {column.name: float(cells) for column in percentage.columns}
        for column, known in zip(self.sample.analysis.measures.columns, distinct.moments[0], strict=True):
            denominators |= {f"{column.name}_mean": known, f"{column.name}_sd": known}
        return denominators

    def _percent_and_interval(self, percentage: Percentage) -> Sequence[float]:
        assessed = self.tally.distinct.answered(percentage.question)
        is_from_user = percentage.question == TAGGED
        is_withheld = not is_from_user and self.sample.analysis.withheld_percentages_note(
            self.tally.distinct, self.sample.scorer
        )
        is_biased = percentage.is_biased and percentage.is_biased(self.tally.distinct)
        if not assessed or is_withheld or is_biased or not percentage.is_in_use:
            return np.nan, np.nan, np.nan
        hits = percentage.hits(self.tally.distinct)
        low, high = (np.nan, np.nan) if self.tally.is_video else wilson_interval(hits, assessed)
        return 100 * hits / assessed, 100 * low, 100 * high

    def _notes(self) -> list[str]:
        """Return notes on what is missing from the sample, and on its duplicates."""
        notes = []
        if self.sample.analysis.settings.region:
            notes.append("Only the cells in the region are counted.")
        distinct = self.tally.distinct
        if tag_percentages(distinct.findings) and distinct.answered(TAGGED) < distinct.counted:
            notes.append(
                f"Tag percentages refer to the {distinct.answered(TAGGED)} cells that were given a class or a tag."
            )
        if empty := self.tally.empty_pictures:
            notes.append(f"Images in which no cell was found: {empty} of {self.tally.pictures}.")
        if self.failed_files:
            notes.append(f"Incomplete: errors in {self.failed_files} of its files.")
        if self.tally.is_video:
            notes.append("Frames of a video show the same cells again, so one counts, and there is no interval.")
        elif self.tally.duplicate_views:
            notes.append(
                f"Images that repeat the cells of another image: {self.tally.duplicate_views}. Each cell counts once."
            )
        reading_notes = list(dict.fromkeys(self.reading_notes))
        notes += reading_notes[:_MAX_LISTED_NOTES]
        if len(reading_notes) > _MAX_LISTED_NOTES:
            notes.append(f"Further notes on its files: {len(reading_notes) - _MAX_LISTED_NOTES}.")
        return notes


def list_percentages(analysis: Analysis, summaries: Iterable[Summary]) -> Sequence[Percentage]:
    """Return the percentages of a table of samples. A class or tag that occurs in any sample gets a column."""
    findings = {finding for summary in summaries for finding in summary.tally.distinct.findings}
    return [*analysis.percentages(findings), *tag_percentages(findings)]


def format_percentage(percentage: Percentage, summary: Row) -> str:
    """Format a sample's percentage as ``62.0% normal (55.1 to 68.4)``, or return "" if it is unknown."""
    percent, low, high = (summary[column.name] for column in percentage.columns)
    if pd.isna(percent):
        return ""
    interval = "" if pd.isna(low) else f" ({low:.1f} to {high:.1f})"
    return f"{percent:.1f}% {percentage.title}{interval}"


def best_column(measure: Measure[Any], summary: Row) -> Column:
    """Return a measure's column in µm if the sample is calibrated, and otherwise its column in pixels."""
    is_calibrated = not pd.isna(summary[f"{measure.in_micrometres.name}_mean"])
    return measure.in_micrometres if is_calibrated else measure.in_pixels
