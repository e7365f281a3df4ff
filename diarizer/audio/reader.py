"""The one audio reader: any recording to float32 at 16 kHz, on a player's timeline."""

import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

import av
import numpy as np

from diarizer.audio.channels import mixed
from diarizer.audio.decode import decoded_frames, tracks_in
from diarizer.audio.headers import can_seek
from diarizer.audio.parts import Replayable, SoundTracks, Track, TrackFiles, side_by_side
from diarizer.audio.pipes import decodable
from diarizer.audio.recording import RATE, Recording, label_of, path_of
from diarizer.audio.resample import resampled
from diarizer.audio.samples import CHUNK_SAMPLES, array_frames, check_rate, finite, samples_by_channels
from diarizer.result import warn
from gmmspec import Array


class _Reading(NamedTuple):
    sample_rate: float | None  # Of an array.
    promptly: bool
    rate: int
    note: Callable[[str], None]


def _no_note(_: str) -> None:
    """For a recording whose faults another reading reports."""


def _is_file(recording: Recording) -> bool:
    return path_of(recording) is not None or isinstance(recording, Replayable) or hasattr(recording, "read")


@contextmanager
def _file_of(recording: Recording) -> Iterator[IO[bytes]]:
    if (path := path_of(recording)) is None:
        yield recording.open() if isinstance(recording, Replayable) else recording  # type: ignore[misc]
        return
    if stat.S_ISCHR(path.stat().st_mode):
        raise ValueError(f"{path} is a device, not a recording")
    with path.open("rb") as file:
        yield file


def _one_track(recording: Recording, track: Track | None, how: _Reading) -> Iterator[Array]:
    name = label_of(recording)
    with ExitStack() as stack:
        frames: Iterator[tuple[float | None, av.AudioFrame]]
        if _is_file(recording):
            file = stack.enter_context(_file_of(recording))
            if not can_seek(file):
                file = stack.enter_context(decodable(file))
            frames = decoded_frames(file, name, how.promptly, track, how.note)
        else:
            frames = array_frames(np.asarray(recording), how.sample_rate)
        try:
            for samples in resampled(frames, name, RATE // 10 if how.promptly else CHUNK_SAMPLES, how.rate):
                yield finite(samples)
        except av.FFmpegError as error:
            raise ValueError(f"cannot decode {name}: {error.strerror}") from error


def _silent_if_unreadable(chunks: Iterator[Array], note: Callable[[str], None]) -> Iterator[Array]:
    """One empty track must not spoil a file's others."""
    try:
        first = next(chunks, None)
    except ValueError as error:
        return note(f"one of several sound tracks is left out: {error}")
    if first is not None:
        yield first
        yield from chunks


def _chunks(recording: Recording, how: _Reading) -> Iterator[Array]:
    if isinstance(recording, TrackFiles):
        monos = [mixed(_one_track(file, None, how)) for file in recording.files]
        return side_by_side([(chunk[:, None] for chunk in mono) for mono in monos], [1] * len(monos))
    if not isinstance(recording, SoundTracks):
        return _one_track(recording, None, how)
    tracks = [_one_track(recording.file, track, how) for track in recording.tracks]
    if len(tracks) == 1:
        return tracks[0]
    widths = [track.channels for track in recording.tracks]
    return side_by_side([_silent_if_unreadable(track, how.note) for track in tracks], widths)


def read_channels(
    recording: Recording,
    sample_rate: float | None = None,
    promptly: bool = False,
    *,
    rate: int = RATE,
    quietly: bool = False,
) -> Iterator[Array]:
    """The sound in chunks of (samples, channels).

    Args:
        sample_rate: Of an array of samples.
        promptly: In short chunks, for a live pipe.
        rate: That of the chunks.
        quietly: Without warnings of damage, because another reading gives them.
    """
    yield from _chunks(recording, _Reading(sample_rate, promptly, rate, _no_note if quietly else warn))


def channel_of(samples: Array, channel: int, recording: Recording) -> Array:
    """Counted from 1."""
    if not 1 <= channel <= samples.shape[1]:
        raise ValueError(
            f"{label_of(recording)} has no channel {channel}; its channels are 1 to {samples.shape[1]}"
        )
    return samples[:, channel - 1]


def read_audio(
    recording: Recording,
    channel: int | None = None,
    sample_rate: float | None = None,
    promptly: bool = False,
    *,
    quietly: bool = False,
) -> Iterator[Array]:
    """The sound in chunks: of one channel, counted from 1, or of all mixed."""
    chunks = read_channels(recording, sample_rate, promptly, quietly=quietly)
    yield from (
        mixed(chunks) if channel is None else (channel_of(chunk, channel, recording) for chunk in chunks)
    )


def tracks_of(recording: Recording, sample_rate: float | None = None) -> list[Track]:
    """What the headers say of a recording that can be read again. The main track comes first."""
    if isinstance(recording, SoundTracks):
        return list(recording.tracks)
    if isinstance(recording, TrackFiles):
        return [tracks_of(file)[0]._replace(channels=1) for file in recording.files]
    if _is_file(recording):
        with _file_of(recording) as file:
            return tracks_in(file, label_of(recording))
    rate, samples = check_rate(sample_rate), samples_by_channels(np.asarray(recording))
    return [Track(0, samples.shape[1], rate, 16, len(samples) / rate, is_alternative=False)]


def with_progress(chunks: Iterable[Array], report: Callable[[float], object]) -> Iterator[Array]:
    """Pass the chunks on, and report with each how many seconds have been read."""
    samples = 0
    for chunk in chunks:
        samples += len(chunk)
        report(samples / RATE)
        yield chunk
