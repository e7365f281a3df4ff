"""`diarize identify`: which enrolled voice speaks in a recording."""

from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.cli.common import PriorFile, Scheduler, Threshold, VoicesFolder, Workers, exit_if_failed
from diarizer.corpus.batch import Batch
from diarizer.corpus.destination import ResultFolder
from diarizer.corpus.jobs import Job, as_file, find_jobs
from diarizer.output.console import print_text
from diarizer.output.formats import spreadsheet_cell
from diarizer.recognition.speakers import Recognizer
from diarizer.recognition.store import Voices, identify_with, tidy_name
from diarizer.settings import check_channel, check_threshold


def _verdict(
    recognizer: Recognizer, claim: str | None, threshold: float | None, channel: int | None, job: Job
) -> str:
    with as_file(job) as path:
        name, score = identify_with(recognizer, path, claim, threshold, channel=channel)
    return f"{spreadsheet_cell(name or 'unknown')}\t{score:.3f}"


def identify(
    *files: str,
    voices: VoicesFolder,
    closed_set: bool = False,
    claim: str | None = None,
    threshold: Threshold = None,
    channel: int | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    prior: PriorFile = None,
    jobs: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Tell which enrolled voice speaks in each recording.

    It prints file, name and score, separated by tabs. A stranger is `unknown`.

    Parameters
    ----------
    files
        Recordings of one speaker each, or folders of them.
    closed_set
        Always name the best voice.
    claim
        Verify this name: print it, or `unknown`.
    channel
        The one to use, counted from 1. By default they are mixed.
    output
        A folder that also gets each recording's line, as NAME.tsv.
    """
    if not files:
        raise ValueError("give one or more recordings")
    if closed_set and claim:
        raise ValueError("--closed-set would accept any claim")
    check_threshold(threshold)
    check_channel(channel)
    claim = None if claim is None else tidy_name(claim)
    recognizer = Voices(voices, prior).recognizer(claim)
    recordings = find_jobs(files)
    inputs = [job.path for job in recordings if job.path]
    folder = ResultFolder(output, ".tsv", inputs) if output else None
    threshold = -inf if closed_set else threshold
    options = {"voices": voices, "prior": prior, "claim": claim, "threshold": threshold, "channel": channel}
    batch = Batch(recordings, folder, jobs, scheduler, options)
    if folder:
        for job in batch.finished:
            print_text(folder.file_of(job.name).read_text(encoding="utf-8"))

    def deliver(job: Job, verdict: str) -> None:
        line = f"{spreadsheet_cell(str(job.path or '-'))}\t{verdict}\n"
        print_text(line)
        if folder:
            folder.write(job.name, line)

    work = partial(_verdict, recognizer, claim, threshold, channel)
    exit_if_failed(batch.run(work, deliver), len(recordings))
