"""Agglomerative speaker clustering, after Figure 2 of Gonina et al. (2011)."""

from collections.abc import Iterator
from itertools import combinations
from math import inf
from typing import Protocol, TypeVar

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


def cluster(
    model: SpeakerModel[Speaker], candidates: int | None = 3, fewest: int = 1, most: float = inf
) -> Iterator[list[Speaker]]:
    """Merge speakers while the evidence rises. Yields them at every round; the last are the answer.

    Only the `candidates` closest pairs are tried in a round, or all pairs if that is None.
    """
    speakers = model.start()
    while True:
        speakers = model.retrain(speakers, model.resegment(speakers))
        yield speakers
        if len(speakers) <= fewest:
            return

        # The fast match: a divergence costs far less than training a merged model.
        divergences = model.divergences(speakers)
        pairs = sorted(combinations(range(len(speakers)), 2), key=divergences.__getitem__)[:candidates]

        trials = {(a, b): model.merge(speakers[a], speakers[b]) for a, b in pairs}
        best, (merged, gain) = max(trials.items(), key=lambda trial: trial[1][1])
        if gain <= 0 and len(speakers) <= most:
            return
        speakers = [speaker for index, speaker in enumerate(speakers) if index not in best] + [merged]
