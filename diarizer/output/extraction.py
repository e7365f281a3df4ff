"""Writing each speaker's sound to a file of its own, at the rate of the recording."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from diarizer.audio import read_channels
from diarizer.audio.channels import with_width
from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks, TrackFiles
from diarizer.audio.reader import channel_of, tracks_of
from diarizer.audio.spans import Span, spans_in
from diarizer.audio.wav import wav_writer
from diarizer.channels.again import as_heard_in, mismatches
from diarizer.channels.survey import as_diarized
from diarizer.editing import check_speakers
from diarizer.result import Result, Turn, joined, warn
from gmmspec import Array
from gmmspec.files import atomic_write

_SUFFIXES = (".wav", ".flac")
_SILENCE_AT_ONCE = 2**18  # Samples.


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot tell a format from {path}; end it in {' or '.join(_SUFFIXES)}")


def _alone(turns: list[Turn], others: list[Turn]) -> Iterator[Turn]:
    """The parts of one speaker's turns in which none of the others speaks."""
    busy = iter(joined([Turn(other.start, other.end, "") for other in others], pause=0))
    other = next(busy, None)
    for turn in turns:
        start = turn.start
        while other is not None and other.start < turn.end:
            if other.start > start:
                yield Turn(start, other.start, turn.speaker)
            start = max(start, other.end)
            if other.end > turn.end:
                break  # It reaches into the next turn too.
            other = next(busy, None)
        if start < turn.end:
            yield Turn(start, turn.end, turn.speaker)


def _turns_of(result: Result, speaker: str, skip_overlap: bool) -> Iterable[Turn]:
    own = joined([turn for turn in result if turn.speaker == speaker], pause=0)
    if not skip_overlap:
        return own
    channel = result.channel_of(speaker)
    others = [turn for turn in result if turn.speaker != speaker]
    return _alone(
        own, [turn for turn in others if channel in (None, result.channel_of(turn.speaker) or channel)]
    )


class _Output:
    """One speaker's file, and how many samples it has."""

    def __init__(self, write: Callable[[Array], None], channels: int) -> None:
        self._write, self._channels, self._length = write, channels, 0

    def add(self, sound: Array) -> None:
        self._write(with_width(sound, self._channels))
        self._length += len(sound)

    def add_silence_until(self, length: int) -> None:
        while self._length < length:
            self.add(np.zeros((min(length - self._length, _SILENCE_AT_ONCE), 1), np.float32))


def write_speakers(
    result: Result, given: Input, paths: Mapping[str, Path], keep_timing: bool, skip_overlap: bool
) -> None:
    """A speaker who is on one channel gets that channel alone, and any other gets all the recording's."""
    check_speakers(result, paths)
    for path in paths.values():
        check_suffix(path)
    result, recording = as_heard_in(result, given), as_diarized(given, result)
    tracks = tracks_of(recording, given.sample_rate)
    tracks = tracks if isinstance(recording, SoundTracks | TrackFiles) else tracks[:1]
    rate, bits = max(track.rate for track in tracks), max(track.bits for track in tracks)
    spans = [
        Span(round(turn.start * rate), round(turn.end * rate), speaker)
        for speaker in paths
        for turn in _turns_of(result, speaker, skip_overlap)
    ]
    length = 0

    def counted(chunks: Iterable[Array]) -> Iterator[Array]:
        nonlocal length
        for chunk in chunks:
            length += len(chunk)
            yield chunk

    with ExitStack() as stack:
        outputs = {}
        for speaker, path in paths.items():
            channels = 1 if result.channel_of(speaker) else sum(track.channels for track in tracks)
            file, as_flac = stack.enter_context(atomic_write(path)), path.suffix.lower() == ".flac"
            outputs[speaker] = _Output(
                stack.enter_context(wav_writer(file, rate, channels, bits, as_flac)), channels
            )
        chunks = counted(read_channels(recording, given.sample_rate, rate=rate))
        for (_, _, speaker), first, sound in spans_in(chunks, spans):
            if keep_timing:
                outputs[speaker].add_silence_until(first)
            channel = result.channel_of(speaker)
            outputs[speaker].add(channel_of(sound, channel, recording)[:, None] if channel else sound)
        for output in outputs.values() if keep_timing else ():
            output.add_silence_until(length)
    for mismatch in mismatches(result, given.name, length / rate):
        warn(mismatch)
