"""Convert class names to folder names and back. A class name may contain characters that file systems forbid."""

import re

from napari_gametes.core.classes import normalise_class_name
from napari_gametes.core.errors import InputError

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|%(?=[0-9a-fA-F]{2})|^[.$]|\.$')
_ESCAPED = re.compile(r"%([0-7][0-9A-F])")
# Windows reserves the first names for devices, and the search for images skips the last two.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|__macosx|system volume information")
_MAX_NAME_BYTES = 255


def folder_name(class_name: str) -> str:
    """Return a folder name that is valid on every system. A forbidden character becomes ``%`` and two hex digits."""
    name = _UNSAFE.sub(lambda found: _escape(found[0]), class_name)
    if _RESERVED.fullmatch(name):
        name = _escape(name[0]) + name[1:]
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"The class name '{class_name}' is too long for a folder.")
    return name


def class_name(folder: str) -> str:
    """Undo `folder_name`, and return the class name in lower case, as classes are stored."""
    return normalise_class_name(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), folder))


def _escape(character: str) -> str:
    return f"%{ord(character):02X}"
