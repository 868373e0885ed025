"""Where a review's corrections are kept: by picture in the user's own data folder, and in its results folder."""

from datetime import datetime
from pathlib import Path

from platformdirs import user_data_path

from napari_gametes.core.corrections import Correction
from napari_gametes.results.journal import Journal


def user_folder() -> Path:
    return user_data_path("napari-gametes", appauthor=False)


def new_model_path(gamete: str) -> Path:
    """Every model trained in napari is kept, so that none is lost by closing the window."""
    return user_folder() / "models" / f"{gamete}-{datetime.now():%Y%m%d-%H%M%S}.npz"


class CorrectionStore:
    """One journal for each source, found again by the source's content, whatever it is called or opened with.

    With a results folder, each step also goes to that folder's journal, which batch runs read.
    """

    def __init__(self, gamete: str, identities: dict[str, str]) -> None:
        self._folder: Journal | None = None
        self._own = {
            name: Journal(user_folder() / "corrections" / f"{gamete}-{identity}.jsonl")
            for name, identity in identities.items()
        }
        self._merged = Journal(None)
        for name, journal in self._own.items():
            self._merged.adopt(journal.entries(renamed=name))

    def of_file(self, file: str) -> dict[int, list[Correction]]:
        return self._merged.of_file(file)

    @property
    def corrections(self) -> list[Correction]:
        return self._merged.corrections

    def keep_in(self, folder: Journal) -> None:
        """Merge with a results folder's journal, and write there too from now on."""
        folder.adopt(self._merged.entries())
        self._merged.adopt(folder.entries())
        self._folder = folder
        for name, journal in self._own.items():
            journal.adopt(self._merged.entries(of_file=name))

    def adopt(self, other: "CorrectionStore") -> None:
        self._merged.adopt([entry for entry in other._merged.entries() if entry["file"] in self._own])

    def record(self, corrections: list[Correction]) -> None:
        for file in dict.fromkeys(correction.file for correction in corrections):
            self._save(self._merged.step_for([each for each in corrections if each.file == file]))

    def undo(self) -> str | None:
        """Take back the last step. Returns the file that it was about."""
        if entry := self._merged.undoing_step():
            self._save(entry)
            return str(entry["file"])
        return None

    def _save(self, entry: dict[str, object]) -> None:
        for journal in (self._folder, self._own.get(str(entry["file"])), self._merged):
            if journal:
                journal.adopt([entry])
