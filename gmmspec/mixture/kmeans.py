"""k-means, drawing random numbers as scikit-learn does, so that one seed gives one start in both."""

from math import log

import numpy as np

from gmmspec.backends.engine import Engine
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.kernels.distances import PACK, TILE, TRY_CENTRES, padded, seconds_of_trying
from gmmspec.mixture.kernels.lloyd import ASSIGN, seconds_of_step, unknown_bounds
from gmmspec.types import Array

_USUAL_STEPS, _MOST_STEPS = 60, 300
_CENTRES_PER_GROUP = 32


def _tries(count: int) -> int:
    return 2 + int(log(count))


def reference_seconds(count: int, dimensions: int, frames: int) -> float:
    """Roughly the time of seeding and refining so many centres in NumPy."""
    seeding = count * seconds_of_trying(_tries(count), dimensions, frames)
    return seeding + _USUAL_STEPS * seconds_of_step(count, dimensions, frames)


def _groups(centres: Array) -> Array:
    """A group's number for each centre, so that near centres tend to share a group.

    Each group costs a bound for every frame, and there are so few that the bounds take no more room than the frames.
    """
    groups = [np.arange(len(centres))]
    while len(groups[0]) > 1.5 * _CENTRES_PER_GROUP and 2 * len(groups) <= max(4, centres.shape[1]):
        in_order = (group[centres[group, centres[group].var(axis=0).argmax()].argsort()] for group in groups)
        groups = [half for group in in_order for half in np.array_split(group, 2)]
    numbers = np.empty(len(centres), np.int32)
    for number, group in enumerate(groups):
        numbers[group] = number
    return numbers


class KMeans:
    def __init__(self, frames: Frames, mean: Array, engine: Engine) -> None:
        self._frames, self._engine = frames, engine.on_cpu()
        self._origin = mean.astype(frames.dtype)

    def seed(self, count: int, random: "np.random.RandomState") -> Array:
        """Greedy k-means++: the indices of `count` well-spread frames."""
        frames, tries = self._frames, _tries(count)
        tiles = PACK.run(self._engine, frames, self._origin)
        closest = np.full(padded(len(frames)), np.inf, frames.dtype)
        trials, chosen = np.zeros((tries, len(closest)), frames.dtype), np.empty(count, np.int64)
        if frames.weights is None:
            candidates = np.array([int(random.random_sample() * len(frames))])
        else:
            candidates = np.array([random.choice(len(frames), p=frames.weights / frames.weights.sum())])
        for index in range(count):
            centres = np.ascontiguousarray(frames[candidates].to_numpy() - self._origin)
            potentials = TRY_CENTRES.run(
                self._engine, frames, tiles, centres, closest, trials[: len(centres)]
            )
            best = potentials.sum(axis=1).argmin()
            chosen[index], closest[:] = candidates[best], trials[best]
            if index + 1 == count:
                break
            candidates = self._draw(closest, potentials[best], random.uniform(size=tries))
        return chosen

    def _draw(self, closest: Array, potentials: Array, chances: Array) -> Array:
        """Frames in proportion to their weighted squared distance: first a tile by its potential, then one in it."""
        weights, last = self._frames.weights, len(self._frames) - 1
        running = np.cumsum(potentials)
        targets = chances * running[-1]
        tiles = np.minimum(np.searchsorted(running, targets), len(running) - 1)
        targets -= np.where(tiles > 0, running[tiles - 1], 0)
        rows = np.minimum(tiles[:, None] * TILE + np.arange(TILE), last)
        masses = closest[rows] if weights is None else closest[rows] * weights[rows]
        within = (np.cumsum(masses[:, :-1], axis=1, dtype=float) < targets[:, None]).sum(axis=1)
        return np.asarray(np.minimum(tiles * TILE + within, last))

    def refine(self, centres: Array, tolerance: float) -> tuple[Array, Array]:
        """Lloyd's steps, until the centres' squared movement is within `tolerance`. Returns them, and labels.

        Bounds on each frame's distances spare most of the searching, and change no result.
        """
        frames, count, groups = self._frames, len(centres), _groups(centres)
        labels, bounds = np.full(len(frames), count, np.int32), unknown_bounds(groups.max() + 1, frames)
        # The centres and their drifts change in place, so that the calls of the kernel are set up only once.
        centres, drifts = centres - self._origin, np.zeros(count)
        assign = ASSIGN.repeated(self._engine, frames, self._origin, centres, groups, drifts, labels, bounds)
        sums, least_weight, settled = np.zeros((count, frames.dimensions + 1)), 0.0, False
        for step in range(_MOST_STEPS + 1):
            changes, moved = assign()
            if settled or not moved or step == _MOST_STEPS:
                break
            sums += changes
            weights, previous = sums[:, -1:], centres.copy()
            # Below it, a cluster is empty but for rounding.
            least_weight = least_weight or 1e-12 * weights.max()
            np.divide(sums[:, :-1], weights, out=centres, where=weights > least_weight)
            shifts = centres - previous
            squares = np.vecdot(shifts, shifts)
            np.sqrt(squares, out=drifts)
            settled = squares.sum() <= tolerance
        return centres + self._origin, labels
