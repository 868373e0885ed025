"""The user's own data folder, which keeps each picture's corrections whatever study it is in."""

from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path, PurePosixPath

from platformdirs import user_data_path

from napari_gametes.core.picture import to_grey
from napari_gametes.io.frames import Frames
from napari_gametes.study.corrections.journal import Journal, Step

_FIRST_RELEASE_NAME_LENGTH = 24  # hexadecimal digits


def user_folder() -> Path:
    """Give the folder in which the plugin keeps this user's corrections, models and library."""
    return user_data_path("napari-gametes", appauthor=False)


def new_model_path(kind: str) -> Path:
    """Name a file for a model or finder that was made in napari, so that none is lost by closing the window."""
    return user_folder() / "models" / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}.npz"


def first_release_name(frames: Frames) -> str:
    """Name a file as release 0.1.0 did: by its length and its first and last frame. It must be opened as grey."""
    digest = sha256(str(len(frames)).encode())
    for frame in sorted({0, len(frames) - 1}):
        digest.update(to_grey(frames.read(frame)).data)
    return digest.hexdigest()[:_FIRST_RELEASE_NAME_LENGTH]


class UserJournals:
    """One gamete's journals in the user's data folder: one a picture, and from release 0.1.0 one a file.

    Attributes
    ----------
    folder : Path
        Holds the journals of pictures.
    """

    def __init__(self, gamete: str) -> None:
        corrections = user_folder() / "corrections"
        self.folder = corrections / gamete
        self._of_first_release = {
            path.stem.removeprefix(f"{gamete}-"): path for path in corrections.glob(f"{gamete}-*.jsonl")
        }
        self._opened: dict[Path, Journal] = {}

    @property
    def has_first_release_journals(self) -> bool:
        """Whether it is worth working out each file's `first_release_name`."""
        return bool(self._of_first_release)

    @property
    def opened(self) -> list[Journal]:
        """The journals that have been looked at."""
        return list(self._opened.values())

    def journal(self, picture: str) -> Journal:
        """Give the journal of the picture with an identity. Its file need not exist yet."""
        return self._open(self.folder / f"{picture}.jsonl")

    def corrected_images(self) -> set[str]:
        """Give the identities of all pictures that have a journal."""
        return {path.stem for path in self.folder.glob("*.jsonl")}

    def first_release_steps(self, name: str, file: str, identities: list[str], starts_empty: bool) -> list[Step]:
        """Give what release 0.1.0 kept for a file, as steps on its pictures.

        Parameters
        ----------
        name : str
            The file's `first_release_name`.
        file : str
            Its name in the tables.
        identities : list of str
            Those of its frames.
        starts_empty : bool
            Whether its first frame has no cells. Many videos begin and end with the same blank frame,
            so the frames between are then taken for the same only in a file of the same name.

        Returns
        -------
        list of Step
        """
        if name not in self._of_first_release:
            return []
        steps = []
        for step in self._open(self._of_first_release[name]).steps:
            was_hashed = step.frame in (0, len(identities) - 1)
            has_same_name = PurePosixPath(step.file).stem == PurePosixPath(file).stem
            if step.frame < len(identities) and (was_hashed or has_same_name or not starts_empty):
                steps.append(replace(step, picture=identities[step.frame]))
        return steps

    def _open(self, path: Path) -> Journal:
        if path not in self._opened:
            self._opened[path] = Journal(path)
        return self._opened[path]
