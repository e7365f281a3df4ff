"""Measuring what the database lacks: when a user asks for it, or when a job is long enough to repay it."""

import warnings
from typing import NamedTuple

from gmmspec.backends import NUMPY
from gmmspec.backends.engine import Engine
from gmmspec.backends.protocol import Backend
from gmmspec.errors import BackendError, FallbackWarning, StoreError
from gmmspec.tuning import choose, measure
from gmmspec.tuning.problem import Problem, Tunable
from gmmspec.tuning.timings import Timing, fastest_first

# Per thread: about a minute, several times what compiling and timing all variants takes.
_FLOPS_WORTH_TUNING = 3e12
_GPU_BREADTH = 1000  # A GPU does in that minute what so many threads do.


class Tuning(NamedTuple):
    """How the variants of one backend fare on one problem."""

    seconds: dict[str, float]  # Of each variant that agrees with the reference, fastest first.
    errors: dict[str, str]  # Why each of the others cannot be used.
    reference_seconds: float
    timed_now: bool  # False if all of this came from the database.

    @property
    def winner(self) -> str:
        return next(iter(self.seconds))

    @property
    def gain(self) -> float:
        """How many times faster the winner is than the NumPy reference."""
        return self.reference_seconds / self.seconds[self.winner]


def _measure_and_keep(
    kernel: Tunable, backend: Backend, problem: Problem, threads: int, rounds: int
) -> list[Timing]:
    from gmmspec.tuning import store

    store.add([])  # Find out first whether the results can be kept.
    store.add(timings := measure.time_variants(kernel, backend, problem, threads, rounds))
    choose.refresh()
    return timings


def _stored(kernel: Tunable, backend: Backend, problem: Problem, threads: int) -> list[Timing]:
    """The latest timing of each variant on this very problem, or none if they no longer tell the whole truth."""
    from gmmspec.tuning import location, store

    known = store.read(backend.device().name) if location.may_hold_timings() else []
    current = choose.of_kernel(known, kernel, backend)
    latest = {t.variant: t for t in current if (t.threads, t.problem) == (threads, problem)}
    variants = kernel.variants(backend.name)
    if any(variant.name not in latest for variant in variants):
        return []
    # A failure may have been mended since, or a success spoilt, by a change that the version does not show.
    small = kernel.small_trial(problem)
    for variant in variants:
        if latest[variant.name].error:
            if not measure.first_fault([small, kernel.trial(problem)], backend, variant, threads):
                return []
        elif small.admits(variant) and small.fault(backend, variant, threads):
            return []
    return [latest[variant.name] for variant in variants]


def tune(kernel: Tunable, backend: Backend, problem: Problem, threads: int, again: bool) -> Tuning:
    """Check and time the variants and the reference, unless the database has that already."""
    timings = [] if again else _stored(kernel, backend, problem, threads)
    reference = _stored(kernel, NUMPY, problem, threads) if timings else []
    timed_now = not reference
    timings = timings or _measure_and_keep(kernel, backend, problem, threads, rounds=3)
    errors = {timing.variant: timing.error for timing in timings if timing.error}
    ranked = fastest_first(timings)
    if not ranked:
        raise BackendError(f"no {backend.name} variant works for {problem}: {timings[0].error}")
    reference = reference or _measure_and_keep(kernel, NUMPY, problem, threads, rounds=2)
    assert reference[0].seconds
    return Tuning({name: seconds for seconds, name in ranked}, errors, reference[0].seconds, timed_now)


def tune_if_worthwhile(engine: Engine, kernel: Tunable, problem: Problem, calls: int) -> None:
    """Measure an unknown problem before a job of so many calls, if the job is long enough to repay that."""
    breadth = _GPU_BREADTH if engine.uses_gpu else engine.thread_count()
    if choose.work_of(kernel, problem) * calls < _FLOPS_WORTH_TUNING * breadth:
        return

    def job(backend: Backend) -> None:
        threads = engine.thread_count(backend)
        if not choose.choose(kernel, backend, problem.bucket(), threads).measured:
            _measure_and_keep(kernel, backend, problem, threads, rounds=2)

    try:
        engine.run(job)
    except StoreError as error:
        warnings.warn(f"{error}; going on without it", FallbackWarning, stacklevel=2)
