"""Types that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# By item size. NumPy's own `dtype.name` takes as long as a small pass over frames.
FLOAT_NAMES = {4: "float32", 8: "float64"}
