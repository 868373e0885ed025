"""samples.csv: one row a sample, whose columns follow from what the gamete declares."""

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
from napari_gametes.core.tally import CLASSED, DRAWN, REVIEWED, TAGGED, Counts, Share, Tally, tag_shares
from napari_gametes.learning.metrics import wilson_interval
from napari_gametes.study.repeats import View
from napari_gametes.study.sample import AnalysedFile, Grouping, Sample

SAMPLES = "samples"
_COUNTS = (
    Column("pictures", "whole", "The frames that were analysed"),
    Column("found", "whole", "The rows that the sample has in the table of cells", is_headline=True),
    Column("scored", "whole", "Those of them with the status `scored`", is_headline=True),
    Column("excluded", "whole", "The others", is_headline=True),
)
_DISTINCT = Column(
    "distinct_scored",
    "whole",
    "The scored cells, each once however many pictures show it. Only these can have a verdict",
    is_headline=True,
)
_REVIEW = (
    Column(
        "classified",
        "whole",
        "The distinct cells that have a class from a model or a person. The classes' shares are of these",
    ),
    Column("reviewed", "whole", "The distinct objects that a person judged in any way"),
    Column("drawn", "whole", "Those that a person drew or added"),
)
_NOTE = Column("note", "text", "Why a figure is missing, or what was assumed to give it")
_LISTED_REMARKS = 3


def samples_table(analysis: Analysis, shares: Sequence[Share]) -> Table:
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
        (SAMPLE, *_COUNTS, *shares, _DISTINCT, *_REVIEW, *analysis.summary_columns, *excluded, *statistics, _NOTE),
    )


def counts_of(view: View, frames: Sequence[ScoredFrame[Any]]) -> Counts:
    """Count one view, given all the frames of its file."""
    if len(view.frames) == 1:
        return frames[view.frames[0]].counts
    return Counts.total([frames[frame].counts for frame in view.frames])


def remarks_on(file: AnalysedFile) -> list[str]:
    """List what was done to read a file that a user should know."""
    return list(dict.fromkeys(facts.remark for facts in file.record.facts if facts.remark))


@dataclass(frozen=True, eq=False)
class Summary:
    """What one sample adds up to.

    Attributes
    ----------
    sample : Sample
        How it was scored.
    tally : Tally
        Of all its views.
    remarks : sequence of str
        From `remarks_on`, for all its files.
    failed_files : int
        Those of its files that are missing from the tally, wholly or in part.
    """

    sample: Sample
    tally: Tally
    remarks: Sequence[str] = ()
    failed_files: int = 0

    @classmethod
    def from_frames(
        cls,
        sample: Sample,
        files: Iterable[tuple[AnalysedFile, Grouping, Sequence[ScoredFrame[Any]]]],
        failed_files: int = 0,
    ) -> "Summary":
        """Sum up a sample that is held in memory: each file, with its views and its scored frames."""
        tally = Tally()
        remarks = []
        for file, grouping, frames in files:
            remarks += remarks_on(file)
            for view, group in grouping:
                tally.add(counts_of(view, frames), group, view.identities, view.continues_video)
        return cls(sample, tally, remarks, failed_files)

    def row(self, shares: Sequence[Share]) -> Row:
        """Make its row of the `samples_table` with these shares."""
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
            **analysis.summarise(distinct, self.sample.scorer),
        }
        for share in shares:
            row |= dict(zip((column.name for column in share.columns), self._percent_and_interval(share), strict=True))
        for status in analysis.exclusions:
            row[f"excluded_{status}"] = statuses[status]
        for column, mean, sd in zip(analysis.measures.columns, *distinct.means_and_sds(), strict=True):
            row[f"{column.name}_mean"] = mean
            row[f"{column.name}_sd"] = sd
        objection = analysis.objection(distinct, self.sample.scorer)
        row["note"] = " ".join(filter(None, [self.sample.note, row.get("note"), objection, *self._sentences()]))
        return {name: row[name] for name in samples_table(analysis, shares).names}

    def _percent_and_interval(self, share: Share) -> Sequence[float]:
        judged = self.tally.distinct.answered(share.question)
        is_by_a_person = share.question == TAGGED
        is_withheld = not is_by_a_person and self.sample.analysis.objection(self.tally.distinct, self.sample.scorer)
        is_biased = share.is_biased and share.is_biased(self.tally.distinct)
        if not judged or is_withheld or is_biased or not share.is_in_use:
            return np.nan, np.nan, np.nan
        hits = share.hits(self.tally.distinct)
        low, high = (np.nan, np.nan) if self.tally.is_video else wilson_interval(hits, judged)
        return 100 * hits / judged, 100 * low, 100 * high

    def _sentences(self) -> list[str]:
        """Say what is missing from the sample, and what it holds twice."""
        sentences = []
        if self.sample.analysis.settings.region:
            sentences.append("Only the cells in the region are counted.")
        distinct = self.tally.distinct
        if tag_shares(distinct.findings) and distinct.answered(TAGGED) < distinct.counted:
            sentences.append(
                f"The tags' shares are of the {distinct.answered(TAGGED)} cells that a person gave a class or a tag."
            )
        if self.failed_files:
            sentences.append(f"Incomplete: errors in {self.failed_files} of its files.")
        if self.tally.is_video:
            sentences.append("Frames of a video show the same cells again, so one counts, and there is no interval.")
        elif self.tally.repeated_views:
            sentences.append(
                f"Pictures that show the cells of another again: {self.tally.repeated_views}. Each cell counts once."
            )
        remarks = list(dict.fromkeys(self.remarks))
        sentences += remarks[:_LISTED_REMARKS]
        if len(remarks) > _LISTED_REMARKS:
            sentences.append(f"Further such remarks on its files: {len(remarks) - _LISTED_REMARKS}.")
        return sentences


def shares_of(analysis: Analysis, summaries: Iterable[Summary]) -> Sequence[Share]:
    """List the shares of a table of samples: every class or tag that occurs in one has a column in all."""
    findings = {finding for summary in summaries for finding in summary.tally.distinct.findings}
    return [*analysis.shares(findings), *tag_shares(findings)]


def share_in_words(share: Share, summary: Row) -> str:
    """Write a sample's share as ``62.0% normal (55.1 to 68.4)``; empty where it has none."""
    percent, low, high = (summary[column.name] for column in share.columns)
    if pd.isna(percent):
        return ""
    interval = "" if pd.isna(low) else f" ({low:.1f} to {high:.1f})"
    return f"{percent:.1f}% {share.title}{interval}"


def best_column(measure: Measure[Any], summary: Row) -> Column:
    """Choose a measure's column in µm where the sample has values in it, and otherwise that in pixels."""
    is_calibrated = not pd.isna(summary[f"{measure.in_micrometres.name}_mean"])
    return measure.in_micrometres if is_calibrated else measure.in_pixels
