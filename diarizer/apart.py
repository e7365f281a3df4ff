"""The stages for a recording that keeps its parties apart: each channel goes through them on its own."""

from collections.abc import Sequence

import numpy as np

from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks, TrackFiles
from diarizer.audio.recording import Recording, label_of, source_of
from diarizer.channels.isolation import Side
from diarizer.channels.sides import allotted, are_versions, own_speech, together, within_known, without_shared
from diarizer.channels.survey import Layout
from diarizer.channels.tracks import warn_of_unused_tracks
from diarizer.features import FRAME_RATE, Features
from diarizer.output.diarization import Diarization
from diarizer.progress import Reporter
from diarizer.recognition.results import named
from diarizer.recognition.scorers import Scored
from diarizer.result import Turn, warn
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.speech import is_speech_when_repeated
from diarizer.segmentation.tracks import tracks_in
from diarizer.segmentation.turns import warn_if_too_few
from diarizer.settings import Spans
from diarizer.stages import Stages
from gmmspec import Array

# Sides that have more speech alike than both of these, in seconds and as a share, have a party between them.
_LONGEST_ANNOUNCEMENT, _MOST_SHARED = 6, 0.1


def _turns(stages: Stages, features: Features, speech: Array, speakers: int | None) -> tuple[Turn, ...]:
    """The user's numbers of speakers are those of all channels together, so `speakers` takes their place."""
    if not speech.any():
        return ()
    stages = stages.with_speakers(speakers)
    return stages.turns_by(stages.speaker_model(features, speech), speech, tracks_in(features))


def _named(
    stages: Stages, result: Diarization, parts: list[Features], speech: list[Array], sides: Sequence[Side]
) -> Diarization:
    if not stages.recognizer:
        return result
    scored: dict[str, Scored] = {}
    for features, flags, side in zip(parts, speech, sides, strict=True):
        own = tuple(turn for turn in result if result.channel_of(turn.speaker) == side.channel)
        scored |= stages.recognizer.scored_speakers(features.spectrogram, own, flags)
    settings = stages.settings
    return named(
        result, stages.recognizer.matches(scored, settings.threshold, result.channel_of, settings.fewest)
    )


def _mix_in_place_of(layout: Layout, speech: list[Array], shared: float, most: float) -> Recording | None:
    """What to take as a whole after all, if the speech shows that the sides are no parties.

    `shared` is the seconds of it that two sides had alike.
    """
    parties, has_tracks = sum(bool(flags.any()) for flags in speech), isinstance(layout.whole, SoundTracks)
    all_speech = np.count_nonzero(np.any(speech, axis=0)) / FRAME_RATE
    # A lone party is clear in the mix unless another side is noisy, and the mix may show where people sit.
    is_noisy = any(side.is_busy for side, flags in zip(layout.sides, speech, strict=True) if not flags.any())
    is_lone = parties < (1 if has_tracks or is_noisy or isinstance(layout.whole, TrackFiles) else 2)
    if is_lone or parties > most or shared > max(_LONGEST_ANNOUNCEMENT, _MOST_SHARED * all_speech):
        if parties > 1 and isinstance(layout.whole, TrackFiles):
            cause = "outnumber the speakers" if parties > most else "do not each hold speakers of their own"
            warn(f"{label_of(layout.whole)} are mixed, because they {cause}")
        return layout.whole
    if has_tracks and are_versions(speech):
        warn_of_unused_tracks(layout.whole)
        return layout.main
    return None


def _note_files_left_out(layout: Layout, speech: list[Array]) -> None:
    spoken = {side.channel for side, flags in zip(layout.sides, speech, strict=True) if flags.any()}
    for number, file in enumerate(layout.whole.files if isinstance(layout.whole, TrackFiles) else (), 1):
        if number not in spoken:
            warn(f"{label_of(file)} is left out, because it has no speech that the other tracks lack")


def run_apart(
    stages: Stages, given: Input, layout: Layout, spans: Spans | None, report: Reporter
) -> Diarization | Recording:
    """The result, or if there are no parties to keep apart, the sound that is to be diarized as a whole."""
    sides, settings = layout.sides, stages.settings
    if not sides:
        return layout.mix
    given = given._replace(recording=layout.whole)
    mix, *parts = stages.read_apart(given, [side.channel for side in sides], report)
    report.total = duration = parts[0].duration

    report("finding speech", duration)
    heard = own_speech(
        [stages.detect(features) for features in parts],
        stages.detect(mix),
        sides,
        lambda index, stretch: is_speech_when_repeated(parts[index].spectrogram, stretch, stages.prior),
    )
    speech = without_shared(heard, sides)
    shared = (np.count_nonzero(heard) - np.count_nonzero(speech)) / FRAME_RATE
    if (
        not layout.is_forced
        and (whole := _mix_in_place_of(layout, speech, shared, settings.most)) is not None
    ):
        return whole
    _note_files_left_out(layout, speech)
    if spans is not None:
        speech = within_known(known_speech(spans, given.name, parts[0].frames), speech, sides)

    report("telling speakers apart", duration)
    found = [_turns(stages, features, flags, None) for features, flags in zip(parts, speech, strict=True)]
    for index, count in allotted(found, settings.fewest, settings.most).items():
        found[index] = _turns(stages, parts[index], speech[index], count)

    turns, channels = together(found, sides)
    sound = source_of(given.recording, None, given.sample_rate)
    result = Diarization(turns, given.name, duration, sound=sound, channels=channels)
    warn_if_too_few(result, np.any(speech, axis=0), settings.fewest)
    if (count := len(result.speakers)) > settings.most:
        warn(f"{given.name}: {count} channels have speech, so there cannot be fewer speakers")
    return _named(stages, result, parts, speech, sides)
