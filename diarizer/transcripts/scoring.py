"""The diarization error rate, as NIST defines it and pyannote.metrics computes it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from diarizer.result import Turn
from gmmspec import Array

Span = tuple[float, float]


class Errors(NamedTuple):
    """In seconds. Overlapping speech counts once for each speaker."""

    speech: float
    missed: float
    false_alarm: float
    confusion: float

    def percentages(self) -> list[float]:
        """The error rate, then its three parts. Without reference speech, any false alarm is 100%."""
        parts = [100 * part / self.speech if self.speech else 100.0 * (part > 0) for part in self[1:]]
        return [sum(parts), *parts]


def _by_speaker(turns: Iterable[Turn]) -> list[list[Span]]:
    """Each speaker's spans, with those that touch or overlap joined."""
    speakers: dict[str, list[Span]] = defaultdict(list)
    for turn in sorted((turn for turn in turns if turn.end > turn.start), key=lambda turn: turn.start):
        spans = speakers[turn.speaker]
        if spans and turn.start <= spans[-1][1] + 1e-6:
            spans[-1] = (spans[-1][0], max(spans[-1][1], turn.end))
        else:
            spans.append((turn.start, turn.end))
    return list(speakers.values())


def _covered(spans: Sequence[Span], times: Array) -> Array:
    starts, ends = np.sort(np.reshape(spans, (-1, 2)), axis=0).T
    return np.asarray(np.searchsorted(starts, times) > np.searchsorted(ends, times))


def errors(
    reference: Iterable[Turn],
    hypothesis: Iterable[Turn],
    collar: float = 0.0,
    skip_overlap: bool = False,
    scored: Sequence[Span] | None = None,
) -> Errors:
    """`collar` seconds are forgiven on each side of a reference boundary. Only the `scored` spans count, if given."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array

    turns = [turn for turn in reference if turn.end > turn.start]
    truth, found = _by_speaker(turns), _by_speaker(hypothesis)
    # Every boundary that the reference gives has a collar, also one between two turns of the same speaker.
    collars = [(edge - collar, edge + collar) for turn in turns for edge in (turn.start, turn.end)]
    edges = np.unique(
        [edge for spans in (*truth, *found, collars, scored or []) for span in spans for edge in span]
    )
    middles, seconds = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

    def activity(speakers: list[list[Span]]) -> "csr_array[np.float64, tuple[int, int]]":
        """(speakers, pieces of time). Sparse, because a poor system may name a new speaker at every turn."""
        pieces = [
            np.concatenate([np.arange(*np.searchsorted(edges, span)) for span in spans]) for spans in speakers
        ]
        columns, starts = np.concatenate([np.empty(0, int), *pieces]), np.cumsum([0, *map(len, pieces)])
        return csr_array((np.ones(len(columns)), columns, starts), shape=(len(speakers), len(middles)))

    speaking, claimed = activity(truth), activity(found)
    true_count, found_count = (np.bincount(a.indices, minlength=len(middles)) for a in (speaking, claimed))
    seconds *= ~_covered(collars, middles) & (scored is None or _covered(scored, middles))
    seconds *= (true_count < 2) | (not skip_overlap)
    shared = (speaking.multiply(seconds) @ claimed.T).toarray()
    matched = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return Errors(
        float(seconds @ true_count),
        float(seconds @ np.maximum(true_count - found_count, 0)),
        float(seconds @ np.maximum(found_count - true_count, 0)),
        max(0.0, float(seconds @ np.minimum(true_count, found_count) - matched)),
    )
