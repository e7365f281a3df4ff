"""How alike two mixtures are: a quick divergence, and the evidence for merging them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.mixture.frames import Frames
from gmmspec.mixture.gmm import GMM, score_all
from gmmspec.types import Array


def _sigma_points(model: GMM) -> tuple[Array, Array]:
    """2 D points per component that have its mean and covariance, and their weights."""
    mixture, dimensions = model._mixture.untied(), model.dimensions
    if mixture.form == "diag":
        axes = np.sqrt(dimensions * mixture.covariances)[:, None, :] * np.eye(dimensions)
    else:
        variances, directions = np.linalg.eigh(mixture.covariances)
        axes = np.sqrt(dimensions * np.maximum(variances, 0))[:, :, None] * directions.transpose(0, 2, 1)
    points = mixture.means[:, None, :] + np.concatenate([axes, -axes], axis=1)
    return points.reshape(-1, dimensions), np.repeat(mixture.weights / (2 * dimensions), 2 * dimensions)


def kl_divergences(models: Sequence[GMM]) -> Array:
    """KL(a, b) + KL(b, a) for all pairs, (models, models), by the unscented transform.

    It is exact for single Gaussians, and otherwise an estimate that needs no data.
    """
    if len({model.dimensions for model in models}) != 1:
        raise ValueError("give one or more models, all with the same number of dimensions")
    points, weights = zip(*map(_sigma_points, models), strict=True)
    weighted = score_all(models, np.concatenate(points)) * np.concatenate(weights)
    # expected[a, b] is the mean log-density under a of the points of b.
    expected = np.add.reduceat(weighted, np.cumsum([0, *map(len, weights[:-1])]), axis=1)
    one_way = expected.diagonal() - expected
    return np.asarray(one_way + one_way.T)


def bic_merge(
    a: GMM, b: GMM, frames_a: ArrayLike | Frames, frames_b: ArrayLike | Frames, iterations: int = 3
) -> tuple[GMM, float]:
    """Join two models, train the result on both sets of frames, and return it with its BIC gain.

    A positive gain says that one source explains the frames better than two. The joined model has as
    many parameters as the two together, so the BIC penalties cancel and only log-likelihoods remain.
    """
    first, second = a._frames(frames_a), b._frames(frames_b)
    pooled = first.followed_by(second)
    if not pooled.total_weight() > 0:
        raise ValueError("there are no frames to merge on")
    merged = a.join(b, first.total_weight() / pooled.total_weight()).train(pooled, iterations)
    return merged, merged._total_score(pooled) - a._total_score(first) - b._total_score(second)
