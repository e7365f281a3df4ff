"""The cues by which the merge rule judges whether two speakers of a recording are one.

Sizes and lengths are amounts of speech, in units of two seconds. A distance is a weighted sum of squares.
"""

from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.features.embedding import BLOCK, Blocks
from diarizer.merge_rule import CUES
from gmmspec import Array

SECOND = FRAME_RATE // BLOCK  # In blocks.
_ENOUGH_BLOCKS = 500 * SECOND  # For an estimate; more would only take longer.
# Beyond these amounts of speech, a voice's own drift outweighs chance, and more is no more evidence.
_MOST_SIZE, _MOST_LENGTH = 150, 1000
_LEADING, _BROAD = 0.1, 0.27  # The shares of voice space's directions, which are in order of their spread.


class Speaker(NamedTuple):
    size: float
    mean: Array
    blocks: Array  # Those that are more likely this speaker's than another's, as indices into the training blocks.


def _by_seconds(sums: Array, lengths: Array) -> tuple[Array, Array]:
    """The sums, (seconds, rank), and sizes, (seconds, 1), of blocks taken a second's worth at a time."""
    whole = len(lengths) // SECOND * SECOND
    return (
        sums[:whole].reshape(-1, SECOND, sums.shape[1]).sum(axis=1),
        lengths[:whole].reshape(-1, SECOND, 1).sum(axis=1),
    )


class _Profile:
    """What the cues need of one speaker. It serves for all the pairs that the speaker is in."""

    def __init__(self, speaker: Speaker, blocks: Blocks, plain_sums: Array) -> None:
        self.speaker = speaker
        # Whole seconds from all over the speaker's time.
        stride = len(speaker.blocks) // _ENOUGH_BLOCKS + 1
        some = speaker.blocks[np.arange(len(speaker.blocks)) // SECOND % stride == 0]
        self.sums, self.sizes = _by_seconds(blocks.sums[some], blocks.lengths[some])
        self.plain_sum = plain_sums[some].sum(axis=0, dtype=np.float32)
        times = blocks.positions[some] if len(some) else np.zeros(1)
        self.mean_time, self.time_deviation = float(times.mean()), float(times.std())

    @cached_property
    def rest(self) -> Array:
        """For each second, the mean of the others. Judged by a mean that it is part of, it would seem too close."""
        return np.asarray((self.sums.sum(axis=0) - self.sums) / (self.sizes.sum() - self.sizes))


class PairCues:
    """The cues of one recording.

    Args:
        blocks: Those that speakers are learned from, normalised by the recording.
        plain_sums: Their sums as they were embedded.
        weights: Of each direction in a distance.
        noise: The variance of one speaker before the blocks were normalised.
    """

    def __init__(self, blocks: Blocks, plain_sums: Array, weights: Array, noise: float) -> None:
        self._blocks, self._plain_sums, self._weights, self.noise = blocks, plain_sums, weights, noise
        self._length = float(blocks.lengths.sum())
        self.chance = self._chance_distance()
        self._count = 1
        self._profiles: dict[int, _Profile] = {}

    def _chance_distance(self) -> float:
        """The distance that chance puts between neighbouring seconds of one speaker, as if each were a unit."""
        sums, sizes = _by_seconds(self._blocks.sums, self._blocks.lengths)
        if len(sizes) < 2:
            return 1.0
        distances = np.diff(sums / sizes, axis=0) ** 2 @ self._weights
        expected = 1 / sizes[1:, 0] + 1 / sizes[:-1, 0]
        # The quantile leaves out changes of speaker.
        return max(float(np.quantile(distances / expected, 0.4)), 0.1)

    def begin_round(self, speakers: list[Speaker]) -> None:
        self._count = len(speakers)
        self._profiles = {
            id(each): self._profiles[id(each)] for each in speakers if id(each) in self._profiles
        }

    def _profile(self, speaker: Speaker) -> _Profile:
        # A profile holds its speaker, so no other can get the same id.
        if id(speaker) not in self._profiles:
            self._profiles[id(speaker)] = _Profile(speaker, self._blocks, self._plain_sums)
        return self._profiles[id(speaker)]

    def between(self, a: Speaker, b: Speaker) -> Array:
        """In the order of `CUES`."""
        small, large = (self._profile(each) for each in sorted((a, b), key=lambda speaker: speaker.size))
        squares = np.cumsum((a.mean - b.mean) ** 2 * self._weights) + 1e-9
        distance, size = squares[-1] / self.chance, 2 / (1 / a.size + 1 / b.size)
        time_apart = abs(small.mean_time - large.mean_time)
        cues = {
            "constant": 1.0,
            # As in the BIC, the evidence for two is their distance times their size, against the recording's length.
            "distance": log(distance),
            "excess": log(max(distance - 2 / size, 0.02)),  # Beyond what chance gives.
            "size": log(min(size, _MOST_SIZE)),
            "smaller": log(small.speaker.size + 1),
            "gap": log(self._gap(small, large)),
            "length": log(min(self._length, _MOST_LENGTH)),
            "count": log(self._count),
            "noise": log(self.noise),
            # Seen from the recording's mean, and from outside. Two halves of a monologue differ only in the first.
            "angle": self._one_less_cosine(a.mean, b.mean),
            "voice_angle": log(self._one_less_cosine(small.plain_sum, large.plain_sum) + 1e-3),
            # Voices differ most in the first directions, and the parts of one voice in all alike.
            "leading": log(squares[int(_LEADING * len(squares))] / squares[-1]),
            "broad": log(squares[int(_BROAD * len(squares))] / squares[-1]),
            "drift": log(self._drift(large) + 0.1),
            "pauses": self._share_at_pauses(a, b),
            "apart": log(time_apart / (small.time_deviation + large.time_deviation + 1) + 0.1),
        }
        return np.array([cues[name] for name in CUES])

    def _one_less_cosine(self, x: Array, y: Array) -> float:
        norms = float(x**2 @ self._weights) * float(y**2 @ self._weights)
        return max(1 - float(x * y @ self._weights) / (norms**0.5 + 1e-12), 0.0)

    def _gap(self, a: _Profile, b: _Profile) -> float:
        """How many deviations lie between the two speakers' seconds.

        Any cloud can be cut in two, which gives 2 to 3. Two voices leave a gap between them.
        """
        if min(len(a.sizes), len(b.sizes)) < 2:
            return 3.0
        ours, theirs = self._margins(a, b.speaker.mean), self._margins(b, a.speaker.mean)
        gap = 2 * (ours.mean() + theirs.mean()) / (ours.std() + theirs.std() + 1e-9)
        return float(min(max(gap, 2), 9))

    def _margins(self, own: _Profile, other_mean: Array) -> Array:
        """How far each of a speaker's seconds lies on its own side of the plane halfway to the other speaker."""
        halfway, axis = (own.rest + other_mean) / 2, own.rest - other_mean
        return np.asarray(((own.sums / own.sizes - halfway) * axis) @ self._weights)

    def _drift(self, profile: _Profile) -> float:
        """The distance between a speaker's earlier and later half, over what chance gives."""
        if (half := len(profile.sizes) // 2) == 0:
            return 1.0
        early, late = float(profile.sizes[:half].sum()), float(profile.sizes[half:].sum())
        step = profile.sums[:half].sum(axis=0) / early - profile.sums[half:].sum(axis=0) / late
        return float(step**2 @ self._weights) / (1 / early + 1 / late) / self.chance

    def _share_at_pauses(self, a: Speaker, b: Speaker) -> float:
        """Of the changes from one of them to the other. A voice that is split changes in mid-sentence."""
        befores = np.concatenate(
            [np.intersect1d(first.blocks, second.blocks - 1, True) for first, second in ((a, b), (b, a))]
        )
        at_pauses = self._blocks.positions[befores + 1] - self._blocks.positions[befores] > 1
        return (int(at_pauses.sum()) + 0.3) / (len(befores) + 1)
