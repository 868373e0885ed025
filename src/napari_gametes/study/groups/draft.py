"""Groups that were typed but are in no results folder yet. The user's data folder keeps them, so closing loses none."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from napari_gametes.core.analysis import Analysis
from napari_gametes.core.columns import Row
from napari_gametes.io.atomic import write_text
from napari_gametes.study.folder import ResultsFolder
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.study.groups.comparison import Comparison
from napari_gametes.study.groups.sheet import Groups, Sheet
from napari_gametes.study.images import ImageSet
from napari_gametes.study.user_data import user_folder


class GroupedReview(Protocol):
    """A review of stills or of videos, as far as its groups go. `Review` describes each member."""

    analysis: Analysis
    images: ImageSet
    folder: ResultsFolder | None
    unsaved_sheet: Sheet | None

    @property
    def sheet(self) -> Sheet:
        """What puts the samples in groups."""

    def summaries(self) -> list[Row]:
        """Give the rows of samples.csv."""

    def cell_values(self, sample: str) -> CellValues:
        """Give a sample's cells, for plots."""

    def comparison(self, groups: Groups) -> Comparison:
        """Test the groups."""


def keep_draft(review: GroupedReview, sheet: Sheet) -> None:
    """Put a sheet in force, and remember it for the review's folder. An array has none."""
    review.unsaved_sheet = sheet
    if path := _path_of(review):
        write_text(path, sheet.as_csv())


def restore_draft(review: GroupedReview) -> None:
    """Put the remembered sheet in force, unless the results folder has been written since."""
    path = _path_of(review)
    if review.unsaved_sheet is not None or path is None or not path.exists():
        return
    kept = review.folder.sheet if review.folder else None
    if kept and kept.exists() and kept.stat().st_mtime >= path.stat().st_mtime:
        return
    review.unsaved_sheet = Sheet.read(path) if path.read_text("utf-8-sig") else Sheet()


def _path_of(review: GroupedReview) -> Path | None:
    if review.folder:
        place = str(review.folder.path.resolve())
    elif review.images.held is None and review.images.sources:
        place = os.path.commonpath([source.path.resolve() for source in review.images.sources])
    else:
        return None
    return user_folder() / "sheets" / f"{sha256(os.fsencode(place)).hexdigest()}.csv"
