"""The array kernels on the GPU, or on the emulator."""

import re
import shutil

import numpy as np
import pytest

from gmmspec import BackendError
from gmmspec.backends import CUDA, TASKS
from gmmspec.backends.protocol import Plan
from gmmspec.backends.task import source_of
from gmmspec.engine import Engine
from gmmspec.jit import nvcc
from gmmspec.tuning.spaces import space_for

SHAPES = {"spectra": (131, 5, 700), "demixing": (3, 5, 1400)}


@pytest.mark.parametrize("name", TASKS)
def test_every_variant_agrees_with_the_reference(gpu, name):
    for task in (TASKS[name].example(*SHAPES[name]), TASKS[name].example(*SHAPES[name][:2], 1)):
        for variant in space_for("cuda", name):
            results = task.with_cuda(Plan(variant, np.dtype("f"), 1))
            for ours, reference in zip(results, task.with_numpy(), strict=True):
                np.testing.assert_allclose(ours, reference, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", TASKS)
def test_the_engine_launches_them_when_asked(card, name):
    task = TASKS[name].example(*SHAPES[name])
    np.testing.assert_allclose(Engine("cuda").perform(task)[0], task.with_numpy()[0], rtol=1e-3, atol=1e-4)
    assert card.launches


def test_a_wrong_kernel_is_not_used(emulate):
    with (
        emulate(lambda source: source.replace("gain.im / 2", "0")),
        pytest.raises(BackendError, match="disagrees"),
    ):
        Engine("cuda").perform(TASKS["demixing"].example(*SHAPES["demixing"]))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", TASKS)
def test_nvcc_compiles_them_for_60_sensors_without_spills(name):
    _, report = nvcc.build_cubin(source_of(TASKS[name], CUDA, space_for("cuda", name)[0], 4, 60), "sm_90")
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report
