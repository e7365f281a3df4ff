"""What the neural segmenter hears in a whole recording, window by window."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diarizer.features import Features
from diarizer.segmentation.network import FRAME_SAMPLES, TRACKS_OF_CLASS, WINDOW
from gmmspec import Array

_WINDOWS_PER_FRAME = 4
_WINDOW_SAMPLES = WINDOW * FRAME_SAMPLES
HOP = WINDOW // _WINDOWS_PER_FRAME  # In frames.
# Seconds. The network ends a turn where the sound does, so it needs less bridging than the mixtures do.
PAUSE_WITHIN_TRACK = 0.6
_VOICES_IN_CLASS = np.eye(3, dtype=np.float32)[TRACKS_OF_CLASS.sum(axis=1)]


class Tracks(NamedTuple):
    """Window n begins at frame n * HOP. The last one may reach past the recording's end."""

    activity: Array  # Whether each track speaks, (windows, WINDOW, tracks).
    chances: Array  # That nobody, one voice or two speak, averaged over the windows; (frames, 3).

    def voice_counts(self, detected: Array) -> Array:
        """How many speak in each frame: 0, 1 or 2. `detected` flags where the mixtures found speech.

        Each of a frame's windows has a vote on whether it is speech, and the mixtures have one more.
        They hear distant voices that the network misses.
        """
        votes = _WINDOWS_PER_FRAME * (1 - self.chances[: len(detected), 0]) + detected
        return self.counts_within(votes > (_WINDOWS_PER_FRAME + 1) / 2)

    def counts_within(self, speech: Array) -> Array:
        """Likewise, where the speech is known."""
        _, one, two = self.chances[: len(speech)].T
        return np.asarray(speech.astype(np.int8) + (speech & (two > one)))


@dataclass(frozen=True, kw_only=True)
class TrackedFeatures(Features):
    tracks: Tracks


def tracks_in(features: Features) -> Tracks | None:
    return features.tracks if isinstance(features, TrackedFeatures) else None


class Tracker:
    """Runs the network on sound as it passes, and keeps only its answers: 90 MB for ten hours."""

    def __init__(self, classify: Callable[[Array], Array]) -> None:
        self._classify, self._pending = classify, np.zeros(0, np.float32)
        self._activity: list[Array] = []
        self._chances: list[Array] = []  # For each hop, the sum over the windows that cover it.

    def add(self, chunk: Array) -> None:
        self._pending = np.concatenate([self._pending, chunk], dtype=np.float32)
        # A window that ends with the sound is left for `tracks`, so that there always is a last one.
        while len(self._pending) > _WINDOW_SAMPLES:
            self._hear(self._pending[:_WINDOW_SAMPLES])
            self._pending = self._pending[HOP * FRAME_SAMPLES :]

    def tracks(self) -> Tracks:
        """To be called once, when all the sound has been added."""
        self._hear(np.pad(self._pending, (0, _WINDOW_SAMPLES - len(self._pending))))
        windows_per_hop = np.convolve(np.ones(len(self._activity)), np.ones(_WINDOWS_PER_FRAME))
        chances = np.stack(self._chances)
        chances /= windows_per_hop[:, None, None]
        return Tracks(np.stack(self._activity), chances.reshape(-1, 3))

    def _hear(self, samples: Array) -> None:
        probabilities, first = self._classify(samples), len(self._activity)
        self._activity.append(TRACKS_OF_CLASS[probabilities.argmax(axis=1)])
        for hop, chances in enumerate(np.split(probabilities @ _VOICES_IN_CLASS, _WINDOWS_PER_FRAME), first):
            if hop == len(self._chances):
                self._chances.append(np.zeros_like(chances))
            self._chances[hop] += chances
