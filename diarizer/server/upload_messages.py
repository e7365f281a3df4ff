"""What the server and an upload's process tell each other. Each message is a pickle, after its length."""

import pickle
import struct
from typing import NamedTuple

from diarizer.settings import Settings

LENGTH = struct.Struct("<Q")


class Order(NamedTuple):
    file: str
    settings: Settings  # They must not transcribe, or this process would load a model of its own.
    format: str
    wants_words: bool
    name: str  # Of the recording, in the result.


class Progress(NamedTuple):
    stage: str
    share: float | None  # Of that stage, if it is known.


def packed(message: object) -> bytes:
    content = pickle.dumps(message)
    return LENGTH.pack(len(content)) + content
