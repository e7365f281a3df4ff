"""Which compiler is taken, and what kernels ask of the threads that run them."""

import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
from support import finish, start_python

from gmmspec import BackendError, CompileError
from gmmspec.jit import cache, candidates, compiler, library
from gmmspec.jit.render import TemplateFile

needs_zig = pytest.mark.skipif(not find_spec("ziglang"), reason="needs the compiler extra")
OLD_GCC = os.environ.get("GMMSPEC_TEST_OLDEST_GCC")

VERIFY = """
import gmmspec
from gmmspec.backends import OPENMP
def verify(*names):
    for name, kernel in gmmspec.declared_kernels().items():
        if name in names or not names:
            trial = kernel.trial(kernel.problem(3, 11, 1000))
            trial.verify(OPENMP, next(filter(trial.admits, kernel.variants())), 3)
    print(gmmspec.jit.compiler.find_compiler().command[-1])
"""

# No task ends before all have begun, so it returns only if they really run side by side.
MEETING = """
{% include "cpu/common/parallel.c.j2" %}
static int meet(const void *job, int64_t number, int64_t count)
{
    int64_t *arrived = (int64_t *)job;
    __atomic_fetch_add(arrived, 1, __ATOMIC_SEQ_CST);
    for (int64_t tries = 0; __atomic_load_n(arrived, __ATOMIC_SEQ_CST) < count; tries++)
        if (tries > 20000000000) return 1;
    return 0;
}
static int mark(const void *job, int64_t number, int64_t count) { return ++((int64_t *)job)[number] > 1; }
int meeting(int64_t *arrived, int64_t threads) { return in_parallel(meet, arrived, threads, threads); }
int marking(int64_t *marks, int64_t count, int64_t threads) { return in_parallel(mark, marks, count, threads); }
"""


def script(path, code):
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(params=["with OpenMP", "without", "without, and no thread can start"])
def tasks(request, tmp_path, monkeypatch):
    if request.param != "with OpenMP":
        refusing = script(tmp_path / "cc", 'case "$*" in *-fopenmp*) exit 1;; esac; exec cc "$@"')
        monkeypatch.setattr(library, "find_compiler", lambda: compiler.examine((refusing,)))
    sabotage = "#include <pthread.h>\n#define pthread_create(...) 1\n" * ("no thread" in request.param)
    (path := tmp_path / "tasks.c.j2").write_text(sabotage + MEETING)
    return library.compile_c(TemplateFile(path), {})


def test_each_task_is_done_once_and_a_failure_is_reported(tasks):
    for count, threads in [(0, 2), (1, 4), (3, 8), (7, 7), (1000, 1), (1000, 6)]:
        tasks.call("marking", marks := np.zeros(count + 9, np.int64), count, threads)
        assert marks.tolist() == [1] * count + [0] * 9
    with pytest.raises(MemoryError):
        tasks.call("marking", (np.arange(9) == 7).astype(np.int64), 9, 3)


@pytest.mark.parametrize("tasks", ["with OpenMP", "without"], indirect=True)
def test_tasks_run_side_by_side(tasks):
    tasks.call("meeting", arrived := np.zeros(1, np.int64), 5)
    assert arrived == 5


@needs_zig
@pytest.mark.slow
def test_without_a_compiler_on_the_path_the_extras_is_found_and_needs_no_home(tmp_path):
    (tmp_path / "file").touch()
    code = VERIFY + "verify('diag', 'viterbi'); print(gmmspec.jit.compiler.find_compiler().command[0])"
    out, err = finish(start_python(code, PATH="", CC="", HOME=tmp_path / "file" / "home", XDG_CACHE_HOME=""))
    assert (out.splitlines()[-1].endswith("zig"), err) == (True, "")


@needs_zig
@pytest.mark.parametrize(
    "fault",
    [
        "echo 'xcode-select: note: No developer tools were found' >&2; exit 1",
        "echo 'fatal error: stdint.h: No such file or directory' >&2; exit 1",
        "echo '#define __GNUC__ 4'",
    ],
)
def test_a_system_compiler_that_cannot_serve_is_passed_over(tmp_path, monkeypatch, fault):
    script(tmp_path / "cc", fault)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    assert candidates.is_zig(compiler.find_compiler.__wrapped__().command)


@needs_zig
@pytest.mark.slow
def test_one_that_cannot_assemble_is_passed_over_and_zig_gets_back_what_a_cleaner_deleted(tmp_path):
    (tmp_path / "gcc").symlink_to(shutil.which("gcc"))
    for kernel in ("sticky_hmm", "factorise"):
        out, _ = finish(
            start_python(VERIFY + f"verify({kernel!r})", PATH=tmp_path, CC="", GMMSPEC_CACHE_DIR=tmp_path)
        )
        assert out == "cc\n"  # Of `zig cc`.
        for library_file in tmp_path.glob("zig/o/*/libm.so*"):
            library_file.unlink()


def test_a_gcc_that_is_too_old_is_named(tmp_path, monkeypatch):
    (tmp_path / "my tools").mkdir()
    monkeypatch.setenv("CC", script(tmp_path / "my tools" / "gcc", "echo '#define __GNUC__ 7'"))
    with pytest.raises(BackendError, match=r"gmmspec\[compiler\].*GCC 8 or later"):
        compiler.find_compiler.__wrapped__()


@pytest.mark.skipif(not OLD_GCC, reason="needs the path of GCC 8 in GMMSPEC_TEST_OLDEST_GCC")
@pytest.mark.slow
def test_the_oldest_gcc():
    out, _ = finish(
        start_python(VERIFY + "verify('diag', 'truncated_full', 'filterbank', 'stft')", CC=OLD_GCC)
    )
    assert out.strip() == OLD_GCC


def test_without_room_to_compile_in_the_error_is_one_that_auto_survives(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    (path := tmp_path / "new.c.j2").write_text(f"/* {tmp_path} {os.getpid()} */")
    before = compiler.find_compiler()
    with pytest.raises(CompileError, match="TMPDIR"):
        library.compile_c(TemplateFile(path), {})
    assert compiler.find_compiler() is before


def test_a_kernel_that_another_process_holds_open_is_used_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("GMMSPEC_CACHE_DIR", str(tmp_path))

    def build_while_another_publishes():
        cache.cached("test", "key", lambda: b"code")
        monkeypatch.setattr("pathlib.Path.replace", refuse)  # As Windows does for a loaded library.
        return b"code"

    def refuse(*_):
        raise PermissionError

    assert cache.cached("test", "key", build_while_another_publishes).is_relative_to(tmp_path)


@pytest.mark.slow
def test_every_kernel_fits_threads_of_128_kb():
    code = """
import threading
from concurrent.futures import ThreadPoolExecutor
from gmmspec.jit.library import Library
threading.stack_size(128 * 1024)
small, call = ThreadPoolExecutor(1), Library.call
Library.call = lambda *arguments: small.submit(call, *arguments).result()
verify()

import numpy as np
from diarizer.arrays.stft import STFT
assert not STFT(np.zeros((8192, 8), "f"), np.ones(4096, "f"), 4096, backend="openmp").any()
"""
    assert finish(start_python(VERIFY + code, OMP_STACKSIZE="128K"))[0]
