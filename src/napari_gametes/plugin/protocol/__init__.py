"""The protocol in napari: shared by the widgets, chosen from a menu, and calibrated with a line."""
