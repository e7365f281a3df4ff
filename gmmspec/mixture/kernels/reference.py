"""The two passes in plain NumPy, in float64, a block of frames at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from gmmspec.mixture.frames import Frames
from gmmspec.mixture.parameters import Mixture
from gmmspec.mixture.precision import anchors_for
from gmmspec.mixture.statistics import Statistics
from gmmspec.types import Array

_BLOCK_VALUES = 2**18


def _blocks(frames: Frames, components: int) -> Iterator[tuple[slice, Array, Array]]:
    """Where each block lies, its values and its weights."""
    for first, piece in frames.pieces(max(256, _BLOCK_VALUES // max(components, frames.dimensions))):
        yield slice(first, first + len(piece)), piece.to_numpy().astype(np.float64), piece.weights_or_ones()


def _log_densities(x: Array, mixture: Mixture) -> Array:
    """log(weight x density), (M, N)."""
    result = np.empty((len(mixture.weights), len(x)))
    for m, (weight, mean, root) in enumerate(zip(mixture.weights, mixture.means, mixture.roots, strict=True)):
        white = (x - mean) * root if mixture.form == "diag" else (x - mean) @ root
        log_determinant = np.log(root if mixture.form == "diag" else root.diagonal()).sum()
        result[m] = (
            np.log(weight) + log_determinant - (x.shape[1] * np.log(2 * np.pi) + np.vecdot(white, white)) / 2
        )
    return result


def _normalise(log_densities: Array) -> tuple[Array, Array]:
    """Log-likelihoods (N,) and posteriors (M, N)."""
    best = log_densities.max(axis=0)
    relative = np.exp(log_densities - best)
    total = relative.sum(axis=0)
    return best + np.log(total), relative / total


# Like the compiled passes, these let bad input through to a result that is not finite.
@np.errstate(all="ignore")
def accumulate(
    frames: Frames, mixture: Mixture, anchors: Array | None, arithmetic: np.dtype[Any]
) -> Statistics:
    anchors, untied = anchors_for(mixture, anchors, True, arithmetic), mixture.untied()
    sums = Statistics.zeros(untied.form, anchors)
    for _, x, weights in _blocks(frames, len(anchors)):
        log_likelihoods, posteriors = _normalise(_log_densities(x, untied))
        sums.log_likelihood += float(weights @ log_likelihoods)
        for m, responsibilities in enumerate(posteriors * weights):
            offsets = x - anchors[m]
            sums.counts[m] += responsibilities.sum()
            sums.first[m] += responsibilities @ offsets
            if untied.form == "diag":
                sums.second[m] += responsibilities @ offsets**2
            else:
                sums.second[m] += (responsibilities * offsets.T) @ offsets
    return sums.tied() if mixture.form == "tied" else sums


@np.errstate(all="ignore")
def score(
    frames: Frames,
    mixture: Mixture,
    starts: Array,
    careful: int,
    arithmetic: np.dtype[Any],
    log_likelihoods: Array,
    labels: Array | None,
    posteriors: Array | None,
) -> None:
    untied = mixture.untied()
    for where, x, _ in _blocks(frames, len(mixture.weights)):
        log_densities = _log_densities(x, untied)
        for index, (first, end) in enumerate(pairwise(starts)):
            log_likelihoods[index, where], shares = _normalise(log_densities[first:end])
        if labels is not None:
            labels[where] = log_densities.argmax(axis=0)
        if posteriors is not None:
            posteriors[where] = shares.T
