"""Results as napari layer data, without importing napari."""
