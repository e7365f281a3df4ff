"""What counts as a recording, what it is called, and how large it may be."""

import os
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from diarizer.audio.parts import Replayable, SoundTracks, TrackFiles
from gmmspec import Array
from gmmspec.files import FilePath

Recording = FilePath | IO[bytes] | Array | Replayable | SoundTracks | TrackFiles
RATE = 16_000
MOST_HOURS, MOST_CHANNELS = 48, 64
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


def files_under(folder: Path, suffixes: Container[str]) -> list[Path]:
    """Those with these suffixes, in any letter case, anywhere under a folder and without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes and path.is_file())
    return sorted(
        path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def sound_files(folder: Path) -> list[Path]:
    """Those anywhere under a folder, judging by their names, without hidden ones."""
    return files_under(folder, _SUFFIXES)


def is_sound_file(path: Path) -> bool:
    """Judging by its name."""
    return path.suffix.lower() in _SUFFIXES


def path_of(recording: Recording) -> Path | None:
    return Path(recording) if isinstance(recording, str | os.PathLike) else None


def files_of(recording: Recording) -> tuple[Recording, ...]:
    if isinstance(recording, TrackFiles):
        return recording.files
    return (recording.file if isinstance(recording, SoundTracks) else recording,)


def _file_names(recording: Recording) -> list[str]:
    names = (path_of(file) or getattr(file, "name", None) for file in files_of(recording))
    return [str(name) for name in names if isinstance(name, str | Path)]


def label_of(recording: Recording) -> str:
    """What messages call it."""
    return " + ".join(_file_names(recording)) or "the input"


def name_of(recording: Recording) -> str:
    """What results call it."""
    stems = list(dict.fromkeys(Path(name).stem for name in _file_names(recording)))
    return "+".join(stems if len(stems) <= 3 else [stems[0], f"{len(stems) - 1}_more"]) or "recording"


def source_of(recording: Recording, channel: int | None, sample_rate: float | None) -> tuple[Any, ...] | None:
    """The arguments of `read_audio` that give its sound again. None for a file object, which may be closed by then."""
    files = files_of(recording)
    if any(isinstance(file, Replayable) or hasattr(file, "read") for file in files):
        return None
    paths = tuple(path.absolute() for path in map(path_of, files) if path)
    if isinstance(recording, TrackFiles):
        recording = TrackFiles(paths)
    elif isinstance(recording, SoundTracks):
        recording = replace(recording, file=paths[0])
    elif paths:
        recording = paths[0]
    return recording, channel, sample_rate


def refuse_if_too_long(seconds: float, name: str) -> None:
    if seconds > MOST_HOURS * 3600:
        raise ValueError(f"{name} is longer than the limit of {MOST_HOURS} hours; cut it into parts")
