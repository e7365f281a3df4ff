"""The few calls that gmmspec makes to NVIDIA's driver, whichever Python package passes them on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from gmmspec.types import Array


class DriverCalls(Protocol):
    """For the first visible device. From `free_bytes` on, they must be made inside `current`."""

    name: str

    def compute_capability(self) -> tuple[int, int]: ...

    def attribute(self, name: str) -> int:
        """By the end of its name in NVIDIA's CUdevice_attribute, such as MULTIPROCESSOR_COUNT."""

    def current(self) -> AbstractContextManager[None]:
        """Make the primary context current. A failure inside raises BackendError, or DeviceMemoryError."""

    def free_bytes(self) -> int: ...

    def allocate(self, size: int) -> tuple[int, Callable[[], object]]:
        """The address, and the function that frees it. It raises DeviceMemoryError itself."""

    def upload(self, address: int, array: Array) -> None: ...

    def download(self, array: Array, address: int) -> None: ...

    def synchronize(self) -> None: ...

    def load(self, cubin: bytes) -> Any: ...

    def function(self, module: Any, name: str) -> Any: ...

    def launch(
        self, function: Any, grid: tuple[int, ...], threads: int, shared: int, arguments: Sequence[float]
    ) -> None:
        """A float goes as a double, and any other argument as a 64-bit integer."""

    def milliseconds(self, job: Callable[[], object]) -> float: ...
