"""The backend that needs no compiler: it stands for running a kernel's NumPy reference."""

from collections.abc import Callable
from timeit import timeit

from gmmspec.backends.processor import processor_name
from gmmspec.backends.protocol import Device


class NumpyBackend:
    name = "numpy"

    def device(self) -> Device:
        return Device(processor_name(), "numpy")

    def seconds(self, job: Callable[[], object]) -> float:
        return timeit(job, number=1)
