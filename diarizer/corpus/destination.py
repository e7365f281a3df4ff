"""Where each result of a command goes."""

import os
import re
from collections.abc import Callable, Iterable, Sequence, Set
from pathlib import Path

from diarizer.corpus.jobs import STANDARD_STREAM, Job
from diarizer.corpus.origins import Origins
from diarizer.output.console import print_text
from diarizer.output.diarization import Diarization
from diarizer.output.formats import FORMATS, format_of, render
from gmmspec.console import EXPECTED_ERRORS
from gmmspec.files import atomic_write

_SEPARATORS = r"[/\\:]" if os.name == "nt" else "/"


def write_file(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def _refuse_input(path: Path, inputs: Set[Path]) -> None:
    if path.resolve() in inputs:
        raise ValueError(f"{path} is one of the inputs; choose another output")


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """So that a fault shows before any work is done."""
    _refuse_input(path, {each.resolve() for each in inputs})
    if not path.resolve().parent.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")


def names_a_folder(output: str | None, several: bool) -> bool:
    if output is None or output == STANDARD_STREAM:
        return False
    return Path(output).is_dir() or output.endswith(("/", os.sep)) or (several and not Path(output).suffix)


class ResultFolder:
    """A file for each recording. The folder is made at once, so that a fault shows before any work is done."""

    def __init__(self, path: Path, suffix: str, inputs: Iterable[Path] = ()) -> None:
        self.path, self.suffix, self._inputs = path, suffix, {each.resolve() for each in inputs}
        self._written: set[Path] = set()
        self._origins = Origins(path)
        path.mkdir(parents=True, exist_ok=True)

    def file_of(self, name: str) -> Path:
        # A saved result can have any name, and must not lead out of the folder.
        parts = [
            part for part in re.split(_SEPARATORS, name.replace("\0", "")) if part not in ("", ".", "..")
        ]
        return self.path / f"{'/'.join(parts) or 'recording'}{self.suffix}"

    def holds(self, job: Job) -> bool:
        """Whether an earlier run wrote this result, after the recording last changed."""
        result = self.file_of(job.name)
        if job.path is None or not job.path.exists() or not result.is_file():
            return False
        return result.stat().st_mtime >= job.path.stat().st_mtime

    def was_made_from(self, name: str, origin: str) -> bool:
        return self.file_of(name).is_file() and self._origins.of(self.file_of(name)) == origin

    def has_other_origin(self, name: str, origin: str) -> bool:
        return self.file_of(name).is_file() and not self.was_made_from(name, origin)

    def record_origin(self, name: str, origin: str) -> None:
        self._origins.record(self.file_of(name), origin)

    def write(self, name: str, text: str) -> None:
        path = self.file_of(name)
        _refuse_input(path, self._inputs)
        if path in self._written:
            raise ValueError(f"{path} holds another recording's result already")
        self._written.add(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._origins.record(path, None)
        write_file(path, text)


class Destination:
    """Standard output, one file, or a folder with a file for each recording. It is checked before any work is done."""

    def __init__(
        self, output: str | None, format: str | None, default: str, several: bool, inputs: set[Path]
    ) -> None:
        self._path = path = None if output in (None, STANDARD_STREAM) else Path(output or ".")
        self._several = several
        is_folder = names_a_folder(output, several)
        self._held: list[Diarization] = []
        self.format = format or (format_of(path) if path and not is_folder else default)
        if several and not is_folder and not FORMATS[self.format].write_several:
            raise ValueError(f"{self.format} holds only one recording; give a folder with -o")
        self.folder: ResultFolder | None = None
        if path and is_folder:
            self.folder = ResultFolder(path, FORMATS[self.format].suffix, inputs)
        elif path:
            check_output(path, inputs)

    def lacks(self, name: str) -> bool:
        """Whether it has no file for this recording, however old."""
        return self.folder is None or not self.folder.file_of(name).exists()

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
            write_file(self._path, text)


def _as_list(values: Sequence[str] | str | None) -> list[str]:
    return [values] if isinstance(values, str) else list(dict.fromkeys(values or ()))


class Destinations:
    """All the outputs of one command. A folder gets each of the formats.

    A lone file gets the format, if one is named. Beside other outputs, a file goes by its suffix.
    """

    def __init__(
        self,
        outputs: Sequence[str] | str | None,
        formats: Sequence[str] | str | None,
        default: str,
        several: bool,
        inputs: set[Path],
    ) -> None:
        given, named = _as_list(outputs) or [STANDARD_STREAM], _as_list(formats)
        files = [
            output for output in given if output != STANDARD_STREAM and not names_a_folder(output, several)
        ]
        if len(named) > 1 and (STANDARD_STREAM in given or files == given):
            raise ValueError("several formats need a folder; or give -o for each file, with its suffix")
        if named and len(files) > 1 and files == given:
            raise ValueError("several files take their formats from their suffixes; leave out --format")
        self._all = []
        for output in given:
            by_suffix = not named or (output in files and len(given) > 1)
            for format in [None] if by_suffix else named:
                self._all.append(Destination(output, format, default, several, inputs))
        self.formats = {destination.format for destination in self._all}

    def was_made_from(self, name: str, origin: str) -> bool:
        """Whether an earlier run wrote all that this one would. A file of all recordings needs each of them."""
        return all(each.folder is not None and each.folder.was_made_from(name, origin) for each in self._all)

    def has_other_origin(self, name: str, origin: str) -> bool:
        return any(each.folder and each.folder.has_other_origin(name, origin) for each in self._all)

    def record_origin(self, name: str, origin: str) -> None:
        for each in self._all:
            if each.folder:
                each.folder.record_origin(name, origin)

    def lacks(self, name: str) -> bool:
        return any(each.lacks(name) for each in self._all)

    def files_of(self, name: str) -> list[Path]:
        """Those that the folders have for this recording."""
        return [each.folder.file_of(name) for each in self._all if each.folder and not each.lacks(name)]

    def add(self, result: Diarization) -> None:
        self._on_each(lambda destination: destination.add(result))

    def add_where_lacking(self, result: Diarization) -> None:
        self._on_each(lambda destination: destination.add(result) if destination.lacks(result.name) else None)

    def finish(self) -> None:
        self._on_each(Destination.finish)

    def _on_each(self, write: Callable[[Destination], None]) -> None:
        """One output that fails must not cost the others an hour's work."""
        errors = []
        for destination in self._all:
            try:
                write(destination)
            except EXPECTED_ERRORS as error:
                errors.append(error)
        if errors:
            raise errors[0]
