"""A study's folder as the Semen analysis widget fills it. Nothing in it is ever replaced or deleted."""

import filecmp
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import Self

from napari_gametes.core.errors import InputError
from napari_gametes.io.atomic import atomic, write_text
from napari_gametes.io.discovery import READABLE, folder_name, image_files
from napari_gametes.sperm.ejaculate.details import store_details
from napari_gametes.sperm.ejaculate.slides import slide_folders
from napari_gametes.sperm.settings import SLIDES
from napari_gametes.study.user_data import user_folder

_LAST_USED = "semen-study.txt"


@dataclass(frozen=True)
class Study:
    """A `folder` of ejaculates, with its own sheet and its results."""

    folder: Path

    @property
    def results(self) -> Path:
        """The folder that `assess_ejaculates` writes."""
        return self.folder / "results"

    @classmethod
    def last_used(cls) -> Self | None:
        """Return the study that was last remembered, if it is still there."""
        with suppress(OSError, UnicodeError):
            folder = Path((user_folder() / _LAST_USED).read_text("utf-8"))
            return cls(folder) if folder.is_absolute() and folder.is_dir() else None
        return None

    def remember(self) -> None:
        """Make this the study with which the widget starts."""
        write_text(user_folder() / _LAST_USED, str(self.folder))

    def add_ejaculate(self, animal: str, day: date, operator: str) -> str:
        """Make the folders and the sheet's row of a new ejaculate, and return its name."""
        folder = _unused(self.folder / folder_name(f"{day} {animal}"), suffix="")
        store_details(
            self.folder, folder.name, {"animal": animal, "date": str(day), "dilution": "1", "operator": operator}
        )
        for slide in SLIDES:
            (folder / slide).mkdir(parents=True)
        return folder.name

    def copy_into(self, name: str, slide: str, paths: Sequence[Path]) -> None:
        """Copy images, videos or folders of them into a slide. One that is there already is not copied again."""
        target = self._slide_folder(name, slide)
        for path in paths:
            if not (image_files(path) if path.is_dir() else path.suffix.lower() in READABLE):
                raise InputError(f"{path.name} is no image or video, and holds none. Nothing was added.")
            if target.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path.name} holds this slide itself. Nothing was added.")
        for path in paths:
            copy = target / path.name
            if copy.is_file() and path.is_file() and filecmp.cmp(path, copy, shallow=False):
                continue
            copy = _unused(copy, "" if path.is_dir() else path.suffix)
            for file in image_files(path) if path.is_dir() else [path]:
                with atomic(copy / file.relative_to(path)) as temporary:
                    shutil.copyfile(file, temporary)

    def new_capture_path(self, name: str, slide: str) -> Path:
        """Return a free path for a slide's next capture."""
        return _unused(self._slide_folder(name, slide) / "capture.ome.tif", ".ome.tif")

    def set_aside(self, name: str, slide: str) -> None:
        """Empty a slide, by making its folder a hidden one."""
        folder = self._slide_folder(name, slide)
        folder.rename(_unused(folder.with_name(f".cleared {slide}"), suffix=""))
        folder.mkdir()

    def _slide_folder(self, name: str, slide: str) -> Path:
        folder = slide_folders(self.folder / name).get(slide, self.folder / name / slide)
        folder.mkdir(exist_ok=True)
        return folder


def _unused(path: Path, suffix: str) -> Path:
    """Return a path, with a number before its suffix if it is taken."""
    numbered = (path.with_name(f"{path.name.removesuffix(suffix)} ({number}){suffix}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if path.exists() else path
