"""A class's name as a folder's, and back. It is a user's text, and may hold what no file system allows."""

import re

from napari_gametes.core.classes import as_name
from napari_gametes.core.errors import InputError

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|%(?=[0-9a-fA-F]{2})|^[.$]|\.$')
_ESCAPED = re.compile(r"%([0-7][0-9A-F])")
# Windows keeps the first for its devices, and a search for images passes over the others.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|__macosx|system volume information")
_LONGEST = 255  # bytes


def folder_name(class_name: str) -> str:
    """Name a class's folder for any system, with ``%`` and two digits for a character that cannot stand there."""
    name = _UNSAFE.sub(lambda found: _escaped(found[0]), class_name)
    if _RESERVED.fullmatch(name):
        name = _escaped(name[0]) + name[1:]
    if len(name.encode()) > _LONGEST:
        raise InputError(f"The class '{class_name}' has too long a name for a folder.")
    return name


def class_name(folder: str) -> str:
    """Undo `folder_name`, and give the name as a class is stored: in lower case."""
    return as_name(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), folder))


def _escaped(character: str) -> str:
    return f"%{ord(character):02X}"
