"""One speaker's speech laid end to end, in windows of the length that a recognizer takes.

Whisper works on 30 s at a time, however little it is given. So short turns share a window, with a pause between them.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE
from diarizer.features.windows import running_mean
from diarizer.result import Utterance, Word
from diarizer.transcripts.attribution import utterance_of
from gmmspec import Array

# In samples.
_LONGEST, _SHORTEST_CUT = 29 * RATE, 20 * RATE
_GAP = RATE // 2
_STEP = RATE // 50
_PAUSE_STEPS = 15


class Clip(NamedTuple):
    first: int  # The place of its first sample in the recording.
    sound: Array

    @property
    def end(self) -> int:
        return self.first + len(self.sound)


@dataclass(frozen=True)
class Window:
    """What a recognizer hears in one go."""

    speaker: str
    clips: tuple[Clip, ...]

    @property
    def seconds(self) -> float:
        """Of speech, without the pauses between the clips."""
        return sum(len(clip.sound) for clip in self.clips) / RATE

    def places(self) -> list[int]:
        """Where each clip begins in the window's sound."""
        return [0, *accumulate(len(clip.sound) + _GAP for clip in self.clips[:-1])]

    def sound(self) -> Array:
        gap = np.zeros(_GAP, np.float32)
        return np.concatenate([part for clip in self.clips for part in (gap, clip.sound)][1:])

    def utterances(self, words: Iterable[Word]) -> list[Utterance]:
        """One for each clip that has words. Those are timed in the window's sound, and include any space before them."""
        places = [place / RATE for place in self.places()]
        borders = [place - _GAP / RATE / 2 for place in places[1:]]

        def clip_of(word: Word) -> int:
            # A word after a pause is often timed from the pause's start, so its end says more.
            return bisect_right(borders, max((word.start + word.end) / 2, word.end - 0.2))

        utterances = []
        for index, own in groupby(words, clip_of):
            start, end = self.clips[index].first / RATE, self.clips[index].end / RATE
            placed = []
            for word in own:
                times = np.clip(np.array([word.start, max(word[:2])]) - places[index] + start, start, end)
                placed.append(Word(round(float(times[0]), 3), round(float(times[1]), 3), word.text))
            utterances.append(utterance_of(placed, self.speaker))
        return [said for said in utterances if said.text]


def _last_pause(sound: Array) -> int:
    """The middle of the quietest moment at which a full window may end. Of equal ones, it is the last."""
    steps = sound[_SHORTEST_CUT:_LONGEST].reshape(-1, _STEP)
    loudness = running_mean(steps.var(axis=1), _PAUSE_STEPS)
    return _LONGEST - _STEP * int(loudness[::-1].argmin()) - _STEP // 2


class Tape:
    """It takes one speaker's speech in order, in pieces of any length."""

    def __init__(self, speaker: str) -> None:
        self._speaker, self._clips = speaker, list[Clip]()

    def add(self, clip: Clip) -> Iterator[Window]:
        """Gives the windows that this fills."""
        if self._clips and self._clips[-1].end == clip.first:
            before = self._clips.pop()
            clip = Clip(before.first, np.concatenate([before.sound, clip.sound]))
        self._clips.append(clip)
        while sum(len(each.sound) + _GAP for each in self._clips) - _GAP > _LONGEST:
            yield self._cut()

    def rest(self) -> Window | None:
        """What has not filled a window. The tape is then empty."""
        clips, self._clips = tuple(self._clips), []
        return Window(self._speaker, clips) if clips else None

    def _cut(self) -> Window:
        whole = Window(self._speaker, tuple(self._clips))
        cut = _last_pause(whole.sound())
        before, self._clips = [], []
        for clip, place in zip(whole.clips, whole.places(), strict=True):
            length = min(max(cut - place, 0), len(clip.sound))
            if length:
                before.append(Clip(clip.first, clip.sound[:length]))
            if length < len(clip.sound):
                self._clips.append(Clip(clip.first + length, clip.sound[length:]))
        return Window(self._speaker, tuple(before))
