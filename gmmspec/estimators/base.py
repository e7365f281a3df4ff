"""What the mixture estimators share: the starts of a fit, and scoring on the kernels."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture._base import BaseMixture
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gmmspec.errors import FallbackWarning
from gmmspec.estimators import overrides
from gmmspec.estimators.exchange import converted
from gmmspec.estimators.overrides import FITTING_STEPS, SCORING_STEPS
from gmmspec.estimators.reading import source_for
from gmmspec.mixture import conversion
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.gaps import Missing
from gmmspec.mixture.gmm import GMM
from gmmspec.mixture.maximisation import FORMS
from gmmspec.mixture.parameters import Mixture
from gmmspec.mixture.progress import FitProgress
from gmmspec.mixture.solvers import Solver
from gmmspec.mixture.sources import Data, Source, is_chunked
from gmmspec.types import FLOAT32, FLOAT64, Array

_SCALARS = {bool, int, float, str, type(None)}
_valid_params: set[tuple[object, ...]] = set()


class _View(NamedTuple):
    """An estimator as a `GMM`, and what that was made from."""

    gmm: GMM
    settings: tuple[object, ...]
    contents: list[bytes]


# Kept outside the estimators, so that scoring changes nothing there.
_views: WeakKeyDictionary[object, _View] = WeakKeyDictionary()


class MixtureOnKernels(BaseMixture):  # type: ignore[misc]
    """A subclass also derives from its `_original` in scikit-learn, and supplies the solver and the attributes."""

    _original: ClassVar[Any]
    _scored_attributes: ClassVar[tuple[str, ...]]  # All that scoring depends on. Users may assign them.
    _fitting_steps: ClassVar[tuple[str, ...]] = FITTING_STEPS
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "backend": "no_validation",
        "n_threads": "no_validation",
        "progress": ["boolean", callable],
    }
    missing: Missing = "raise"

    @abstractmethod
    def _solver(self, gmm: GMM, source: Source) -> Solver:
        """The one that fits `gmm`."""

    @abstractmethod
    def _adopt(self, gmm: GMM, source: Source) -> None:
        """Set the fitted attributes, after a fit to this source."""

    @abstractmethod
    def _mixture_behind(self, *attributes: Array) -> Mixture:
        """The one that the `_scored_attributes` stand for."""

    def _given_start(self, shape: tuple[int, int]) -> dict[str, Array]:
        """Those fields of the starting `Mixture` that the user has given."""
        return {}

    def _additions_in_use(self) -> list[str]:
        """The parameters that are set to something that scikit-learn's own loop would ignore."""
        in_use = {"backend=": self.backend != "auto", "progress=": self.progress}
        return [name for name, is_set in in_use.items() if is_set]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        tags.input_tags.allow_nan = self.missing == "marginalize"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        # scikit-learn inspects the signature at every fit, which takes longer than a small EM step.
        return list(super()._get_param_names())

    def _validate_params(self) -> None:
        # Likewise its checks, so plain values that have passed once are remembered.
        values = [getattr(self, name) for name in self._get_param_names()]
        key = (type(self), *map(type, values), *[value for value in values if type(value) in _SCALARS])
        if key not in _valid_params:
            super()._validate_params()
            if len(_valid_params) < 1000 and all(type(v) in (*_SCALARS, np.ndarray) for v in values):
                _valid_params.add(key)

    def to_sklearn(self) -> Any:
        """A copy that is scikit-learn's own class, for tools that test for that. It has none of our additions."""
        return converted(self, self._original, self._original)

    @classmethod
    def from_sklearn(cls, model: Any, **additions: Any) -> Self:
        """A copy of scikit-learn's estimator, fitted or not, with any of our own parameters set."""
        ours: Self = converted(model, cls._original, cls).set_params(**additions)
        return ours

    def _overridden(self, steps: tuple[str, ...]) -> list[str]:
        is_our_class = type(self).__bases__ == (MixtureOnKernels, self._original)
        if is_our_class and self.__dict__.keys().isdisjoint(steps):
            return []  # The usual case must be quick.
        return overrides.overridden_steps(self, self._original, steps)

    def _new_gmm(self, components: int, dimensions: int) -> GMM:
        options = {"backend": self.backend, "threads": self.n_threads, "reg_covar": self.reg_covar}
        return GMM(components, dimensions, self.covariance_type, missing=self.missing, **options)

    def _gmm(self) -> GMM:
        """The one that scores as this estimator does. It must not be changed."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        shown: list[Any] = [np.ascontiguousarray(getattr(self, name)) for name in self._scored_attributes]
        layouts = [(array.shape, array.dtype) for array in shown]
        settings = (self.backend, self.n_threads, self.reg_covar, self.covariance_type, self.missing, layouts)
        # Users may change the attributes in place. `startswith` compares an array's bytes without copying them.
        view = _views.get(self)
        if view is None or view.settings != settings or not all(map(bytes.startswith, view.contents, shown)):
            mixture = self._mixture_behind(*shown)
            gmm = self._new_gmm(*mixture.means.shape)._with(mixture)
            view = _views[self] = _View(gmm, settings, [array.tobytes() for array in shown])
        return view.gmm

    def _show(self, mixture: Mixture, dtype: np.dtype[Any]) -> None:
        """Set the attributes that every mixture estimator has."""
        _views.pop(self, None)
        self.weights_, self.means_ = mixture.weights.astype(dtype), mixture.means.astype(dtype)
        roots = mixture.roots
        precisions = roots * roots if mixture.form == "diag" else roots @ roots.mT
        self.covariances_, self.precisions_cholesky_, self.precisions_ = (
            conversion.public_shape(spread, self.covariance_type).astype(dtype)
            for spread in (mixture.covariances, roots, precisions)
        )

    def _all_or_nothing(self, change: Callable[..., None], *arguments: Any) -> None:
        """If the change fails or is interrupted, a fitted model stays as it was."""
        before = self.__dict__.copy()
        try:
            change(*arguments)
        except BaseException:
            self.__dict__ = before
            raise

    def fit(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the parameters. An integer `sample_weight` counts a row that many times."""
        self._validate_params()
        if overridden := self._overridden(self._fitting_steps):
            self._require_plain_use(overridden, X, sample_weight)
            warnings.warn(overrides.notice(self, overridden), FallbackWarning, 2)
            self._all_or_nothing(self._original.fit_predict, self, X)
        else:
            self._all_or_nothing(self._fit, X, sample_weight)
        return self

    def _require_plain_use(self, overridden: list[str], X: Data, sample_weight: ArrayLike | None) -> None:
        in_use = self._additions_in_use()
        if sample_weight is not None:
            in_use.append("sample_weight")
        if is_chunked(X) or isinstance(X, Frames):
            in_use.append("chunks or Frames")
        if in_use:
            raise overrides.refusal(self, overridden, in_use[0])

    def _fit(self, X: Data, sample_weight: ArrayLike | None) -> None:
        source = source_for(self, X, sample_weight, reset=True, least=2)
        if source.rows < self.n_components:
            raise ValueError(
                "Expected n_samples >= n_components but got "
                f"n_components = {self.n_components}, n_samples = {source.rows}"
            )
        source.require_weight()
        first, starts, given = self._plan_of_starts(source.dimensions)
        random = check_random_state(self.random_state) if starts else None
        previous = self.lower_bound_ if self._is_warm() else -np.inf
        runs, solver = [], self._solver(first, source)
        with solver.as_one_job(starts, max(1, starts) * solver.likely_steps(self.max_iter, self.tol)):
            for start in range(max(1, starts)):
                with FitProgress(
                    start, self.max_iter, self.verbose, self.verbose_interval, self.progress
                ) as report:
                    gmm = (
                        first
                        if random is None
                        else first._with(solver.start(self.init_params, random, given))
                    )
                    converged = gmm._solve(solver, self.max_iter, self.tol, report, previous)
                    report.finish(converged)
                runs.append((gmm.history[-1] if gmm.history else -np.inf, converged, gmm))
                runs = [max(runs, key=lambda run: run[0])]
        self.lower_bound_: float
        self.lower_bound_, self.converged_, best = runs[0]
        self.n_iter_, self.lower_bounds_ = len(best.history), best.history
        self._adopt(best, source)
        self._warn_of_a_poor_fit(solver.clusters_found)

    def _is_warm(self) -> bool:
        return bool(self.warm_start and hasattr(self, "converged_"))

    def _plan_of_starts(self, dimensions: int) -> tuple[GMM, int, dict[str, Array]]:
        """A model, the number of random starts, and what is given of them. With no start, the model has parameters."""
        if self._is_warm():
            return copy(self._gmm()), 0, {}
        gmm = self._new_gmm(self.n_components, dimensions)
        given = self._given_start((self.n_components, dimensions))
        if given.keys() >= {"weights", "means", "roots"}:
            return gmm._with(Mixture(FORMS[self.covariance_type], **given)), 0, {}
        return gmm, self.n_init, given

    def _warn_of_a_poor_fit(self, clusters_found: int) -> None:
        if clusters_found < self.n_components:
            count = f"Number of distinct clusters ({clusters_found}) found smaller than n_clusters ({self.n_components})"
            warnings.warn(f"{count}: X may have fewer distinct rows than components", ConvergenceWarning, 5)
        if not self.converged_ and self.max_iter > 0:
            advice = "try another start, raise max_iter or tol, or look for degenerate data"
            warnings.warn(f"Best performing initialization did not converge: {advice}", ConvergenceWarning, 5)

    def fit_predict(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and return the likeliest component of each row."""
        return self.fit(X, y, sample_weight).predict(X)

    def _in_own_precision(
        self, compute: Callable[[Frames], Array], source: Source
    ) -> Callable[[Frames], Array]:
        """As in scikit-learn, only a float32 model scores in float32."""
        is_wider = source.dtype == FLOAT32 and np.asarray(self.means_).dtype != FLOAT32
        return partial(_in_float64, compute) if is_wider else compute

    def _per_row(self, compute: Callable[[Frames], Array], X: Data) -> Array:
        source = source_for(self, X, None, reset=False)
        return _joined(list(source.map_every_row(self._in_own_precision(compute, source))))

    def _scored(self, method: str, compute: Callable[[GMM, Frames], Array], X: Data) -> Array:
        """What scikit-learn's `method` returns, by `compute` unless a subclass has changed the density."""
        if overridden := self._overridden(SCORING_STEPS):
            self._require_plain_use(overridden, X, None)
            return np.asarray(getattr(self._original, method)(self, X))
        return self._per_row(partial(compute, self._gmm()), X)

    def score_samples(self, X: Data) -> Array:
        """The log-likelihood of each row."""
        return self._scored("score_samples", GMM.score, X)

    def predict(self, X: Data) -> Array:
        """The likeliest component of each row."""
        return self._scored("predict", GMM.predict, X)

    def predict_proba(self, X: Data) -> Array:
        """The probability of each component for each row."""
        return self._scored("predict_proba", GMM.posteriors, X)

    def _total_score(self, X: Data, sample_weight: ArrayLike | None) -> tuple[float, Source]:
        """The weighted log-likelihood of all rows, and those rows."""
        if self._overridden(SCORING_STEPS):
            # Each row's score stands in for it.
            source = Source(self.score_samples(X)[:, None], sample_weight)
            score: Callable[[Frames], Array] = _first_column
        else:
            gmm, source = self._gmm(), source_for(self, X, sample_weight, reset=False)
            score = self._in_own_precision(gmm.score, source)
        source.require_weight()
        return sum(source.map(lambda chunk: chunk.weighted_sum(score(chunk)))), source

    def score(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the rows."""
        log_likelihood, source = self._total_score(X, sample_weight)
        return log_likelihood / source.total_weight


def _first_column(frames: Frames) -> Array:
    return frames.to_numpy()[:, 0]


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _in_float64(compute: Callable[[Frames], Array], frames: Frames) -> Array:
    try:
        return _joined([compute(Frames(block.to_numpy().astype(FLOAT64))) for block in frames.blocks()])
    except ValueError:
        compute(frames)  # It names the bad row by its place among all, and not in its block.
        raise
