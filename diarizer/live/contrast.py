"""How far apart groups of a stream's blocks lie, measured by the stream's own noise.

A telephone or an echo draws all voices together, so no fixed distance in voice space tells two speakers apart.
Amounts of speech are in units of two seconds.
"""

import numpy as np

from diarizer.features.embedding import Blocks
from diarizer.speakers.pairs import PairCues
from diarizer.speakers.whitening import standardise
from gmmspec import Array

_DRIFT = 0.3  # The variance of a voice from one turn to another, which no amount of speech averages out.


class Contrast:
    """Blocks, normalised as they are offline but for the whitening, which would take longer than a whole step.

    Args:
        blocks: At least one.
        reliability: For each direction of voice space, the share of its variance that lies between speakers.
    """

    def __init__(self, blocks: Blocks, reliability: Array) -> None:
        self._weights, self._lengths = reliability / reliability.sum(), blocks.lengths
        self._sums = blocks.sums - np.outer(blocks.lengths, blocks.sums.sum(axis=0) / blocks.lengths.sum())
        noise = standardise(self._sums, blocks.lengths, self._weights, level=1)
        self._chance = PairCues(blocks._replace(sums=self._sums), blocks.sums, self._weights, noise).chance

    def _means_and_sizes(self, groups: Array) -> tuple[Array, Array]:
        members = groups.astype(np.float32)
        sizes = members @ self._lengths
        return members @ self._sums / sizes[:, None], sizes

    def between(self, ours: Array, theirs: Array) -> Array:
        """For each of our groups and each of theirs, their distance over that which one speaker would show.

        Both are (groups, blocks), and flag the members of each group. No group is empty.
        """
        our_means, our_sizes = self._means_and_sizes(ours)
        their_means, their_sizes = self._means_and_sizes(theirs)
        distances = (our_means[:, None] - their_means) ** 2 @ self._weights
        return np.asarray(distances / (self._chance * (1 / our_sizes[:, None] + 1 / their_sizes + _DRIFT)))
