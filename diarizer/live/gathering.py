"""Gathering a stream's pieces of turns into finished turns, each with its sound."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE
from diarizer.live.session import LiveTurn
from diarizer.transcription.speech import MARGIN
from diarizer.transcription.tape import Clip, Tape, Window
from gmmspec import Array


class FinishedTurn(NamedTuple):
    start: float
    end: float
    speaker: str
    name: str | None
    window: Window  # With the margins.


class Gatherer:
    """It holds the sound that has no labels yet, and at most one window of the turn that is going on.

    `pause` is the seconds of silence after which no piece goes on with the same turn.
    """

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._recent = Clip(0, np.zeros(0, np.float32))
        self._open: LiveTurn | None = None  # From its first piece's start to its latest piece's end.
        self._tape = Tape("")

    @property
    def recent_seconds(self) -> float:
        return len(self._recent.sound) / RATE

    def add_sound(self, sound: Array) -> None:
        self._recent = Clip(self._recent.first, np.concatenate([self._recent.sound, sound]))

    def add_pieces(self, pieces: Iterable[LiveTurn], reported: float) -> list[FinishedTurn]:
        """The pieces of one step, after which all speech before the time `reported` has its label."""
        finished = []
        for piece in pieces:
            if self._open and (piece.speaker != self._open.speaker or piece.start > self._open.end):
                finished += self.finish(next_speech=piece.start)
            if self._open:
                self._open = piece._replace(start=self._open.start)
            else:
                self._open, self._tape = piece, Tape(piece.speaker)
                self._take_until(piece.start - MARGIN)
            finished += self._turns_in(self._tape.add(self._take_until(piece.end)))
        if self._open and reported - self._open.end >= self._pause:
            finished += self.finish(next_speech=reported)
        if not self._open:
            self._take_until(reported - MARGIN)  # Nobody speaks in it.
        return finished

    def finish(self, next_speech: float = np.inf) -> list[FinishedTurn]:
        """End the open turn. As offline, its margin reaches at most half way to the next speech."""
        if not self._open:
            return []
        margin = self._take_until(min(self._open.end + MARGIN, (self._open.end + next_speech) / 2))
        windows = list(self._tape.add(margin))
        if rest := self._tape.rest():
            windows.append(rest)
        finished = self._turns_in(windows)
        self._open = None
        return finished

    def _take_until(self, time: float) -> Clip:
        """Sound is taken only once, so no word is heard twice."""
        first, sound = self._recent
        length = min(max(round(time * RATE) - first, 0), len(sound))
        self._recent = Clip(first + length, sound[length:])
        return Clip(first, sound[:length].copy())  # A view would keep all the recent sound alive.

    def _turns_in(self, windows: Iterable[Window]) -> list[FinishedTurn]:
        assert self._open
        turns = []
        for window in windows:
            start = max(self._open.start, round(window.clips[0].first / RATE, 3))
            end = min(self._open.end, round(window.clips[-1].end / RATE, 3))
            if start < end:  # A cut can leave nothing but the margin.
                turns.append(FinishedTurn(start, end, self._open.speaker, self._open.name, window))
        return turns
