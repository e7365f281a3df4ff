"""One WebSocket, from its first sound to its final answer. docs/protocol.md describes the messages."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from diarizer.audio.pcm import Converter
from diarizer.audio.recording import MOST_HOURS
from diarizer.live.review import Review
from diarizer.live.session import Session
from diarizer.live.transcript import final_transcript
from diarizer.output.diarization import Diarization
from diarizer.output.document import as_document
from diarizer.pipeline import Pipeline
from diarizer.server.lane import Lane
from diarizer.server.pace import Pace
from diarizer.server.service import Service
from diarizer.server.stream_words import StreamWords
from diarizer.server.word_options import WORD_PARAMETERS, word_options
from gmmspec import Array

MOST_MESSAGE_BYTES = 2**20
_PROTOCOL_VERSION = 1
_MESSAGE_RATE, _EMPTY_RATE = 1000, 100  # For each second of sound, and of the clock.
_RATES = range(8000, 192_001)
_PARAMETERS = ("rate", "channels", "encoding", *WORD_PARAMETERS)
# On shutdown, sound that is on its way is still taken: until a lull, but only for so long.
_LULL_SECONDS, _DRAIN_SECONDS = 0.3, 3


class _Stop(Exception):
    """The stream ends here, though the client has not asked for that."""

    def __init__(self, code: WSCloseCode, reason: str) -> None:
        self.code, self.reason = code, reason


def _converter(query: Mapping[str, str]) -> Converter:
    if unknown := set(query) - {*_PARAMETERS, "token"}:
        raise ValueError(f"unknown parameter {min(unknown)[:40]!r}; there are {', '.join(_PARAMETERS)}")
    rate, channels = query.get("rate", "16000"), query.get("channels", "1")
    if not (rate.isdecimal() and len(rate) < 9 and int(rate) in _RATES):
        raise ValueError(f"rate must be a whole number of hertz from {_RATES[0]} to {_RATES[-1]}")
    return Converter(
        int(rate), int(channels[:9]) if channels.isdecimal() else 0, query.get("encoding", "s16le").lower()
    )


def _is_end(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(message := json.loads(text), dict) and message.get("type") == "end"
    return False


async def _send(socket: web.WebSocketResponse, patience: float, kind: str, **fields: object) -> None:
    async with asyncio.timeout(patience):
        await socket.send_json({"type": kind, **fields})


class _Connection:
    def __init__(
        self, service: Service, pipeline: Pipeline, socket: web.WebSocketResponse, lane: Lane | None
    ) -> None:
        self._service, self._socket, self._clock = service, socket, asyncio.get_running_loop().time
        self._session, self._gathered = Session(pipeline), bytearray()
        self._lead, self._received, self._stepped = 0.0, 0.0, self._clock()  # In seconds.
        self._opened, self._messages, self._empty_messages = self._clock(), 0, 0
        self._waiting: asyncio.Timeout | None = None
        self._review: asyncio.Task[Review | None] | None = None
        # As a method it would tie the words and the session in a cycle, and their memory would be freed late.
        self.send = partial(_send, socket, service.limits.idle_seconds)
        self._pace = Pace(self._clock)
        self._words = StreamWords(lane, self._session.pause, self.send) if lane else None

    def close(self) -> None:
        if self._words:
            self._words.close()

    def hurry(self) -> None:
        if self._words:
            self._words.hurry()
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(self._clock() + _LULL_SECONDS)

    async def _next_content(self) -> WSMessage | None:
        """The next message, unless it is empty or only a sign of life."""
        # Messages that are already here would never let another stream run. A flood of tiny ones is slowed down.
        self._messages += 1
        seconds = self._clock() - self._opened
        await asyncio.sleep(0.001 * (self._messages > _MESSAGE_RATE * (seconds + self._session.seconds + 1)))
        message = await self._socket.receive()
        if message.type not in (WSMsgType.PING, WSMsgType.PONG) and message.data != b"":
            return message
        self._empty_messages += 1
        if self._empty_messages > _EMPTY_RATE * (seconds + self._session.seconds + 1):
            await self.send("error", message="too many pings or empty messages")
            raise ConnectionAbortedError  # Closing politely would mean reading the rest of them.
        if message.type is WSMsgType.PING:
            await self._socket.pong(message.data)
        return None

    async def _answer_pings(self) -> None:
        """So that a client does not give up while its final answer is made."""
        with suppress(ConnectionError, TimeoutError):
            while not self._socket.closed:
                await self._next_content()

    async def _receive(self) -> WSMessage:
        service = self._service
        try:
            async with asyncio.timeout(
                _LULL_SECONDS if service.closing_since else service.limits.idle_seconds
            ) as self._waiting:
                while not service.closing_since or self._clock() < service.closing_since + _DRAIN_SECONDS:
                    if message := await self._next_content():
                        return message
        except TimeoutError:
            if not service.closing_since:
                raise _Stop(
                    WSCloseCode.POLICY_VIOLATION, f"no sound for {service.limits.idle_seconds:g} s"
                ) from None
        finally:
            self._waiting = None
        raise _Stop(WSCloseCode.GOING_AWAY, "the server is shutting down")

    async def _see_to_reviews(self) -> None:
        """A live stream takes a review when one can be had. One that is ahead of the clock can wait for it."""
        session, reviewers = self._session, self._service.reviewers
        # The lead fades unless sound keeps coming at over twice its speed, so a head start is soon forgotten.
        gained = session.seconds - self._received - 2 * (self._clock() - self._stepped)
        self._lead = min(max(self._lead + gained, 0), 20)
        self._received, self._stepped = session.seconds, self._clock()
        is_ahead = self._lead > 4 and not self._service.closing_since
        if not self._review and session.wants_review and (is_ahead or reviewers.have_time):
            self._review = reviewers.review(session.snapshot())
        if self._review and (is_ahead or self._review.done()):
            await asyncio.to_thread(session.adopt, await self._review)
            self._review = None

    def _add(self, sound: Array) -> None:
        self._session.add(sound)
        if self._words:
            self._words.add_sound(sound)

    async def _catch_up(self) -> None:
        session, words = self._session, self._words
        while session.ready:
            pieces = await self._service.scorer.step(session)
            for piece in pieces:
                await self.send("turn", **piece._asdict())
            if words:
                words.add_pieces(pieces, session.reported_seconds, self._pace.is_recording(session.seconds))
            if not session.front_end.ended:
                with self._pace.holding():
                    await self._see_to_reviews()
                    if words:
                        await words.room()

    async def _listen(self, converter: Converter) -> None:
        while (message := await self._receive()).type is WSMsgType.BINARY:
            if len(message.data) > MOST_MESSAGE_BYTES:
                raise _Stop(
                    WSCloseCode.MESSAGE_TOO_BIG, f"a message may have at most {MOST_MESSAGE_BYTES} bytes"
                )
            if self._session.seconds > MOST_HOURS * 3600:
                raise _Stop(WSCloseCode.POLICY_VIOLATION, f"a stream may last at most {MOST_HOURS} hours")
            self._gathered += message.data
            # Small messages are converted together, once they complete a step.
            if len(self._gathered) >= self._session.front_end.seconds_wanted * converter.bytes_per_second:
                for sound in converter.convert(self._gathered):
                    self._add(sound)
                    await self._catch_up()
                self._gathered.clear()
        if message.type is not WSMsgType.TEXT:
            raise ConnectionResetError
        if not _is_end(message.data):
            raise _Stop(
                WSCloseCode.UNSUPPORTED_DATA, 'send sound as binary messages, and {"type": "end"} after it'
            )

    async def _take_last_sound(self, converter: Converter) -> None:
        for sound in converter.convert(self._gathered):
            self._add(sound)
        last_sound = converter.drain()
        self._session.end(last_sound)
        if self._words:
            self._words.add_sound(last_sound)
        await self._catch_up()
        if self._words:
            self._words.end()

    async def _final_answer(self) -> Diarization:
        session = self._session
        found = await self._service.reviewers.review(session.snapshot()) if session.seconds else None
        result = await asyncio.to_thread(session.conclude, found)
        if not self._words:
            return result
        heard = await self._words.heard()
        return replace(result, transcript=await asyncio.to_thread(final_transcript, heard, result.turns))

    async def run(self, converter: Converter) -> WSCloseCode:
        code = WSCloseCode.OK
        await self.send("ready", version=_PROTOCOL_VERSION, transcribe=self._words is not None)
        try:
            await self._listen(converter)
        except _Stop as stop:
            code = stop.code
            await self.send("error", message=stop.reason)
        finally:
            if self._review:
                self._review.cancel()
        await self._take_last_sound(converter)
        await self.send("end", duration=self._session.seconds)
        answering = asyncio.create_task(self._answer_pings())
        try:
            result = await self._final_answer()
        finally:
            answering.cancel()
        await self.send("final", **as_document(result))
        return code


async def _refuse(service: Service, socket: web.WebSocketResponse, code: WSCloseCode, reason: str) -> None:
    """Inside the WebSocket, because a browser does not show a page why a handshake failed."""
    service.totals["refusals"] += 1
    await socket.send_json({"type": "error", "message": reason})
    await socket.close(code=code)


async def _converse(service: Service, socket: web.WebSocketResponse, query: Mapping[str, str]) -> None:
    try:
        converter, words = _converter(query), word_options(query, service.words)
    except ValueError as error:
        return await _refuse(service, socket, WSCloseCode.POLICY_VIOLATION, str(error))
    pipeline = await asyncio.to_thread(service.pipelines.current)
    if service.closing_since:
        return await _refuse(service, socket, WSCloseCode.GOING_AWAY, "the server is shutting down")
    if len(service.streams) >= (most := service.limits.streams):
        return await _refuse(
            service,
            socket,
            WSCloseCode.TRY_AGAIN_LATER,
            f"the server has its limit of {most} streams; try again later",
        )
    task = asyncio.current_task()
    assert task
    with ExitStack() as stack:
        lane = stack.enter_context(words.queue.lane(words.language)) if words else None
        connection = _Connection(service, pipeline, socket, lane)
        stack.callback(connection.close)
        service.streams[task] = connection.hurry
        stack.callback(service.streams.pop, task)
        service.totals["streams"] += 1
        code = await connection.run(converter)
    async with asyncio.timeout(service.limits.idle_seconds):
        await socket.close(code=code)


async def stream(service: Service, request: web.Request) -> web.StreamResponse:
    # A message far over the limit is cut off before it is read, with only a close code to say why.
    socket = web.WebSocketResponse(
        max_msg_size=8 * MOST_MESSAGE_BYTES, compress=False, autoping=False, timeout=_DRAIN_SECONDS
    )
    if not socket.can_prepare(request):
        return service.refusal(400, "this route takes a WebSocket")
    try:
        await socket.prepare(request)
        await _converse(service, socket, request.query)
    except (ConnectionError, TimeoutError):  # The client has gone, or does not read.
        if request.transport:
            request.transport.abort()
    return socket
