"""The recursions of one model over many sequences, in the model's own terms."""

import numpy as np

from gmmspec.backends.engine import Engine
from gmmspec.hmm.kernels import FORWARD_BACKWARD, VITERBI
from gmmspec.types import Array


class Trellis:
    """Sequences side by side: the q-th has the rows from starts[q] up to starts[q + 1] of `emissions`, (N, S).

    Emissions are log-likelihoods; `first`, `transitions` and `last` are probabilities.
    """

    def __init__(
        self, emissions: Array, starts: Array, first: Array, transitions: Array, last: Array, engine: Engine
    ) -> None:
        self._sequences, self._states = len(starts) - 1, len(first)
        self._arcs = tuple(np.array(np.nonzero(transitions), order="C"))
        with np.errstate(divide="ignore"):
            model = (np.log(first), np.log(last), *self._arcs, np.log(transitions[self._arcs]))
        self._arguments = (starts, np.ascontiguousarray(emissions, float), *model)
        self._engine = engine.on_cpu()
        self._threads = min(engine.thread_count(), self._sequences)  # A thread takes whole sequences.

    def log_likelihoods(self) -> Array:
        """Of each sequence."""
        return np.asarray(
            FORWARD_BACKWARD.run(self._engine, *self._arguments, None, threads=self._threads)[0]
        )

    def expectations(self) -> tuple[Array, Array, Array]:
        """Each sequence's log-likelihood, the states' posteriors (N, S), and the expected transitions (S, S)."""
        uses, counts = np.zeros((self._sequences, len(self._arcs[0]))), np.zeros((self._states, self._states))
        totals, posteriors = FORWARD_BACKWARD.run(self._engine, *self._arguments, uses, threads=self._threads)
        counts[self._arcs] = uses.sum(axis=0)
        return totals, posteriors, counts

    def best_paths(self) -> tuple[Array, Array]:
        """Each sequence's best score, and the state of each frame."""
        totals, path = VITERBI.run(self._engine, *self._arguments, threads=self._threads)
        return totals, path
