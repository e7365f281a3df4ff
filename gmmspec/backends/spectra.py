"""The spatial spectrum of MUSIC, for signal subspaces of rank one."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gmmspec.backends.frames import Array
from gmmspec.backends.protocol import Plan
from gmmspec.backends.task import TaskName, cpu_context, launch, random_unit_vectors
from gmmspec.jit import load_library


@dataclass(frozen=True)
class Spectra:
    """The arguments of `gmmspec.sensors.music_spectra`, contiguous, typed, and in order of harmonic."""

    name: ClassVar[TaskName] = "spectra"

    cells: Array
    harmonics: Array
    groups: Array
    weights: Array
    phases: Array
    softness: float
    group_count: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.phases.shape[1], len(self.phases), len(self.cells)

    @staticmethod
    def flops(outputs: int, sensors: int) -> int:
        return outputs * 8 * (sensors + 1)

    @staticmethod
    def context(outputs: int, sensors: int) -> dict[str, int | str]:
        return {"sensors": sensors}

    @classmethod
    def example(cls, outputs: int, sensors: int, count: int) -> Self:
        rng = np.random.default_rng(0)
        harmonics, groups = np.sort(rng.integers(150, size=count)), rng.integers(7, size=count)
        phases = rng.uniform(-0.1, 0.1, (sensors, outputs)).astype(np.float32)
        cells, weights = random_unit_vectors(rng, count, sensors), rng.random(count, np.float32)
        return cls(cells, harmonics, groups, weights, phases, 0.1, 7)

    def with_numpy(self) -> list[Array]:
        result = np.zeros((self.group_count, self.phases.shape[1]), np.float32)
        for harmonic in np.unique(self.harmonics):
            own = slice(*np.searchsorted(self.harmonics, [harmonic, harmonic + 1]))
            steering = np.exp(1j * harmonic * self.phases) / np.sqrt(len(self.phases))
            # What a unit vector has outside the signal subspace lies in the noise subspace.
            in_noise = np.maximum(0, 1 - np.abs(self.cells[own].conj() @ steering) ** 2)
            heights = self.weights[own, None] * self.softness / (self.softness + in_noise)
            np.add.at(result, self.groups[own], heights.astype(np.float32))
        return [result]

    def _arguments(self) -> tuple[Array | int, ...]:
        cells = (len(self.cells), self.cells, self.harmonics, self.groups, self.weights)
        return *cells, self.phases.shape[1], self.phases

    def with_openmp(self, plan: Plan) -> list[Array]:
        library = load_library("cpu/spectra.c.j2", **cpu_context(self.context(*self.shape[:2]), plan.variant))
        result = np.empty((self.group_count, self.phases.shape[1]), np.float32)
        library.call("spectra", *self._arguments(), self.softness, self.group_count, result, plan.threads)
        return [result]

    def with_cuda(self, plan: Plan) -> list[Array]:
        result = np.zeros((self.group_count, self.phases.shape[1]))
        grid = -(-result.shape[1] // plan.variant.size), min(plan.variant.slices, len(self.cells))
        settings = np.array([self.softness], np.float32)
        launch(self, "spectra", grid, plan, *self._arguments(), settings, result, results=[result])
        return [result.astype(np.float32)]
