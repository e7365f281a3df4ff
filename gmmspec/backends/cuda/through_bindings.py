"""Every call to the driver through NVIDIA's own cuda-bindings."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.types import Array

_DEFAULT_STREAM = 0


def may_work() -> bool:
    """PyTorch installs the package on machines without a GPU too, so NVIDIA's driver must also be there."""
    try:
        if not find_spec("cuda.bindings"):
            return False
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return True
    except (OSError, ModuleNotFoundError):
        return False


class BindingsCalls:
    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError as error:
            raise BackendError("cuda-bindings is not installed") from error
        self._driver = driver
        try:
            self._call("cuInit", 0)
        except DeviceMemoryError:
            raise
        except BackendError as error:
            raise BackendError(f"no NVIDIA driver with a usable GPU: {error}") from error
        self._require_recent_driver()
        self._device = self._call("cuDeviceGet", 0)
        self.name: str = self._call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()
        self._context = self._call("cuDevicePrimaryCtxRetain", self._device)

    def _call(self, name: str, *arguments: object) -> Any:
        """Its first result, if it has any."""
        try:
            status, *results = getattr(self._driver, name)(*arguments)
        except RuntimeError as error:  # The driver, or this function of it, is not there.
            raise BackendError(str(error)) from error
        if status == self._driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise DeviceMemoryError(f"the GPU is out of memory: {name} failed")
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise BackendError(f"CUDA failed: {name} returned {status.name}")
        return results[0] if results else None

    def _require_recent_driver(self) -> None:
        offered, needed = self._call("cuDriverGetVersion") // 1000, self._driver.CUDA_VERSION // 1000
        if offered < needed:
            raise BackendError(
                f"the NVIDIA driver is for CUDA {offered}, but cuda-bindings for CUDA {needed}; "
                "update the driver, or install gmmspec with its cuda12 extra"
            )

    def compute_capability(self) -> tuple[int, int]:
        return self.attribute("COMPUTE_CAPABILITY_MAJOR"), self.attribute("COMPUTE_CAPABILITY_MINOR")

    def attribute(self, name: str) -> int:
        attribute = getattr(self._driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._call("cuDeviceGetAttribute", attribute, self._device))

    @contextmanager
    def current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent")

    def free_bytes(self) -> int:
        return int(self._call("cuMemGetInfo"))

    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        address = int(self._call("cuMemAlloc", size))
        return address, partial(self._call, "cuMemFree", address)

    def upload(self, address: int, array: Array) -> None:
        self._call("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download(self, array: Array, address: int) -> None:
        self._call("cuMemcpyDtoH", array.ctypes.data, address, array.nbytes)

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def load(self, cubin: bytes) -> Any:
        return self._call("cuModuleLoadData", cubin)

    def function(self, module: Any, name: str) -> Any:
        return self._call("cuModuleGetFunction", module, name.encode())

    def launch(
        self, function: Any, grid: tuple[int, ...], threads: int, shared: int, arguments: Sequence[float]
    ) -> None:
        if shared:
            limit = self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call("cuFuncSetAttribute", function, limit, shared)
        values = [
            ctypes.c_double(each) if isinstance(each, float) else ctypes.c_int64(each) for each in arguments
        ]
        places = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        geometry = (*(*grid, 1, 1)[:3], threads, 1, 1, shared)
        self._call("cuLaunchKernel", function, *geometry, _DEFAULT_STREAM, ctypes.addressof(places), 0)

    def milliseconds(self, job: Callable[[], object]) -> float:
        with ExitStack() as stack:
            start, end = events = [self._call("cuEventCreate", 0) for _ in range(2)]
            for event in events:
                stack.callback(self._call, "cuEventDestroy", event)
            self._call("cuEventRecord", start, _DEFAULT_STREAM)
            job()
            self._call("cuEventRecord", end, _DEFAULT_STREAM)
            self._call("cuEventSynchronize", end)
            return float(self._call("cuEventElapsedTime", start, end))
