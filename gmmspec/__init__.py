"""Gaussian mixtures on just-in-time compiled, autotuned kernels."""

from typing import TYPE_CHECKING

from gmmspec.adapted import AdaptedModels
from gmmspec.backends.frames import Array, Frames
from gmmspec.compare import bic_merge, kl_divergences
from gmmspec.engine import BackendName
from gmmspec.errors import BackendError, CompileError, FallbackWarning
from gmmspec.gmm import GMM, score_all
from gmmspec.hmm.model import HMM
from gmmspec.jit import default_threads

if TYPE_CHECKING:
    from gmmspec.estimator import GaussianMixture, best_by_bic

__all__ = [
    "GMM",
    "HMM",
    "AdaptedModels",
    "Array",
    "BackendError",
    "BackendName",
    "CompileError",
    "FallbackWarning",
    "Frames",
    "GaussianMixture",
    "best_by_bic",
    "bic_merge",
    "default_threads",
    "kl_divergences",
    "score_all",
]


def __getattr__(name: str) -> object:
    # Importing scikit-learn takes a second, so only those who use the estimator wait for it.
    if name in ("GaussianMixture", "best_by_bic"):
        from gmmspec import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module 'gmmspec' has no attribute {name!r}")
