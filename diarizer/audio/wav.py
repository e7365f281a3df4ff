"""Writing sound without loss, as WAV or FLAC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import av
import numpy as np

from diarizer.audio.headers import can_seek
from diarizer.audio.recording import RATE
from diarizer.audio.samples import as_frame
from gmmspec import Array

_MOST_FLAC_CHANNELS = 8


class _Sink:
    """It keeps a file's errors from PyAV, which would print them and raise one of its own in their place."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._errors = file, list[OSError]()
        if can_seek(file):
            self.seek, self.tell = partial(self._attempt, file.seek), file.tell

    def _attempt(self, method: Callable[..., int], *arguments: object) -> int:
        try:
            return method(*arguments)
        except OSError as error:
            self._errors.append(error)
            return 0

    def write(self, content: bytes) -> int:
        self._attempt(self._file.write, content)
        return len(content)

    def raise_any_error(self) -> None:
        if self._errors:
            raise self._errors[0]


@contextmanager
def wav_writer(
    file: IO[bytes], rate: int = RATE, channels: int = 1, bits: int = 16, as_flac: bool = False
) -> Iterator[Callable[[Array], None]]:
    """A function that adds samples, of 16 or 24 bits, to a file. A WAV file becomes RF64 beyond 4 GB."""
    if as_flac and channels > _MOST_FLAC_CHANNELS:
        raise ValueError(f"FLAC holds at most {_MOST_FLAC_CHANNELS} channels, not {channels}; write WAV")
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    format, options = ("flac", {}) if as_flac else ("wav", {"rf64": "auto"})
    sink: Any = _Sink(file)
    with av.open(sink, "w", format=format, container_options=options) as container:
        stream: Any = container.add_stream("flac" if as_flac else f"pcm_s{bits}le", rate, layout=layout)
        stream.codec_context.format = "s16" if bits == 16 else "s32"
        container.start_encoding()  # Without any samples, a file must still have its header.

        def write(sound: Array) -> None:
            if len(sound):
                container.mux(stream.encode(as_frame(np.ascontiguousarray(sound), rate, layout)))
            sink.raise_any_error()

        yield write
        container.mux(stream.encode(None))
    sink.raise_any_error()
