"""Every call to PyCUDA."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.types import Array


class PyCudaCalls:
    def __init__(self) -> None:
        try:
            from pycuda import driver
        except ImportError as error:
            if (error.name or "").startswith("pycuda") and isinstance(error, ModuleNotFoundError):
                raise BackendError("PyCUDA is not installed") from error
            raise BackendError(f"PyCUDA cannot load the NVIDIA driver: {error}") from error
        try:
            driver.init()
        except driver.Error as error:
            if "out of memory" in str(error):
                raise DeviceMemoryError(f"the GPU is out of memory: {error}") from error
            raise BackendError(f"no NVIDIA driver with a usable GPU: {error}") from error
        self._driver = driver
        with self._translated_errors():
            self._device = driver.Device(0)
            self.name: str = self._device.name()
            self._context = self._device.retain_primary_context()

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except self._driver.MemoryError as error:
            raise DeviceMemoryError(f"the GPU is out of memory: {error}") from error
        except self._driver.Error as error:
            raise BackendError(f"CUDA failed: {error}") from error

    def compute_capability(self) -> tuple[int, int]:
        major, minor = self._device.compute_capability()
        return major, minor

    def attribute(self, name: str) -> int:
        with self._translated_errors():
            return int(self._device.get_attribute(getattr(self._driver.device_attribute, name)))

    @contextmanager
    def current(self) -> Iterator[None]:
        with self._translated_errors():
            self._context.push()
            try:
                yield
            finally:
                self._driver.Context.pop()

    def free_bytes(self) -> int:
        return int(self._driver.mem_get_info()[0])

    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        with self._translated_errors():
            allocation = self._driver.mem_alloc(size)
        return int(allocation), allocation.free

    def upload(self, address: int, array: Array) -> None:
        self._driver.memcpy_htod(address, array)

    def download(self, array: Array, address: int) -> None:
        self._driver.memcpy_dtoh(array, address)

    def synchronize(self) -> None:
        self._driver.Context.synchronize()

    def load(self, cubin: bytes) -> Any:
        return self._driver.module_from_buffer(cubin)

    def function(self, module: Any, name: str) -> Any:
        return module.get_function(name)

    def launch(
        self, function: Any, grid: tuple[int, ...], threads: int, shared: int, arguments: Sequence[float]
    ) -> None:
        if shared:
            function.set_attribute(self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        typed = (np.float64(each) if isinstance(each, float) else np.int64(each) for each in arguments)
        function(*typed, grid=grid, block=(threads, 1, 1), shared=shared)

    def milliseconds(self, job: Callable[[], object]) -> float:
        start, end = self._driver.Event(), self._driver.Event()
        start.record()
        job()
        end.record()
        end.synchronize()
        return float(start.time_till(end))
