"""Versioned file formats, their migrations, and functions that read and validate stored files."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from napari_gametes.core.errors import GametesError

Contents = TypeVar("Contents")
Schema = TypeVar("Schema", bound=BaseModel)

DAMAGED_FILE_ERRORS = (OSError, ValueError, KeyError)
"""The exceptions that indicate a damaged stored file: it is unreadable, or a value is invalid or missing.

Any other exception, such as a TypeError, is a bug. A reader must therefore validate the types of editable values.
"""


def read_text(path: Path) -> str:
    """Read a text file that a user saved as UTF-8, as UTF-16 with a byte-order mark, or as Windows-1252."""
    # This decoder tries the encodings in order. Those that guess from statistics garble short UTF-8 tables.
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def json_object(text: str | bytes) -> dict[str, Any]:
    """Parse JSON that must be an object, or raise a `ValueError`."""
    contents = json.loads(text)
    if not isinstance(contents, dict):
        raise ValueError("it is not a JSON object")
    return contents


def validated(schema: type[Schema], contents: object) -> Schema:
    """Check parsed JSON against a pydantic model, or raise a `ValueError` that names the first wrong entry."""
    try:
        return schema.model_validate(contents)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


@dataclass(frozen=True)
class Format(Generic[Contents]):
    """One kind of stored file. Its version rises only when a migration is added, so every old file stays readable.

    A migration changes the contents in memory. The file itself is unchanged until the user saves.

    Attributes
    ----------
    name : str
        The format's name in messages.
    error : type
        The error for a file that cannot be read.
    migrations : tuple of callable
        The first takes the contents of version 1 to version 2, the second those of 2 to 3, and so on.
    """

    name: str
    error: type[GametesError]
    migrations: tuple[Callable[[Contents], Contents], ...] = ()

    @property
    def version(self) -> int:
        """The version that this release writes."""
        return len(self.migrations) + 1

    def migrate(self, contents: Contents, stored_version: object, path: str | Path) -> Contents:
        """Return the contents of the file at `path`, migrated to the current version.

        Raises the format's `error` if the file is from a newer release, or its version is invalid.
        """
        if not str(stored_version).isdecimal() or int(str(stored_version)) < 1:
            raise self.error(f"{path} is damaged: {stored_version!r} is no {self.name} format.")
        version = int(str(stored_version))
        if version > self.version:
            raise self.error(
                f"{path} has the newer {self.name} format {version}; this release reads up to {self.version}. "
                "Update napari-gametes."
            )
        for migration in self.migrations[version - 1 :]:
            contents = migration(contents)
        return contents
