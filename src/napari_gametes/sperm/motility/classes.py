"""Classify sperm as progressive, non-progressive or immotile."""

import numpy as np

from napari_gametes.core.columns import Rows
from napari_gametes.sperm.motility.columns import IMMOTILE, NON_PROGRESSIVE, PROGRESSIVE
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Texts

MOTILITY_COLOURS = {
    PROGRESSIVE: palette.GREEN,
    NON_PROGRESSIVE: palette.YELLOW,
    IMMOTILE: palette.VERMILION,
    "": palette.SKY,
}
"""The colour of each class, and of a sperm without a class."""

CUT_OFFS = ("motile_vcl", "progressive_vcl", "progressive_lin", "progressive_vap", "progressive_str")


def classify_motility(rows: Rows, settings: SpermSettings) -> Texts:
    """Return the motility class of each row of `KINEMATICS`. It is empty where VCL is unknown."""
    vcl = rows["vcl_um_s"]
    is_motile = (vcl > 0) & (vcl >= settings.motile_vcl)
    is_progressive = (
        (vcl >= settings.progressive_vcl)
        & (rows["lin"] >= settings.progressive_lin)
        & (rows["vap_um_s"] >= settings.progressive_vap)
        & (np.nan_to_num(rows["str"]) >= settings.progressive_str)
    )
    conditions = [np.isnan(vcl), ~is_motile, is_progressive]
    return np.select(conditions, ["", IMMOTILE, PROGRESSIVE], NON_PROGRESSIVE).astype(object)


def describe_cut_offs(settings: SpermSettings) -> str:
    """Describe the cut-offs that are in effect, and say if they are the defaults."""
    minima = {
        "VCL {:g} µm/s": settings.progressive_vcl,
        "LIN {:g}": settings.progressive_lin,
        "VAP {:g} µm/s": settings.progressive_vap,
        "STR {:g}": settings.progressive_str,
    }
    progressive = " and ".join(text.format(value) for text, value in minima.items() if value) or "any speed"
    is_default = all(getattr(settings, name) == SpermSettings.model_fields[name].default for name in CUT_OFFS)
    suffix = " (our own default, and no standard)" if is_default else ""
    return f"motile from VCL {settings.motile_vcl:g} µm/s, progressive from {progressive}{suffix}"
