"""`diarize link`: the same label for the same person in every recording."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.audio.inputs import opened
from diarizer.channels.again import with_sound
from diarizer.cli.common import PriorFile, Scheduler, Workers, exit_if_failed
from diarizer.cli.run import diarize_job
from diarizer.corpus.batch import Batch
from diarizer.corpus.destination import Destinations, names_a_folder, write_file
from diarizer.corpus.jobs import Job, find_jobs
from diarizer.corpus.linked_folder import Entry, LinkedFolder, key_of
from diarizer.output.console import note, print_text
from diarizer.output.diarization import Diarization
from diarizer.output.formats import Format, delimited
from diarizer.output.pictures import clock
from diarizer.pipeline import Pipeline
from diarizer.recognition.results import statistics_in
from diarizer.recognition.statistics import Statistics
from diarizer.settings import Channels, Settings, check_threshold
from diarizer.text import printable
from gmmspec.console import EXPECTED_ERRORS, explain
from gmmspec.files import temporary_folder

_MOST_LISTED = 8  # Of one person's recordings, on a terminal.
# For each label, the seconds in each recording.
Appearances = dict[str, dict[str, float]]


def _heard(pipeline: Pipeline, job: Job, *, show_progress: bool) -> tuple[Diarization, list[Statistics]]:
    result = diarize_job(pipeline, job, show_progress=show_progress)
    return result, statistics_in(result, result.speakers, None, None, pipeline.prior)


def _by_key(found: list[Job]) -> tuple[dict[str, Job], int]:
    """The recordings without their copies, and how many could not be read."""
    recordings, failures = dict[str, Job](), 0
    for job in found:
        if job.path is None or job.path.is_fifo():
            raise ValueError("link takes files and folders, not a pipe")
        try:
            first = recordings.setdefault(key_of(job.path), job)
        except EXPECTED_ERRORS as error:
            note(explain(error))
            failures += 1
        else:
            if first is not job:
                note(f"{job.path} is left out, because it is a copy of {first.path}")
    return recordings, failures


def _appearances(entries: list[Entry]) -> Appearances:
    appearances: Appearances = defaultdict(dict)
    for name, labels, talk_times in sorted(entries, key=lambda entry: entry.name):
        for speaker, label in labels.items():
            appearances[label][name] = talk_times[speaker]
    return dict(sorted(appearances.items(), key=lambda each: (len(each[0]), each[0])))


def _as_csv(appearances: Appearances) -> str:
    rows = ((label, name, seconds) for label, own in appearances.items() for name, seconds in own.items())
    return delimited(["person", "recording", "talk_time"], rows)


def _for_reading(appearances: Appearances) -> str:
    lines = []
    for label, own in appearances.items():
        names = ", ".join(map(printable, list(own)[:_MOST_LISTED]))
        more = f" and {len(own) - _MOST_LISTED} more" * (len(own) > _MOST_LISTED)
        lines.append(f"{label}: {clock(sum(own.values()))} in {names}{more}\n")
    return "".join(lines)


def _without_clashes(names: dict[str, str], destinations: Destinations) -> dict[str, str]:
    """A result that is there before its recording's labels lacks them. It may be somebody's work, so it must stay."""
    kept = {}
    for key, name in names.items():
        if paths := destinations.files_of(name):
            note(f"{name} is not linked, because {paths[0]} is in the way; remove it, or give another folder")
        else:
            kept[key] = name
    return kept


def _write_results(linked: LinkedFolder, recordings: dict[str, Job], destinations: Destinations) -> None:
    """Those that are there already stay, since people may have corrected them."""
    for key, entry in linked.entries.items():
        if destinations.lacks(entry.name):
            result = linked.result(key)
            if key in recordings and "html" in destinations.formats:
                with opened(recordings[key].path) as given:
                    result = with_sound(result, given)
            destinations.add_where_lacking(result)


def link(
    *files: str,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Annotated[list[Format] | None, Parameter(alias="-f")] = None,
    threshold: float | None = None,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channels: Channels | None = None,
    prior: PriorFile = None,
    jobs: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Give each person one label in all recordings, and list who appears where.

    A terminal gets a line for each person, and a pipe gets CSV.

    Parameters
    ----------
    files
        Recordings, or folders of them.
    output
        A folder for that list and for each recording's result. Give it again with new recordings, and its labels stay.
    format
        Of the results, by default json. It may be repeated.
    threshold
        The least score that links two speakers. By default it rises with their number.
    speakers
        Their number in each recording, if it is known.
    min_speakers
        The fewest that a recording can have.
    max_speakers
        The most that a recording can have.
    channels
        Whether each channel is treated on its own. By default it is, if each holds its own party.
    jobs
        Start this many Dask workers.
    """
    if not files:
        raise ValueError("give recordings, as in `diarize link episodes/ -o linked/`; see --help")
    if not names_a_folder(output, several=True) and (output or format):
        raise ValueError("link writes a result for each recording, so give -o a folder")
    check_threshold(threshold)
    settings = Settings(
        speakers=speakers,
        min_speakers=min_speakers,
        max_speakers=max_speakers,
        channels=channels,
        prior=prior,
    )
    pipeline, found = Pipeline(settings), find_jobs(files)

    with ExitStack() as stack:
        folder = Path(output or stack.enter_context(temporary_folder()))
        linked = LinkedFolder(folder / "voices-heard", pipeline.prior)
        recordings, failures = _by_key(found)
        keys = {job.name: key for key, job in recordings.items()}
        work = partial(_heard, pipeline, show_progress=sys.stderr.isatty() and not (jobs or scheduler))
        batch = Batch(
            [job for key, job in recordings.items() if not linked.holds(key)], None, jobs, scheduler
        )
        failures += batch.run(work, lambda job, heard: linked.add(keys[job.name], *heard))
        if before := len(recordings.keys() & linked.entries.keys()):
            note(f"{before} of these recordings were linked before, and keep their speakers and labels")
        new = {
            key: job.name
            for key, job in recordings.items()
            if linked.holds(key) and key not in linked.entries
        }
        destinations = Destinations(
            str(folder), format, "json", True, {job.path for job in found if job.path}
        )
        linked.link(free := _without_clashes(linked.free_names(new), destinations), threshold)
        failures += len(new) - len(free)

        appearances = _appearances(list(linked.entries.values()))
        if output:
            _write_results(linked, recordings, destinations)
            write_file(folder / "people.csv", _as_csv(appearances))
    print_text(_for_reading(appearances) if sys.stdout.isatty() else _as_csv(appearances))
    if not output and sys.stdout.isatty():
        note("add -o FOLDER to get each recording's result, and to keep these labels for later recordings")
    exit_if_failed(failures, len(found))
