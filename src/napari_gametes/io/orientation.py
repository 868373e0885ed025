"""The orientation tag of TIFF and EXIF, which says how a picture was turned or mirrored when it was stored."""

from napari_gametes.vision.arrays import Array

# The tag's values, from the TIFF 6.0 specification.
UPRIGHT = 1
_ALL = range(1, 9)
_TRANSPOSED = (5, 6, 7, 8)  # the stored rows are the picture's columns
_BOTTOM_FIRST = (3, 4, 7, 8)
_RIGHT_FIRST = (2, 3, 6, 7)


def is_transposed(orientation: int) -> bool:
    """Tell whether the stored rows are the picture's columns."""
    return orientation in _TRANSPOSED


def orientation_with(transposed: bool, bottom_first: bool, right_first: bool) -> int:
    """Give the tag's value for which `upright` swaps the axes, and then reverses the rows and columns, as asked."""
    wanted = (transposed, bottom_first, right_first)
    return next(
        value for value in _ALL if (value in _TRANSPOSED, value in _BOTTOM_FIRST, value in _RIGHT_FIRST) == wanted
    )


def upright_shape(stored_shape: tuple[int, ...], orientation: int) -> tuple[int, ...]:
    """Give the shape that a stored picture has once it is upright."""
    if not is_transposed(orientation):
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
    if is_transposed(orientation):
        pixels = pixels.swapaxes(0, 1)
    if orientation in _BOTTOM_FIRST:
        pixels = pixels[::-1]
    if orientation in _RIGHT_FIRST:
        pixels = pixels[:, ::-1]
    return pixels
