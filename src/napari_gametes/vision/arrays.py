"""Array type aliases. The type states the dtype; docstrings state the shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""An array of any dtype, such as the pixels read from a file."""

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Texts = NDArray[np.object_]
"""Python strings. NumPy's own string type has a fixed width, and silently truncates longer text."""

# Linux's allocator hands freed memory back at once, and takes a sixth of an analysis to fetch it again for the next
# image. It stops that for blocks up to the largest that was ever freed, if that is under 32 MB.
np.empty(30_000_000, np.uint8)
