"""Diarizing an uploaded file.

A process of its own does the work, at the lowest priority. So it cannot hold up the streams, a decoder's crash
stays its own, and it can be killed when the client leaves. Only the words come from the server's shared model.
"""

import asyncio
import json
import os
import pickle
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from diarizer.output.formats import FORMATS
from diarizer.server import system, upload_job
from diarizer.server.arrival import Arrival
from diarizer.server.lane import Lane
from diarizer.server.service import Service
from diarizer.server.upload_messages import LENGTH, Order, Progress, packed
from diarizer.server.word_options import WORD_PARAMETERS, WordOptions, word_options
from diarizer.settings import Settings
from diarizer.text import UNSTORABLE, one_line
from diarizer.transcription.tape import Window
from gmmspec.files import OUT_OF_ROOM, temporary_folder

_CHUNK_BYTES = 2**18
_FILE = "upload"  # Messages call it so, and so do results that have no other name.
_MOST_NAME_CHARACTERS = 255
_NUMBERS, _CHOICES = ("speakers", "min_speakers", "max_speakers", "channel"), ("channels", "method")
_PARAMETERS = ("format", "name", "progress", *_NUMBERS, *_CHOICES, *WORD_PARAMETERS)

_Report = Callable[[Progress], Awaitable[None]]


class _Refusal(Exception):
    """An HTTP status and a reason."""


async def _reader(request: web.Request) -> tuple[Callable[[int], Awaitable[bytes]], str | None]:
    """Of the body, or of a form's first file, with that file's name."""
    if request.content_type != "multipart/form-data":
        return request.content.read, None
    async for part in await request.multipart():
        if isinstance(part, BodyPartReader) and part.filename is not None:
            return part.read_chunk, part.filename
    raise _Refusal(400, "the form holds no file")


async def _save(service: Service, request: web.Request, arrival: Arrival, path: Path) -> str | None:
    """It returns the name that a form gives the file."""
    limits, size = service.limits, 0
    too_large = _Refusal(413, f"an upload may have at most {limits.upload_mb:g} MB")
    if (request.content_length or 0) > limits.upload_mb * 2**20:
        raise too_large
    try:
        async with arrival.awaited():
            read, file_name = await _reader(request)
            with path.open("wb") as file:
                while chunk := await read(_CHUNK_BYTES):
                    if (size := size + len(chunk)) > limits.upload_mb * 2**20:
                        raise too_large
                    arrival.count(len(chunk))
                    await asyncio.to_thread(file.write, chunk)
    except TimeoutError as error:
        raise _Refusal(408, str(error)) from None
    except (ValueError, KeyError, HttpProcessingError, web.RequestPayloadError) as error:
        raise _Refusal(400, "the request's body is malformed") from error
    return file_name


async def _reply_of(
    process: asyncio.subprocess.Process, order: Order, lane: Lane | None, report: _Report
) -> str:
    """Give the job its order, and then the words of each window that it sends."""
    assert process.stdin and process.stdout
    process.stdin.write(packed(order))
    while True:
        try:
            (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
            message = pickle.loads(await process.stdout.readexactly(length))
        except asyncio.IncompleteReadError:
            raise _Refusal(500, "the recording could not be diarized") from None
        if isinstance(message, ValueError):
            raise _Refusal(400, str(message))
        if isinstance(message, str):
            return message
        if isinstance(message, Progress):
            await report(message)
            continue
        assert lane and isinstance(message, Window)
        answer = await lane.add(message)
        if answer.skipped:
            raise _Refusal(500, "the words could not be recognized; transcribe=false gives the turns alone")
        process.stdin.write(packed(answer.said))


async def _diarized(folder: str, order: Order, words: WordOptions | None, report: _Report) -> str:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", upload_job.__name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        **system.APART,
    )
    try:
        system.lower_priority(process.pid)
        with words.queue.lane(words.language) if words else nullcontext() as lane:
            return await _reply_of(process, order, lane, report)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                system.kill(process)
        await process.wait()  # Until then, Windows would not let its folder go.


def _settings(query: Mapping[str, str], servers: Settings) -> Settings:
    """A client cannot choose the prior, the voices or the backend."""
    chosen: dict[str, Any] = {name: query[name] for name in _CHOICES if name in query}
    for name in _NUMBERS:
        if name in query:
            if not query[name].isdecimal():
                raise ValueError(f"{name} must be a whole number, got {query[name]!r}")
            chosen[name] = int(query[name])
    return Settings(
        prior=servers.prior,
        voices=servers.voices,
        threshold=servers.threshold,
        backend=servers.backend,
        **chosen,
    )


def _options(
    service: Service, servers: Settings, query: Mapping[str, str]
) -> tuple[Settings, str, WordOptions | None]:
    """The settings, the format, and how to recognize the words if they are wanted."""
    for name, value in query.items():
        if name not in ("token", "name") and (name not in _PARAMETERS or len(value) >= 20):
            raise _Refusal(
                400, f"cannot use {name[:40]}={value[:40]}; the parameters are {', '.join(_PARAMETERS)}"
            )
    if (format := query.get("format", "json")) not in FORMATS:
        raise _Refusal(400, f"the format must be one of {', '.join(FORMATS)}")
    if query.get("progress", "false") not in ("true", "false"):
        raise _Refusal(400, "progress must be true or false")
    try:
        settings, words = _settings(query, servers), word_options(query, service.words)
    except ValueError as error:
        raise _Refusal(400, str(error)) from None
    if format == "rttm":  # It has no place for words.
        words = None
    return settings, format, words


def _name_of(request: web.Request, file_name: str | None, format: str) -> str:
    """Programs find the recording in a reply by its name, so only a report takes the name of a form's file unasked."""
    unasked = PureWindowsPath(file_name).stem if file_name and format == "html" else ""
    return one_line(request.query.get("name", unasked), UNSTORABLE)[:_MOST_NAME_CHARACTERS] or _FILE


async def _no_report(_: Progress) -> None:
    """For a client that has not asked for progress."""


async def _reply_in_events(
    service: Service, request: web.Request, work: Callable[[_Report], Awaitable[str]]
) -> web.StreamResponse:
    """A line of JSON for each."""
    # nginx would hold the lines back.
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"})
    await response.prepare(request)

    async def send(kind: str, **fields: object) -> None:
        # A client that does not read must not keep its place among the uploads.
        line = json.dumps({"type": kind, **fields}).encode() + b"\n"
        for first in range(0, len(line), _CHUNK_BYTES):
            async with asyncio.timeout(service.limits.idle_seconds):
                await response.write(line[first : first + _CHUNK_BYTES])

    try:
        try:
            await send("result", text=await work(lambda progress: send("progress", **progress._asdict())))
            service.totals["uploads"] += 1
        except _Refusal as refusal:
            service.totals["refusals"] += 1
            await send("error", message=refusal.args[1])
    except (ConnectionError, TimeoutError):
        if request.transport:
            request.transport.abort()
    return response


async def _reply(service: Service, request: web.Request, arrival: Arrival, folder: str) -> web.StreamResponse:
    pipeline = await asyncio.to_thread(service.pipelines.current)
    settings, format, words = _options(service, pipeline.settings, request.query)
    name = _name_of(request, await _save(service, request, arrival, Path(folder, _FILE)), format)
    order = Order(_FILE, settings, format, wants_words=words is not None, name=name)
    work = partial(_diarized, folder, order, words)
    if request.query.get("progress") == "true":
        return await _reply_in_events(service, request, work)
    text = await work(_no_report)
    service.totals["uploads"] += 1
    return web.Response(text=text, content_type=FORMATS[format].content_type, charset="utf-8")


def _find_place(service: Service) -> bool:
    """If all are taken, the upload that lags most gives way."""
    if len(service.uploads) < service.limits.uploads:
        return True
    if not (lagging := [task for task, arrival in service.uploads.items() if arrival.is_lagging]):
        return False
    service.uploads.pop(min(lagging, key=lambda task: service.uploads[task].lags_from)).give_way()
    return True


async def upload(service: Service, request: web.Request) -> web.StreamResponse:
    if service.closing_since:
        return service.refusal(503, "the server is shutting down")
    if not _find_place(service):
        return service.refusal(
            503, f"the server has its limit of {service.limits.uploads} uploads; try again later"
        )
    task = asyncio.current_task()
    assert task
    arrival = service.uploads[task] = Arrival(service.limits.idle_seconds)
    try:
        with temporary_folder() as folder:
            return await _reply(service, request, arrival, folder)
    except _Refusal as refusal:
        return service.refusal(*refusal.args)
    except OSError as error:
        if error.errno not in OUT_OF_ROOM:
            raise
        return service.refusal(507, "the server has no room on its disk for this upload")
    finally:
        service.uploads.pop(task, None)
