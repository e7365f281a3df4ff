"""The diarizer as a row of stages: compare channels, read, features, segment, speaker model, the loop, name, attach words.

The last stage, writing, is a method of the result.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from diarizer.apart import run_apart
from diarizer.arrays.geometry import ArraySpec
from diarizer.audio.inputs import Given, Input, opened
from diarizer.audio.parts import SoundTracks, Track
from diarizer.audio.reader import tracks_of
from diarizer.audio.recording import name_of, path_of
from diarizer.channels.survey import Layout, survey
from diarizer.channels.tracks import warn_of_unused_tracks, with_channel
from diarizer.features import FRAME_RATE
from diarizer.features.files import is_feature_file, read_features
from diarizer.output.diarization import Diarization
from diarizer.prior import Prior
from diarizer.progress import Progress, Reporter
from diarizer.recognition.results import named
from diarizer.recognition.store import KnownVoices
from diarizer.result import Turn
from diarizer.segmentation.custom import Segmenter
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.tracks import tracks_in
from diarizer.segmentation.turns import warn_if_too_few
from diarizer.settings import (
    Channels,
    Method,
    Regions,
    SegmenterName,
    Settings,
    Spans,
    Transcript,
    as_settings,
)
from diarizer.speakers.custom import SpeakerModelFactory
from diarizer.speakers.paper import PaperModel
from diarizer.stages import Stages
from diarizer.transcription.speech import read_again
from diarizer.transcription.transcriber import Transcriber, transcript_of
from gmmspec import BackendName, compiling_at_once, one_blas_thread
from gmmspec.files import FilePath


class Pipeline(Stages):
    """Settings with their files loaded, and a method for each stage. It serves any number of recordings.

    Args:
        settings: By default, `Settings()`.
        prior: In place of that of the settings. It may be loaded already.
        voices: Likewise.
        segmenter: Your own way to find speech, or a name in place of that of the settings.
        speaker_model: Your own way to tell speakers apart.
        transcriber: Your own way to recognize words.
    """

    def run(
        self,
        recording: Given,
        sample_rate: float | None = None,
        progress: Progress | None = None,
        *,
        name: str | None = None,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
    ) -> Diarization:
        """All the stages. The arguments are those of `diarize`. Any number of speakers replaces all those of the settings."""
        if (counts := (num_speakers, min_speakers, max_speakers)) != (None, None, None):
            return self.with_speakers(*counts).run(recording, sample_rate, progress, name=name)
        # A diarization can turn on rounding, so its first run must not take another path than later ones.
        with compiling_at_once(), one_blas_thread(), opened(recording, sample_rate, name) as given:
            # A fault in their file shows before hours are read.
            spans = self.known_spans(given.name, name_of(given.recording))
            if (path := path_of(given.recording)) and is_feature_file(path):
                return self._with_words(self._run_on_feature_file(path, given.name, spans))

            tracks = tracks_of(given.recording, given.sample_rate)
            report = Reporter(progress, max(track.seconds or 0 for track in tracks) or None)
            layout = self._layout(given, tracks, report)

            result, heard = self._run_on(layout, given, spans, report)
            if layout.leaves_sound_out and result.turns:
                warn_of_unused_tracks(layout.whole)
            elif layout.leaves_sound_out:  # The first track has no speech, as when it holds a game or music.
                layout = survey(given, tracks, "separate", partial(report, "comparing channels"))
                result, heard = self._run_on(layout, given, spans, report)

            if self.transcriber is not None:
                return self._transcribed(result, heard, self.transcriber, report)
            return self._with_words(result)

    def _layout(self, given: Input, tracks: list[Track], report: Reporter) -> Layout:
        """Which tracks to read, and which channels hold a party of their own."""
        settings, recording = self.settings, given.recording
        if settings.channel is not None:
            recording = with_channel(recording, tracks, settings.channel)
        # Stages of the user's own are called once for a recording, unless the user says otherwise.
        is_for_own_stage = (self._own_segmenter, self._own_model) != (None, None) and not settings.channels
        if settings.channel is not None or settings.array is not None or is_for_own_stage:
            return Layout(recording, recording)
        return survey(given, tracks, settings.channels, partial(report, "comparing channels"))

    def _run_on(
        self, layout: Layout, given: Input, spans: Spans | None, report: Reporter
    ) -> tuple[Diarization, Input]:
        """The turns, and the sound that they were found in."""
        outcome = run_apart(self, given, layout, spans, report)
        if isinstance(outcome, Diarization):
            return outcome, given._replace(recording=layout.whole)
        heard = given._replace(recording=outcome)
        result = self._run_on_mix(heard, spans, report)
        if self.settings.channel is not None:
            result = replace(result, only_channel=self.settings.channel)
        elif isinstance(outcome, SoundTracks) and len(outcome.tracks) > 1:
            result = replace(result, mixed_tracks=len(outcome.tracks))
        return result, heard

    def _run_on_mix(self, given: Input, spans: Spans | None, report: Reporter) -> Diarization:
        features = replace(self.read(given.recording, given.sample_rate, report), name=given.name)
        result = Diarization((), given.name, features.duration, sound=features.source)
        report.total = result.duration

        report("finding speech", result.duration)
        speech = self.segment(features, spans)

        report("telling speakers apart", result.duration)
        if speech.any():
            model = self.speaker_model(features, speech)
            spectrogram, tracks = features.spectrogram if self.recognizer else None, tracks_in(features)
            del features  # It is most of the memory, and the loop has no use for it.
            result = replace(result, turns=self.turns_by(model, speech, tracks))
            warn_if_too_few(result, speech, self.settings.fewest)
            if self.recognizer and spectrogram:
                scored = self.recognizer.scored_speakers(spectrogram, result.turns, speech)
                matches = self.recognizer.matches(
                    scored, self.settings.threshold, fewest=self.settings.fewest
                )
                result = named(result, matches)
        return result

    def _with_words(self, result: Diarization) -> Diarization:
        return result if self._transcript is None else result.with_transcript(self._transcript)

    def _transcribed(
        self, result: Diarization, heard: Input, transcriber: Transcriber, report: Reporter
    ) -> Diarization:
        def report_share(share: float) -> None:
            report("transcribing", share * result.duration)

        chunks = read_again(heard.recording, self.settings.channel, heard.sample_rate)
        return result.with_utterances(
            transcript_of(result, chunks, transcriber, self.settings.language, report_share)
        )

    def _run_on_feature_file(self, path: Path, name: str, spans: Spans | None) -> Diarization:
        """Without sound, only the paper's method applies, and all frames are speech unless regions are given."""
        settings, holds = self.settings, f"{path} holds features, which only the paper's method can use"
        if settings.method == "bayes" or self.recognizer or self._geometry:
            raise ValueError(f"{holds}, without voices or an array")
        if self._own_segmenter is not None or self._own_model is not None:
            raise ValueError(f"{holds}, without a segmenter or a speaker model of your own")
        if settings.is_neural or self.transcriber:
            stage = "the neural segmenter" if settings.is_neural else "transcribing"
            raise ValueError(f"{path} holds features, but {stage} needs sound")
        matrix = read_features(path)
        speech = np.ones(len(matrix), bool) if spans is None else known_speech(spans, name, len(matrix))
        turns: tuple[Turn, ...] = ()
        if speech.any():
            model = PaperModel.from_features(matrix[speech], speech, settings.fewest, settings.backend)
            turns = self.turns(speech, self.label(model))
        result = Diarization(turns, name, len(speech) / FRAME_RATE)
        warn_if_too_few(result, speech, settings.fewest)
        return result


def diarize(
    recording: Given,
    settings: Settings | None = None,
    *,
    method: Method | None = None,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    speech: Regions | None = None,
    channel: int | None = None,
    channels: Channels | None = None,
    array: ArraySpec | None = None,
    sample_rate: float | None = None,
    prior: FilePath | Prior | None = None,
    voices: KnownVoices | None = None,
    threshold: float | None = None,
    transcript: Transcript | None = None,
    transcribe: bool | None = None,
    model: FilePath | None = None,
    language: str | None = None,
    backend: BackendName | None = None,
    segmenter: SegmenterName | Segmenter | None = None,
    segmenter_model: FilePath | None = None,
    speaker_model: SpeakerModelFactory | None = None,
    transcriber: Transcriber | None = None,
    progress: Progress | None = None,
    name: str | None = None,
    num_speakers: int | None = None,
) -> Diarization:
    """Find who spoke when in a recording.

    Args:
        recording: The path of a sound, video or feature file, a binary file object, an array of samples, a list of
            the files of its tracks, or a dict as pyannote takes it.
        settings: The choices, which `Settings` describes. Each can also be given as a keyword, which then wins.
        sample_rate: Of an array of samples, in hertz.
        segmenter: "mixtures", "neural", or your own way to find speech.
        speaker_model: Your own way to tell speakers apart.
        transcriber: Your own way to recognize words.
        progress: Called with the name of the stage and the seconds of sound that it has dealt with. If it has a
            parameter `total`, that gets the recording's seconds, or None while they are unknown.
        name: What the result calls the recording. By default it is named after its file.
        num_speakers: pyannote's name for `speakers`.
    """
    if speakers is not None and num_speakers not in (None, speakers):
        raise ValueError("give speakers or num_speakers, not both")
    keywords: dict[str, Any] = {
        "method": method,
        "speakers": speakers if num_speakers is None else num_speakers,
        "min_speakers": min_speakers,
        "max_speakers": max_speakers,
        "speech": speech,
        "segmenter_model": segmenter_model,
        "channel": channel,
        "channels": channels,
        "array": array,
        "threshold": threshold,
        "transcript": transcript,
        "transcribe": transcribe,
        "model": model,
        "language": language,
        "backend": backend,
    }
    if isinstance(segmenter, str):  # It must replace its setting together with the model that it may need.
        keywords["segmenter"], segmenter = segmenter, None
    given = {name: value for name, value in keywords.items() if value is not None}
    settings = replace(as_settings(settings), **given)
    pipeline = Pipeline(
        settings,
        prior=prior,
        voices=voices,
        segmenter=segmenter,
        speaker_model=speaker_model,
        transcriber=transcriber,
    )
    return pipeline.run(recording, sample_rate, progress, name=name)
