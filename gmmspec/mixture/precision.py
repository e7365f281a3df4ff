"""Accuracy before speed: when a mixture needs a centred variant, or more digits than its frames have.

The fast variants measure all frames from one point. Large terms then cancel for a component that lies many of
its own deviations from that point, and `Mixture.cancellation` is their size.
"""

from typing import Any

import numpy as np

from gmmspec.mixture.parameters import Mixture
from gmmspec.types import FLOAT64, Array


def cancellation_limit(dtype: np.dtype[Any], dimensions: int) -> float:
    """The cancellation up to which log-likelihoods are good to 1e-5 in float32 and 1e-9 in float64."""
    return (200 + 32 * dimensions) * (1 if dtype.itemsize == 4 else 1e4)


def arithmetic_for(mixture: Mixture, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to compute in, for frames of `dtype`. Centring cannot help nearly collinear dimensions; digits do."""
    return FLOAT64 if mixture.collinearity > 4 * cancellation_limit(dtype, mixture.means.shape[1]) else dtype


def needs_centring(mixture: Mixture, arithmetic: np.dtype[Any]) -> bool:
    return not mixture.central_cancellation <= cancellation_limit(arithmetic, mixture.means.shape[1])


def anchors_for(mixture: Mixture, wanted: Array | None, centred: bool, arithmetic: np.dtype[Any]) -> Array:
    """The points that a variant sums about, (M, D), exact in its arithmetic. Only a centred one has a choice."""
    points = (mixture.means if wanted is None else wanted) if centred else mixture.centre
    anchors = np.empty(mixture.means.shape)
    anchors[...] = points.astype(arithmetic)
    return anchors
