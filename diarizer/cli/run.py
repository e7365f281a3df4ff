"""`diarize` without a subcommand: who spoke when."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from diarizer.cli.common import PriorFile, Scheduler, Workers, exit_if_failed, summarise
from diarizer.corpus.batch import Batch
from diarizer.corpus.destination import Destination
from diarizer.corpus.jobs import Job, as_file, find_jobs
from diarizer.output.console import note
from diarizer.output.diarization import Diarization
from diarizer.output.formats import Format
from diarizer.output.pictures import clock
from diarizer.pipeline import Pipeline
from diarizer.progress import Progress
from diarizer.settings import Method, SegmenterName, Settings
from gmmspec import BackendName


@contextmanager
def _progress(name: str, wanted: bool) -> Iterator[Progress | None]:
    if not wanted:
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(name)) as status:
        yield lambda stage, seconds: status.update(Text(f"{name}: {stage}, {clock(seconds)}"))


def _diarize_job(pipeline: Pipeline, show_progress: bool, keep_sound: bool, job: Job) -> Diarization:
    with as_file(job) as path, _progress(job.name, show_progress) as progress:
        result = replace(pipeline.run(path, progress=progress), name=job.name)
        if path != job.path and result.sound and keep_sound:
            # The copy of a pipe is about to go, and a report needs the sound again.
            result = replace(result, sound=(BytesIO(path.read_bytes()), *result.sound[1:]))
    return result


def run(
    *files: str,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Annotated[Format | None, Parameter(alias="-f")] = None,
    transcript: Path | None = None,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channel: int | None = None,
    array: Path | None = None,
    speech: Path | None = None,
    segmenter: SegmenterName | None = None,
    segmenter_model: Path | None = None,
    method: Method | None = None,
    voices: Path | None = None,
    prior: PriorFile = None,
    backend: BackendName = "auto",
    jobs: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find who spoke when.

    A terminal gets a summary, and a pipe gets RTTM. For a page that plays the sound:
    `diarize meeting.mp3 -o report.html`

    The commands below do other jobs, and each has its own `--help`.

    Parameters
    ----------
    files
        Sound or video files, folders of them, feature files (HTK, .npy), or - for standard input.
    output
        A file, whose suffix gives the format, or a folder for one file per recording.
    format
        By default rttm, or text with a transcript.
    transcript
        Whisper JSON, SRT or WebVTT, to get who said what.
    speakers
        Their number, if it is known.
    min_speakers
        The fewest that there can be.
    max_speakers
        The most that there can be.
    channel
        The one to use, counted from 1. By default all are used.
    array
        The microphones' positions, as JSON, to beamform and to tell speakers apart by direction.
    speech
        Known speech regions, as an RTTM, UEM or lab file.
    segmenter
        By default mixtures. neural also finds overlapping speech, but is slower and downloads a model.
    segmenter_model
        The neural segmenter's ONNX file, or a folder with it, in place of the download.
    method
        By default bayes. paper is that of Gonina et al., and the one for feature files.
    voices
        A folder from `diarize enroll`, to put names on the known speakers.
    backend
        Where the mixtures run.
    """
    if not files:
        raise ValueError("give a recording, as in `diarize meeting.wav`; see --help")
    recordings = find_jobs(files)
    several = len(files) > 1 or Path(files[0]).is_dir()
    if transcript and len(recordings) > 1:
        raise ValueError("a transcript belongs to one recording, but several were given")
    settings = Settings(
        method=method,
        speakers=speakers,
        min_speakers=min_speakers,
        max_speakers=max_speakers,
        speech=speech and speech.absolute(),  # Workers read it, wherever they were started.
        segmenter=segmenter,
        segmenter_model=segmenter_model,
        channel=channel,
        array=array,
        prior=prior,
        voices=voices,
        transcript=transcript,
        backend=backend,
    )
    pipeline = Pipeline(settings)  # What is wrong for every recording is said once, before the work.
    named = (transcript, speech, segmenter_model, prior, array)
    inputs = {path for path in (*named, *(job.path for job in recordings)) if path}
    destination = Destination(output, format, "text" if transcript else "rttm", several, inputs)
    batch = Batch(recordings, destination.folder, jobs, scheduler)
    summary_only = sys.stdout.isatty() and not (output or format or transcript)
    is_watched = sys.stderr.isatty() and not batch.on_dask
    if batch.finished:
        note(f"skipping {len(batch.finished)} finished recordings; delete their results to do them again")

    def deliver(job: Job, result: Diarization) -> None:
        if not summary_only:
            destination.add(result)
        if not result:
            note(f"no speech found in {job.path or 'standard input'}")
        elif summary_only or is_watched:
            summarise(result, on_stderr=not summary_only)

    work = partial(_diarize_job, pipeline, is_watched, destination.format == "html")
    failures = batch.run(work, deliver)
    destination.finish()
    if summary_only and failures < len(recordings):
        note("add -o report.html for a page with the sound, or -f text for the turns")
    exit_if_failed(failures, len(recordings))
