"""Every call to PyCUDA."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.jit import nvcc
from gmmspec.jit.render import Context, TemplateFile


class Buffer:
    """Memory on the device, which is freed with this object."""

    def __init__(self, address: int, size: int) -> None:
        self.address, self.size = address, size


class Module:
    """A CUDA template and what it is specialized for. A `Gpu` compiles and loads it at its first launch."""

    def __init__(self, template: TemplateFile, context: Context) -> None:
        self.template, self.context = template, context


class Gpu:
    """The first visible device, through its primary context, which CuPy and PyTorch use too.

    Apart from the limits, everything must be used inside `active`.
    """

    def __init__(self, driver: Any) -> None:
        self._driver, self._lock, self._process = driver, threading.RLock(), os.getpid()
        self._unused: list[Any] = []
        self._modules: dict[Module, Any] = {}
        device, attribute = driver.Device(0), driver.device_attribute
        self.name: str = device.name()
        self.architecture = "sm_{}{}".format(*device.compute_capability())
        self.multiprocessors: int = device.get_attribute(attribute.MULTIPROCESSOR_COUNT)
        self.most_threads: int = device.get_attribute(attribute.MAX_THREADS_PER_BLOCK)
        self.most_shared_bytes: int = device.get_attribute(attribute.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        self._context = device.retain_primary_context()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make the context current, for one thread at a time."""
        if os.getpid() != self._process:
            raise BackendError("CUDA cannot be used in a process forked after its first use; use spawn")
        with self._lock, _translated_errors(self._driver):
            self._context.push()
            try:
                yield
            finally:
                try:
                    while self._unused:
                        self._unused.pop().free()
                finally:
                    self._driver.Context.pop()

    def _discard(self, allocation: Any) -> None:
        # PyCUDA frees only under the context. If another thread holds that, it frees on leaving.
        self._unused.append(allocation)
        if os.getpid() == self._process and self._lock.acquire(blocking=False):
            try:
                with suppress(BackendError), self.active():
                    pass
            finally:
                self._lock.release()

    def free_bytes(self) -> int:
        return int(self._driver.mem_get_info()[0])

    def allocate(self, size: int) -> Buffer:
        with _translated_errors(self._driver):
            allocation = self._driver.mem_alloc(max(size, 1))
        buffer = Buffer(int(allocation), size)
        weakref.finalize(buffer, self._discard, allocation).atexit = False
        return buffer

    def upload(self, address: int, array: NDArray[Any]) -> None:
        self._driver.memcpy_htod(address, np.ascontiguousarray(array))

    def download(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self._driver.memcpy_dtoh(array, address)
        return array

    def synchronize(self) -> None:
        """Wait for all streams, those of other libraries too."""
        self._driver.Context.synchronize()

    def function(self, module: Module, name: str) -> Callable[..., None]:
        """A function of (grid, threads, shared bytes, *arguments).

        An argument is an address or an integer, which goes as 64 bits, or a float, which goes as a double.
        """
        if module not in self._modules:
            cubin = nvcc.cubin_for(module.template, module.context, self.architecture)
            self._modules[module] = self._driver.module_from_buffer(cubin)
        function = self._modules[module].get_function(name)

        def launch(grid: tuple[int, ...], threads: int, shared: int, *arguments: float) -> None:
            if threads > self.most_threads or shared > self.most_shared_bytes:
                raise BackendError(
                    f"{threads} threads with {shared} bytes of shared memory do not fit {self.name}"
                )
            if shared:
                function.set_attribute(self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
            typed = (np.float64(each) if isinstance(each, float) else np.int64(each) for each in arguments)
            function(*typed, grid=tuple(map(int, grid)), block=(threads, 1, 1), shared=shared)

        return launch

    def seconds(self, job: Callable[[], object]) -> float:
        """The time that `job` takes by the device's clock."""
        start, end = self._driver.Event(), self._driver.Event()
        start.record()
        job()
        end.record()
        end.synchronize()
        return float(start.time_till(end)) / 1000


@contextmanager
def _translated_errors(driver: Any) -> Iterator[None]:
    try:
        yield
    except driver.MemoryError as error:
        raise DeviceMemoryError(f"the GPU is out of memory: {error}") from error
    except driver.Error as error:
        raise BackendError(f"CUDA failed: {error}") from error


@cache
def open_gpu() -> Gpu:
    try:
        from pycuda import driver
    except ImportError as error:
        if (error.name or "").startswith("pycuda") and isinstance(error, ModuleNotFoundError):
            raise BackendError("PyCUDA is not installed; install gmmspec with its cuda extra") from error
        raise BackendError(f"PyCUDA cannot load the NVIDIA driver: {error}") from error
    try:
        driver.init()
    except driver.Error as error:
        raise BackendError(f"no NVIDIA driver with a usable GPU: {error}") from error
    with _translated_errors(driver):
        return Gpu(driver)


def is_open() -> bool:
    return bool(open_gpu.cache_info().currsize)
