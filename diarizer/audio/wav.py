"""Writing sound without loss, as WAV or FLAC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import av
import numpy as np

from diarizer.audio.recording import RATE
from diarizer.audio.samples import as_frame
from gmmspec import Array

_MOST_FLAC_CHANNELS = 8


@contextmanager
def wav_writer(
    file: IO[bytes], rate: int = RATE, channels: int = 1, bits: int = 16, as_flac: bool = False
) -> Iterator[Callable[[Array], None]]:
    """A function that adds samples, of 16 or 24 bits, to a file. A WAV file becomes RF64 beyond 4 GB."""
    if as_flac and channels > _MOST_FLAC_CHANNELS:
        raise ValueError(f"FLAC holds at most {_MOST_FLAC_CHANNELS} channels, not {channels}; write WAV")
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    format, options = ("flac", {}) if as_flac else ("wav", {"rf64": "auto"})
    with av.open(file, "w", format=format, container_options=options) as container:
        stream: Any = container.add_stream("flac" if as_flac else f"pcm_s{bits}le", rate, layout=layout)
        stream.codec_context.format = "s16" if bits == 16 else "s32"
        container.start_encoding()  # Without any samples, a file must still have its header.

        def write(sound: Array) -> None:
            if len(sound):
                container.mux(stream.encode(as_frame(np.ascontiguousarray(sound), rate, layout)))

        yield write
        container.mux(stream.encode(None))
