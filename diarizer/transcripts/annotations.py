"""Reading who spoke when, or just when: RTTM, UEM, Kaldi's segments and lab files, and folders of them."""

from collections.abc import Container, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from pathlib import Path

from diarizer.audio.recording import files_under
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


def regions_of(name: str, path: FilePath, file_name: str | None = None) -> list[tuple[float, float]]:
    """The segments that a file or folder gives for the recording of this name, or a file for its only recording.

    A recording whose name has folders or a suffix may be listed under just its `file_name`.
    """
    ids = list(dict.fromkeys(id_of(each) for each in (name, file_name or name)))
    turns = _turns_in_folder(ids, Path(path)) if Path(path).is_dir() else _turns_in_file(ids, Path(path))
    return [(turn.start, turn.end) for turn in turns]


@lru_cache(maxsize=1)
def _last_read(path: Path, version: tuple[int, ...]) -> dict[str, list[Turn]]:
    return read_regions(path)


def _listed_in(path: Path, wanted: str) -> list[Turn] | None:
    """A file that covers a whole corpus is parsed once. UEM is not, since its reading can depend on the name."""
    if path.suffix.lower() == ".uem" or not path.is_file():
        return None
    status = path.stat()
    with suppress(ValueError):  # Reading it with the name in view will succeed, or say what is wrong.
        return _last_read(path.absolute(), (status.st_ino, status.st_mtime_ns, status.st_size)).get(wanted)
    return None


def _turns_in_file(ids: list[str], path: Path) -> list[Turn]:
    if listed := _listed_in(path, ids[0]):
        return listed
    recordings = read_regions(path, ids)
    if len(recordings) < 2:
        return next(iter(recordings.values()), [])
    for wanted in ids:
        if wanted in recordings:
            return recordings[wanted]
    raise ValueError(f"{path} covers several recordings, but none named {ids[0]}")


def _turns_in_folder(ids: list[str], folder: Path) -> list[Turn]:
    # The usual places spare listing the folder for each recording of a corpus.
    for suffix in (".rttm", ".lab"):
        if (usual := folder / f"{ids[0]}{suffix}").is_file():
            return _turns_in_file(ids, usual)
    if listed := _listed_in(folder / "segments", ids[0]):
        return listed

    kinds = _files_by_kind(folder, _FOR_SPEECH)
    # The file agent/x.lab can stand for the recording x, but not for caller/x.
    may_be_deeper = "/" not in ids[0]
    for files in kinds:
        named = next(
            filter(None, ([file for file in files if _id_below(folder, file) == each] for each in ids)), []
        )
        named = named or [file for file in files if may_be_deeper and id_of(file.stem) in ids]
        if len(named) > 1:
            raise ValueError(f"both {named[0]} and {named[1]} are named like the recording {ids[0]}")
        if named:
            return _turns_in_file(ids, named[0])
    # Any file may list the recording agent/x by that name. Only one in agent/ or at the top may list it as x.
    searches = [(ids[0], None), (ids[-1], ids[0].rpartition("/")[0]), (ids[-1], "")]
    for files, (wanted, place) in product(kinds, searches):
        if not may_be_deeper and place is not None:
            files = [file for file in files if _id_below(folder, file).rpartition("/")[0] == place]
        if wanted in (recordings := _regions_in_files(folder, files, [wanted])):
            return recordings[wanted]
    raise ValueError(f"{folder} has no regions for the recording {ids[0]}")


def _id_below(folder: Path, file: Path) -> str:
    return id_of(str(file.relative_to(folder).with_suffix("")))


def _files_by_kind(folder: Path, kinds: Sequence[str]) -> list[list[Path]]:
    """Those anywhere under a folder, without hidden ones. Kinds that it lacks are left out."""
    found: dict[str, list[Path]] = {kind: [] for kind in kinds}
    for file in files_under(folder, [*kinds, ""]):
        if (kind := (file.suffix or file.name).lower()) in found:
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
        if twice := [name for name in found if name in recordings and (name in expected or not expected)]:
            raise ValueError(f"{folder} has the recording {twice[0]} in two files")
        recordings |= found
    return recordings
