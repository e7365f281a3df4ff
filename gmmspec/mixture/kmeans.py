"""k-means, drawing random numbers as scikit-learn does, so that one seed gives one start in both."""

from functools import partial

import numpy as np

from gmmspec.backends.engine import Engine
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.kernels.distances import ASSIGN, PACK, TILE, TRY_CENTRES, padded
from gmmspec.types import Array

_MOST_STEPS = 300
# Setting the undecided frames apart costs about a pass, so they must be few and stay so for some steps.
_STEPS_AHEAD, _UNDECIDED_SHARE, _LEAST_FRAMES = 6, 0.45, 10_000


def _locate(running_totals: Array, targets: Array) -> Array:
    return np.minimum(np.searchsorted(running_totals, targets), len(running_totals) - 1)


def _reach(before: Array, after: Array) -> float:
    """The most by which moving the centres can change the gap between a frame's two nearest."""
    return float(np.sort(np.linalg.norm(after - before, axis=1))[-2:].sum())


class KMeans:
    def __init__(self, frames: Frames, mean: Array, engine: Engine) -> None:
        self._frames, self._engine = frames, engine.on_cpu()
        self._origin = mean.astype(frames.dtype)
        self._all = self._packed(frames)

    def _packed(self, frames: Frames) -> tuple[Frames, Array]:
        """The frames with their tiles, which are the first two arguments of the kernels."""
        return frames, PACK.run(self._engine, frames, self._origin)

    def seed(self, count: int, random: "np.random.RandomState") -> Array:
        """Greedy k-means++: the indices of `count` well-spread frames."""
        frames, tries = self._frames, 2 + int(np.log(count))
        closest = np.full(padded(len(frames)), np.inf, frames.dtype)
        trials, chosen = np.zeros((tries, len(closest)), frames.dtype), np.empty(count, np.int64)
        if frames.weights is None:
            candidates = np.array([int(random.random_sample() * len(frames))])
        else:
            candidates = np.array([random.choice(len(frames), p=frames.weights / frames.weights.sum())])
        for index in range(count):
            centres = np.ascontiguousarray(frames[candidates].to_numpy() - self._origin)
            potentials = TRY_CENTRES.run(self._engine, *self._all, centres, closest, trials[: len(centres)])
            best = potentials.sum(axis=1).argmin()
            chosen[index], closest[:] = candidates[best], trials[best]
            if index + 1 == count:
                break
            # Draw frames in proportion to their squared distance: first a tile, then a frame in it.
            running = np.cumsum(potentials[best])
            targets = random.uniform(size=tries) * running[-1]
            candidates = _locate(running, targets)
            for attempt, tile in enumerate(candidates):
                where = slice(tile * TILE, min((tile + 1) * TILE, len(frames)))
                mass = closest[where] if frames.weights is None else closest[where] * frames.weights[where]
                within = targets[attempt] - (running[tile - 1] if tile else 0)
                candidates[attempt] = where.start + _locate(np.cumsum(mass, dtype=float), within)
        return chosen

    def refine(self, centres: Array, tolerance: float) -> tuple[Array, Array]:
        """Lloyd's steps, until the centres' squared movement is within `tolerance`. Returns them, and labels.

        Once the centres move little, most frames lie too deep in their cluster to leave it soon.
        Only the undecided others are then looked at, which changes no result.
        """
        frames, count, many = self._frames, len(centres), len(self._frames) > _LEAST_FRAMES
        labels = np.full(padded(len(frames)), count, np.int32)
        margins = np.zeros(len(labels), frames.dtype)
        # The centres change in place, so that the calls of the kernel need to be set up only once.
        centres, sums = centres - self._origin, np.zeros((count, frames.dimensions + 1))
        assign = ASSIGN.repeated(self._engine, *self._all, centres, labels, None)
        assign_with_margins = partial(ASSIGN.run, self._engine, *self._all, centres, labels, margins)
        surveyed, allowance, last_reach, least_weight, settled = centres, 0.0, np.inf, 0.0, False
        undecided, assign_few, few_labels = np.empty(0, int), assign, labels
        for step in range(_MOST_STEPS + 1):
            if allowance and _reach(surveyed, centres) < allowance:
                changes, moved = assign_few()
                labels[undecided] = few_labels[: len(undecided)]
            else:
                allowance = _STEPS_AHEAD * last_reach
                share = (margins[: len(frames) : 97] < allowance).mean() if many else 1
                survey = share < _UNDECIDED_SHARE
                changes, moved = assign_with_margins() if survey or (many and step % 16 == 1) else assign()
                undecided = np.flatnonzero(margins[: len(frames)] < allowance) if survey else undecided[:0]
                if moved and len(undecided):
                    surveyed, few = centres.copy(), self._packed(frames[undecided])
                    few_labels = np.resize(labels[undecided], padded(len(undecided)))
                    assign_few = ASSIGN.repeated(self._engine, *few, centres, few_labels, None)
                else:
                    allowance = 0
            if settled or not moved or step == _MOST_STEPS:
                break
            sums += changes
            weights, previous = sums[:, -1:], centres.copy()
            # Below it, a cluster is empty but for rounding.
            least_weight = least_weight or 1e-12 * weights.max()
            np.divide(sums[:, :-1], weights, out=centres, where=weights > least_weight)
            shifts = (centres - previous).ravel()
            last_reach = _reach(previous, centres) if many else np.inf
            settled = np.einsum("i,i", shifts, shifts) <= tolerance
        return centres + self._origin, labels[: len(frames)]
