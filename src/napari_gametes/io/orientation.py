"""The orientation tag of TIFF and EXIF, which says how a picture was turned or mirrored when it was stored."""

from napari_gametes.vision.arrays import Array

# The tag's values, from the TIFF 6.0 specification.
UPRIGHT = 1
_FIRST_TRANSPOSED = 5  # from here on, the stored rows are the picture's columns
_BOTTOM_FIRST = (3, 4, 7, 8)
_RIGHT_FIRST = (2, 3, 6, 7)


def upright_shape(stored_shape: tuple[int, ...], orientation: int) -> tuple[int, ...]:
    """Give the shape that a stored picture has once it is upright."""
    if orientation < _FIRST_TRANSPOSED:
        return stored_shape
    return (stored_shape[1], stored_shape[0], *stored_shape[2:])


def upright(pixels: Array, orientation: int) -> Array:
    """Turn and mirror a stored picture as its tag says.

    Parameters
    ----------
    pixels : (rows, columns) or (rows, columns, samples) array
        As stored.
    orientation : int
        The tag's value, from 1 to 8.

    Returns
    -------
    (height, width) or (height, width, samples) array
        A view of the same pixels.
    """
    if orientation >= _FIRST_TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _BOTTOM_FIRST:
        pixels = pixels[::-1]
    if orientation in _RIGHT_FIRST:
        pixels = pixels[:, ::-1]
    return pixels
