"""The `diarize` command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import App, Group, Parameter, validators

from diarizer import corpus
from diarizer.arrays import cli as arrays
from diarizer.arrays.geometry import as_geometry
from diarizer.batch import STANDARD_STREAM, Destination, Job, as_file, find_jobs
from diarizer.commands import PriorFile, Scheduler, Workers, exit_if_failed, note, summarise
from diarizer.live import cli as live
from diarizer.output.formats import Format
from diarizer.output.pictures import clock
from diarizer.pipeline import Method, Progress, check_channels, diarize, speaker_range
from diarizer.prior import Prior
from diarizer.recognition import cli as recognition
from diarizer.recognition.store import Voices
from diarizer.result import Diarization
from diarizer.transcripts import Line, attribute, read_transcript
from gmmspec.toolkit import BackendName, run_command


def _refuse_hyphen_as_path(_: object, value: object) -> None:
    if isinstance(value, Path) and str(value) == STANDARD_STREAM:
        raise ValueError("It takes a path, not standard input or output.")


app = App(
    name="diarize",
    version=lambda: version("gmmspec"),
    default_parameter=Parameter(negative=(), validator=_refuse_hyphen_as_path),
)
_VOICES, _ARRAYS, _LIVE, _ACCURACY = map(
    Group.create_ordered, ("Known voices", "Microphone arrays", "Live sound", "Scoring and training")
)
app.command(recognition.enroll, group=_VOICES)
app.command(recognition.identify, group=_VOICES)
recognition.voices_app.group = _VOICES
app.command(recognition.voices_app)
app.command(arrays.locate, group=_ARRAYS)
app.command(arrays.separate, group=_ARRAYS)
app.command(live.serve, group=_LIVE)
app.command(live.stream, group=_LIVE)
app["--help"].group = app["--version"].group = Group.create_ordered("About")


@contextmanager
def _progress(name: str, wanted: bool) -> Iterator[Progress | None]:
    if not wanted:
        yield None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(name)) as status:
        yield lambda stage, seconds: status.update(Text(f"{name}: {stage}, {clock(seconds)}"))


def _diarize_job(
    options: dict[str, Any], lines: list[Line] | None, show_progress: bool, keep_sound: bool, job: Job
) -> Diarization:
    with as_file(job) as path, _progress(job.name, show_progress) as progress:
        result = replace(diarize(path, progress=progress, **options), name=job.name)
        if path != job.path and result.sound and keep_sound:
            # The copy of a pipe is about to go, and a report needs the sound again.
            result = replace(result, sound=(BytesIO(path.read_bytes()), *result.sound[1:]))
    return result if lines is None else replace(result, transcript=attribute(lines, result.turns))


@app.default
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
    # What is wrong for every recording is said once, before the work.
    speaker_range(speakers, min_speakers, max_speakers)
    check_channels(channel, array)
    lines = read_transcript(transcript) if transcript else None
    knowledge = Prior.load(prior, backend)
    options: dict[str, Any] = {
        "speakers": speakers,
        "min_speakers": min_speakers,
        "max_speakers": max_speakers,
        "method": method,
        "channel": channel,
        "array": array and as_geometry(array),
        "speech": speech and speech.absolute(),
        "backend": backend,
        "prior": knowledge,
        "voices": voices and Voices(voices, knowledge).recognizer(),
    }
    inputs = {path for path in (transcript, speech, prior, array, *(job.path for job in recordings)) if path}
    destination = Destination(output, format, "text" if transcript else "rttm", several, inputs)
    on_dask = bool(jobs or scheduler)
    summary_only = sys.stdout.isatty() and not (output or format or transcript)
    is_watched = sys.stderr.isatty() and not on_dask
    pending = [job for job in recordings if not (on_dask and destination.holds(job))]
    if skipped := len(recordings) - len(pending):
        note(f"skipping {skipped} finished recordings; delete their results to do them again")

    def deliver(job: Job, result: Diarization) -> None:
        if not summary_only:
            destination.add(result)
        if not result:
            note(f"no speech found in {job.path or 'standard input'}")
        elif summary_only or is_watched:
            summarise(result, on_stderr=not summary_only)

    work = partial(_diarize_job, options, lines, is_watched, destination.format == "html")
    failures = corpus.deliver_all(corpus.outcomes(work, pending, jobs, scheduler), deliver)
    destination.finish()
    if summary_only and failures < len(recordings):
        note("add -o report.html for a page with the sound, or -f text for the turns")
    exit_if_failed(failures, len(recordings))


@app.command(group=_ACCURACY)
def score(
    reference: Path,
    hypothesis: Path,
    /,
    *,
    collar: Annotated[float, Parameter(validator=validators.Number(gte=0, lt=np.inf))] = 0.0,
    skip_overlap: bool = False,
    uem: Path | None = None,
) -> None:
    """Print the diarization error rate and its three parts, in percent.

    Parameters
    ----------
    reference
        An RTTM file, or a folder of them.
    hypothesis
        Likewise.
    collar
        Seconds to forgive on each side of a reference boundary.
    skip_overlap
        Leave out where reference speakers overlap.
    uem
        Score only the regions in this file.
    """
    from diarizer import scoring

    results, notes = scoring.score_files(reference, hypothesis, collar, skip_overlap, uem)
    for text in notes:
        note(text)
    print(scoring.table(results))


@app.command(group=_ACCURACY)
def train(
    speech: Path, nonspeech: Path, /, *, output: Annotated[Path, Parameter(alias="-o")], credit: str = ""
) -> None:
    """Train a prior for your own language or channel, to be used with --prior.

    Parameters
    ----------
    speech
        A folder of clean recordings with one speaker each. A few hundred speakers work well.
    nonspeech
        A folder of music and other sounds without speech.
    output
        The file to write.
    credit
        Whose data it is; kept in the file.
    """
    from diarizer.training.prior import train_prior

    if not output.resolve().parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in an existing folder")
    train_prior(speech, nonspeech, credit, note).save(output)


def main() -> None:
    run_command("diarize", app, hyphen=STANDARD_STREAM)
