"""Between parameters as users give and see them, and the `Mixture` that kernels read."""

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.mixture.maximisation import FORMS, Covariance
from gmmspec.mixture.parameters import Mixture, invert_triangles
from gmmspec.types import Array

_MOST_COMPONENTS = 2**20
_MOST_DIMENSIONS = 2**15


def check_sizes(components: int, dimensions: int, covariance: str) -> None:
    if covariance not in FORMS:
        raise ValueError(f"covariance must be one of {', '.join(FORMS)}; got {covariance!r}")
    limits = (("components", components, _MOST_COMPONENTS), ("dimensions", dimensions, _MOST_DIMENSIONS))
    for name, size, most in limits:
        if not isinstance(size, int | np.integer) or not 0 < size <= most:
            raise ValueError(f"{name} must be a whole number from 1 to {most}, got {size!r}")


def public_shape(spread: Array, covariance: Covariance) -> Array:
    """Covariances or their roots, shaped as scikit-learn shapes them."""
    return spread[:, 0] if covariance == "spherical" else spread[0] if covariance == "tied" else spread


def stored_shape(spread: ArrayLike, covariance: Covariance, shape: tuple[int, ...], name: str) -> Array:
    """The inverse of `public_shape`, for means of the given shape."""
    count, dimensions = shape
    expected = {"diag": shape, "full": (*shape, dimensions), "spherical": (count,), "tied": (dimensions,) * 2}
    array = _finite(spread, name, expected[covariance])
    if covariance == "spherical":
        return array[:, None].repeat(dimensions, axis=1)
    if covariance == "diag":
        return array
    array = array.reshape(-1, dimensions, dimensions)
    scale = np.sqrt(np.abs(array.diagonal(axis1=1, axis2=2)))
    if (np.abs(array - array.transpose(0, 2, 1)) > 1e-4 * scale[:, :, None] * scale[:, None, :]).any():
        raise ValueError(f"{name} must be symmetric, positive-definite")
    return array


def _finite(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    array = np.array(values, dtype=float, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contain NaN or infinity")
    return array


def checked_mixing_weights(weights: ArrayLike, count: int) -> Array:
    array = _finite(weights, "weights", (count,))
    if array.min() < 0 or abs(array.sum() - 1) > 1e-5:
        raise ValueError(f"weights must lie in [0, 1] and sum to 1; their sum is {array.sum():.6g}")
    # Weights that already sum to 1 are kept to the last bit.
    return array if abs(array.sum() - 1) < 1e-12 else array / array.sum()


def checked_means(means: ArrayLike, shape: tuple[int, ...]) -> Array:
    return _finite(means, "means", shape)


def mixture_from(
    weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, covariance: Covariance
) -> Mixture:
    shape = np.shape(means)
    if len(shape) != 2:
        raise ValueError(f"means must have shape (components, dimensions), got {shape}")
    check_sizes(*shape, covariance)
    spread = stored_shape(covariances, covariance, shape, "covariances")
    try:
        return Mixture.create(
            FORMS[covariance], checked_mixing_weights(weights, shape[0]), checked_means(means, shape), spread
        )
    except np.linalg.LinAlgError:
        raise ValueError("covariances must be positive definite") from None


def spread_from_precisions(
    precisions: ArrayLike, covariance: Covariance, shape: tuple[int, ...]
) -> dict[str, Array]:
    """The `covariances` and `roots` of a `Mixture`."""
    stored = stored_shape(precisions, covariance, shape, "precisions")
    if FORMS[covariance] == "diag":
        if not stored.min() > 0:
            raise ValueError("precisions must be positive")
        return {"covariances": 1 / stored, "roots": np.sqrt(stored)}
    try:
        # Reversing rows and columns turns a Cholesky factor L into the U of U U'.
        roots = np.ascontiguousarray(np.linalg.cholesky(stored[:, ::-1, ::-1])[:, ::-1, ::-1])
    except np.linalg.LinAlgError:
        raise ValueError("precisions must be symmetric, positive-definite") from None
    inverses = invert_triangles(roots)
    return {"covariances": inverses.transpose(0, 2, 1) @ inverses, "roots": roots}


def mixture_from_roots(weights: Array, means: Array, roots: Array, covariance: Covariance) -> Mixture:
    """From scikit-learn's `precisions_cholesky_`, which users may have made upper or lower triangular."""
    form, roots = FORMS[covariance], roots.astype(float)
    precisions = roots * roots if form == "diag" else roots @ roots.swapaxes(-1, -2)
    spread = spread_from_precisions(precisions, covariance, means.shape)
    return Mixture(
        form, _finite(weights, "weights", means.shape[:1]), checked_means(means, means.shape), **spread
    )
