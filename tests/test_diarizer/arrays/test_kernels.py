"""The array kernels against the textbook's formulas, on the GPU or its emulator, and in the tuner."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import command

from diarizer.arrays.demixing import DEMIXING, demix
from diarizer.arrays.spectra import SPECTRA, music_spectra
from gmmspec import BackendError, declared_kernels


def example(kernel, *sizes):
    names = (parameter.name for parameter in kernel.signature.arguments)
    return SimpleNamespace(**dict(zip(names, kernel.example(kernel.problem(*sizes)), strict=True)))


@pytest.mark.parametrize("backend", ["numpy", "openmp"])
@given(directions=st.integers(1, 70), count=st.integers(1, 40))
def test_spectra_are_those_of_the_noise_subspace(backend, directions, count):
    case, expected = example(SPECTRA, directions, 8, count), np.zeros((7, directions))
    for cell, harmonic, group, weight in zip(
        case.cells, case.harmonics, case.groups, case.weights, strict=True
    ):
        noise = np.linalg.eigh(np.outer(cell, cell.conj()))[1][:, :-1]
        distances = np.linalg.norm(noise.conj().T @ np.exp(1j * harmonic * case.phases), axis=0) ** 2 / 8
        expected[group] += weight * 0.1 / (0.1 + distances)
    backwards = (each[::-1] for each in (case.cells, case.harmonics, case.groups))
    found = music_spectra(*backwards, 7, case.phases, 0.1, case.weights[::-1], backend)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("backend", ["numpy", "openmp"])
@given(count=st.integers(1, 400))
def test_demixing_takes_the_published_steps(backend, count):
    case = example(DEMIXING, 2, 8, count)
    outputs, matrices = demix(case.snapshots, case.steering, case.matrices, 0.3, 2, backend)
    for band, (snapshots, h, w) in enumerate(zip(case.snapshots, case.steering, case.matrices, strict=True)):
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
    case = example(SPECTRA, 5, 8, 9)
    with pytest.raises(ValueError, match="groups end before 2"):
        music_spectra(case.cells, case.harmonics, case.groups, 2, case.phases, 0.1)
    with pytest.raises(ValueError, match="for each cell"):
        music_spectra(case.cells, case.harmonics[1:], case.groups, 7, case.phases, 0.1)
    with pytest.raises(ValueError, match="bands, sources, sensors"):
        demix(np.ones((3, 4, 5)), np.ones((3, 2, 6)), np.ones((3, 2, 6)), 0.3, 1)


@pytest.mark.parametrize("kernel", ["spectra", "demixing"])
def test_the_tuner_measures_them_and_then_chooses_by_that(database, kernel):
    done = command("gmmspec", "autotune", "--kernel", kernel, "-M", 2, "-D", 8, "-N", 5000, "--threads", 1)
    assert done.stderr == ""
    chosen = declared_kernels()[kernel].choose(declared_kernels()[kernel].problem(2, 8, 5000), threads=1)
    assert chosen.measured
    assert len(chosen.ranking) == len(declared_kernels()[kernel].variants()) >= 3
    assert done.stdout.splitlines()[-1].split()[5] == chosen.ranking[0].name


@pytest.mark.parametrize("count", [1, 700])
@pytest.mark.parametrize(("kernel", "outputs"), [(SPECTRA, 131), (DEMIXING, 3)], ids=["spectra", "demixing"])
def test_every_variant_on_the_gpu_agrees_element_by_element(gpu, kernel, outputs, count):
    def run(**options):
        return kernel(*kernel.example(kernel.problem(outputs, 5, count)), **options)

    for variant in kernel.variants("cuda"):
        found = run(backend="cuda", variant=variant.name)
        np.testing.assert_allclose(found, run(backend="numpy"), rtol=1e-3, atol=1e-4)


def test_the_gpu_is_used_when_it_is_asked_for(card):
    case = example(DEMIXING, 3, 5, 1400)
    on_gpu, expected = (demix(*vars(case).values(), backend) for backend in ("cuda", "numpy"))
    for ours, reference in zip(on_gpu, expected, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-3, atol=1e-4)
    assert card.launches


def test_a_wrong_gpu_kernel_is_not_used(emulate):
    with (
        emulate(lambda source: source.replace("gain.im / 2", "0")),
        pytest.raises(BackendError, match="disagrees"),
    ):
        demix(*vars(example(DEMIXING, 3, 5, 1400)).values(), "cuda")
