"""`diarize enroll`: teaching the diarizer a voice."""

import re
import sys
from pathlib import Path

from diarizer.audio.inputs import Given
from diarizer.cli.common import PriorFile, VoicesFolder
from diarizer.cli.extract import saved_result
from diarizer.cli.run import as_tracks
from diarizer.corpus.jobs import find_jobs, refuse_terminal
from diarizer.output.console import note
from diarizer.recognition.store import Voices, tidy_name

_TIME = r"(?:\d+:){0,2}\d+(?:[.,]\d+)?"


def _seconds(clock: str) -> float:
    parts = reversed(clock.replace(",", ".").split(":"))
    return float(sum(float(part) * 60**power for power, part in enumerate(parts)))


def _span(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(rf"\s*({_TIME})\s*[-\u2013]\s*({_TIME})\s*", text)):
        raise ValueError(f"give a time range as START-END, such as 12.5-40 or 1:30-2:10; got {text!r}")
    start, end = _seconds(match[1]), _seconds(match[2])
    if end <= start:
        raise ValueError(f"a time range cannot run from {match[1]} to {match[2]}")
    return start, end


def enroll(
    name: str,
    /,
    *files: str,
    voices: VoicesFolder,
    channel: int | None = None,
    time: list[str] | None = None,
    result: Path | None = None,
    speaker: str | None = None,
    tracks: bool = False,
    prior: PriorFile = None,
) -> None:
    """Enrol a speaker, or add to one. A minute of speech is plenty.

    Parameters
    ----------
    files
        Recordings, or folders of them. Unless the options narrow it, all their speech must be that speaker's.
    channel
        Take only this one, counted from 1.
    time
        Take only this range, such as 12.5-40 or 1:30-2:10. It may be repeated.
    result
        Who spoke when in the recording, as our JSON or as RTTM, to take only one speaker.
    speaker
        That speaker, such as speaker_2.
    tracks
        The files are the tracks of one recording, in the order in which they were diarized.
    """
    if not (jobs := find_jobs(files)):
        raise ValueError("give a name and one or more recordings")
    for job in jobs:
        refuse_terminal(job)
        if job.path and job.path.suffix.lower() in (".json", ".rttm"):
            raise ValueError(f"a result has no sound; give its recording, and --result {job.path}")
    if speaker and not result:
        raise ValueError("--speaker needs the --result that has that speaker")
    if tracks and not (result or channel):
        raise ValueError("--tracks needs a --result or a --channel, to say whose speech is meant")
    recordings: list[Given] = [job.path or sys.stdin.buffer for job in jobs]
    if tracks:
        paths, job = as_tracks(files, jobs)
        recordings, jobs = [paths], [job]
    elif result and len(jobs) > 1:
        raise ValueError("a result belongs to one recording; give one file, or its tracks with --tracks")
    (store := Voices(voices, prior)).add(
        name,
        recordings,
        channel=channel,
        spans=list(map(_span, time)) if time else None,
        result=saved_result(result, jobs[0].name) if result else None,
        speaker=speaker,
    )
    note(f"{tidy_name(name)} is enrolled with {store.seconds()[tidy_name(name)]:.0f} s of speech")
