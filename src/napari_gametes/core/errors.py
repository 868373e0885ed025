"""Exceptions whose messages are written for the user."""

from pathlib import Path
from traceback import walk_tb
from typing import Self


class GametesError(Exception):
    """The base class of errors that the user can fix. The message says how."""


class InputError(GametesError, ValueError):
    """An image, a folder or a table cannot be used."""


class SettingsError(GametesError, ValueError):
    """A setting is unknown or out of range."""


class ModelError(GametesError, ValueError):
    """A model cannot be read or trained."""


class ProtocolError(GametesError, ValueError):
    """A protocol is unknown, cannot be read, or cannot have that name."""


class ResultsError(GametesError):
    """A results folder cannot be read, or this run may not change it."""


class OtherResultsError(ResultsError):
    """A folder holds other or newer results, which are replaced only if the user says so."""


class WriteError(GametesError):
    """A file is locked or the disk is full."""


class ClusterError(GametesError):
    """A cluster is no longer reachable, or has no workers."""


class CameraError(GametesError):
    """A camera cannot be started, or has stopped."""


class InternalError(GametesError):
    """A bug in this package, or an incompatible library version. The input is not at fault."""

    @classmethod
    def from_exception(cls, error: Exception) -> Self:
        """Describe an unexpected exception, with the last line of this package that ran."""
        location = ""
        for frame, line in walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("napari_gametes."):
                location = f", in {Path(frame.f_code.co_filename).name} at line {line}"
        return cls(
            f"Internal error in napari-gametes ({type(error).__name__}: {str(error).strip()}{location}). "
            "Please report it to the developers."
        )


FILE_ERRORS = (InputError, InternalError)
"""The errors that fail a single file of a batch, which continues with the next file."""
