"""Other libraries' arrays on the GPU."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.errors import BackendError, UnreachableDataError


@dataclass(frozen=True)
class DeviceArray:
    """As much of an (N, D) array as `Frames` needs, over `__cuda_array_interface__`."""

    address: int
    shape: tuple[int, int]
    strides: tuple[int, int]
    dtype: np.dtype[Any]
    owner: object  # Keeps the memory alive.

    @classmethod
    def wrap(cls, array: Any) -> "DeviceArray":
        interface = array.__cuda_array_interface__
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        if len(shape) != 2:
            raise ValueError(f"frames must have shape (frames, dimensions), got shape {shape}")
        if interface.get("mask") is not None:
            raise ValueError("masked arrays on the GPU are not supported")
        device = getattr(array, "device", None)
        # PyTorch's has an index and CuPy's an id. Memory that belongs to no one GPU has neither, or a negative one.
        numbers = (getattr(device, name, None) for name in ("index", "id"))
        if (number := next((each for each in numbers if isinstance(each, int)), 0)) > 0:
            raise ValueError(
                f"the frames are on GPU {number}, but only the first in CUDA_VISIBLE_DEVICES is used"
            )
        strides = interface.get("strides") or (shape[1] * dtype.itemsize, dtype.itemsize)
        return cls(interface["data"][0] or 0, (shape[0], shape[1]), (strides[0], strides[1]), dtype, array)

    @property
    def is_aligned(self) -> bool:
        """Kernels count in whole elements, which a column of packed records is not."""
        return not any(each % self.dtype.itemsize for each in (self.address, *self.strides))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> "DeviceArray":
        span = range(len(self))[rows]
        address = self.address + span.start * self.strides[0]
        strides = (span.step * self.strides[0], self.strides[1])
        return replace(self, address=address, shape=(len(span), self.shape[1]), strides=strides)

    def to_numpy(self, rows: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy on the host, of all rows or of some."""
        if 0 in self.shape or (rows is not None and not len(rows)):
            return np.empty((len(self) if rows is None else len(rows), self.shape[1]), self.dtype)
        if rows is not None:
            return np.asarray(self[rows.min() : rows.max() + 1].to_numpy()[rows - rows.min()])
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        before, size = -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + self.dtype.itemsize
        try:
            with (gpu := open_gpu()).active():
                gpu.synchronize()
                memory = gpu.download(self.address - before, (size,), np.dtype(np.uint8))
        except BackendError as error:
            raise UnreachableDataError(f"the frames lie on a GPU, and cannot be fetched: {error}") from error
        return np.ndarray(self.shape, self.dtype, memory, before, self.strides).copy()
