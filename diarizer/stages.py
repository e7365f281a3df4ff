"""The diarizer's stages, with the files that their settings name."""

from copy import copy
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Self

from diarizer.arrays.downmix import downmix
from diarizer.arrays.geometry import as_geometry
from diarizer.arrays.spatial_model import bayes_model
from diarizer.audio import Recording, read_channels
from diarizer.audio.channels import with_mix, with_width
from diarizer.audio.inputs import Input
from diarizer.audio.reader import with_progress
from diarizer.audio.recording import name_of, source_of
from diarizer.cluster import SpeakerModel
from diarizer.features import FRAME_RATE, Features
from diarizer.prior import Prior, as_prior
from diarizer.progress import Progress, no_progress
from diarizer.reading import FeatureReader
from diarizer.recognition.store import KnownVoices, as_recognizer
from diarizer.result import Turn
from diarizer.segmentation.custom import Segmenter, checked_speech
from diarizer.segmentation.network import Network
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.speech import find_speech
from diarizer.segmentation.tracks import HOP, PAUSE_WITHIN_TRACK, Tracks
from diarizer.segmentation.turns import PAUSE_WITHIN_TURN, pause_within_turn, turns_from
from diarizer.settings import SegmenterName, Settings, Spans, as_settings, check_own_stage
from diarizer.speakers.custom import CheckedModel, SpeakerModelFactory
from diarizer.speakers.labels import Labels, label_frames
from diarizer.speakers.overlap import relabelled
from diarizer.speakers.paper import PaperModel
from diarizer.transcription.transcriber import Transcriber
from diarizer.transcription.whisper import Whisper
from diarizer.transcripts.annotations import regions_of
from diarizer.transcripts.reader import lines_of
from gmmspec import Array
from gmmspec.files import FilePath


class Stages:
    """A method for each stage. `Pipeline` runs them in a row, and describes the arguments."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        prior: FilePath | Prior | None = None,
        voices: KnownVoices | None = None,
        segmenter: SegmenterName | Segmenter | None = None,
        speaker_model: SpeakerModelFactory | None = None,
        transcriber: Transcriber | None = None,
    ) -> None:
        settings = as_settings(settings)
        if isinstance(segmenter, str):
            settings, segmenter = replace(settings, segmenter=segmenter), None
        if segmenter is not None and settings.is_neural:
            raise ValueError("give a segmenter of your own or the neural one, not both")
        self.settings = settings
        check_own_stage(segmenter, "segmenter", settings, rival="speech")
        check_own_stage(speaker_model, "speaker_model", settings, rival="method")
        for rival in ("model", "transcript"):
            check_own_stage(transcriber, "transcriber", settings, rival)
        self._own_segmenter, self._own_model = segmenter, speaker_model
        self.prior = as_prior(settings.prior if prior is None else prior, settings.backend)
        self.recognizer = as_recognizer(settings.voices if voices is None else voices, self.prior)
        if settings.threshold is not None and self.recognizer is None:
            raise ValueError("a threshold is for the names of enrolled voices, but no voices are given")
        self._geometry = None if settings.array is None else as_geometry(settings.array)
        self._transcript = None if settings.transcript is None else lines_of(settings.transcript)
        self.transcriber = transcriber
        if transcriber is None and settings.transcribes:
            self.transcriber = Whisper(settings.model, settings.language, settings.backend)
        self._network = Network(settings.segmenter_model) if settings.is_neural else None

    def read(
        self, recording: Recording, sample_rate: float | None = None, progress: Progress = no_progress
    ) -> Features:
        """Decode, bring the channels down to one, take the spectrogram and run any network, in one pass."""
        sound, directions = downmix(recording, sample_rate, self.settings, self._geometry)
        reader = FeatureReader(self.settings.backend, self._network)
        for chunk in with_progress(sound, partial(progress, "reading")):
            reader.add(chunk)
        source = source_of(recording, self.settings.channel, sample_rate)
        return reader.features(name_of(recording), directions(), source)

    def read_apart(self, given: Input, channels: list[int], progress: Progress) -> list[Features]:
        """Likewise, but for the mix and then for each of these channels on its own. No network hears the mix."""
        backend = self.settings.backend
        readers = {
            0: FeatureReader(backend, None),
            **{each: FeatureReader(backend, self._network) for each in channels},
        }
        chunks = with_mix(read_channels(given.recording, given.sample_rate))
        for chunk in with_progress(chunks, partial(progress, "reading")):
            chunk = with_width(chunk, max(channels) + 1)
            for column, reader in readers.items():
                reader.add(chunk[:, column])
        return [
            reader.features(given.name, None, source_of(given.recording, column or None, given.sample_rate))
            for column, reader in readers.items()
        ]

    def segment(self, features: Features, spans: Spans | None = None) -> Array:
        """A flag for each frame, set where somebody speaks. `spans` are the known regions, if they have been read."""
        spans = self.known_spans(features.name) if spans is None else spans
        return self.detect(features) if spans is None else known_speech(spans, features.name, features.frames)

    def detect(self, features: Features) -> Array:
        """Likewise, without regard to any known regions."""
        if self._own_segmenter is not None:
            return checked_speech(self._own_segmenter, features)
        return find_speech(features.spectrogram, self.prior)

    def known_spans(self, name: str, file_name: str | None = None) -> Spans | None:
        """The settings' speech regions for a recording. A file of them may know it only by its file's name."""
        regions = self.settings.speech
        return regions_of(name, regions, file_name) if isinstance(regions, str | PathLike) else regions

    def speaker_model(self, features: Features, speech: Array) -> SpeakerModel[Any]:
        """The model that the clustering loop takes, for a recording with some speech."""
        fewest, backend = self.settings.fewest, self.settings.backend
        if not speech.any():
            raise ValueError(f"{features.name} has no speech to model")
        if self._own_model is not None:
            return CheckedModel(self._own_model(features, speech, self.settings), int(speech.sum()))
        if self.settings.method == "paper":
            return PaperModel.from_spectrogram(features.spectrogram, speech, fewest, backend)
        return bayes_model(features, speech, self.prior, fewest, backend)

    def label(self, model: SpeakerModel[Any], *, one_start: bool = False) -> Labels:
        """Run the clustering loop, and give each frame of speech its speaker. `one_start` is faster but less steady."""
        return label_frames(model, self.settings.fewest, self.settings.most, one_start=one_start)

    def refine(self, tracks: Tracks, speech: Array, labels: Labels) -> tuple[Array, Labels]:
        """The speech and its labels anew, with the neural segmenter's boundaries and second speakers."""
        is_known = self.settings.speech is not None
        counts = tracks.counts_within(speech) if is_known else tracks.voice_counts(speech)
        return relabelled(labels, speech, counts, tracks.activity, HOP, self.settings.fewest)

    def turns(self, speech: Array, labels: Labels) -> tuple[Turn, ...]:
        """Join frames into turns. Those go on over short pauses, but known regions are kept exactly."""
        return turns_from(
            speech, labels.speakers, labels.confidences, FRAME_RATE, self._pause(), labels.second_speakers
        )

    def turns_by(self, model: SpeakerModel[Any], speech: Array, tracks: Tracks | None) -> tuple[Turn, ...]:
        """The last three stages in one."""
        labels = self.label(model)
        if tracks is not None:
            speech, labels = self.refine(tracks, speech, labels)
        return self.turns(speech, labels)

    def with_speakers(self, count: int | None, fewest: int | None = None, most: int | None = None) -> Self:
        """The same stages for another number of speakers, or another range of them."""
        other = copy(self)
        other.settings = replace(self.settings, speakers=count, min_speakers=fewest, max_speakers=most)
        return other

    def _pause(self) -> float:
        """The seconds of pause that end a turn, which depend on what found the speech."""
        if self.settings.speech is not None:
            return 0
        if self.settings.is_neural:
            return PAUSE_WITHIN_TRACK
        return pause_within_turn(self.prior) if self._own_segmenter is None else PAUSE_WITHIN_TURN
