"""Checking variants against the reference, then timing them."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np

from gmmspec.backends.protocol import Backend, Plan
from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.tuning.spaces import Problem, space_for
from gmmspec.tuning.timings import Timing
from gmmspec.tuning.trials import trial_of

_CHECKED_FRAMES = 401
# A pass is linear in N, so a longer one is timed on this much of it.
_MOST_FLOPS, _MOST_VALUES = 2_000_000_000, 2**23  # For each thread.


@cache
def fault(backend: Backend, problem: Problem, plan: Plan) -> str | None:
    """Why a plan cannot be used, judging by a small input; or None if it can."""
    try:
        trial_of(problem._replace(frames=_CHECKED_FRAMES)).verify(backend, plan)
    except DeviceMemoryError:
        raise
    except BackendError as error:
        return str(error)
    return None


def measure(
    backend: Backend, problem: Problem, threads: int, rounds: int, advance: Callable[[], None] = lambda: None
) -> list[Timing]:
    """Time every variant on one problem. `advance` is called once for each."""
    # A GPU needs a far longer pass to show its rate, and has no use for a thread count.
    threads, breadth = (1, 128) if backend.name == "cuda" else (threads, threads)
    affordable = (
        min(_MOST_FLOPS * problem.frames // problem.flops, _MOST_VALUES // problem.dimensions) * breadth
    )
    count = min(problem.frames, max(1536 * breadth, affordable))
    short, full = (trial_of(problem._replace(frames=size)) for size in (min(count, _CHECKED_FRAMES), count))
    plans = [
        Plan(variant, np.dtype(problem.dtype), threads) for variant in space_for(backend.name, problem.form)
    ]
    errors: dict[Plan, str] = {}
    for plan in plans:
        try:
            short.verify(backend, plan)
        except (BackendError, MemoryError) as error:
            errors[plan] = str(error)
        advance()
    samples: dict[Plan, list[float]] = {plan: [] for plan in plans if plan not in errors}
    # Taking turns spreads a busy spell over all variants. Short passes get more turns.
    deadline = time.perf_counter() + 0.06 * rounds
    while samples and (rounds > 0 or time.perf_counter() < deadline):
        rounds -= 1
        fastest = min(min(seconds, default=np.inf) for seconds in samples.values())
        for plan, seconds in samples.items():
            # The first run may include copying the frames. After a second, the hopeless are left alone.
            if len(seconds) < 2 or min(seconds) < 3 * fastest:
                seconds.append(backend.seconds(partial(full.run, backend, plan)) * problem.frames / count)
    key = (backend.name, *backend.device(), threads, backend.template_version, *problem)
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    best = {plan: float(f"{min(seconds):.4g}") for plan, seconds in samples.items()}
    return [Timing(*key, plan.variant.name, best.get(plan), errors.get(plan), now) for plan in plans]
