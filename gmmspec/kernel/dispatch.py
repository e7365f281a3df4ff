"""Which variant a call runs: the tuner's favourite among those that suit it and agree with the reference."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from gmmspec.backends import CUDA, NUMPY, OPENMP
from gmmspec.backends.engine import Engine
from gmmspec.backends.protocol import Backend
from gmmspec.errors import (
    BackendError,
    DeviceMemoryError,
    FallbackWarning,
    UnreachableDataError,
    UnsuitedCallError,
)
from gmmspec.kernel import deferral
from gmmspec.kernel.declaration import Declaration
from gmmspec.kernel.parameters import Values
from gmmspec.kernel.trial import REFERENCE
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
        may_wait = engine.backend == "auto" and backend is OPENMP
        return run_first_usable(kernel, backend, count, ranking, values, may_wait)

    return engine.run(job, kernel.backends, kernel, kernel.tested)


def run_first_usable(
    kernel: Declaration,
    backend: Backend,
    threads: int,
    ranking: Sequence[Variant],
    values: Values,
    may_wait: bool = False,
) -> Any:
    """Raises BackendError if no variant of the ranking can be used.

    If it `may_wait`, the reference can stand in for a variant that is not compiled.
    """
    if backend is NUMPY:
        return kernel.execute(backend, ranking[0], threads, values, False)
    # GPUs and their compilers vary too much to take even a tested kernel on trust.
    is_trusted = kernel.tested and backend is not CUDA
    faults: dict[str, str] = {}
    for variant in ranking:
        if kernel.admits and not kernel.admits(variant, values):
            continue
        if kernel.is_accurate and not kernel.is_accurate(variant, values):
            continue
        if may_wait and _is_put_off(kernel, variant, values):
            return kernel.execute(NUMPY, REFERENCE, threads, values, False)
        if not is_trusted and (fault := _fault(kernel, backend, variant, threads, values)):
            faults[variant.name] = fault
            continue
        # A kernel's author should hear of a fault. A tested kernel's only says that it does not fit the GPU.
        if not kernel.tested:
            for name, cause in faults.items():
                note = f"leaving out the variant {name} of {kernel.name}: {cause}"
                warnings.warn(note, FallbackWarning, stacklevel=6)
        return kernel.execute(backend, variant, threads, values, False)
    cause = next(iter(faults.values()), "each one failed when it was measured, or does not suit this call")
    # A variant that was passed over here, and not found faulty, may serve another call.
    error = UnsuitedCallError if len(faults) < len(kernel.variants(backend.name)) else BackendError
    raise error(f"no {backend.name} variant works for {kernel.problem_of(values)}: {cause}")


def _is_put_off(kernel: Declaration, variant: Variant, values: Values) -> bool:
    if kernel.reference_seconds is None:
        return False
    template, specialization = kernel.template_of(OPENMP, variant), kernel.signature.specialization(values)
    # Several kernels can share a build, and then they pay for it together.
    build = (template.path, variant, specialization)
    if deferral.is_settled(build):
        return False
    is_cached = partial(template.is_cached, kernel.signature, variant, specialization)
    return deferral.is_put_off(build, is_cached, kernel.reference_seconds(values))


def _fault(
    kernel: Declaration, backend: Backend, variant: Variant, threads: int, values: Values
) -> str | None:
    """Why a variant must not run: it was found wrong when it was tuned, or it fails a check before its first use."""
    if not kernel.tested and (found := choose.disagreements(kernel, backend).get(variant.name)):
        return found
    build = (kernel, backend, variant, kernel.signature.specialization(values))
    if build in _faults:
        return _faults[build]
    backend.device()  # A missing compiler or GPU is not the variant's fault.
    trial = kernel.first_trial(variant, values)
    try:
        trial.verify(backend, variant, threads)
    except (DeviceMemoryError, UnreachableDataError):
        raise  # Nor are these, and they may pass.
    except BackendError as error:
        _faults[build] = str(error)
    else:
        if not trial.is_empty:
            _faults[build] = None
    return _faults.get(build)
