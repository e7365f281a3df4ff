"""Decoding a file's main sound track with FFmpeg."""

import warnings
from collections.abc import Iterator
from typing import IO, Any

import av

from diarizer.audio.recording import MOST_CHANNELS, refuse_if_too_long
from diarizer.result import DiarizationWarning

_OPTIONS = {
    # FFmpeg is given an open file and may open nothing else, whatever a playlist in it says.
    "protocol_whitelist": "none",
    # By default a WAV file comes in packets so small that Python's overhead dominates.
    "max_size": str(2**15),
}
# For sound that is still being made: no reading ahead to learn about it, and small packets.
_PROMPT_OPTIONS = {"max_size": "2048", "probesize": "2048", "analyzeduration": "1", "max_probe_packets": "1"}


class _Stream:
    """A file without its name, so that FFmpeg goes by content. One that cannot seek is read as a pipe."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.bytes_read = file, 0
        if hasattr(file, "seekable") and file.seekable():
            self.seek, self.tell = self._seek, file.tell

    def read(self, size: int) -> bytes:
        content = self._file.read(size)
        self.bytes_read += len(content)
        return content

    def _seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:
            return -1  # A damaged header can point anywhere; FFmpeg copes with a refusal.


def _announced_seconds(container: Any, stream: Any, file: IO[bytes]) -> float:
    """How long the header says that the sound is, or 0 if it only guesses."""
    if container.format.name == "wav" and hasattr(file, "seekable") and file.seekable():
        # FFmpeg corrects this by the file's size, which hides a truncation.
        position = file.tell()
        file.seek(0)
        header = file.read(8)
        file.seek(position)
        size = int.from_bytes(header[4:], "little")
        # A recorder that streams writes a huge size, or none.
        if header[:4] != b"RIFF" or size >= 2**31 - 2**20 or not stream.bit_rate:
            return 0.0
        missing = 8 * (size - (container.size or size)) / stream.bit_rate
        return float(missing + (stream.duration or 0) * stream.time_base)
    if container.format.name in ("aac", "ac3", "amr", "wav") or (
        container.format.name == "mp3" and not stream.start_time
    ):
        return 0.0
    return float((stream.duration or 0) * stream.time_base)


def decoded_frames(
    file: IO[bytes], name: str, promptly: bool
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """The frames of the main sound track, each with its time if the file gives one."""
    source, options = _Stream(file), _OPTIONS | (_PROMPT_OPTIONS if promptly else {})
    try:
        container = av.open(source, mode="r", options=options, metadata_errors="ignore", buffer_size=2**18)
    except (av.FFmpegError, EOFError) as error:
        cause = "is not a sound file that can be read, or is damaged" if source.bytes_read else "is empty"
        raise ValueError(f"{name} {cause}") from error
    with container:
        tracks = [track for track in container.streams.audio if track.codec_context]
        if not tracks:
            raise ValueError(f"{name} has no sound track that can be decoded")
        stream = max(tracks, key=lambda track: bool(track.disposition & av.stream.Disposition.default))
        if stream.channels > MOST_CHANNELS:
            raise ValueError(f"{name} has {stream.channels} channels, and the limit is {MOST_CHANNELS}")
        announced = _announced_seconds(container, stream, file)
        refuse_if_too_long(announced, name)
        # Sound alone starts at its first sample. With a picture, it may start late.
        has_picture = any(
            not s.disposition & av.stream.Disposition.attached_pic for s in container.streams.video
        )
        origin = (container.start_time or 0) / av.time_base if has_picture else None
        seconds, end, damaged = 0.0, 0.0, False
        try:
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    damaged = True
                    continue
                for frame in frames:
                    assert isinstance(frame, av.AudioFrame)
                    time = frame.time
                    origin = time if origin is None else origin
                    seconds += (length := frame.samples / frame.sample_rate)
                    end = max(seconds, (time or 0) - (origin or 0) + length)
                    yield (None if time is None or origin is None else time - origin), frame
        except av.FFmpegError:
            damaged = True
        if not seconds:
            raise ValueError(f"{name} holds no sound{' that can be decoded' * damaged}")
        if end < announced - 0.25:
            warnings.warn(
                f"{name} is cut short: it holds {end:.1f} of {announced:.1f} s", DiarizationWarning, 2
            )
        elif damaged:
            warnings.warn(
                f"{name} is damaged or cut short; using the {seconds:.1f} s that it holds",
                DiarizationWarning,
                2,
            )
