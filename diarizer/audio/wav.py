"""Writing sound as WAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import av

from diarizer.audio.recording import RATE
from diarizer.audio.samples import as_frame
from gmmspec import Array


@contextmanager
def wav_writer(file: IO[bytes]) -> Iterator[Callable[[Array], None]]:
    """A function that adds samples to a 16-bit mono file, which becomes RF64 beyond 4 GB."""
    with av.open(file, "w", format="wav", options={"rf64": "auto"}) as container:
        stream = container.add_stream("pcm_s16le", RATE, layout="mono")

        def write(sound: Array) -> None:
            if len(sound):
                container.mux(stream.encode(as_frame(sound, RATE, "mono")))

        yield write
        container.mux(stream.encode(None))
