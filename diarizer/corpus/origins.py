"""What each result in a folder was made from, so that a later run can tell whether it would make the same."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gmmspec.files import blaming

_FILE_NAME, _VERSION = ".diarize-origins", 1


def _stamp(path: Path) -> object:
    """A file's place, size and time of change, or those of a folder's files. Reading a corpus would take too long."""
    if path.is_dir():
        return [_stamp(file) for file in sorted(path.rglob("[!.]*")) if file.is_file()]
    with suppress(OSError):
        status = path.stat()
        return [str(path.resolve()), status.st_size, status.st_mtime_ns]
    return str(path)


def digest_of(described: Mapping[str, object]) -> str:
    """Of plain values and paths. What is unset does not count, so a new option leaves older results finished."""
    given = {name: value for name, value in described.items() if value is not None and value is not False}
    return hashlib.sha256(json.dumps(given, default=_stamp, sort_keys=True).encode()).hexdigest()[:32]


class Origins:
    """A hidden file with a line of JSON for each event, of which the last counts. A lost line only costs work."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _FILE_NAME

    @cached_property
    def _known(self) -> dict[str, str | None]:
        known = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else []:
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                known[entry["result"]] = entry["origin"] if entry["version"] == _VERSION else None
        return known

    def of(self, result: Path) -> str | None:
        return self._known.get(result.relative_to(self._folder).as_posix())

    def record(self, result: Path, origin: str | None) -> None:
        """None says that it is not known."""
        if origin == self.of(result):
            return
        name = result.relative_to(self._folder).as_posix()
        with blaming(self._file), self._file.open("a", encoding="utf-8") as file:
            # The line end comes first, in case a full disk has cut the last line short.
            file.write("\n" + json.dumps({"version": _VERSION, "result": name, "origin": origin}))
        self._known[name] = origin
