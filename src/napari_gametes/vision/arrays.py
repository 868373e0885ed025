"""Array types. A type says what an array holds; the docstring beside it gives the shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Where the kind of value varies, as with pixels straight from a file."""

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Texts = NDArray[np.object_]
"""Python strings. NumPy's own string type has a fixed width, and silently cuts a longer word."""
