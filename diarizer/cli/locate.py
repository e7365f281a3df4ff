"""`diarize locate`: the directions that sounds come from."""

from importlib.util import find_spec
from pathlib import Path

from diarizer.arrays import music
from diarizer.arrays.geometry import as_geometry
from diarizer.cli.sources import ArrayFile, Backend, Sources, note_missing, source_fields
from diarizer.corpus.jobs import as_file, one_job
from diarizer.output.console import print_text

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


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
                print_text(f"{source_fields(source)}\t{time:.2f}\n")
            if plot:
                points.append((time, source))
    if track:
        note_missing(moments, None, job)
    else:
        print_text("".join(f"{source_fields(source)}\n" for source in found))
        note_missing(len(found), sources, job)
    if plot:
        from diarizer.output.azimuths import draw_track

        draw_track(plot, points, found)
