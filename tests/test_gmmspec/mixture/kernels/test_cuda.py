"""What the CUDA backend computes. These run on the emulator, or on a GPU with GMMSPEC_TEST_GPU=1."""

import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_fit, clusters, preferring, sklearn_fit, start_at

from gmmspec import GMM, Frames, GaussianMixture, score_all
from gmmspec.backends import CUDA
from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.mixture.kernels import cuda
from gmmspec.mixture.kernels.em import STATISTICS

pytestmark = pytest.mark.usefixtures("gpu")
VARIANTS = STATISTICS["diag"].variants("cuda")
FIRST_OF_EACH = list({variant.name.partition("-")[0]: variant for variant in reversed(VARIANTS)}.values())
FUSED, STAGED = FIRST_OF_EACH[-1], FIRST_OF_EACH[-2]
D = 5


def name(value):
    return getattr(value, "name", None)


class OnDevice:
    """A view of an array that lies on the GPU, as CuPy would offer it."""

    def __init__(self, array, view=lambda array: array):
        with (gpu := open_gpu()).active():
            self.buffer = gpu.allocate(array.nbytes)
            gpu.upload(self.buffer.address, array)
        part = view(array)
        address = self.buffer.address + part.ctypes.data - array.ctypes.data
        self.__cuda_array_interface__ = {**part.__array_interface__, "data": (address, False), "version": 3}


def verified_weight(variant, form, components, dimensions, count, weights=None):
    """The weight of all frames by the variant, which must agree with the reference."""
    kernel = STATISTICS[form]
    frames, *others = kernel.example(kernel.problem(components, dimensions, count))
    trial = kernel.trial_on((frames.reweighted(weights), *others))
    trial.verify(CUDA, variant := kernel.variant_named(CUDA, variant.name), 1)
    return trial.job(CUDA, variant, 1)().counts.sum()


@pytest.mark.parametrize("form", ["diag", "full"])
@pytest.mark.parametrize("variant", VARIANTS, ids=name)
def test_every_variant_matches_the_reference(variant, form):
    for components, count in [(1, 1), (3, 31), (17, 777)]:
        weights = np.linspace(1, 2, count)
        assert verified_weight(variant, form, components, D, count, weights) == pytest.approx(
            weights.sum(), 1e-5
        )


@pytest.mark.parametrize(("form", "dimensions"), [("diag", 1), ("full", 33)])
@pytest.mark.parametrize("variant", [FUSED, STAGED], ids=name)
def test_fewer_and_more_features_than_threads(variant, form, dimensions):
    assert verified_weight(variant, form, 2, dimensions, 301) == pytest.approx(301)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("covariance", ["diag", "full"])
@pytest.mark.parametrize("variant", FIRST_OF_EACH, ids=name)
@pytest.mark.slow
def test_ten_iterations_agree_with_scikit_learn(variant, covariance, dtype):
    frames, means = clusters(3, D, 601, 1, dtype=dtype)
    ours = start_at(means + 0.3, covariance, backend="cuda")
    oracle = sklearn_fit(frames, ours, 10)
    with preferring(variant):
        assert_same_fit(ours.train(frames, 10), oracle, frames)


def test_many_tiles_for_each_block():
    assert verified_weight(FUSED, "full", 2, 33, 20_000) == pytest.approx(20_000)


def test_tight_distant_clusters_in_float32():
    frames, means = clusters(3, D, 600, 1e4, dtype=np.float32)
    ours = start_at(means + 0.3, "full", 1e6, backend="cuda")
    oracle = sklearn_fit(frames, ours, 10)
    assert_same_fit(ours.train(frames, 10), oracle, frames)


@pytest.mark.parametrize("variant", [FUSED, STAGED], ids=name)
@pytest.mark.parametrize("covariance", ["diag", "full", "tied", "spherical"])
@pytest.mark.slow
def test_the_estimator_gives_the_same_answers_in_batches(covariance, variant, monkeypatch):
    monkeypatch.setattr(cuda, "_FLOPS_PER_LAUNCH", 50_000)
    frames, weights = clusters(3, D, 500)[0], np.arange(500) % 3
    ours, reference = (
        GaussianMixture(3, covariance_type=covariance, random_state=0, backend=b) for b in ("cuda", "numpy")
    )
    with preferring(variant):
        ours.fit(frames, sample_weight=weights).partial_fit(frames[:50])
        found = [
            ours.covariances_,
            ours.score_samples(frames),
            ours.predict(frames),
            ours.predict_proba(frames),
        ]
    reference.fit(frames, sample_weight=weights).partial_fit(frames[:50])
    expected = [
        reference.covariances_,
        *(f(frames) for f in (reference.score_samples, reference.predict, reference.predict_proba)),
    ]
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-8)


@pytest.mark.parametrize("variant", [FUSED, STAGED], ids=name)
def test_many_models_and_subsets(variant):
    data = clusters(4, D, 700)[0]
    frames, rows = Frames(data), np.random.default_rng(0).integers(300, size=257)
    ours, reference = (
        [start_at(data[:size], "diag", backend=b) for size in (5, 33, 1)] for b in ("cuda", "numpy")
    )
    for subset in (frames, frames[::-2], frames[100:][rows], frames[rows][3:], frames[:0]):
        with preferring(variant):
            found = score_all(ours, subset)
        np.testing.assert_allclose(found, score_all(reference, subset), rtol=1e-10)


@pytest.mark.parametrize("view", [lambda x: x[:, :D], lambda x: x[::-2, 1::2], lambda x: x.reshape(D, -1).T])
def test_arrays_on_the_device(view):
    data = clusters(3, 2 * D, 300)[0]
    ours = GaussianMixture(3, random_state=0, max_iter=3, tol=100).fit(OnDevice(data, view))
    reference = GaussianMixture(3, random_state=0, max_iter=3, tol=100, backend="numpy").fit(view(data))
    np.testing.assert_allclose(ours.score_samples(OnDevice(data, view)), reference.score_samples(view(data)))


@pytest.mark.parametrize("variant", [FUSED, STAGED], ids=name)
def test_nan_is_named(variant):
    frames, means = clusters(3, D, 300, dtype=np.float32)
    frames[299, 2] = np.nan
    gmm = start_at(means, "diag", backend="cuda")
    for call in (gmm.train, gmm.score):
        with preferring(variant), pytest.raises(ValueError, match="NaN, first in row 299"):
            call(OnDevice(frames))


@pytest.mark.parametrize("variant", [FUSED, STAGED], ids=name)
def test_elements_past_two_to_the_31(variant):
    frames, means = clusters(2, D, 3, dtype=np.float32)
    stride, far = 4 * (2**30 + 7), OnDevice(frames)
    if os.environ.get("GMMSPEC_TEST_GPU"):
        with (gpu := open_gpu()).active():
            far.buffer = gpu.allocate(3 * stride)
            for row, values in enumerate(frames):
                gpu.upload(far.buffer.address + row * stride, values)
        address = far.buffer.address
    else:
        # Pages that are never touched take no memory.
        far.buffer = np.ndarray((3, D), np.float32, mmap.mmap(-1, 3 * stride), strides=(stride, 4))
        far.buffer[:], address = frames, far.buffer.ctypes.data
    far.__cuda_array_interface__ |= {"data": (address, False), "strides": (stride, 4)}
    with preferring(variant):
        found = start_at(means, "diag").score(far)
    np.testing.assert_allclose(found, start_at(means, "diag", backend="numpy").score(frames), rtol=1e-5)


def test_fits_from_several_threads():
    frames = clusters(3, D, 300)[0]

    def fit(backend):
        return GMM(3, D, backend=backend).train(frames, 2).means

    expected = fit("cuda")
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_allclose(list(pool.map(fit, ["cuda", "cuda", "numpy"])), [expected] * 3)


@pytest.mark.skipif(not os.environ.get("GMMSPEC_TEST_GPU"), reason="needs a GPU")
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_beside_other_libraries(library):
    module, (frames, means) = pytest.importorskip(library), clusters(3, D, 5000)
    theirs = module.asarray(frames, **({"device": "cuda"} if library == "torch" else {}))
    found = start_at(means, "full").train(theirs, 3).means
    np.testing.assert_allclose(found, start_at(means, "full", backend="numpy").train(frames, 3).means)
    assert float(theirs.sum()) == pytest.approx(frames.sum())
