"""The inner loops of k-means. Its many short passes read frames that were packed into tiles once.

A tile holds TILE frames, less an origin, with a row for each dimension. Arrays with a value for each frame are
padded to whole tiles, and centres are measured from the same origin.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gmmspec.jit.library import address_of
from gmmspec.jit.render import TEMPLATES
from gmmspec.kernel import Constant, In, InOut, Kernel, Launch, Out, Problem, Size, Template, Values, Variant
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.kernels.arguments import FramesIn
from gmmspec.mixture.kernels.openmp import short_calls
from gmmspec.types import Array

TILE = 192
_CACHE_LINE = 64  # bytes
_MOST_BLOCK_ROWS = 8  # The kernel reads centres in blocks of up to this many.
_TILES_AT_ONCE = 22  # In NumPy.


def padded(count: int) -> int:
    """The length of an array with a value for each of so many frames."""
    return -(-count // TILE) * TILE


def _pitch(dtype: np.dtype[Any]) -> int:
    """A tile's rows are a cache line longer than it is, which spreads them over the cache's sets."""
    return TILE + _CACHE_LINE // dtype.itemsize


def _new_tiles(frames: Frames) -> Array:
    """Zeros that start on a cache line."""
    shape = (padded(len(frames)) // TILE, frames.dimensions, _pitch(frames.dtype))
    memory = np.zeros(shape[0] * shape[1] * shape[2] + _CACHE_LINE, frames.dtype)
    skipped = -address_of(memory) % _CACHE_LINE // memory.itemsize
    return memory[skipped : skipped + len(memory) - _CACHE_LINE].reshape(shape)


class _Tiles(In):
    """What `PACK` made of the frames."""

    def __init__(self) -> None:
        super().__init__("tiles", "real", "tile_count", "dimensions", "pitch")

    def bind(self, value: Any, values: Values) -> None:
        values["tile_count"], values["pitch"] = padded(values["frame_count"]) // TILE, _pitch(values["real"])
        values["padded"] = values["tile_count"] * TILE
        super().bind(value, values)
        if value.size and address_of(value) % _CACHE_LINE:
            raise ValueError("tiles must start on a cache line")


class _PerFrame(InOut):
    """What the kernel leaves in the padding means nothing."""

    def compared(self, found: Any, expected: Any, values: Values) -> Iterator[tuple[str, Array, Array]]:
        if expected is not None:
            yield self.name, found[: values["frame_count"]], expected[: values["frame_count"]]


# The references


def _blocks(frames: Frames, tiles: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Where each block of whole tiles lies, its points, and their weights, which are zero for the padding."""
    weights = np.pad(frames.weights_or_ones(), (0, len(tiles) * TILE - len(frames)))
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        points = (
            tiles[first : first + _TILES_AT_ONCE, :, :TILE].transpose(0, 2, 1).reshape(-1, frames.dimensions)
        )
        where = slice(first * TILE, first * TILE + len(points))
        yield where, np.ascontiguousarray(points), weights[where]


def _pack_in_numpy(frames: Frames, origin: Array) -> Array:
    """The last tile is filled up with copies of the last frame."""
    tiles = _new_tiles(frames)
    for first, piece in frames.pieces(_TILES_AT_ONCE * TILE):
        points = np.pad(piece.to_numpy() - origin, ((0, -len(piece) % TILE), (0, 0)), "edge")
        block = points.reshape(-1, TILE, frames.dimensions).transpose(0, 2, 1)
        tiles[first // TILE : first // TILE + len(block), :, :TILE] = block
    return tiles


def _try_centres_in_numpy(
    frames: Frames, tiles: Array, candidates: Array, closest: Array, trials: Array
) -> Array:
    """Fill `trials[c]` with the least of `closest` and the squared distances to candidate c.

    Returns the weighted sums of `trials` over each tile, (candidates, tiles).
    """
    weighted = np.zeros(trials.shape)
    for where, points, weights in _blocks(frames, tiles):
        distances = [((points - candidate) ** 2).sum(axis=1) for candidate in candidates]
        trials[:, where] = np.minimum(distances, closest[where])
        weighted[:, where] = trials[:, where] * weights
    return np.asarray(weighted.reshape(len(candidates), -1, TILE).sum(axis=2))


def _assign_in_numpy(
    frames: Frames, tiles: Array, centres: Array, labels: Array, margins: Array | None
) -> tuple[Array, Array]:
    """Move frames to their nearest centre, and fill `margins` with how much nearer it is than the next.

    The label M means no cluster yet. Returns the change in each cluster's weighted sum and
    weight, (M, D + 1), and how many frames moved.
    """
    changes, moves = np.zeros((len(centres) + 1, centres.shape[1] + 1)), 0
    for where, points, weights in _blocks(frames, tiles):
        where = slice(where.start, min(where.stop, len(frames)))
        x, weights = points[: where.stop - where.start], weights[: where.stop - where.start]
        squares = np.vecdot(x, x)[:, None] + np.vecdot(centres, centres) - 2 * x @ centres.T
        if margins is not None:
            two = np.sqrt(np.maximum(np.sort(squares)[:, :2], 0))
            margins[where] = two[:, 1] - two[:, 0] if len(centres) > 1 else np.inf
        nearest = squares.argmin(axis=1)
        moved = nearest != labels[where]
        sums = np.column_stack([x[moved], np.ones(moved.sum())]) * weights[moved, None]
        np.subtract.at(changes, labels[where][moved], sums)
        np.add.at(changes, nearest[moved], sums)
        labels[where], moves = nearest, moves + len(sums)
    return changes[:-1], np.asarray(moves, float)


# The host's side of the template


def _pack(launch: Launch, frames: Frames, origin: Array) -> Array:
    tiles = _new_tiles(frames)
    for first, piece, threads in short_calls(launch, frames, 0):
        launch.program.call("pack", *piece, origin, tiles[first // TILE :], threads)
    return tiles


def _try_centres(
    launch: Launch, frames: Frames, tiles: Array, candidates: Array, closest: Array, trials: Array
) -> Array:
    potentials = np.empty((len(candidates), len(tiles)))
    for first, piece, threads in short_calls(launch, frames, 4 * candidates.size):
        inputs = (tiles[first // TILE :], len(candidates), candidates, closest[first:])
        outputs = (trials[:, first:], len(closest), potentials[:, first // TILE :], len(tiles))
        launch.program.call("try_centres", *piece, *inputs, *outputs, threads)
    return potentials


def _assign(
    launch: Launch, frames: Frames, tiles: Array, centres: Array, labels: Array, margins: Array | None
) -> tuple[Array, Array]:
    count, dimensions = centres.shape
    coefficients = np.zeros((count + _MOST_BLOCK_ROWS, dimensions + 1), frames.dtype)
    coefficients[:count, :-1], coefficients[:count, -1] = -2 * centres, np.vecdot(centres, centres)
    coefficients[count:, -1] = np.inf
    changes = np.zeros((count + 1) * (dimensions + 1) + 1)
    for first, piece, threads in short_calls(launch, frames, 2 * centres.size):
        outputs = (labels[first:], None if margins is None else margins[first:], changes)
        launch.program.call("assign", *piece, tiles[first // TILE :], count, coefficients, *outputs, threads)
    return changes[:-1].reshape(count + 1, -1)[:count], changes[-1, ...]


# The declarations


def _example(problem: Problem) -> tuple[Frames, Array, Array]:
    """Frames, their tiles, and centres. With small whole numbers nothing is rounded, so that ties fall alike."""
    rng, (count, dimensions, frame_count) = np.random.default_rng(0), problem.sizes
    data = rng.integers(-9, 10, (frame_count, dimensions)).astype(problem.dtype)
    frames = Frames(data, rng.integers(1, 4, frame_count))
    tiles = _pack_in_numpy(frames, np.zeros(dimensions, problem.dtype))
    return frames, tiles, rng.integers(-9, 10, (count, dimensions)).astype(float)


def _try_centres_example(problem: Problem) -> tuple[Any, ...]:
    frames, tiles, centres = _example(problem)
    closest = np.full(padded(len(frames)), 60 * frames.dimensions, frames.dtype)
    trials = np.zeros((len(centres), len(closest)), frames.dtype)
    return frames, tiles, centres.astype(frames.dtype), closest, trials


def _assign_example(problem: Problem) -> tuple[Any, ...]:
    frames, tiles, centres = _example(problem)
    labels = np.arange(padded(len(frames)), dtype=np.int32) % (len(centres) + 1)
    return frames, tiles, centres, labels, np.zeros(len(labels), frames.dtype)


def _template(host: Any) -> list[Template]:
    return [
        Template(
            "openmp", TEMPLATES / "cpu/mixture/kmeans.c.j2", [Variant(f"tile-{TILE}", tile=TILE)], host=host
        )
    ]


_TILE_COUNT = Size("tile_count", lambda sizes: padded(sizes["frame_count"]) // TILE)
_SHAPES = [(16, 19, 200_000)]

PACK = Kernel(
    "kmeans_pack",
    signature=[
        FramesIn("frames"),
        In("origin", "real", "dimensions"),
        Constant("dimensions"),
        _TILE_COUNT,
        Size("pitch", lambda sizes: _pitch(sizes["real"])),
        Out("tiles", "real", "tile_count", "dimensions", "pitch"),
    ],
    templates=_template(_pack),
    reference=_pack_in_numpy,
    example=lambda problem: (_example(problem)[0], np.ones(problem.dimensions, problem.dtype)),
    key=(None, "dimensions", "frame_count"),
    shapes=_SHAPES,
    version=1,
    tested=True,
)
TRY_CENTRES = Kernel(
    "kmeans_try_centres",
    signature=[
        FramesIn("frames"),
        _Tiles(),
        In("candidates", "real", "components", "dimensions"),
        In("closest", "real", "padded"),
        InOut("trials", "real", "components", "padded"),
        Constant("dimensions"),
        Out("potentials", "float64", "components", "tile_count"),
    ],
    templates=_template(_try_centres),
    reference=_try_centres_in_numpy,
    example=_try_centres_example,
    key=("components", "dimensions", "frame_count"),
    shapes=_SHAPES,
    version=1,
    tested=True,
)
ASSIGN = Kernel(
    "kmeans_assign",
    signature=[
        FramesIn("frames"),
        _Tiles(),
        In("centres", "float64", "components", "dimensions"),
        _PerFrame("labels", "int32", "padded"),
        _PerFrame("margins", "real", "padded", optional=True),
        Constant("dimensions"),
        Size("sums", lambda sizes: sizes["dimensions"] + 1),
        Out("changes", "float64", "components", "sums"),
        Out("moves", "float64"),
    ],
    templates=_template(_assign),
    reference=_assign_in_numpy,
    example=_assign_example,
    key=("components", "dimensions", "frame_count"),
    shapes=_SHAPES,
    version=1,
    tested=True,
)
