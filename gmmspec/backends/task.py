"""Kernels other than those of mixtures: each is a task that knows how to run on every backend."""

import inspect
from collections.abc import Sequence
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from gmmspec.backends.cuda.driver import open_gpu
from gmmspec.backends.frames import Array
from gmmspec.backends.protocol import Backend, Plan, Variant
from gmmspec.jit import c_source
from gmmspec.jit.render import Context, render

TaskName = Literal["spectra", "demixing"]


class Task(Protocol):
    name: ClassVar[TaskName]  # Also that of its two templates.

    @property
    def shape(self) -> tuple[int, int, int]:
        """What the tuner calls M, D and N."""

    @staticmethod
    def flops(outputs: int, sensors: int) -> int:
        """For each of the N."""

    @staticmethod
    def context(outputs: int, sensors: int) -> dict[str, int | str]:
        """What its templates are specialized on."""

    @classmethod
    def example(cls, outputs: int, sensors: int, count: int) -> Self:
        """Random input of about this shape."""

    def with_numpy(self) -> Sequence[Array]: ...
    def with_openmp(self, plan: Plan) -> Sequence[Array]: ...
    def with_cuda(self, plan: Plan) -> Sequence[Array]: ...


def perform(task: Task, backend: Backend, plan: Plan) -> Sequence[Array]:
    if backend.name == "numpy":
        return task.with_numpy()
    return task.with_cuda(plan) if backend.name == "cuda" else task.with_openmp(plan)


def cpu_context(context: Context, variant: Variant) -> dict[str, int | str]:
    return {**context, "real": "float", "tile": variant.size}


def source_of(kind: type[Task], backend: Backend, variant: Variant, outputs: int, sensors: int) -> str:
    context = kind.context(outputs, sensors)
    if backend.name == "numpy":
        return inspect.getsource(kind.with_numpy)
    if backend.name == "cuda":
        return render(f"cuda/{kind.name}.cu.j2", context)
    return c_source(f"cpu/{kind.name}.c.j2", **cpu_context(context, variant))


def launch(
    task: Task,
    function: str,
    grid: tuple[int, int],
    plan: Plan,
    *arguments: Array | int,
    results: Sequence[Array],
) -> None:
    """Run a task's CUDA kernel on copies of the arrays among `arguments`, and copy back those in `results`."""
    with (gpu := open_gpu()).active():
        buffers = {id(each): gpu.allocate(each.nbytes) for each in arguments if isinstance(each, np.ndarray)}
        for each in arguments:
            if isinstance(each, np.ndarray):
                gpu.upload(buffers[id(each)].address, each)
        kernel = gpu.kernel(f"cuda/{task.name}.cu.j2", task.context(*task.shape[:2]), function)
        values = (each if isinstance(each, int) else buffers[id(each)].address for each in arguments)
        kernel(grid, plan.variant.size, 0, *values)
        for array in results:
            array[...] = gpu.download(buffers[id(array)].address, array.shape, array.dtype)


def random_unit_vectors(rng: np.random.Generator, *shape: int) -> Array:
    vectors = rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
