"""Agglomerative speaker clustering, after Figure 2 of Gonina et al. (2011)."""

from collections.abc import Iterator
from math import inf
from typing import Protocol, TypeVar

import numpy as np

from gmmspec import Array

Speaker = TypeVar("Speaker")


class SpeakerModel(Protocol[Speaker]):
    """What the loop needs to know about voices, for one recording."""

    def start(self) -> list[Speaker]:
        """More speakers than there can be, each trained on a part of the speech."""

    def resegment(self, speakers: list[Speaker]) -> Array:
        """Share the speech out among the speakers."""

    def retrain(self, speakers: list[Speaker], segmentation: Array) -> list[Speaker]:
        """Fit each speaker to its share, and drop those left with too little."""

    def divergences(self, speakers: list[Speaker]) -> Array:
        """How far apart each two are, such as by the symmetric KL divergence."""

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        """One speaker for both, and by how much that raises the evidence."""

    def labels(self, speakers: list[Speaker]) -> tuple[Array, Array]:
        """The speaker of each frame of speech, and a confidence in that."""


class Round(list[Speaker]):
    """The speakers of one round."""

    gain = 0.0  # Of the merge that led to it.


def cluster(
    model: SpeakerModel[Speaker],
    candidates: int | None = 3,
    fewest: int = 1,
    most: float = inf,
    least_gain: float = 0.0,
) -> Iterator[Round[Speaker]]:
    """Merge speakers while the evidence rises. Yields them at every round; the last are the answer.

    Only the `candidates` closest pairs are tried in a round, or all pairs if that is None. With a negative
    `least_gain` it goes further, for a caller who chooses among the rounds.
    """
    speakers, gain = model.start(), 0.0
    while True:
        speakers = Round(model.retrain(speakers, model.resegment(speakers)))
        speakers.gain = gain
        yield speakers
        if len(speakers) <= fewest:
            return

        # The fast match: a divergence costs far less than training a merged model.
        pairs = np.transpose(np.triu_indices(len(speakers), 1))
        closest = np.argsort(model.divergences(speakers)[*pairs.T], kind="stable")[:candidates]

        trials = {(a, b): model.merge(speakers[a], speakers[b]) for a, b in pairs[closest].tolist()}
        best, (merged, gain) = max(trials.items(), key=lambda trial: trial[1][1])
        if gain <= least_gain and len(speakers) <= most:
            return
        speakers = [speaker for index, speaker in enumerate(speakers) if index not in best] + [merged]
