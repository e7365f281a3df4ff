"""The frames in which one speaker of a result is heard alone."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from diarizer.audio import read_audio
from diarizer.audio.inputs import Given
from diarizer.channels.again import mismatches, sound_of
from diarizer.channels.survey import as_diarized
from diarizer.editing import check_speakers
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import Prior
from diarizer.result import Result, Turn, joined, warn
from diarizer.segmentation.speech import find_speech
from gmmspec import Array


def own_speech(turns: Sequence[Turn], frames: int, detected: Array | None) -> Iterator[tuple[str, Array]]:
    """Each speaker's flags. Overlap, and the pauses that `detected` lacks, are left out unless nothing else is left."""
    spans: dict[str, list[slice]] = {}
    voices = np.zeros(frames, np.int16)
    for turn in joined(turns, pause=0):
        span = slice(round(turn.start * FRAME_RATE), round(turn.end * FRAME_RATE))
        spans.setdefault(turn.speaker, []).append(span)
        voices[span] += 1
    is_clear = voices == 1 if detected is None else (voices == 1) & detected
    for speaker, own in spans.items():
        speech = np.zeros(frames, bool)
        for span in own:
            speech[span] = True
        yield speaker, clear if (clear := speech & is_clear).any() else speech


def speech_in_result(
    result: Result,
    speakers: Sequence[str],
    recording: Given | None,
    sample_rate: float | None,
    prior: Prior,
    on_mismatch: Callable[[str], None] = warn,
) -> Iterator[tuple[str, Spectrogram, Array]]:
    """These speakers' flags, each with the spectrogram of their channel. The recording is read again.

    `on_mismatch` is told of each sign that the result is of another recording.
    """
    check_speakers(result, speakers)
    with sound_of(result, recording, sample_rate) as (result, given):
        whole = as_diarized(given, result)
        for index, channel in enumerate(dict.fromkeys(map(result.channel_of, speakers))):
            spectrogram = Spectrogram(read_audio(whole, channel, given.sample_rate, quietly=True))
            if index == 0:
                for mismatch in mismatches(result, given.name, len(spectrogram) / FRAME_RATE):
                    on_mismatch(mismatch)
            heard = [turn for turn in result if channel in (None, result.channel_of(turn.speaker) or channel)]
            waiting = {speaker for speaker in speakers if result.channel_of(speaker) == channel}
            for speaker, speech in own_speech(heard, len(spectrogram), find_speech(spectrogram, prior)):
                if speaker in waiting and speech.any():
                    waiting.remove(speaker)
                    yield speaker, spectrogram, speech
            if waiting:
                raise ValueError(f"{min(waiting)} has no turn within the sound of {given.name}")
