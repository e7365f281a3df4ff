"""The saved results that a command was given, each with a name of its own."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from diarizer.audio.recording import files_under, sound_files
from diarizer.corpus.jobs import STANDARD_STREAM, Job, as_file, distinct_names
from diarizer.output.console import note
from diarizer.output.diarization import Diarization
from diarizer.text import as_compared, read_text
from gmmspec.console import EXPECTED_ERRORS, explain

_STANDARD_INPUT = Path("/dev/stdin")  # Only a name for it, since Windows has no such file.


class Loaded(NamedTuple):
    results: list[Diarization]
    files: list[Path]
    failures: int  # Of those files.


def _is_another_programs(path: Path) -> bool:
    """A file that cannot be parsed may be a damaged result, which must not be passed over in silence."""
    try:
        return '"turns"' not in (text := read_text(path)) and isinstance(json.loads(text), dict | list)
    except (OSError, ValueError, RecursionError):
        return False


def result_files(folder: Path) -> list[Path]:
    """Where a recording has both, its JSON is taken, since that holds more than its RTTM."""
    rttms = files_under(folder, [".rttm"])
    # Recorders and recognizers put JSON of their own beside a recording.
    recordings = {path.with_suffix("") for path in (*rttms, *sound_files(folder))}
    jsons = [
        path
        for path in files_under(folder, [".json"])
        if path.with_suffix("") not in recordings or not _is_another_programs(path)
    ]
    covered = {path.with_suffix("") for path in jsons}
    return sorted([*jsons, *(path for path in rttms if path.with_suffix("") not in covered)])


def _files(inputs: Sequence[str]) -> list[Path]:
    files: dict[Path, Path] = {}
    for given in inputs:
        path = _STANDARD_INPUT if given == STANDARD_STREAM else Path(given)
        if not (found := result_files(path) if path.is_dir() else [path]):
            raise ValueError(f"{given} holds no .json or .rttm files")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def load_results(inputs: Sequence[str]) -> Loaded:
    """A file that cannot be read gets a note. Recordings of one name are told apart by their files' names."""
    files, held = _files(inputs), {}
    for file in files:
        try:
            with as_file(Job(None, "stdin")) if file == _STANDARD_INPUT else nullcontext(file) as readable:
                held[file] = Diarization.load_all(readable)
        except EXPECTED_ERRORS as error:
            note(explain(error))
    counts = Counter(as_compared(result.name) for results in held.values() for result in results)
    named = []
    for file_name, results in zip(distinct_names(list(held)), held.values(), strict=True):
        for result in results:
            longer = file_name if len(results) == 1 else f"{file_name}/{result.name}"
            named.append(result if counts[as_compared(result.name)] == 1 else replace(result, name=longer))
    for name, count in Counter(as_compared(result.name) for result in named).most_common(1):
        if count > 1:
            raise ValueError(f"several of these recordings are named {name}; give them one at a time")
    return Loaded(named, files, len(files) - len(held))
