"""What the subcommands of `diarize` share."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from diarizer.result import Diarization

PriorFile = Annotated[Path | None, Parameter(help="A prior from `diarize train`.")]
Workers = Annotated[
    int | None,
    Parameter(
        validator=validators.Number(gt=0, lte=1024),
        help="Start this many Dask workers. With -o FOLDER, finished files are skipped.",
    ),
]
Scheduler = Annotated[str | None, Parameter(help="Likewise, but join the Dask scheduler at this address.")]


def note(text: str) -> None:
    print(f"diarize: {text}", file=sys.stderr)


def print_text(text: str) -> None:
    """As UTF-8, whatever the locale."""
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()


def summarise(result: Diarization, on_stderr: bool) -> None:
    from rich.console import Console

    from diarizer.output.terminal import show_summary

    show_summary(result, Console(stderr=on_stderr))


def exit_if_failed(failures: int, total: int) -> None:
    if failures:
        sys.exit(f"diarize: {failures} of {total} recordings failed" if total > 1 else 1)
