"""Write files atomically and delete them, retrying while another program briefly locks them."""

import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_gametes.core.errors import WriteError

_RANDOM_DIGITS = 12  # enough that two writers in one folder never pick the same name
_PARTIAL_NAME = re.compile(rf"\.[0-9a-f]{{{_RANDOM_DIGITS}}}\.partial")
_WAITS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)  # set by hand: between tries, while a virus scanner holds a file


def is_partial(path: Path) -> bool:
    """Return whether a file has the temporary name that `atomic` uses while writing."""
    return bool(_PARTIAL_NAME.fullmatch(path.name))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces the file once the ``with`` block has succeeded.

    The folder is created if necessary. If the file is locked or the disk is full, a `WriteError` is raised and any
    existing file is unchanged.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex[:_RANDOM_DIGITS]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            _retry_if_locked(lambda: temporary.replace(path))
        except BaseException:
            with suppress(OSError):  # the first error is the one to report
                _retry_if_locked(lambda: temporary.unlink(missing_ok=True))
            raise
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
    """Write UTF-8 text atomically, without translating line endings."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def delete(path: Path) -> None:
    """Delete a file if it exists. Raises a `WriteError` if it stays locked or may not be deleted."""
    try:
        _retry_if_locked(lambda: path.unlink(missing_ok=True))
    except OSError as error:
        if os.path.lexists(path):  # a name that is too long fails too, but names no file
            raise WriteError(
                f"Cannot delete {path}: {error.strerror or error}. Close it if it is open in another program, "
                "check the folder's permissions, and try again."
            ) from error


def _retry_if_locked(action: Callable[[], object]) -> None:
    """Try again while access is denied. On Windows, scanners, indexers and OneDrive briefly lock each new file."""
    for wait_s in _WAITS_S:
        try:
            action()
        except PermissionError:
            time.sleep(wait_s)
        else:
            return
    action()
