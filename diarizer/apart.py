"""The stages for a recording that keeps its parties apart: each channel goes through them on its own."""

from collections.abc import Sequence

import numpy as np

from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks
from diarizer.audio.recording import Recording, source_of
from diarizer.channels.isolation import Side
from diarizer.channels.sides import allotted, are_versions, own_speech, share_a_voice, together, within_known
from diarizer.channels.survey import Layout, warn_of_unused_tracks
from diarizer.features import Features
from diarizer.output.diarization import Diarization
from diarizer.progress import Reporter
from diarizer.result import Turn, warn
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.tracks import tracks_in
from diarizer.segmentation.turns import warn_if_too_few
from diarizer.settings import Spans
from diarizer.stages import Stages
from gmmspec import Array


def _turns(stages: Stages, features: Features, speech: Array, speakers: int | None) -> tuple[Turn, ...]:
    """The user's numbers of speakers are those of all channels together, so `speakers` takes their place."""
    if not speech.any():
        return ()
    stages = stages.with_speakers(speakers)
    return stages.turns_by(stages.speaker_model(features, speech), speech, tracks_in(features))


def _named(stages: Stages, result: Diarization, parts: list[Features], sides: Sequence[Side]) -> Diarization:
    if not stages.recognizer:
        return result
    names: dict[str, str] = {}
    for features, side in zip(parts, sides, strict=True):
        own = tuple(turn for turn in result if result.channel_of(turn.speaker) == side.channel)
        names |= stages.recognizer.names_for(features.spectrogram, own)
    return result.rename(names)


def _mix_in_place_of(layout: Layout, speech: list[Array], most: float) -> Recording | None:
    """What to take as a whole after all, if the sides' speech shows that they are no parties."""
    if layout.is_forced:
        return None
    parties, has_tracks = sum(bool(flags.any()) for flags in speech), isinstance(layout.whole, SoundTracks)
    # A lone party is clear in the mix of one track's channels, but another track could drown it.
    if parties > most or parties < (1 if has_tracks else 2) or share_a_voice(speech, layout.sides):
        return layout.whole
    if has_tracks and are_versions(speech):
        warn_of_unused_tracks(layout.whole)
        return layout.main
    return None


def run_apart(
    stages: Stages, given: Input, layout: Layout, spans: Spans | None, report: Reporter
) -> Diarization | Recording:
    """The result, or if there are no parties to keep apart, the sound that is to be diarized as a whole."""
    sides, settings = layout.sides, stages.settings
    if not sides:
        return layout.mix
    given = given._replace(recording=layout.whole)
    parts = stages.read_apart(given, [side.channel for side in sides], report)
    report.total = duration = parts[0].duration

    report("finding speech", duration)
    speech = own_speech([stages.detect(features) for features in parts], sides)
    if (mix := _mix_in_place_of(layout, speech, settings.most)) is not None:
        return mix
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
    return _named(stages, result, parts, sides)
