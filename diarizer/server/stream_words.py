"""One stream's words: its finished turns go into its lane, and the answers go out as events."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from diarizer.live.gathering import FinishedTurn, Gatherer
from diarizer.live.session import LiveTurn
from diarizer.result import Utterance
from diarizer.server.lane import Answer, Lane
from gmmspec import Array

_SHUTDOWN_SECONDS = 15  # For the words that are still owed.

_Fields = dict[str, object]


class StreamWords:
    """`send` takes an event's type, and its fields as keywords. A task of its own calls it, so labels need not wait."""

    def __init__(self, lane: Lane, pause: float, send: Callable[..., Awaitable[None]]) -> None:
        self._lane, self._gatherer, self._send = lane, Gatherer(pause), send
        self._heard: list[Utterance] = []
        self._owed, self._has_ended = 0, False
        # None wakes the task when the stream ends.
        self._answers: asyncio.Queue[tuple[_Fields, Answer] | None] = asyncio.Queue()
        self._telling = asyncio.create_task(self._tell())

    def add_sound(self, sound: Array) -> None:
        self._gatherer.add_sound(sound)

    def add_pieces(self, pieces: Iterable[LiveTurn], reported: float, is_recording: bool) -> None:
        self._lane.is_live = not is_recording
        for turn in self._gatherer.add_pieces(pieces, reported):
            self._ask(turn)

    async def room(self) -> None:
        """Holds a recording back while too much of its speech waits. A live stream never waits here."""
        await self._lane.room()

    def end(self) -> None:
        for turn in self._gatherer.finish():
            self._ask(turn)
        self._has_ended = True
        self._answers.put_nowait(None)

    async def heard(self) -> list[Utterance]:
        """After `end`: all that was said, once every turn has had its event."""
        await self._telling
        return self._heard

    def hurry(self) -> None:
        self._lane.stop_holding()
        asyncio.get_running_loop().call_later(_SHUTDOWN_SECONDS, self._lane.give_up, "shutdown")

    def close(self) -> None:
        self._telling.cancel()

    def _ask(self, turn: FinishedTurn) -> None:
        fields: _Fields = {"start": turn.start, "end": turn.end, "speaker": turn.speaker, "name": turn.name}
        self._owed += 1
        answer = self._lane.add(turn.window)
        answer.add_done_callback(lambda done: self._answers.put_nowait((fields, done.result())))

    async def _tell(self) -> None:
        while self._owed or not self._has_ended:
            if (item := await self._answers.get()) is None:
                continue
            fields, answer = item
            self._owed -= 1
            if answer.skipped:
                await self._send("skipped", **fields, reason=answer.skipped)
                continue
            self._heard += answer.said
            text = " ".join(said.text for said in answer.said)
            words = [word._asdict() for said in answer.said for word in said.words]
            await self._send("words", **fields, text=text, words=words)
