"""What counts as a recording, what it is called, and how large it may be."""

import os
from pathlib import Path
from typing import IO, Any

from gmmspec import Array
from gmmspec.files import FilePath

Recording = FilePath | IO[bytes] | Array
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


def name_of(recording: Recording) -> str:
    """What results call it."""
    name = path_of(recording) or getattr(recording, "name", None)
    return Path(name).stem if isinstance(name, str | Path) else "recording"


def source_of(recording: Recording, channel: int | None, sample_rate: float | None) -> tuple[Any, ...] | None:
    """The arguments of `read_audio` that give its sound again. None for a file object, which may not give it twice."""
    if hasattr(recording, "read"):
        return None
    path = path_of(recording)
    return path.absolute() if path else recording, channel, sample_rate


def refuse_if_too_long(seconds: float, name: str) -> None:
    if seconds > MOST_HOURS * 3600:
        raise ValueError(f"{name} is longer than the limit of {MOST_HOURS} hours; cut it into parts")
