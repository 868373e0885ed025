"""Write a file whole or not at all."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_gametes.core.errors import WriteError

_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{12}\.partial")


def is_partial(path: Path) -> bool:
    """Whether a file has the temporary name that `atomic` gives it until it is whole."""
    return bool(_PARTIAL_NAME.fullmatch(path.name))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` once the block has succeeded."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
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
    with atomic(path) as temporary:
        temporary.write_text(text, "utf-8", newline="")
