"""`diarize` without a subcommand: who spoke when."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from diarizer.audio.parts import Replayable, SoundTracks, TrackFiles
from diarizer.audio.recording import name_of
from diarizer.cli.common import (
    ByWord,
    Formats,
    Outputs,
    PriorFile,
    Scheduler,
    Threshold,
    Workers,
    exit_if_failed,
    summarise,
)
from diarizer.corpus.batch import Batch
from diarizer.corpus.destination import Destinations
from diarizer.corpus.jobs import Job, as_file, find_jobs
from diarizer.output.console import note
from diarizer.output.diarization import Diarization
from diarizer.output.pictures import clock
from diarizer.pipeline import Pipeline
from diarizer.progress import Progress
from diarizer.settings import Channels, Method, SegmenterName, Settings
from diarizer.text import printable
from gmmspec import BackendName


@contextmanager
def _progress(name: str, wanted: bool) -> Iterator[Progress | None]:
    if not wanted:
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    def show(stage: str, seconds: float, total: float | None) -> None:
        status.update(Text(f"{name}: {stage}, {clock(seconds)}" + (f" of {clock(total)}" if total else "")))

    with Console(stderr=True).status(Text(name)) as status:
        yield show


def _in_memory(sound: tuple[Any, ...], path: Path) -> tuple[Any, ...]:
    """A result's sound, with the content of this file in place of its path."""
    recording, content = sound[0], Replayable(BytesIO(path.read_bytes()))
    return replace(recording, file=content) if isinstance(recording, SoundTracks) else content, *sound[1:]


def diarize_job(
    pipeline: Pipeline, job: Job, *, show_progress: bool, keep_sound: bool = False
) -> Diarization:
    with as_file(job) as path, _progress(job.name, show_progress) as progress:
        result = pipeline.run(path, progress=progress, name=job.name)
        if path != job.path and result.sound:
            # The copy of a pipe is about to go, and a report needs the sound again.
            result = replace(result, sound=_in_memory(result.sound, path) if keep_sound else None)
    return result


def _diarize_tracks(pipeline: Pipeline, paths: list[Path], job: Job, *, show_progress: bool) -> Diarization:
    with _progress(job.name, show_progress) as progress:
        return pipeline.run(paths, progress=progress, name=job.name)


def as_tracks(files: Sequence[str], found: list[Job]) -> tuple[list[Path], Job]:
    """The paths of one recording's tracks, and a job that stands for them all."""
    paths = [job.path for job in found if job.path]
    if len(paths) < len(found) or len(paths) < 2:
        raise ValueError("--tracks takes two or more files, or a folder of them")
    if len(files) > 1 and any(Path(given).is_dir() for given in files):
        raise ValueError("--tracks makes one recording, so it takes files or just one folder")
    name = Path(files[0]).resolve().name if len(files) == 1 else name_of(TrackFiles(tuple(paths)))
    return [path.absolute() for path in paths], Job(max(paths, key=lambda path: path.stat().st_mtime), name)


def run(
    *files: str,
    output: Outputs = None,
    format: Formats = None,
    transcribe: bool = False,
    model: str | None = None,
    language: str | None = None,
    transcript: Path | None = None,
    words: ByWord = False,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channel: int | None = None,
    channels: Channels | None = None,
    tracks: bool = False,
    array: Path | None = None,
    speech: Path | None = None,
    segmenter: SegmenterName | None = None,
    segmenter_model: Path | None = None,
    method: Method | None = None,
    voices: Path | None = None,
    threshold: Threshold = None,
    prior: PriorFile = None,
    backend: BackendName = "auto",
    jobs: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Find who spoke when, and who said what.

    A terminal gets a summary, and a pipe gets RTTM. For a page that plays the sound:
    `diarize meeting.mp3 -o report.html`

    The commands below do other jobs, and each has its own `--help`.

    Parameters
    ----------
    files
        Sound or video files, folders of them, feature files (HTK, .npy), or - for standard input.
    transcribe
        Get who said what from Whisper, whose model is downloaded the first time.
    model
        Whisper's size, by default small, or the hub name or folder of a model in CTranslate2's format.
    language
        Its code, such as en. By default it is recognized.
    transcript
        Subtitles or a recognizer's output (JSON, TSV, CTM), to get who said what from those.
    speakers
        Their number, if it is known.
    min_speakers
        The fewest that there can be.
    max_speakers
        The most that there can be.
    channel
        The one to use, counted from 1. By default all are used.
    channels
        Whether each channel or sound track is treated on its own. By default it is, if each holds its own party.
    tracks
        The files are the tracks of one recording, and begin at the same moment.
    array
        The microphones' positions, as JSON, to beamform and to tell speakers apart by direction.
    speech
        Known speech regions, as an RTTM, UEM, lab or Kaldi file, or a folder of them.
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
    recordings = found = find_jobs(files)
    if tracks:
        track_paths, job = as_tracks(files, found)
        recordings = [job]
    several = not tracks and (len(files) > 1 or Path(files[0]).is_dir())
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
        channels=channels,
        array=array,
        prior=prior,
        voices=voices,
        threshold=threshold,
        transcript=transcript,
        transcribe=transcribe,
        model=model,
        language=language,
        backend=backend,
    )
    has_words = settings.transcribes or transcript is not None
    if words and not has_words:
        raise ValueError("--words needs --transcribe or --transcript")
    is_watched = sys.stderr.isatty() and not (jobs or scheduler)
    named = (transcript, speech, segmenter_model, prior, array)
    inputs = {path for path in (*named, *(job.path for job in found)) if path}
    destination = Destinations(output, format, "text" if has_words else "rttm", several, inputs)
    if settings.transcribes and destination.formats == {"rttm"}:
        raise ValueError("RTTM holds no words; add another output, such as -o result.json")
    with _progress("loading the model", is_watched and settings.transcribes):
        pipeline = Pipeline(settings)  # What is wrong for every recording is said once, before the work.
    options = vars(settings) | {
        "backend": None,  # All give the same result.
        "model": Path(model) if model and Path(model).is_dir() else model,
        "words": words,
        "tracks": track_paths if tracks else None,
    }
    batch = Batch(recordings, destination, jobs, scheduler, options)
    summary_only = sys.stdout.isatty() and not (output or format or has_words)
    if batch.finished:
        note(f"skipping {len(batch.finished)} finished recordings; delete their results to do them again")

    def deliver(job: Job, result: Diarization) -> None:
        if not summary_only:
            destination.add(result.by_word() if words and result.transcript else result)
        if not result:
            note(f"no speech found in {job.path or 'standard input'}")
        elif summary_only or is_watched:
            summarise(result, on_stderr=not summary_only)
        elif result.scores and "json" not in destination.formats:
            matches = (f"{printable(name)} scores {score:.1f}" for name, score in result.scores.items())
            note(f"{job.name}: {', '.join(matches)}")

    if tracks:
        work = partial(_diarize_tracks, pipeline, track_paths, show_progress=is_watched)
    else:
        work = partial(
            diarize_job, pipeline, show_progress=is_watched, keep_sound="html" in destination.formats
        )
    failures = batch.run(work, deliver)
    destination.finish()
    if summary_only and failures < len(recordings):
        note("add -o report.html for a page with the sound, or -f text for the turns")
    exit_if_failed(failures, len(recordings))
