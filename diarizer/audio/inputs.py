"""From whatever a caller gives as a recording to one that has a name and can be read more than once."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any, NamedTuple

from diarizer.audio.headers import can_seek
from diarizer.audio.parts import Replayable, TrackFiles
from diarizer.audio.pipes import copy_of
from diarizer.audio.recording import MOST_CHANNELS, Recording, name_of, path_of
from gmmspec.files import FilePath

# Also the files of a recording's tracks, or a dict as pyannote takes it.
Given = Recording | Sequence[FilePath] | Mapping[str, Any]


class Input(NamedTuple):
    recording: Recording
    sample_rate: float | None  # Of an array.
    name: str


def _from_dict(given: Mapping[str, Any], sample_rate: float | None) -> tuple[Recording, float | None]:
    if given.get("channel") is not None:
        raise ValueError('the dict has a "channel"; give it as channel=, counted from 1')
    if "waveform" in given:
        return given["waveform"], given.get("sample_rate", sample_rate)
    if "audio" in given:
        return given["audio"], sample_rate
    raise ValueError('a recording as a dict needs "waveform" and "sample_rate", or a path as "audio"')


def _replayable(recording: Any, stack: ExitStack) -> Any:
    """A pipe is copied, and a tensor comes to the CPU."""
    if (path := path_of(recording)) and path.is_fifo():
        recording = stack.enter_context(path.open("rb"))
    if hasattr(recording, "detach") and hasattr(recording, "cpu"):
        return recording.detach().cpu()
    if not hasattr(recording, "read"):
        return recording
    name = getattr(recording, "name", None)
    if can_seek(recording):
        return Replayable(recording, name, recording.tell())
    return Replayable(stack.enter_context(copy_of(recording)), name)


def _is_list_of_files(given: object) -> bool:
    if not isinstance(given, list | tuple) or not given:
        return False
    return all(isinstance(each, str | PathLike) or hasattr(each, "read") for each in given)


@contextmanager
def opened(given: Any, sample_rate: float | None = None, name: str | None = None) -> Iterator[Input]:
    """Any of the kinds of `Given`. What it yields can be read for as long as the block lasts."""
    if isinstance(given, Mapping):
        name = name or given.get("uri")
        given, sample_rate = _from_dict(given, sample_rate)
    with ExitStack() as stack:
        if not _is_list_of_files(given):
            recording = _replayable(given, stack)
        elif len(given) > MOST_CHANNELS:
            raise ValueError(f"a recording can have at most {MOST_CHANNELS} tracks, not {len(given)}")
        else:
            recording = TrackFiles(tuple(_replayable(file, stack) for file in given))
        yield Input(recording, sample_rate, str(name or name_of(recording)))
