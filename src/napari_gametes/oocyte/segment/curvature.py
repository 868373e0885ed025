"""The cosine rule, for the code that draws it."""

from napari_gametes.oocyte.paper import stretches, turn_cosines

__all__ = ["stretches", "turn_cosines"]
