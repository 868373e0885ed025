"""Colours that colour-blind people can distinguish, and their meanings."""

# Okabe and Ito's palette.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
YELLOW = "#f0e442"
SKY = "#56b4e9"
VERMILION = "#d55e00"
PURPLE = "#cc79a7"

EXCLUDED = "#999999"  # a cell that is not counted
UNSCORED = "#ffffff"  # a cell that is counted, but has no result

# For the parts of a cell. They are pure colours, so that none can be taken for a class.
LIME = "#7cff00"
MAGENTA = "#ff00e0"
VIOLET = "#7030ff"
CYAN = "#00ffff"
RED = "#ff0030"
BROWN = "#804000"

MEMBRANE = LIME
ZONA = VIOLET
CANDIDATE = CYAN
POLAR_BODY = MAGENTA
PIPETTE = RED

# In the order of the classes' keyboard keys. The last five are from Paul Tol's palettes.
CLASSES = (SKY, ORANGE, PURPLE, GREEN, VERMILION, BLUE, YELLOW, "#aa4499", "#999933", "#44bb99", "#ffaabb", "#882255")


def rgb(colour: str) -> tuple[int, ...]:
    """Convert a ``#rrggbb`` colour to red, green and blue values from 0 to 255."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))
