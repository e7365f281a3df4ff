"""What a state emits: frames from a Gaussian mixture, or symbols of a codebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmspec.mixture.frames import Frames
from gmmspec.mixture.gmm import GMM, score_all
from gmmspec.mixture.maximisation import estimate
from gmmspec.mixture.passes import accumulate
from gmmspec.types import Array

# Each state's sums. The argument asks for careful ones: a state, and the anchors to sum about.
Gather = Callable[[tuple[int, Array] | None], list[Any]]

_NEGLIGIBLE = 1e-14  # A posterior that changes no sum in float64.
_UNSEEN = 1e-10  # The count of a symbol that a state never emitted, so that no sequence becomes impossible.


@dataclass(frozen=True)
class Gaussians:
    mixtures: Sequence[GMM]

    def prepared(self, frames: Array) -> Frames:
        return self.mixtures[0]._frames(frames)

    def log_likelihoods(self, frames: Frames) -> Array:
        return score_all(self.mixtures, frames).T

    def sums(self, frames: Frames, posteriors: Array, careful: tuple[int, Array] | None) -> list[Any]:
        """A state's sums are those of its mixture, over the frames weighted by the state's posteriors."""
        sums = []
        for state, gmm in enumerate(self.mixtures):
            rows = np.flatnonzero(posteriors[:, state] > _NEGLIGIBLE)
            anchors = careful[1] if careful and careful[0] == state else None
            weighted = frames[rows].reweighted(posteriors[rows, state])
            sums.append(accumulate(gmm._engine, weighted, gmm._mixture, anchors))
        return sums

    def maximised(self, gather: Gather, dtype: np.dtype[Any]) -> "Gaussians":
        def step(state: int, gmm: GMM) -> GMM:
            if not gather(None)[state].counts.sum() > 1e-6:
                return gmm
            settings = (gmm._mixture, dtype, gmm._engine, gmm.covariance, gmm.reg_covar)
            return gmm._with(
                estimate(lambda at: gather(None if at is None else (state, at))[state], *settings)[0]
            )

        return Gaussians([step(state, gmm) for state, gmm in enumerate(self.mixtures)])


@dataclass(frozen=True)
class Symbols:
    probabilities: Array  # (S, symbols)

    def prepared(self, symbols: Array) -> Array:
        count = self.probabilities.shape[1]
        if (
            symbols.dtype.kind not in "iu"
            or symbols.size != len(symbols)
            or not 0 <= symbols.min() <= symbols.max() < count
        ):
            raise ValueError(f"a sequence of symbols must be a list of whole numbers from 0 to {count - 1}")
        return symbols.ravel().astype(np.int64)

    @np.errstate(divide="ignore")
    def log_likelihoods(self, symbols: Array) -> Array:
        return np.asarray(np.log(self.probabilities.T)[symbols])

    def sums(self, symbols: Array, posteriors: Array, careful: object) -> list[Any]:
        return [np.bincount(symbols, weights, self.probabilities.shape[1]) for weights in posteriors.T]

    def maximised(self, gather: Gather, dtype: object) -> "Symbols":
        counts = np.array(gather(None)) + _UNSEEN
        return Symbols(counts / counts.sum(axis=1, keepdims=True))
