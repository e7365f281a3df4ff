"""The recordings that a command was given, each with a name of its own."""

import shutil
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from diarizer.audio import sound_files
from diarizer.text import as_compared, as_field, free_name
from gmmspec.files import blaming, temporary_folder

# What the command turns "-" into, which its parser would take for an option. No argument can hold a NUL.
STANDARD_STREAM = "\0"


class Job(NamedTuple):
    path: Path | None  # None is standard input.
    name: str  # No other job has it. It may start with folders, but is never absolute and never holds "..".


def _whole(path: Path) -> Path:
    """Absolute, and without "..". Links are followed only if that takes it, so that folders keep the names given."""
    folder = path.parent.resolve() if ".." in path.parts else path.parent.absolute()
    return folder / path.name


def _possible_names(path: Path, fewest_parts: int) -> list[str]:
    """Ever longer tails of an absolute path, each without its suffix and then with it."""
    parts = path.parts[1:]
    names = []
    for count in range(fewest_parts, len(parts) + 1):
        tail = Path(*parts[-count:])
        names += [tail.with_name(tail.stem).as_posix(), tail.as_posix()]
    return names


def _distinct(possible_names: list[list[str]]) -> list[str]:
    """The first name of each list that no other has."""
    left = possible_names
    while True:
        counts = Counter(as_compared(names[0]) for names in left)
        longer = [names[1:] if counts[as_compared(names[0])] > 1 and names[1:] else names for names in left]
        if longer == left:
            break
        left = longer

    # Paths that still count as the same go back to their short names, and are numbered.
    chosen, taken = [names[0] for names in left], set(counts)
    alike = [index for index, name in enumerate(chosen) if counts[as_compared(name)] > 1]
    # A name that RTTM can hold as it is has the first claim.
    for index in sorted(alike, key=lambda index: as_field(chosen[index]) != chosen[index]):
        chosen[index] = free_name(possible_names[index][0], taken, as_compared)
        taken.add(as_compared(chosen[index]))
    return chosen


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """For files, as for the recordings that are given one by one."""
    return _distinct([_possible_names(_whole(path), 1) for path in paths])


def find_jobs(inputs: Sequence[str]) -> list[Job]:
    # By the whole path, so that a recording is done once, however often and in whatever way it is given.
    paths: dict[Path | None, Path | None] = {}
    names: dict[Path | None, list[str]] = {}

    def add(path: Path, below_given: Path) -> None:
        whole = _whole(path)
        paths[whole], names[whole] = path, _possible_names(whole, len(below_given.parts))

    for given in inputs:
        if given == STANDARD_STREAM:
            paths[None], names[None] = None, ["stdin"]
        elif Path(given).is_dir():
            if not (found := sound_files(Path(given))):
                raise ValueError(f"{given} holds no sound files")
            for path in found:
                add(path, path.relative_to(given))
        else:
            add(Path(given), Path(Path(given).name))
    return list(map(Job, paths.values(), _distinct(list(names.values()))))


def one_job(given: str) -> Job:
    if Path(given).is_dir():
        raise ValueError(f"{given} is a folder; give one recording")
    return find_jobs([given])[0]


def refuse_terminal(job: Job) -> None:
    """Reading it would wait for ever."""
    if job.path is None and sys.stdin.isatty():
        raise ValueError("standard input is a terminal; pipe a recording into it")


@contextmanager
def _known_as(name: str, copy: Path) -> Iterator[None]:
    """Errors and warnings speak of what the user gave, and not of its copy."""
    show = warnings.showwarning

    def show_renamed(message: Warning | str, *details: Any, **more: Any) -> None:
        show(str(message).replace(str(copy), name), *details, **more)

    warnings.showwarning = show_renamed
    try:
        yield
    except ValueError as error:
        raise ValueError(str(error).replace(str(copy), name)) from error
    finally:
        warnings.showwarning = show


@contextmanager
def as_file(job: Job) -> Iterator[Path]:
    """A pipe is kept in a temporary file, because some formats have their index at the end."""
    if job.path is not None and not job.path.is_fifo():
        yield job.path
        return
    refuse_terminal(job)
    with temporary_folder() as folder:
        with (
            blaming(Path(folder).parent),
            (copy := Path(folder, "stdin")).open("wb") as file,
            job.path.open("rb") if job.path else sys.stdin.buffer as pipe,
        ):
            shutil.copyfileobj(pipe, file)
        with _known_as(str(job.path or "standard input"), copy):
            yield copy
