"""Cepstra, their slopes, and warping them to a normal distribution."""

from functools import cache

import numpy as np

from gmmspec import Array


@cache
def _cosines(bands: int, count: int) -> Array:
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, count + 1))
    return np.asarray(np.cos(angles) * np.sqrt(2 / bands), np.float32)


def cepstra(energies: Array, count: int) -> Array:
    """Cepstral coefficients 1 to `count`. The 0th, loudness, says little about who speaks."""
    return np.asarray(energies @ _cosines(energies.shape[1], count))


def deltas(features: Array) -> Array:
    """Slopes over five frames. The result lacks the first two and the last two."""
    return np.asarray((features[3:-1] - features[1:-3] + 2 * (features[4:] - features[:-4])) / 10)


def gaussianize(features: Array) -> Array:
    """Warp each dimension by rank, so that it is standard normal over the recording."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(len(features)) + 0.5) / len(features))
    warped = np.empty(features.shape, np.float32)
    for dimension, column in enumerate(features.T):
        order = np.argsort(column)
        # Equal values get equal ranks, or a constant column would turn into a clock.
        ranked = column[order]
        firsts = np.flatnonzero(np.diff(ranked, prepend=-np.inf))
        counts = np.diff(firsts, append=len(ranked))
        warped[order, dimension] = quantiles[firsts + counts // 2].repeat(counts)
    return warped
