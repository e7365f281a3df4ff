"""Sound that arrives through a pipe, which can be read only once and only in order."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from diarizer.audio.headers import can_seek
from gmmspec.files import blaming

_MOST_IN_MEMORY = 2**26  # Bytes. More of a pipe than this goes to a temporary file.
_BOXES_BEFORE_INDEX = (b"ftyp", b"free", b"skip", b"wide", b"uuid", b"pnot")  # In MP4, M4A and QuickTime.
_MOST_BYTES_BEFORE_INDEX = 2**20


class _Rewound(io.RawIOBase):
    """A pipe, and before it what has been read of it already."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def read(self, size: int = -1) -> bytes:
        return self._start.read(size) or self._rest.read(size)


@contextmanager
def copy_of(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    """All of it, as a file that can seek."""
    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY, prefix="diarize-") as copy:
        with blaming(tempfile.gettempdir()):
            shutil.copyfileobj(pipe, copy)
            copy.seek(0)
        yield copy


def _read_fully(pipe: IO[bytes], size: int) -> bytes:
    """An unbuffered pipe gives only what it holds at the moment."""
    content = b""
    while len(content) < size and (more := pipe.read(size - len(content))):
        content += more
    return content


def peeked(file: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """The next bytes of a file or a pipe, and what to read in its place, which still has them."""
    start = _read_fully(file, size)
    if not can_seek(file):
        return start, _Rewound(start, file)  # type: ignore[return-value]
    file.seek(-len(start), io.SEEK_CUR)
    return start, file


def _look_ahead(pipe: IO[bytes]) -> tuple[bytes, bool]:
    """What had to be read to tell whether the format keeps its index after the sound, and whether it does."""
    start = box = _read_fully(pipe, 8)
    if start.startswith(b"caff"):
        start += _read_fully(pipe, 24)
        return start, not start.endswith(b"lpcm")  # Compressed sound is followed by its packets' sizes.
    while box[4:] in _BOXES_BEFORE_INDEX and 8 <= (
        size := int.from_bytes(box[:4])
    ) < _MOST_BYTES_BEFORE_INDEX - len(start):
        start += _read_fully(pipe, size - 8)
        start += (box := _read_fully(pipe, 8))
    return start, box[4:] in (b"mdat", *_BOXES_BEFORE_INDEX)


@contextmanager
def decodable(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    """The sound as it comes, or a copy if none of it can be decoded before the end has come."""
    start, has_index_last = _look_ahead(pipe)
    whole: IO[bytes] = _Rewound(start, pipe)  # type: ignore[assignment]
    if has_index_last:
        with copy_of(whole) as copy:
            yield copy
    else:
        yield whole
