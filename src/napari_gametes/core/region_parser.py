"""Parse the `region` setting. This does not use NumPy, so that the settings stay fast to import."""

import math
import re

Polygon = list[tuple[float, float]]
"""The vertices of a polygon, as (y, x)."""

_REGION_SYNTAX = (
    "write each shape as y,x pairs: two corners of a rectangle, or more of a polygon, with ; between shapes"
)
_PAIR = re.compile(r"([^\s,]+)\s*,\s*([^\s,]+)")


def parse_region(region: str) -> list[Polygon]:
    """Parse shapes such as ``"50,50 400,500"``, or raise a `ValueError` that explains the syntax."""
    return [_parse_polygon(shape) for shape in region.split(";") if shape.strip()]


def _parse_polygon(shape: str) -> Polygon:
    try:
        points = [(float(y), float(x)) for y, x in _PAIR.findall(shape)]
    except ValueError:
        raise ValueError(_REGION_SYNTAX) from None
    is_finite = all(math.isfinite(y + x) for y, x in points)
    if _PAIR.sub("", shape).strip() or len(points) < 2 or not is_finite:
        raise ValueError(_REGION_SYNTAX)
    rows, columns = zip(*points, strict=True)
    if len(set(rows)) == 1 or len(set(columns)) == 1:
        raise ValueError("a shape has no area")
    if len(points) > 2:
        return points
    (top, left), (bottom, right) = points
    return [(top, left), (top, right), (bottom, right), (bottom, left)]
