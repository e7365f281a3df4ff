"""From a recording to turns."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from diarizer.annotations import regions_of
from diarizer.arrays.geometry import ArraySpec, as_geometry
from diarizer.arrays.listening import Listener, Signatures
from diarizer.arrays.seated import SeatedModel
from diarizer.arrays.seats import find_seats
from diarizer.audio import RATE, Recording, path_of, read_audio
from diarizer.bayes import BayesModel
from diarizer.cluster import SpeakerModel, cluster
from diarizer.feature_files import is_feature_file, read_features
from diarizer.features import FRAME_RATE, Spectrogram, cepstra, gaussianize
from diarizer.paper import CEPSTRA, PaperModel
from diarizer.prior import Prior, as_prior
from diarizer.recognition.speakers import Recognizer
from diarizer.recognition.store import as_recognizer
from diarizer.result import Diarization
from diarizer.speech import find_speech
from diarizer.turns import DiarizationWarning, Turn, runs, turns_from
from gmmspec.toolkit import Array, BackendName, FilePath

Method = Literal["bayes", "paper"]
Regions = FilePath | Iterable[tuple[float, float]]
Spans = list[tuple[float, float]]
Progress = Callable[[str, float], object]

_MOST_SPEAKERS = 100
PAUSE_WITHIN_TURN = 0.9  # Seconds. A shorter pause does not end a speaker's turn.


def speaker_range(speakers: int | None, fewest: int | None, most: int | None) -> tuple[int, float]:
    for count in (speakers, fewest, most):
        if count is not None and not (isinstance(count, int | np.integer) and 0 < count <= _MOST_SPEAKERS):
            raise ValueError(
                f"a number of speakers must be a whole number from 1 to {_MOST_SPEAKERS}, got {count}"
            )
    low, high = max(speakers or 1, fewest or 1), min(speakers or inf, most or inf)
    if low > high:
        raise ValueError(f"there cannot be at least {low} speakers and at most {high}")
    return low, high


def _known_speech(spans: Spans, name: str, frames: int) -> Array:
    speech = np.zeros(frames, bool)
    for start, end in spans:
        if not 0 <= start <= end < inf:
            raise ValueError(f"a speech region cannot run from {start} to {end}")
        speech[round(start * FRAME_RATE) : round(end * FRAME_RATE)] = True
    if (last := max((end for _, end in spans), default=0)) > frames / FRAME_RATE + 1:
        note = f"{name}: the speech regions run to {last:.1f} s, but the recording ends at {frames / FRAME_RATE:.1f} s"
        warnings.warn(note, DiarizationWarning, stacklevel=3)
    return speech


def _paper_model(features: Array, speech: Array, fewest: int, backend: BackendName) -> SpeakerModel[Any]:
    stretches = [end - start for start, end, spoken in runs(speech) if spoken]
    return PaperModel(gaussianize(features), stretches, fewest, backend)


def check_channels(channel: int | None, array: object) -> None:
    if channel is not None and array is not None:
        raise ValueError("an array needs all channels; give a channel or an array, not both")


def speaker_model(
    spectrogram: Spectrogram,
    speech: Array,
    method: Method,
    prior: Prior,
    fewest: int = 1,
    backend: BackendName = "auto",
    signatures: Signatures | None = None,
) -> SpeakerModel[Any]:
    """The model that `cluster` takes, for a recording with some speech."""
    if method == "paper":
        frames = np.flatnonzero(speech)
        parts = np.array_split(frames, len(frames) // 50_000 + 1)
        return _paper_model(
            np.concatenate([cepstra(spectrogram[part], CEPSTRA) for part in parts]), speech, fewest, backend
        )
    blocks = prior.voice.embed(spectrogram, speech)
    if signatures and (seats := find_seats(signatures, blocks.positions)):
        return SeatedModel(blocks, seats, prior.voice.spread, fewest, backend)
    return BayesModel(blocks, prior.voice.spread, fewest, backend)


def clustered(model: SpeakerModel[Any], fewest: int = 1, most: float = inf) -> list[Any]:
    return deque(cluster(model, fewest=fewest, most=most), maxlen=1)[0]


def _turns(
    model: SpeakerModel[Any],
    speech: Array,
    fewest: int,
    most: float,
    pause: float,
) -> tuple[Turn, ...]:
    found = clustered(model, fewest, most)
    labels, confidences = model.labels(found)
    overlaps = model.overlaps(found, labels) if isinstance(model, SeatedModel) else None
    return turns_from(speech, labels, confidences, FRAME_RATE, pause, overlaps)


def _reported(chunks: Iterable[Array], progress: Progress) -> Iterator[Array]:
    samples = 0
    for chunk in chunks:
        progress("reading", (samples := samples + len(chunk)) / RATE)
        yield chunk


def _name_of(recording: Recording) -> str:
    name = path_of(recording) or getattr(recording, "name", None)
    return Path(name).stem if isinstance(name, str | Path) else "recording"


def _from_features(
    path: Path, spans: Spans | None, fewest: int, most: float, backend: BackendName
) -> Diarization:
    features = read_features(path)
    speech = np.ones(len(features), bool) if spans is None else _known_speech(spans, path.stem, len(features))
    turns: tuple[Turn, ...] = ()
    if speech.any():
        turns = _turns(_paper_model(features[speech], speech, fewest, backend), speech, fewest, most, 0)
    return _counted(Diarization(turns, path.stem, len(speech) / FRAME_RATE), speech, fewest)


def _counted(result: Diarization, speech: Array, fewest: int) -> Diarization:
    if 0 < len(result.speakers) < fewest:
        told_apart = f"only {len(result.speakers)} of {fewest} speakers could be told apart"
        note = f"{result.name}: {told_apart} in {speech.sum() / FRAME_RATE:.0f} s of speech"
        warnings.warn(note, DiarizationWarning, stacklevel=3)
    return result


def diarize(
    recording: Recording,
    *,
    method: Method | None = None,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    speech: Regions | None = None,
    channel: int | None = None,
    array: ArraySpec | None = None,
    sample_rate: float | None = None,
    prior: FilePath | Prior | None = None,
    voices: FilePath | Recognizer | None = None,
    backend: BackendName = "auto",
    progress: Progress | None = None,
) -> Diarization:
    """Find who spoke when in a recording.

    Args:
        recording: The path of a sound, video or feature file, a binary file object, or an array of samples.
        method: "bayes", or "paper" for that of Gonina et al. By default the former, except for feature files.
        speakers: Their number, if it is known.
        min_speakers: The fewest that there can be.
        max_speakers: The most that there can be.
        speech: Known speech regions: an RTTM, UEM or lab file, or pairs of start and end in seconds.
        channel: The one to use, counted from 1. By default all are used.
        array: A JSON file with the microphones' positions, or those positions, to beamform and use direction.
        sample_rate: Of an array of samples, in hertz.
        prior: A file that `diarize train` wrote.
        voices: A folder of enrolled voices, whose names the known speakers then get.
        backend: Where the mixtures run, as for `gmmspec.GMM`.
        progress: Called with the name of the stage and the seconds of sound read so far.
    """
    if method not in (None, "bayes", "paper"):
        raise ValueError(f"method must be bayes or paper, got {method!r}")
    fewest, most = speaker_range(speakers, min_speakers, max_speakers)
    check_channels(channel, array)
    name, path, progress = _name_of(recording), path_of(recording), progress or (lambda *_: None)
    regions = regions_of(name, speech) if isinstance(speech, str | PathLike) else speech
    spans = None if regions is None else list(regions)
    if path and is_feature_file(path):
        if method == "bayes" or voices or array is not None:
            raise ValueError(
                f"{path} holds features, which only the paper's method can use, without voices or an array"
            )
        return _from_features(path, spans, fewest, most, backend)

    prior = as_prior(prior, backend)
    recognizer = as_recognizer(voices, prior)
    listener = Listener(None if array is None else as_geometry(array), backend)
    if channel is not None or (method == "paper" and array is None):
        chunks = read_audio(recording, channel, sample_rate)
    else:
        chunks = listener.sound(recording, sample_rate)
    spectrogram = Spectrogram(_reported(chunks, progress), backend)
    duration = len(spectrogram) / FRAME_RATE
    sound = (
        None if hasattr(recording, "read") else (path.absolute() if path else recording, channel, sample_rate)
    )

    progress("finding speech", duration)
    flags = find_speech(spectrogram, prior) if spans is None else _known_speech(spans, name, len(spectrogram))
    progress("telling speakers apart", duration)
    if not flags.any():
        return Diarization((), name, duration, sound=sound)
    model = speaker_model(
        spectrogram, flags, method or "bayes", prior, fewest, backend, listener.signatures()
    )
    names_for = recognizer and partial(recognizer.names_for, spectrogram)
    del spectrogram, listener  # They are most of the memory, and the loop has no use for them.
    turns = _turns(model, flags, fewest, most, PAUSE_WITHIN_TURN if spans is None else 0)
    result = _counted(Diarization(turns, name, duration, sound=sound), flags, fewest)
    return result.rename(names_for(turns)) if names_for else result
