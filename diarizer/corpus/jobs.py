"""The recordings that a command was given, each with a name of its own."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from diarizer.audio import sound_files

# What the command turns "-" into, which its parser would take for an option. No argument can hold a NUL.
STANDARD_STREAM = "\0"


class Job(NamedTuple):
    path: Path | None  # None is standard input.
    name: str  # No other job has it. It may hold the subfolders of a folder that was given.


def find_jobs(inputs: Sequence[str]) -> list[Job]:
    found: dict[Path | None, Path] = {}  # Each recording's path below what was given.
    for given in inputs:
        if given == STANDARD_STREAM:
            found[None] = Path("stdin")
        elif Path(given).is_dir():
            if not (paths := sound_files(Path(given))):
                raise ValueError(f"{given} holds no sound files")
            found |= {path: path.relative_to(given) for path in paths}
        else:
            found[Path(given)] = Path(Path(given).name)
    names = {path: str(short.with_suffix("")) for path, short in found.items()}
    # Where names clash, the suffix may tell them apart, and failing that the whole path does.
    whole_paths = {path: "_".join((path or Path("-")).absolute().parts[1:]) for path in found}
    for longer in (found, whole_paths):
        counts = Counter(name.casefold() for name in names.values())
        names = {
            path: str(longer[path]) if counts[name.casefold()] > 1 else name for path, name in names.items()
        }
    return [Job(*pair) for pair in names.items()]


def one_job(given: str) -> Job:
    if Path(given).is_dir():
        raise ValueError(f"{given} is a folder; give one recording")
    return find_jobs([given])[0]


def refuse_terminal(job: Job) -> None:
    """Reading it would wait for ever."""
    if job.path is None and sys.stdin.isatty():
        raise ValueError("standard input is a terminal; pipe a recording into it")


@contextmanager
def as_file(job: Job) -> Iterator[Path]:
    """A pipe is kept in a temporary file, because some formats have their index at the end."""
    if job.path is not None and not job.path.is_fifo():
        yield job.path
        return
    refuse_terminal(job)
    with tempfile.TemporaryDirectory(prefix="diarize-") as folder:
        with (
            (copy := Path(folder, "stdin")).open("wb") as file,
            job.path.open("rb") if job.path else sys.stdin.buffer as pipe,
        ):
            shutil.copyfileobj(pipe, file)
        try:
            yield copy
        except ValueError as error:
            raise ValueError(str(error).replace(str(copy), str(job.path or "standard input"))) from error
