"""Where each result of a command goes."""

import os
from collections.abc import Iterable, Set
from pathlib import Path

from diarizer.corpus.jobs import STANDARD_STREAM, Job
from diarizer.output.console import print_text
from diarizer.output.diarization import Diarization
from diarizer.output.formats import FORMATS, format_of, render
from gmmspec.files import atomic_write


def _write_file(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def _refuse_input(path: Path, inputs: Set[Path]) -> None:
    if path.resolve() in inputs:
        raise ValueError(f"{path} is one of the inputs; choose another output")


class ResultFolder:
    """A file for each recording. The folder is made at once, so that a fault shows before any work is done."""

    def __init__(self, path: Path, suffix: str, inputs: Iterable[Path] = ()) -> None:
        self.path, self.suffix, self._inputs = path, suffix, {each.resolve() for each in inputs}
        path.mkdir(parents=True, exist_ok=True)

    def file_of(self, name: str) -> Path:
        return self.path / f"{name}{self.suffix}"

    def holds(self, job: Job) -> bool:
        """Whether an earlier run wrote this result, after the recording last changed."""
        result = self.file_of(job.name)
        if job.path is None or not job.path.exists() or not result.is_file():
            return False
        return result.stat().st_mtime >= job.path.stat().st_mtime

    def write(self, name: str, text: str) -> None:
        path = self.file_of(name)
        _refuse_input(path, self._inputs)
        path.parent.mkdir(parents=True, exist_ok=True)
        _write_file(path, text)


class Destination:
    """Standard output, one file, or a folder with a file for each recording. It is checked before any work is done."""

    def __init__(
        self, output: str | None, format: str | None, default: str, several: bool, inputs: set[Path]
    ) -> None:
        self._path = path = None if output in (None, STANDARD_STREAM) else Path(output or ".")
        self._several = several
        is_folder = path is not None and (
            path.is_dir() or str(output).endswith(os.sep) or (several and not path.suffix)
        )
        self._held: list[Diarization] = []
        self.format = format or (format_of(path) if path and not is_folder else default)
        if several and not is_folder and not FORMATS[self.format].write_several:
            raise ValueError(f"{self.format} holds only one recording; give a folder with -o")
        self.folder: ResultFolder | None = None
        if path and is_folder:
            self.folder = ResultFolder(path, FORMATS[self.format].suffix, inputs)
        elif path:
            _refuse_input(path, {each.resolve() for each in inputs})
            if not path.resolve().parent.is_dir():
                raise ValueError(f"cannot write {path}: its folder does not exist")

    def add(self, result: Diarization) -> None:
        if self.folder:
            self.folder.write(result.name, render([result], self.format))
        elif self._path is None and FORMATS[self.format].appendable:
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
