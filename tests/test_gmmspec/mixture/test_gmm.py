import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORED, clusters, sklearn_fit, start_at

from gmmspec import GMM, Frames, bic_merge, kl_divergences, score_all
from gmmspec.mixture.kernels import openmp

D = 11
COVARIANCES = ["diag", "full", "tied", "spherical"]
both_backends = pytest.mark.parametrize("backend", ["numpy", "openmp"])


@both_backends
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_scores_labels_and_posteriors(backend, covariance):
    frames, means = clusters(5, D, 1000, 0.7)
    gmm = start_at(means, covariance, backend=backend)
    oracle = sklearn_fit(frames, gmm, 2)
    gmm.train(frames, 2)
    np.testing.assert_allclose(gmm.score(frames), oracle.score_samples(frames), rtol=1e-10)
    np.testing.assert_allclose(gmm.posteriors(frames), oracle.predict_proba(frames), atol=1e-10)
    np.testing.assert_array_equal(gmm.predict(frames), oracle.predict(frames))
    assert gmm.score(frames[:0]).shape == (0,)


@both_backends
def test_a_second_call_goes_on(backend):
    frames, _ = clusters(4, D, 2000, 0.7)
    once = GMM(4, D, backend=backend).train(frames, 6)
    twice = GMM(4, D, backend=backend).train(frames, 3).train(frames, 3)
    np.testing.assert_array_equal(once.means, twice.means)


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(40, 900), st.sampled_from(COVARIANCES))
def test_em_never_lowers_the_likelihood(seed, components, count, covariance):
    frames, _ = clusters(3, D, count + 30 * components, seed=seed)
    history = GMM(components, D, covariance, seed=seed).train(frames, 6).history
    assert np.diff(history).min() > -1e-5


@given(st.integers(0, 1000), st.sampled_from(COVARIANCES), st.sampled_from(["numpy", "openmp"]))
def test_integer_weights_equal_repeated_frames(seed, covariance, backend):
    frames, means = clusters(3, D, 400, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(frames))
    weighted = start_at(means, covariance, backend=backend).train(frames, 3, weights=weights)
    repeated = start_at(means, covariance, backend=backend).train(frames.repeat(weights, axis=0), 3)
    np.testing.assert_allclose(weighted.covariances, repeated.covariances, atol=1e-10)
    np.testing.assert_allclose(weighted.history, repeated.history, rtol=1e-12)


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


LAYOUTS = {
    "integer": lambda x: x.astype(np.int16),
    "list": lambda x: x.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda x: x.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
    "subset": lambda x: Frames(np.vstack([x * np.nan, x[::-1]]))[-1 - np.arange(len(x))],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_model(layout):
    frames = np.round(10 * clusters(3, D, 999)[0])
    plain, other = (GMM(3, D, "full").train(x, 3) for x in (frames, LAYOUTS[layout](frames)))
    np.testing.assert_allclose(other.means, plain.means, atol=1e-9)
    np.testing.assert_allclose(other.score(LAYOUTS[layout](frames)), plain.score(frames), rtol=1e-10)


def test_threads_and_splitting_into_calls_change_nothing(monkeypatch):
    frames, _ = clusters(6, D, 20_000, dtype=np.float32)
    whole = GMM(6, D, threads=1).train(frames, 3)
    expected = whole.posteriors(frames)
    monkeypatch.setattr(openmp, "FLOPS_PER_CALL", 2_000_000)
    split = GMM(6, D, threads=3).train(frames, 3)
    np.testing.assert_allclose(split.means, whole.means, atol=1e-6)
    np.testing.assert_allclose(split.posteriors(frames), expected, atol=1e-5)


@both_backends
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_values_that_are_not_finite_are_named(backend, covariance, value, word):
    frames, means = clusters(3, D, 500, dtype=np.float32)
    frames[499, 7] = value
    started = start_at(means, covariance, backend=backend)
    for call in (GMM(3, D, covariance, backend=backend).train, started.train, started.score, started.predict):
        with pytest.raises(ValueError, match=f"{word}, first in row 499, column 7"):
            call(frames)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: GMM(3, D).train(np.ones(50)), "shape"),
        (lambda: GMM(3, D).train(np.ones((50, 4))), "4 dimensions"),
        (lambda: GMM(3, D).train(np.ones((2, D))), "fewer frames"),
        (lambda: GMM(3, D).train(np.ones((9, D), complex)), "real numbers"),
        (lambda: GMM(3, D).train(np.ones((9, D)), weights=np.zeros(9)), "all zero"),
        (lambda: GMM(3, D).train(np.ones((9, D)), weights=-np.ones(9)), "negative"),
        (lambda: GMM(3, D).train(np.ones((9, D)), weights=np.ones(8)), "one weight for each"),
        (lambda: GMM(3, D, reg_covar=0).train(np.ones((9, D))), "reg_covar"),
        (lambda: GMM(3, D).score(np.ones((9, D))), "train first"),
        (lambda: GMM(0, D), "components"),
        (lambda: GMM(3, D, "round"), "covariance"),
        (lambda: GMM(3, D, backend="gpu"), "backend"),
        (lambda: GMM.from_parameters([1], [[0]], [[-1]]), "positive definite"),
        (lambda: GMM.from_parameters([0.5], [[0]], [[1]]), "sum to 1"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_an_index_out_of_range_never_reaches_a_kernel():
    with pytest.raises(IndexError):
        Frames(np.ones((5, 2)))[[5]]


@both_backends
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("scale", [1, 1e8])
def test_collapsed_components_stay_finite(backend, covariance, scale):
    frames = np.repeat(scale * clusters(2, D, 3)[0], 40, axis=0).astype(np.float32)
    gmm = GMM(6, D, covariance, backend=backend).train(frames, 8)
    assert np.isfinite(gmm.score(frames)).all()
    assert np.isfinite(gmm.covariances).all()
    assert gmm.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_samples_follow_the_model(covariance):
    gmm = GMM(2, D, covariance).train(clusters(2, D, 500)[0], 3)
    frames, labels = gmm.sample(60_000, seed=0)
    again = start_at(gmm.means, covariance).train(frames, 3)
    np.testing.assert_allclose(again.covariances, gmm.covariances, atol=0.06)
    np.testing.assert_allclose(frames[labels == 1].mean(axis=0), gmm.means[1], atol=0.04)


@both_backends
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_map_adaptation(backend, covariance):
    frames, means = clusters(4, D, 90, 0.7)
    gmm = start_at(means + 0.5, covariance, backend=backend)
    posteriors = gmm.posteriors(frames)
    expected = (posteriors.T @ frames + 10 * gmm.means) / (posteriors.sum(axis=0)[:, None] + 10)
    np.testing.assert_allclose(gmm.adapt(frames, 10).means, expected)
    np.testing.assert_allclose(gmm.adapt(frames[:0]).means, means + 0.5)


def test_scoring_many_models_equals_scoring_each():
    frames, _ = clusters(5, D, 700)
    kinds = [(5, "diag"), (400, "diag"), (300, "spherical"), (2, "tied"), (3, "full"), (1, "diag")]
    models = [start_at(frames[:count], covariance) for count, covariance in kinds]
    np.testing.assert_allclose(
        score_all(models, frames), [model.score(frames) for model in models], rtol=1e-10
    )


def test_a_joined_model_is_the_weighted_sum_of_densities():
    frames, means = clusters(5, D, 100)
    a, b = start_at(means[:2], "full"), start_at(means[2:], "full")
    expected = np.logaddexp(np.log(0.25) + a.score(frames), np.log(0.75) + b.score(frames))
    np.testing.assert_allclose(a.join(b, 0.25).score(frames), expected)


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_divergence_of_two_gaussians_is_exact(covariance):
    a, b = (GMM(1, D, covariance).train(clusters(1, D, 200, seed=seed)[0], 1) for seed in (0, 1))
    A, B = (g.covariances[0] if covariance == "full" else np.diag(g.covariances[0]) for g in (a, b))
    gap, inverses = (a.means - b.means)[0], np.linalg.inv([A, B])
    exact = (np.trace(inverses[0] @ B + inverses[1] @ A) + gap @ inverses.sum(axis=0) @ gap) / 2 - D
    np.testing.assert_allclose(kl_divergences([a, b]), [[0, exact], [exact, 0]], rtol=1e-9)


def test_bic_favours_merging_only_one_source():
    one, other = clusters(8, D, 6000, seed=0)[0], clusters(8, D, 3000, seed=1)[0]
    parts = [one[:3000], one[3000:], other]
    a, b, c = (GMM(3, D, seed=seed).train(part) for seed, part in enumerate(parts))
    merged, gain = bic_merge(a, b, parts[0], parts[1])
    assert merged.components == 6
    assert gain == pytest.approx(merged.score(one).sum() - a.score(parts[0]).sum() - b.score(parts[1]).sum())
    assert gain > 0 > bic_merge(a, c, parts[0], parts[2])[1]


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_save_and_load(covariance, tmp_path):
    frames, _ = clusters(3, D, 300)
    gmm = GMM(3, D, covariance, reg_covar=0.01).train(frames, 2)
    gmm.save(tmp_path / "model")
    loaded = GMM.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.covariances, gmm.covariances)
    np.testing.assert_allclose(loaded.train(frames, 1).means, gmm.train(frames, 1).means, atol=1e-13)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_model_of_format_1_opens():
    gmm = GMM.load(STORED / "mixture-1.npz")
    assert (gmm.covariance, gmm.reg_covar) == ("diag", 0.001)
    assert gmm.weights.tolist() == [0.25, 0.75]
    assert (gmm.means.tolist(), gmm.covariances.tolist()) == ([[0, 1], [2, 3]], [[1, 2], [3, 4]])


def test_foreign_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    start_at(np.zeros((1, 2)), "diag").save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", b"text", whole[:200]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            GMM.load(path)
    for change, cause in [({"version": 2}, "upgrade"), ({"means": np.array([print])}, "damaged")]:
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match=cause):
            GMM.load(path)
