"""Whether a job ends sooner on the GPU, with starting it and copying the input counted."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec

from gmmspec.backends import CUDA, OPENMP
from gmmspec.backends.cuda import through_bindings
from gmmspec.backends.cuda.driver import is_open
from gmmspec.backends.engine import Engine, give_up, is_given_up
from gmmspec.errors import BackendError
from gmmspec.tuning.choose import expected_seconds, work_of
from gmmspec.tuning.problem import Problem, Tunable

# Without measurements, these flatter the CPU and assume a modest card on a slow bus.
_CPU_FLOPS_PER_THREAD = {"float32": 60e9, "float64": 30e9}
_GPU_FLOPS = {"float32": 1e12, "float64": 50e9}
_BUS_BYTES_PER_SECOND = 4e9
_LAUNCH_SECONDS = 5e-4
_START_SECONDS = 3.0  # Opening the device, and perhaps compiling.


@cache
def pycuda_is_installed() -> bool:
    return find_spec("pycuda") is not None


@cache
def _bindings_may_work() -> bool:
    return through_bindings.may_work()


def has_a_driver() -> bool:
    return pycuda_is_installed() or _bindings_may_work()


def gpu_is_an_option(engine: Engine) -> bool:
    return engine.backend == "auto" and has_a_driver() and not is_given_up("cuda")


def gpu_is_faster(kernel: Tunable, problem: Problem, threads: int, calls: float, copied_bytes: float) -> bool:
    """Raises BackendError if the GPU might have won but cannot be used."""
    overhead = copied_bytes / _BUS_BYTES_PER_SECOND + calls * _LAUNCH_SECONDS
    overhead += 0 if is_open() else _START_SECONDS
    flops = work_of(kernel, problem)
    on_cpu = flops / (_CPU_FLOPS_PER_THREAD[problem.dtype] * threads)
    if calls * on_cpu <= overhead:
        return False
    on_cpu = expected_seconds(kernel, OPENMP, problem, threads) or on_cpu
    on_gpu = expected_seconds(kernel, CUDA, problem, 1) or flops / _GPU_FLOPS[problem.dtype]
    return overhead + calls * on_gpu < calls * on_cpu


def placed(engine: Engine, kernel: Tunable, problem: Problem, calls: float, copied_bytes: float) -> Engine:
    """The engine for a job of so many calls: under `auto`, one that prefers the GPU if that would win."""
    if not gpu_is_an_option(engine) or not kernel.variants("cuda"):
        return engine
    try:
        if gpu_is_faster(kernel, problem, engine.thread_count(), calls, copied_bytes):
            return replace(engine, prefers_gpu=True)
    except BackendError as error:
        give_up("cuda", error)
    return engine
