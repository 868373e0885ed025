"""Write a file whole or not at all."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_gametes.core.errors import WriteError

_RANDOM_DIGITS = 12  # enough that two writers in one folder never pick the same name
_PARTIAL_NAME = re.compile(rf"\.[0-9a-f]{{{_RANDOM_DIGITS}}}\.partial")


def is_partial(path: Path) -> bool:
    """Tell whether a file has the temporary name that `atomic` gives it until it is whole."""
    return bool(_PARTIAL_NAME.fullmatch(path.name))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Write under a temporary name, and replace the file once the ``with`` block has succeeded.

    Parameters
    ----------
    path : Path
        The file. Its folder is made if need be.

    Yields
    ------
    Path
        Where to write.

    Raises
    ------
    WriteError
        If the file is locked or the disk is full. An older file stays as it was.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex[:_RANDOM_DIGITS]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except PermissionError as error:
        raise WriteError(
            f"Cannot write {path}. Close it if it is open in Excel or another program, check the folder's permissions, "
            "and try again. Nothing was lost."
        ) from error
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Put that right and try again. Nothing was lost."
        ) from error


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all, with its line ends as they are."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
