"""How many threads a kernel may use, and keeping OpenMP safe across fork."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from gmmspec.jit.quota import cores_of_quota

_PAUSE_HARD = 2
_alone = ContextVar("alone", default=False)


def _load_runtime() -> ctypes.CDLL | None:
    # By default an idle thread spins for milliseconds. When other programs want the cores too, that
    # starves the very thread that it waits for. The runtime reads this setting once, as it loads.
    shorten_spin = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & set(os.environ)
    if shorten_spin:
        os.environ["GOMP_SPINCOUNT"] = "8000"
    try:
        # LLVM's runtime aborts beside a second copy of itself, so only GNU's is loaded ahead of need.
        return ctypes.CDLL("libgomp.so.1")
    except OSError:
        return None
    finally:
        if shorten_spin:
            del os.environ["GOMP_SPINCOUNT"]


# Loaded on import, so that a threadpoolctl limit set before the first kernel finds it.
_runtime = _load_runtime()


def adopt_runtime(library: ctypes.CDLL) -> None:
    """Where GNU's runtime is absent, follow the one that a kernel brought along."""
    global _runtime
    if _runtime is None and hasattr(library, "omp_get_max_threads"):
        _runtime = library


@contextmanager
def single_threaded() -> Iterator[None]:
    """Make one thread the default for kernels that this Python thread starts."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@cache
def _binds_threads() -> bool:
    return bool(_runtime and _runtime.omp_get_proc_bind())


def default_threads() -> int:
    """The cores that this process may run on, less any limit from OMP_NUM_THREADS, threadpoolctl or a container."""
    if _alone.get():
        return 1
    threads = _threads_without_quota()
    return min(threads, cores_of_quota() or threads)


def _threads_without_quota() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _runtime is None:
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cores, int(asked) or cores) if asked.isdecimal() else cores
    if _binds_threads():
        # Binding has narrowed this thread's affinity to one place; the runtime knows the rest.
        cores = _runtime.omp_get_num_procs()
    return min(cores, int(_runtime.omp_get_max_threads()))


def _release_thread_pool() -> None:
    """GNU OpenMP in a forked child would wait for ever on its parent's threads."""
    if _runtime and hasattr(_runtime, "omp_pause_resource_all") and not hasattr(_runtime, "__kmpc_fork_call"):
        _runtime.omp_pause_resource_all(_PAUSE_HARD)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_release_thread_pool)
