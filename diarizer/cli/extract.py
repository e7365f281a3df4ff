"""`diarize extract`: one speaker's sound, or each speaker's."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.audio.inputs import opened
from diarizer.corpus.destination import check_output, names_a_folder
from diarizer.corpus.jobs import STANDARD_STREAM, one_job, refuse_terminal
from diarizer.editing import check_speakers
from diarizer.output.console import note, print_text
from diarizer.output.diarization import Diarization
from diarizer.output.extraction import check_suffix, write_speakers
from diarizer.output.formats import spreadsheet_cell
from diarizer.pipeline import Pipeline
from diarizer.text import free_name

_LONGEST_NAME = 100  # Bytes. A file's name has two of them, and must stay below 255.


def _in_file_name(text: str) -> str:
    return re.sub(r"[^\w+.-]+", "_", text).encode()[:_LONGEST_NAME].decode(errors="ignore")


def _paths(folder: Path, name: str, speakers: Sequence[str]) -> dict[str, Path]:
    """Speakers whose names differ only in what a file's name cannot hold are numbered."""
    paths, taken = {}, set[str]()
    for speaker in speakers:
        stem = free_name(f"{_in_file_name(name)}_{_in_file_name(speaker)}", taken)
        taken.add(stem.casefold())
        paths[speaker] = folder / f"{stem}.wav"
    return paths


def saved_result(path: Path, name: str) -> Diarization:
    results = Diarization.load_all(path)
    return results[0] if len(results) == 1 else Diarization.load(path, name)


def extract(
    *files: str,
    output: Annotated[str, Parameter(alias="-o")],
    result: Path | None = None,
    speaker: list[str] | None = None,
    keep_timing: bool = False,
    skip_overlap: bool = False,
) -> None:
    """Write a speaker's sound, or each speaker's, at the recording's own rate. It prints the files' paths.

    Parameters
    ----------
    files
        The recording, or the files of its tracks.
    output
        A .wav or .flac file for one speaker, or a folder, which gets NAME_SPEAKER.wav for each.
    result
        Who spoke when, as our JSON or as RTTM. Without it, the recording is diarized first.
    speaker
        Whose sound to write. It may be repeated. By default it is everybody's.
    keep_timing
        Put silence where the speaker does not talk, in place of cutting that out.
    skip_overlap
        Leave out where somebody else talks on the same channel.
    """
    if not files:
        raise ValueError("give a recording, as in `diarize extract talk.mp3 -o speakers/`; see --help")
    jobs = list(map(one_job, files))
    for job in jobs:
        refuse_terminal(job)
    if output == STANDARD_STREAM:
        raise ValueError("-o takes a path, not standard output")
    target, is_folder = Path(output), names_a_folder(output, several=True)
    if not is_folder:
        check_suffix(target)
    elif target.exists() and not target.is_dir():
        raise ValueError(f"{output} is not a folder")

    sources = [job.path or sys.stdin.buffer for job in jobs]
    with opened(sources, name=None) if len(jobs) > 1 else opened(sources[0], name=jobs[0].name) as given:
        found = (
            saved_result(result, given.name) if result else Pipeline().run(given.recording, name=given.name)
        )
        speakers = list(dict.fromkeys(speaker or found.speakers))
        check_speakers(found, speakers)
        if not speakers:
            return note(f"no speech found in {given.name}")
        if not is_folder and len(speakers) > 1:
            raise ValueError(
                f"{output} can hold one speaker; pick one of {', '.join(speakers)}, or give a folder"
            )
        if is_folder:
            target.mkdir(parents=True, exist_ok=True)
        paths = _paths(target, given.name, speakers) if is_folder else {speakers[0]: target}
        for path in paths.values():
            check_output(path, [job.path for job in jobs if job.path])
        write_speakers(found, given, paths, keep_timing, skip_overlap)
    for name, path in paths.items():
        print_text(f"{spreadsheet_cell(name)}\t{spreadsheet_cell(str(path))}\n")
