"""Normalising a recording's embeddings by the recording itself."""

import numpy as np

from diarizer.features.embedding import Blocks
from gmmspec import Array

_LAG = 3  # In blocks.
_MOST_PAIRS = 20_000
_PRIOR_DIFFERENCES = 400  # The recording's own variation counts for half once it shows this many.


def whitened(blocks: Blocks, counted: Array) -> Array:
    """The blocks' sums without what all the recording shares, and with less weight on the directions in which it fluctuates.

    Blocks less than a second apart mostly have one speaker, so their differences show that without labels.
    Only the blocks that `counted` flags are used to measure the fluctuation.
    """
    positions, lengths, sums = blocks
    mean = sums.sum(axis=0, dtype=float) / lengths.sum()
    sums = sums - np.outer(lengths, mean).astype(np.float32)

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
