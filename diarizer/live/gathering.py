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
        self._recent, self._first = np.zeros(0, np.float32), 0  # The sound, and the place where it begins.
        self._open: LiveTurn | None = None  # From its first piece's start to its latest piece's end.
        self._tape = Tape()

    @property
    def recent_seconds(self) -> float:
        return len(self._recent) / RATE

    def add_sound(self, sound: Array) -> None:
        self._recent = np.concatenate([self._recent, sound])

    def add_pieces(self, pieces: Iterable[LiveTurn], reported: float) -> list[FinishedTurn]:
        """The pieces of one step, after which all speech before the time `reported` has its label."""
        finished = []
        for piece in pieces:
            if self._open and (piece.speaker != self._open.speaker or piece.start > self._open.end):
                finished += self.finish(next_speech=piece.start)
            if self._open:
                self._open = piece._replace(start=self._open.start)
            else:
                self._open = piece
                self._take_until(piece.start - MARGIN)
            finished += self._turns_in(self._record_until(piece.end))
        if self._open and reported - self._open.end >= self._pause:
            finished += self.finish(next_speech=reported)
        if not self._open:
            self._take_until(reported - MARGIN)  # Nobody speaks in it.
        return finished

    def finish(self, next_speech: float = np.inf) -> list[FinishedTurn]:
        """End the open turn. As offline, its margin reaches at most half way to the next speech."""
        if not self._open:
            return []
        windows = self._record_until(min(self._open.end + MARGIN, (self._open.end + next_speech) / 2))
        if rest := self._tape.rest():
            windows.append(rest)
        finished = self._turns_in(windows)
        self._open = None
        return finished

    def _take_until(self, time: float) -> Array:
        """Sound is taken only once, so no word is heard twice."""
        length = min(max(round(time * RATE) - self._first, 0), len(self._recent))
        taken, self._recent, self._first = self._recent[:length], self._recent[length:], self._first + length
        return taken.copy()  # A view would keep all the recent sound alive.

    def _record_until(self, time: float) -> list[Window]:
        """Put the open turn's sound on the tape, and return the windows that it fills."""
        assert self._open
        first = self._first
        return self._tape.add(Clip(self._open.speaker, first, self._take_until(time)))

    def _turns_in(self, windows: Iterable[Window]) -> list[FinishedTurn]:
        assert self._open
        turns = []
        for window in windows:
            start = max(self._open.start, round(window.clips[0].first / RATE, 3))
            end = min(self._open.end, round(window.clips[-1].end / RATE, 3))
            if start < end:  # A cut can leave nothing but the margin.
                turns.append(FinishedTurn(start, end, self._open.speaker, self._open.name, window))
        return turns
