"""The subcommands for microphone arrays."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.arrays import music, separation
from diarizer.arrays.geometry import as_geometry
from diarizer.arrays.music import Source
from diarizer.audio import wav_writer
from diarizer.batch import Job, as_file, one_job
from diarizer.commands import note, print_text
from diarizer.output.formats import spreadsheet_cell
from gmmspec.toolkit import Array, BackendName, atomic_write

ArrayFile = Annotated[Path, Parameter(help="The microphones' positions, as JSON.")]
Sources = Annotated[int | None, Parameter(help="Their number, if it is known.")]
Backend = Annotated[BackendName, Parameter(help="Where the kernels run.")]
_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def _fields(source: Source) -> str:
    elevation = "-" if source.elevation is None else f"{source.elevation:.1f}"
    return f"{source.azimuth:.1f}\t{elevation}\t{source.strength:.2f}"


def _note_missing(found: int, wanted: int | None, job: Job) -> None:
    name = job.path or "standard input"
    if not found:
        note(
            f"no source found in {name}; if there is one, check the order and polarity of the channels, or give --sources"
        )
    elif wanted and found < wanted:
        note(f"only {found} of {wanted} sources found in {name}")


def _check_picture(path: Path) -> None:
    if path.suffix.lower() not in _PICTURE_SUFFIXES or not path.resolve().parent.is_dir():
        raise ValueError(
            f"cannot write {path}: it must end in {', '.join(_PICTURE_SUFFIXES)}, in an existing folder"
        )
    if not find_spec("matplotlib"):
        raise ValueError("a picture needs matplotlib; install gmmspec with its plot extra")


def locate(
    file: str,
    /,
    *,
    array: ArrayFile,
    sources: Sources = None,
    track: bool = False,
    plot: Path | None = None,
    backend: Backend = "auto",
) -> None:
    """Print a line for each source of sound: azimuth and elevation in degrees, and strength.

    Parameters
    ----------
    file
        A recording with a channel for each microphone.
    track
        Print the sources of each half second instead, with its time last.
    plot
        Also draw azimuth over time, as PNG, SVG or PDF.
    """
    job, geometry = one_job(file), as_geometry(array)
    if plot:
        _check_picture(plot)
    points, moments = [], 0
    with as_file(job) as path:
        found = [] if track and not plot else music.locate(path, geometry, sources=sources, backend=backend)
        for time, source in (
            music.track(path, geometry, sources=sources, backend=backend) if track or plot else ()
        ):
            moments += 1
            if track:
                print_text(f"{_fields(source)}\t{time:.2f}\n")
            if plot:
                points.append((time, source))
    if track:
        _note_missing(moments, None, job)
    else:
        print_text("".join(f"{_fields(source)}\n" for source in found))
        _note_missing(len(found), sources, job)
    if plot:
        from diarizer.arrays.picture import draw_track

        draw_track(plot, points, found)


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
        _note_missing(len(found), sources, job)
        if not found:
            return
        output.mkdir(parents=True, exist_ok=True)
        paths = [output / f"{job.name}_source_{number}.wav" for number in range(1, len(found) + 1)]
        _write(paths, separation.separate(path, geometry, found, backend=backend))
    for source, written in zip(found, paths, strict=True):
        print_text(f"{_fields(source)}\t{spreadsheet_cell(str(written))}\n")
    if (stale := output / f"{job.name}_source_{len(found) + 1}.wav").exists():
        note(f"{stale} and any after it are from an earlier run")
