"""Speech laid end to end, in windows of the length that a recognizer takes.

Whisper takes as long for one second as for 30, and hears an answer better after its question. So turns share a
window in the order in which they began, and only the pauses between them are cut short.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE
from diarizer.features.windows import running_mean
from diarizer.result import Utterance, Word, utterance_of
from diarizer.transcripts.words import ends_a_sentence
from gmmspec import Array

# In samples.
_LONGEST, _SHORTEST_CUT = 29 * RATE, 20 * RATE
_GAP = RATE // 2
_STEP = RATE // 50
_PAUSE_STEPS = 15


class Clip(NamedTuple):
    """Some of one speaker's sound."""

    speaker: str
    first: int  # The place of its first sample in the recording.
    sound: Array

    @property
    def end(self) -> int:
        return self.first + len(self.sound)


@dataclass(frozen=True)
class Window:
    """What a recognizer hears in one go."""

    clips: tuple[Clip, ...]

    @property
    def seconds(self) -> float:
        """Of speech, without the gaps between the clips."""
        return sum(len(clip.sound) for clip in self.clips) / RATE

    def places(self) -> list[int]:
        """Where each clip begins in the window. A change of speaker without a pause gets no gap, lest it cut a word."""
        places = [0]
        for before, after in pairwise(self.clips):
            places.append(places[-1] + len(before.sound) + _GAP * (before.end != after.first))
        return places

    def length(self) -> int:
        return self.places()[-1] + len(self.clips[-1].sound)

    @property
    def fits(self) -> bool:
        """Whether it is short enough for a recognizer."""
        return self.length() <= _LONGEST

    def sound(self) -> Array:
        sound = np.zeros(self.length(), np.float32)
        for clip, place in zip(self.clips, self.places(), strict=True):
            sound[place : place + len(clip.sound)] = clip.sound
        return sound

    def utterances(self, words: Iterable[Word]) -> list[Utterance]:
        """One for each clip that has words. Those are timed in the window, and include any space before them."""
        starts = [place / RATE for place in self.places()]
        ends = [start + len(clip.sound) / RATE for start, clip in zip(starts, self.clips, strict=True)]

        def clip_of(word: Word) -> int:
            """The one that holds most of it, or else is nearest. Recognizers often stretch a word over a gap."""
            near = range(
                max(bisect_left(ends, word.start) - 1, 0), min(bisect_right(starts, word.end) + 1, len(ends))
            )
            return max(near, key=lambda index: min(word.end, ends[index]) - max(word.start, starts[index]))

        def with_clips() -> Iterator[tuple[int, Word]]:
            """A word that is timed within a gap ends the sentence before it, if that is unfinished."""
            open_clip = None
            for word in words:
                index = clip_of(word)
                if open_clip == index - 1 and ends[index - 1] <= word.start <= word.end <= starts[index]:
                    index -= 1
                open_clip = None if ends_a_sentence(word.text) else index
                yield index, word

        def placed(word: Word, index: int) -> Word:
            shift = self.clips[index].first / RATE - starts[index]
            start, end = (
                round(min(max(time, starts[index]), ends[index]) + shift, 3)
                for time in (word.start, word.end)
            )
            return Word(start, end, word.text)

        utterances = (
            utterance_of([placed(word, index) for _, word in own], self.clips[index].speaker)
            for index, own in groupby(with_clips(), key=lambda pair: pair[0])
        )
        return [said for said in utterances if said.text]


def _last_pause(sound: Array) -> int:
    """The middle of the quietest moment at which a full window may end. Of equal ones, it is the last."""
    steps = sound[_SHORTEST_CUT:_LONGEST].reshape(-1, _STEP)
    loudness = running_mean(steps.var(axis=1), _PAUSE_STEPS)
    return _LONGEST - _STEP * int(loudness[::-1].argmin()) - _STEP // 2


class Tape:
    """It takes speech in the order in which it is to be heard, in clips of any length."""

    def __init__(self) -> None:
        self._clips: list[Clip] = []

    def add(self, clip: Clip) -> list[Window]:
        """Returns the windows that this fills."""
        if self._clips and (self._clips[-1].speaker, self._clips[-1].end) == (clip.speaker, clip.first):
            before = self._clips.pop()
            clip = before._replace(sound=np.concatenate([before.sound, clip.sound]))
        self._clips.append(clip)
        full = []
        while not (whole := Window(tuple(self._clips))).fits:
            full.append(self._cut(whole))
        return full

    def rest(self) -> Window | None:
        """What has not filled a window. The tape is then empty."""
        clips, self._clips = tuple(self._clips), []
        return Window(clips) if clips else None

    def _cut(self, whole: Window) -> Window:
        cut = _last_pause(whole.sound())
        before, self._clips = [], []
        for clip, place in zip(whole.clips, whole.places(), strict=True):
            length = min(max(cut - place, 0), len(clip.sound))
            if length:
                before.append(clip._replace(sound=clip.sound[:length]))
            if length < len(clip.sound):
                self._clips.append(Clip(clip.speaker, clip.first + length, clip.sound[length:]))
        return Window(tuple(before))
