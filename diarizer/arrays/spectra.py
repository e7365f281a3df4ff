"""The spatial spectrum of MUSIC, for signal subspaces of rank one."""

from itertools import product
from typing import Any

import numpy as np

from diarizer.arrays.stft import random_unit_vectors
from gmmspec import (
    TEMPLATES,
    Array,
    BackendName,
    Constant,
    In,
    Kernel,
    Out,
    Problem,
    Scalar,
    Size,
    Template,
    Variant,
)


def _reference(
    cells: Array,
    harmonics: Array,
    groups: Array,
    weights: Array,
    phases: Array,
    softness: float,
    group_count: int,
) -> Array:
    spectra = np.zeros((group_count, phases.shape[1]), np.float32)
    for harmonic in np.unique(harmonics):
        own = slice(*np.searchsorted(harmonics, [harmonic, harmonic + 1]))
        steering = np.exp(1j * harmonic * phases) / np.sqrt(len(phases))
        # What a unit vector has outside the signal subspace lies in the noise subspace.
        in_noise = np.maximum(0, 1 - np.abs(cells[own].conj() @ steering) ** 2)
        heights = weights[own, None] * softness / (softness + in_noise)
        np.add.at(spectra, groups[own], heights.astype(np.float32))
    return spectra


def _example(problem: Problem) -> tuple[Any, ...]:
    rng, (directions, sensors, count) = np.random.default_rng(0), problem.sizes
    harmonics, groups = np.sort(rng.integers(150, size=count)), rng.integers(7, size=count)
    phases = rng.uniform(-0.1, 0.1, (sensors, directions)).astype(np.float32)
    cells, weights = random_unit_vectors(rng, count, sensors), rng.random(count, np.float32)
    return cells, harmonics, groups, weights, phases, 0.1, 7


def _grid(sizes: dict[str, Any]) -> tuple[int, int]:
    """A thread for each direction, and along y a block for each slice of the cells."""
    return -(-sizes["directions"] // sizes["block_size"]), min(sizes["slices"], sizes["count"])


_ON_CPU = [Variant(f"tile-{directions}", tile=directions) for directions in (32, 16, 64)]
_ON_GPU = [
    Variant(f"sliced-{size}x{slices}", block_size=size, slices=slices)
    for size, slices in product((128, 64), (64, 512))
]

# The cells must be in order of harmonic, and the groups in range. `music_spectra` sees to both.
SPECTRA = Kernel(
    "spectra",
    signature=[
        Size("count"),
        Constant("sensors"),
        In("cells", "complex64", "count", "sensors"),
        In("harmonics", "int64", "count"),
        In("groups", "int64", "count"),
        In("weights", "float32", "count"),
        Size("directions"),
        In("phases", "float32", "sensors", "directions"),
        Scalar("softness"),
        Size("group_count"),
        Out("out", "float32", "group_count", "directions", zeros=True),
    ],
    templates=[
        Template("openmp", TEMPLATES / "cpu/signal/spectra.c.j2", _ON_CPU),
        Template("cuda", TEMPLATES / "cuda/signal/spectra.cu.j2", _ON_GPU, grid=_grid),
    ],
    reference=_reference,
    example=_example,
    key=("directions", "sensors", "count"),
    shapes=[(144, 8, 16_000), (3240, 8, 1000), (3240, 60, 1000)],
    flops=lambda directions, sensors: directions * 8 * (sensors + 1),
    version=1,
    tested=True,
)


def music_spectra(
    cells: Array,
    harmonics: Array,
    groups: Array,
    group_count: int,
    phases: Array,
    softness: float,
    weights: Array | None = None,
    backend: BackendName = "auto",
) -> Array:
    """For each group, the sum of its cells' MUSIC pseudo-spectra, (group_count, directions).

    Args:
        cells: Unit vectors that each span a signal subspace, (N, sensors).
        harmonics: Each cell's frequency, as a whole multiple k of the lowest.
        groups: Each cell's row of the result.
        phases: (sensors, directions). A wave of harmonic k arrives with k times these.
        softness: A cell adds weight * softness / (softness + the steering vector's share in the noise subspace).
        weights: One for each cell.
    """
    weights = np.ones(len(cells)) if weights is None else weights
    if phases.ndim != 2 or cells.shape[1:] != phases.shape[:1] or softness <= 0:
        raise ValueError("give cells (N, sensors), phases (sensors, directions) and a positive softness")
    if {harmonics.shape, groups.shape, weights.shape} != {cells.shape[:1]}:
        raise ValueError("give a harmonic, a group and a weight for each cell")
    if not cells.size or not phases.size:
        return np.zeros((group_count, phases.shape[1]), np.float32)
    if min(harmonics.min(), groups.min()) < 0 or groups.max() >= group_count:
        raise ValueError(f"harmonics and groups start at 0, and groups end before {group_count}")
    order = slice(None) if (harmonics[1:] >= harmonics[:-1]).all() else np.argsort(harmonics, kind="stable")
    spectra: Array = SPECTRA(
        np.ascontiguousarray(cells[order], np.complex64),
        harmonics[order].astype(np.int64),
        groups[order].astype(np.int64),
        weights[order].astype(np.float32),
        np.ascontiguousarray(phases, np.float32),
        float(softness),
        int(group_count),
        backend=backend,
    )
    return spectra
