"""Which variant a call runs: the tuner's favourite among those that suit it and agree with the reference."""

import warnings
from collections.abc import Sequence
from typing import Any

from gmmspec.backends import CUDA, NUMPY
from gmmspec.backends.engine import Engine
from gmmspec.backends.protocol import Backend
from gmmspec.errors import BackendError, DeviceMemoryError, FallbackWarning
from gmmspec.kernel.declaration import Declaration
from gmmspec.kernel.parameters import Values
from gmmspec.tuning import choose
from gmmspec.tuning.problem import Problem, Variant

# For each build that was checked before its first use in this process: why it cannot be used, or None.
_faults: dict[tuple[object, ...], str | None] = {}


def run_best(
    kernel: Declaration, engine: Engine, values: Values, problem: Problem | None, threads: int
) -> Any:
    """Run a checked call, stepping down if the engine allows. `problem` and `threads` are as in `Kernel.run`."""

    def job(backend: Backend) -> Any:
        count, ranking = threads or engine.thread_count(backend), kernel.required_variants(backend)
        if len(ranking) > 1:
            key = (problem or kernel.problem_of(values)).bucket()
            ranking = choose.choose(kernel, backend, key, count).ranking
        return run_first_usable(kernel, backend, count, ranking, values)

    # A tested template that fails shows a fault of the machine. Anybody else's may just be wrong.
    return engine.run(job, kernel.backends, None if kernel.is_shipped else kernel)


def run_first_usable(
    kernel: Declaration, backend: Backend, threads: int, ranking: Sequence[Variant], values: Values
) -> Any:
    """Raises BackendError if no variant of the ranking can be used."""
    if backend is NUMPY:
        return kernel.execute(backend, ranking[0], threads, values, False)
    # Our tests cover the shipped CPU templates. GPUs and their compilers vary too much to take on trust.
    is_trusted = kernel.is_shipped and backend is not CUDA
    faults: dict[str, str] = {}
    for variant in ranking:
        if kernel.admits and not kernel.admits(variant, values):
            continue
        if not is_trusted and (fault := _fault_at_first_use(kernel, backend, variant, threads, values)):
            faults[variant.name] = fault
            continue
        if faults and not kernel.is_shipped:  # Its author should hear of it. Ours just do not fit the GPU.
            for name, cause in faults.items():
                warnings.warn(f"leaving out the variant {name} of {kernel.name}: {cause}", FallbackWarning, 6)
        return kernel.execute(backend, variant, threads, values, False)
    cause = next(iter(faults.values()), "each one failed when it was measured, or does not suit this call")
    raise BackendError(f"no {backend.name} variant works for {kernel.problem_of(values)}: {cause}")


def _fault_at_first_use(
    kernel: Declaration, backend: Backend, variant: Variant, threads: int, values: Values
) -> str | None:
    build = (kernel, backend, variant, kernel.signature.specialization(values))
    if build not in _faults:
        backend.device()  # A missing compiler or GPU is not the variant's fault.
        try:
            kernel.first_trial(values).verify(backend, variant, threads)
            _faults[build] = None
        except DeviceMemoryError:
            raise  # Nor is this, and it may pass.
        except BackendError as error:
            _faults[build] = str(error)
    return _faults[build]
