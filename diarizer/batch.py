"""The command's inputs and outputs: which recordings, and where each result goes."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from diarizer.audio import sound_files
from diarizer.output.formats import COMBINABLE, SUFFIXES, format_of, render
from diarizer.result import Diarization
from gmmspec.toolkit import atomic_write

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


@contextmanager
def as_file(job: Job) -> Iterator[Path]:
    """A pipe is kept in a temporary file, because some formats have their index at the end."""
    if job.path is not None and not job.path.is_fifo():
        yield job.path
        return
    if job.path is None and sys.stdin.isatty():
        raise ValueError("standard input is a terminal; pipe a recording into it")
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


def is_finished(job: Job, output: Path) -> bool:
    """Whether an earlier run wrote this result, after the recording last changed."""
    return bool(
        job.path
        and job.path.exists()
        and output.exists()
        and output.stat().st_mtime >= job.path.stat().st_mtime
    )


class Destination:
    """Standard output, one file, or a folder with a file for each recording. It is checked before any work is done."""

    def __init__(
        self, output: str | None, format: str | None, default: str, several: bool, inputs: set[Path]
    ) -> None:
        self._path = path = None if output in (None, STANDARD_STREAM) else Path(output or ".")
        self._several, self._inputs = several, {path.resolve() for path in inputs}
        self._is_folder = path is not None and (
            path.is_dir() or str(output).endswith(os.sep) or (several and not path.suffix)
        )
        self._held: list[Diarization] = []
        self.format = format or (format_of(path) if path and not self._is_folder else default)
        if several and not self._is_folder and self.format not in COMBINABLE:
            raise ValueError(f"{self.format} holds only one recording; give a folder with -o")
        if path and self._is_folder:
            path.mkdir(parents=True, exist_ok=True)
        elif path:
            self._require_safe(path)

    def _require_safe(self, path: Path) -> None:
        if path.resolve() in self._inputs:
            raise ValueError(f"{path} is one of the inputs; choose another output")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist")

    def _write(self, path: Path | None, results: list[Diarization], several: bool) -> None:
        content = render(results, self.format, several).encode()
        if path is None:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
            return
        self._require_safe(path)
        with atomic_write(path) as file:
            file.write(content)

    def _own_file(self, name: str) -> Path | None:
        """Where a recording's result goes, if each gets a file."""
        return self._path / f"{name}{SUFFIXES[self.format]}" if self._path and self._is_folder else None

    def holds(self, job: Job) -> bool:
        return (path := self._own_file(job.name)) is not None and is_finished(job, path)

    def add(self, result: Diarization) -> None:
        if path := self._own_file(result.name):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._write(path, [result], several=False)
        elif self._path is None and self.format in ("rttm", "text"):
            self._write(None, [result], self._several)
        else:
            self._held.append(result)

    def finish(self) -> None:
        if self._held:
            self._write(self._path, sorted(self._held, key=lambda result: result.name), self._several)
