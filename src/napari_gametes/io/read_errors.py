"""Tell a damaged image file from a bug in the code that reads it."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb

from napari_gametes.core.errors import GametesError, InputError, InternalError
from napari_gametes.io.discovery import printable

_DECODERS = {"PIL", "av", "imagecodecs", "liffile", "nd2", "pylibCZIrw", "tifffile"}
_HELPERS = {*sys.stdlib_module_names, "numpy"}  # an exception in these counts as their caller's
_CANNOT_OPEN = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG)  # no fault of the content
_PROGRAMMING_ERRORS = (TypeError, AttributeError, NameError, ImportError, Warning)


def damaged(path: Path, cause: str) -> InputError:
    """Make the error for a file whose content cannot be decoded."""
    return InputError(f"{path.name} is truncated, damaged or not the format that its name says: {cause}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any exception into an `InputError` that names the file, or into an `InternalError`.

    Decoders reject a broken file with many kinds of exception, so it is the origin that counts:
    an exception raised in a decoding library is about the file, and one raised anywhere else is a bug.
    """
    try:
        yield
    except Exception as error:
        explained = error if isinstance(error, GametesError) else _explained(error, path)
        explained.args = (printable(str(explained)),)
        if explained is error:
            raise
        raise explained from error


def _explained(error: Exception, path: Path) -> GametesError:
    if isinstance(error, MemoryError):
        return InputError(f"There was not enough memory to read {path.name}.")
    calls = _calls_in_decoder(error)
    if isinstance(error, OSError) and (error.errno in _CANNOT_OPEN or not calls):
        return InputError(f"Cannot open {path.name}: {error.strerror or error}.")
    cause = str(error).replace(str(path), path.name) or type(error).__name__
    if calls and not isinstance(error, _PROGRAMMING_ERRORS):
        return damaged(path, cause)
    if calls > 1:  # the decoder accepted our arguments, and then failed on the content or on a bug of its own
        return InputError(
            f"The decoder failed on {path.name} ({type(error).__name__}: {cause}). "
            "If other programs can open the file, this is an internal error; please report it to the developers."
        )
    return InternalError.from_exception(error)


def _calls_in_decoder(error: Exception) -> int:
    """Count how many calls deep in a decoding library an exception was raised. It is 0 if it was raised elsewhere."""
    calls = 0
    for frame, _ in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", frame.f_code.co_name)  # Cython puts it in the function's name
        package = module.partition(".")[0]
        if package not in _HELPERS:
            calls = calls + 1 if package in _DECODERS else 0
    return calls
