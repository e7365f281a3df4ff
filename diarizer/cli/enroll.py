"""`diarize enroll`: teaching the diarizer a voice."""

import sys

from diarizer.cli.common import PriorFile, VoicesFolder
from diarizer.corpus.jobs import find_jobs
from diarizer.output.console import note
from diarizer.recognition.store import Voices, tidy_name


def enroll(name: str, /, *files: str, voices: VoicesFolder, prior: PriorFile = None) -> None:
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
