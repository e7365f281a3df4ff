"""The subcommands for live streams."""

import json
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from diarizer.audio import RATE, read_audio
from diarizer.batch import STANDARD_STREAM, Destination, one_job
from diarizer.commands import PriorFile, note, print_text, summarise
from diarizer.output.formats import Format
from diarizer.output.pictures import clock
from diarizer.result import Diarization
from diarizer.turns import Turn
from gmmspec.toolkit import BackendName

Token = Annotated[str | None, Parameter(env_var="DIARIZE_TOKEN", help="The secret that clients must give.")]
Positive = Parameter(validator=validators.Number(gt=0, lt=10**9))
_PORT = 8765


def _require_extra() -> None:
    if not find_spec("aiohttp"):
        raise ValueError("this command needs aiohttp; install gmmspec with its serve extra")


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = _PORT,
    token: Token = None,
    voices: Path | None = None,
    prior: PriorFile = None,
    max_streams: Annotated[int, Positive] = 200,
    max_batch: Annotated[int, Positive] = 32,
    max_uploads: Annotated[int, Positive] = 4,
    max_upload_mb: Annotated[float, Positive] = 2048,
    idle_seconds: Annotated[float, Positive] = 60,
    backend: BackendName = "auto",
) -> None:
    """Serve live streams, uploads, and a page that listens to the microphone.

    Parameters
    ----------
    host
        The address to listen on. Any but loopback needs a token.
    port
        With 0, any that is free.
    voices
        A folder from `diarize enroll`, to put names on the known speakers.
    max_streams
        At one time.
    max_batch
        The most streams to score in one kernel call.
    max_uploads
        At one time.
    max_upload_mb
        The size of one.
    idle_seconds
        How long a client may send nothing, or read nothing.
    backend
        Where the mixtures run.
    """
    _require_extra()
    import asyncio

    from diarizer.live import server
    from diarizer.live.access import is_loopback
    from diarizer.live.service import Limits, ModelOptions

    if not (token or is_loopback(host)):
        raise ValueError(
            f"others can reach {host or 'every address'}, so it needs a token: set DIARIZE_TOKEN or give --token"
        )
    options = ModelOptions(prior and prior.absolute(), voices and voices.absolute(), backend)
    limits = Limits(max_streams, max_batch, max_uploads, max_upload_mb, idle_seconds)
    asyncio.run(server.serve(host, port, token, options, limits, note))


def _sound(path: Path | None, is_raw: bool) -> Iterator[bytes]:
    # Unbuffered, so that a pipe's sound is passed on as it comes.
    with open(path or sys.stdin.fileno(), "rb", buffering=0) as file:  # noqa: PTH123
        if is_raw:
            yield from iter(lambda: file.read(2**16), b"")
        else:
            yield from (
                chunk.astype("<f4").tobytes() for chunk in read_audio(file, promptly=not file.seekable())
            )


def stream(
    file: str,
    /,
    *,
    url: str = f"ws://127.0.0.1:{_PORT}",
    token: Token = None,
    rate: Annotated[int | None, Positive] = None,
    channels: Annotated[int | None, Positive] = None,
    realtime: bool = False,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Annotated[Format | None, Parameter(alias="-f")] = None,
) -> None:
    """Send a recording or a pipe to `diarize serve`. A terminal shows who speaks, and a pipe gets the events as JSON lines.

    Parameters
    ----------
    file
        A sound or video file, or - for standard input. Ctrl-C ends it, with a final answer.
    url
        The server.
    rate
        The input is bare 16-bit little-endian samples, at this many hertz.
    channels
        Of such samples; by default 1.
    realtime
        Send no faster than the sound plays.
    output
        A file for the final answer, whose suffix gives the format.
    format
        That of the final answer. Without -o, it is printed in place of the events.
    """
    _require_extra()
    import asyncio

    from diarizer.live import client

    job, latest = one_job(file), None
    if channels and not rate:
        raise ValueError("--channels describes bare samples, and needs --rate")
    if job.path is None and sys.stdin.isatty():
        raise ValueError("standard input is a terminal; pipe sound into it")
    destination = Destination(output, format, "rttm", False, {job.path} if job.path else set())
    shows_events = output not in (None, STANDARD_STREAM) or not (output or format)
    sound = {"rate": rate, "channels": channels or 1} if rate else {"rate": RATE, "encoding": "f32le"}
    address, chunks = client.socket_url(url, sound), _sound(job.path, bool(rate))
    # What cannot be read is refused before there is a stream. PyAV would swallow a KeyboardInterrupt meanwhile.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    chunks = chain([next(chunks, b"")], chunks)

    def on_event(event: dict[str, Any]) -> None:
        nonlocal latest
        if shows_events and not sys.stdout.isatty():
            print_text(json.dumps(event) + "\n")
        elif (
            shows_events
            and event["type"] == "turn"
            and latest != (latest := event["name"] or event["speaker"])
        ):
            print_text(f"{clock(event['start'])}  {latest}\n")
        if event["type"] == "final":
            result = Diarization(tuple(Turn(**turn) for turn in event["turns"]), job.name, event["duration"])
            if job.path and job.path.is_file() and not rate:
                result = replace(result, sound=(job.path,))
            if output or format:
                destination.add(result)
                destination.finish()
            if result and shows_events and sys.stdout.isatty():
                summarise(result, on_stderr=False)

    bytes_per_second = 2 * rate * (channels or 1) if rate else 4 * RATE
    asyncio.run(
        client.converse(
            address, token, client.paced(chunks, bytes_per_second) if realtime else chunks, on_event
        )
    )
