"""The Bayesian speaker model: a speaker is a point in voice space, with a Gaussian prior.

It follows the variational HMM of Diez, Burget et al. (2019), on embeddings in which both the prior and the
noise are diagonal. A block is a quarter of a second. Sizes and lengths are amounts of speech, in units of two seconds.
"""

from typing import NamedTuple

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.features.embedding import BLOCK, UNIT_FRAMES, Blocks
from diarizer.features.windows import running_mean
from diarizer.prior import MergeRule
from diarizer.speakers.repeats import first_occurrences
from diarizer.speakers.sticky import sticky_posteriors
from diarizer.speakers.whitening import whitened
from gmmspec import GMM, Array, BackendName

_SECOND = FRAME_RATE // BLOCK  # In blocks.
_ACOUSTIC_SCALE = 0.45  # The directions are not as independent as the model has them.
_STAY, _STAY_OVER_PAUSE = 0.95, 0.6
_SETTLING_ROUNDS = 4
_LEAST_SPEECH = 0.5
_MOST_CLUSTERS = 48
_ENOUGH_SECONDS = 2000  # For an estimate; more would only take longer.


class Speaker(NamedTuple):
    size: float
    mean: Array
    blocks: Array  # Those that are more likely this speaker's than another's, as indices into the training blocks.


def stay_probabilities(positions: Array) -> Array:
    """For each block, the probability that the speaker of the one before simply goes on."""
    stay = np.full(len(positions), _STAY_OVER_PAUSE)
    stay[1:][positions[1:] == positions[:-1] + 1] = _STAY
    return stay


class BayesModel:
    """A segmentation is each speaker's posterior in each training block, (blocks, speakers).

    Args:
        blocks: The embeddings of a recording's speech.
        spread: The variance between speakers along each direction of voice space.
        rule: When two speakers merge.
        fewest: The fewest speakers that there can be.
        clean: Flags the blocks that speakers may be learned from. All blocks are labelled in the end.
    """

    def __init__(
        self,
        blocks: Blocks,
        spread: Array,
        rule: MergeRule,
        fewest: int = 1,
        backend: BackendName = "auto",
        clean: Array | None = None,
    ) -> None:
        self._spread, self._rule, self._fewest, self._backend = spread, rule, fewest, backend
        self._stay = stay_probabilities(blocks.positions)

        # Sound that is played again is no new evidence. Counted again and again, any sentence would become a speaker.
        sums = whitened(blocks, np.ones(len(blocks.positions), bool))
        trains = first_occurrences(sums)
        if not trains.all():
            del sums  # Two copies would raise the peak of memory.
            sums = whitened(blocks, trains)
        if clean is not None and (trains & clean).sum() > trains.sum() / 2:
            trains &= clean

        self._all = blocks._replace(sums=sums)
        self._training_indices = np.flatnonzero(trains)
        self._training = slice(None) if trains.all() else self._training_indices  # A slice saves a copy.
        self._sums, self._lengths = sums[self._training], blocks.lengths[self._training]
        self._total_length = float(self._lengths.sum())

        # In a distance, each direction counts by the share of its variance that lies between speakers.
        reliability = spread / (spread + 1)
        self._weights = reliability / reliability.sum()
        self._noise = self._chance_distance()

    def _seconds(self, blocks: Array | slice) -> tuple[Array, Array]:
        """The sums, (seconds, rank), and sizes, (seconds, 1), of training blocks taken a second's worth at a time."""
        sums, sizes = self._sums[blocks], self._lengths[blocks, None]
        whole = len(sizes) // _SECOND * _SECOND
        return (
            sums[:whole].reshape(-1, _SECOND, sums.shape[1]).sum(axis=1),
            sizes[:whole].reshape(-1, _SECOND, 1).sum(axis=1),
        )

    def _chance_distance(self) -> float:
        """The distance that chance puts between neighbouring seconds of one speaker."""
        sums, sizes = self._seconds(slice(None))
        if len(sizes) < 2:
            return 1.0
        distances = np.diff(sums / sizes, axis=0) ** 2 @ self._weights
        expected = 1 / sizes[1:, 0] + 1 / sizes[:-1, 0]
        # The quantile leaves out changes of speaker.
        return max(float(np.quantile(distances / expected, 0.4)), 0.1)

    def _first_labels(self) -> Array:
        """A cluster for each training block, by k-means on the direction of the two seconds around it."""
        windows = running_mean(self._sums, 2 * _SECOND - 1) * np.sqrt(self._weights)
        windows /= np.linalg.norm(windows, axis=1, keepdims=True) + 1e-9

        # A cluster for every 2.5 s of a short recording, and slowly more for a long one.
        wanted = min(self._total_length / 1.25, 32 + self._total_length / 500, _MOST_CLUSTERS)
        count = int(min(max(wanted, 2 * self._fewest - 1), len(windows)))
        sample = windows[:: max(1, len(windows) // max(2000, 4 * count))]
        # A mixture that is trained for no iterations is its k-means start.
        centres = GMM(count, windows.shape[1], "spherical", backend=self._backend).train(sample, 0).means
        closeness = windows @ centres.T.astype(np.float32) - np.vecdot(centres, centres) / 2
        return np.asarray(closeness.argmax(axis=1))

    def start(self) -> list[Speaker]:
        labels = self._first_labels()
        one_hot = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        speakers = self.retrain([], one_hot)
        for _ in range(_SETTLING_ROUNDS):
            speakers = self.retrain(speakers, self.resegment(speakers))
        return speakers

    def resegment(self, speakers: list[Speaker]) -> Array:
        return self._posteriors(speakers, self._training)

    def _log_likelihoods(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        """(blocks, speakers), expected under each speaker's posterior, and without the terms that all share."""
        sums = self._sums if blocks is self._training else self._all.sums[blocks]
        sizes = np.array([[speaker.size] for speaker in speakers], np.float32)
        # The posterior of each voice: with little speech it is wide, and drawn towards the origin.
        variances = 1 / (1 / self._spread + sizes)
        voices = variances * sizes * np.array([speaker.mean for speaker in speakers])
        half_norms = (voices**2 + variances).sum(axis=1) / 2
        return np.asarray(
            _ACOUSTIC_SCALE * (sums @ voices.T - np.outer(self._all.lengths[blocks], half_norms))
        )

    def _posteriors(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        scores = self._log_likelihoods(speakers, blocks)
        sizes = np.array([speaker.size for speaker in speakers])
        return sticky_posteriors(scores, self._stay[blocks], sizes / sizes.sum(), self._backend)

    def retrain(self, speakers: list[Speaker], segmentation: Array) -> list[Speaker]:
        shares, labels = segmentation.astype(np.float32), segmentation.argmax(axis=1)
        sizes, sums = self._lengths @ shares, shares.T @ self._sums
        kept = sizes >= _LEAST_SPEECH
        if speakers:
            # Overlaps, laughs and echoes form clusters too, but their turns are far shorter than a speaker's.
            turn_counts = shares[0] + np.maximum(np.diff(shares, axis=0), 0).sum(axis=0)
            turn_lengths = sizes / (turn_counts + 1e-9)
            kept &= turn_lengths >= min(np.average(turn_lengths, weights=sizes) / 4, 0.5)
        # If too few are left, the largest of the others stay too.
        worst_to_best = np.lexsort((sizes, kept))
        kept[worst_to_best[-self._fewest :]] = True
        return [
            Speaker(float(sizes[index]), sums[index] / sizes[index], np.flatnonzero(labels == index))
            for index in np.flatnonzero(kept & (sizes > 0))
        ]

    def divergences(self, speakers: list[Speaker]) -> Array:
        """Summed over the harmonic mean of the two sizes, so that a small, noisy speaker is near all others."""
        means = np.array([speaker.mean for speaker in speakers])
        inverse_sizes = np.array([1 / speaker.size for speaker in speakers])
        distances = (means[:, None] - means) ** 2 @ self._weights
        return np.asarray(distances * 2 / (inverse_sizes[:, None] + inverse_sizes))

    def _margins(self, own: Speaker, other: Speaker) -> Array | None:
        """How far each of a speaker's seconds lies on its own side of the plane halfway to the other speaker."""
        sums, sizes = self._seconds(own.blocks[: _ENOUGH_SECONDS * _SECOND])
        if len(sizes) < 2:
            return None
        # Each second is judged by the mean of the others, or it would pull that mean towards itself.
        rest = (sums.sum(axis=0) - sums) / (sizes.sum() - sizes)
        halfway, axis = (rest + other.mean) / 2, rest - other.mean
        return np.asarray(((sums / sizes - halfway) * axis) @ self._weights)

    def _gap(self, a: Speaker, b: Speaker) -> float:
        """How many deviations lie between the two speakers' seconds.

        Any cloud can be cut in two, which gives 2 to 3. Two voices leave a gap between them.
        """
        ours, theirs = self._margins(a, b), self._margins(b, a)
        if ours is None or theirs is None:
            return 3.0
        gap = 2 * (ours.mean() + theirs.mean()) / (ours.std() + theirs.std() + 1e-9)
        return float(np.clip(gap, 2, 9))

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        """The gain is the log of a penalty for a second speaker over the evidence for one.

        The evidence is the distance between the voices, in units of the recording's noise. The penalty
        rises with the recording's length, because more speech offers more ways to split one voice.
        """
        rule = self._rule
        distance = (a.mean - b.mean) ** 2 @ self._weights / self._noise + 1e-9
        harmonic_size = min(2 / (1 / a.size + 1 / b.size), rule.most_size)
        evidence = (
            distance * (harmonic_size / 10) ** rule.size_power * (self._gap(a, b) / 4) ** rule.gap_power
        )
        penalty = rule.threshold * (min(self._total_length, rule.most_length) / 100) ** rule.length_power

        size = a.size + b.size
        merged = Speaker(size, (a.size * a.mean + b.size * b.mean) / size, np.union1d(a.blocks, b.blocks))
        return merged, float(np.log(penalty / evidence))

    def _frames_per_block(self) -> Array:
        return np.asarray(np.rint(self._all.lengths * UNIT_FRAMES), int)

    def labels(self, speakers: list[Speaker]) -> tuple[Array, Array]:
        """The speaker of each frame of speech, and that speaker's posterior."""
        posteriors, frames = self._posteriors(speakers, slice(None)), self._frames_per_block()
        labels, confidences = posteriors.argmax(axis=1), posteriors.max(axis=1).astype(np.float32)
        return labels.repeat(frames), confidences.repeat(frames)
