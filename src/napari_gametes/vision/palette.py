"""Colours that colour-blind people can tell apart, and what each stands for."""

from collections.abc import Iterable

# Okabe and Ito's palette.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
YELLOW = "#f0e442"
SKY = "#56b4e9"
VERMILION = "#d55e00"
PURPLE = "#cc79a7"

EXCLUDED = "#999999"  # a cell that does not count
UNSCORED = "#ffffff"  # a cell that counts, but has no verdict

MEMBRANE = SKY
ZONA = PURPLE
CANDIDATE = YELLOW
POLAR_BODY = ORANGE

_FIXED_COLOURS = {
    "normal": SKY,
    "typical": SKY,
    "non-normal": ORANGE,
    "atypical": ORANGE,
    "abnormal": ORANGE,
    "": UNSCORED,
}
_SPARE_COLOURS = (VERMILION, GREEN, PURPLE, YELLOW, BLUE)


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Give each class a colour.

    Parameters
    ----------
    classes : iterable of str
        The classes that occur. Those without a fixed colour take the spare ones, in alphabetical order.

    Returns
    -------
    dict of str to str
        ``#rrggbb`` for those, for the usual classes, and for the empty class of a cell that has no verdict.
    """
    colours = dict(_FIXED_COLOURS)
    for index, name in enumerate(sorted(set(classes) - set(_FIXED_COLOURS))):
        colours[name] = _SPARE_COLOURS[index % len(_SPARE_COLOURS)]
    return colours


def rgb(colour: str) -> tuple[int, ...]:
    """Give a colour written as ``#rrggbb`` as its red, green and blue, from 0 to 255."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))
