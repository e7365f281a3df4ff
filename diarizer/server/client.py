"""Sending sound to a server, and taking its events."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from diarizer.server.system import on_signal

Event = dict[str, Any]

_MESSAGE_BYTES = 2**16
_PACED_SECONDS = 0.1
_PATIENCE = 10  # Seconds, for the handshake.


def socket_url(address: str, parameters: dict[str, Any]) -> URL:
    """From what the server printed, or just its host and port."""
    url = URL(address if "://" in address else f"ws://{address}")
    if url.scheme not in ("ws", "wss", "http", "https") or not url.host:
        raise ValueError(f"{address} is not a server's address, such as ws://127.0.0.1:8765")
    return (url if url.name == "stream" else url / "stream").with_query({**url.query, **parameters})


def paced(chunks: Iterator[bytes], bytes_per_second: int) -> Iterator[bytes]:
    """No faster than the sound plays."""
    began, sent, step = time.monotonic(), 0, int(bytes_per_second * _PACED_SECONDS)
    for chunk in chunks:
        for first in range(0, len(chunk), step):
            sent += len(piece := chunk[first : first + step])
            time.sleep(max(0, began + sent / bytes_per_second - time.monotonic()))
            yield piece


def _read_into(
    queue: asyncio.Queue[bytes | Exception | None], chunks: Iterator[bytes], loop: asyncio.AbstractEventLoop
) -> None:
    """In a thread that nobody waits for, because a pipe can block for ever. None marks the end."""

    def put(item: bytes | Exception | None) -> None:
        asyncio.run_coroutine_threadsafe(queue.put(item), loop).result()

    with suppress(RuntimeError, CancelledError):  # The loop has closed.
        try:
            for chunk in chunks:
                for first in range(0, len(chunk), _MESSAGE_BYTES):
                    put(chunk[first : first + _MESSAGE_BYTES])
        except (ValueError, OSError) as error:
            put(error)
        put(None)


async def _send(socket: aiohttp.ClientWebSocketResponse, chunks: Iterator[bytes]) -> Exception | None:
    """Until the sound ends or Ctrl-C. Returns what went wrong in reading it."""
    loop, problem = asyncio.get_running_loop(), None
    queue: asyncio.Queue[bytes | Exception | None] = asyncio.Queue(4)
    threading.Thread(target=_read_into, args=(queue, chunks, loop), daemon=True).start()
    with suppress(ConnectionError):  # The server's own words say more.
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as sending:
                    on_signal(signal.SIGINT, lambda: sending.reschedule(0))
                    while isinstance(item := await queue.get(), bytes):
                        await socket.send_bytes(item)
                    problem = item
        finally:
            on_signal(signal.SIGINT, None)
        await socket.send_json({"type": "end"})
    return problem


async def converse(
    url: URL, token: str | None, chunks: Iterator[bytes], on_event: Callable[[Event], None]
) -> None:
    """Raises ValueError if the stream did not end as the client asked, after any final answer has been passed on."""
    server = url.with_query(None).with_user(None)  # For messages, without any secret.
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.ClientSession() as session:
        try:
            async with asyncio.timeout(_PATIENCE):
                socket = await session.ws_connect(url, headers=headers, max_msg_size=0)
        except aiohttp.WSServerHandshakeError as error:
            cause = "it needs the right --token" if error.status == 401 else f"status {error.status}"
            raise ValueError(f"{server} refused the stream: {cause}") from None
        except (aiohttp.ClientError, TimeoutError):
            raise ValueError(f"cannot reach {server}; is `diarize serve` running there?") from None
        sending, complaint, finished = asyncio.create_task(_send(socket, chunks)), None, False
        try:
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    event = message.json()
                    complaint, finished = event.get("message", complaint), event["type"] == "final"
                    if event["type"] == "error":
                        sending.cancel()
                    on_event(event)
        finally:
            sending.cancel()
        if complaint or not finished:
            raise ValueError(complaint or f"the connection to {server} was lost before the final answer")
        if problem := await sending:
            raise problem
