"""Colours that colour-blind people can tell apart (Okabe and Ito), and what each stands for."""

from collections.abc import Iterable

BLUE, ORANGE, GREEN, YELLOW, SKY, VERMILION, PURPLE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#f0e442",
    "#56b4e9",
    "#d55e00",
    "#cc79a7",
)
EXCLUDED, UNSCORED = "#999999", "#ffffff"
MEMBRANE, ZONA, CANDIDATE, POLAR_BODY = SKY, PURPLE, YELLOW, ORANGE
_FIXED = {"normal": SKY, "typical": SKY, "non-normal": ORANGE, "atypical": ORANGE, "abnormal": ORANGE}
_OTHERS = (VERMILION, GREEN, PURPLE, YELLOW, BLUE)


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """A colour for each class, and for the empty class of a head that has no verdict."""
    others = sorted(set(classes) - {*_FIXED, ""})
    return _FIXED | {"": UNSCORED} | {name: _OTHERS[index % len(_OTHERS)] for index, name in enumerate(others)}


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
