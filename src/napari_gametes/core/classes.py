"""A laboratory's classes and defect tags. A name's place in its list gives it a key and a colour for good."""

import zlib
from collections.abc import Iterable, Sequence

from napari_gametes.vision import palette

TAG_SEPARATOR = "; "

_TITLES = {"gv": "GV", "mi": "MI", "mii": "MII"}
_USUAL_COLOURS = {
    "": palette.UNSCORED,
    "normal": palette.SKY,
    "typical": palette.SKY,
    "non-normal": palette.ORANGE,
    "atypical": palette.ORANGE,
}


def as_name(typed: str) -> str:
    """Give the name under which a class or tag is stored, however it was typed."""
    return " ".join(typed.replace(TAG_SEPARATOR.strip(), ",").lower().split())


def class_title(name: str) -> str:
    """Write a name as people do."""
    return _TITLES.get(name, name)


def with_names(known: Sequence[str], more: Iterable[str]) -> tuple[str, ...]:
    """Add to a list the names that it lacks, at its end. The empty place of a removed name is not taken."""
    return (*known, *(name for name in dict.fromkeys(more) if name and name not in known))


def class_colours(known: Sequence[str], occurring: Iterable[str] = ()) -> dict[str, str]:
    """Give each class a colour, which does not depend on what other classes occur.

    Parameters
    ----------
    known : sequence of str
        The setting `classes`. These go by their place.
    occurring : iterable of str
        Any others go by their name.

    Returns
    -------
    dict of str to str
        ``#rrggbb`` for both, for the usual classes, and for the empty class of a cell that has none.
    """
    spare = palette.CLASSES[len(known) :] or palette.CLASSES
    by_name = {name: spare[zlib.crc32(name.encode()) % len(spare)] for name in set(occurring)}
    by_place = {name: palette.CLASSES[place % len(palette.CLASSES)] for place, name in enumerate(known) if name}
    return by_name | _USUAL_COLOURS | by_place
