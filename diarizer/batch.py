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
from diarizer.commands import print_text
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


def _write_file(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


class ResultFolder(NamedTuple):
    """A file for each recording."""

    path: Path
    suffix: str

    def file_of(self, name: str) -> Path:
        return self.path / f"{name}{self.suffix}"

    def holds(self, job: Job) -> bool:
        """Whether an earlier run wrote this result, after the recording last changed."""
        result = self.file_of(job.name)
        if job.path is None or not job.path.exists() or not result.is_file():
            return False
        return result.stat().st_mtime >= job.path.stat().st_mtime

    def write(self, name: str, text: str) -> None:
        (path := self.file_of(name)).parent.mkdir(parents=True, exist_ok=True)
        _write_file(path, text)


class Destination:
    """Standard output, one file, or a folder with a file for each recording. It is checked before any work is done."""

    def __init__(
        self, output: str | None, format: str | None, default: str, several: bool, inputs: set[Path]
    ) -> None:
        self._path = path = None if output in (None, STANDARD_STREAM) else Path(output or ".")
        self._several, self._inputs = several, {path.resolve() for path in inputs}
        is_folder = path is not None and (
            path.is_dir() or str(output).endswith(os.sep) or (several and not path.suffix)
        )
        self._held: list[Diarization] = []
        self.format = format or (format_of(path) if path and not is_folder else default)
        if several and not is_folder and self.format not in COMBINABLE:
            raise ValueError(f"{self.format} holds only one recording; give a folder with -o")
        self._folder: ResultFolder | None = None
        if path and is_folder:
            path.mkdir(parents=True, exist_ok=True)
            self._folder = ResultFolder(path, SUFFIXES[self.format])
        elif path:
            self._refuse_input(path)
            if not path.resolve().parent.is_dir():
                raise ValueError(f"cannot write {path}: its folder does not exist")

    def _refuse_input(self, path: Path) -> None:
        if path.resolve() in self._inputs:
            raise ValueError(f"{path} is one of the inputs; choose another output")

    def holds(self, job: Job) -> bool:
        return self._folder is not None and self._folder.holds(job)

    def add(self, result: Diarization) -> None:
        if self._folder:
            self._refuse_input(self._folder.file_of(result.name))
            self._folder.write(result.name, render([result], self.format))
        elif self._path is None and self.format in ("rttm", "text"):
            print_text(render([result], self.format, self._several))
        else:
            self._held.append(result)

    def finish(self) -> None:
        if not self._held:
            return
        text = render(sorted(self._held, key=lambda result: result.name), self.format, self._several)
        if self._path is None:
            print_text(text)
        else:
            _write_file(self._path, text)
