"""Groups that were typed but are in no results folder yet. The user's data folder keeps them, so closing loses none."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from napari_gametes.io.atomic import write_text
from napari_gametes.study.groups.sheet import Sheet
from napari_gametes.study.review import Review
from napari_gametes.study.user_data import user_folder


def keep_draft(review: Review[Any], sheet: Sheet) -> None:
    """Put a sheet in force, and remember it for the review's folder. An array has none."""
    review.unsaved_sheet = sheet
    if path := _path_of(review):
        write_text(path, sheet.as_csv())


def restore_draft(review: Review[Any]) -> None:
    """Put the remembered sheet in force, unless the results folder has been written since."""
    path = _path_of(review)
    if review.unsaved_sheet is not None or path is None or not path.exists():
        return
    kept = review.folder.sheet if review.folder else None
    if kept and kept.exists() and kept.stat().st_mtime >= path.stat().st_mtime:
        return
    review.unsaved_sheet = Sheet.read(path) if path.read_text("utf-8-sig") else Sheet()


def _path_of(review: Review[Any]) -> Path | None:
    if review.folder:
        place = str(review.folder.path.resolve())
    elif review.images.held is None and review.images.sources:
        place = os.path.commonpath([source.path.resolve() for source in review.images.sources])
    else:
        return None
    return user_folder() / "sheets" / f"{sha256(os.fsencode(place)).hexdigest()}.csv"
