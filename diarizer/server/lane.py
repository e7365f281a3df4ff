"""The speech of one stream or upload that waits for its words."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from diarizer.audio import RATE
from diarizer.result import Utterance
from diarizer.transcription.tape import Window

Reason = Literal["overload", "failure", "shutdown"]


class Answer(NamedTuple):
    said: Sequence[Utterance] = ()
    skipped: Reason | None = None  # Why the speech was not heard.


class Request(NamedTuple):
    window: Window
    answer: asyncio.Future[Answer]


def _together(requests: Sequence[Request]) -> Window:
    return Window(tuple(clip for request in requests for clip in request.window.clips))


def _distance(said: Utterance, window: Window) -> float:
    """In samples. It is negative if the words lie inside."""
    middle = (said.start + said.end) / 2 * RATE
    return max(window.clips[0].first - middle, middle - window.clips[-1].end)


class Lane:
    """It holds at most `most_seconds` of speech, or one request if that is longer.

    Live sound cannot be held back, so a live lane skips its oldest speech. Any other must await `room`.
    """

    def __init__(self, most_seconds: float, on_request: Callable[[], None], totals: Counter[str]) -> None:
        self._most_seconds, self._on_request, self._totals = most_seconds, on_request, totals
        self.is_live, self._is_closing = False, False
        self.waiting: deque[Request] = deque()
        self._taken: list[Request] = []
        self._has_shrunk = asyncio.Event()
        self._given_up: Reason | None = None

    @property
    def seconds(self) -> float:
        return sum(request.window.seconds for request in self.waiting)

    @property
    def _overflows(self) -> bool:
        return len(self.waiting) > 1 and self.seconds > self._most_seconds

    @property
    def _can_hold(self) -> bool:
        return not (self.is_live or self._is_closing)

    def add(self, window: Window) -> asyncio.Future[Answer]:
        request = Request(window, asyncio.get_running_loop().create_future())
        if self._given_up:
            self._skip(request, self._given_up)
            return request.answer
        self.waiting.append(request)
        while self._overflows and not self._can_hold:
            self._skip(self.waiting.popleft(), "shutdown" if self._is_closing else "overload")
        self._on_request()
        return request.answer

    async def room(self) -> None:
        while self._overflows and self._can_hold:
            self._has_shrunk.clear()
            await self._has_shrunk.wait()

    def stop_holding(self) -> None:
        """For a shutdown, when a stream must get to its end."""
        self._is_closing = True
        self._has_shrunk.set()

    def take(self) -> Window:
        """The oldest speech, with as much later speech as fits. That costs the recognizer little."""
        self._taken = [self.waiting.popleft()]
        while self.waiting and _together([*self._taken, self.waiting[0]]).fits:
            self._taken.append(self.waiting.popleft())
        self._has_shrunk.set()
        return _together(self._taken)

    def deliver(self, utterances: Sequence[Utterance]) -> None:
        """Give each request that was taken its own part of what was said."""
        taken, self._taken = self._taken, []
        if not taken:  # The lane has given up meanwhile.
            return
        parts: list[list[Utterance]] = [[] for _ in taken]
        for said in utterances:
            distances = [_distance(said, request.window) for request in taken]
            parts[distances.index(min(distances))].append(said)
        for request, part in zip(taken, parts, strict=True):
            if not request.answer.cancelled():
                request.answer.set_result(Answer(part))

    def skip_taken(self, reason: Reason) -> None:
        taken, self._taken = self._taken, []
        for request in taken:
            self._skip(request, reason)

    def give_up(self, reason: Reason) -> None:
        """Skip all speech that has no answer yet, and any that is added later."""
        self._given_up = reason
        self.skip_taken(reason)
        while self.waiting:
            self._skip(self.waiting.popleft(), reason)
        self._has_shrunk.set()

    def _skip(self, request: Request, reason: Reason) -> None:
        self._totals["skipped_samples"] += round(request.window.seconds * RATE)
        if not request.answer.cancelled():
            request.answer.set_result(Answer(skipped=reason))
