"""Decoding a file's sound tracks with FFmpeg."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import av
from av.stream import Disposition

from diarizer.audio.headers import announced_seconds, can_seek, sphere_coding, unlisted_sound
from diarizer.audio.parts import Track
from diarizer.audio.pipes import peeked
from diarizer.audio.recording import MOST_CHANNELS, refuse_if_too_long

_OPTIONS = {
    # FFmpeg is given an open file and may open nothing else, whatever a playlist in it says.
    "protocol_whitelist": "none",
    # By default a WAV file comes in packets so small that Python's overhead dominates.
    "max_size": str(2**15),
}
# No reading ahead to learn about the sound, and small packets.
_QUICK_OPTIONS = {"max_size": "2048", "probesize": "2048", "analyzeduration": "1", "max_probe_packets": "1"}
# For sound that is still being made, whose header cannot know its length.
_PROMPT_OPTIONS = _QUICK_OPTIONS | {"ignore_length": "1"}
_FOR_WAV_ONLY = ("max_size", "ignore_length")  # PyAV warns of options that a format has no use for.
_ALTERNATIVE = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.karaoke
_HEADER_BYTES = 1024
# Up to version 18, PyAV would refuse a file whose tags are not UTF-8. Later ones neither do that nor take this option.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


class _Stream:
    """A file without its name, so that FFmpeg goes by content. One that cannot seek is read as a pipe."""

    def __init__(self, file: IO[bytes]) -> None:
        start, self._file = peeked(file, 12)
        self.is_wav, self.header = start[8:] == b"WAVE", b""
        if can_seek(file):
            self.seek, self.tell = self._seek, file.tell

    def read(self, size: int) -> bytes:
        content = self._file.read(size)
        self.header += content[: _HEADER_BYTES - len(self.header)]
        return content

    def _seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):
            return -1  # A damaged header can point anywhere; FFmpeg copes with a refusal.

    def refusal(self, name: str, cause: str) -> ValueError:
        """With a more exact cause, if the header shows one."""
        if not self.header:
            cause = "is empty"
        elif coding := sphere_coding(self.header):
            cause = (
                f"is a SPHERE file compressed as {coding}, which cannot be decoded; unpack it with sph2pipe"
            )
        return ValueError(f"{name} {cause}")


def _opened(source: _Stream, name: str, options: dict[str, str]) -> Any:
    options = {key: value for key, value in options.items() if source.is_wav or key not in _FOR_WAV_ONLY}
    try:
        # `options` would also go to each stream, and PyAV up to 17.0 then crashes on a stream that begins late.
        return av.open(source, mode="r", container_options=options, buffer_size=2**18, **_ANY_TAGS)
    except (av.FFmpegError, EOFError) as error:
        raise source.refusal(name, "is not a sound file that can be read, or is damaged") from error


def _sound_streams(container: Any, source: _Stream, name: str) -> list[Any]:
    """The one that a player would choose comes first."""
    if not (streams := [stream for stream in container.streams.audio if stream.codec_context]):
        raise source.refusal(name, "has no sound track that can be decoded")
    return sorted(streams, key=lambda stream: not stream.disposition & Disposition.default)


def _track(container: Any, stream: Any, main: Any) -> Track:
    languages = {each.language for each in (stream, main)} - {None, "und"}
    is_alternative = stream is not main and (len(languages) > 1 or bool(stream.disposition & _ALTERNATIVE))
    decoder = stream.codec_context
    is_deep = decoder.codec.lossless and decoder.format is not None and decoder.format.bits > 16
    seconds = container.duration / av.time_base if container.duration else None
    return Track(stream.index, decoder.channels, decoder.rate, 24 if is_deep else 16, seconds, is_alternative)


def tracks_in(file: IO[bytes], name: str) -> list[Track]:
    """The main one comes first, and any alternatives to it last. The file must be able to seek."""
    # A WAV file's header says it all. FFmpeg would still read ahead, for as long as diarizing a minute takes.
    source = _Stream(file)
    with _opened(source, name, _OPTIONS | (_QUICK_OPTIONS if source.is_wav else {})) as container:
        streams = _sound_streams(container, source, name)
        tracks = [_track(container, stream, streams[0]) for stream in streams]
    return sorted(tracks, key=lambda track: track.is_alternative)


def _origin(container: Any) -> float | None:
    """Sound alone starts at its first sample. Beside a picture or other tracks, it may start late."""
    has_picture = any(not each.disposition & Disposition.attached_pic for each in container.streams.video)
    has_company = has_picture or len(container.streams.audio) > 1
    return (container.start_time or 0) / av.time_base if has_company else None


class _Packets:
    """A track's packets, to the file's real end. Afterwards `fault` says what was wrong with them, if anything."""

    def __init__(self, container: Any, stream: Any, file: IO[bytes]) -> None:
        self._container, self._stream, self._file = container, stream, file
        self.fault: str | None = None

    def _listed_and_unlisted(self) -> Iterator[Any]:
        end, size = 0, 0
        for packet in self._container.demux(self._stream):
            if packet.size:
                end, size = (packet.pos or 0) + packet.size, max(size, packet.size)
                yield packet
        if size:
            for content in unlisted_sound(self._container, self._file, end, size):
                self.fault = "is longer than its header says"
                yield av.Packet(content)

    def _decoded(self, packet: Any) -> list[av.AudioFrame]:
        try:
            return list(self._stream.decode(packet))
        except av.FFmpegError:
            self.fault = "is damaged or cut short"
            return []

    def frames(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._listed_and_unlisted():
                yield from self._decoded(packet)
        except av.FFmpegError:
            self.fault = "is damaged or cut short"
        except ValueError as error:
            self.fault = str(error)
        yield from self._decoded(None)  # What the decoder has held back.


def decoded_frames(
    file: IO[bytes], name: str, promptly: bool, track: Track | None, note: Callable[[str], None]
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """The frames of a sound track, by default the main one, each with its time if the file gives one."""
    source = _Stream(file)
    with _opened(source, name, _OPTIONS | (_PROMPT_OPTIONS if promptly else {})) as container:
        stream = container.streams[track.stream] if track else _sound_streams(container, source, name)[0]
        if (channels := stream.codec_context.channels) > MOST_CHANNELS:
            raise ValueError(f"{name} has {channels} channels, and the limit is {MOST_CHANNELS}")
        announced = announced_seconds(container, stream, file)
        refuse_if_too_long(announced, name)
        packets, origin, seconds, end = _Packets(container, stream, file), _origin(container), 0.0, 0.0
        for frame in packets.frames():
            time = frame.time
            origin = time if origin is None else origin
            seconds += (length := frame.samples / frame.sample_rate)
            end = max(seconds, (time or 0) - (origin or 0) + length)
            yield (None if time is None or origin is None else time - origin), frame
        if not seconds:
            raise source.refusal(name, f"holds no sound{' that can be decoded' * bool(packets.fault)}")
        if end < announced - 0.25:
            note(f"{name} is cut short: it holds {end:.1f} of {announced:.1f} s")
        elif packets.fault:
            note(f"{name} {packets.fault}; using the {seconds:.1f} s that it holds")
