"""Progressive, non-progressive or immotile."""

import numpy as np

from napari_gametes.core.columns import Rows
from napari_gametes.sperm.motility.columns import IMMOTILE, NON_PROGRESSIVE, PROGRESSIVE
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.vision import palette
from napari_gametes.vision.arrays import Texts

COLOURS = {PROGRESSIVE: palette.GREEN, NON_PROGRESSIVE: palette.YELLOW, IMMOTILE: palette.VERMILION, "": palette.SKY}
"""Of each class, and of a sperm without one."""

CUT_OFFS = ("motile_vcl", "progressive_vcl", "progressive_lin", "progressive_vap", "progressive_str")


def classes_of(rows: Rows, settings: SpermSettings) -> Texts:
    """Give the class of each of some rows of `KINEMATICS`; none where its VCL is unknown."""
    vcl = rows["vcl_um_s"]
    is_motile = (vcl > 0) & (vcl >= settings.motile_vcl)
    goes_forward = (
        (vcl >= settings.progressive_vcl)
        & (rows["lin"] >= settings.progressive_lin)
        & (rows["vap_um_s"] >= settings.progressive_vap)
        & (np.nan_to_num(rows["str"]) >= settings.progressive_str)
    )
    conditions = [np.isnan(vcl), ~is_motile, goes_forward]
    return np.select(conditions, ["", IMMOTILE, PROGRESSIVE], NON_PROGRESSIVE).astype(object)


def cut_offs_in_words(settings: SpermSettings) -> str:
    """State the cut-offs that count, and whose they are."""
    least = {
        "VCL {:g} µm/s": settings.progressive_vcl,
        "LIN {:g}": settings.progressive_lin,
        "VAP {:g} µm/s": settings.progressive_vap,
        "STR {:g}": settings.progressive_str,
    }
    progressive = " and ".join(words.format(value) for words, value in least.items() if value) or "any speed"
    is_default = all(getattr(settings, name) == SpermSettings.model_fields[name].default for name in CUT_OFFS)
    whose = " (our own default, and no standard)" if is_default else ""
    return f"motile from VCL {settings.motile_vcl:g} µm/s, progressive from {progressive}{whose}"
