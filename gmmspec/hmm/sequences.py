"""Sequences as callers give them, checked and laid side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gmmspec.mixture.frames import checked_weights
from gmmspec.mixture.partitions import is_dask
from gmmspec.types import Array

Sequences = Iterable[ArrayLike] | ArrayLike

_HEAVIEST = 2.0**20
_FEW_FRAMES = 100_000  # So many copies of frames cost nothing to speak of.


@dataclass(frozen=True)
class Batch:
    """The q-th sequence has the rows from starts[q] up to starts[q + 1] of `frames`."""

    frames: Array  # (N, D), or (N,) symbols
    starts: Array
    weights: Array | None = None  # Of each sequence. All are above 0.
    labels: Array | None = None  # The state of each frame, where that is known.

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def frame_weights(self) -> Array | None:
        return None if self.weights is None else self.weights.repeat(self.lengths)

    def weighted(self, posteriors: Array) -> Array:
        """Each row of `posteriors`, (N, S), times the weight of its sequence."""
        return posteriors if (weights := self.frame_weights) is None else posteriors * weights[:, None]

    def first(self, count: int) -> "Batch":
        """The first so many sequences."""
        starts = self.starts[: count + 1]
        weights = None if self.weights is None else self.weights[:count]
        labels = None if self.labels is None else self.labels[: starts[-1]]
        return Batch(self.frames[: starts[-1]], starts, weights, labels)

    def written_out(self) -> "Batch":
        """With copies of the sequences in place of whole weights, unless those would take much memory.

        A start draws frames at random, and only in this way does it draw the same ones as for a repeated sequence.
        """
        if self.weights is None or (self.weights % 1).any():
            return self
        if self.weights @ self.lengths > max(16 * len(self.frames), _FEW_FRAMES):
            return self
        order = np.arange(len(self)).repeat(self.weights.astype(int))
        rows = np.concatenate([np.arange(self.starts[q], self.starts[q + 1]) for q in order])
        labels = None if self.labels is None else self.labels[rows]
        return Batch(self.frames[rows], np.cumsum([0, *self.lengths[order]]), None, labels)


def _cut(joined: Array, lengths: ArrayLike) -> list[Array]:
    counts = np.asarray(lengths)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not counts.size or counts.min() < 0:
        raise ValueError("lengths must be a list of whole numbers, one for each sequence")
    edges = np.cumsum([0, *counts.tolist()])
    if edges[-1] != len(joined):
        raise ValueError(f"the lengths add up to {edges[-1]}, but there are {len(joined)} frames")
    return [joined[begin:end] for begin, end in pairwise(edges)]


def _listed(sequences: Any, lengths: ArrayLike | None, discrete: bool) -> list[Any]:
    """The sequences, from any of the forms in which they may be given."""
    if lengths is not None:
        try:
            joined = np.atleast_1d(sequences)
        except ValueError:
            raise ValueError("with lengths, give the frames of all sequences as one array") from None
        return _cut(joined, lengths)
    if hasattr(sequences, "__array__") and (array := np.asarray(sequences)).dtype != object:
        is_table_of_symbols = discrete and array.ndim == 2 and array.shape[1] != 1
        return list(array) if array.ndim > 2 or is_table_of_symbols else [array]
    if not isinstance(sequences, Iterable):
        raise ValueError(f"give a list of sequences, or an array, not {type(sequences).__name__}")
    items = list(sequences)
    return [items] if items and all(map(np.isscalar, items)) else items


def _checked(sequence: ArrayLike, number: int, discrete: bool) -> Array:
    array = np.asarray(sequence)
    if array.ndim and not len(array):
        raise ValueError(f"give one or more sequences, none of them empty; sequence {number} has no frames")
    if discrete and array.ndim and array.size == len(array):
        return array.ravel()
    if discrete or array.ndim != 2:
        wanted = "(symbols,) or (symbols, 1)" if discrete else "(frames, dimensions)"
        raise ValueError(
            f"a sequence must have shape {wanted}, but sequence {number} has shape {array.shape}"
        )
    return array


def _joined(arrays: dict[int, Array]) -> Array:
    """The frames of sequences, which are filed under the caller's numbers for the sake of the messages."""
    if len(widths := {array.shape[1:] for array in arrays.values()}) > 1:
        raise ValueError(f"the sequences differ in their dimensions: {sorted(width for (width,) in widths)}")
    frames = np.concatenate(list(arrays.values()))
    if frames.dtype.kind == "f" and not np.isfinite(frames).all():
        number, array = next(each for each in arrays.items() if not np.isfinite(each[1]).all())
        where = np.argwhere(~np.isfinite(array))[0]
        kind = "NaN" if np.isnan(array[tuple(where)]) else "infinity"
        raise ValueError(f"the input contains {kind}, first in frame {where[0]} of sequence {number}")
    return frames


def _sequence_weights(weights: ArrayLike, count: int) -> Array:
    values = checked_weights(weights, count, of="sequence")
    if not (largest := values.max()):
        raise ValueError("the sequence weights are all zero")
    # Training takes a tiny count for none, and a huge one could overflow. So such weights keep only their ratios.
    return values if 1 <= largest <= _HEAVIEST else values / largest * np.clip(largest, 1, _HEAVIEST)


def _joined_labels(labels: Sequences, sequences: list[Any], kept: dict[int, Array]) -> Array:
    """`labels` has a list for each of the `sequences`, or is one list for all their frames."""
    lists = _listed(labels, None, discrete=True)
    if len(lists) == 1 < len(sequences) and np.size(lists[0]) == sum(map(len, sequences)):
        lists = _cut(np.ravel(lists[0]), [len(sequence) for sequence in sequences])
    if len(lists) != len(sequences) or any(np.size(lists[q]) != len(kept[q]) for q in kept):
        raise ValueError("give a label for each frame: a list for each sequence, or one list for all of them")
    return np.concatenate([np.ravel(lists[q]) for q in kept])


def batch_of(
    sequences: Sequences,
    discrete: bool,
    lengths: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    labels: Sequences | None = None,
) -> Batch:
    """`sequences` is a list of them, or an array: of one, of several equally long ones, or of all with `lengths`.

    A sequence of weight 0 is left out before it is checked, so that it may hold anything.
    """
    if not (listed := _listed(sequences, lengths, discrete)):
        raise ValueError("give one or more sequences, none of them empty")
    given = None if weights is None else _sequence_weights(weights, len(listed))
    numbers = range(len(listed)) if given is None else np.flatnonzero(given).tolist()
    kept = {number: _checked(listed[number], number, discrete) for number in numbers}
    return Batch(
        _joined(kept),
        np.cumsum([0, *map(len, kept.values())]),
        None if given is None else given[given > 0],
        None if labels is None else _joined_labels(labels, listed, kept),
    )


def batch_to_train_on(
    sequences: Sequences, discrete: bool, lengths: ArrayLike | None, weights: ArrayLike | None
) -> Batch:
    """As `batch_of`. It refuses a column of symbols that was given as a list, since that would teach no transition."""
    batch = batch_of(sequences, discrete, lengths, weights)
    if discrete and lengths is None and 1 < len(batch) == len(batch.frames):
        raise ValueError(
            f"these are {len(batch)} sequences of one symbol each; give a single sequence as a flat list or a "
            "NumPy array, or else say with lengths where each ends"
        )
    return batch


def bag_or_none(sequences: object) -> Any:
    """`sequences`, if they are a Dask bag. A Dask array is read into memory, as any other array."""
    return sequences if is_dask(sequences) and not hasattr(sequences, "__array__") else None


def batch_in_bag(items: Iterable[ArrayLike], discrete: bool) -> Batch:
    """Each item must be a sequence. Were single symbols taken for one, the partitions would decide where it is cut."""
    return batch_of([np.asarray(item) for item in items], discrete)
