"""Checking variants against the reference, then timing them."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from math import inf

from gmmspec.backends import CUDA
from gmmspec.backends.protocol import Backend
from gmmspec.tuning.problem import UNSUITED, Problem, Runnable, Tunable, Variant
from gmmspec.tuning.timings import Timing

# Time is linear in N, so a longer problem is timed on this much of it, for each thread.
_MOST_FLOPS, _MOST_VALUES, _LEAST_FRAMES = 2_000_000_000, 2**23, 1536
_GPU_BREADTH = 128  # A GPU needs as long a pass to show its rate as this many threads would.
_SECONDS_PER_ROUND = 0.06  # Short problems get further turns until their rounds have taken this long.


def _timed_version(kernel: Tunable, problem: Problem, breadth: int) -> Problem:
    if not (flops := kernel.flops(problem)):
        return problem  # Nothing says that its time is linear in N.
    affordable = min(_MOST_FLOPS * problem.frames // flops, _MOST_VALUES // problem.dimensions)
    return problem._replace(frames=min(problem.frames, max(_LEAST_FRAMES, affordable) * breadth))


def _best_seconds(
    trial: Runnable, backend: Backend, variants: list[Variant], threads: int, rounds: int
) -> dict[Variant, float]:
    """The variants take turns, which spreads a busy spell of the machine over all of them."""
    samples: dict[Variant, list[float]] = {variant: [] for variant in variants}
    deadline = time.perf_counter() + _SECONDS_PER_ROUND * rounds
    while samples and (rounds > 0 or time.perf_counter() < deadline):
        rounds -= 1
        fastest = min(min(seconds, default=inf) for seconds in samples.values())
        for variant, seconds in samples.items():
            # The first run may include copying the input. After a second, the hopeless are left alone.
            if len(seconds) < 2 or min(seconds) < 3 * fastest:
                seconds.append(backend.seconds(trial.job(backend, variant, threads)))
    return {variant: min(seconds) for variant, seconds in samples.items()}


def first_fault(trials: Sequence[Runnable], backend: Backend, variant: Variant, threads: int) -> str | None:
    """Why a variant fails one of the trials that it suits. It must suit the last."""
    if not trials[-1].admits(variant):
        return UNSUITED
    faults = (trial.fault(backend, variant, threads) for trial in trials if trial.admits(variant))
    return next(filter(None, faults), None)


def time_variants(
    kernel: Tunable,
    backend: Backend,
    problem: Problem,
    threads: int,
    rounds: int,
    advance: Callable[[], None] = lambda: None,
) -> list[Timing]:
    """A timing, or the reason for failing, of every variant. `advance` is called once for each."""
    threads, breadth = (1, _GPU_BREADTH) if backend is CUDA else (threads, threads)
    device, timed = backend.device(), _timed_version(kernel, problem, breadth)
    small, large = kernel.small_trial(timed), kernel.trial(timed)
    faults: dict[Variant, str | None] = {}
    for variant in kernel.variants(backend.name):
        # Where no tests stand behind a kernel, it is worth looking for a race, which may show only on a large input.
        is_small_enough = kernel.tested and small.admits(variant) and large.admits(variant)
        checks = [small] if is_small_enough else [small, large]
        faults[variant] = first_fault(checks, backend, variant, threads)
        advance()
    sound = [variant for variant, fault in faults.items() if not fault]
    best = _best_seconds(large, backend, sound, threads, rounds)
    seconds = {variant: float(f"{best[variant] * problem.frames / timed.frames:.4g}") for variant in sound}
    key = (backend.name, *device, threads, kernel.version, *problem)
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return [Timing(*key, variant.name, seconds.get(variant), faults[variant], now) for variant in faults]
