"""The speaker model of Gonina et al. (2011): a small mixture for each speaker, compared by BIC."""

from typing import NamedTuple, Self

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram, cepstra
from diarizer.features.cepstral import gaussianize
from diarizer.features.windows import runs, split_evenly
from gmmspec import GMM, Array, BackendName, Frames, bic_merge, kl_divergences, score_all

CEPSTRA = 19
_CLUSTERS, _COMPONENTS, _ITERATIONS = 16, 5, 3
_VOTE, _STEP = int(2.5 * FRAME_RATE), FRAME_RATE // 4
# The paper's 16 clusters are for half-hour meetings. With less speech than this, a mixture learns
# the words and not the voice, and never merges.
_FRAMES_PER_CLUSTER = 15 * FRAME_RATE
_SETTLING_ROUNDS = 5
_VARIANCE_FLOOR = 1e-3
_FRAMES_AT_ONCE = 50_000  # This bounds the memory of the unpacked spectrogram.


class Speaker(NamedTuple):
    gmm: GMM
    frames: Frames


class PaperModel:
    """A segmentation is a label for each frame of speech.

    Args:
        features: Of the speech alone, (frames, dimensions).
        stretches: The lengths of the stretches of speech that pauses separate.
        fewest: The fewest speakers that there can be.
    """

    def __init__(
        self, features: Array, stretches: list[int], fewest: int = 1, backend: BackendName = "auto"
    ) -> None:
        # In float32, the kernel variant and the thread count could tip a close vote, and so change the answer.
        self._frames, self._backend = Frames(features.astype(np.float64)), backend
        self._stretches, self._fewest = stretches, fewest
        # Speakers tend to change at a pause, so no vote spans one.
        self._windows = split_evenly(stretches, _VOTE)

    @classmethod
    def from_features(cls, features: Array, speech: Array, fewest: int, backend: BackendName) -> Self:
        """Given a flag for each frame, and the features of the flagged frames."""
        stretches = [end - start for start, end, spoken in runs(speech) if spoken]
        return cls(gaussianize(features), stretches, fewest, backend)

    @classmethod
    def from_spectrogram(
        cls, spectrogram: Spectrogram, speech: Array, fewest: int, backend: BackendName
    ) -> Self:
        frames = np.flatnonzero(speech)
        parts = np.array_split(frames, len(frames) // _FRAMES_AT_ONCE + 1)
        # Summed in float32, their last bits would depend on the thread count, and so would their ranks.
        exact = (cepstra(spectrogram[part].astype(np.float64), CEPSTRA) for part in parts)
        features = np.concatenate([each.astype(np.float32) for each in exact])
        return cls.from_features(features, speech, fewest, backend)

    def start(self) -> list[Speaker]:
        count = int(np.clip(len(self._frames) // _FRAMES_PER_CLUSTER, 1, _CLUSTERS))
        count, speakers = min(max(count, 2 * self._fewest - 1), len(self._windows)), []
        for rows in np.array_split(np.arange(len(self._frames)), count):
            size = min(_COMPONENTS, len(rows))
            gmm = GMM(size, self._frames.dimensions, backend=self._backend, reg_covar=_VARIANCE_FLOOR)
            speakers.append(Speaker(gmm.train(self._frames[rows], _ITERATIONS), self._frames[rows]))
        # Equal slices of a conversation each mix several voices. Merging before they have sorted
        # themselves out joins different speakers for good.
        for _ in range(_SETTLING_ROUNDS):
            speakers = self.retrain(speakers, self.resegment(speakers))
        return speakers

    def resegment(self, speakers: list[Speaker]) -> Array:
        favourite = score_all([speaker.gmm for speaker in speakers], self._frames).argmax(axis=0)
        ballots = np.repeat(np.arange(len(self._windows)) * len(speakers), self._windows) + favourite
        votes = np.bincount(ballots, minlength=len(self._windows) * len(speakers))
        return np.repeat(votes.reshape(-1, len(speakers)).argmax(axis=1), self._windows)

    def labels(self, speakers: list[Speaker]) -> tuple[Array, Array]:
        """The same vote in a sliding window, so that a turn can end anywhere; and the winner's share of it."""
        favourite = score_all([speaker.gmm for speaker in speakers], self._frames).argmax(axis=0)
        votes = np.zeros((len(favourite) + 1, len(speakers)), np.int32)
        np.cumsum(favourite[:, None] == np.arange(len(speakers)), axis=0, out=votes[1:])
        ends = np.cumsum(self._stretches)
        centres = np.arange(len(favourite)) // _STEP * _STEP + _STEP // 2
        first = np.maximum(centres - _VOTE // 2, np.repeat(ends - self._stretches, self._stretches))
        last = np.minimum(centres + _VOTE // 2, np.repeat(ends, self._stretches))
        tally = votes[last] - votes[first]
        return tally.argmax(axis=1), tally.max(axis=1) / (last - first)

    def retrain(self, speakers: list[Speaker], segmentation: Array) -> list[Speaker]:
        shares = [
            Speaker(gmm, self._frames[segmentation == index]) for index, (gmm, _) in enumerate(speakers)
        ]
        kept = [Speaker(gmm, frames) for gmm, frames in shares if len(frames) >= gmm.components]
        return [Speaker(gmm.train(frames, _ITERATIONS), frames) for gmm, frames in kept] or speakers

    def divergences(self, speakers: list[Speaker]) -> Array:
        return kl_divergences([speaker.gmm for speaker in speakers])

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        gmm, gain = bic_merge(a.gmm, b.gmm, a.frames, b.frames, _ITERATIONS)
        return Speaker(gmm, a.frames.followed_by(b.frames)), gain
