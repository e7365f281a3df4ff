"""Reading who spoke when, or just when: RTTM, UEM, Kaldi's segments and lab files, and folders of them."""

from collections.abc import Container, Sequence
from pathlib import Path

from diarizer.result import Turn
from diarizer.text import read_text
from diarizer.transcripts.regions.kaldi import is_segments, kaldi_regions
from diarizer.transcripts.regions.lab import lab_regions
from diarizer.transcripts.regions.rttm import is_rttm, rttm_turns
from diarizer.transcripts.regions.uem import uem_regions
from diarizer.transcripts.rows import Row, id_of, is_number, rows_of, without_heading
from gmmspec.files import FilePath

__all__ = ["Row", "id_of", "read_regions", "read_rttm", "regions_of"]

# The kinds of file that a folder is searched for, best first. A corpus often has an RTTM and a UEM file for each
# recording, of which the first says where the speech is, and the second what to score.
_FOR_SPEECH = (".rttm", ".lab", "segments", ".uem")
_FOR_SCORING = (".uem", ".lab", "segments", ".rttm")


def _rows(path: FilePath) -> list[Row]:
    return without_heading(rows_of(read_text(path), path))


def read_rttm(path: FilePath) -> dict[str, list[Turn]]:
    """The turns of each recording."""
    return rttm_turns(path, _rows(path))


def read_regions(path: FilePath, expected: Container[str] = ()) -> dict[str, list[Turn]]:
    """The segments of each recording in a file, or in a folder of files. A lone lab file's recording is named "".

    The ids of the `expected` recordings tell where the names end, in a UEM file whose rows all leave that open.
    """
    if Path(path).is_dir():
        return _regions_in_files(Path(path), _files_by_kind(Path(path), _FOR_SCORING)[0], expected)
    if not (rows := _rows(path)):
        return {}
    if is_rttm(rows):
        return rttm_turns(path, rows)
    if is_segments(path, rows, expected):
        return kaldi_regions(path, rows)
    fields = rows[0][1]
    is_uem = Path(path).suffix.lower() == ".uem" or (len(fields) == 4 and all(map(is_number, fields[2:])))
    return uem_regions(path, rows, expected) if is_uem else lab_regions(path, rows)


def regions_of(name: str, path: FilePath) -> list[tuple[float, float]]:
    """The segments that a file or folder gives for the recording of this name, or a file for its only recording."""
    turns = _turns_in_folder(name, Path(path)) if Path(path).is_dir() else _turns_in_file(name, path)
    return [(turn.start, turn.end) for turn in turns]


def _turns_in_file(name: str, path: FilePath) -> list[Turn]:
    recordings = read_regions(path, {id_of(name)})
    if len(recordings) < 2:
        return next(iter(recordings.values()), [])
    if id_of(name) not in recordings:
        raise ValueError(f"{path} covers several recordings, but none named {name}")
    return recordings[id_of(name)]


def _turns_in_folder(name: str, folder: Path) -> list[Turn]:
    wanted, kinds = id_of(name), _files_by_kind(folder, _FOR_SPEECH)
    # A file that is named like the recording spares reading all the others.
    for files in kinds:
        named = [file for file in files if _id_below(folder, file) == wanted]
        named = named or [file for file in files if id_of(file.stem) == wanted]
        if len(named) > 1:
            raise ValueError(f"both {named[0]} and {named[1]} are named like the recording {name}")
        if named:
            return _turns_in_file(name, named[0])
    for files in kinds:
        if wanted in (recordings := _regions_in_files(folder, files, {wanted})):
            return recordings[wanted]
    raise ValueError(f"{folder} has no regions for the recording {name}")


def _id_below(folder: Path, file: Path) -> str:
    return id_of(str(file.relative_to(folder).with_suffix("")))


def _files_by_kind(folder: Path, kinds: Sequence[str]) -> list[list[Path]]:
    """Those anywhere under a folder, without hidden ones. Kinds that it lacks are left out."""
    found: dict[str, list[Path]] = {kind: [] for kind in kinds}
    for file in sorted(folder.rglob("*")):
        kind = (file.suffix or file.name).lower()
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if kind in found and not is_hidden and file.is_file():
            found[kind].append(file)
    if not any(found.values()):
        raise ValueError(f"{folder} holds no .rttm, .uem or .lab files, and no segments file")
    return [files for files in found.values() if files]


def _regions_in_files(folder: Path, files: list[Path], expected: Container[str]) -> dict[str, list[Turn]]:
    recordings: dict[str, list[Turn]] = {}
    for file in files:
        found = read_regions(file, expected)
        if len(found) < 2:
            # Tools disagree on the name inside a file, so that one counts last.
            names = [_id_below(folder, file), id_of(file.stem), *found]
            name = next((name for name in names if name in expected), names[0])
            found = {name: next(iter(found.values()), [])}
        if twice := [name for name in found if name in recordings]:
            raise ValueError(f"{folder} has the recording {twice[0]} in two files")
        recordings |= found
    return recordings
