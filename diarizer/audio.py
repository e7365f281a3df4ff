"""The one audio reader: any recording to float32 at 16 kHz, on a player's timeline."""

import os
import stat
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from diarizer.turns import DiarizationWarning
from gmmspec.toolkit import Array, FilePath

Recording = FilePath | IO[bytes] | Array

RATE = 16_000
MOST_HOURS, MOST_CHANNELS = 48, 64
_CHUNK = 10 * RATE
_LEAST_GAP = 0.1  # Seconds. Timestamps jitter by less than this.
_SUFFIXES = [
    ".3gp",
    ".aac",
    ".ac3",
    ".aif",
    ".aiff",
    ".amr",
    ".au",
    ".avi",
    ".caf",
    ".flac",
    ".m4a",
    ".m4b",
    ".m4v",
    ".mka",
    ".mkv",
    ".mov",
    ".mp2",
    ".mp3",
    ".mp4",
    ".mpg",
    ".mts",
    ".oga",
    ".ogg",
    ".opus",
    ".rf64",
    ".sph",
    ".ts",
    ".w64",
    ".wav",
    ".webm",
    ".wma",
    ".wmv",
]
_OPTIONS = {
    # FFmpeg is given an open file and may open nothing else, whatever a playlist in it says.
    "protocol_whitelist": "none",
    # By default a WAV file comes in packets so small that Python's overhead dominates.
    "max_size": str(2**15),
}
# For sound that is still being made: no reading ahead to learn about it, and small packets.
_PROMPT_OPTIONS = {"max_size": "2048", "probesize": "2048", "analyzeduration": "1", "max_probe_packets": "1"}


def sound_files(folder: Path) -> list[Path]:
    """Those anywhere under a folder, judging by their names, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    return sorted(
        path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def path_of(recording: Recording) -> Path | None:
    return Path(recording) if isinstance(recording, str | os.PathLike) else None


def label_of(recording: Recording) -> str:
    """What messages call it."""
    name = path_of(recording) or getattr(recording, "name", None)
    return str(name) if isinstance(name, str | Path) else "the input"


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


def refuse_if_too_long(seconds: float, name: str) -> None:
    if seconds > MOST_HOURS * 3600:
        raise ValueError(f"{name} is longer than the limit of {MOST_HOURS} hours; cut it into parts")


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


def _decoded(file: IO[bytes], name: str, promptly: bool) -> Iterator[tuple[float | None, av.AudioFrame]]:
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


def check_rate(rate: float | None) -> int:
    if rate is None or not (1000 <= rate <= 1e6 and rate == int(rate)):
        raise ValueError(f"an array of samples needs its sample_rate, a whole number of hertz; got {rate}")
    return int(rate)


def as_float(samples: Array) -> Array:
    """Integers are scaled to run from -1 to 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    low, high = np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max + 1
    # Wide integers are mostly Python's, holding 16-bit samples.
    scale = 2 / (high - low) if samples.dtype.itemsize < 8 else 2**-15
    return np.asarray((samples.astype(np.float32) - np.float32((low + high) / 2)) * np.float32(scale))


def finite(samples: Array) -> Array:
    if -1e6 < samples.min() <= samples.max() < 1e6:
        return samples
    return np.asarray(np.nan_to_num(samples, posinf=0, neginf=0).clip(-1e10, 1e10))


def as_frame(samples: Array, rate: int, layout: str | None = None) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(
        samples.reshape(1, -1), "flt", layout or f"{samples.shape[1]} channels"
    )
    frame.sample_rate = rate
    return frame


def _array_frames(samples: Array, sample_rate: float | None) -> Iterator[tuple[None, av.AudioFrame]]:
    rate = check_rate(sample_rate)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "iuf" or not samples.size:
        raise ValueError(
            f"samples must be numbers of shape (samples,) or (samples, channels), got {samples.shape}"
        )
    if samples.ndim == 1 or len(samples) < samples.shape[1]:
        samples = np.atleast_2d(samples).T
    if samples.shape[1] > MOST_CHANNELS:
        raise ValueError(f"an array of shape {samples.shape} has more than {MOST_CHANNELS} channels")
    refuse_if_too_long(len(samples) / rate, "the array")
    for first in range(0, len(samples), _CHUNK):
        yield None, as_frame(as_float(samples[first : first + _CHUNK]), rate)


def drained(resampler: av.AudioResampler | None, frame: av.AudioFrame | None) -> Iterator[Array]:
    for done in resampler.resample(frame) if resampler else []:
        yield done.to_ndarray().reshape(done.samples, -1)


def _resampled(
    frames: Iterator[tuple[float | None, av.AudioFrame]], name: str, chunk: int
) -> Iterator[Array]:
    """(samples, channels) at `RATE`. Where the timestamps jump ahead, a player is silent, and so is this."""
    resampler, kind, clock = None, None, 0.0
    for time, frame in frames:
        gap = time - clock if time is not None and _LEAST_GAP < time - clock < inf else 0
        clock += gap + frame.samples / frame.sample_rate
        refuse_if_too_long(clock, name)
        # Files that were joined can change their rate or channels on the way.
        if gap or kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from drained(resampler, None)
            resampler = av.AudioResampler("flt", frame.layout, RATE, frame_size=chunk)
            for left in range(round(gap * RATE), 0, -_CHUNK):
                yield np.zeros((min(left, _CHUNK), frame.layout.nb_channels), np.float32)
        frame.pts = None
        yield from drained(resampler, frame)
    yield from drained(resampler, None)


def mono(samples: Array, signs: Array) -> tuple[Array, Array]:
    """The mean of the channels, with any that opposes the loudest turned over, and the signs used."""
    if len(signs) != samples.shape[1]:
        signs = np.ones(samples.shape[1], np.float32)
    # Not by BLAS, whose threads would go on spinning beside those of the kernels that follow.
    some = np.ascontiguousarray(samples[::7].T, float)
    some -= some.mean(axis=1, keepdims=True)
    loudest = (powers := np.einsum("ct,ct->c", some, some)).argmax()
    correlations = np.einsum("ct,t->c", some, some[loudest]) / np.sqrt(powers * powers[loudest] + 1e-60)
    signs = np.where(np.abs(correlations) > 0.5, np.sign(correlations) * signs[loudest], signs).astype(
        np.float32
    )
    return np.einsum("tc,c->t", samples, signs / len(signs), order="F"), signs


def read_channels(
    recording: Recording, sample_rate: float | None = None, promptly: bool = False
) -> Iterator[Array]:
    """The sound in chunks of (samples, channels). With `promptly` they are short, for a live pipe."""
    path, name = path_of(recording), label_of(recording)
    with ExitStack() as stack:
        frames: Iterator[tuple[float | None, av.AudioFrame]]
        if path is not None:
            if stat.S_ISCHR(path.stat().st_mode):
                raise ValueError(f"{name} is a device, not a recording")
            frames = _decoded(stack.enter_context(path.open("rb")), name, promptly)
        elif hasattr(recording, "read"):
            frames = _decoded(recording, name, promptly)  # type: ignore[arg-type]
        else:
            frames = _array_frames(np.asarray(recording), sample_rate)
        try:
            for samples in _resampled(frames, name, RATE // 10 if promptly else _CHUNK):
                yield finite(samples)
        except av.FFmpegError as error:
            raise ValueError(f"cannot decode {name}: {error.strerror}") from error


def mixed(chunks: Iterable[Array]) -> Iterator[Array]:
    """From (samples, channels) to one channel."""
    signs = np.ones(1, np.float32)
    for samples in chunks:
        mix, signs = mono(samples, signs) if samples.shape[1] > 1 else (samples[:, 0], signs)
        yield mix


def read_audio(
    recording: Recording, channel: int | None = None, sample_rate: float | None = None, promptly: bool = False
) -> Iterator[Array]:
    """The sound in chunks: of one channel, counted from 1, or of all mixed."""
    chunks = read_channels(recording, sample_rate, promptly)
    if channel is None:
        yield from mixed(chunks)
        return
    for samples in chunks:
        if not 1 <= channel <= samples.shape[1]:
            raise ValueError(
                f"{label_of(recording)} has no channel {channel}; its channels are 1 to {samples.shape[1]}"
            )
        yield samples[:, channel - 1]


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
