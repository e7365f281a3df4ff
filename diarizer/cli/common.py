"""What the subcommands of `diarize` share."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from diarizer.output.diarization import Diarization
from diarizer.output.formats import Format

PriorFile = Annotated[Path | None, Parameter(help="A prior from `diarize train`.")]
Workers = Annotated[
    int | None,
    Parameter(
        validator=validators.Number(gt=0, lte=1024),
        help="Start this many Dask workers. With -o FOLDER, finished files are skipped.",
    ),
]
Scheduler = Annotated[str | None, Parameter(help="Likewise, but join the Dask scheduler at this address.")]
VoicesFolder = Annotated[Path, Parameter(help="The folder of enrolled voices.")]
Threshold = Annotated[
    float | None,
    Parameter(help="The least score that gets a name. By default 1.6 for one voice, and more for many."),
]
Token = Annotated[str | None, Parameter(env_var="DIARIZE_TOKEN", help="The secret that clients must give.")]
Outputs = Annotated[
    list[str] | None,
    Parameter(
        alias="-o",
        help="A file, whose suffix gives the format, or a folder for one file per recording. It may be repeated.",
    ),
]
Formats = Annotated[
    list[Format] | None,
    Parameter(
        alias="-f", help="By default rttm, or text if there are words. For a folder it may be repeated."
    ),
]
ByWord = Annotated[bool, Parameter(help="Write each word as a cue, row or label of its own, with its times.")]
Positive = Parameter(validator=validators.Number(gt=0, lt=10**9))
DEFAULT_PORT = 8765


def summarise(result: Diarization, on_stderr: bool) -> None:
    from rich.console import Console

    from diarizer.output.terminal import show_summary

    show_summary(result, Console(stderr=on_stderr))


def exit_if_failed(failures: int, total: int) -> None:
    if failures:
        sys.exit(f"diarize: {failures} of {total} recordings failed" if total > 1 else 1)


def require_aiohttp() -> None:
    if not find_spec("aiohttp"):
        raise ValueError("this command needs aiohttp; install gmmspec with its serve extra")
