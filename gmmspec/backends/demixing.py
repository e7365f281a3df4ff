"""The update of geometric high-order decorrelation-based source separation (GHDSS; Nakajima et al. 2010).

With y = W x, each step descends on two costs, each by the length that would bring it to zero if it were linear:

- The off-diagonal of E = phi(y) y^H, where phi keeps the phase and squashes the size with tanh. The gradient is
  2 E phi~(y) x^H with phi~ = phi + |y| dphi/d|y|. Row s of E phi~ is phi(y_s) times the others' `leverage`.
- The diagonal of W H - I, which keeps a gain of one towards each source. That row's step halves its error.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gmmspec.backends.frames import Array
from gmmspec.backends.protocol import Plan
from gmmspec.backends.task import TaskName, cpu_context, launch, random_unit_vectors
from gmmspec.jit import load_library


@dataclass(frozen=True)
class Demixing:
    """The arguments of `gmmspec.sensors.demix`, contiguous and typed."""

    name: ClassVar[TaskName] = "demixing"

    snapshots: Array
    steering: Array
    matrices: Array
    rate: float
    slope: float

    @property
    def shape(self) -> tuple[int, int, int]:
        bands, steps, sensors = self.snapshots.shape
        return self.matrices.shape[1], sensors, bands * steps

    @staticmethod
    def flops(outputs: int, sensors: int) -> int:
        return outputs * 32 * (sensors + 2)

    @staticmethod
    def context(outputs: int, sensors: int) -> dict[str, int | str]:
        return {"sensors": sensors, "sources": outputs}

    @classmethod
    def example(cls, outputs: int, sensors: int, count: int) -> Self:
        rng, bands = np.random.default_rng(0), min(513, count // 10 + 1)
        steering = random_unit_vectors(rng, bands, outputs, sensors)
        snapshots = random_unit_vectors(rng, bands, count // bands, sensors) * sensors**0.5
        return cls(snapshots, steering, steering.conj(), 0.3, 2.0)

    def _empty_output(self) -> Array:
        return np.empty((*self.snapshots.shape[:2], self.matrices.shape[1]), np.complex64)

    def with_numpy(self) -> list[Array]:
        matrices, output = self.matrices.copy(), self._empty_output()
        others = 1 - np.eye(matrices.shape[1], dtype=np.float32)
        for step, x in enumerate(self.snapshots.transpose(1, 0, 2)):
            output[:, step] = y = np.matvec(matrices, x)
            size = np.sqrt(np.abs(y) ** 2 + 1e-12)
            squashed = np.tanh(self.slope * size)
            leverage = size * (squashed + self.slope * size * (1 - squashed**2))
            pull = 2 * squashed * (leverage @ others)
            # A unit of power for each sensor is added, so that near silence moves the matrices little.
            gradient = np.vecdot(pull, pull) * (np.vecdot(x, x).real + x.shape[1])
            length = self.rate * np.vecdot(squashed**2, size**2 @ others) / (2 * gradient + 1e-20)
            matrices -= (length[:, None] * pull * y / size)[:, :, None] * x.conj()[:, None]
            gains = (matrices * self.steering).sum(axis=2, keepdims=True)
            matrices -= (gains - 1) / 2 * self.steering.conj()
        return [output, matrices]

    def _arguments(self) -> tuple[Array | int, ...]:
        return *self.snapshots.shape[:2], self.snapshots, self.steering

    def with_openmp(self, plan: Plan) -> list[Array]:
        library = load_library(
            "cpu/demixing.c.j2", **cpu_context(self.context(*self.shape[:2]), plan.variant)
        )
        matrices, output = self.matrices.copy(), self._empty_output()
        library.call("demix", *self._arguments(), matrices, self.rate, self.slope, output, plan.threads)
        return [output, matrices]

    def with_cuda(self, plan: Plan) -> list[Array]:
        results = output, matrices = [self._empty_output(), self.matrices.copy()]
        grid = (-(-len(matrices) // plan.variant.size), 1)
        settings = np.array([self.rate, self.slope], np.float32)
        launch(self, "demix", grid, plan, *self._arguments(), matrices, settings, output, results=results)
        return results
