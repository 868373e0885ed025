"""The user's data folder, which keeps each image's corrections independently of any study."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from platformdirs import user_data_path

from napari_gametes.study.corrections.journal import Journal, Step
from napari_gametes.study.migrations import first_release_step_applies


def user_folder() -> Path:
    """Return the folder that holds this user's corrections, models and library."""
    return user_data_path("napari-gametes", appauthor=False)


def new_model_path(kind: str) -> Path:
    """Return a new path for a model or finder trained in napari, so that closing the window does not lose it."""
    return user_folder() / "models" / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}.npz"


class UserJournals:
    """One gamete's journals in the user's data folder. `folder` has one for each image.

    Release 0.1.0 kept one journal for each file, in the parent folder.
    """

    def __init__(self, gamete: str) -> None:
        corrections = user_folder() / "corrections"
        self.folder = corrections / gamete
        self._first_release_paths = {
            path.stem.removeprefix(f"{gamete}-"): path for path in corrections.glob(f"{gamete}-*.jsonl")
        }
        self._opened: dict[Path, Journal] = {}

    @property
    def has_first_release_journals(self) -> bool:
        """Whether any journal is from release 0.1.0. If not, no file's `first_release_name` is needed."""
        return bool(self._first_release_paths)

    @property
    def opened(self) -> list[Journal]:
        """The journals that have been opened so far."""
        return list(self._opened.values())

    def journal(self, content_hash: str) -> Journal:
        """Return the journal of an image. Its file need not exist yet."""
        return self._open(self.folder / f"{content_hash}.jsonl")

    def corrected_images(self) -> set[str]:
        """Return the content hashes of all images that have a journal."""
        return {path.stem for path in self.folder.glob("*.jsonl")}

    def first_release_steps(self, name: str, file: str, hashes: list[str], starts_empty: bool) -> list[Step]:
        """Return the steps that release 0.1.0 stored under a `first_release_name`, for frames with these `hashes`."""
        if name not in self._first_release_paths:
            return []
        return [
            replace(step, content_hash=hashes[step.frame])
            for step in self._open(self._first_release_paths[name]).steps
            if first_release_step_applies(step.file, step.frame, file, len(hashes), starts_empty)
        ]

    def _open(self, path: Path) -> Journal:
        if path not in self._opened:
            self._opened[path] = Journal(path)
        return self._opened[path]
