"""Describe each head's current flagellum: the automatic trace, or the one that the user drew in its place."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from napari_gametes.sperm.heads import Heads
from napari_gametes.sperm.parts import names
from napari_gametes.vision.arrays import Floats
from napari_gametes.vision.geometry import (
    angle_of,
    distances_along,
    length_of,
    points_at,
    resample_path,
    turns_along,
    wrap_angle,
)

# Set by hand. Lengths are in head lengths.
_SPACING = 0.1  # at which a path is resampled
_BEND_CHORD = 0.3  # to each side of a point
_INSERTION_CHORD = 0.5  # from the neck
_MIN_FOLD = np.radians(70)  # in a path that the user drew
_COIL_LENGTH = 4.5  # within which a coil makes a full turn
_MAX_PATH_DISTANCE = 0.25  # within which a drawn path must pass a midpiece or droplet for that to be kept


@dataclass(frozen=True)
class Flagellum:
    """One head's flagellum. Lengths are in pixels and angles in degrees; NaN if they need more than was traced.

    Attributes
    ----------
    path : (points, 2) float array or None
        From the neck, as (y, x).
    end, form, droplet : str
        The findings, as named in `parts.names`. Each may be empty.
    traced_form, traced_droplet : str
        The same before they were checked, which is how learned models know them.
    midpiece_outline, droplet_outline : (vertices, 2) float array or None
    """

    path: Floats | None = None
    end: str = ""
    form: str = ""
    droplet: str = ""
    traced_form: str = ""
    traced_droplet: str = ""
    midpiece_outline: Floats | None = None
    droplet_outline: Floats | None = None
    midpiece_length: float = np.nan
    midpiece_width: float = np.nan
    length: float = np.nan
    insertion_angle: float = np.nan
    sharpest_bend: float = np.nan


_NONE = Flagellum()
_cache: WeakKeyDictionary[Heads, list[Flagellum]] = WeakKeyDictionary()  # a review needs them at every key press


def describe_flagella(heads: Heads) -> list[Flagellum]:
    """Describe each head's flagellum."""
    if heads not in _cache:
        has_findings = (heads.tail_ends != "") | (heads.tail_forms != "") | (heads.tail_calls != "")
        _cache[heads] = [
            _describe_flagellum(heads, row) if has_findings[row] or heads.parts[row] else _NONE
            for row in range(len(heads))
        ]
    return _cache[heads]


def _describe_flagellum(heads: Heads, row: int) -> Flagellum:
    parts = {part.name: part for part in heads.parts[row]}
    if names.FLAGELLUM not in parts:
        was_erased = np.isfinite(heads.tail_reaches[row]) and heads.tail_forms[row] != names.COILED
        calls = heads.tail_calls[row], heads.droplet_calls[row], heads.tail_forms[row]
        return _NONE if was_erased else Flagellum(None, heads.tail_ends[row], *calls)
    head_length = float(heads.poses.lengths[row])
    path = parts[names.FLAGELLUM].points
    resampled = resample_path(path, _SPACING * head_length)
    turns = turns_along(resampled, _BEND_CHORD * head_length)
    length = float(distances_along(path)[-1])
    (early,) = points_at(path, np.array([_INSERTION_CHORD * head_length]))
    insertion = abs(float(wrap_angle(angle_of(path[0] - early) - heads.directions[row])))
    sharpest = float(np.abs(turns).max(initial=0))

    end, form, droplet = heads.tail_ends[row], heads.tail_calls[row], heads.droplet_calls[row]
    traced_form, traced_droplet = heads.tail_forms[row], heads.droplets[row]
    midpiece, swelling = (parts[name].points if name in parts else None for name in (names.MIDPIECE, names.DROPLET))
    keeps_midpiece = True
    if parts[names.FLAGELLUM].is_drawn:  # the user always draws a whole one
        end = names.AT_TIP
        form = traced_form = _classify_drawn_path(resampled, max(sharpest, insertion))
        keeps_midpiece = midpiece is not None and _lies_along(midpiece, resampled, head_length)
        if not keeps_midpiece and (
            swelling is None or not _lies_along(swelling.mean(axis=0)[None], resampled, head_length)
        ):
            droplet = traced_droplet = ""
            swelling = None
    is_whole = end == names.AT_TIP
    return Flagellum(
        path,
        end,
        form,
        droplet,
        traced_form,
        traced_droplet,
        midpiece_outline=midpiece if keeps_midpiece else None,
        droplet_outline=swelling if droplet in (names.PROXIMAL, names.DISTAL) else None,
        midpiece_length=heads.midpiece_lengths[row] if keeps_midpiece else np.nan,
        midpiece_width=heads.midpiece_widths[row] if keeps_midpiece else np.nan,
        length=length if is_whole else np.nan,
        insertion_angle=np.degrees(insertion),
        sharpest_bend=np.degrees(sharpest) if is_whole else np.nan,
    )


def _classify_drawn_path(resampled: Floats, sharpest: float) -> str:
    """Classify a path whose points are `_SPACING` apart, given its sharpest turn in radians."""
    headings = np.unwrap(angle_of(np.diff(resampled, axis=0)))
    stretch = min(round(_COIL_LENGTH / _SPACING), len(headings) - 1)
    if stretch and np.abs(headings[stretch:] - headings[:-stretch]).max() >= 2 * np.pi:
        return names.COILED
    return names.BENT if sharpest >= _MIN_FOLD else names.NORMAL


def _lies_along(points: Floats, path: Floats, head_length: float) -> bool:
    return bool(length_of(points[:, None] - path).min(axis=1).max() < _MAX_PATH_DISTANCE * head_length)
