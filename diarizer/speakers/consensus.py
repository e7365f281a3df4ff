"""Choosing one answer among the rounds of the loop, run from several starts.

The merge rule gives each round a probability, and each start proposes its likeliest round. The answer is the proposal
that agrees most with the likely rounds of all starts, so that no one start settles it.

A round midway among the likely ones would agree with more of them. But it would stop halfway through a run of merges
that are each more likely right than wrong, and so leave speakers split.
"""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from diarizer.cluster import cluster
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.pairs import Speaker
from gmmspec import Array

CANDIDATES = 6
_LEAST_GAIN = -2.5  # The loop goes on through merges that are in doubt, but not through worse ones.
_LEAST_PROBABILITY = 0.1  # Of a round, relative to the best of its start.


class _Answer(NamedTuple):
    speakers: list[Speaker]
    labels: Array  # For each block.
    probability: float


def _likely_rounds(model: BayesModel, fewest: int, most: float) -> Iterator[_Answer]:
    rounds = [each for each in cluster(model, CANDIDATES, fewest, most, _LEAST_GAIN) if len(each) <= most]
    scores = np.cumsum([model.rule.sharpness * each.gain + model.rule.bonus for each in rounds])
    odds = np.exp(scores - scores.max())
    for index in np.flatnonzero(odds >= _LEAST_PROBABILITY):
        yield _Answer(rounds[index], model.block_labels(rounds[index]), odds[index] / odds.sum())


def agrees(ours: Array, theirs: Array) -> Array:
    """For each block, whether its two labels stand for one speaker: each is the other's most frequent partner."""
    shape = (ours.max() + 1, theirs.max() + 1)
    together = np.bincount(ours * shape[1] + theirs, minlength=shape[0] * shape[1]).reshape(shape)
    return np.asarray((together.argmax(axis=1)[ours] == theirs) & (together.argmax(axis=0)[theirs] == ours))


def consensus(
    starts: Sequence[BayesModel], fewest: int = 1, most: float = inf
) -> tuple[list[Speaker], Array]:
    """The speakers of the chosen round, and for each block the probability of the rounds that bear its label out."""
    by_start = [list(_likely_rounds(model, fewest, most)) for model in starts]
    proposals = [max(own, key=lambda answer: answer.probability) for own in by_start]
    answers = [answer for own in by_start for answer in own]
    total = sum(answer.probability for answer in answers)
    support = [
        np.sum([other.probability * agrees(each.labels, other.labels) for other in answers], axis=0) / total
        for each in proposals
    ]
    best = int(np.argmax([each @ starts[0].frames_per_block for each in support]))
    return proposals[best].speakers, support[best].clip(0, 1)
