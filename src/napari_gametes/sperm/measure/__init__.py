"""What is measured of each head. Each module adds its measures to `MEASURES` when it is imported."""

from napari_gametes.sperm.measure.morphometry import MEASURES

# isort: split
from napari_gametes.sperm.measure import parts

__all__ = ["MEASURES", "parts"]
