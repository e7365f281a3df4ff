"""Which components of a mixture lie near each other, by the symmetric Kullback-Leibler divergence."""

import numpy as np

from gmmspec.mixture.parameters import Mixture
from gmmspec.types import Array

_PAIRS_AT_ONCE = 2**20


def _moments_and_coefficients(mixture: Mixture) -> tuple[Array, Array]:
    """A row of each for every component. moments[a] @ coefficients[b] is twice KL(a, b), but for the determinants."""
    offsets, count = mixture.means - mixture.centre, len(mixture.weights)
    if mixture.form == "diag":
        precisions, squares = mixture.roots**2, mixture.covariances + offsets**2
        slopes = precisions * offsets
    else:
        precisions = mixture.roots @ mixture.roots.transpose(0, 2, 1)
        squares = mixture.covariances + offsets[:, :, None] * offsets[:, None, :]
        slopes = np.matvec(precisions, offsets)
    moments = np.column_stack([squares.reshape(count, -1), offsets, np.ones(count)])
    return moments, np.column_stack([precisions.reshape(count, -1), -2 * slopes, np.vecdot(slopes, offsets)])


def nearest_components(mixture: Mixture, width: int, wanted: Array | None = None) -> Array:
    """A list of `width` for each component, or for each that is `wanted`: itself, and then the nearest in order."""
    moments, coefficients = _moments_and_coefficients(mixture.untied())
    # In the sum of the two directions, the determinants cancel.
    left, right = np.hstack([moments, coefficients]), np.hstack([coefficients, moments])
    wanted = np.arange(len(left)) if wanted is None else wanted
    lists, step = np.empty((len(wanted), width), np.int32), max(1, _PAIRS_AT_ONCE // len(left))
    for first in range(0, len(wanted), step):
        some = wanted[first : first + step]
        # Positive numbers are ordered as their bits are. With the component in the lowest bits, a plain sort does
        # what the much slower argsort would. The sums are at least 2 D, unless rounding has spoilt them.
        keys = np.fmax(left[some] @ right.T, 1.0).view(np.int64) >> 32 << 32 | np.arange(len(left))
        keys[np.arange(len(some)), some] = some
        keys.partition(width - 1)
        lists[first : first + step] = np.sort(keys[:, :width]) & 0xFFFFFFFF
    return lists
