"""The Gaussian mixture."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import Any, Self, Union

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.backends.engine import BackendName, Engine
from gmmspec.files import FilePath, load_arrays, save_arrays
from gmmspec.mixture import conditioning, incomplete, passes
from gmmspec.mixture.conditioning import Columns, checked_columns, other_columns
from gmmspec.mixture.conversion import check_sizes, mixture_from, public_shape
from gmmspec.mixture.em import iterate
from gmmspec.mixture.frames import BLOCK_VALUES, Frames, unmasked
from gmmspec.mixture.gaps import Missing, has_gaps
from gmmspec.mixture.maximisation import Covariance, Frozen, checked_frozen
from gmmspec.mixture.parameters import Mixture
from gmmspec.mixture.progress import ProgressCallback
from gmmspec.mixture.solvers import Solver, SolverName, solver_for
from gmmspec.mixture.sources import Data, Source, as_frames, source_of
from gmmspec.mixture.steps import DensePasses, Recipe
from gmmspec.types import Array

# Here and in annotations the name is quoted, because importing numpy.random would add a fifth to our own import.
Seed = Union[int, "np.random.RandomState", None]

_FORMAT, _VERSION = "gmmspec mixture", 1
_STORED = ("weights", "means", "covariances", "covariance", "reg_covar")
_COMPONENTS_PER_CALL = 512  # Beyond this, a tile of scores no longer fits in cache.


def _random_state(seed: Seed) -> "np.random.RandomState":
    return seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)


class GMM:
    """A mixture of M Gaussians in D dimensions.

    Frames are an (N, D) array or a `Frames`. float32 frames are worked on in float32, wherever that is
    accurate, and all others in float64. Parameters are always float64.

    Args:
        components: M.
        dimensions: D.
        covariance: "diag", "full", "spherical" or "tied".
        backend: "auto", or the name of one that must be used.
        threads: CPU threads. By default, as many as affinity, OMP_NUM_THREADS and threadpoolctl allow.
        reg_covar: Added to every variance, so that a collapsed component stays finite.
        seed: For the k-means start, and the samples of the fast solver.
        missing: With "marginalize", NaN is a missing entry, and only the observed entries count.
    """

    missing: Missing = "raise"  # Also that of a model that was pickled without one.

    def __init__(
        self,
        components: int,
        dimensions: int,
        covariance: Covariance = "diag",
        *,
        backend: BackendName = "auto",
        threads: int | None = None,
        reg_covar: float = 1e-6,
        seed: Seed = 0,
        missing: Missing = "raise",
    ) -> None:
        check_sizes(components, dimensions, covariance)
        if not 0 <= reg_covar < np.inf:
            raise ValueError(f"reg_covar must be finite and not negative, got {reg_covar}")
        if missing not in ("raise", "marginalize"):
            raise ValueError(f"missing must be raise or marginalize, got {missing!r}")
        self.components, self.dimensions = int(components), int(dimensions)
        self.covariance: Covariance = covariance
        self.reg_covar, self.seed, self.missing = reg_covar, seed, missing
        self.history: list[float] = []  # The mean log-likelihood before each step of the last `train`.
        self._engine = Engine(backend, threads)
        self._parameters: Mixture | None = None

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance: Covariance = "diag",
        *,
        backend: BackendName = "auto",
        threads: int | None = None,
        reg_covar: float = 1e-6,
        missing: Missing = "raise",
    ) -> Self:
        """A mixture with given parameters, shaped as the properties of the same names."""
        mixture = mixture_from(weights, means, covariances, covariance)
        components, dimensions = mixture.means.shape
        empty = cls(
            components,
            dimensions,
            covariance,
            backend=backend,
            threads=threads,
            reg_covar=reg_covar,
            missing=missing,
        )
        return empty._with(mixture)

    def _with(self, mixture: Mixture) -> Self:
        other = copy(self)
        other.components, other.dimensions = mixture.means.shape
        other.history, other._parameters = [], mixture
        return other

    @property
    def _mixture(self) -> Mixture:
        if self._parameters is None:
            raise ValueError("this mixture has no parameters yet; call train first")
        return self._parameters

    @property
    def weights(self) -> Array:
        """A copy of the weights, (M,)."""
        return self._mixture.weights.copy()

    @property
    def means(self) -> Array:
        """A copy of the means, (M, D)."""
        return self._mixture.means.copy()

    @property
    def covariances(self) -> Array:
        """A copy of the covariances: (M, D) if diag, (M, D, D) if full, (M,) if spherical, (D, D) if tied."""
        return public_shape(self._mixture.covariances, self.covariance).copy()

    def __repr__(self) -> str:
        return f"GMM({self.components}, {self.dimensions}, covariance={self.covariance!r})"

    def _require_dimensions(self, dimensions: int) -> None:
        if dimensions != self.dimensions:
            raise ValueError(f"the frames have {dimensions} dimensions, but the mixture {self.dimensions}")

    def _frames(self, frames: ArrayLike | Frames) -> Frames:
        self._require_dimensions((frames := as_frames(frames)).dimensions)
        return frames

    def train(
        self,
        frames: Data,
        iterations: int = 10,
        *,
        weights: ArrayLike | None = None,
        tolerance: float = 0.0,
        progress: ProgressCallback | None = None,
        solver: SolverName = "em",
        frozen: Frozen = None,
    ) -> Self:
        """Run EM from the present parameters, or from k-means if there are none yet.

        Args:
            frames: (N, D), or a re-iterable of (n, D) chunks.
            iterations: The most EM steps to take.
            weights: (N,). A weight of 2 counts as the frame twice.
            tolerance: Stop once the mean log-likelihood changes by less than this.
            progress: Called after each step with its number and that mean log-likelihood.
            solver: "em" takes scikit-learn's steps. "fast" starts on samples of the frames, and takes longer and
                cheaper steps. Only those on all the frames count as `iterations`.
            frozen: Any of "weights", "means" and "covariances", which then stay as they are.
        """
        source = self._source(frames, weights)
        if source.rows < self.components:
            raise ValueError(f"fewer frames ({source.rows}) than components ({self.components})")
        source.require_weight()
        if checked_frozen(frozen) and self._parameters is None:
            raise ValueError("frozen parameters need their values: use from_parameters, or train first")
        chosen, before = self._solver(solver, source, frozen), (self._parameters, self.history)
        try:
            with chosen.as_one_job(int(self._parameters is None), chosen.likely_steps(iterations, tolerance)):
                if self._parameters is None:
                    self._parameters = chosen.start("kmeans", _random_state(self.seed), given={})
                self._solve(chosen, iterations, tolerance, progress)
        except ValueError:
            # Only a refusal is undone. A fit that is interrupted keeps the steps that it has taken.
            self._parameters, self.history = before
            raise
        return self

    def _source(self, frames: Data, weights: ArrayLike | None) -> Source:
        return source_of(frames, weights, allows_nan=self.missing == "marginalize")

    def _recipe(self, frozen: Frozen = None) -> Recipe:
        return Recipe(self._engine, self.covariance, self.reg_covar, checked_frozen(frozen))

    def _solver(self, name: SolverName, source: Source, frozen: Frozen) -> Solver:
        self._require_dimensions(source.dimensions)
        return solver_for(name, source, self.components, self._recipe(frozen))

    def _solve(
        self,
        solver: Solver,
        iterations: int,
        tolerance: float = 0.0,
        progress: ProgressCallback | None = None,
        previous: float = -np.inf,
    ) -> bool:
        """Run EM from the present parameters, and return whether it converged."""
        steps = solver.steps(self._mixture, solver.likely_steps(iterations, tolerance))
        self.history = []

        def step() -> float:
            likelihood, self._parameters = steps(), steps.mixture
            return likelihood

        return iterate(step, iterations, self.history, tolerance, progress, previous, steps.last_gain)

    def _learn_from_batch(self, source: Source, rate: float, frozen: Frozen) -> None:
        """One step, in which the frames get the share `rate` of the say, and the present parameters the rest."""
        step = self._solver("em", source, frozen).partial_step(self._mixture, rate)
        self.history, self._parameters = [step()], step.mixture

    def statistics(self, frames: Data, *, weights: ArrayLike | None = None) -> tuple[Array, Array]:
        """Each component's share of the frames, (M,), and the sum of its offsets from the mean, (M, D)."""
        source, mixture = self._source(frames, weights), self._mixture
        self._require_dimensions(source.dimensions)
        sums = DensePasses(source, self._engine)(mixture, None).about(mixture.means)
        return sums.counts, sums.first

    def adapt(self, frames: Data, relevance: float = 16.0, *, weights: ArrayLike | None = None) -> Self:
        """A new mixture whose means have moved towards the frames, by MAP adaptation.

        A component moves halfway once `relevance` frames belong to it. Weights and covariances stay.
        """
        counts, offsets = self.statistics(frames, weights=weights)
        return self.adapt_to(counts, offsets, relevance)

    def adapt_to(self, counts: Array, offsets: Array, relevance: float = 16.0) -> Self:
        """As `adapt`, from the result of `statistics`, or from the sum of several."""
        if not 0 < relevance < np.inf:
            raise ValueError(f"relevance must be positive and finite, got {relevance}")
        if counts.shape != (self.components,) or offsets.shape != (self.components, self.dimensions):
            raise ValueError(f"these are not statistics of {self}")
        means = self._mixture.means + offsets / (counts[:, None] + relevance)
        return self._with(replace(self._mixture, means=np.ascontiguousarray(means, float)))

    def _total_score(self, frames: Frames) -> float:
        counted = frames.counted()
        return counted.weighted_sum(self.score(counted))

    def _scores(self, frames: Frames, labels: Array | None = None, posteriors: Array | None = None) -> Array:
        if self.missing == "marginalize" and has_gaps(frames):
            return incomplete.score(self._engine, frames, self._mixture, labels, posteriors)
        log_likelihoods = np.empty((1, len(frames)), frames.dtype)
        passes.score(self._engine, frames, [self._mixture], log_likelihoods, labels, posteriors)
        return np.asarray(log_likelihoods[0])

    def score(self, frames: ArrayLike | Frames) -> Array:
        """The log-likelihood of each frame, (N,)."""
        return self._scores(self._frames(frames))

    def predict(self, frames: ArrayLike | Frames) -> Array:
        """The likeliest component for each frame, (N,)."""
        data = self._frames(frames)
        self._scores(data, labels=(labels := np.empty(len(data), np.int64)))
        return labels

    def posteriors(self, frames: ArrayLike | Frames) -> Array:
        """The probability of each component for each frame, (N, M)."""
        data = self._frames(frames)
        self._scores(data, posteriors=(posteriors := np.empty((len(data), self.components), data.dtype)))
        return posteriors

    def impute(self, frames: ArrayLike | Frames) -> Array:
        """A copy of the frames in which each NaN is replaced by its expected value, given the frame's other entries."""
        data = self._frames(frames)
        filled = np.empty((len(data), self.dimensions), data.dtype)
        incomplete.score(self._engine, data, self._mixture, filled=filled)
        return filled

    def marginal(self, columns: Columns) -> Self:
        """The mixture of just these columns, in this order."""
        return self._with(conditioning.marginal(self._mixture, checked_columns(columns, self.dimensions)))

    def condition(self, columns: Columns, values: ArrayLike) -> Self:
        """The mixture of the other columns, given a value for each of these."""
        given, point = checked_columns(columns, self.dimensions), np.array(unmasked(values), float).ravel()
        if point.shape != given.shape or not np.isfinite(point).all():
            raise ValueError(f"give a finite value for each of the {len(given)} columns, got {values!r}")
        posteriors = self.marginal(given).posteriors(point[None])[0]
        return self._with(conditioning.regression(self._mixture, given).at(point, posteriors))

    def conditional_mean(self, columns: Columns, values: ArrayLike) -> Array:
        """Mixture regression: for each row of values of these K columns, the mean of the others, (N, D - K)."""
        given, table = checked_columns(columns, self.dimensions), np.asanyarray(values)
        rest = other_columns(given, self.dimensions)
        if table.ndim < 2:  # The values of one column, or else of one row.
            table = table.reshape((-1, 1) if len(given) == 1 else (1, -1))
        known = Frames(table)
        if known.dimensions != len(given):
            raise ValueError(f"the values have {known.dimensions} columns, but {len(given)} are named")
        known.require_finite(allows_nan=self.missing == "marginalize")
        of_given, regression = self.marginal(given), conditioning.regression(self._mixture, given)

        def means(block: Frames) -> Array:
            if not has_gaps(block):
                return regression.mean(block.to_numpy(), of_given.posteriors(block))
            frames = np.full((len(block), self.dimensions), np.nan, block.dtype)
            frames[:, given] = block.to_numpy()
            return self.impute(frames)[:, rest]

        result = np.empty((len(known), len(rest)), known.dtype)
        for first, block in known.pieces(max(1, BLOCK_VALUES // max(self.components, self.dimensions))):
            result[first : first + len(block)] = means(block)
        return result

    def sample(self, count: int, seed: Seed = None) -> tuple[Array, Array]:
        """Draw frames, (count, D), and the component that each came from, (count,)."""
        mixture, random = self._mixture.untied(), _random_state(seed)
        labels = random.choice(self.components, size=count, p=mixture.weights)
        frames = random.standard_normal((count, self.dimensions))
        if mixture.form == "diag":
            frames /= mixture.roots[labels]
        else:
            for m, lower in enumerate(np.linalg.cholesky(mixture.covariances)):
                frames[labels == m] @= lower.T
        return frames + mixture.means[labels], labels

    def join(self, other: "GMM", share: float = 0.5) -> Self:
        """A new mixture with the components of both, of which this one's hold `share` of the weight."""
        if (other.covariance, other.dimensions) != (self.covariance, self.dimensions):
            raise ValueError(f"cannot join {self} and {other}: covariance type and dimensions must match")
        if self.covariance == "tied":
            raise ValueError("cannot join tied mixtures: each has its own covariance")
        if not 0 <= share <= 1:
            raise ValueError(f"share must lie between 0 and 1, got {share}")
        weights = np.concatenate([share * self._mixture.weights, (1 - share) * other._mixture.weights])
        return self._with(replace(Mixture.concatenate([self._mixture, other._mixture]), weights=weights))

    def _to_arrays(self, prefix: str = "") -> dict[str, Array]:
        return {prefix + name: np.asarray(getattr(self, name)) for name in _STORED}

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "", **options: Any) -> Self:
        weights, means, covariances, covariance, reg_covar = (arrays[prefix + name] for name in _STORED)
        return cls.from_parameters(
            weights, means, covariances, covariance.item(), reg_covar=reg_covar.item(), **options
        )

    def save(self, path: FilePath) -> None:
        """Write the mixture to exactly this path, as a versioned NumPy archive."""
        save_arrays(path, _FORMAT, _VERSION, self._to_arrays())

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        backend: BackendName = "auto",
        threads: int | None = None,
        missing: Missing = "raise",
    ) -> Self:
        """Read what `save` wrote."""
        stored = load_arrays(path, _FORMAT, _VERSION, set(_STORED))
        return cls._from_arrays(stored, backend=backend, threads=threads, missing=missing)


def score_all(models: Sequence[GMM], frames: ArrayLike | Frames) -> Array:
    """The log-likelihood of each frame under each model, (models, N), in as few passes as possible.

    The first model's backend does the work.
    """
    if not models:
        raise ValueError("there are no models to score")
    data = as_frames(frames)
    mixtures = [model._mixture for model in models if model._frames(data) is data]
    if any(model.missing == "marginalize" for model in models) and has_gaps(data):
        return np.array([model.score(data) for model in models])
    result = np.empty((len(models), len(data)), data.dtype)
    batches = np.cumsum([model.components for model in models]) // _COMPONENTS_PER_CALL
    for _, batch in groupby(range(len(models)), lambda i: (batches[i], mixtures[i].form == "diag")):
        where = slice((members := list(batch))[0], members[-1] + 1)
        passes.score(models[0]._engine, data, mixtures[where], result[where])
    return result
