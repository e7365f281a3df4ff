"""The parts of a start: k-means with bounds, neighbours, and merging."""

import numpy as np
import pytest
from sklearn import cluster
from support import clusters

from gmmspec import Frames
from gmmspec.backends.engine import Engine
from gmmspec.mixture.kmeans import KMeans
from gmmspec.mixture.merging import merged_down
from gmmspec.mixture.neighbours import nearest_components
from gmmspec.mixture.parameters import Mixture


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("backend", ["openmp", "numpy"])
@pytest.mark.parametrize("count", [1, 7, 70, 300])
def test_bounds_change_no_step_of_k_means(count, backend, layout):
    frames, _ = clusters(20, 11, 7001, spread=0.7)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(frames))
    theirs = cluster.KMeans(count, init=frames[:count], n_init=1, tol=0).fit(frames, sample_weight=weights)
    kmeans = KMeans(Frames(np.asarray(frames, order=layout), weights), frames.mean(axis=0), Engine(backend))
    centres, labels = kmeans.refine(frames[:count].copy(), tolerance=0)
    assert np.array_equal(labels, theirs.labels_)
    np.testing.assert_allclose(centres, theirs.cluster_centers_, atol=1e-10)


def random_mixture(form, count, seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((count, 3, 6))
    covariances = (factors**2).sum(axis=2) if form == "diag" else factors @ factors.transpose(0, 2, 1)
    return Mixture.create(
        form, rng.dirichlet(np.ones(count)), 3 * rng.standard_normal((count, 3)), covariances
    )


def matrices_of(mixture):
    return mixture.covariances[:, :, None] * np.eye(3) if mixture.form == "diag" else mixture.covariances


@pytest.mark.parametrize("form", ["diag", "full"])
def test_neighbours_come_in_the_order_of_their_divergence(form):
    mixture = random_mixture(form, 30)
    covariances, offsets = matrices_of(mixture), mixture.means[:, None] - mixture.means
    precisions = np.linalg.inv(covariances)
    one_way = np.einsum("aij,bij->ab", covariances, precisions)
    one_way += np.einsum("abi,bij,abj->ab", offsets, precisions, offsets)
    assert np.array_equal(nearest_components(mixture, 9), (one_way + one_way.T).argsort(axis=1)[:, :9])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", ["diag", "full"])
def test_merging_keeps_the_moments_of_the_whole(form, seed):
    def moments(mixture):
        squares = matrices_of(mixture) + mixture.means[:, :, None] * mixture.means[:, None]
        second = np.einsum("m,mij->ij", mixture.weights, squares)
        return np.append(mixture.weights @ mixture.means, second.diagonal() if form == "diag" else second)

    before = random_mixture(form, 12, seed)
    after = merged_down(before, 1 + 2 * seed)
    assert len(after.weights) == 1 + 2 * seed
    np.testing.assert_allclose(moments(after), moments(before))


def test_twins_are_merged_before_a_small_distant_component():
    means = np.array([[0.0], [0.2], [10], [-30]])
    mixture = Mixture.create("diag", np.array([0.3, 0.3, 0.399, 0.001]), means, np.ones((4, 1)))
    np.testing.assert_allclose(np.sort(merged_down(mixture, 3).means[:, 0]), [-30, 0.1, 10])
