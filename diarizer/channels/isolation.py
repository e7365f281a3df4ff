"""Telling from their levels whether channels hold different parties, and where one only hears another.

All tests are on differences of level that add up in both directions, so no channel's gain matters.
"""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.channels.levels import LEAST_SOUND, Levels, largest
from diarizer.features.windows import running_mean
from gmmspec import Array

# In decibels.
# How much louder two parties must be in their own channels than in each other's, added up.
LEAST_SEPARATION = 22
LEAST_SEPARATION_OF_FILES = 14  # Files that are given as tracks are meant to be apart.
LEAST_FORCED_SEPARATION = 3
_LEAST_FURTHER_SEPARATION = 8
_ABOVE_BLEED = 8  # By so much a channel's own sound exceeds what it is expected to pick up from another.
_BLEED_VARIES = 12  # By so much less than usual, a channel picks up some sounds of another.

_GAPS = 0.05  # At least this share of anybody's speech is gaps between words.
_BUSY = 0.1  # A share of the time.

# In steps.
_ECHO, _EARLY = 12, 2  # A sound can turn up in another channel so much later, or earlier.
_AROUND, _LEAST_OWN = 11, 3  # Among so many steps, a party who speaks is heard in at least so many.


class Side(NamedTuple):
    """A channel that holds a party."""

    channel: int  # Counted from 1.
    # The rest have an entry for each step.
    levels: Array  # In decibels.
    is_own: Array  # Whether it has sound that no other side explains.
    is_bleed: Array  # Whether it has nothing but what it picks up from another.
    is_nearest: Array  # Whether it is the side that is nearest to whatever sounds.

    @property
    def is_busy(self) -> bool:
        """Whether it often has sound of its own. If none of that is speech, it is noise or music."""
        return bool(self.is_own.mean() > _BUSY)


def _held(levels: Array) -> Array:
    """For each step, the highest level that could be heard then in another channel."""
    padded = np.pad(levels, ((_ECHO, _EARLY), (0, 0)), mode="edge")
    return np.asarray(sliding_window_view(padded, _ECHO + _EARLY + 1, axis=0).max(axis=2))


class _Comparison(Levels):
    def __init__(self, levels: Array) -> None:
        super().__init__(levels)
        self.held = _held(self.levels)
        self._leads = {(a, b): self._greatest_lead(a, b) for a, b in permutations(self.in_use, 2)}

    def _greatest_lead(self, a: int, b: int) -> float:
        """How far the sound of channel a gets ahead of channel b, for more than a moment."""
        when = self.has_sound[:, a]
        leads = self.levels[when, a] - self.held[when, b]
        return largest(leads, max(LEAST_SOUND, len(leads) // 100))

    def separation(self, a: int, b: int) -> float:
        return self._leads[a, b] + self._leads[b, a]

    def _halfway(self, a: int, b: int) -> float:
        """How much louder a sound from halfway between their parties is in channel a than in channel b."""
        return 0 if a == b else (self._leads[a, b] - self._leads[b, a]) / 2

    def nearest(self, channels: list[int]) -> Array:
        """For each step, the one of these channels that is loudest, once their gains are allowed for."""
        gains = [np.mean([self._halfway(a, b) for b in channels]) for a in channels]
        loudest = running_mean(self.held[:, channels] - gains, _AROUND).argmax(axis=1)
        return np.asarray(np.take(channels, loudest))

    def distinct(self, least: float) -> list[int]:
        """One channel for each group of those that hear much the same. It begins with the two that differ most."""
        pairs = [pair for pair in combinations(self.in_use, 2) if self.separation(*pair) >= least]
        if not pairs:
            return []
        kept = list(max(pairs, key=lambda pair: self.separation(*pair)))
        # Once two are apart, a party that is a little less so must not be lost.
        least = min(least, _LEAST_FURTHER_SEPARATION)
        for channel in self.in_use:
            if channel not in kept and all(self.separation(channel, other) >= least for other in kept):
                kept.append(channel)
        return sorted(kept)

    def leads_all(self, a: int, channels: list[int]) -> Array:
        """For each step, whether the sound comes from the party of channel a, and of none of the others."""
        leads = self.has_sound[:, a].copy()
        for b in set(channels) - {a}:
            leads &= self.held[:, a] - self.held[:, b] > self._halfway(a, b)
        return np.asarray(leads)

    def _bleed(self, a: int, b: int, when: Array) -> float:
        """The level at which channel b hears the party of channel a, who leads at these steps."""
        usual = np.median(self.held[when, b] - self.held[when, a])
        # That is b's own voice if the two mostly talk at once. But real bleed is always there, at some delay,
        # whereas a voice has gaps.
        steps = np.flatnonzero(when)
        always = max(
            np.quantile(self.levels[:, b].take(steps + delay, mode="clip") - self.levels[steps, a], _GAPS)
            for delay in range(-_EARLY, _ECHO + 1)
        )
        return float(min(usual, always + _BLEED_VARIES))

    def own_sound(self, b: int, leading: dict[int, Array]) -> Array:
        """For each step, whether channel b has sound around it that the other parties do not explain."""
        own = self.has_sound[:, b].copy()
        for a in leading.keys() - {b}:
            bleed = self._bleed(a, b, leading[a])
            margin = min(_ABOVE_BLEED, self.separation(a, b) / 2)
            own &= self.levels[:, b] > self.held[:, a] + bleed + margin
        return np.asarray(running_mean(own.astype(np.float32), _AROUND) > (_LEAST_OWN - 0.5) / _AROUND)


def sides_in(levels: Array, least_separation: float) -> list[Side]:
    """The channels that may hold different parties, or none."""
    compared = _Comparison(levels)
    distinct = compared.distinct(least_separation)
    # A channel that never leads holds a mix of the others.
    leading = {channel: compared.leads_all(channel, distinct) for channel in distinct}
    leading = {channel: when for channel, when in leading.items() if when.sum() >= LEAST_SOUND}
    if len(leading) < 2:
        return []
    sides, nearest = [], compared.nearest(list(leading))
    for channel in leading:
        others = [other for other in leading if other != channel]
        is_own = compared.own_sound(channel, leading)
        is_bleed = _held(compared.has_sound[:, others]).any(axis=1) & ~is_own
        sides.append(Side(channel + 1, compared.levels[:, channel], is_own, is_bleed, nearest == channel))
    return sides
