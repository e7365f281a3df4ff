"""The one audio reader: any recording to float32 at 16 kHz, on a player's timeline."""

import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

import av
import numpy as np

from diarizer.audio.channels import mixed
from diarizer.audio.decode import decoded_frames
from diarizer.audio.recording import RATE, Recording, label_of, path_of
from diarizer.audio.resample import resampled
from diarizer.audio.samples import CHUNK_SAMPLES, array_frames, finite
from gmmspec import Array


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
            frames = decoded_frames(stack.enter_context(path.open("rb")), name, promptly)
        elif hasattr(recording, "read"):
            frames = decoded_frames(recording, name, promptly)  # type: ignore[arg-type]
        else:
            frames = array_frames(np.asarray(recording), sample_rate)
        try:
            for samples in resampled(frames, name, RATE // 10 if promptly else CHUNK_SAMPLES):
                yield finite(samples)
        except av.FFmpegError as error:
            raise ValueError(f"cannot decode {name}: {error.strerror}") from error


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


def with_progress(chunks: Iterable[Array], report: Callable[[float], object]) -> Iterator[Array]:
    """Pass the chunks on, and report with each how many seconds have been read."""
    samples = 0
    for chunk in chunks:
        samples += len(chunk)
        report(samples / RATE)
        yield chunk
