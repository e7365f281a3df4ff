"""Rows of data as the kernels read them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.backends.cuda.array import DeviceArray
from gmmspec.types import FLOAT32, FLOAT64, Array

NAN_ADVICE = 'with missing="marginalize", GaussianMixture and GMM take NaN as a missing entry'
BLOCK_VALUES = 2**20  # So many at a time are few enough for NumPy to make copies of.


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 stays float32; every other kind of number becomes float64."""
    if dtype.kind not in "biuf":
        raise ValueError(f"frames must be real numbers, not {dtype}")
    return FLOAT32 if dtype.kind == "f" and dtype.itemsize == 4 else FLOAT64


def checked_weights(weights: ArrayLike, count: int, of: str = "frame") -> Array:
    """One finite, non-negative float64 for each frame, or each of whatever else is weighed."""
    values = np.ascontiguousarray(weights, dtype=np.float64)
    if values.shape != (count,):
        raise ValueError(f"expected one weight for each of {count} {of}s, got shape {values.shape}")
    if count and not 0 <= values.min() <= values.max() < np.inf:
        raise ValueError(f"{of} weights must be finite and not negative")
    return values


def is_on_device(data: object) -> bool:
    """Numba's managed and mapped arrays offer this interface too, but are NumPy arrays that the host can read."""
    return not isinstance(data, np.ndarray) and hasattr(data, "__cuda_array_interface__")


def unmasked(data: Any) -> Any:
    """The masked entries of a masked array become NaN. NumPy would otherwise hand over whatever lies beneath."""
    is_masked = isinstance(data, np.ndarray) and type(data) is not np.ndarray and np.ma.is_masked(data)
    return data.astype(working_dtype(data.dtype)).filled(np.nan) if is_masked else data


def _working_array(data: ArrayLike) -> Array | DeviceArray:
    if is_on_device(data):
        wrapped = DeviceArray.wrap(data)
        if wrapped.dtype == working_dtype(wrapped.dtype) and wrapped.is_aligned:
            return wrapped
        data = wrapped.to_numpy()
    array = np.asarray(unmasked(data))
    if array.ndim != 2:
        raise ValueError(f"frames must have shape (frames, dimensions), got shape {array.shape}")
    dtype = working_dtype(array.dtype)
    return array if array.dtype == dtype and array.flags.aligned else array.astype(dtype)


class Frames:
    """An (N, D) array, with an optional weight per row, prepared once for many calls.

    `frames[rows]` is a subset that shares the data, on the host and on a device.
    It may be a CuPy or PyTorch array on the GPU, which is not copied.
    The array must not change while this object is in use.
    """

    def __init__(self, data: ArrayLike, weights: ArrayLike | None = None) -> None:
        array = _working_array(data)
        self.data = array
        self.rows: Array | None = None  # Of `data`.
        self.weights = None if weights is None else checked_weights(weights, len(array))
        self.span = range(len(array))  # The rows of `whole` that `data` holds.
        self._whole: Frames | None = None

    @property
    def whole(self) -> "Frames":
        """The frames that these were selected from."""
        return self if self._whole is None else self._whole

    @property
    def on_device(self) -> bool:
        return isinstance(self.data, DeviceArray)

    def on_host(self) -> "Frames":
        return Frames(self.to_numpy(), self.weights) if self.on_device else self

    def _derived(self) -> "Frames":
        other = object.__new__(Frames)
        other.__dict__.update(self.__dict__, _whole=self.whole)
        return other

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def dimensions(self) -> int:
        return int(self.data.shape[1])

    def __len__(self) -> int:
        return len(self.data if self.rows is None else self.rows)

    def __getitem__(self, which: slice | ArrayLike) -> "Frames":
        """Select frames by a slice, a boolean mask or indices."""
        index = which if isinstance(which, slice) else self._checked_indices(np.asarray(which))
        subset = self._derived()
        if self.rows is not None:
            subset.rows = np.ascontiguousarray(self.rows[index])
        elif isinstance(index, slice):
            subset.data, subset.span = self.data[index], self.span[index]
        else:
            subset.rows = index
        if self.weights is not None:
            subset.weights = np.ascontiguousarray(self.weights[index])
        return subset

    def _checked_indices(self, index: Array) -> Array:
        if index.dtype == bool and index.shape == (len(self),):
            return np.flatnonzero(index)
        if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
            raise IndexError("select frames by a slice, a list of integers or a mask with one flag per frame")
        lowest, highest = (index.min(), index.max()) if index.size else (0, -1)
        if lowest < -len(self) or highest >= len(self):
            raise IndexError(f"an index is out of range for {len(self)} frames")
        return index.astype(np.int64) % len(self) if lowest < 0 else index.astype(np.int64)

    def reweighted(self, weights: ArrayLike | None) -> "Frames":
        """The same frames with other weights."""
        other = self._derived()
        other.weights = None if weights is None else checked_weights(weights, len(self))
        return other

    def counted(self) -> "Frames":
        """Without the frames of weight 0, whose values must not matter even if they overflow."""
        return self if self.weights is None or self.weights.all() else self[self.weights > 0]

    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def weighted_sum(self, values: Array) -> float:
        """Of a value for each frame."""
        return float(values.sum(dtype=float) if self.weights is None else (values * self.weights).sum())

    def followed_by(self, other: "Frames") -> "Frames":
        """Both sets as one. Subsets of the same frames are not copied."""
        if self.data is other.data and self.rows is not None and other.rows is not None:
            both = self._derived()
            both.rows = np.concatenate([self.rows, other.rows])
        else:
            both = Frames(np.concatenate([self.to_numpy(), other.to_numpy()]))
        if self.weights is not None or other.weights is not None:
            both.weights = np.concatenate([self.weights_or_ones(), other.weights_or_ones()])
        return both

    def pieces(self, size: int) -> Iterator[tuple[int, "Frames"]]:
        """Consecutive subsets of at most `size` frames, each with the position of its first."""
        count = len(self)
        for first in range(0, count, size):
            yield first, self if size >= count else self[first : first + size]

    def to_numpy(self) -> Array:
        """The selected rows, on the host."""
        if isinstance(self.data, DeviceArray):
            return self.data.to_numpy(self.rows)
        if self.rows is None:
            return self.data
        # `take` is the faster, but would first copy all of an array that is not contiguous.
        return self.data.take(self.rows, axis=0) if self.data.flags.c_contiguous else self.data[self.rows]

    def blocks(self) -> Iterator["Frames"]:
        """Consecutive subsets that are small enough for NumPy to make copies of. There is at least one."""
        size = max(1, BLOCK_VALUES // self.dimensions)
        return iter([self]) if len(self) <= size else (piece for _, piece in self.pieces(size))

    def require_finite(self, allows_nan: bool = False) -> None:
        """Raise an error that names the first value that is NaN or infinite."""
        first = 0
        for block in self.blocks():
            values = block.to_numpy()
            for row, column in np.argwhere(np.isinf(values) if allows_nan else ~np.isfinite(values))[:1]:
                place = (
                    f"first in row {first + row if block.rows is None else block.rows[row]}, column {column}"
                )
                if np.isinf(values[row, column]):
                    raise ValueError(f"the input contains infinity, {place}")
                raise ValueError(f"the input contains NaN, {place} ({NAN_ADVICE})")
            first += len(block)
