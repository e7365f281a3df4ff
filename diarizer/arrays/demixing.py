"""The update of geometric high-order decorrelation-based source separation (GHDSS; Nakajima et al. 2010).

With y = W x, each step descends on two costs, each by the length that would bring it to zero if it were linear:

- The off-diagonal of E = phi(y) y^H, where phi keeps the phase and squashes the size with tanh. The gradient is
  2 E phi~(y) x^H with phi~ = phi + |y| dphi/d|y|. Row s of E phi~ is phi(y_s) times the others' `leverage`.
- The diagonal of W H - I, which keeps a gain of one towards each source. That row's step halves its error.
"""

from typing import Any

import numpy as np

from diarizer.arrays.stft import random_unit_vectors
from gmmspec import (
    TEMPLATES,
    Array,
    BackendName,
    Constant,
    In,
    InOut,
    Kernel,
    Out,
    Problem,
    Scalar,
    Size,
    Template,
    Variant,
)


def _reference(snapshots: Array, steering: Array, matrices: Array, rate: float, slope: float) -> Array:
    output = np.empty((*snapshots.shape[:2], matrices.shape[1]), np.complex64)
    others = 1 - np.eye(matrices.shape[1], dtype=np.float32)
    for step, x in enumerate(snapshots.transpose(1, 0, 2)):
        output[:, step] = y = np.matvec(matrices, x)
        size = np.sqrt(np.abs(y) ** 2 + 1e-12)
        squashed = np.tanh(slope * size)
        leverage = size * (squashed + slope * size * (1 - squashed**2))
        pull = 2 * squashed * (leverage @ others)
        # A unit of power for each sensor is added, so that near silence moves the matrices little.
        gradient = np.vecdot(pull, pull) * (np.vecdot(x, x).real + x.shape[1])
        length = rate * np.vecdot(squashed**2, size**2 @ others) / (2 * gradient + 1e-20)
        matrices -= (length[:, None] * pull * y / size)[:, :, None] * x.conj()[:, None]
        gains = (matrices * steering).sum(axis=2, keepdims=True)
        matrices -= (gains - 1) / 2 * steering.conj()
    return output


def _example(problem: Problem) -> tuple[Any, ...]:
    rng, (sources, sensors, cells) = np.random.default_rng(0), problem.sizes
    bands = min(513, cells // 10 + 1)
    steering = random_unit_vectors(rng, bands, sources, sensors)
    snapshots = random_unit_vectors(rng, bands, cells // bands, sensors) * sensors**0.5
    return snapshots, steering, steering.conj(), 0.3, 2.0


def _grid(sizes: dict[str, Any]) -> tuple[int]:
    """A thread for each band."""
    return (-(-sizes["bands"] // sizes["block_size"]),)


_ON_CPU = [Variant(f"tile-{bands}", tile=bands) for bands in (8, 16, 32)]
_ON_GPU = [Variant(f"bands-{size}", block_size=size) for size in (32, 8, 128)]

DEMIXING = Kernel(
    "demixing",
    signature=[
        Size("bands"),
        Size("steps"),
        Constant("sensors"),
        Constant("sources"),
        In("snapshots", "complex64", "bands", "steps", "sensors"),
        In("steering", "complex64", "bands", "sources", "sensors"),
        InOut("matrices", "complex64", "bands", "sources", "sensors"),
        Scalar("rate"),
        Scalar("slope"),
        Out("out", "complex64", "bands", "steps", "sources"),
    ],
    templates=[
        Template("openmp", TEMPLATES / "cpu/signal/demixing.c.j2", _ON_CPU, function="demix"),
        Template("cuda", TEMPLATES / "cuda/signal/demixing.cu.j2", _ON_GPU, function="demix", grid=_grid),
    ],
    reference=_reference,
    example=_example,
    key=("sources", "sensors", "bands*steps"),
    shapes=[(2, 8, 130_000), (4, 8, 130_000), (3, 60, 130_000)],
    flops=lambda sources, sensors: sources * 32 * (sensors + 2),
    version=1,
    tested=True,
)


def demix(
    snapshots: Array,
    steering: Array,
    matrices: Array,
    rate: float,
    slope: float,
    backend: BackendName = "auto",
) -> tuple[Array, Array]:
    """Separate by GHDSS, adapting at every step. Returns the sources, (bands, steps, sources), and the new matrices.

    Args:
        snapshots: (bands, steps, sensors), scaled to a mean power of about one for each sensor.
        steering: Unit vectors towards the sources, (bands, sources, sensors).
        matrices: Those to start from, of the same shape. The conjugate of `steering` is delay-and-sum.
        rate: The share of a full step of decorrelation to take.
        slope: That of the tanh which squashes the outputs.
    """
    if (
        snapshots.ndim != 3
        or not snapshots.shape[::2] == steering.shape[::2]
        or steering.shape != matrices.shape
    ):
        raise ValueError(
            "give snapshots (bands, steps, sensors), and steering and matrices (bands, sources, sensors)"
        )
    if not snapshots.size or not steering.size:
        raise ValueError("there must be a band, a step, a sensor and a source")
    snapshots, steering = (np.ascontiguousarray(each, np.complex64) for each in (snapshots, steering))
    adapted = np.array(matrices, np.complex64, order="C")  # A copy, which the kernel changes.
    return DEMIXING(snapshots, steering, adapted, float(rate), float(slope), backend=backend), adapted
