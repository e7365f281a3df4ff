"""The scikit-learn face of `GMM`."""

import warnings
import zlib
from collections.abc import Iterable
from copy import copy
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import mixture as sklearn_mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions

from gmmspec.backends.engine import BackendName
from gmmspec.estimators import overrides
from gmmspec.estimators.base import MixtureOnKernels
from gmmspec.estimators.columns import NamedColumns, in_order, positions_of
from gmmspec.estimators.reading import source_for
from gmmspec.mixture import conversion
from gmmspec.mixture.conditioning import other_columns
from gmmspec.mixture.frames import working_dtype
from gmmspec.mixture.gaps import Missing
from gmmspec.mixture.gmm import GMM, Seed
from gmmspec.mixture.maximisation import FORMS, Covariance, Frozen, checked_frozen
from gmmspec.mixture.parameters import Mixture
from gmmspec.mixture.progress import ProgressCallback
from gmmspec.mixture.solvers import SOLVERS, Solver, SolverName
from gmmspec.mixture.sources import Data, Source
from gmmspec.mixture.start import Start
from gmmspec.types import Array

_PARAMS_OF_THE_START = {"weights_init", "means_init", "precisions_init", "frozen"}
_SPREADS = ("precisions_cholesky_", "covariances_", "precisions_")


class GaussianMixture(MixtureOnKernels, sklearn_mixture.GaussianMixture):  # type: ignore[misc]
    """scikit-learn's `GaussianMixture` on compiled kernels, with the same parameters and attributes.

    Wherever X is an array, it may also be a memmap or a re-iterable of (n, D) chunks. Beyond
    scikit-learn's parameters, it takes:

    Args:
        solver: "em" takes scikit-learn's very steps. "fast" takes others, to a fit that is about as likely or more.
        missing: With "marginalize", NaN is a missing entry, and only the observed entries count.
        frozen: Any of "weights", "means" and "covariances", which a fit then leaves as they were given.
        backend: "auto", or the name of one that must be used.
        n_threads: By default, as many as affinity, OMP_NUM_THREADS and threadpoolctl allow.
        progress: True for a bar on standard error, or a function of the iteration and the lower bound.
    """

    _original = sklearn_mixture.GaussianMixture
    _scored_attributes = ("weights_", "means_", "precisions_cholesky_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **sklearn_mixture.GaussianMixture._parameter_constraints,
        **MixtureOnKernels._parameter_constraints,
        "solver": [StrOptions(set(SOLVERS))],
        "missing": [StrOptions({"raise", "marginalize"})],
        "frozen": "no_validation",
    }

    # Also those of an estimator that was pickled without them.
    solver: SolverName = "em"
    frozen: Frozen = None

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: Covariance = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: Start = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        solver: SolverName = "em",
        missing: Missing = "raise",
        frozen: Frozen = None,
        backend: BackendName = "auto",
        n_threads: int | None = None,
        progress: bool | ProgressCallback = False,
    ) -> None:
        super().__init__(
            n_components,
            covariance_type=covariance_type,
            tol=tol,
            reg_covar=reg_covar,
            max_iter=max_iter,
            n_init=n_init,
            init_params=init_params,
            weights_init=weights_init,
            means_init=means_init,
            precisions_init=precisions_init,
            random_state=random_state,
            warm_start=warm_start,
            verbose=verbose,
            verbose_interval=verbose_interval,
        )
        self.solver = solver
        self.missing = missing
        self.frozen = frozen
        self.backend = backend
        self.n_threads = n_threads
        self.progress = progress

    def _additions_in_use(self) -> list[str]:
        in_use = {"solver": self.solver != "em", "missing": self.missing != "raise", "frozen": self.frozen}
        return super()._additions_in_use() + [f"{name}=" for name, is_set in in_use.items() if is_set]

    def _solver(self, gmm: GMM, source: Source) -> Solver:
        return gmm._solver(self.solver, source, self.frozen)

    def _given_start(self, shape: tuple[int, int]) -> dict[str, Array]:
        given: dict[str, Array] = {}
        if self.weights_init is not None:
            given["weights"] = conversion.checked_mixing_weights(self.weights_init, self.n_components)
        if self.means_init is not None:
            given["means"] = conversion.checked_means(self.means_init, shape)
        if self.precisions_init is not None:
            given |= conversion.spread_from_precisions(self.precisions_init, self.covariance_type, shape)
        # A start from k-means is in no order that the user could know, and only a rough guess at that.
        if lacking := checked_frozen(self.frozen) - given.keys():
            name = min(lacking)
            option = name.replace("covariances", "precisions")
            raise ValueError(
                f"frozen {name} need their values: give {option}_init, or a fitted model with warm_start"
            )
        return given

    def _adopt(self, gmm: GMM, source: Source) -> None:
        self._show(gmm._mixture, source.dtype)
        self.n_samples_seen_ = self._largest_batch = source.total_weight

    def _show(self, mixture: Mixture, dtype: np.dtype[Any]) -> None:
        super()._show(mixture, dtype)
        # Plain arrays, so that a pickled estimator depends on none of our classes but this one.
        self._exact = (mixture.weights, mixture.means, mixture.covariances, mixture.roots)
        self._known_spreads = self._spread_digests()

    def _spread_digests(self) -> dict[str, int]:
        """For each attribute that holds the spread, a number that tells whether the user has changed it."""
        present = [name for name in _SPREADS if hasattr(self, name)]
        return {name: zlib.crc32(np.ascontiguousarray(getattr(self, name)).data) for name in present}

    @classmethod
    def from_sklearn(cls, model: Any, **additions: Any) -> Self:
        """A copy of scikit-learn's estimator, fitted or not, with any of our own parameters set."""
        copy = super().from_sklearn(model, **additions)
        copy._known_spreads = copy._spread_digests()
        return copy

    def _mixture_behind(self, *attributes: Array) -> Mixture:
        # The attributes are rounded to the data's type, and users may have assigned others.
        if exact := getattr(self, "_exact", None):
            kept = (exact[0], exact[1], conversion.public_shape(exact[3], self.covariance_type))
            if all(np.array_equal(a, b.astype(a.dtype)) for a, b in zip(attributes, kept, strict=True)):
                return Mixture(FORMS[self.covariance_type], *exact)
        weights, means, roots = attributes
        return conversion.mixture_from_roots(weights, means, roots, self.covariance_type)

    def to_gmm(self) -> GMM:
        """The fitted mixture as a `GMM`, which can be saved without pickling."""
        return copy(self._gmm())

    def partial_fit(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one batch of a stream, by stepwise EM. A model without parameters gets a whole `fit`."""
        if not any(hasattr(self, name) for name in ("weights_", "means_", *_SPREADS)):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Best performing", ConvergenceWarning)
                return self.fit(X, y, sample_weight)
        self._validate_params()
        if overridden := self._overridden(self._fitting_steps):
            raise overrides.refusal(self, overridden, "partial_fit")
        self._all_or_nothing(self._learn_from_batch, X, sample_weight)
        return self

    def _learn_from_batch(self, X: Data, sample_weight: ArrayLike | None) -> None:
        self._complete_assigned_parameters()
        gmm = self.to_gmm()
        source = source_for(self, X, sample_weight, reset=not hasattr(self, "n_features_in_"))
        source.require_weight()
        # Parameters that came from elsewhere count as much as this batch.
        batch = source.total_weight
        seen = getattr(self, "n_samples_seen_", batch)
        largest = getattr(self, "_largest_batch", min(seen, batch))
        # With equal batches the k-th has the rate 1 / (1 + k^0.6): slow enough to average out the
        # batches, and fast enough to forget the poor early parameters (Cappé and Moulines, 2009).
        memory = seen**0.6 * largest**0.4
        gmm._learn_from_batch(source, batch / (batch + memory), self.frozen)
        self.lower_bound_, self.lower_bounds_, self.n_iter_ = gmm.history[-1], gmm.history, 1
        self.converged_ = getattr(self, "converged_", False)  # A warm start looks for it.
        self.n_samples_seen_, self._largest_batch = seen + batch, max(largest, batch)
        self._show(gmm._mixture, working_dtype(np.asarray(self.means_).dtype))

    def _complete_assigned_parameters(self) -> None:
        """Three attributes hold the spread, but scoring reads only the roots. Those must follow the one that was assigned."""
        digests, known = self._spread_digests(), getattr(self, "_known_spreads", {})
        if not (digests and hasattr(self, "weights_") and hasattr(self, "means_")):
            raise ValueError(
                f"to go on from assigned parameters, assign weights_, means_ and one of {', '.join(_SPREADS)}"
            )
        has_roots = "precisions_cholesky_" in digests
        spreads = [name for name in digests if digests[name] != known.get(name) or not has_roots]
        if spreads and spreads[0] != "precisions_cholesky_":
            covariance, shape = self.covariance_type, np.shape(self.means_)
            if spreads[0] == "covariances_":
                mixture = conversion.mixture_from(self.weights_, self.means_, self.covariances_, covariance)
                roots = mixture.roots
            else:
                roots = conversion.spread_from_precisions(self.precisions_, covariance, shape)["roots"]
            self.precisions_cholesky_ = conversion.public_shape(roots, covariance)

    def _n_parameters(self) -> int:
        """Frozen ones are not estimated, and so cost nothing."""
        count, dimensions = np.shape(self.means_)
        sizes = {"weights": count - 1, "means": count * dimensions}
        sizes["covariances"] = super()._n_parameters() - sum(sizes.values())
        return sum(size for name, size in sizes.items() if name not in checked_frozen(self.frozen))

    def bic(self, X: Data, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        log_likelihood, source = self._total_score(X, sample_weight)
        scale = source.rows_per_weight
        return float(self._n_parameters() * np.log(scale * source.total_weight) - 2 * scale * log_likelihood)

    def aic(self, X: Data, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        log_likelihood, source = self._total_score(X, sample_weight)
        return float(2 * self._n_parameters() - 2 * source.rows_per_weight * log_likelihood)

    def impute(self, X: Data) -> Array:
        """A copy of X in which each NaN is replaced by its expected value, given the row's other entries."""
        return self._per_row(self._gmm().impute, X)

    def _column_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _over(self, columns: Array, gmm: GMM) -> "GaussianMixture":
        """`gmm`, which is over these of the columns, as a fitted estimator with the settings of this one."""
        names = set(GaussianMixture._get_param_names()) - _PARAMS_OF_THE_START
        other = GaussianMixture(**{name: getattr(self, name) for name in names})
        other._show(gmm._mixture, working_dtype(np.asarray(self.means_).dtype))
        other.n_features_in_ = len(columns)
        if hasattr(self, "feature_names_in_"):
            other.feature_names_in_ = self.feature_names_in_[columns]
        return other

    def marginal(self, columns: NamedColumns) -> "GaussianMixture":
        """The mixture of just these columns, in this order."""
        gmm = self._gmm()
        positions = positions_of(columns, self._column_names(), gmm.dimensions)
        return self._over(positions, gmm.marginal(positions))

    def condition(self, columns: NamedColumns, values: ArrayLike) -> "GaussianMixture":
        """The mixture of the other columns, given a value for each of these."""
        gmm, names = self._gmm(), self._column_names()
        positions = positions_of(columns, names, gmm.dimensions)
        conditional = gmm.condition(positions, in_order(values, positions, names))
        return self._over(other_columns(positions, gmm.dimensions), conditional)

    def conditional_mean(self, columns: NamedColumns, X: ArrayLike) -> Array:
        """Mixture regression: the expected values of the other columns, for each row of values of these."""
        gmm, names = self._gmm(), self._column_names()
        positions = positions_of(columns, names, gmm.dimensions)
        values = np.asanyarray(in_order(X, positions, names))
        is_single = values.dtype == np.asarray(self.means_).dtype == np.float32
        return gmm.conditional_mean(positions, values if is_single else values.astype(float))


def best_by_bic(
    X: Data,
    n_components: int | Iterable[int] = range(1, 11),
    *,
    covariance_type: Covariance | Iterable[Covariance] = "full",
    sample_weight: ArrayLike | None = None,
    **params: Any,
) -> GaussianMixture:
    """Fit a `GaussianMixture(n, **params)` for each n and each covariance type, and return the one with the lowest BIC.

    Its `bics_` maps every n to its BIC, or given a list of types, every (type, n).
    """
    types: list[Covariance] = [covariance_type] if isinstance(covariance_type, str) else list(covariance_type)
    if unknown := [each for each in types if each not in FORMS]:
        raise ValueError(f"covariance_type must be any of {', '.join(FORMS)}; got {unknown[0]!r}")
    counts = n_components if isinstance(n_components, Iterable) else [n_components]
    best, lowest, bics = None, np.inf, dict[Any, float]()
    for covariance, count in product(types, counts):
        model = GaussianMixture(count, covariance_type=covariance, **params).fit(
            X, sample_weight=sample_weight
        )
        bic = bics[count if isinstance(covariance_type, str) else (covariance, count)] = model.bic(
            X, sample_weight
        )
        if best is None or bic < lowest:
            best, lowest = model, bic
    if best is None:
        raise ValueError("n_components and covariance_type must each hold a candidate")
    best.bics_ = bics
    return best
