"""Made-up data on which the mixtures' kernels are checked and timed."""

import numpy as np

from gmmspec.kernel import Problem
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.parameters import Form, Mixture

# How many deviations lie between two means, in overlapping and in separated mixtures.
_DISTANCES = {False: 4.0, True: 16.0}


def example_data(form: Form, problem: Problem) -> tuple[Frames, Mixture]:
    """A mixture of the problem's shape, and frames drawn from it."""
    rng, (components, dimensions, count) = np.random.default_rng(0), problem.sizes
    means = rng.standard_normal((components, dimensions)) * _DISTANCES[problem.separated]
    means /= np.sqrt(2 * dimensions)
    data = rng.standard_normal((count, dimensions), np.float32) + means[rng.integers(components, size=count)]
    covariances = rng.uniform(0.9, 1.1, (1 if form == "tied" else components, dimensions))
    if form != "diag":
        covariances = covariances[:, :, None] * np.eye(dimensions) + 0.5 / dimensions
    mixture = Mixture.create(form, np.full(components, 1 / components), means, covariances)
    return Frames(data.astype(problem.dtype)), mixture
