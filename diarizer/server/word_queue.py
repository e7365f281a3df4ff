"""One recognizer for all streams and uploads, after Kim and Lane (2016). They take turns, a window at a time."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from diarizer.audio import RATE
from diarizer.result import Utterance
from diarizer.server.lane import Lane
from diarizer.transcription.tape import Window
from gmmspec import Array

_MOST_LIVE_IN_A_ROW = 3  # Windows, while an upload waits.
# In samples.
_ENOUGH_FOR_LANGUAGE, _MOST_FOR_LANGUAGE = 10 * RATE, 30 * RATE


class SharedRecognizer(Protocol):
    async def language_of(self, sound: Array) -> str | None: ...

    async def hear(self, window: Window, language: str | None) -> list[Utterance]: ...


class _Language:
    """That of one lane. Until there is enough speech to be sure, it is guessed anew from all the speech so far."""

    def __init__(self, given: str | None) -> None:
        self._settled, self._speech = given, np.zeros(0, np.float32)

    async def of(self, window: Window, recognizer: SharedRecognizer) -> str | None:
        if self._settled:
            return self._settled
        sounds = [self._speech, *(clip.sound for clip in window.clips)]
        self._speech = np.concatenate(sounds)[-_MOST_FOR_LANGUAGE:]
        guess = await recognizer.language_of(self._speech)
        if len(self._speech) >= _ENOUGH_FOR_LANGUAGE:
            self._settled, self._speech = guess, np.zeros(0, np.float32)
        return guess


class WordQueue:
    """`languages` are those that the recognizer knows, and `language` is the one for a lane that names none."""

    def __init__(
        self,
        recognizer: SharedRecognizer,
        most_seconds: float,
        note: Callable[[str], None],
        languages: Collection[str] = (),
        language: str | None = None,
    ) -> None:
        self._recognizer, self._most_seconds, self._note = recognizer, most_seconds, note
        self.languages, self._language = languages, language
        self._lanes: dict[Lane, _Language] = {}  # The one that was served last comes last.
        self._has_requests = asyncio.Event()
        self._live_in_a_row = 0
        self._totals: Counter[str] = Counter()

    @contextmanager
    def lane(self, language: str | None = None) -> Iterator[Lane]:
        """Whatever still waits in it afterwards is dropped."""
        lane = Lane(self._most_seconds, self._has_requests.set, self._totals)
        self._lanes[lane] = _Language(language or self._language)
        try:
            yield lane
        finally:
            del self._lanes[lane]
            lane.waiting.clear()

    def figures(self) -> dict[str, float]:
        return {
            "waiting_turns": sum(len(lane.waiting) for lane in self._lanes),
            "waiting_speech_seconds": round(sum(lane.seconds for lane in self._lanes), 3),
            "windows_total": self._totals["windows"],
            "failed_windows_total": self._totals["failed_windows"],
            "transcribed_seconds_total": self._totals["transcribed_samples"] / RATE,
            "skipped_seconds_total": self._totals["skipped_samples"] / RATE,
        }

    def _next_lane(self) -> Lane | None:
        live = next((lane for lane in self._lanes if lane.waiting and lane.is_live), None)
        other = next((lane for lane in self._lanes if lane.waiting and not lane.is_live), None)
        if live and not (other and self._live_in_a_row >= _MOST_LIVE_IN_A_ROW):
            self._live_in_a_row += 1
            return live
        self._live_in_a_row = 0
        return other

    async def _serve(self, lane: Lane) -> None:
        language = self._lanes.pop(lane)
        self._lanes[lane] = language  # It goes to the back.
        window = lane.take()
        self._totals["windows"] += 1
        try:
            said = await self._recognizer.hear(window, await language.of(window, self._recognizer))
        except Exception as error:  # Whatever it is, it must cost no more than these words.
            self._note(f"the recognizer failed on {window.seconds:.1f} s of speech: {error!r:.200}")
            self._totals["failed_windows"] += 1
            lane.skip_taken("failure")
        else:
            self._totals["transcribed_samples"] += round(window.seconds * RATE)
            lane.deliver(said)

    async def run(self) -> None:
        while True:
            if lane := self._next_lane():
                await self._serve(lane)
            else:
                self._has_requests.clear()
                await self._has_requests.wait()
