"""The compiler and the cache, as whole processes meet them."""

import os
import shutil
import signal
import time

import numpy as np
import pytest
from support import finish, start_python

from gmmspec import TEMPLATES, CompileError
from gmmspec.jit import cache
from gmmspec.jit.compiler import find_compiler
from gmmspec.jit.library import render_c
from gmmspec.jit.render import TemplateFile

FIT = """
import numpy as np, gmmspec
x = np.random.default_rng(0).standard_normal((20000, 17)).astype("float32")
def fit(backend="openmp", covariance="diag"):
    spread = np.ones((3, 17)) if covariance == "diag" else np.tile(np.eye(17), (3, 1, 1))
    gmm = gmmspec.GMM.from_parameters([1 / 3] * 3, x[:3], spread, covariance, backend=backend)
    return gmm.train(x, 3).history[-1]
"""
CHECKED_FIT = FIT + "assert abs(fit() - fit('numpy')) < 1e-4\n"


def run(code=CHECKED_FIT, **changes):
    return finish(start_python(code, **changes))


def kernels(folder):
    return sorted(folder.glob("kernels/*/*.bin"))


def wrapper(folder, script):
    """A compiler that runs some shell code first."""
    path = folder / "wrapped-cc"
    path.write_text(f'#!/bin/sh\n{script}\nexec cc "$@"\n')
    path.chmod(0o755)
    return path


@pytest.mark.slow
def test_eight_processes_at_once_and_then_none_compiles(tmp_path):
    for process in [start_python(CHECKED_FIT, GMMSPEC_CACHE_DIR=tmp_path) for _ in range(8)]:
        finish(process)
    assert len({path.parent for path in kernels(tmp_path)}) == 1
    run(GMMSPEC_CACHE_DIR=tmp_path, GMMSPEC_NO_COMPILE=1)


def test_the_switch_makes_compiling_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("GMMSPEC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("GMMSPEC_NO_COMPILE", "1")
    with pytest.raises(CompileError, match="GMMSPEC_NO_COMPILE"):
        cache.cached("test", "key", lambda: b"code")


def test_a_process_killed_while_compiling_blocks_nobody(tmp_path):
    script = 'case "$*" in *-shared*) [ -z "$DIE" ] || kill -9 $PPID $$;; esac'
    options = {"GMMSPEC_CACHE_DIR": tmp_path, "CC": wrapper(tmp_path, script), "TMPDIR": tmp_path}
    victim = start_python(CHECKED_FIT, DIE=1, **options)
    victim.communicate()
    assert victim.returncode == -signal.SIGKILL
    run(**options)


def test_a_damaged_entry_is_rebuilt(tmp_path):
    run(GMMSPEC_CACHE_DIR=tmp_path)
    (kernel,) = kernels(tmp_path)
    kernel.write_bytes(kernel.read_bytes()[:5000])
    run(GMMSPEC_CACHE_DIR=tmp_path)
    run(GMMSPEC_CACHE_DIR=tmp_path, GMMSPEC_NO_COMPILE=1)


def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()  # Nothing can be made below a file, not even by root.
    options = {"GMMSPEC_CACHE_DIR": tmp_path / "file" / "cache", "TMPDIR": tmp_path}
    run(**options)
    run(**options, GMMSPEC_NO_COMPILE=1)
    (tmp_path / f"gmmspec-{os.getuid()}").chmod(0o777)
    _, err = run(FIT + "fit('auto')", **options)
    assert "set GMMSPEC_CACHE_DIR" in err


@pytest.mark.skipif(find_compiler().vectors[0] not in ("avx2", "avx512"), reason="needs AVX to take away")
def test_different_processors_share_a_home(tmp_path):
    # The command line is the same on both "machines"; only what -march=native resolves to differs.
    compiler = wrapper(tmp_path, 'set -- "$@" $LACKS')
    for lacks in ("", "-mno-avx"):
        run(GMMSPEC_CACHE_DIR=tmp_path, CC=compiler, LACKS=lacks)
    assert len(kernels(tmp_path)) == 2


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_clang():
    run(CHECKED_FIT + "assert abs(fit(covariance='full') - fit('numpy', 'full')) < 1e-4", CC="clang")


@pytest.mark.parametrize("refused", ["*-fopenmp*", "*-fopenmp*-shared*"])
def test_a_compiler_without_openmp(tmp_path, refused):
    run(GMMSPEC_CACHE_DIR=tmp_path, CC=wrapper(tmp_path, f'case "$*" in {refused}) exit 1;; esac'))
    assert b"omp_get_thread_num" not in kernels(tmp_path)[0].read_bytes()


@pytest.mark.parametrize("vectors", [("avx512", 64, 32), ("neon", 16, 32)])
@pytest.mark.slow
def test_the_vector_shapes_of_other_processors(vectors):
    out, _ = run(f"""
        from gmmspec import declared_kernels
        from gmmspec.backends import OPENMP
        from gmmspec.jit.compiler import Compiler
        Compiler.vectors = {vectors}
        cases = [("diag", "float32", 0), ("full", "float64", 0), ("full", "float32", 3), ("diag", "float64", 6)]
        cases += [("kmeans_assign", "float32", 0), ("truncated_full", "float32", 0)]
        for form, dtype, variant in cases:
            kernel = declared_kernels()[form]
            kernel.trial(kernel.problem(19, 17, 1000, dtype=dtype)).verify(OPENMP, kernel.variants()[variant], 2)
        print("verified")
    """)
    assert out == "verified\n"


def test_without_a_compiler_auto_warns_once_and_a_named_backend_raises():
    code = (
        FIT
        + "import warnings; warnings.simplefilter('always')\nassert fit('auto') == fit('auto') == fit('numpy')"
    )
    out, err = run(code + "\ntry: fit()\nexcept gmmspec.BackendError as error: print(error)", CC="no-such-cc")
    assert err.count("FallbackWarning: using NumPy") == 1
    assert "apt install gcc" in err
    assert "gmmspec[compiler]" in err
    assert "no C compiler" in out


def test_a_compile_error_carries_the_command_and_the_output():
    with pytest.raises(CompileError, match=r"(?s)-shared.*a telling message"):
        find_compiler().build("#error a telling message")


def test_text_never_becomes_code():
    with pytest.raises(ValueError, match="only numbers and identifiers"):
        render_c(
            TemplateFile(TEMPLATES / "cpu/mixture/kmeans.c.j2"),
            {"real": "float; int x", "stored": "float", "dimensions": 2, "tile": 96},
        )


def test_fit_fork_fit():
    code = """
import multiprocessing
expected = fit()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(fit, ["openmp"] * 4) == [expected] * 4
assert fit() == expected
"""
    run(FIT + code, OMP_NUM_THREADS=2)


@pytest.mark.slow
def test_ctrl_c_stops_a_pass_of_many_seconds():
    process = start_python("""
        import numpy as np, gmmspec, gmmspec.tuning.tune
        gmmspec.tuning.tune._FLOPS_WORTH_TUNING = np.inf
        x = np.random.default_rng(0).standard_normal((5000, 11)).astype("float32")
        gmm = gmmspec.GMM.from_parameters([1 / 2000] * 2000, x[:2000], np.ones((2000, 11)))
        endless = np.broadcast_to(x[0], (2 * 10**9, 11))
        import threading, _thread
        threading.Timer(3, _thread.interrupt_main).start()
        try:
            gmm.train(endless, 1)
        except KeyboardInterrupt:
            print("warm", flush=True)
        gmm.train(endless, 1)
    """)
    assert process.stdout.readline() == "warm\n"
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    # The pass would take about an hour, so a generous wait is proof enough.
    assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]


def test_kernels_leave_subnormal_numbers_alone():
    out, _ = run(FIT + "fit(); print(np.float32(1e-40) * np.float32(2))")
    assert np.float32(out) > 0


def test_a_process_ends_cleanly_while_daemon_threads_are_inside_kernels():
    code = """
import threading, time
fit()
def work():
    while True:
        fit()
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
"""
    assert run(FIT + code) == ("", "")
