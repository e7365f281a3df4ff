"""Diarizing an uploaded file.

The `diarize` command does the work, at the lowest priority. So it cannot hold up the streams, a decoder's crash
stays its own, and it can be killed when the client leaves.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from diarizer.output.formats import FORMATS
from diarizer.server.service import Service
from diarizer.server.workers import LOWEST_PRIORITY

_CHUNK_BYTES = 2**18
_OPTIONS = ("format", "speakers", "min_speakers", "max_speakers", "channel", "method")
_SERVER_SETTINGS = ("prior", "voices", "backend")  # A client cannot choose these.


class _Refusal(Exception):
    """An HTTP status and a reason."""


async def _reader(request: web.Request) -> Callable[[int], Awaitable[bytes]]:
    """Of the body, or of a form's first file."""
    if request.content_type != "multipart/form-data":
        return request.content.read
    async for part in await request.multipart():
        if isinstance(part, BodyPartReader) and part.filename is not None:
            return part.read_chunk
    raise _Refusal(400, "the form holds no file")


async def _save(service: Service, request: web.Request, path: Path) -> None:
    limits, size, clock = service.limits, 0, asyncio.get_running_loop().time
    too_large = _Refusal(413, f"an upload may have at most {limits.upload_mb:g} MB")
    if (request.content_length or 0) > limits.upload_mb * 2**20:
        raise too_large
    try:
        async with asyncio.timeout(limits.idle_seconds) as patience:
            read = await _reader(request)
            with path.open("wb") as file:
                while chunk := await read(_CHUNK_BYTES):
                    if (size := size + len(chunk)) > limits.upload_mb * 2**20:
                        raise too_large
                    await asyncio.to_thread(file.write, chunk)
                    patience.reschedule(clock() + limits.idle_seconds)
    except TimeoutError:
        raise _Refusal(408, f"nothing arrived for {limits.idle_seconds:g} s") from None
    except (ValueError, KeyError, HttpProcessingError, web.RequestPayloadError) as error:
        raise _Refusal(400, "the request's body is malformed") from error


async def _diarized(path: Path, options: list[str]) -> bytes:
    command = (sys.executable, "-P", "-m", "diarizer", path.name, *options)
    pipe, one_thread = asyncio.subprocess.PIPE, {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        cwd=path.parent,
        env=os.environ | one_thread,
        process_group=0,
    )
    try:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process.pid, LOWEST_PRIORITY)
        result, notes = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    cause = notes.decode(errors="replace").strip().rpartition("\n")[2]
    if process.returncode and not cause.startswith("diarize: "):
        raise _Refusal(500, "the recording could not be diarized")
    if process.returncode:
        raise _Refusal(400, cause.removeprefix("diarize: "))
    return result


def _options(request: web.Request) -> dict[str, str]:
    options = {"format": "json", **request.query}
    options.pop("token", None)
    for name, value in options.items():
        if name not in _OPTIONS or not (value.isascii() and value.isalnum() and len(value) < 20):
            raise _Refusal(
                400, f"cannot use {name[:40]}={value[:40]}; the parameters are {', '.join(_OPTIONS)}"
            )
    if options["format"] not in FORMATS:
        raise _Refusal(400, f"the format must be one of {', '.join(FORMATS)}")
    return options


async def upload(service: Service, request: web.Request) -> web.Response:
    if service.closing_since:
        return service.refusal(503, "the server is shutting down")
    if len(service.uploads) >= (most := service.limits.uploads):
        return service.refusal(503, f"the server has its limit of {most} uploads; try again later")
    task = asyncio.current_task()
    assert task
    service.uploads.add(task)
    try:
        options = _options(request)
        flags = options | {name: getattr(service.pipeline.settings, name) for name in _SERVER_SETTINGS}
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value]
        with tempfile.TemporaryDirectory(prefix="diarize-") as folder:
            await _save(service, request, path := Path(folder, "upload"))
            result = await _diarized(path, words)
    except _Refusal as refusal:
        return service.refusal(*refusal.args)
    finally:
        service.uploads.remove(task)
    service.totals["uploads"] += 1
    return web.Response(body=result, content_type=FORMATS[options["format"]].content_type, charset="utf-8")
