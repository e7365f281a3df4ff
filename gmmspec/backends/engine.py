"""A user's choice of backend and thread count, and stepping down when `auto` meets a backend that fails."""

import warnings
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from gmmspec.backends import BY_NAME, COMPILED, CUDA, NUMPY
from gmmspec.backends.protocol import Backend
from gmmspec.errors import (
    BackendError,
    DeviceMemoryError,
    FallbackWarning,
    TemplateError,
    UnreachableDataError,
    UnsuitedCallError,
)
from gmmspec.jit import default_threads

BackendName = Literal["auto", "openmp", "cuda", "numpy"]
Result = TypeVar("Result")

# What `auto` has found not to work in this process: a backend, and the one kernel concerned or None for all.
_given_up: set[tuple[str, object]] = set()


def is_given_up(backend: str, kernel: object = None) -> bool:
    return bool(_given_up) and ((backend, None) in _given_up or (backend, kernel) in _given_up)


def give_up(backend: str, error: BackendError, kernel: object = None) -> None:
    """Have `auto` avoid a backend from now on, for one kernel or for all, and say why.

    A lack of memory, or a call that no variant suits, says nothing about the next call, and so only warns.
    """
    if not isinstance(error, DeviceMemoryError | UnsuitedCallError):
        _given_up.add((backend, kernel))
    instead = "the CPU" if backend == "cuda" else "NumPy, which is much slower"
    warnings.warn(f"using {instead}: {error}", FallbackWarning, stacklevel=5)


def cpu_backend(backend: BackendName) -> BackendName:
    """The backend for a kernel that has no CUDA template, in a job for which the user chose `backend`."""
    return "auto" if backend == "cuda" else backend


@dataclass(frozen=True)
class Engine:
    """Where kernels run."""

    backend: BackendName = "auto"
    threads: int | None = None
    # Whether `auto` tries the GPU first. `tuning.placement` decides that for a job.
    prefers_gpu: bool = False

    def __post_init__(self) -> None:
        if self.backend != "auto" and self.backend not in BY_NAME:
            raise ValueError(f"backend must be one of auto, {', '.join(BY_NAME)}; got {self.backend!r}")
        if self.threads is not None and not (
            isinstance(self.threads, int | np.integer) and 0 < self.threads <= 4096
        ):
            raise ValueError(f"threads must be a whole number from 1 to 4096, or None; got {self.threads!r}")

    @property
    def uses_gpu(self) -> bool:
        return self.backend == "cuda" or self.prefers_gpu

    def on_cpu(self) -> "Engine":
        """For the work that stays on the host whatever the backend."""
        return Engine(cpu_backend(self.backend), self.threads) if self.uses_gpu else self

    def with_threads_settled(self) -> "Engine":
        """For a job of many short calls, each of which would otherwise ask the system for its cores again."""
        return self if self.threads else Engine(self.backend, default_threads(), self.prefers_gpu)

    def thread_count(self, backend: Backend | None = None) -> int:
        return 1 if backend is CUDA else int(self.threads or default_threads())

    def run(
        self,
        job: Callable[[Backend], Result],
        offered: Container[str] = COMPILED,
        kernel: object = None,
        is_tested: bool = True,
    ) -> Result:
        """Run `job` on the backend asked for. Only `auto` steps down when that fails.

        Args:
            job: It raises BackendError if it cannot run on a backend.
            offered: The compiled backends that `auto` may try.
            kernel: The one that the job runs, if it is known.
            is_tested: Whether that kernel is known to work elsewhere, so that its failure shows a fault of the machine.
        """
        if self.backend != "auto":
            return job(BY_NAME[self.backend])
        for name in ("cuda", "openmp") if self.prefers_gpu else ("openmp",):
            if name in offered and not is_given_up(name, kernel):
                try:
                    return job(BY_NAME[name])
                except UnreachableDataError:
                    raise
                except BackendError as error:
                    is_its_own_fault = isinstance(error, TemplateError) or not is_tested
                    give_up(name, error, kernel if is_its_own_fault else None)
        return job(NUMPY)
