"""The host's decisions, on an emulated card whose limits the tests set."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from emulator import driver, forget_the_device
from support import clusters, finish, start_at, start_python

from gmmspec import BackendError, FallbackWarning, Frames, cli
from gmmspec.backends import CUDA
from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.backends.engine import Engine
from gmmspec.jit import nvcc
from gmmspec.mixture import passes
from gmmspec.mixture.kernels.em import STATISTICS
from gmmspec.tuning import choose, placement, store
from gmmspec.tuning.problem import Problem
from gmmspec.tuning.timings import Timing

FRAMES, MEANS = clusters(3, 5, 6000, 1, dtype=np.float32)


def fit(backend, frames=FRAMES):
    return start_at(MEANS, "diag", backend=backend).train(frames, 3).means


def assert_right(means):
    np.testing.assert_allclose(means, fit("numpy"), atol=1e-4)


def test_frames_go_up_once_and_leave_with_their_owner(card):
    fit("cuda", FRAMES[:100])
    frames = Frames(FRAMES)
    for subset in (frames, frames[np.arange(0, 6000, 3)], frames[1000:]):
        fit("cuda", subset)
    assert [size for size in card.uploads if size > 10_000] == [FRAMES.nbytes, 2000 * 8]
    held = sum(driver._allocated.values())
    del frames, subset
    assert sum(driver._allocated.values()) == held - FRAMES.nbytes


def test_data_larger_than_the_card_goes_in_batches(card):
    card.memory = sum(driver._allocated.values()) + FRAMES.nbytes // 2
    assert_right(fit("cuda"))
    assert max(card.uploads) < FRAMES.nbytes // 4


def test_a_variant_that_does_not_fit_is_left_out(card):
    card.shared = 1024
    assert_right(fit("cuda"))
    assert "v2b" in card.launches
    assert "accumulate" not in card.launches


def test_a_wrong_variant_is_found_before_its_first_use(emulate):
    with emulate(lambda source: source.replace("= weight * exp(", "= 2 * weight * exp(")) as card:
        assert_right(fit("cuda"))
        assert card.launches[-1] == "v2b"


def test_no_memory_is_named_and_auto_goes_on(card, monkeypatch):
    card.memory = 0
    with pytest.raises(BackendError, match="out of memory"):
        fit("cuda")
    monkeypatch.setattr(placement, "gpu_is_faster", lambda *_: True)
    with pytest.warns(FallbackWarning, match="using the CPU: the GPU is out of memory"):
        assert_right(fit("auto"))


@pytest.mark.parametrize(
    ("package", "cause"),
    [
        ("raise ModuleNotFoundError(name='pycuda')", "PyCUDA is not installed"),
        (
            "raise ImportError('libcuda.so.1: cannot open shared object file')",
            "cannot load the NVIDIA driver",
        ),
        ("class driver:\n Error = OSError\n def init(): raise OSError('no device')", "no NVIDIA driver"),
    ],
)
def test_what_is_missing_is_named(tmp_path, package, cause):
    (tmp_path / "pycuda.py").write_text(package)
    code = f"""
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import gmmspec
        try:
            gmmspec.GMM(1, 1, backend="cuda").train([[0], [1]])
        except gmmspec.BackendError as error:
            print(error)
    """
    assert cause in finish(start_python(code))[0]


def test_no_nvcc_is_named(monkeypatch, tmp_path):
    for name in ("PATH", "CUDA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(BackendError, match="no nvcc"):
        nvcc.find_nvcc.__wrapped__()


def test_auto_counts_starting_copying_and_what_was_measured(card, database):
    def takes_gpu(components, frames, count):
        problem = Problem("diag", "float32", components, 39, frames)
        return passes.engine_for_fit(Engine(threads=2), problem, count, None, False).prefers_gpu

    assert not takes_gpu(512, 50_000, 10)  # Not worth opening the device for.
    open_gpu()
    assert takes_gpu(512, 50_000, 10)
    assert not takes_gpu(1, 10**7, 10)  # Copying takes longer than the CPU does.
    slow = Timing(
        "cuda", *CUDA.device(), 1, 1, "diag", "float32", 512, 39, 50_000, False, "fused-128", 9.0, None, ""
    )
    store.add([slow, replace(slow, variant="v1-256")])
    choose.refresh()
    assert not takes_gpu(512, 50_000, 10)


def test_autotune_on_a_device_never_seen(card, database, capsys):
    card.shared = 20_000
    cli.autotune(components=2, dimensions=5, frames=100, covariance="diag", backend="cuda")
    out, err = capsys.readouterr()
    assert "Emulated GPU" in out
    assert "fused-256 left out" in err
    assert {timing.variant for timing in store.read() if timing.error} == {"fused-128", "fused-256"}
    forget_the_device()
    assert STATISTICS["diag"].choose(Problem("diag", "float32", 2, 5, 100), backend="cuda").measured
    assert "pycuda.autoinit" not in sys.modules
