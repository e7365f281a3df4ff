"""The host's decisions, on an emulated card whose limits the tests set."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from emulator import driver, forget_the_device
from support import clusters, finish, start_at, start_python

from gmmspec import BackendError, FallbackWarning, Frames, cli
from gmmspec.backends import CUDA
from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.backends.engine import Engine
from gmmspec.jit import nvcc, nvrtc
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
    card.memory = 2**30
    assert_right(fit("auto"))
    assert "accumulate" in card.launches


def test_a_lack_of_memory_is_not_stored_as_a_variants_fault(card, database):
    card.memory = 0
    with pytest.raises(BackendError, match="out of memory"):
        STATISTICS["diag"].tune(Problem("diag", "float32", 2, 5, 100), backend="cuda")
    assert not choose.choose(
        STATISTICS["diag"], CUDA, Problem("diag", "float32", 2, 5, 100).bucket(), 1
    ).measured


def test_an_array_that_cannot_be_fetched_costs_only_its_call():
    code = """
        import sys, warnings, numpy as np, gmmspec
        sys.modules.update({"pycuda": None, "cuda": None})
        x = np.random.default_rng(0).standard_normal((500, 5))
        class OnGpu:
            __cuda_array_interface__ = x.__array_interface__
        gmm = gmmspec.GMM(2, 5).train(x, 2)
        for call in (gmm.score, gmm.train, gmmspec.GaussianMixture(2).fit):
            try:
                call(OnGpu())
            except gmmspec.BackendError as error:
                print(error)
        warnings.simplefilter("error")
        gmmspec.mixture.kernels.em.STATISTICS["diag"].reference = None
        gmm.train(x, 2)
    """
    out, err = finish(start_python(code))
    assert out.count("the frames lie on a GPU, and cannot be fetched") == out.count("cuda13") == 3
    assert "using NumPy" not in err


class Managed(np.ndarray):
    """As Numba's managed and mapped arrays are."""

    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__ | {"stream": 1}


@pytest.mark.parametrize("backend", ["openmp", "numpy", "auto", "cuda"])
def test_a_managed_array_is_read_as_the_numpy_array_that_it_is(backend, request):
    if backend == "cuda":
        request.getfixturevalue("card")
    assert_right(fit(backend, FRAMES.view(Managed)))


@pytest.mark.parametrize(
    ("device", "is_taken"), [("cuda", 1), ({"id": -1}, 1), ({"index": None}, 1), ({"id": 1}, 0)]
)
def test_only_an_array_of_another_gpu_is_refused(device, is_taken):
    device = SimpleNamespace(**device) if isinstance(device, dict) else device
    array = SimpleNamespace(__cuda_array_interface__=FRAMES.__array_interface__, device=device)
    with nullcontext() if is_taken else pytest.raises(ValueError, match="on GPU 1"):
        assert Frames(array).on_device


def test_a_card_that_no_compiler_builds_for_is_named_and_no_variant_is_blamed(card, database, monkeypatch):
    card.capability = (6, 1)
    monkeypatch.setattr(nvcc, "find_nvcc", lambda: ("nvcc", "Cuda compilation tools, release 13.0, V13.0.88"))
    monkeypatch.setattr(nvcc, "_architectures", lambda _: [75, 90])
    monkeypatch.setattr(nvrtc, "_call", lambda name: [13, 0] if name == "nvrtcVersion" else [75, 90, 120])
    with pytest.raises(
        BackendError, match=r"nvcc 13.0 does not build for sm_61; use that of CUDA 12.*cuda12 extra"
    ):
        fit("cuda")
    monkeypatch.setattr(nvcc, "_architectures", lambda _: [61, 90])
    assert_right(fit("cuda"))
    card.capability = (12, 0)
    forget_the_device()
    assert open_gpu().find_compiler() is nvrtc


def test_no_memory_to_start_in_costs_only_that_call(card, monkeypatch):
    monkeypatch.setattr(placement, "gpu_is_faster", lambda *_: True)
    with (
        mock.patch.object(driver, "init", side_effect=driver.MemoryError("cuInit failed: out of memory")),
        pytest.warns(FallbackWarning, match="the GPU is out of memory"),
    ):
        assert_right(fit("auto"))
    fit("auto")
    assert "accumulate" in card.launches


@pytest.mark.skipif(not find_spec("cuda"), reason="needs the cuda13 or cuda12 extra")
@pytest.mark.usefixtures("emulate")
@pytest.mark.slow
def test_nvidias_own_bindings_drive_the_emulated_card(tmp_path):
    code = """
        import gc, numpy as np, pytest, gmmspec
        from emulator import driver
        from gmmspec.backends.cuda.driver import open_gpu
        from test_gmmspec.backends.test_cuda import FRAMES, assert_right, fit

        driver.card.driver_version = 11_080
        with pytest.raises(gmmspec.BackendError, match="driver is for CUDA 11"):
            fit("cuda")
        driver.card.driver_version, driver.card.memory = 13_000, 0
        with pytest.raises(gmmspec.BackendError, match="out of memory"), open_gpu().active():
            open_gpu().allocate(1)
        driver.card.memory = 2**30
        assert_right(fit("cuda"))
        assert FRAMES.nbytes in driver.card.uploads
        assert FRAMES.nbytes not in driver._allocated.values()
        kernel = gmmspec.declared_kernels()["demixing"]  # It takes doubles too.
        assert len(kernel.tune(kernel.problem(3, 5, 100), backend="cuda").seconds) == 3
        print(open_gpu().name, open_gpu().find_compiler().__name__)
    """
    everywhere, database = (
        Path(driver.__file__).with_name("everywhere"),
        f"sqlite:///{tmp_path}/tuning.sqlite",
    )
    process = start_python(code, PYTHONPATH=everywhere, GMMSPEC_CUDA_DRIVER="bindings", GMMSPEC_DB=database)
    assert finish(process) == ("Emulated GPU gmmspec.jit.nvrtc\n", "")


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
        import sys; sys.path.insert(0, {str(tmp_path)!r}); sys.modules['cuda'] = None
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
