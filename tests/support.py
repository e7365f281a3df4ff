"""Helpers that several test files share."""

import os
import subprocess
import sys
import textwrap
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from gmmspec import GMM
from gmmspec.tuning import choose

EXAMPLES = Path(__file__).parents[1] / "examples"
EXAMPLE = EXAMPLES / "conversation.opus"
STORED = Path(__file__).parent / "stored"


def sound_of(path):
    from diarizer.audio import read_audio

    return np.concatenate(list(read_audio(path)))


def clusters(components, dimensions, count, spread=2.0, seed=0, dtype=np.float64):
    """Frames around random means, and those means."""
    rng = np.random.default_rng(seed)
    means = spread * rng.standard_normal((components, dimensions))
    mixing = np.eye(dimensions) + 0.3 * rng.standard_normal((dimensions, dimensions)) / np.sqrt(dimensions)
    frames = means[np.arange(count) % components] + rng.standard_normal((count, dimensions)) @ mixing
    return rng.permutation(frames).astype(dtype), means


def unit_covariances(covariance, components, dimensions):
    return {
        "diag": np.ones((components, dimensions)),
        "spherical": np.ones(components),
        "tied": np.eye(dimensions),
        "full": np.tile(np.eye(dimensions), (components, 1, 1)),
    }[covariance]


def as_matrices(gmm):
    """Its covariances, (M, D, D), whatever their type."""
    if gmm.covariance in ("full", "tied"):
        return np.broadcast_to(gmm.covariances, (gmm.components, gmm.dimensions, gmm.dimensions))
    return gmm.covariances.reshape(gmm.components, -1, 1) * np.eye(gmm.dimensions)


def start_at(means, covariance, variance=1.0, **options):
    weights = np.full(len(means), 1 / len(means))
    spread = variance * unit_covariances(covariance, *means.shape)
    return GMM.from_parameters(weights, means, spread, covariance, **options)


def sklearn_fit(frames, start, iterations):
    """scikit-learn's float64 fit from the parameters of `start`."""
    from sklearn.mixture import GaussianMixture

    matrices = start.covariance in ("full", "tied")
    oracle = GaussianMixture(
        start.components,
        covariance_type=start.covariance,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances) if matrices else 1 / start.covariances,
        reg_covar=start.reg_covar,
        max_iter=iterations,
        tol=0,
    )
    with warnings.catch_warnings(action="ignore"):
        return oracle.fit(frames.astype(np.float64))


def assert_same_fit(ours, oracle, frames):
    likelihood, parameters = (1e-5, 1e-3) if frames.dtype == np.float32 else (1e-9, 1e-7)
    expected = oracle.score_samples(frames.astype(np.float64))
    np.testing.assert_allclose(ours.score(frames).mean(dtype=float), expected.mean(), rtol=likelihood)
    np.testing.assert_allclose(ours.history, oracle.lower_bounds_, rtol=likelihood)
    np.testing.assert_allclose(ours.weights, oracle.weights_, atol=parameters)
    scale = np.abs(oracle.covariances_).max()
    np.testing.assert_allclose(ours.means, oracle.means_, atol=parameters * np.sqrt(scale), rtol=0)
    np.testing.assert_allclose(ours.covariances, oracle.covariances_, atol=parameters * scale, rtol=0)


@contextmanager
def preferring(variant):
    """Make the tuner rank this variant first; and in other kernels, those that are centred if it is."""
    real = choose.choose

    def rank(*key):
        found = real(*key)
        order = sorted(found.ranking, key=lambda v: (v.name != variant.name, v.centred != variant.centred))
        return found._replace(ranking=tuple(order))

    rank.cache_clear = real.cache_clear
    with mock.patch.object(choose, "choose", rank):
        yield


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}


def start_python(code, **changes):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(command, env=environment(**changes), start_new_session=True, **pipes)


def finish(process):
    """The output of a process that must succeed."""
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out, err


def command(name, *arguments, stdin=None, **changes):
    """Run one of the installed commands."""
    words = [Path(sys.executable).with_name(name), *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 240, "stdin": stdin}
    return subprocess.run(words, env=environment(**changes), **options)


def assert_refused(done, cause):
    assert done.returncode != 0
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert cause in done.stderr


def drawn_conversation(seed, speakers, turns=24, closeness=1.0):
    """Embeddings as the Bayesian model assumes them, in turns of 5 s. `closeness` scales the voices towards each other."""
    from diarizer.features.embedding import Blocks
    from diarizer.training.labelled import Labelled

    rng, spread = np.random.default_rng(seed), (20 / np.arange(1, 101) ** 0.7).astype(np.float32)
    owners = (np.arange(turns) % speakers).repeat(20)
    voices = closeness * rng.normal(0, np.sqrt(spread), (speakers, len(spread)))
    sums = voices[owners] / 8 + rng.normal(0, 8**-0.5, (len(owners), len(spread)))
    blocks = Blocks(np.arange(len(owners)), np.full(len(owners), 1 / 8, np.float32), sums.astype(np.float32))
    return Labelled("drawn", blocks, spread, 25 * np.eye(speakers, dtype=int)[owners])
