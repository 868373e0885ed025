"""Distinguish a damaged image file from a bug in the code that reads it."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb

from napari_gametes.core.errors import GametesError, InputError, InternalError
from napari_gametes.io.discovery import printable

_DECODERS = {"PIL", "av", "imagecodecs", "liffile", "nd2", "pylibCZIrw", "tifffile"}
_UTILITY_PACKAGES = {*sys.stdlib_module_names, "numpy"}  # an exception in these is attributed to their caller
_CANNOT_OPEN = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG)  # unrelated to the content
_PROGRAMMING_ERRORS = (TypeError, AttributeError, NameError, ImportError, Warning)


def damaged_file_error(path: Path, cause: str) -> InputError:
    """Return the error for a file whose content cannot be decoded."""
    return InputError(f"{path.name} is truncated, damaged or not the format that its name says: {cause}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Convert any exception into an `InputError` that names the file, or into an `InternalError`.

    Decoders raise many exception types for a broken file, so the origin decides:
    an exception raised in a decoding library is blamed on the file, and any other is a bug.
    """
    try:
        yield
    except Exception as error:
        translated = error if isinstance(error, GametesError) else _classify_error(error, path)
        translated.args = (printable(str(translated)),)
        if translated is error:
            raise
        raise translated from error


def _classify_error(error: Exception, path: Path) -> GametesError:
    if isinstance(error, MemoryError):
        return InputError(f"There was not enough memory to read {path.name}.")
    depth = _depth_in_decoder(error)
    if isinstance(error, OSError) and (error.errno in _CANNOT_OPEN or not depth):
        return InputError(f"Cannot open {path.name}: {error.strerror or error}.")
    cause = str(error).replace(str(path), path.name) or type(error).__name__
    if depth and not isinstance(error, _PROGRAMMING_ERRORS):
        return damaged_file_error(path, cause)
    if depth > 1:  # the decoder accepted our arguments, and then failed on the content or on a bug of its own
        return InputError(
            f"The decoder failed on {path.name} ({type(error).__name__}: {cause}). "
            "If other programs can open the file, this is an internal error; please report it to the developers."
        )
    return InternalError.from_exception(error)


def _depth_in_decoder(error: Exception) -> int:
    """Return how many calls deep in a decoding library an exception was raised, or 0 if it was raised elsewhere."""
    depth = 0
    for frame, _ in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", frame.f_code.co_name)  # Cython puts it in the function's name
        package = module.partition(".")[0]
        if package not in _UTILITY_PACKAGES:
            depth = depth + 1 if package in _DECODERS else 0
    return depth
