"""The subcommands for enrolled voices."""

import sys
from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from diarizer import corpus
from diarizer.batch import Job, as_file, find_jobs, is_finished
from diarizer.commands import PriorFile, Scheduler, Workers, exit_if_failed, note, print_text
from diarizer.output.formats import spreadsheet_cell
from diarizer.recognition.speakers import THRESHOLD, Recognizer
from diarizer.recognition.store import Voices, identify_with, tidy_name
from gmmspec.toolkit import atomic_write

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
    """Print file, name and score, separated by tabs. A stranger is `unknown`.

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
    if not files or (closed_set and claim):
        raise ValueError("--closed-set would accept any claim" if files else "give one or more recordings")
    claim = None if claim is None else tidy_name(claim)
    work = partial(
        _verdict, Voices(voices, prior).recognizer(claim), claim, -inf if closed_set else threshold
    )
    recordings, pending, failures = find_jobs(files), [], 0
    for job in recordings:
        if output and (jobs or scheduler) and is_finished(job, done := output / f"{job.name}.tsv"):
            print_text(done.read_text(encoding="utf-8"))
        else:
            pending.append(job)
    for job, verdict, notes in corpus.outcomes(work, pending, jobs, scheduler):
        for text in notes:
            note(text)
        failures += verdict is None
        if verdict:
            print_text(line := f"{spreadsheet_cell(str(job.path or '-'))}\t{verdict}\n")
        if verdict and output:
            (path := output / f"{job.name}.tsv").parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(line.encode(errors="replace"))
    exit_if_failed(failures, len(recordings))
