"""The measures of each sperm."""

from napari_gametes.sperm.measure.morphometry import MEASURES

__all__ = ["MEASURES"]
