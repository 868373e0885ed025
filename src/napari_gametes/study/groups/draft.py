"""Drafts of sample sheets that are not in a results folder yet. They are kept in the user's data folder."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from napari_gametes.io.atomic import write_text
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.review import Review
from napari_gametes.study.user_data import user_folder


def save_draft(review: Review[Any], sheet: Sheet) -> None:
    """Apply a sheet to a review, and store it as a draft. A review of an unsaved array has no draft."""
    review.unsaved_sheet = sheet
    if path := _draft_path(review):
        write_text(path, sheet.as_csv())


def restore_draft(review: Review[Any]) -> None:
    """Apply the stored draft to a review, unless the results folder has a newer sheet."""
    path = _draft_path(review)
    if review.unsaved_sheet is not None or path is None or not path.exists():
        return
    saved = review.folder.sheet if review.folder else None
    if saved and saved.exists() and saved.stat().st_mtime >= path.stat().st_mtime:
        return
    review.unsaved_sheet = Sheet.read(path) if path.read_text("utf-8-sig") else Sheet()


def _draft_path(review: Review[Any]) -> Path | None:
    if review.folder:
        location = str(review.folder.path.resolve())
    elif review.images.array_frames is None and review.images.sources:
        paths = [source.path.resolve() for source in review.images.sources]
        location = os.path.commonpath([path for path in paths if path.drive == paths[0].drive])
    else:
        return None
    return user_folder() / "sheets" / f"{sha256(os.fsencode(location)).hexdigest()}.csv"
