"""The inner loops of k-means++. Its many short passes read frames that were packed into tiles once.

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
from gmmspec.mixture.kernels.reference import of_sizes, seconds_of
from gmmspec.types import Array

TILE = 192
_CACHE_LINE = 64  # bytes
_TILES_AT_ONCE = 22  # In NumPy.
_VARIANTS = [Variant(f"tile-{TILE}", tile=TILE)]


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
        offsets = (points - candidate for candidate in candidates)
        distances = [np.vecdot(offset, offset) for offset in offsets]
        trials[:, where] = np.minimum(distances, closest[where])
        weighted[:, where] = trials[:, where] * weights
    return np.asarray(weighted.reshape(len(candidates), -1, TILE).sum(axis=2))


def seconds_of_trying(candidates: int, dimensions: int, frames: int) -> float:
    return seconds_of(40, frames * (1 + candidates) * (10 + dimensions))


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


def kmeans_templates(host: Any) -> list[Template]:
    """All kernels of k-means share one build."""
    return [Template("openmp", TEMPLATES / "cpu/mixture/kmeans.c.j2", _VARIANTS, host=host)]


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
    templates=kmeans_templates(_pack),
    reference=_pack_in_numpy,
    example=lambda problem: (_example(problem)[0], np.ones(problem.dimensions, problem.dtype)),
    key=(None, "dimensions", "frame_count"),
    shapes=_SHAPES,
    version=1,
    tested=True,
    reference_seconds=lambda sizes: seconds_of(40, 4 * sizes["frame_count"] * sizes["dimensions"]),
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
    templates=kmeans_templates(_try_centres),
    reference=_try_centres_in_numpy,
    example=_try_centres_example,
    key=("components", "dimensions", "frame_count"),
    shapes=_SHAPES,
    version=1,
    tested=True,
    reference_seconds=of_sizes(seconds_of_trying),
)
