"""Where a review's corrections are kept: by picture in the user's own data folder, and in its results folder."""

from datetime import datetime
from pathlib import Path

from platformdirs import user_data_path

from napari_gametes.core.corrections import Correction
from napari_gametes.study.journal import Journal, Step


def user_folder() -> Path:
    """Give the folder in which the plugin keeps this user's corrections, models and library."""
    return user_data_path("napari-gametes", appauthor=False)


def new_model_path(gamete: str) -> Path:
    """Name a file for a model that was trained in napari, so that none is lost by closing the window."""
    return user_folder() / "models" / f"{gamete}-{datetime.now():%Y%m%d-%H%M%S}.npz"


class CorrectionStore:
    """One journal for each file, found again by the file's content, whatever it is called or opened with.

    With a results folder, each step also goes to that folder's journal, which batch runs read.

    Parameters
    ----------
    gamete : str
        Whose corrections these are.
    identities : dict of str to str
        For each file's name, the name of its content.
    """

    def __init__(self, gamete: str, identities: dict[str, str]) -> None:
        self._in_folder: Journal | None = None
        self._by_picture = {
            name: Journal(user_folder() / "corrections" / f"{gamete}-{identity}.jsonl")
            for name, identity in identities.items()
        }
        self._merged = Journal(None)
        for name, journal in self._by_picture.items():
            self._merged.adopt(journal.steps(renamed=name))

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        """Give the corrections to each frame of a file, oldest first."""
        return self._merged.of_file(file)

    @property
    def corrections(self) -> list[Correction]:
        """All that were not undone."""
        return self._merged.corrections

    def keep_in(self, journal: Journal) -> None:
        """Merge with a results folder's journal, and write there too from now on."""
        journal.adopt(self._merged.steps())
        self._merged.adopt(journal.steps())
        self._in_folder = journal
        for name, own in self._by_picture.items():
            own.adopt(self._merged.steps(of_file=name))

    def adopt(self, other: "CorrectionStore") -> None:
        """Take in another store's steps on the same files."""
        self._merged.adopt([step for step in other._merged.steps() if step["file"] in self._by_picture])

    def record(self, corrections: list[Correction]) -> None:
        """Save corrections, as one step a file."""
        for file in dict.fromkeys(correction.file for correction in corrections):
            self._save(self._merged.step_for([correction for correction in corrections if correction.file == file]))

    def undo(self) -> str | None:
        """Take back the last step, and give the file that it was about."""
        step = self._merged.undoing_step()
        if step is None:
            return None
        self._save(step)
        return step["file"]

    def _save(self, step: Step) -> None:
        for journal in (self._in_folder, self._by_picture.get(step["file"]), self._merged):
            if journal:
                journal.adopt([step])
