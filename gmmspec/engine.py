"""Running a pass: which backend, which variant, and in what arithmetic."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import isfinite
from typing import Any, Literal, TypeVar

import numpy as np

from gmmspec.backends import BACKENDS, CUDA
from gmmspec.backends.distances import CompiledDistances, Distances, NumpyDistances
from gmmspec.backends.frames import Array, Frames
from gmmspec.backends.mixture import Mixture, Statistics, inverse_cholesky
from gmmspec.backends.openmp import compiled_inverse_cholesky
from gmmspec.backends.protocol import Backend, Plan, Scores, flops_per_frame
from gmmspec.backends.task import Task, perform
from gmmspec.errors import BackendError, FallbackWarning, StoreError
from gmmspec.jit import Library, default_threads, load_library
from gmmspec.tuning import choice, measure, placement
from gmmspec.tuning.spaces import Problem

BackendName = Literal["auto", "openmp", "cuda", "numpy"]
Result = TypeVar("Result")

_DOUBLE = np.dtype(np.float64)
_TYPE_NAMES = {4: "float32", 8: "float64"}
# Per thread: about a minute, several times what compiling and timing all variants takes.
_FLOPS_WORTH_TUNING = 3e12

_LARGEST_OWN_FACTORISATION = 1024  # Beyond it, LAPACK's blocking for the cache wins.

_given_up: set[str] = set()  # The backends that `auto` has found not to work in this process.


def strain_limit(dtype: np.dtype[Any], dimensions: int) -> float:
    """The `Mixture.strain` up to which log-likelihoods are good to 1e-5 in float32 and 1e-9 in float64."""
    return (200 + 32 * dimensions) * (1 if dtype.itemsize == 4 else 1e4)


def _give_up(name: str, error: BackendError) -> None:
    _given_up.add(name)
    instead = "the CPU" if name == "cuda" else "NumPy, which is much slower"
    warnings.warn(f"using {instead}: {error}", FallbackWarning, stacklevel=3)


def _first_sound(backend: Backend, plans: Iterable[Plan], problem: Problem, small: Problem) -> Plan:
    """GPUs and their compilers vary too much to take a kernel on trust, so there it must first solve `small`."""
    fault: str | None = "all failed when they were measured; see `gmmspec autotune`"
    for plan in plans:
        if backend is not CUDA or not (fault := measure.fault(backend, small, plan)):
            return plan
    raise BackendError(f"no {backend.name} variant works for {problem}: {fault}")


@dataclass(frozen=True)
class Engine:
    """A choice of backend and thread count."""

    backend: BackendName = "auto"
    threads: int | None = None
    prefers_gpu: bool = False  # Under `auto`; see `for_job`.

    def __post_init__(self) -> None:
        if self.backend != "auto" and self.backend not in BACKENDS:
            raise ValueError(f"backend must be one of auto, {', '.join(BACKENDS)}; got {self.backend!r}")
        if self.threads is not None and not (
            isinstance(self.threads, int | np.integer) and 0 < self.threads <= 4096
        ):
            raise ValueError(f"threads must be a whole number from 1 to 4096, or None; got {self.threads!r}")

    def thread_count(self, backend: Backend | None = None) -> int:
        return 1 if backend is CUDA else int(self.threads or default_threads())

    def run(self, job: Callable[[Backend], Result]) -> Result:
        """Run `job` on the backend asked for. Only `auto` steps down when that fails."""
        if self.backend != "auto":
            return job(BACKENDS[self.backend])
        for name in ("cuda", "openmp") if self.prefers_gpu else ("openmp",):
            if name not in _given_up:
                try:
                    return job(BACKENDS[name])
                except BackendError as error:
                    _give_up(name, error)
        return job(BACKENDS["numpy"])

    def for_job(self, problem: Problem, passes: float, frames: Frames | None) -> "Engine":
        """This engine, knowing whether a job is worth the GPU. `frames` is None if they come in chunks."""
        if self.backend != "auto" or "cuda" in _given_up:
            return self
        if frames is not None and frames.on_device:
            return replace(self, prefers_gpu=True)
        if not placement.pycuda_is_installed():
            return self
        copies = passes if frames is None else 0 if CUDA.holds(frames) else 1
        rows = len(frames.whole) if frames is not None else problem.frames
        copied_bytes = copies * rows * problem.dimensions * np.dtype(problem.dtype).itemsize
        try:
            if placement.gpu_wins(problem, self.thread_count(), passes, copied_bytes):
                return replace(self, prefers_gpu=True)
        except BackendError as error:
            _give_up("cuda", error)
        return self

    def problem(self, mixture: Mixture, dtype: np.dtype[Any], frames: int) -> Problem:
        count, dimensions = mixture.means.shape
        # A short pass is over before this question is answered.
        separated = flops_per_frame(mixture.form, count, dimensions) * frames > 1e8 and mixture.separated
        return Problem(mixture.form, _TYPE_NAMES[dtype.itemsize], count, dimensions, frames, separated)

    def _plan(
        self, backend: Backend, frames: Frames, mixture: Mixture, careful: bool, like: Problem | None
    ) -> Plan:
        """The fastest variant among those that are accurate for these parameters."""
        arithmetic, dimensions, threads = frames.dtype, frames.dimensions, self.thread_count(backend)
        # Centring cannot help nearly collinear dimensions; more digits do.
        if careful or mixture.collinearity > 4 * strain_limit(arithmetic, dimensions):
            arithmetic = _DOUBLE
        centred = careful or not mixture.central_strain <= strain_limit(arithmetic, dimensions)
        like = like or self.problem(mixture, arithmetic, len(frames))
        ranking = choice.choose(backend, like.bucket(), threads).ranking
        plans = (Plan(variant, arithmetic, threads) for variant in ranking if variant.centred or not centred)
        # Enough components to span two of a kernel's groups, unless that makes the check slow.
        small = Problem(
            mixture.form, _TYPE_NAMES[frames.dtype.itemsize], 17 if dimensions < 100 else 2, dimensions, 0
        )
        return _first_sound(backend, plans, like, small)

    def perform(self, task: Task) -> Sequence[Array]:
        """Run a task, by the variant that the tuner ranks first."""
        problem = Problem(task.name, "float32", *task.shape)

        def job(backend: Backend) -> Sequence[Array]:
            threads = self.thread_count(backend)
            ranking = choice.choose(backend, problem.bucket(), threads).ranking
            plans = (Plan(variant, np.dtype(np.float32), threads) for variant in ranking)
            return perform(task, backend, _first_sound(backend, plans, problem, problem._replace(frames=0)))

        return self.for_job(problem, 1, None).run(job)

    def accumulate(
        self, frames: Frames, mixture: Mixture, anchors: Array | None = None, like: Problem | None = None
    ) -> Statistics:
        """One E pass and its sums.

        Given `anchors`, the sums are about them and in float64, whatever that costs.
        Given `like`, the variant is the one for that problem, which saves compiling another.
        """

        def job(backend: Backend) -> Statistics:
            plan = self._plan(backend, frames, mixture, anchors is not None, like)
            points = np.empty(mixture.means.shape)
            if anchors is None:
                points[...] = (mixture.means if plan.variant.centred else mixture.centre).astype(
                    plan.arithmetic
                )
            else:
                points[...] = anchors
            return backend.accumulate(frames, mixture, points, plan)

        sums = self.run(job)
        # Bad input shows in the sums, which spares every call a pass over the data.
        if isfinite(sums.log_likelihood + sums.second.sum()):
            return sums
        frames.require_finite()
        if anchors is not None:
            raise ValueError("the values are too large for float64 arithmetic; scale the data")
        return self.accumulate(frames, mixture, mixture.means, like)

    def score(self, frames: Frames, mixtures: list[Mixture], out: Scores) -> Scores:
        """Fill `out` for mixtures of one form."""
        together = Mixture.concatenate(mixtures)
        starts = np.array([0, *accumulate(len(mixture.weights) for mixture in mixtures)])

        def job(backend: Backend, careful: bool) -> None:
            backend.score(frames, together, starts, self._plan(backend, frames, together, careful, None), out)

        engine = self.for_job(self.problem(together, frames.dtype, len(frames)), 0.5, frames)
        engine.run(lambda backend: job(backend, False))
        if out.log_likelihoods.size and not isfinite(out.log_likelihoods.min()):
            frames.require_finite()
            engine.run(lambda backend: job(backend, True))
            # A frame can be so far out that even its log-density overflows.
            out.log_likelihoods[np.isnan(out.log_likelihoods)] = -np.inf
        return out

    def factorise(self, matrices: Array) -> Array:
        """As `inverse_cholesky`."""

        def job(backend: Backend) -> Array:
            if backend.name == "numpy" or matrices.shape[1] > _LARGEST_OWN_FACTORISATION:
                return inverse_cholesky(matrices)
            return compiled_inverse_cholesky(matrices, self.thread_count())

        return self.on_cpu().run(job)

    def on_cpu(self) -> "Engine":
        """For the work that stays on the host whatever the backend."""
        return Engine("auto", self.threads) if self.backend == "cuda" or self.prefers_gpu else self

    def cpu_kernel(self, template: str, **context: int | str) -> Library | None:
        """A template from `templates/cpu`, compiled; or None where this engine comes down to NumPy."""
        return self.on_cpu().run(
            lambda backend: None if backend.name == "numpy" else load_library(template, **context)
        )

    def distances(self, frames: Frames, origin: Array) -> Distances:
        """The inner loops of k-means for these frames."""
        return self.on_cpu().run(
            lambda backend: (
                NumpyDistances(frames, origin)
                if backend.name == "numpy"
                else CompiledDistances(frames, origin, self.thread_count())
            )
        )

    def tune_if_worthwhile(self, problem: Problem, passes: int) -> None:
        """Measure an unknown problem first, if the job is long enough to repay that."""
        breadth = 1000 if self.backend == "cuda" or self.prefers_gpu else self.thread_count()
        if problem.flops * passes < _FLOPS_WORTH_TUNING * breadth:
            return
        from gmmspec.tuning import store

        def job(backend: Backend) -> None:
            threads = self.thread_count(backend)
            if not choice.choose(backend, problem.bucket(), threads).measured:
                store.add([])  # Find out first whether the results can be kept.
                store.add(measure.measure(backend, problem, threads, rounds=2))
                choice.refresh()

        try:
            self.run(job)
        except StoreError as error:
            warnings.warn(f"{error}; going on without it", FallbackWarning, stacklevel=2)
