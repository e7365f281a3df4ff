"""The speech that is to be enrolled, and the checks that it is one person's."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from diarizer.audio import read_audio
from diarizer.audio.inputs import Given, opened
from diarizer.channels.again import on_channel
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.match_rule import MatchRule
from diarizer.prior import Prior
from diarizer.recognition.embeddings import ENOUGH_SECONDS, embed
from diarizer.recognition.own_speech import speech_in_result
from diarizer.recognition.scores import profiles_of, scores_between
from diarizer.recognition.speakers import THRESHOLD
from diarizer.recognition.statistics import Statistics, statistics_of
from diarizer.result import Result, warn
from diarizer.segmentation.regions import known_speech
from diarizer.segmentation.speech import find_speech
from diarizer.settings import Spans
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.labels import label_frames
from diarizer.text import as_compared
from gmmspec import Array

_LEAST_OTHER_VOICE, _LEAST_OTHER_SHARE = 2 * FRAME_RATE, 0.05  # Less does an enrolment no harm.
_NAMES_WITHOUT_A_FILE = ("recording", "stdin", "stream")


class Selection(NamedTuple):
    """Which of a recording's speech is meant. Each part that is given narrows it."""

    channel: int | None = None
    spans: Spans | None = None
    result: Result | None = None
    speaker: str | None = None


def _speaker_meant(result: Result, speaker: str | None) -> str:
    if speaker is None and len(result.speakers) != 1:
        raise ValueError(
            f"say which speaker of {result.name} to enrol; it has {', '.join(result.speakers) or 'none'}"
        )
    return result.speakers[0] if speaker is None else speaker


def _refuse(mismatch: str) -> None:
    """A warning would not do, since the store would then give the name to somebody else for good."""
    raise ValueError(
        f"{mismatch}; enrol from the recording that the result was made from, with all its tracks"
    )


def _warn_if_named_otherwise(result: Result, recording: Given | None) -> None:
    """Another recording can have the same length. It is only a warning, because files get renamed."""
    if not isinstance(recording, str | PathLike) or result.name in _NAMES_WITHOUT_A_FILE:
        return
    path, name = Path(recording), as_compared(result.name.rpartition("/")[2])
    # A result may have been numbered to keep it from another, as talk-2, or be of tracks, as host+guest.
    of_result = {name, re.sub(r"-\d+$", "", name), *name.split("+")}
    if of_result.isdisjoint(map(as_compared, (path.stem, path.name))):
        warn(f"the result is named {result.name}, and the recording {path}; see that they belong together")


def selected_speech(
    recording: Given | None, sample_rate: float | None, selection: Selection, prior: Prior, label: str
) -> tuple[Spectrogram, Array]:
    """A spectrogram and a flag for each of its frames. `label` is what messages call the recording."""
    channel, spans, result, speaker = selection
    if result is None:
        with opened(recording, sample_rate) as given:
            spectrogram = Spectrogram(read_audio(given.recording, channel, given.sample_rate))
        speech = find_speech(spectrogram, prior)
    else:
        speaker = _speaker_meant(result, speaker)
        if channel and (own := result.channel_of(speaker) or result.only_channel) not in (None, channel):
            raise ValueError(
                f"{speaker} is on channel {own} of {result.name}, not on channel {channel}; give no channel"
            )
        if not result.channel_of(speaker):
            result = on_channel(result, channel)
        [(_, spectrogram, speech)] = speech_in_result(
            result, [speaker], recording, sample_rate, prior, _refuse
        )
        _warn_if_named_otherwise(result, recording)
        speech &= find_speech(spectrogram, prior)  # The result may be of another channel or recording.
    if spans is not None:
        speech &= known_speech(spans, label, len(speech))
    if not speech.any():
        raise ValueError(f"no speech found in {'that part of ' * (spans is not None)}{label}")
    return spectrogram, speech


def warn_of_other_voices(
    spectrogram: Spectrogram, speech: Array, prior: Prior, rule: MatchRule, label: str
) -> None:
    """The diarizer can split one voice, so the match rule must agree that its speakers differ."""
    model = BayesModel(prior.voice.embed(spectrogram, speech), prior.voice.spread, prior.merge_rule)
    speakers = np.full(len(speech), -1)
    speakers[speech] = label_frames(model).speakers
    sizes = np.bincount(speakers[speech])
    least = max(_LEAST_OTHER_VOICE, _LEAST_OTHER_SHARE * sizes.sum())
    large = [speaker for speaker in np.argsort(-sizes) if sizes[speaker] >= least]
    if len(large) < 2:
        return
    statistics = [
        statistics_of(spectrogram, speakers == each, rule.backgrounds, ENOUGH_SECONDS) for each in large
    ]
    profiles = profiles_of(embed(statistics, rule), rule)
    differs = scores_between(profiles, profiles, rule)[0, 1:] < THRESHOLD
    if other_frames := sizes[large[1:]] @ differs:
        warn(
            f"{label} seems to hold more than one voice: {other_frames / FRAME_RATE:.0f} s of its "
            f"{sizes.sum() / FRAME_RATE:.0f} s differ from the rest. To mend that, remove the name with all "
            "its recordings, and enrol them again, with only one channel, time range or speaker of this one"
        )


def warn_of_odd_recordings(
    name: str,
    labels: Sequence[str],
    new: Sequence[Statistics],
    earlier: Sequence[Statistics],
    rule: MatchRule,
) -> None:
    """Of each new one that is like none before it. The scores rule out more than chance or another channel explains."""
    profiles = profiles_of(embed([*earlier, *new], rule), rule)
    for index, label in enumerate(labels, len(earlier)):
        own, before = profiles.rows(slice(index, index + 1)), profiles.rows(slice(index))
        if index and scores_between(own, before, rule).max() < -THRESHOLD:
            warn(f"{label} does not sound like the other recordings of {name}")
