"""The report's plot of VCL against LIN. It is written as SVG, since importing matplotlib is 1/7 of a short run."""

import numpy as np

from napari_gametes.sperm.motility.classes import MOTILITY_COLOURS, classify_motility
from napari_gametes.sperm.settings import SpermSettings
from napari_gametes.study.groups.cell_values import CellValues
from napari_gametes.vision.drawing import round_below

# The plot's layout, in SVG units.
_WIDTH = 800
_HEIGHT = 220
_LEFT = 55
_RIGHT = 785
_TOP = 10
_BOTTOM = 182

_MIN_VCL_TICKS = 3  # on the VCL axis


def plot_vcl_against_lin(cells: CellValues, settings: SpermSettings, fastest: float) -> str:
    """Plot a sample's cells with the cut-offs, on an axis that reaches the `fastest` VCL of the study."""
    max_vcl = max(fastest, settings.progressive_vcl)
    step = round_below(max_vcl / _MIN_VCL_TICKS)
    vcl_ticks = step * np.arange(np.ceil(max_vcl / step) + 1)

    def x(lin: float) -> str:
        return f"{_LEFT + lin * (_RIGHT - _LEFT):.1f}"

    def y(vcl: float) -> str:
        return f"{_BOTTOM - vcl / vcl_ticks[-1] * (_BOTTOM - _TOP):.1f}"

    rows = dict(zip(cells.names, cells.values.T, strict=True))
    dots = zip(rows["lin"], rows["vcl_um_s"], classify_motility(rows, settings), strict=True)
    cut_off_lines = f"M{x(settings.progressive_lin)} {_TOP}V{y(settings.progressive_vcl)}H{_RIGHT}"
    elements = [
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="black"/>',
        f'<path d="{cut_off_lines}" fill="none" stroke="black" stroke-dasharray="5 4"/>',
        '<g stroke="#444" stroke-width="0.5">',
        *(f'<circle cx="{x(lin)}" cy="{y(vcl)}" r="3" fill="{MOTILITY_COLOURS[name]}"/>' for lin, vcl, name in dots),
        "</g>",
        *(f'<text x="{x(lin)}" y="{_BOTTOM}" dy="1.2em">{lin:g}</text>' for lin in np.linspace(0, 1, 5)),
        *(f'<text x="{_LEFT - 5}" y="{y(vcl)}" dy="0.35em" text-anchor="end">{vcl:g}</text>' for vcl in vcl_ticks),
        f'<text x="{x(0.5)}" y="{_HEIGHT - 4}">LIN</text>',
        f'<text transform="translate(14 {y(vcl_ticks[-1] / 2)}) rotate(-90)">VCL (µm/s)</text>',
    ]
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="12" text-anchor="middle">{"".join(elements)}</svg>'
