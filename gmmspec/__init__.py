"""Gaussian mixtures on just-in-time compiled, autotuned kernels, and the specializer that makes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from gmmspec.backends.engine import BackendName, cpu_backend
from gmmspec.catalogue import declared_kernels
from gmmspec.compat import OLD_PATHS
from gmmspec.errors import BackendError, CompileError, FallbackWarning, StoreError
from gmmspec.jit import default_threads
from gmmspec.jit.blas_threads import one_blas_thread
from gmmspec.jit.render import TEMPLATES
from gmmspec.kernel import Constant, In, InOut, Kernel, Out, Problem, Scalar, Scratch, Size, Template, Variant
from gmmspec.kernel.deferral import compiling_at_once
from gmmspec.mixture.adapted import AdaptedModels
from gmmspec.mixture.compare import bic_merge, kl_divergences
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.gmm import GMM, score_all
from gmmspec.moved import keep_old_paths
from gmmspec.types import Array

if TYPE_CHECKING:
    from gmmspec.estimators.bayesian import BayesianGaussianMixture
    from gmmspec.estimators.density import KernelDensity
    from gmmspec.estimators.gaussian import GaussianMixture, best_by_bic
    from gmmspec.hmm.model import HMM
    from gmmspec.mixture.parzen import Parzen

__all__ = [
    "GMM",
    "HMM",
    "TEMPLATES",
    "AdaptedModels",
    "Array",
    "BackendError",
    "BackendName",
    "BayesianGaussianMixture",
    "CompileError",
    "Constant",
    "FallbackWarning",
    "Frames",
    "GaussianMixture",
    "In",
    "InOut",
    "Kernel",
    "KernelDensity",
    "Out",
    "Parzen",
    "Problem",
    "Scalar",
    "Scratch",
    "Size",
    "StoreError",
    "Template",
    "Variant",
    "best_by_bic",
    "bic_merge",
    "compiling_at_once",
    "cpu_backend",
    "declared_kernels",
    "default_threads",
    "kl_divergences",
    "one_blas_thread",
    "score_all",
]

# Importing scikit-learn takes a second, so only those who use an estimator wait for it.
# The hidden Markov models would add a twentieth to our own import.
_LAZY = {
    "BayesianGaussianMixture": "gmmspec.estimators.bayesian",
    "GaussianMixture": "gmmspec.estimators.gaussian",
    "HMM": "gmmspec.hmm.model",
    "KernelDensity": "gmmspec.estimators.density",
    "Parzen": "gmmspec.mixture.parzen",
    "best_by_bic": "gmmspec.estimators.gaussian",
}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'gmmspec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


keep_old_paths(OLD_PATHS)
