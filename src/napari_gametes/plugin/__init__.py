"""The napari interface, which is the only package that imports napari or Qt."""
