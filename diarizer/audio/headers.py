"""Where a file's header and its content disagree, and what FFmpeg does not tell about that."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any

# These keep their sound in one chunk, whose size a recorder writes from time to time, or only when it stops.
_CHUNKED_FORMATS = ("wav", "w64", "aiff", "caf")
_LEAST_UNLISTED_BYTES = 4096
_CHUNK_NAME = re.compile(rb"\0{0,7}([A-Za-z0-9_][ -~]{3})")  # After any padding.


def can_seek(file: IO[bytes]) -> bool:
    return hasattr(file, "seekable") and file.seekable()


def _peek(file: IO[bytes], place: int, size: int) -> bytes:
    """It leaves the file where FFmpeg believes it to be."""
    position = file.tell()
    file.seek(place)
    content = file.read(size)
    file.seek(position)
    return content


def announced_seconds(container: Any, stream: Any, file: IO[bytes]) -> float:
    """How long the header says that the sound is, or 0 if it only guesses."""
    if container.format.name == "wav" and can_seek(file):
        # FFmpeg corrects this by the file's size, which hides a truncation.
        header = _peek(file, 0, 8)
        size = int.from_bytes(header[4:], "little")
        # A recorder that streams writes a huge size, or none.
        if header[:4] != b"RIFF" or size >= 2**31 - 2**20 or not stream.codec_context.bit_rate:
            return 0.0
        missing = 8 * (size - (container.size or size)) / stream.codec_context.bit_rate
        return float(missing + (stream.duration or 0) * stream.time_base)
    if container.format.name in ("aac", "ac3", "amr", "wav") or (
        container.format.name == "mp3" and not stream.start_time
    ):
        return 0.0
    return float((stream.duration or 0) * stream.time_base)


def _chunk_name(start: bytes, remaining: int) -> bytes | None:
    """That of the chunk or tag that these bytes begin, if they do. Sound hardly ever has both a name and a size that fits."""
    if start.startswith((b"ID3", b"APETAGEX")):
        return start[:3]
    if not (name := _CHUNK_NAME.match(start)):
        return None
    rest = start[name.end() :]
    sizes = (
        int.from_bytes(rest[:4], "little"),  # WAV
        int.from_bytes(rest[:4], "big"),  # AIFF, and the upper half of CAF's
        int.from_bytes(rest[12:20], "little"),  # Wave64
    )
    return name[1] if min(sizes) <= remaining else None


def unlisted_sound(container: Any, file: IO[bytes], place: int, size: int) -> Iterator[bytes]:
    """In pieces of `size`, any sound that follows the `place` at which the header says that it ends.

    It raises ValueError if a second file follows, whose sound may be of another kind.
    """
    if container.format.name not in _CHUNKED_FORMATS or not can_seek(file):
        return
    file.seek(0, io.SEEK_END)
    if (remaining := file.tell() - place) < _LEAST_UNLISTED_BYTES:
        return
    name = _chunk_name(_peek(file, place, 32), remaining)
    if name in (b"RIFF", b"FORM"):
        raise ValueError("has another sound file joined to its end")
    if name is None:
        file.seek(place)
        yield from iter(lambda: file.read(size), b"")


def sphere_coding(start: bytes) -> str | None:
    """How the sound is compressed, if these are the first bytes of a SPHERE file in which it is."""
    coding = (
        re.search(rb"\nsample_coding -s\d+ (\w+,[\w.-]+)", start) if start.startswith(b"NIST_1A") else None
    )
    return coding and coding[1].decode()
