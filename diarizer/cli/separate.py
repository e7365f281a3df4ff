"""`diarize separate`: a sound file for each source."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.arrays import music, separation
from diarizer.arrays.geometry import as_geometry
from diarizer.audio.wav import wav_writer
from diarizer.cli.sources import ArrayFile, Backend, Sources, note_missing, source_fields
from diarizer.corpus.jobs import as_file, one_job
from diarizer.output.console import note, print_text
from diarizer.output.formats import spreadsheet_cell
from gmmspec import Array
from gmmspec.files import atomic_write


def _write(paths: Sequence[Path], chunks: Iterable[Array]) -> None:
    with ExitStack() as stack:
        writers = [stack.enter_context(wav_writer(stack.enter_context(atomic_write(path)))) for path in paths]
        for chunk in chunks:
            for write, sound in zip(writers, chunk, strict=True):
                write(sound)


def separate(
    file: str,
    /,
    *,
    array: ArrayFile,
    output: Annotated[Path, Parameter(alias="-o")],
    sources: Sources = None,
    backend: Backend = "auto",
) -> None:
    """Write a sound file for each source, and print its direction, strength and path.

    Parameters
    ----------
    file
        A recording with a channel for each microphone.
    output
        A folder, which gets NAME_source_1.wav and so on.
    """
    job, geometry = one_job(file), as_geometry(array)
    if output.exists() and not output.is_dir():
        raise ValueError(f"{output} is not a folder")
    if sources:
        separation.check_separable(sources, geometry)
    with as_file(job) as path:
        found = music.locate(path, geometry, sources=sources, backend=backend)[: len(geometry.positions)]
        note_missing(len(found), sources, job)
        if not found:
            return
        output.mkdir(parents=True, exist_ok=True)
        paths = [output / f"{job.name}_source_{number}.wav" for number in range(1, len(found) + 1)]
        _write(paths, separation.separate(path, geometry, found, backend=backend))
    for source, written in zip(found, paths, strict=True):
        print_text(f"{source_fields(source)}\t{spreadsheet_cell(str(written))}\n")
    if (stale := output / f"{job.name}_source_{len(found) + 1}.wav").exists():
        note(f"{stale} and any after it are from an earlier run")
