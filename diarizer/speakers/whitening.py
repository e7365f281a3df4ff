"""Normalising a recording's embeddings by the recording itself."""

import numpy as np

from diarizer.features.embedding import Blocks
from gmmspec import Array

_LAG = 3  # In blocks.
_MOST_PAIRS = 20_000
_PRIOR_DIFFERENCES = 300  # The recording's own variation counts for half once it shows this many.
_NOISE_QUANTILE = 0.4  # It leaves out changes of speaker.
_LEAST_NOISE = 0.01


def whitened(blocks: Blocks, counted: Array) -> Array:
    """The blocks' sums without what all the recording shares, and with less weight on the directions in which it fluctuates.

    Blocks less than a second apart mostly have one speaker, so their differences show that without labels.
    Only the blocks that `counted` flags are used to measure the fluctuation.
    """
    positions, lengths, sums = blocks
    mean = sums.sum(axis=0, dtype=float) / lengths.sum()
    sums = sums - np.outer(lengths, mean.astype(np.float32))

    usable = counted & (lengths == lengths.max())
    without_pause = positions[_LAG:] - positions[:-_LAG] == _LAG
    pairs = np.flatnonzero(usable[_LAG:] & usable[:-_LAG] & without_pause)
    pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
    differences = sums[pairs + _LAG] - sums[pairs]
    if not differences.any():
        return np.asarray(sums)

    scatter = differences.T @ differences / np.square(differences).mean()
    covariance = (scatter + _PRIOR_DIFFERENCES * np.eye(len(scatter))) / (len(pairs) + _PRIOR_DIFFERENCES)
    values, vectors = np.linalg.eigh(covariance)
    inverse_root = vectors / np.sqrt(values) @ vectors.T
    return np.asarray(sums @ inverse_root.astype(np.float32))


def standardise(sums: Array, lengths: Array, weights: Array, level: float) -> float:
    """Scale whitened sums in place, so that all blocks weigh alike and one speaker's variance is `level`.

    Some sounds lie far out in voice space, and would become speakers of their own. And noise or echoes draw all
    embeddings together, which the model would take for voices that are alike.

    Returns:
        The variance that one speaker had before.
    """
    energies = np.einsum("ij,ij,j->i", sums, sums, weights) / lengths + 1e-12
    sums *= np.sqrt(np.median(energies) / energies)[:, None]
    if len(sums) <= 2 * _LAG:
        return level
    earlier = np.arange(0, len(sums) - _LAG, len(sums) // _MOST_PAIRS + 1)
    distances = (sums[earlier + _LAG] - sums[earlier]) ** 2 @ weights
    variances = distances / (lengths[earlier + _LAG] + lengths[earlier])
    noise = max(float(np.quantile(variances, _NOISE_QUANTILE)), _LEAST_NOISE)
    sums *= (level / noise) ** 0.5
    return noise
