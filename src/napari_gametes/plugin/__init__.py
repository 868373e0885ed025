"""The napari front: the only package that imports napari or Qt."""
