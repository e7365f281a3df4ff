"""`diarize stats`: one table of who talks how much, for many recordings."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.audio.recording import is_sound_file
from diarizer.cli.common import Scheduler, Workers, exit_if_failed
from diarizer.cli.run import diarize_job
from diarizer.corpus.batch import Batch
from diarizer.corpus.destination import check_output, write_file
from diarizer.corpus.jobs import find_jobs
from diarizer.corpus.results import load_results, result_files
from diarizer.output.console import print_text
from diarizer.output.formats import delimited
from diarizer.output.statistics import SpeakerStatistics
from diarizer.pipeline import Pipeline
from diarizer.text import printable


def _holds_sound(given: str) -> bool:
    path = Path(given)
    return not result_files(path) if path.is_dir() else is_sound_file(path)


def _aligned(rows: Sequence[SpeakerStatistics]) -> str:
    """For reading, and so without the columns that are empty."""

    def shown(field: str, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0%}" if field == "share" else f"{value:.1f}"
        return "" if value is None else printable(str(value))

    columns = []
    for field in SpeakerStatistics._fields:
        if any(cells := [shown(field, getattr(row, field)) for row in rows]):
            justify = str.ljust if field in ("recording", "speaker") else str.rjust
            width = max(map(len, [field, *cells]))
            columns.append([justify(cell, width) for cell in (field, *cells)])
    return "".join("  ".join(line) + "\n" for line in zip(*columns, strict=True))


def stats(
    *files: str,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    jobs: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Count each speaker's talk time, turns and interruptions, and each recording's silence and overlap.

    A terminal gets a table, and a pipe gets CSV. Times are in seconds.

    Parameters
    ----------
    files
        Results as our JSON or as RTTM, recordings, or folders. A folder's recordings count only if it has no results.
    output
        A .csv or .tsv file.
    """
    if not files:
        raise ValueError("give results or recordings, as in `diarize stats results/`; see --help")
    if output and output.suffix.lower() not in (".csv", ".tsv"):
        raise ValueError(f"cannot tell a format from {output}; end it in .csv or .tsv")
    of_sound = list(filter(_holds_sound, files))
    recordings = find_jobs(of_sound)
    results, paths, failures = load_results([given for given in files if given not in of_sound])
    if output:
        check_output(output, paths)
    rows = [row for result in results for row in result.statistics()]
    if recordings:
        work = partial(diarize_job, Pipeline(), show_progress=sys.stderr.isatty() and not (jobs or scheduler))
        batch = Batch(recordings, None, jobs, scheduler)
        failures += batch.run(work, lambda _, result: rows.extend(result.statistics()))

    rows.sort(key=lambda row: row.recording)
    if rows and output:
        write_file(
            output,
            delimited(SpeakerStatistics._fields, rows, "\t" if output.suffix.lower() == ".tsv" else ","),
        )
    elif rows:
        print_text(_aligned(rows) if sys.stdout.isatty() else delimited(SpeakerStatistics._fields, rows, ","))
    exit_if_failed(failures, len(paths) + len(recordings))
