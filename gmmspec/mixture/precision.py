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


def needs_wide_sums(mixture: Mixture, dtype: np.dtype[Any]) -> bool:
    """Whether the moments must be summed in more digits than `dtype` has. Centring cannot help collinear dimensions."""
    return dtype != FLOAT64 and mixture.collinearity > 4 * cancellation_limit(dtype, mixture.means.shape[1])


def arithmetic_for(mixture: Mixture, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to score frames of `dtype` in.

    A distance loses only half as many digits to collinearity as a covariance does, so a full mixture that needs
    wide sums can often still be scored in float32. A tied one gains nothing by that, since only its float64
    variant shares the work among the components.
    """
    if not needs_wide_sums(mixture, dtype):
        return dtype
    limit = cancellation_limit(dtype, mixture.means.shape[1])
    return dtype if mixture.form == "full" and mixture.collinearity <= limit**2 else FLOAT64


def needs_centring(mixture: Mixture, arithmetic: np.dtype[Any]) -> bool:
    return not mixture.central_cancellation <= cancellation_limit(arithmetic, mixture.means.shape[1])


def anchors_for(mixture: Mixture, wanted: Array | None, centred: bool, arithmetic: np.dtype[Any]) -> Array:
    """The points that a variant sums about, (M, D), exact in its arithmetic. Only a centred one has a choice."""
    points = (mixture.means if wanted is None else wanted) if centred else mixture.centre
    anchors = np.empty(mixture.means.shape)
    anchors[...] = points.astype(arithmetic)
    return anchors
