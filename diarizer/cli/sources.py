"""What `diarize locate` and `diarize separate` share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.arrays.music import Source
from diarizer.corpus.jobs import Job
from diarizer.output.console import note
from gmmspec import BackendName

ArrayFile = Annotated[Path, Parameter(help="The microphones' positions, as JSON.")]
Sources = Annotated[int | None, Parameter(help="Their number, if it is known.")]
Backend = Annotated[BackendName, Parameter(help="Where the kernels run.")]


def source_fields(source: Source) -> str:
    elevation = "-" if source.elevation is None else f"{source.elevation:.1f}"
    return f"{source.azimuth:.1f}\t{elevation}\t{source.strength:.2f}"


def note_missing(found: int, wanted: int | None, job: Job) -> None:
    name = job.path or "standard input"
    if not found:
        note(
            f"no source found in {name}; if there is one, check the order and polarity of the channels, or give --sources"
        )
    elif wanted and found < wanted:
        note(f"only {found} of {wanted} sources found in {name}")
