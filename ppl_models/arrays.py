"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
# NumPy structured arrays and their elements, whose fields numba reads as attributes.
type Records = Any
type Record = Any
