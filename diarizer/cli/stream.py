"""`diarize stream`: a client of `diarize serve`."""

import json
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from diarizer.audio import RATE, read_audio
from diarizer.cli.common import DEFAULT_PORT, Positive, Token, require_aiohttp, summarise
from diarizer.corpus.destination import Destination
from diarizer.corpus.jobs import STANDARD_STREAM, one_job, refuse_terminal
from diarizer.output.console import note, print_text
from diarizer.output.diarization import Diarization
from diarizer.output.document import from_document
from diarizer.output.formats import Format
from diarizer.output.pictures import clock
from diarizer.text import printable


def _sound(path: Path | None, is_raw: bool) -> Iterator[bytes]:
    # Unbuffered, so that a pipe's sound is passed on as it comes.
    with open(path or sys.stdin.fileno(), "rb", buffering=0) as file:  # noqa: PTH123
        if is_raw:
            yield from iter(lambda: file.read(2**16), b"")
        else:
            yield from (
                chunk.astype("<f4").tobytes() for chunk in read_audio(file, promptly=not file.seekable())
            )


class _Terminal:
    """A line at each change of speaker, and one with the words of each finished turn."""

    def __init__(self) -> None:
        self._speaking: str | None = None

    def show(self, event: dict[str, Any]) -> None:
        if event["type"] not in ("turn", "words", "skipped"):
            return
        speaker = event["name"] or event["speaker"]
        if event["type"] == "turn" and speaker != self._speaking:
            self._speaking, line = speaker, speaker
        elif event["type"] == "words" and event["text"]:
            line = f"{speaker}: {event['text']}"
        elif event["type"] == "skipped":
            line = f"{speaker}: (no words until {clock(event['end'])}: {event['reason']})"
        else:
            return
        print_text(f"{clock(event['start'])}  {printable(line)}\n")


def _final_answer(event: dict[str, Any], name: str, sound: Path | None) -> Diarization:
    result = replace(Diarization(**vars(from_document(event))), name=name, sound=(sound,) if sound else None)
    return result if result.transcript is None else result.with_utterances(result.transcript)


def stream(
    file: str,
    /,
    *,
    url: str = f"ws://127.0.0.1:{DEFAULT_PORT}",
    token: Token = None,
    rate: Annotated[int | None, Positive] = None,
    channels: Annotated[int | None, Positive] = None,
    realtime: bool = False,
    transcribe: Annotated[bool | None, Parameter(negative="--no-transcribe")] = None,
    language: str | None = None,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Annotated[Format | None, Parameter(alias="-f")] = None,
) -> None:
    """Send a recording or a pipe to `diarize serve`. A terminal shows who speaks and any words, and a pipe gets the events as JSON lines.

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
    transcribe
        Insist on words, or do without. By default they come if the server has them.
    language
        Its code, such as en. By default the server decides.
    output
        A file for the final answer, whose suffix gives the format.
    format
        That of the final answer. Without -o, it is printed in place of the events.
    """
    require_aiohttp()
    import asyncio

    from diarizer.server import client

    job, terminal, skipped_seconds = one_job(file), _Terminal(), 0.0
    if channels and not rate:
        raise ValueError("--channels describes bare samples, and needs --rate")
    refuse_terminal(job)
    default_format = "text" if transcribe or (language and transcribe is None) else "rttm"
    destination = Destination(output, format, default_format, False, {job.path} if job.path else set())
    shows_events = output not in (None, STANDARD_STREAM) or not (output or format)
    sound = {"rate": rate, "channels": channels or 1} if rate else {"rate": RATE, "encoding": "f32le"}
    # Only what the user has asked for is named, because an older server refuses these parameters.
    wishes = {"transcribe": transcribe, "language": language}
    words = {name: str(wish).lower() for name, wish in wishes.items() if wish is not None}
    address, chunks = client.socket_url(url, {**sound, **words}), _sound(job.path, bool(rate))
    # What cannot be read is refused before there is a stream. PyAV would swallow a KeyboardInterrupt meanwhile.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    chunks = chain([next(chunks, b"")], chunks)

    def on_event(event: dict[str, Any]) -> None:
        nonlocal skipped_seconds
        if shows_events and not sys.stdout.isatty():
            print_text(json.dumps(event) + "\n")
        elif shows_events:
            terminal.show(event)
        if event["type"] == "skipped":
            skipped_seconds += event["end"] - event["start"]
        if event["type"] == "final":
            can_be_read_again = job.path and job.path.is_file() and not rate
            result = _final_answer(event, job.name, job.path if can_be_read_again else None)
            if skipped_seconds:
                note(f"the server skipped the words of {skipped_seconds:.1f} s of speech")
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
