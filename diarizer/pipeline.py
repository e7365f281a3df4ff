"""The diarizer as a row of stages: read, features, segment, speaker model, the loop, name, attach words.

The last stage, writing, is a method of the result.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from diarizer.arrays.beamformer import Beamformer
from diarizer.arrays.delays import DelayMeter
from diarizer.arrays.geometry import ArraySpec, as_geometry
from diarizer.arrays.locations import find_locations
from diarizer.arrays.spatial_model import SpatialModel
from diarizer.audio import RATE, Recording, read_audio, read_channels
from diarizer.audio.channels import mixed
from diarizer.audio.recording import name_of, path_of
from diarizer.cluster import SpeakerModel
from diarizer.features import FRAME_RATE, Features, Spectrogram
from diarizer.features.files import is_feature_file, read_features
from diarizer.output.diarization import Diarization
from diarizer.prior import Prior, as_prior
from diarizer.recognition.speakers import Recognizer
from diarizer.recognition.store import as_recognizer
from diarizer.result import DiarizationWarning, Turn
from diarizer.segmentation.custom import Segmenter, checked_speech
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.speech import find_speech
from diarizer.segmentation.turns import PAUSE_WITHIN_TURN, turns_from
from diarizer.settings import Method, Regions, Settings, Spans, as_settings
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.custom import CheckedModel, SpeakerModelFactory
from diarizer.speakers.labels import Labels, label_frames
from diarizer.speakers.paper import PaperModel
from diarizer.transcripts.annotations import regions_of
from diarizer.transcripts.reader import read_transcript
from gmmspec import Array, BackendName
from gmmspec.files import FilePath

Progress = Callable[[str, float], object]


def _no_progress(stage: str, seconds: float) -> None:
    """For a caller who does not watch."""


class Pipeline:
    """Settings with their files loaded, and a method for each stage. It serves any number of recordings.

    Args:
        settings: By default, `Settings()`.
        prior: In place of that of the settings. It may be loaded already.
        voices: Likewise.
        segmenter: Your own way to find speech.
        speaker_model: Your own way to tell speakers apart.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        prior: FilePath | Prior | None = None,
        voices: FilePath | Recognizer | None = None,
        segmenter: Segmenter | None = None,
        speaker_model: SpeakerModelFactory | None = None,
    ) -> None:
        self.settings = settings = as_settings(settings)
        for name, stage, rival in (
            ("segmenter", segmenter, "speech"),
            ("speaker_model", speaker_model, "method"),
        ):
            if stage is not None and not callable(stage):
                raise ValueError(f"{name} must be a function or a class, got a {type(stage).__name__}")
            if stage is not None and getattr(settings, rival) is not None:
                raise ValueError(f"give {name} or {rival}, not both")
        self._own_segmenter, self._own_model = segmenter, speaker_model
        self.prior = as_prior(settings.prior if prior is None else prior, settings.backend)
        self.recognizer = as_recognizer(settings.voices if voices is None else voices, self.prior)
        self._geometry = None if settings.array is None else as_geometry(settings.array)
        self._transcript = None if settings.transcript is None else read_transcript(settings.transcript)

    def run(
        self, recording: Recording, sample_rate: float | None = None, progress: Progress | None = None
    ) -> Diarization:
        """All the stages. The arguments are those of `diarize`."""
        if (path := path_of(recording)) and is_feature_file(path):
            return self._attach_words(self._run_on_feature_file(path))
        progress = progress or _no_progress

        spans = self._known_spans(name_of(recording))  # A fault in their file shows before hours are read.
        features = self.read(recording, sample_rate, progress)
        result = Diarization((), features.name, features.duration, sound=features.source)

        progress("finding speech", result.duration)
        speech = self.segment(features, spans)

        progress("telling speakers apart", result.duration)
        if speech.any():
            model = self.speaker_model(features, speech)
            names_for = self.recognizer and partial(self.recognizer.names_for, features.spectrogram)
            del features  # It is most of the memory, and the loop has no use for it.
            pause = PAUSE_WITHIN_TURN if spans is None else 0  # Known regions are kept exactly.
            result = replace(result, turns=self._turns(result.name, speech, self.label(model), pause))
            if names_for:
                result = result.rename(names_for(result.turns))
        return self._attach_words(result)

    def read(
        self, recording: Recording, sample_rate: float | None = None, progress: Progress = _no_progress
    ) -> Features:
        """Decode, bring the channels down to one, and take the spectrogram, all in one pass."""
        channel, backend = self.settings.channel, self.settings.backend
        spatial: Beamformer | DelayMeter | None = None
        if self._geometry is not None:
            spatial = Beamformer(self._geometry, backend)
            sound = spatial.mono(self._geometry.read(recording, sample_rate))
        elif channel is None and self.settings.method != "paper":
            spatial = DelayMeter(backend)
            sound = mixed(spatial.measure(read_channels(recording, sample_rate)))
        else:
            sound = read_audio(recording, channel, sample_rate)
        spectrogram = Spectrogram(_reported(sound, progress), backend)

        source = None  # A file object may not give its sound twice.
        if not hasattr(recording, "read"):
            path = path_of(recording)
            source = (path.absolute() if path else recording, channel, sample_rate)
        return Features(spectrogram, name_of(recording), spatial.directions() if spatial else None, source)

    def segment(self, features: Features, spans: Spans | None = None) -> Array:
        """A flag for each frame, set where somebody speaks. `spans` are the known regions, if they have been read."""
        if self._own_segmenter is not None:
            return checked_speech(self._own_segmenter, features)
        spans = self._known_spans(features.name) if spans is None else spans
        if spans is not None:
            return known_speech(spans, features.name, features.frames)
        return find_speech(features.spectrogram, self.prior)

    def speaker_model(self, features: Features, speech: Array) -> SpeakerModel[Any]:
        """The model that the clustering loop takes, for a recording with some speech."""
        prior, fewest, backend = self.prior, self.settings.fewest, self.settings.backend
        if self._own_model is not None:
            return CheckedModel(self._own_model(features, speech, self.settings), int(speech.sum()))
        if self.settings.method == "paper":
            return PaperModel.from_spectrogram(features.spectrogram, speech, fewest, backend)
        blocks = prior.voice.embed(features.spectrogram, speech)
        if features.directions and (locations := find_locations(features.directions, blocks.positions)):
            return SpatialModel(blocks, locations, prior.voice.spread, prior.merge_rule, fewest, backend)
        return BayesModel(blocks, prior.voice.spread, prior.merge_rule, fewest, backend)

    def label(self, model: SpeakerModel[Any]) -> Labels:
        """Run the clustering loop, and give each frame of speech its speaker."""
        return label_frames(model, self.settings.fewest, self.settings.most)

    def _known_spans(self, name: str) -> Spans | None:
        regions = self.settings.speech
        return regions_of(name, regions) if isinstance(regions, str | PathLike) else regions

    def _turns(self, name: str, speech: Array, labels: Labels, pause: float) -> tuple[Turn, ...]:
        turns = turns_from(
            speech, labels.speakers, labels.confidences, FRAME_RATE, pause, labels.second_speakers
        )
        if (count := len({turn.speaker for turn in turns})) < self.settings.fewest:
            told_apart = f"only {count} of {self.settings.fewest} speakers could be told apart"
            note = f"{name}: {told_apart} in {speech.sum() / FRAME_RATE:.0f} s of speech"
            warnings.warn(note, DiarizationWarning, stacklevel=4)
        return turns

    def _attach_words(self, result: Diarization) -> Diarization:
        return result if self._transcript is None else result.with_transcript(self._transcript)

    def _run_on_feature_file(self, path: Path) -> Diarization:
        """Without sound, only the paper's method applies, and all frames are speech unless regions are given."""
        settings, holds = self.settings, f"{path} holds features, which only the paper's method can use"
        if settings.method == "bayes" or self.recognizer or self._geometry:
            raise ValueError(f"{holds}, without voices or an array")
        if self._own_segmenter is not None or self._own_model is not None:
            raise ValueError(f"{holds}, without a segmenter or a speaker model of your own")
        spans, matrix = self._known_spans(path.stem), read_features(path)
        speech = np.ones(len(matrix), bool) if spans is None else known_speech(spans, path.stem, len(matrix))
        turns: tuple[Turn, ...] = ()
        if speech.any():
            model = PaperModel.from_features(matrix[speech], speech, settings.fewest, settings.backend)
            turns = self._turns(path.stem, speech, self.label(model), pause=0)
        return Diarization(turns, path.stem, len(speech) / FRAME_RATE)


def _reported(chunks: Iterable[Array], progress: Progress) -> Iterator[Array]:
    samples = 0
    for chunk in chunks:
        samples += len(chunk)
        progress("reading", samples / RATE)
        yield chunk


def diarize(
    recording: Recording,
    settings: Settings | None = None,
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
    transcript: FilePath | None = None,
    backend: BackendName | None = None,
    segmenter: Segmenter | None = None,
    speaker_model: SpeakerModelFactory | None = None,
    progress: Progress | None = None,
) -> Diarization:
    """Find who spoke when in a recording.

    Args:
        recording: The path of a sound, video or feature file, a binary file object, or an array of samples.
        settings: The choices, which `Settings` describes. Each can also be given as a keyword, which then wins.
        sample_rate: Of an array of samples, in hertz.
        segmenter: Your own way to find speech.
        speaker_model: Your own way to tell speakers apart.
        progress: Called with the name of the stage and the seconds of sound read so far.
    """
    keywords: dict[str, Any] = {
        "method": method,
        "speakers": speakers,
        "min_speakers": min_speakers,
        "max_speakers": max_speakers,
        "speech": speech,
        "channel": channel,
        "array": array,
        "transcript": transcript,
        "backend": backend,
    }
    given = {name: value for name, value in keywords.items() if value is not None}
    settings = replace(as_settings(settings), **given)
    pipeline = Pipeline(
        settings, prior=prior, voices=voices, segmenter=segmenter, speaker_model=speaker_model
    )
    return pipeline.run(recording, sample_rate, progress)
