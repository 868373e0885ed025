"""Errors as napari notifications."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import show_error

from napari_gametes.core.errors import GametesError


@contextmanager
def notices() -> Iterator[None]:
    """Show an error that the user can put right as a message, without a traceback."""
    try:
        yield
    except GametesError as error:
        show_error(str(error))
