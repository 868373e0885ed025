"""Convert between napari's layers and the core's images, masks and results."""
