"""The roots of precision matrices. LAPACK would do, but its idle threads spin and slow the next pass."""

from math import isnan

import numpy as np

from gmmspec.backends.engine import Engine
from gmmspec.jit.render import TEMPLATES
from gmmspec.kernel import In, Kernel, Out, Problem, Size, Template
from gmmspec.mixture.kernels.openmp import FLOPS_PER_CALL, FLOPS_PER_THREAD
from gmmspec.mixture.kernels.reference import seconds_of
from gmmspec.mixture.parameters import inverse_cholesky
from gmmspec.types import Array

_LARGEST_OWN = 1024  # Beyond this size, LAPACK's blocking for the cache wins.


def _example(problem: Problem) -> tuple[Array]:
    count, size, _ = problem.sizes
    factors = np.random.default_rng(0).standard_normal((count, size, size))
    return (factors @ factors.transpose(0, 2, 1) / size + np.eye(size),)


FACTORISE = Kernel(
    "factorise",
    signature=[
        Size("count"),
        Size("size"),
        In("matrices", "float64", "count", "size", "size"),
        Out("roots", "float64", "count", "size", "size"),
    ],
    templates=[Template("openmp", TEMPLATES / "cpu/mixture/factorise.c.j2", function="inverse_cholesky")],
    reference=inverse_cholesky,
    example=_example,
    key=("count", "size", None),
    shapes=[(16, 19, 1), (32, 64, 1)],
    version=1,
    tested=True,
    reference_seconds=lambda values: seconds_of(
        10 + values["count"], 10 * values["matrices"].size, values["count"] * values["size"] ** 3
    ),
)


def factorise(engine: Engine, matrices: Array) -> Array:
    """As `inverse_cholesky`, in calls that are short enough for Ctrl-C."""
    engine, size = engine.on_cpu(), matrices.shape[1]
    if size > _LARGEST_OWN:
        return inverse_cholesky(matrices)
    threads, parts = engine.thread_count(), []
    step = max(1, FLOPS_PER_CALL // (8 * size**3)) * threads
    for first in range(0, len(matrices), step):
        some = np.ascontiguousarray(matrices[first : first + step])
        useful = min(threads, len(some), len(some) * size**3 // FLOPS_PER_THREAD + 1)
        parts.append(FACTORISE.run(engine, some, threads=useful))
    roots: Array = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if any(map(isnan, roots[:, 0, 0].tolist())):
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return roots
