"""The stages for a recording that keeps its parties apart: each channel goes through them on its own."""

from collections.abc import Sequence

import numpy as np

from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks
from diarizer.audio.recording import source_of
from diarizer.channels.isolation import Side
from diarizer.channels.sides import allotted, own_speech, take_turns, together, within_known
from diarizer.channels.survey import Layout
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


def _are_parties(speech: list[Array], layout: Layout) -> bool:
    # A lone party is in the mix of its track's channels, but need not be in a file's main track.
    fewest = 1 if isinstance(layout.whole, SoundTracks) else 2
    return sum(bool(flags.any()) for flags in speech) >= fewest and take_turns(speech, layout.sides)


def run_apart(
    stages: Stages, given: Input, layout: Layout, spans: Spans | None, report: Reporter
) -> Diarization | None:
    """None if the recording has no parties to keep apart, and its mix is to be used."""
    sides, settings = layout.sides, stages.settings
    if not sides or (len(sides) > settings.most and not layout.is_forced):
        return None
    parts = stages.read_apart(given, [side.channel for side in sides], report)
    report.total = duration = parts[0].duration

    report("finding speech", duration)
    speech = own_speech([stages.detect(features) for features in parts], sides)
    if not (layout.is_forced or _are_parties(speech, layout)):
        return None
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
