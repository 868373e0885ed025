"""Colours that colour-blind people can tell apart, and what each stands for."""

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

# In the order of their keys. The last five are from Paul Tol's palettes.
CLASSES = (SKY, ORANGE, PURPLE, GREEN, VERMILION, BLUE, YELLOW, "#aa4499", "#999933", "#44bb99", "#ffaabb", "#882255")


def rgb(colour: str) -> tuple[int, ...]:
    """Give a colour written as ``#rrggbb`` as its red, green and blue, from 0 to 255."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))
