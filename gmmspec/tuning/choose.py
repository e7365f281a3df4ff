"""Ranking the variants for a problem from what has been measured."""

import warnings
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache
from math import hypot, inf, log2, prod
from typing import NamedTuple

from gmmspec.backends.protocol import Backend
from gmmspec.errors import FallbackWarning, StoreError
from gmmspec.tuning.location import may_hold_timings
from gmmspec.tuning.problem import DISAGREES, UNSUITED, Problem, Tunable, Variant
from gmmspec.tuning.timings import Timing, shipped_timings

# One neighbour's winner is often noise; a few of them agree on what is reliably near the best.
_NEIGHBOURS = 3


class Choice(NamedTuple):
    ranking: tuple[Variant, ...]  # Best first, without those that failed on this device.
    reason: str
    measured: bool  # Whether the ranking rests on this device's timings of all variants that suit this key.


class Contest(NamedTuple):
    """All timings of one problem: the median seconds of each variant, infinite if it last failed."""

    problem: Problem
    threads: int
    seconds: dict[str, float]


def contests(timings: Iterable[Timing]) -> list[Contest]:
    from statistics import median  # Slow to import, and needless until something has been measured.

    grouped: dict[tuple[Problem, int], dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for timing in timings:
        # Such a variant has not failed, and may be the only one that suits another call with this key.
        if timing.error != UNSUITED:
            grouped[timing.problem, timing.threads][timing.variant].append(timing.seconds)
    return [
        Contest(*key, {name: median(filter(None, all_)) if all_[-1] else inf for name, all_ in runs.items()})
        for key, runs in grouped.items()
    ]


def _distance(contest: Contest, problem: Problem, threads: int) -> float:
    """In octaves. Once a pass fills a few tiles, N and the thread count matter little."""
    other = contest.problem
    return hypot(
        log2(other.components / problem.components),
        log2(other.dimensions / problem.dimensions) * 1.5,
        log2(other.frames / problem.frames) / 4,
        log2(contest.threads / threads) / 2,
        2 * (other.dtype != problem.dtype),
        8 * (other.separated != problem.separated),
    )


def rank(
    space: tuple[Variant, ...],
    known: list[Contest],
    key: Problem,
    threads: int,
    unsuited: Container[str] = (),
) -> Choice | None:
    """Rank by the contests of this key, or else by the nearest. None if no contest is comparable.

    `unsuited` names the variants that are in no contest of this key because they did not suit its example.
    """
    comparable = [c for c in known if c.problem.form == key.form and min(c.seconds.values()) < inf]
    exact = [c for c in comparable if c.problem.bucket() == key and c.threads == threads]
    nearest = exact or sorted(comparable, key=lambda c: _distance(c, key, threads))[:_NEIGHBOURS]
    if not nearest:
        return None

    def regret(variant: Variant) -> float:
        # A variant that failed on another problem, or was not tried there, counts as slow.
        return sum(
            min(c.seconds.get(variant.name, inf) / min(c.seconds.values()), 10)
            / (0.25 + _distance(c, key, threads)) ** 2
            for c in nearest
        )

    sound = [v for v in space if all(c.seconds.get(v.name) != inf for c in exact)]
    where = "at this key" if exact else f"at the nearest key, {nearest[0].problem}"
    all_were_tried = all(any(v.name in c.seconds or v.name in unsuited for c in exact) for v in space)
    # Tiny problems can tie to the nanosecond. The name then decides, as it does in what the tuner prints.
    ranking = sorted(sound, key=lambda variant: (regret(variant), variant.name if all_were_tried else ""))
    return Choice(tuple(ranking), where, all_were_tried)


@cache
def _timings(backend: Backend) -> dict[str, list[Timing]]:
    """What is known of a backend's kernels, by source, in order of trust. The first two are of this very device."""
    device = backend.device()
    own: list[Timing] = []
    if may_hold_timings():
        from gmmspec.tuning import store

        try:
            own = store.read(device.name)
        except StoreError as error:
            warnings.warn(f"{error}; going on without it", FallbackWarning, stacklevel=2)
    relatives = [t for t in shipped_timings() if t.family == device.family]
    return {
        "measured on this device": own,
        "from variants_db for this device": [t for t in relatives if t.device == device.name],
        f"from variants_db for other {device.family} devices": relatives,
        # Even these know more than the declared order, such as that skipping pays when components are separated.
        "from variants_db for other kinds of device": shipped_timings(),
    }


def of_kernel(timings: Iterable[Timing], kernel: Tunable, backend: Backend) -> list[Timing]:
    """Those that were taken of this kernel as it is now, on this backend."""
    current = (backend.name, kernel.name, kernel.version)
    return [t for t in timings if (t.backend, t.form, t.template_version) == current]


@cache
def _sources(kernel: Tunable, backend: Backend) -> list[tuple[str, list[Contest]]]:
    """The kernel's contests in each source of `_timings`."""
    sources = []
    for name, timings in _timings(backend).items():
        relevant = of_kernel(timings, kernel, backend)
        sources.append((name, contests(relevant) if relevant else []))
    return sources


@cache
def choose(kernel: Tunable, backend: Backend, key: Problem, threads: int) -> Choice:
    """Rank the variants for a bucketed problem."""
    space = kernel.variants(backend.name)
    if len(space) == 1:
        return Choice(space, "the only variant", measured=True)
    for index, (name, known) in enumerate(_sources(kernel, backend)):
        timings = of_kernel(_timings(backend)[name], kernel, backend)
        unsuited = {t.variant for t in timings if t.error == UNSUITED and t.problem.bucket() == key}
        if choice := rank(space, known, key, threads, unsuited):
            return Choice(choice.ranking, f"{name}, {choice.reason}", choice.measured and index < 2)
    return Choice(space, "the default, since nothing like it has been measured", measured=False)


@cache
def disagreements(kernel: Tunable, backend: Backend) -> dict[str, str]:
    """The variants that gave a wrong result on some problem when they were last tuned on it, each with the details."""
    own = of_kernel(_timings(backend)["measured on this device"], kernel, backend)
    latest = {(t.variant, t.problem, t.threads): t for t in own}
    wrong = (timing for timing in latest.values() if DISAGREES in (timing.error or ""))
    return {timing.variant: f"when it was tuned on {timing.problem}, {timing.error}" for timing in wrong}


def timings_of(kernel: Tunable) -> list[Timing]:
    """Of any device and backend: the database's, then the shipped ones."""
    from gmmspec.tuning import store

    known = (store.read() if may_hold_timings() else []) + shipped_timings()
    return [t for t in known if (t.form, t.template_version) == (kernel.name, kernel.version)]


def work_of(kernel: Tunable, problem: Problem) -> int:
    """In flops. A kernel that does not declare them is taken to do a multiply-add for each of M x D x N."""
    return kernel.flops(problem) or 2 * prod(problem.sizes)


def expected_seconds(kernel: Tunable, backend: Backend, problem: Problem, threads: int) -> float | None:
    """The best time of the nearest problem measured on this very device, scaled to this one."""
    for _, known in _sources(kernel, backend)[:2]:
        alike = [c for c in known if c.problem.dtype == problem.dtype and min(c.seconds.values()) < inf]
        if nearest := min(alike, key=lambda c: _distance(c, problem, threads), default=None):
            scale = work_of(kernel, problem) / work_of(kernel, nearest.problem) * nearest.threads / threads
            return min(nearest.seconds.values()) * scale
    return None


def refresh() -> None:
    """Read the database again at the next choice."""
    for remembered in (_timings, _sources, choose, disagreements):
        remembered.cache_clear()
