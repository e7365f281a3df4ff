"""The backend that needs no compiler: it stands for running a kernel's NumPy reference."""

import platform
from collections.abc import Callable
from timeit import timeit

from gmmspec.backends.protocol import Device


class NumpyBackend:
    name = "numpy"

    def device(self) -> Device:
        return Device(platform.machine(), "numpy")

    def seconds(self, job: Callable[[], object]) -> float:
        return timeit(job, number=1)
