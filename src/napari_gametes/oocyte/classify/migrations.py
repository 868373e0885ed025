"""Support for the sample libraries of earlier releases. `learning.migrations` covers their model files."""

from pathlib import Path

from napari_gametes.study.user_data import user_folder


def first_release_library() -> Path | None:
    """Return the default library that release 0.1.0 left in the user's folder, from before protocols, if it exists."""
    folder = user_folder() / "polar-body-library"
    return folder if folder.is_dir() else None
