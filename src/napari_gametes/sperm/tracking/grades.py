"""Grade sperm by their kinematics: as the WHO manual does, or by a laboratory's own cut-offs."""

import numpy as np

from napari_gametes.core.columns import Rows
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.sperm.tracking.columns import IMMOTILE, NON_PROGRESSIVE, PROGRESSIVE, RAPID, SLOW
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Array, Booleans, Floats

RAPID_FROM = 25.0  # µm/s
SLOW_FROM = 5.0

GRADE_COLOURS = {
    RAPID: palette.GREEN,
    SLOW: palette.BLUE,
    NON_PROGRESSIVE: palette.YELLOW,
    IMMOTILE: palette.VERMILION,
    "": palette.SKY,
}
"""The colour of each grade, and of a sperm without one."""


def grade_motility(rows: Rows, beats: Floats, settings: SpermSettings) -> Rows:
    """Return the `motility`, `grade` and `hyperactivated` columns for rows of kinematics.

    `beats` is the (rows,) fraction of the time in which each cell moves its tail. A row that lacks a value that the
    grading needs gets no grade.
    """
    progress = rows["progress_um_s"]
    if settings.uses_cut_offs:
        is_known = np.isfinite(rows["vcl_um_s"])
        is_motile, is_progressive = _apply_cut_offs(rows, settings)
    else:
        is_known = np.isfinite(progress)
        is_progressive = progress >= SLOW_FROM
        is_motile = is_progressive | (beats >= 0.5)
    conditions = [~is_known, ~is_motile, ~is_progressive]
    grades = np.select([*conditions, progress >= RAPID_FROM], ["", IMMOTILE, NON_PROGRESSIVE, RAPID], SLOW)
    return {
        "motility": np.select(conditions, ["", IMMOTILE, NON_PROGRESSIVE], PROGRESSIVE).astype(object),
        "grade": grades.astype(object),
        "hyperactivated": _are_hyperactivated(rows, is_motile, settings),
    }


def grade_doubts(rows: Rows, settings: SpermSettings) -> tuple[str, Floats, Floats]:
    """Return the name and the (rows,) values of the speed that grades cells, and how near it is to a limit, to 1."""
    name, speeds, limits = "progress", rows["progress_um_s"], [SLOW_FROM, RAPID_FROM]
    if settings.uses_cut_offs:
        name, speeds, limits = "VCL", rows["vcl_um_s"], [settings.motile_vcl, settings.progressive_vcl]
    ratios = np.minimum(speeds[:, None], limits) / np.maximum(speeds[:, None], np.maximum(limits, 1e-9))
    return name, speeds, ratios.max(axis=1)


def describe_cut_offs(settings: SpermSettings) -> str:
    """Describe the cut-offs that are in effect."""
    if settings.uses_cut_offs:
        progressive = _join_limits(
            {
                "VCL {:g} µm/s": settings.progressive_vcl,
                "LIN {:g}": settings.progressive_lin,
                "VAP {:g} µm/s": settings.progressive_vap,
                "STR {:g}": settings.progressive_str,
            }
        )
        text = f"motile from VCL {settings.motile_vcl:g} µm/s, progressive from {progressive or 'any speed'}"
    else:
        speeds = f"rapid from {RAPID_FROM:g} µm/s, slow from {SLOW_FROM:g}"
        text = f"WHO grades ({speeds}, non-progressive if the tail beats)"
    hyperactivated = _join_limits(
        {
            "VCL from {:g} µm/s": settings.hyperactivated_vcl,
            "LIN to {:g}": settings.hyperactivated_lin,
            "ALH from {:g} µm": settings.hyperactivated_alh,
        }
    )
    return f"{text}; hyperactivated with {hyperactivated}" if hyperactivated else text


def _apply_cut_offs(rows: Rows, settings: SpermSettings) -> tuple[Booleans, Booleans]:
    """Return which rows are motile, and which reach all cut-offs for progressive cells."""
    vcl = rows["vcl_um_s"]
    is_progressive = (
        (vcl >= settings.progressive_vcl)
        & (rows["lin"] >= settings.progressive_lin)
        & (rows["vap_um_s"] >= settings.progressive_vap)
        & (np.nan_to_num(rows["str"]) >= settings.progressive_str)
    )
    return (vcl > 0) & (vcl >= settings.motile_vcl), is_progressive


def _are_hyperactivated(rows: Rows, is_motile: Booleans, settings: SpermSettings) -> Array:
    """Return True or False for each row, or None where a value is unknown or no cut-off is set."""
    margins = [
        sign * (rows[name] - limit)
        for name, sign, limit in (
            ("vcl_um_s", 1, settings.hyperactivated_vcl),
            ("lin", -1, settings.hyperactivated_lin),
            ("alh_um", 1, settings.hyperactivated_alh),
        )
        if limit
    ]
    if not margins:
        return np.full(len(is_motile), None)
    is_still = rows["vcl_um_s"] == 0
    least = np.min(margins, axis=0)
    return np.where(np.isfinite(least) | is_still, is_motile & (least >= 0), np.array(None))


def _join_limits(limits: dict[str, float | None]) -> str:
    return " and ".join(text.format(value) for text, value in limits.items() if value)
