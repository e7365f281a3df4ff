"""Recordings that are more than a path or an array: a file object to read twice, and tracks to read side by side."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from diarizer.audio.channels import with_width
from gmmspec import Array
from gmmspec.files import FilePath


class _Cursor(io.RawIOBase):
    """A place of its own in a file that others read too."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file, self._start, self._place = file, start, start

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._place)
        content = self._file.read(size)
        self._place += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._place)
        self._file.seek(offset + self._start * (whence == io.SEEK_SET), whence)
        self._place = self._file.tell()
        return self._place - self._start


@dataclass(frozen=True)
class Replayable:
    """A file object that can be read again and again from `start`, and by several readers in turn."""

    file: IO[bytes]
    name: object = None
    start: int = 0

    def open(self) -> IO[bytes]:
        return _Cursor(self.file, self.start)  # type: ignore[return-value]


class Track(NamedTuple):
    """One of a file's sound tracks, as its header describes it."""

    stream: int  # Its place among all the file's streams.
    channels: int
    rate: int
    bits: int  # For each sample: 16, or 24 if the file holds more than that.
    seconds: float | None
    is_alternative: bool  # To be played in place of the main track: another language, or a commentary.


@dataclass(frozen=True)
class SoundTracks:
    """Some tracks of one file. Their channels are counted one after another."""

    file: FilePath | Replayable
    tracks: tuple[Track, ...]


@dataclass(frozen=True)
class TrackFiles:
    """Files that begin at the same moment. Each is mixed to one channel."""

    files: tuple[FilePath | Replayable, ...]


def side_by_side(tracks: Sequence[Iterator[Array]], widths: Sequence[int]) -> Iterator[Array]:
    """The chunks of several tracks as one. A track that ends early is silent from then on."""
    pending = [np.zeros((0, width), np.float32) for width in widths]
    while True:
        for index, (track, width) in enumerate(zip(tracks, widths, strict=True)):
            while not len(pending[index]) and (chunk := next(track, None)) is not None:
                pending[index] = with_width(chunk, width)
        if not (length := min((len(rest) for rest in pending if len(rest)), default=0)):
            return
        yield np.hstack(
            [
                rest[:length] if len(rest) else np.zeros((length, rest.shape[1]), np.float32)
                for rest in pending
            ]
        )
        pending = [rest[length:] for rest in pending]
