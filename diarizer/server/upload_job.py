"""The process that diarizes one upload.

It reads an `Order`, and writes its `Progress` now and then. For words, it writes each `Window` of speech and reads what
is said in it. Its last message is the reply's text, or a ValueError.
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

from diarizer.audio import RATE
from diarizer.output.diarization import Diarization
from diarizer.pipeline import Pipeline
from diarizer.result import Utterance
from diarizer.server.upload_messages import LENGTH, Order, Progress, packed
from diarizer.transcription.speech import read_again, windows_of
from diarizer.transcription.tape import Window
from diarizer.transcription.transcriber import in_order
from gmmspec.console import EXPECTED_ERRORS, explain

_SECONDS_BETWEEN_REPORTS = 0.25


class _Reporter:
    """It passes on each new stage, and within one only some of the many calls."""

    def __init__(self, send: Callable[[Progress], None]) -> None:
        self._send, self._stage, self._sent_at = send, "", -inf

    def __call__(self, stage: str, seconds: float, total: float | None = None) -> None:
        if stage != self._stage or time.monotonic() - self._sent_at > _SECONDS_BETWEEN_REPORTS:
            self._stage, self._sent_at = stage, time.monotonic()
            # A stage that takes the whole recording at once reports its end when it begins.
            self._send(Progress(stage, round(seconds / total, 3) if total and seconds < total else None))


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
        report("transcribing", window.clips[0].first / RATE, result.duration)
        send(window)
        return list(receive())

    order: Order = receive()
    report = _Reporter(send)
    try:
        result = Pipeline(order.settings).run(order.file, progress=report, name=order.name)
        result = _with_words(result, hear) if order.wants_words else result
        report("writing the result", 0)
        # A report takes the sound in. Any other format could only link to a file that is about to go.
        send((result if order.format == "html" else replace(result, sound=None)).to_text(order.format))
    except EXPECTED_ERRORS as error:
        send(ValueError(explain(error)))


if __name__ == "__main__":
    main()
