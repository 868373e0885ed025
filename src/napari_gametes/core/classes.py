"""A laboratory's classes and defect tags. A name's position in its list fixes its keyboard key and its colour."""

import zlib
from collections.abc import Iterable, Sequence

from napari_gametes.vision import palette

TAG_SEPARATOR = "; "

_TITLES = {"gv": "GV", "mi": "MI", "mii": "MII"}
_DEFAULT_COLOURS = {
    "": palette.UNSCORED,
    "normal": palette.SKY,
    "typical": palette.SKY,
    "non-normal": palette.ORANGE,
    "atypical": palette.ORANGE,
}


def normalise_class_name(typed: str) -> str:
    """Normalise typed text to the name under which a class or tag is stored."""
    return " ".join(typed.replace(TAG_SEPARATOR.strip(), ",").lower().split())


def class_title(name: str) -> str:
    """Return a class's name for display, such as "MII" for "mii"."""
    return _TITLES.get(name, name)


def append_new_names(known: Sequence[str], more: Iterable[str]) -> tuple[str, ...]:
    """Append the names that a list lacks. The empty slot of a removed name is not reused."""
    return (*known, *(name for name in dict.fromkeys(more) if name and name not in known))


def class_colours(known: Sequence[str], occurring: Iterable[str] = ()) -> dict[str, str]:
    """Return a ``#rrggbb`` colour for each class, which does not depend on which other classes occur.

    The `known` classes (the `classes` setting) are coloured by position, and other `occurring` ones by a hash of their
    name. The default classes, and the empty name of an unclassified cell, are always included.
    """
    unused = palette.CLASSES[len(known) :] or palette.CLASSES
    by_name = {name: unused[zlib.crc32(name.encode()) % len(unused)] for name in set(occurring)}
    by_position = {
        name: palette.CLASSES[position % len(palette.CLASSES)] for position, name in enumerate(known) if name
    }
    return by_name | _DEFAULT_COLOURS | by_position
