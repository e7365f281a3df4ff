"""The level of each channel over time, and when it has sound."""

from collections.abc import Iterable, Iterator

import numpy as np

from diarizer.audio import RATE
from diarizer.audio.channels import with_width
from gmmspec import Array

STEP_RATE = 20  # Levels for each second.
LEAST_SOUND = 8  # In steps. Anything shorter may be a knock on one microphone.

_STEP, _BLURRED = RATE // STEP_RATE, 4  # In samples.
# In decibels.
_RANGE = 80  # Below a channel's peak. Deeper silence counts as this.
_ABOVE_FLOOR, _BELOW_PEAK = 12, 25  # What counts as a channel's sound.
# So many steps of sound that all channels have within so many decibels show ordinary stereo or an array.
_ENOUGH_ALIKE, _ALIKE = 60 * STEP_RATE, 9


def largest(values: Array, count: int) -> float:
    """The value that `count` of them reach, or the least if there are fewer."""
    place = max(len(values) - count, 0)
    return float(np.partition(values, place)[place])


class Levels:
    """The level of each channel in decibels, (steps, channels), and which steps and channels have sound."""

    def __init__(self, levels: Array) -> None:
        self.peaks = np.array([largest(column, LEAST_SOUND) for column in levels.T])
        self.levels = np.maximum(levels, self.peaks - _RANGE)
        least = np.maximum(np.quantile(self.levels, 0.1, axis=0) + _ABOVE_FLOOR, self.peaks - _BELOW_PEAK)
        self.has_sound = self.levels > least
        self.in_use: list[int] = np.flatnonzero(self.has_sound.sum(axis=0) >= LEAST_SOUND).tolist()


def _levels(chunks: Iterable[Array]) -> Iterator[Array]:
    """In decibels, (steps, channels), for each chunk. They are of the slope of the blurred sound, which leaves out hum and hiss."""
    pending = None
    for chunk in chunks:
        if pending is not None:
            chunk = np.concatenate([pending, with_width(chunk, pending.shape[1])])
        whole = len(chunk) // _STEP * _STEP
        steps, pending = chunk[:whole].reshape(-1, _STEP // _BLURRED, _BLURRED, chunk.shape[1]), chunk[whole:]
        slopes = np.diff(np.einsum("stbc->stc", steps), axis=1)
        yield 10 * np.log10(np.einsum("stc,stc->sc", slopes, slopes) + np.float32(1e-20))


def _are_alike(levels: Array) -> bool:
    sound = levels[Levels(levels).has_sound.any(axis=1)]
    return len(sound) >= _ENOUGH_ALIKE and bool(np.quantile(np.ptp(sound, axis=1), 0.9) < _ALIKE)


def measured_levels(chunks: Iterable[Array], may_stop: bool) -> Array | None:
    """The levels of the whole recording. If it `may_stop`, None as soon as its channels prove alike."""
    parts, steps, next_look = [], 0, 2 * _ENOUGH_ALIKE
    for levels in _levels(chunks):
        parts.append(levels)
        steps += len(levels)
        if may_stop and steps >= next_look:
            if _are_alike(np.concatenate(parts)):
                return None
            next_look *= 2
    return np.concatenate(parts) if steps else None
