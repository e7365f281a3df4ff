"""The array kernels on the CPU, against the textbook's formulas, and in the tuner."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import command

from gmmspec.backends import BACKENDS
from gmmspec.backends.demixing import Demixing
from gmmspec.backends.spectra import Spectra
from gmmspec.toolkit import demix, music_spectra
from gmmspec.tuning import choice
from gmmspec.tuning.spaces import Problem


@pytest.mark.parametrize("backend", ["numpy", "openmp"])
@given(directions=st.integers(1, 70), count=st.integers(1, 40))
def test_spectra_are_those_of_the_noise_subspace(backend, directions, count):
    task, expected = Spectra.example(directions, 8, count), np.zeros((7, directions))
    for cell, harmonic, group, weight in zip(
        task.cells, task.harmonics, task.groups, task.weights, strict=True
    ):
        noise = np.linalg.eigh(np.outer(cell, cell.conj()))[1][:, :-1]
        distances = np.linalg.norm(noise.conj().T @ np.exp(1j * harmonic * task.phases), axis=0) ** 2 / 8
        expected[group] += weight * 0.1 / (0.1 + distances)
    backwards = (each[::-1] for each in (task.cells, task.harmonics, task.groups))
    found = music_spectra(*backwards, 7, task.phases, 0.1, task.weights[::-1], backend)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("backend", ["numpy", "openmp"])
@given(count=st.integers(1, 400))
def test_demixing_takes_the_published_steps(backend, count):
    task = Demixing.example(2, 8, count)
    outputs, matrices = demix(task.snapshots, task.steering, task.matrices, 0.3, 2, backend)
    for band, (snapshots, h, w) in enumerate(zip(task.snapshots, task.steering, task.matrices, strict=True)):
        for step, x in enumerate(snapshots):
            np.testing.assert_allclose(outputs[band, step], y := w @ x, atol=1e-4)
            phi = np.tanh(2 * abs(y)) * y / abs(y)
            error = np.outer(phi, y.conj()) * (1 - np.eye(2))
            towards = 2 * error @ (phi + 2 * y / np.cosh(2 * abs(y)) ** 2)
            length = np.sum(abs(error) ** 2) / (2 * np.sum(abs(towards) ** 2) * (np.sum(abs(x) ** 2) + 8))
            w = w - 0.3 * length * np.outer(towards, x.conj())
            w = w - np.diag(np.diag(w @ h.T) - 1) @ h.conj() / 2
        np.testing.assert_allclose(matrices[band], w, atol=1e-4)


def test_arguments_that_would_reach_outside_an_array_are_refused():
    task = Spectra.example(5, 8, 9)
    with pytest.raises(ValueError, match="groups end before 2"):
        music_spectra(task.cells, task.harmonics, task.groups, 2, task.phases, 0.1)
    with pytest.raises(ValueError, match="for each cell"):
        music_spectra(task.cells, task.harmonics[1:], task.groups, 7, task.phases, 0.1)
    with pytest.raises(ValueError, match="bands, sources, sensors"):
        demix(np.ones((3, 4, 5)), np.ones((3, 2, 6)), np.ones((3, 2, 6)), 0.3, 1)


@pytest.mark.parametrize("kernel", ["spectra", "demixing"])
def test_the_tuner_measures_them_and_then_chooses_by_that(database, kernel):
    done = command("gmmspec", "autotune", "--kernel", kernel, "-M", 2, "-D", 8, "-N", 5000, "--threads", 1)
    assert done.stderr == ""
    chosen = choice.choose(BACKENDS["openmp"], Problem(kernel, "float32", 2, 8, 5000).bucket(), 1)
    assert chosen.measured
    assert len(chosen.ranking) == 3
    assert done.stdout.splitlines()[-1].split()[5] == chosen.ranking[0].name
