"""The GPU: opening it through whichever package works, its memory, and launching kernels on it."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gmmspec.backends.cuda.calls import DriverCalls
from gmmspec.backends.cuda.through_bindings import BindingsCalls
from gmmspec.backends.cuda.through_pycuda import PyCudaCalls
from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.jit import nvcc, nvrtc
from gmmspec.jit.render import Context, TemplateFile


class CudaCompiler(Protocol):
    def require(self, architecture: str) -> None: ...

    def cubin_for(self, template: TemplateFile, context: Context, architecture: str) -> bytes: ...


# In the order to try them, each with the compilers in the order that it prefers.
_DRIVERS: dict[str, tuple[Callable[[], DriverCalls], Sequence[CudaCompiler]]] = {
    "pycuda": (PyCudaCalls, (nvcc, nvrtc)),
    "bindings": (BindingsCalls, (nvrtc, nvcc)),
}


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

    def __init__(self, calls: DriverCalls, compilers: Sequence[CudaCompiler]) -> None:
        self._calls, self._compilers = calls, compilers
        self._lock, self._process = threading.RLock(), os.getpid()
        self._to_free: list[Callable[[], object]] = []
        self._modules: dict[Module, Any] = {}
        self.name, self.attribute = calls.name, calls.attribute
        self.compute_capability = calls.compute_capability()
        self.architecture = "sm_{}{}".format(*self.compute_capability)
        self.multiprocessors = calls.attribute("MULTIPROCESSOR_COUNT")
        self.most_threads = calls.attribute("MAX_THREADS_PER_BLOCK")
        self.most_shared_bytes = calls.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")

    def find_compiler(self) -> CudaCompiler:
        """The first that builds for this device. It raises BackendError if none does."""
        causes = []
        for compiler in self._compilers:
            try:
                compiler.require(self.architecture)
                return compiler
            except BackendError as error:
                causes.append(str(error))
        raise BackendError(". Besides, ".join(causes))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make the context current, for one thread at a time."""
        if os.getpid() != self._process:
            raise BackendError("CUDA cannot be used in a process forked after its first use; use spawn")
        with self._lock, self._calls.current():
            try:
                yield
            finally:
                while self._to_free:
                    self._to_free.pop()()

    def _discard(self, free: Callable[[], object]) -> None:
        # Freeing needs the context. If another thread holds that, it frees on leaving.
        self._to_free.append(free)
        if os.getpid() == self._process and self._lock.acquire(blocking=False):
            try:
                with suppress(BackendError), self.active():
                    pass
            finally:
                self._lock.release()

    def free_bytes(self) -> int:
        return self._calls.free_bytes()

    def allocate(self, size: int) -> Buffer:
        address, free = self._calls.allocate(max(size, 1))
        buffer = Buffer(address, size)
        weakref.finalize(buffer, self._discard, free).atexit = False
        return buffer

    def upload(self, address: int, array: NDArray[Any]) -> None:
        self._calls.upload(address, np.ascontiguousarray(array))

    def download(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self._calls.download(array, address)
        return array

    def synchronize(self) -> None:
        """Wait for all streams, those of other libraries too."""
        self._calls.synchronize()

    def function(self, module: Module, name: str) -> Callable[..., None]:
        """A function of (grid, threads, shared bytes, *arguments).

        An argument is an address or an integer, which goes as 64 bits, or a float, which goes as a double.
        """
        if module not in self._modules:
            cubin = self.find_compiler().cubin_for(module.template, module.context, self.architecture)
            self._modules[module] = self._calls.load(cubin)
        function = self._calls.function(self._modules[module], name)

        def launch(grid: tuple[int, ...], threads: int, shared: int, *arguments: float) -> None:
            if threads > self.most_threads or shared > self.most_shared_bytes:
                raise BackendError(
                    f"{threads} threads with {shared} bytes of shared memory do not fit {self.name}"
                )
            self._calls.launch(function, tuple(map(int, grid)), threads, shared, arguments)

        return launch

    def seconds(self, job: Callable[[], object]) -> float:
        """The time that `job` takes by the device's clock."""
        return self._calls.milliseconds(job) / 1000


@cache
def open_gpu() -> Gpu:
    """Through the package that GMMSPEC_CUDA_DRIVER names, or else the first that works."""
    named, causes = os.environ.get("GMMSPEC_CUDA_DRIVER", "").strip().lower(), []
    if named and named not in _DRIVERS:
        raise BackendError(f"GMMSPEC_CUDA_DRIVER must be {' or '.join(_DRIVERS)}, not {named!r}")
    for open_driver, compilers in [_DRIVERS[named]] if named else _DRIVERS.values():
        try:
            return Gpu(open_driver(), compilers)
        except DeviceMemoryError:
            raise
        except BackendError as error:
            causes.append(str(error))
    if all(cause.endswith("is not installed") for cause in causes):
        causes.append("install gmmspec with its cuda13, cuda12 or cuda extra")
    raise BackendError("; ".join(causes))


def is_open() -> bool:
    return bool(open_gpu.cache_info().currsize)
