"""The subcommands for enrolled voices."""

import sys
from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from diarizer import corpus
from diarizer.batch import Job, ResultFolder, as_file, find_jobs
from diarizer.commands import PriorFile, Scheduler, Workers, exit_if_failed, note, print_text
from diarizer.output.formats import spreadsheet_cell
from diarizer.recognition.speakers import THRESHOLD, Recognizer
from diarizer.recognition.store import Voices, identify_with, tidy_name

Folder = Annotated[Path, Parameter(help="The folder of enrolled voices.")]
voices_app = App(name="voices", help="List or remove enrolled voices.")


def enroll(name: str, /, *files: str, voices: Folder, prior: PriorFile = None) -> None:
    """Enrol a speaker, or add to one. A minute of speech is plenty.

    Parameters
    ----------
    files
        Recordings of that speaker alone, or folders of them.
    """
    paths = [job.path or sys.stdin.buffer for job in find_jobs(files)]
    if not paths:
        raise ValueError("give a name and one or more recordings")
    (store := Voices(voices, prior)).add(name, paths)
    note(f"{tidy_name(name)} is enrolled with {store.seconds()[tidy_name(name)]:.0f} s of speech")


@voices_app.command(name="list")
def list_(*, voices: Folder) -> None:
    """Print each name and its seconds of speech."""
    print_text(
        "".join(
            f"{spreadsheet_cell(name)}\t{seconds:.1f}\n" for name, seconds in Voices(voices).seconds().items()
        )
    )


@voices_app.command
def remove(name: str, /, *, voices: Folder) -> None:
    """Delete all that is stored of a speaker."""
    Voices(voices).remove(name)


def _verdict(recognizer: Recognizer, claim: str | None, threshold: float, job: Job) -> str:
    with as_file(job) as path:
        name, score = identify_with(recognizer, path, claim, threshold)
    return f"{spreadsheet_cell(name or 'unknown')}\t{score:.3f}"


def identify(
    *files: str,
    voices: Folder,
    closed_set: bool = False,
    claim: str | None = None,
    threshold: float = THRESHOLD,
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
    threshold
        The least score that gets a name.
    output
        A folder that also gets each recording's line, as NAME.tsv.
    """
    if not files:
        raise ValueError("give one or more recordings")
    if closed_set and claim:
        raise ValueError("--closed-set would accept any claim")
    claim = None if claim is None else tidy_name(claim)
    recognizer = Voices(voices, prior).recognizer(claim)
    folder = ResultFolder(output, ".tsv") if output else None
    recordings, pending = find_jobs(files), []
    for job in recordings:
        if folder and (jobs or scheduler) and folder.holds(job):
            print_text(folder.file_of(job.name).read_text(encoding="utf-8"))
        else:
            pending.append(job)

    def deliver(job: Job, verdict: str) -> None:
        line = f"{spreadsheet_cell(str(job.path or '-'))}\t{verdict}\n"
        print_text(line)
        if folder:
            folder.write(job.name, line)

    work = partial(_verdict, recognizer, claim, -inf if closed_set else threshold)
    failures = corpus.deliver_all(corpus.outcomes(work, pending, jobs, scheduler), deliver)
    exit_if_failed(failures, len(recordings))
