"""What reading a recording leaves for the later stages."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from diarizer.audio import read_audio
from diarizer.features.filterbank import FRAME_RATE
from diarizer.features.spectrogram import Spectrogram
from gmmspec import Array


class SteeredResponses(NamedTuple):
    """How much of each quarter second comes from each direction, or with each time delay between two channels."""

    responses: Array  # (blocks, directions)
    nearness: Array  # (directions, directions). It is high between those that somebody reaches by leaning.


@dataclass(frozen=True)
class Features:
    """One recording, as a segmenter and a speaker model get it. It has a frame for each 10 ms."""

    spectrogram: Spectrogram
    name: str = "recording"
    directions: SteeredResponses | None = None  # Only where several channels differ.
    source: tuple[Any, ...] | None = None  # The arguments of `read_audio` that give the sound again.

    @property
    def frames(self) -> int:
        return len(self.spectrogram)

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.frames / FRAME_RATE

    def sound(self) -> Iterator[Array]:
        """Chunks of mono samples at 16 kHz. They are read again, since hours of them are too much to keep."""
        if self.source is None:
            raise ValueError(f"the sound of {self.name} cannot be read again; give a path or an array")
        return read_audio(*self.source)
