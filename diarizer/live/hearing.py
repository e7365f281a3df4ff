"""From sound to blocks of speech, half a second at a time, for many streams in each kernel call.

The offline functions run once over the streams' windows laid end to end. Each window has margins of its own, wider
than anything looks, so no stream's result depends on another's sound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diarizer import cues, speech, voices
from diarizer.audio import RATE
from diarizer.features import FRAME_RATE, HOP, WINDOW, Floored, cepstra, log_energies
from diarizer.live.memory import Memory
from diarizer.live.review import USUAL_CEPSTRUM, live_offset
from diarizer.prior import Prior
from diarizer.voices import BLOCK, Blocks, Features
from gmmspec.toolkit import Array, BackendName

STEP = 2 * BLOCK  # In frames, as are the following.
_CUE_MARGIN, _RESCORED = STEP, 2 * STEP
_HISTORY = 10 * STEP
_NOISE_SPAN, _NOISE_INTERVAL = 40 * FRAME_RATE, 8 * STEP
_OVERHANG = WINDOW - HOP  # In samples.


class Excerpt(NamedTuple):
    """Whole blocks to embed."""

    energies: Array  # With `voices.MARGIN` on each side.
    speech: Array
    offset: Array


class Ear:
    """One stream's state. `clock` counts the frames that steps have covered, and runs past the end of the sound."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self.clock, self.frames, self.ended = memory, 0, 0, False
        self._sound = np.zeros(_OVERHANG // 2, np.float32)
        self._noise = np.zeros(0, np.float32)
        self._ratios = self._evidence = np.zeros(0, np.float32)
        self._has_spoken = False
        # A review sets these.
        self.offset: Array | None = None
        self.has_holes = True
        self._cepstrum_sum, self._spoken_frames = np.zeros_like(USUAL_CEPSTRUM), 0

    def add(self, sound: Array) -> None:
        self._sound = np.concatenate([self._sound, sound])

    def end(self, last_sound: Array) -> None:
        self.add(np.pad(last_sound, (0, _OVERHANG // 2)))
        self.ended = True

    @property
    def exhausted(self) -> bool:
        return self.ended and len(self._sound) < WINDOW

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
            self._noise = cues.noise_floor(spectrogram[self._places(first, self.frames), cues.BANDS])
        places = self._places(self.clock - _RESCORED - _CUE_MARGIN, self.clock + _CUE_MARGIN)
        return np.asarray(spectrogram[places, cues.BANDS] - self._noise)

    def judge(self, ratios: Array) -> Array:
        """Given new ratios for the last `_RESCORED` frames, flags for the frames to embed now."""
        kept = self._ratios[STEP // cues.STEP : -(_RESCORED - STEP) // cues.STEP]
        silence = np.full(_HISTORY // cues.STEP - len(kept) - len(ratios), -speech.MOST_EVIDENCE, np.float32)
        self._ratios = np.concatenate([silence, kept, ratios])
        self._evidence = speech.smoothed(self._ratios)
        self._has_spoken = self._has_spoken or speech.is_certain(self._evidence)
        frames = np.arange(self.first_new, self.clock if self.exhausted else self.clock - BLOCK)
        likely = self._evidence[(frames - self.clock) // cues.STEP] > speech.THRESHOLD
        return np.asarray(likely & (frames >= 0) & (frames < self.frames))

    def speech_between(self, first: int, end: int) -> Array:
        """The frames that are speech, by now for good."""
        frames = np.arange(first, min(end, self.frames) * self._has_spoken)
        return frames[speech.decided(self._evidence)[(frames - self.clock) // cues.STEP]]

    def excerpt(self, first: int, flags: Array) -> Excerpt:
        places = self._places(first - voices.MARGIN, first + len(flags) + voices.MARGIN)
        spectrogram = self._memory.spectrogram
        energies = (Floored(spectrogram) if self.has_holes else spectrogram)[places]
        offset = self._own_offset(energies, flags) if self.offset is None else self.offset
        return Excerpt(energies, flags, offset)

    def _own_offset(self, energies: Array, flags: Array) -> Array:
        spoken = energies[voices.MARGIN : -voices.MARGIN][flags]
        self._cepstrum_sum += cepstra(spoken, len(USUAL_CEPSTRUM)).sum(axis=0)
        self._spoken_frames += len(spoken)
        return live_offset(self._cepstrum_sum / self._spoken_frames)


def embed(excerpts: Sequence[Excerpt], prior: Prior) -> Array:
    """The sums of all their blocks that have speech, in order."""
    if not excerpts:
        return np.zeros((0, len(prior.voice.spread)), np.float32)
    lengths = [len(each.energies) for each in excerpts]
    offsets = np.repeat([each.offset for each in excerpts], lengths, axis=0)
    features = voices.features_of(np.concatenate([each.energies for each in excerpts]), offsets)
    flags = np.concatenate([each.speech for each in excerpts]).reshape(-1, BLOCK)
    placed = zip(np.cumsum([0, *lengths[:-1]]), excerpts, strict=True)
    rows = np.concatenate([start + np.arange(len(each.speech)) for start, each in placed])
    rows = rows[(spoken := flags.any(axis=1)).repeat(BLOCK)]
    return prior.voice.project(Features(*(values[rows] for values in features)), flags[spoken])


def hear(ears: Sequence[Ear], prior: Prior, backend: BackendName) -> list[Blocks]:
    """Take a step with each."""

    def by_ear(values: Array) -> Array:
        return values.reshape(len(ears), -1, *values.shape[1:])

    sound = np.zeros(len(ears) * (STEP * HOP + _OVERHANG) + _OVERHANG, np.float32)
    counts = [ear.take_sound(row) for ear, row in zip(ears, by_ear(sound[:-_OVERHANG]), strict=True)]
    for ear, energies, count in zip(ears, by_ear(log_energies(sound, backend)), counts, strict=True):
        ear.remember(energies[:count])

    found = by_ear(cues.cues_above_noise(np.concatenate([ear.cue_window() for ear in ears])))
    inner = found[:, _CUE_MARGIN // cues.STEP : -_CUE_MARGIN // cues.STEP]
    ratios = speech.ratios([prior.speech, prior.nonspeech], inner.reshape(-1, inner.shape[2]))
    flags = [ear.judge(own) for ear, own in zip(ears, by_ear(ratios), strict=True)]

    excerpts = [ear.excerpt(ear.first_new, own) for ear, own in zip(ears, flags, strict=True) if own.any()]
    sums, blocks = embed(excerpts, prior), []
    for ear, own in zip(ears, flags, strict=True):
        spoken = np.flatnonzero(lengths := own.reshape(-1, BLOCK).sum(axis=1))
        mine, sums = sums[: len(spoken)], sums[len(spoken) :]
        windows = (lengths[spoken] / voices.WINDOW).astype(np.float32)
        blocks.append(Blocks(spoken + ear.first_new // BLOCK, windows, mine))
    return blocks
