"""The hidden Markov model."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import partial, reduce
from operator import add
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.backends.engine import BackendName, Engine
from gmmspec.files import FilePath, load_arrays, save_arrays
from gmmspec.hmm.emissions import Gaussians, Symbols
from gmmspec.hmm.recursions import Trellis
from gmmspec.mixture.em import iterate
from gmmspec.mixture.frames import working_dtype
from gmmspec.mixture.gmm import GMM, Seed, _random_state
from gmmspec.mixture.maximisation import Covariance
from gmmspec.mixture.partitions import is_dask, map_partitions
from gmmspec.mixture.progress import ProgressCallback
from gmmspec.types import Array

Topology = Literal["left-to-right", "free"]
Method = Literal["baum-welch", "viterbi"]

_FORMAT, _VERSION = "gmmspec hmm", 1
_MOST_STATES = 4096
_START_SEQUENCES = 10_000  # The start is made from the first so many.


def _probabilities(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float, order="C")
    if array.shape != shape or not (array >= 0).all() or not np.allclose(array.sum(axis=-1), 1):
        raise ValueError(f"{name} must be probabilities of shape {shape} that sum to 1 along the last axis")
    return array


def _normalised(counts: Array, otherwise: Array) -> Array:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=otherwise.copy(), where=totals > 0))


def _side_by_side(sequences: Iterable[ArrayLike]) -> tuple[Array, Array]:
    arrays = [np.asarray(sequence) for sequence in sequences]
    if not arrays or not all(array.ndim and len(array) for array in arrays):
        raise ValueError("give one or more sequences, none of them empty")
    return np.concatenate(arrays), np.cumsum([0, *map(len, arrays)])


class HMM:
    """States that emit frames from Gaussian mixtures or, given `symbols`, the symbols of a codebook.

    A sequence is an (n, D) array, or n whole numbers. It may end in any state, except in `align`.

    Args:
        states: S.
        components: Of each state's mixture.
        covariance: As for `GMM`.
        symbols: The size of the codebook, for discrete emissions.
        topology: "left-to-right" starts in state 0 and only stays or steps on; "free" allows everything.
    """

    start: Array  # (S,)
    transitions: Array  # (S, S), from row to column

    def __init__(
        self,
        states: int,
        components: int = 1,
        covariance: Covariance = "diag",
        *,
        symbols: int | None = None,
        topology: Topology = "left-to-right",
        backend: BackendName = "auto",
        threads: int | None = None,
        reg_covar: float = 1e-6,
        seed: Seed = 0,
    ) -> None:
        if not isinstance(states, int | np.integer) or not 0 < states <= _MOST_STATES:
            raise ValueError(f"states must be a whole number from 1 to {_MOST_STATES}, got {states!r}")
        if topology not in ("left-to-right", "free"):
            raise ValueError(f"topology must be left-to-right or free, got {topology!r}")
        self.states, self._topology, self._symbols, self._seed = states, topology, symbols, seed
        self._engine = Engine(backend, threads)
        self._new_gmm = partial(
            GMM, components, covariance=covariance, backend=backend, threads=threads, reg_covar=reg_covar
        )
        allowed = np.ones((states, states)) if topology == "free" else np.eye(states) + np.eye(states, k=1)
        self.start = np.full(states, 1 / states) if topology == "free" else np.eye(states)[0].copy()
        self.transitions = _normalised(allowed, allowed)
        self.history: list[float] = []  # The log-likelihood per frame before each step of the last `train`.
        self._emitter: Gaussians | Symbols | None = None

    @classmethod
    def from_parameters(
        cls,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: Sequence[GMM] | ArrayLike,
        *,
        backend: BackendName = "auto",
    ) -> Self:
        """`emissions` is a `GMM` for each state, or an (S, symbols) table of probabilities."""
        hmm = cls(states := np.size(start), backend=backend)
        hmm.start = _probabilities(start, "start", (states,))
        hmm.transitions = _probabilities(transitions, "transitions", (states, states))
        mixtures = (
            [item for item in emissions if isinstance(item, GMM)] if isinstance(emissions, Sequence) else []
        )
        if mixtures and (len(mixtures) != states or len({gmm.dimensions for gmm in mixtures}) > 1):
            raise ValueError(f"give a mixture for each of the {states} states, all with the same dimensions")
        table: Any = emissions
        hmm._emitter = (
            Gaussians(list(map(copy, mixtures)))
            if mixtures
            else Symbols(_probabilities(table, "emissions", (states, *np.shape(table)[-1:])))
        )
        return hmm

    @property
    def _emissions(self) -> Gaussians | Symbols:
        if self._emitter is None:
            raise ValueError("this model has no emissions yet; call train first")
        return self._emitter

    @property
    def emissions(self) -> list[GMM] | Array:
        """Copies of the states' mixtures, or of the (S, symbols) table."""
        kept = self._emissions
        return list(map(copy, kept.mixtures)) if isinstance(kept, Gaussians) else kept.probabilities.copy()

    def _trellis(self, joined: Array, starts: Array, to_the_end: bool = False) -> tuple[Trellis, Any]:
        data: Any = self._emissions.prepared(joined)
        last = 1.0 * (np.arange(self.states) == self.states - 1) if to_the_end else np.ones(self.states)
        # Users may have assigned these, and the kernels trust their shapes.
        start, moves = np.reshape(self.start, self.states), np.reshape(self.transitions, (self.states,) * 2)
        emitted = self._emissions.log_likelihoods(data)
        return Trellis(emitted, starts, start.astype(float), moves.astype(float), last, self._engine), data

    def score(self, sequences: Iterable[ArrayLike]) -> Array:
        """The log-likelihood of each sequence."""
        return self._trellis(*_side_by_side(sequences))[0].log_likelihoods()

    def decode(self, sequence: ArrayLike) -> tuple[float, Array]:
        """The log-likelihood of the best path, and its state at each frame."""
        totals, path = self._trellis(*_side_by_side([sequence]))[0].best_paths()
        return float(totals[0]), path

    def align(self, sequence: ArrayLike) -> Array:
        """Forced alignment: the states of the best path that ends in the last state."""
        totals, path = self._trellis(*_side_by_side([sequence]), to_the_end=True)[0].best_paths()
        if totals[0] == -np.inf:
            raise ValueError(f"no path of {len(path)} frames reaches the last state")
        return path

    def _started(self, joined: Array, starts: Array) -> Gaussians | Symbols:
        random, lengths = _random_state(self._seed), np.diff(starts)
        if self._topology == "left-to-right":
            positions = np.arange(len(joined)) - starts[:-1].repeat(lengths)
            labels = positions * self.states // lengths.repeat(lengths)
        elif self._symbols is None:
            clusters = GMM(self.states, joined.shape[-1], backend=self._engine.backend, seed=random)
            labels = clusters.train(joined, 0).predict(joined)
        else:
            labels = random.randint(self.states, size=len(joined))
        if self._symbols is not None:
            blank = Symbols(np.ones((self.states, self._symbols)))
            counts = np.array(blank.sums(blank.prepared(joined), np.eye(self.states)[labels], None)) + 0.5
            # Identical states are a fixed point of EM.
            counts *= random.uniform(0.5, 1.5, counts.shape) if self._topology == "free" else 1
            return Symbols(_normalised(counts, counts))
        mixtures = [self._new_gmm(joined.shape[-1], seed=random) for _ in range(self.states)]
        shares = (joined[labels == state] for state in range(self.states))
        return Gaussians(
            [
                gmm.train(share if len(share) >= gmm.components else joined, 1)
                for gmm, share in zip(mixtures, shares, strict=True)
            ]
        )

    def _sums(
        self, method: Method, careful: tuple[int, Array] | None, batch: tuple[Array, Array]
    ) -> list[Any]:
        """Each state's sums, then the log-likelihood, the frames, the first states and the transitions."""
        (trellis, data), starts = self._trellis(*batch), batch[1]
        if method == "viterbi":
            totals, path = trellis.best_paths()
            inner, moves = np.delete(np.arange(len(path)), starts[:-1]), np.zeros(self.transitions.shape)
            np.add.at(moves, (path[inner - 1], path[inner]), 1)
            posteriors = np.eye(self.states)[path]
        else:
            totals, posteriors, moves = trellis.expectations()
        if not np.isfinite(totals).all():
            raise ValueError("a sequence is impossible under the present parameters")
        emitted = self._emissions.sums(data, posteriors, careful)
        return [*emitted, totals.sum(), starts[-1], posteriors[starts[:-1]].sum(axis=0), moves]

    def train(
        self,
        sequences: Iterable[ArrayLike],
        iterations: int = 10,
        *,
        method: Method = "baum-welch",
        tolerance: float = 0.0,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Run EM from the present parameters, or from an even split of each sequence if there are none yet.

        `sequences` may be a Dask bag, whose partitions are then summed where they lie.
        """
        if method not in ("baum-welch", "viterbi"):
            raise ValueError(f"method must be baum-welch or viterbi, got {method!r}")
        bag: Any = sequences if is_dask(sequences) else None
        batch = _side_by_side(
            sequences if bag is None else _first_of(bag, 1 if self._emitter else _START_SEQUENCES)
        )
        if self._emitter is None:
            starts = batch[1][: _START_SEQUENCES + 1]
            self._emitter = self._started(batch[0][: starts[-1]], starts)

        def gather(careful: tuple[int, Array] | None) -> list[Any]:
            if bag is None:
                return self._sums(method, careful, batch)
            parts = map_partitions(partial(_partition_sums, self, method, careful), bag.to_delayed())
            return [reduce(add, sums) for sums in zip(*filter(None, parts), strict=True)]

        def step() -> float:
            *_, log_likelihood, frames, firsts, moves = sums = gather(None)
            self._emitter = self._emissions.maximised(
                lambda at: (gather(at) if at else sums)[: self.states], working_dtype(batch[0].dtype)
            )
            self.start = firsts / firsts.sum()
            self.transitions = _normalised(moves, self.transitions)
            return float(log_likelihood / frames)

        self.history = []
        iterate(step, iterations, self.history, tolerance, progress)
        return self

    @classmethod
    def join(cls, models: Sequence["HMM"], leave: float = 0.5) -> Self:
        """One model after another, as sub-word units make a word. A last state moves on with probability `leave`."""
        if not 0 < leave <= 1 or len({type(model._emissions) for model in models}) != 1:
            raise ValueError(
                "give one or more models with one kind of emission, and a `leave` above 0 and at most 1"
            )
        edges = np.cumsum([0, *(model.states for model in models)])
        transitions = np.zeros((edges[-1], edges[-1]))
        for model, first, end in zip(models, edges, edges[1:], strict=False):
            transitions[first:end, first:end] = model.transitions
            if first:
                transitions[first - 1] *= 1 - leave
                transitions[first - 1, first:end] = leave * model.start
        start = np.pad(models[0].start, (0, edges[-1] - edges[1]))
        emissions = [each for model in models for each in model.emissions]
        return cls.from_parameters(start, transitions, emissions, backend=models[0]._engine.backend)

    def to_arrays(self) -> dict[str, Any]:
        """The parameters as named arrays, for storing several models in one file."""
        arrays, kept = {"start": self.start, "transitions": self.transitions}, self._emissions
        if isinstance(kept, Symbols):
            return arrays | {"symbols": kept.probabilities}
        for state, gmm in enumerate(kept.mixtures):
            arrays |= gmm._to_arrays(f"{state}.")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], *, backend: BackendName = "auto") -> Self:
        """The inverse of `to_arrays`."""
        try:
            if "symbols" in arrays:
                emissions = arrays["symbols"]
            else:
                states = range(len(arrays["start"]))
                emissions = [GMM._from_arrays(arrays, f"{state}.", backend=backend) for state in states]
            return cls.from_parameters(arrays["start"], arrays["transitions"], emissions, backend=backend)
        except KeyError as error:
            raise ValueError(f"the stored model is damaged: it lacks {error}") from None

    def save(self, path: FilePath) -> None:
        """Write the model to exactly this path, as a versioned NumPy archive."""
        save_arrays(path, _FORMAT, _VERSION, self.to_arrays())

    @classmethod
    def load(cls, path: FilePath, *, backend: BackendName = "auto") -> Self:
        """Read what `save` wrote."""
        return cls.from_arrays(load_arrays(path, _FORMAT, _VERSION, set()), backend=backend)


def _first_of(bag: Any, count: int) -> Any:
    return bag.take(count, npartitions=-1, warn=False)


def _partition_sums(
    model: HMM, method: Method, careful: tuple[int, Array] | None, part: Iterable[ArrayLike]
) -> list[Any] | None:
    return model._sums(method, careful, _side_by_side(sequences)) if (sequences := list(part)) else None
