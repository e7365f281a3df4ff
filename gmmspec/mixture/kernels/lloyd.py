"""A step of Lloyd's k-means: moving every frame to its nearest centre. Centres are measured from an origin."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gmmspec.kernel import Constant, In, InOut, Kernel, Launch, Out, Problem, Size, Values
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.kernels.arguments import FramesIn
from gmmspec.mixture.kernels.distances import kmeans_templates, padded
from gmmspec.mixture.kernels.openmp import short_calls
from gmmspec.mixture.kernels.reference import of_sizes, seconds_of
from gmmspec.types import Array

_BLOCK_VALUES = 2**15  # In NumPy.


def unknown_bounds(groups: int, frames: Frames) -> Array:
    """For each frame, an upper bound on the distance to its centre, and a lower bound for each group of centres."""
    bounds = np.zeros((1 + groups, padded(len(frames))), frames.dtype)
    bounds[0] = np.inf
    return bounds


class _Bounds(InOut):
    """They need only be true, so a variant's may differ from the reference's."""

    def compared(self, found: Any, expected: Any, values: Values) -> Iterator[tuple[str, Array, Array]]:
        yield from ()


def _assign_in_numpy(
    frames: Frames, origin: Array, centres: Array, groups: Array, drifts: Array, labels: Array, bounds: Array
) -> tuple[Array, Array]:
    """Move frames to their nearest centre. The label M means no cluster yet.

    `groups` numbers each centre's group, and `drifts` says how far it has moved since `bounds` were last updated.
    Returns the change in each cluster's weighted sum and weight, (M, D + 1), and how many frames moved.
    """
    bounds[0], bounds[1:] = np.inf, 0
    changes, moves = np.zeros((len(centres) + 1, centres.shape[1] + 1)), 0
    slopes, squares = (-2 * centres.T).astype(frames.dtype), np.vecdot(centres, centres).astype(frames.dtype)
    for first, piece in frames.pieces(max(256, _BLOCK_VALUES // max(centres.shape))):
        points, before = piece.to_numpy() - origin, labels[first : first + len(piece)]
        distances = points @ slopes  # Squared, less the frame's own square.
        distances += squares
        nearest = distances.argmin(axis=1)
        moved = np.flatnonzero(nearest != before)
        sums = np.column_stack([points[moved], np.ones(len(moved))]) * piece.weights_or_ones()[moved, None]
        np.subtract.at(changes, before[moved], sums)
        np.add.at(changes, nearest[moved], sums)
        before[:], moves = nearest, moves + len(moved)
    return changes[:-1], np.asarray(moves, float)


def seconds_of_step(count: int, dimensions: int, frames: int) -> float:
    return seconds_of(25, frames * (20 + 3 * (count + dimensions)))


def _assign(
    launch: Launch,
    frames: Frames,
    origin: Array,
    centres: Array,
    groups: Array,
    drifts: Array,
    labels: Array,
    bounds: Array,
) -> tuple[Array, Array]:
    count, dimensions = centres.shape
    changes = np.zeros((count + 1) * (dimensions + 1) + 1)
    table = (origin, count, centres, len(bounds) - 1, groups, drifts)
    for first, piece, threads in short_calls(launch, frames, 2 * centres.size):
        outputs = (labels[first:], bounds[:, first:], bounds.shape[1], changes)
        launch.program.call("assign", *piece, *table, *outputs, threads)
    return changes[:-1].reshape(count + 1, -1)[:count], changes[-1, ...]


def _example(problem: Problem) -> tuple[Any, ...]:
    """With small whole numbers nothing is rounded, so that ties fall alike."""
    rng, (count, dimensions, frame_count) = np.random.default_rng(0), problem.sizes
    data = rng.integers(-9, 10, (frame_count, dimensions)).astype(problem.dtype)
    frames, origin = Frames(data, rng.integers(1, 4, frame_count)), np.ones(dimensions, problem.dtype)
    centres = rng.integers(-9, 10, (count, dimensions)).astype(float)
    groups = np.arange(count, dtype=np.int32) % (1 + count // 16)
    labels = np.arange(frame_count, dtype=np.int32) % (count + 1)
    return frames, origin, centres, groups, np.zeros(count), labels, unknown_bounds(groups.max() + 1, frames)


ASSIGN = Kernel(
    "kmeans_assign",
    signature=[
        FramesIn("frames"),
        In("origin", "real", "dimensions"),
        In("centres", "float64", "components", "dimensions"),
        In("groups", "int32", "components"),
        In("drifts", "float64", "components"),
        InOut("labels", "int32", "frame_count"),
        _Bounds("bounds", "real", "bound_count", "padded"),
        Size("padded", lambda sizes: padded(sizes["frame_count"])),
        Constant("dimensions"),
        Size("sums", lambda sizes: sizes["dimensions"] + 1),
        Out("changes", "float64", "components", "sums"),
        Out("moves", "float64"),
    ],
    templates=kmeans_templates(_assign),
    reference=_assign_in_numpy,
    example=_example,
    key=("components", "dimensions", "frame_count"),
    shapes=[(16, 19, 200_000)],
    version=2,
    tested=True,
    reference_seconds=of_sizes(seconds_of_step),
)
