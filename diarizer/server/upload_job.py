"""The process that diarizes one upload, and the messages that it trades with the server.

It reads an `Order`. For words, it then writes each `Window` of speech and reads what is said in it. Its last message
is the reply's text, or a ValueError. Each message is a pickle, after its length.
"""

import os
import pickle
import struct
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from diarizer.output.diarization import Diarization
from diarizer.pipeline import Pipeline
from diarizer.result import Utterance
from diarizer.settings import Settings
from diarizer.transcription.speech import read_again, windows_of
from diarizer.transcription.tape import Window
from diarizer.transcription.transcriber import in_order
from gmmspec.console import EXPECTED_ERRORS, explain

LENGTH = struct.Struct("<Q")


class Order(NamedTuple):
    file: str
    settings: Settings  # They must not transcribe, or this process would load a model of its own.
    format: str
    wants_words: bool


def packed(message: object) -> bytes:
    content = pickle.dumps(message)
    return LENGTH.pack(len(content)) + content


def _with_words(result: Diarization, hear: Callable[[Window], list[Utterance]]) -> Diarization:
    if result.sound is None:
        raise ValueError("the upload holds features, but transcribing needs sound")
    windows = windows_of(result, read_again(*result.sound))
    return result.with_utterances(in_order(said for window in windows for said in hear(window)))


def main() -> None:
    to_server = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get into a message.

    def send(message: object) -> None:
        to_server.write(packed(message))
        to_server.flush()

    def receive() -> Any:
        (length,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size))
        return pickle.loads(sys.stdin.buffer.read(length))

    def hear(window: Window) -> list[Utterance]:
        send(window)
        return list(receive())

    order: Order = receive()
    try:
        result = Pipeline(order.settings).run(order.file)
        result = _with_words(result, hear) if order.wants_words else result
        # A report takes the sound in. Any other format could only link to a file that is about to go.
        send((result if order.format == "html" else replace(result, sound=None)).to_text(order.format))
    except EXPECTED_ERRORS as error:
        send(ValueError(explain(error)))


if __name__ == "__main__":
    main()
