"""The ways to a fitted mixture. They differ in their start and in their steps, and share the one EM loop."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from math import ceil, log
from typing import Any, Literal

import numpy as np

from gmmspec.kernel import deferral
from gmmspec.mixture import kmeans, passes
from gmmspec.mixture.em import iterate
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.gaps import fullest
from gmmspec.mixture.kernels import incomplete_reference, reference
from gmmspec.mixture.maximisation import EMPTY_SHARE, FORMS, blend, topped_up
from gmmspec.mixture.merging import merged_down
from gmmspec.mixture.parameters import Mixture, flops_per_frame
from gmmspec.mixture.samples import LEAST_SAMPLE, Sampler
from gmmspec.mixture.sources import Source
from gmmspec.mixture.start import Start, starting_mixture
from gmmspec.mixture.statistics import Statistics
from gmmspec.mixture.steps import DensePasses, ExtrapolatedSteps, Gather, PlainSteps, Recipe
from gmmspec.mixture.truncation import TruncatedPasses, may_pay
from gmmspec.types import Array

SolverName = Literal["em", "fast"]
# Those fields of a `Mixture` that the user has given for the start.
Given = Mapping[str, Any]

_USUAL_STEPS, MANY_STEPS = 25, 100
_MOST_GROWTH = 5  # From one sample to the next.
_MOST_SPARES = 16  # Beyond some dozens of components, a few misplaced ones hardly show.
# With fewer components than this, one wrong merge can decide the fit, so a start without spares is tried as well.
_MANY_COMPONENTS = 16
_FLOPS_OF_A_LARGE_PASS = 2e9
_USUAL_EARLY_STEPS, _MOST_EARLY_STEPS = 10, 100
# Early steps end when one gains less than this, or less than this share of what a fit to the sample gains from noise.
_EARLY_TOLERANCE, _SHARE_OF_NOISE = 1e-3, 0.02


class Solver:
    """scikit-learn's start and steps."""

    def __init__(self, source: Source, components: int, recipe: Recipe) -> None:
        self._source, self._components, self._recipe = source, components, recipe
        self.clusters_found = components  # Fewer, if k-means has left some empty in a start.
        # For work on this machine. Other machines choose their own threads.
        self._here = recipe._replace(engine=recipe.engine.with_threads_settled())

    def likely_steps(self, iterations: int, tolerance: float) -> int:
        return min(iterations, self._usual_steps()) if tolerance else iterations

    def _usual_steps(self) -> int:
        return MANY_STEPS if self._source.has_gaps else _USUAL_STEPS

    def as_one_job(self, starts: int, steps: int) -> AbstractContextManager[None]:
        """Within it, a fit of so many starts and about so many steps compiles either all that it needs or nothing."""
        if self._recipe.engine.backend != "auto":
            return nullcontext()
        source, form = self._source, FORMS[self._recipe.covariance]
        sizes = (self._components, source.dimensions, source.count)

        def seconds() -> float:
            of_pass = incomplete_reference.seconds_of_pass if source.has_gaps else reference.seconds_of_pass
            return starts * kmeans.reference_seconds(*sizes) + steps * of_pass(form, *sizes)

        kind = (form, source.dimensions, source.dtype, source.has_gaps)
        return deferral.as_one_job(kind, sizes, seconds, self._must_compile(starts))

    def _must_compile(self, starts: int) -> bool:
        return False

    def start(self, method: Start, random: "np.random.RandomState", given: Given) -> Mixture:
        return self._start_from(self._source.sample(random), method, random, given)

    def steps(self, mixture: Mixture, count: int) -> PlainSteps:
        """About `count` of them will be taken, on all frames."""
        recipe = self._placed(self._source, mixture, count)
        return PlainSteps(mixture, DensePasses(self._source, recipe.engine), self._source.dtype, recipe)

    def partial_step(self, mixture: Mixture, rate: float) -> PlainSteps:
        """A step in which the frames get the share `rate` of the say, and the present parameters the rest."""
        recipe = self._placed(self._source, mixture, 1)
        one_pass = DensePasses(self._source, recipe.engine)

        def gather(mixture: Mixture, anchors: Array | None) -> Statistics:
            return blend(one_pass(mixture, anchors), mixture, rate, recipe.reg_covar)

        return PlainSteps(mixture, gather, self._source.dtype, recipe)

    def _start_from(
        self, frames: Frames, method: Start, random: "np.random.RandomState", given: Given
    ) -> Mixture:
        mixture = self._fresh_mixture(frames, self._components, method, random)
        # Given means get the variances of clusters that have nothing to do with them.
        return replace(self._widened(mixture) if "means" in given else mixture, **given)

    def _widened(self, mixture: Mixture) -> Mixture:
        """With the variance that filling any gaps has taken. It can blur near clusters together, so few starts use it."""
        if not self._source.has_gaps:
            return mixture
        return self._source.observed.widened(mixture, self._recipe.covariance == "spherical")

    def _fresh_mixture(
        self, frames: Frames, count: int, method: Start, random: "np.random.RandomState", rough: bool = False
    ) -> Mixture:
        engine, covariance, reg_covar, _ = self._here
        mixture = starting_mixture(
            self._source.filled(frames), count, method, random, engine, covariance, reg_covar, rough
        )
        self.clusters_found = min(self.clusters_found, int(np.count_nonzero(mixture.weights > EMPTY_SHARE)))
        return mixture

    def _placed(self, source: Source, mixture: Mixture, count: int) -> Recipe:
        """The recipe for about so many steps."""
        problem = passes.problem_of(mixture, source.dtype, source.count)
        engine = (self._here if source.is_local else self._recipe).engine
        return self._recipe._replace(
            engine=passes.engine_for_fit(engine, problem, count, source.whole, source.is_local)
        )


class FastSolver(Solver):
    """It starts with spare components and on growing samples, looks ahead at each step, and truncates large passes."""

    def __init__(self, source: Source, components: int, recipe: Recipe) -> None:
        super().__init__(source.in_memory_if_small(), components, recipe)
        dimensions, form = source.dimensions, FORMS[recipe.covariance]
        # What it takes to estimate a component.
        self._least_frames = 8 + (3 * dimensions // 2 if form == "full" else 0)
        cells = dimensions * (dimensions + 1) // 2
        spreads = {"diag": components * dimensions, "full": components * cells, "tied": cells}
        self._parameter_count = components * dimensions + spreads[form]

    def _must_compile(self, starts: int) -> bool:
        # Rounding can steer a fit to a sample towards another optimum, and one seed should give one fit.
        return bool(starts and self._sample_sizes(self._source.count))

    def start(self, method: Start, random: "np.random.RandomState", given: Given) -> Mixture:
        """A mixture that has been fitted to the largest sample, if the frames are enough to be worth sampling."""
        frames, count = self._source.sample(random), self._components
        sizes = self._sample_sizes(len(frames))
        flops = len(frames) * flops_per_frame(FORMS[self._recipe.covariance], count, frames.dimensions)
        is_large = flops >= _FLOPS_OF_A_LARGE_PASS and count >= _MANY_COMPONENTS
        # Without reg_covar, a component can collapse in a sample, or among spares, that would not otherwise.
        with suppress(np.linalg.LinAlgError):
            if sizes:
                sampler = Sampler(frames, self._here.engine, self._source.filled(frames))
                return self._start_on_samples(sampler, sizes, method, random, given)
            if self._source.has_gaps:
                return self._likeliest_start(frames, method, random, given)
            if is_large and self._has_spares(frames, given):
                return self._start_with_spares(frames, method, random)
        return self._start_from(frames, method, random, given)

    def steps(self, mixture: Mixture, count: int) -> PlainSteps:
        recipe = self._placed(self._source, mixture, count)
        return ExtrapolatedSteps(
            mixture, _passes_over(self._source, mixture, recipe), self._source.dtype, recipe
        )

    def _sample_sizes(self, available: int) -> list[int]:
        """They grow by one factor, and stop that factor short of all the frames."""
        # With fewer frames than parameters, components settle on noise, and later steps cannot free them.
        least, total = max(LEAST_SAMPLE, self._parameter_count), self._source.count
        if 2 * least > total:
            return []
        count = ceil(log(total / least, _MOST_GROWTH))
        sizes = (round(least * (total / least) ** (index / count)) for index in range(count))
        return sorted({min(size, available) for size in sizes})

    def _has_spares(self, frames: Frames, given: Given) -> bool:
        return not given and len(frames) >= 4 * self._components * self._least_frames

    def _start_on_samples(
        self, sampler: Sampler, sizes: list[int], method: Start, random: "np.random.RandomState", given: Given
    ) -> Mixture:
        mixture = self._likeliest_start(sampler.draw(sizes[0], random), method, random, given)
        for size in sizes[1:]:
            _, mixture = self._early_fit(sampler.draw(size, random), mixture)
        return mixture

    def _likeliest_start(
        self, sample: Frames, method: Start, random: "np.random.RandomState", given: Given
    ) -> Mixture:
        """Of up to three, each after its early steps."""
        starts = []
        if self._has_spares(sample, given):
            starts.append(self._start_with_spares(sample, method, random))
        if not starts or self._components < _MANY_COMPONENTS:
            starts.append(self._start_from(sample, method, random, given))
        if self._source.has_gaps:
            trusted = fullest(sample, self._components * self._least_frames)
            starts.append(self._start_from(trusted, method, random, given))
        return max((self._early_fit(sample, start) for start in starts), key=lambda fit: fit[0])[1]

    def _start_with_spares(self, sample: Frames, method: Start, random: "np.random.RandomState") -> Mixture:
        """With spare components no cluster goes without one, and a few steps show which are needed least."""
        spares = min(max(2, self._components // 2), _MOST_SPARES)
        mixture = self._fresh_mixture(sample, self._components + spares, method, random, rough=True)
        _, mixture = self._early_fit(sample, self._widened(mixture), slack=2)
        return merged_down(mixture, self._components)

    def _early_fit(self, sample: Frames, mixture: Mixture, slack: float = 1) -> tuple[float, Mixture]:
        """The log-likelihood and the mixture after steps on a sample, to `slack` times the usual tolerance."""
        source = self._source.part(sample)
        recipe = self._placed(source, mixture, _USUAL_EARLY_STEPS)
        one_pass = _passes_over(source, mixture, recipe)

        def gather(mixture: Mixture, anchors: Array | None) -> Statistics:
            return topped_up(one_pass(mixture, anchors), mixture, self._least_frames / len(sample))

        steps = ExtrapolatedSteps(mixture, gather, source.dtype, recipe)
        tolerance = slack * max(_EARLY_TOLERANCE, _SHARE_OF_NOISE * self._parameter_count / len(sample))
        history: list[float] = []
        iterate(steps, _MOST_EARLY_STEPS, history, tolerance, last_gain=steps.last_gain)
        return history[-1], steps.mixture


def _passes_over(source: Source, mixture: Mixture, recipe: Recipe) -> Gather:
    """Truncated passes keep a label for each frame, and so need the frames in one piece. They know no gaps."""
    if source.whole is not None and not source.has_gaps and may_pay(mixture, source.count):
        return TruncatedPasses(source.whole, recipe.engine)
    return DensePasses(source, recipe.engine)


class PlainSolverForGaps(FastSolver):
    """scikit-learn's steps from the fast solver's start. k-means alone is too easily misled by what fills the gaps.

    For that start it also fetches small chunks into memory, and compiles at once if it samples.
    """

    def start(self, method: Start, random: "np.random.RandomState", given: Given) -> Mixture:
        # Given values are to be those of the first counted step, so no early steps may move them.
        if "means" in given:
            return Solver.start(self, method, random, given)
        return replace(super().start(method, random, given={}), **given)

    def steps(self, mixture: Mixture, count: int) -> PlainSteps:
        return Solver.steps(self, mixture, count)


SOLVERS: dict[str, type[Solver]] = {"em": Solver, "fast": FastSolver}


def solver_for(name: SolverName, source: Source, components: int, recipe: Recipe) -> Solver:
    if not isinstance(name, str) or name not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(SOLVERS)}; got {name!r}")
    kind = PlainSolverForGaps if name == "em" and source.has_gaps else SOLVERS[name]
    return kind(source, components, recipe)
