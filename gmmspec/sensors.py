"""The inner loops of narrow-band array processing, for any kind of sensor."""

import numpy as np

from gmmspec.backends.demixing import Demixing
from gmmspec.backends.frames import Array
from gmmspec.backends.spectra import Spectra
from gmmspec.engine import BackendName, Engine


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
    task = Spectra(
        np.ascontiguousarray(cells[order], np.complex64),
        harmonics[order].astype(np.int64),
        groups[order].astype(np.int64),
        weights[order].astype(np.float32),
        np.ascontiguousarray(phases, np.float32),
        float(softness),
        int(group_count),
    )
    return Engine(backend).perform(task)[0]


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
    snapshots, steering, matrices = (
        np.ascontiguousarray(each, np.complex64) for each in (snapshots, steering, matrices)
    )
    sources, adapted = Engine(backend).perform(
        Demixing(snapshots, steering, matrices, float(rate), float(slope))
    )
    return sources, adapted
