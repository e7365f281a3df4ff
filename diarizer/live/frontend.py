"""From sound to blocks of speech, half a second at a time, for many streams in each kernel call.

The offline functions run once over the streams' windows laid end to end. Each window has margins of its own, wider
than anything looks, so no stream's result depends on another's sound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE
from diarizer.features import FRAME_RATE, cepstra
from diarizer.features.embedding import BLOCK, UNIT_FRAMES, Blocks
from diarizer.features.filterbank import FRAME_SAMPLES, HOP, log_energies
from diarizer.features.spectrogram import Floored
from diarizer.features.voice import MARGIN, VOICE_CEPSTRA, VoiceFeatures, features_of
from diarizer.live.memory import Memory
from diarizer.live.review import cepstral_offset
from diarizer.live.speech import RecentSpeech
from diarizer.prior import Prior
from diarizer.segmentation.cues import CUE_FRAMES, TELEPHONE_BANDS, cues_above_noise, noise_floor, step_levels
from diarizer.segmentation.evidence import ratios
from diarizer.speech_rule import SpeechRule
from gmmspec import Array, BackendName

STEP = 2 * BLOCK  # In frames, as are the following.
_CUE_MARGIN, _RESCORED = STEP, 2 * STEP
_NOISE_SPAN, _NOISE_INTERVAL = 40 * FRAME_RATE, 8 * STEP
_OVERHANG = FRAME_SAMPLES - HOP  # In samples.


class Excerpt(NamedTuple):
    """Whole blocks to embed."""

    energies: Array  # With `MARGIN` on each side.
    speech: Array
    offset: Array


class FrontEnd:
    """One stream's way from sound to embeddings.

    `clock` counts the frames that steps have covered, and runs past the end of the sound.
    """

    def __init__(self, memory: Memory, usual_cepstrum: Array | None, rule: SpeechRule | None) -> None:
        self._memory, self._usual_cepstrum = memory, usual_cepstrum
        self.clock, self.frames, self.ended = 0, 0, False
        self._sound = np.zeros(_OVERHANG // 2, np.float32)
        self._noise = np.zeros(0, np.float32)
        self._recent = RecentSpeech(rule)
        # A review sets these.
        self.offset: Array | None = None
        self.has_holes = True
        self._cepstrum_sum, self._spoken_frames = np.zeros(VOICE_CEPSTRA, np.float32), 0

    def add(self, sound: Array) -> None:
        self._sound = np.concatenate([self._sound, sound])

    def end(self, last_sound: Array) -> None:
        self.add(np.pad(last_sound, (0, _OVERHANG // 2)))
        self.ended = True

    @property
    def exhausted(self) -> bool:
        return self.ended and len(self._sound) < FRAME_SAMPLES

    @property
    def seconds_wanted(self) -> float:
        """For the next step."""
        return (STEP * HOP + _OVERHANG - len(self._sound)) / RATE

    @property
    def ready(self) -> bool:
        return not self.exhausted if self.ended else self.seconds_wanted <= 0

    @property
    def first_new(self) -> int:
        """The first frame that this step embeds. Until the end, blocks lag the clock by one, for their context."""
        return self.clock - STEP - BLOCK

    def take_sound(self, into: Array) -> int:
        """Returns how many frames it makes."""
        into[: len(self._sound)] = sound = self._sound[: len(into)]
        frames = max((len(sound) - _OVERHANG) // HOP, 0)
        self._sound = self._sound[frames * HOP :]
        return frames

    def remember(self, energies: Array) -> None:
        self._memory.append(energies)
        self.clock, self.frames = self.clock + STEP, self.frames + len(energies)

    def _places(self, first: int, end: int) -> Array:
        """Where frames are stored. Those yet to come mirror the latest, which keeps the sound as lively."""
        places, last = np.arange(first, end) - self._memory.forgotten, self._memory.length - 1
        return np.asarray(np.maximum(last - np.abs(last - places), 0))

    def cue_window(self) -> Array:
        spectrogram = self._memory.spectrogram
        if self.clock < _NOISE_INTERVAL or self.clock % _NOISE_INTERVAL == 0:
            first = min(self.frames - 8, max(self.frames - _NOISE_SPAN, 0))
            self._noise = noise_floor(spectrogram[self._places(first, self.frames), TELEPHONE_BANDS])
        places = self._places(self.clock - _RESCORED - _CUE_MARGIN, self.clock + _CUE_MARGIN)
        return np.asarray(spectrogram[places, TELEPHONE_BANDS] - self._noise)

    def rescored_energies(self) -> Array:
        return self._memory.spectrogram[self._places(self.clock - _RESCORED, self.clock)]

    def flag_speech(self, heard: Array) -> Array:
        """Given new ratios and levels for the last `_RESCORED` frames, flags for the frames to embed now."""
        self._recent.advance(STEP // CUE_FRAMES, heard)
        frames = np.arange(self.first_new, self.clock if self.exhausted else self.clock - BLOCK)
        likely = self._recent.likely[(frames - self.clock) // CUE_FRAMES]
        return np.asarray(likely & (frames >= 0) & (frames < self.frames))

    def speech_between(self, first: int, end: int) -> Array:
        """The frames that are speech, by now for good."""
        frames = np.arange(first, min(end, self.frames) * self._recent.has_spoken)
        return frames[self._recent.decided[(frames - self.clock) // CUE_FRAMES]]

    def excerpt(self, first: int, flags: Array) -> Excerpt:
        places = self._places(first - MARGIN, first + len(flags) + MARGIN)
        spectrogram = self._memory.spectrogram
        energies = (Floored(spectrogram) if self.has_holes else spectrogram)[places]
        offset = self._own_offset(energies, flags) if self.offset is None else self.offset
        return Excerpt(energies, flags, offset)

    def _own_offset(self, energies: Array, flags: Array) -> Array:
        spoken = energies[MARGIN:-MARGIN][flags]
        self._cepstrum_sum += cepstra(spoken, VOICE_CEPSTRA).sum(axis=0)
        self._spoken_frames += len(spoken)
        return cepstral_offset(self._cepstrum_sum / self._spoken_frames, self._usual_cepstrum)


def embed(excerpts: Sequence[Excerpt], prior: Prior) -> Array:
    """The sums of all their blocks that have speech, in order."""
    if not excerpts:
        return np.zeros((0, len(prior.voice.spread)), np.float32)
    lengths = [len(each.energies) for each in excerpts]
    offsets = np.repeat([each.offset for each in excerpts], lengths, axis=0)
    features = features_of(np.concatenate([each.energies for each in excerpts]), offsets)
    flags = np.concatenate([each.speech for each in excerpts]).reshape(-1, BLOCK)
    placed = zip(np.cumsum([0, *lengths[:-1]]), excerpts, strict=True)
    rows = np.concatenate([start + np.arange(len(each.speech)) for start, each in placed])
    rows = rows[(spoken := flags.any(axis=1)).repeat(BLOCK)]
    return prior.voice.project(VoiceFeatures(*(values[rows] for values in features)), flags[spoken])


def step_together(streams: Sequence[FrontEnd], prior: Prior, backend: BackendName) -> list[Blocks]:
    """Take a step with each stream, and return its new blocks of speech."""

    def by_stream(values: Array) -> Array:
        return values.reshape(len(streams), -1, *values.shape[1:])

    sound = np.zeros(len(streams) * (STEP * HOP + _OVERHANG) + _OVERHANG, np.float32)
    counts = [
        stream.take_sound(row) for stream, row in zip(streams, by_stream(sound[:-_OVERHANG]), strict=True)
    ]
    for stream, energies, count in zip(streams, by_stream(log_energies(sound, backend)), counts, strict=True):
        stream.remember(energies[:count])

    found = by_stream(cues_above_noise(np.concatenate([stream.cue_window() for stream in streams])))
    inner = found[:, _CUE_MARGIN // CUE_FRAMES : -_CUE_MARGIN // CUE_FRAMES]
    cues = inner.reshape(-1, inner.shape[2])
    levels = step_levels(np.concatenate([stream.rescored_energies() for stream in streams]), cues)
    heard = np.column_stack([ratios([prior.speech, prior.nonspeech], cues), levels])
    flags = [stream.flag_speech(own) for stream, own in zip(streams, by_stream(heard), strict=True)]

    excerpts = [
        stream.excerpt(stream.first_new, own) for stream, own in zip(streams, flags, strict=True) if own.any()
    ]
    sums, blocks = embed(excerpts, prior), []
    for stream, own in zip(streams, flags, strict=True):
        spoken = np.flatnonzero(lengths := own.reshape(-1, BLOCK).sum(axis=1))
        mine, sums = sums[: len(spoken)], sums[len(spoken) :]
        units = (lengths[spoken] / UNIT_FRAMES).astype(np.float32)
        blocks.append(Blocks(spoken + stream.first_new // BLOCK, units, mine))
    return blocks
