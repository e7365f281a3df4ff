"""Forward-backward and Viterbi over many sequences, compiled or in NumPy."""

from itertools import pairwise

import numpy as np

from gmmspec.backends.frames import Array
from gmmspec.engine import Engine
from gmmspec.jit.library import Argument


class Trellis:
    """Sequences side by side: the q-th has the rows from starts[q] up to starts[q + 1] of `emissions`, (N, S).

    Emissions are log-likelihoods; `first`, `transitions` and `last` are probabilities.
    """

    def __init__(
        self, emissions: Array, starts: Array, first: Array, transitions: Array, last: Array, engine: Engine
    ) -> None:
        self._emissions, self._starts = np.ascontiguousarray(emissions, float), starts
        with np.errstate(divide="ignore"):
            self._first, self._moves, self._last = np.log(first), np.log(transitions), np.log(last)
        self._arcs = tuple(np.array(np.nonzero(transitions), order="C"))
        self._kernel = engine.cpu_kernel("cpu/hmm.c.j2")
        self._threads = min(engine.thread_count(), len(starts) - 1)

    def _call(self, function: str, *outputs: Array | None) -> None:
        assert self._kernel
        data: tuple[Argument, ...] = (len(self._starts) - 1, self._starts, len(self._first), self._emissions)
        model: tuple[Argument, ...] = (
            self._first,
            self._last,
            len(self._arcs[0]),
            *self._arcs,
            self._moves[self._arcs],
        )
        self._kernel.call(function, *data, *model, *outputs, self._threads)

    def _forward(self, emissions: Array) -> Array:
        scores = np.tile(self._first + emissions[0], (len(emissions), 1))
        for t in range(1, len(emissions)):
            scores[t] = np.logaddexp.reduce(scores[t - 1, :, None] + self._moves) + emissions[t]
        return scores

    def log_likelihoods(self) -> Array:
        """Of each sequence."""
        if not self._kernel:
            ends = [self._forward(self._emissions[a:b])[-1] for a, b in pairwise(self._starts)]
            return np.asarray(np.logaddexp.reduce(ends + self._last, axis=1))
        totals = np.empty(len(self._starts) - 1)
        self._call("forward_backward", totals, np.empty(self._emissions.shape), None)
        return totals

    @np.errstate(invalid="ignore")
    def expectations(self) -> tuple[Array, Array, Array]:
        """Each sequence's log-likelihood, the states' posteriors (N, S), and the expected transitions (S, S)."""
        totals, posteriors = np.empty(len(self._starts) - 1), np.empty(self._emissions.shape)
        counts = np.zeros(self._moves.shape)
        if self._kernel:
            uses = np.zeros((len(totals), len(self._arcs[0])))
            self._call("forward_backward", totals, posteriors, uses)
            counts[self._arcs] = uses.sum(axis=0)
            return totals, posteriors, counts
        for q, (first, end) in enumerate(pairwise(self._starts)):
            forward, backward = self._forward(self._emissions[first:end]), self._last
            totals[q] = total = np.logaddexp.reduce(forward[-1] + self._last)
            for t in range(end - first - 1, -1, -1):
                posteriors[first + t] = np.exp(forward[t] + backward - total)
                onward = self._moves + self._emissions[first + t] + backward
                counts += np.exp(forward[t - 1, :, None] + onward - total) if t else 0
                backward = np.logaddexp.reduce(onward, axis=1)
        return totals, posteriors, counts

    def best_paths(self) -> tuple[Array, Array]:
        """Each sequence's best score, and the state of each frame."""
        totals, path = np.empty(len(self._starts) - 1), np.empty(len(self._emissions), np.int64)
        came_from = np.zeros(self._emissions.shape, np.int32)
        if self._kernel:
            self._call("viterbi", totals, path, came_from)
            return totals, path
        for q, (first, end) in enumerate(pairwise(self._starts)):
            scores = self._first + self._emissions[first]
            for t in range(first + 1, end):
                came_from[t] = (options := scores[:, None] + self._moves).argmax(axis=0)
                scores = options.max(axis=0) + self._emissions[t]
            totals[q], state = (scores + self._last).max(), (scores + self._last).argmax()
            for t in range(end - 1, first - 1, -1):
                path[t], state = state, came_from[t, state]
        return totals, path
