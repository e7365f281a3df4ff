"""The Bayesian speaker model: a speaker is a point in voice space, with a Gaussian prior.

It follows the variational HMM of Diez, Burget et al. (2019), on embeddings in which both the prior and the
noise are diagonal. A block is a quarter of a second. Sizes and lengths are amounts of speech, in units of two seconds.
"""

from copy import copy
from typing import Self

import numpy as np

from diarizer.features.embedding import BLOCK, UNIT_FRAMES, Blocks
from diarizer.features.windows import running_mean
from diarizer.merge_rule import MergeRule
from diarizer.speakers.confidence import confidence_cues
from diarizer.speakers.pairs import PairCues, Speaker
from diarizer.speakers.repeats import first_occurrences
from diarizer.speakers.sticky import sticky_posteriors
from diarizer.speakers.whitening import standardise, whitened
from gmmspec import GMM, Array, BackendName

_ACOUSTIC_SCALE = 0.45  # The directions are not as independent as the model has them.
_NOISE_LEVEL = 0.7  # The variance of one speaker, to which every recording is scaled.
_SPREAD_SHARE = 0.4  # New voices spread less widely than those that the directions were chosen for.
_STAY, _STAY_OVER_PAUSE = 0.97, 0.7
_SETTLING_ROUNDS = 4
_LEAST_SPEECH = 0.5
_MOST_CLUSTERS = 100
_START_WINDOWS = (7, 5, 11, 9, 13)  # In blocks. Each gives another start.
_SPEECH_FOR_ALL_STARTS = 900  # The starts together cover about this much speech, which bounds their time.
# One merge changes little among many speakers, so they keep their speech until this share of them is left.
_UNCHANGED = 0.88


def stay_probabilities(positions: Array) -> Array:
    """For each block, the probability that the speaker of the one before simply goes on."""
    stay = np.full(len(positions), _STAY_OVER_PAUSE)
    stay[1:][positions[1:] == positions[:-1] + 1] = _STAY
    return stay


def edge_weights(blocks: Blocks) -> Array:
    """How much each block's own evidence counts for its label.

    A partly filled block beside a full one is mostly the silence that the detector leaves around speech.
    At full weight it would become a tiny turn of whoever pauses most.
    """
    filled = blocks.lengths * (UNIT_FRAMES / BLOCK)
    is_full, touches = filled > 0.99, np.diff(blocks.positions) == 1
    beside_full = np.zeros(len(filled), bool)
    beside_full[1:] |= touches & is_full[:-1]
    beside_full[:-1] |= touches & is_full[1:]
    return np.where(beside_full, filled**2, 1)


class BayesModel:
    """A segmentation is each speaker's posterior in each training block, (blocks, speakers).

    One without rows leaves the speakers as they are.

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
        self.rule, self._fewest, self._backend = rule, fewest, backend
        self._spread, self._stay = _SPREAD_SHARE * spread, stay_probabilities(blocks.positions)
        # In a distance, each direction counts by the share of its variance that lies between speakers.
        reliability = self._spread / (self._spread + 1)
        self._weights = reliability / reliability.sum()

        # Sound that is played again is no new evidence. Counted again and again, any sentence would become a speaker.
        sums = whitened(blocks, np.ones(len(blocks.positions), bool))
        trains = first_occurrences(sums)
        if not trains.all():
            del sums  # Two copies would raise the peak of memory.
            sums = whitened(blocks, trains)
        if clean is not None and (trains & clean).sum() > trains.sum() / 2:
            trains &= clean
        noise = standardise(sums, blocks.lengths, self._weights, _NOISE_LEVEL)

        self._all = blocks._replace(sums=sums)
        self.training_indices = np.flatnonzero(trains)
        self._training = slice(None) if trains.all() else self.training_indices  # A slice saves a copy.
        training = Blocks(*(field[self._training] for field in self._all))
        self._sums, self._lengths = training.sums, training.lengths
        self._total_length = float(self._lengths.sum())
        self.pairs = PairCues(training, blocks.sums[self._training], self._weights, noise)
        self._start_number = 0
        self._last_shared_among = 0  # The number of speakers at the last resegmentation.

    def other_starts(self) -> list[Self]:
        """Copies of this model that begin from other clusters. A short recording can afford more of them."""
        copies = []
        for number in range(1, min(int(_SPEECH_FOR_ALL_STARTS / self._total_length), len(_START_WINDOWS))):
            copies.append(copy(self))
            copies[-1]._start_number = number
        return copies

    def _first_labels(self) -> Array:
        """A cluster for each training block, by k-means on the direction of the seconds around it."""
        windows = running_mean(self._sums, _START_WINDOWS[self._start_number])
        windows *= np.sqrt(self._weights)
        windows /= np.sqrt(np.vecdot(windows, windows))[:, None] + 1e-9

        # A cluster for every 2.5 s of a short recording, and then one more for every half minute.
        wanted = min(self._total_length / 1.25, 32 + self._total_length / 15, _MOST_CLUSTERS)
        count = int(min(max(wanted, 2 * self._fewest - 1), len(windows)))
        sample = windows[:: max(1, len(windows) // max(2000, 30 * count))]
        # A mixture that is trained for no iterations is its k-means start.
        mixture = GMM(count, windows.shape[1], "spherical", backend=self._backend, seed=self._start_number)
        centres = mixture.train(sample, 0).means
        closeness = windows @ centres.T.astype(np.float32)
        closeness -= np.vecdot(centres, centres) / 2
        return np.asarray(closeness.argmax(axis=1))

    def start(self) -> list[Speaker]:
        labels = self._first_labels()
        one_hot = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        speakers = self.retrain([], one_hot)
        for _ in range(_SETTLING_ROUNDS):
            speakers = self.retrain(speakers, self._training_posteriors(speakers))
        self._last_shared_among = 0
        return speakers

    def resegment(self, speakers: list[Speaker]) -> Array:
        if _UNCHANGED * self._last_shared_among < len(speakers) < self._last_shared_among:
            return np.zeros((0, len(speakers)))
        self._last_shared_among = len(speakers)
        return self._training_posteriors(speakers)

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

    def _training_posteriors(self, speakers: list[Speaker]) -> Array:
        return self._smoothed(self._log_likelihoods(speakers, self._training), speakers, self._training)

    def _smoothed(self, scores: Array, speakers: list[Speaker], blocks: Array | slice) -> Array:
        sizes = np.array([speaker.size for speaker in speakers])
        posteriors = sticky_posteriors(scores, self._stay[blocks], sizes / sizes.sum(), self._backend)
        if self._fewest > 1:
            self._restore_lost(posteriors, speakers, blocks)
        return posteriors

    def _restore_lost(self, posteriors: Array, speakers: list[Speaker], blocks: Array | slice) -> None:
        """While fewer speakers win a block than the user counts on, the largest loser gets its own blocks back."""
        while len(winners := np.unique(posteriors.argmax(axis=1))) < self._fewest:
            losers = [
                index for index, each in enumerate(speakers) if index not in winners and len(each.blocks)
            ]
            if not losers:
                return
            loser = max(losers, key=lambda index: speakers[index].size)
            own = speakers[loser].blocks
            rows = own if blocks is self._training else self.training_indices[own]
            posteriors[rows] = np.arange(len(speakers)) == loser

    def retrain(self, speakers: list[Speaker], segmentation: Array) -> list[Speaker]:
        if not len(segmentation):
            return speakers
        shares, labels = segmentation.astype(np.float32), segmentation.argmax(axis=1)
        sizes, sums = self._lengths @ shares, shares.T @ self._sums
        kept = sizes >= _LEAST_SPEECH
        if speakers:
            # Overlaps, laughs and echoes form clusters too, but their turns are far shorter than a speaker's.
            turn_counts = shares[0] + np.maximum(np.diff(shares, axis=0), 0).sum(axis=0)
            turn_lengths = sizes / (turn_counts + 1e-9)
            kept &= turn_lengths >= min(np.average(turn_lengths, weights=sizes) / 4, 0.5)
        # If too few are left, the largest of the others stay too, if they have won any block.
        worst_to_best = np.lexsort((sizes, kept, np.isin(np.arange(len(sizes)), labels)))
        kept[worst_to_best[-self._fewest :]] = True
        return [
            Speaker(float(sizes[index]), sums[index] / sizes[index], np.flatnonzero(labels == index))
            for index in np.flatnonzero(kept & (sizes > 0))
        ]

    def divergences(self, speakers: list[Speaker]) -> Array:
        """Summed over the harmonic mean of the two sizes, so that a small, noisy speaker is near all others."""
        self.pairs.begin_round(speakers)
        means = np.array([speaker.mean for speaker in speakers], float)
        inverse_sizes = np.array([1 / speaker.size for speaker in speakers])
        products = means * self._weights @ means.T
        distances = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
        return np.asarray(distances * 2 / (inverse_sizes[:, None] + inverse_sizes))

    def gain(self, a: Speaker, b: Speaker) -> float:
        """The log odds, by the prior's rule, that the two are one."""
        return float(self.rule.log_odds(self.pairs.between(a, b)))

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        size, blocks = a.size + b.size, np.sort(np.concatenate([a.blocks, b.blocks]), kind="stable")
        merged = Speaker(size, (a.size * a.mean + b.size * b.mean) / size, blocks)
        return merged, self.gain(a, b)

    @property
    def frames_per_block(self) -> Array:
        return np.asarray(np.rint(self._all.lengths * UNIT_FRAMES), int)

    def _label_scores(self, speakers: list[Speaker]) -> Array:
        return np.asarray(self._log_likelihoods(speakers, slice(None)) * edge_weights(self._all)[:, None])

    def block_labels(self, speakers: list[Speaker]) -> Array:
        return np.asarray(self._smoothed(self._label_scores(speakers), speakers, slice(None)).argmax(axis=1))

    def labels_and_cues(self, speakers: list[Speaker], agreement: Array | float) -> tuple[Array, Array]:
        """For each block, its speaker and the cues to whether that is right."""
        scores = self._label_scores(speakers)
        posteriors = self._smoothed(scores, speakers, slice(None))
        cues = confidence_cues(self._all, speakers, scores, posteriors, agreement, self._weights, self.pairs)
        return posteriors.argmax(axis=1), cues

    def labels(self, speakers: list[Speaker], agreement: Array | float = 1.0) -> tuple[Array, Array]:
        """The speaker of each frame of speech, and the probability that it is the right one.

        `agreement` is how far other rounds and starts bear out each block's label, from 0 to 1.
        """
        labels, cues = self.labels_and_cues(speakers, agreement)
        confidences = (1 + np.tanh(cues @ self.rule.confidence / 2)) / 2
        return labels.repeat(self.frames_per_block), confidences.astype(np.float32).repeat(
            self.frames_per_block
        )
