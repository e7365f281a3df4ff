"""The Bayesian speaker model: a speaker is a point in voice space, with a Gaussian prior.

It follows the variational HMM of Diez, Burget et al. (2019), on embeddings in which both the
prior and the noise are diagonal. Amounts of speech are in `voices.WINDOW`s of two seconds.
"""

from typing import NamedTuple

import numpy as np

from diarizer.features import running_mean
from diarizer.repeats import first_hearings
from diarizer.voices import BLOCK, WINDOW, Blocks
from gmmspec import GMM
from gmmspec.toolkit import Array, BackendName, sticky_posteriors

_SECOND = WINDOW // BLOCK // 2  # In blocks.
_ACOUSTIC_SCALE = 0.45  # The directions are not as independent as the model has them.
_STAY, _STAY_OVER_PAUSE = 0.95, 0.6
_SETTLING_ROUNDS = 4
_PRIOR_DIFFERENCES = 700  # The recording's own variation counts for half once it shows this many.
_LAG = 3  # blocks
_LEAST_SPEECH = 0.5
# How far apart two speakers must be: see `merge`. These were fitted on the replayed sets of seeds 0 and 1.
_THRESHOLD, _SIZE_POWER, _LENGTH_POWER, _GAP_POWER = 1.8, 1.35, 0.55, 2.3
# Beyond these, a voice's own drift outweighs chance, and more speech is no more evidence.
_MOST_SIZE, _MOST_LENGTH = 150, 1000


class Speaker(NamedTuple):
    size: float
    mean: Array
    blocks: Array  # Those that are more likely this speaker's than another's.


def _whitened(blocks: Blocks, counted: Array) -> Array:
    """Without what all the recording shares, and with less weight on the directions in which it fluctuates.

    Blocks less than a second apart mostly have one speaker, so their differences show that without labels.
    """
    positions, lengths, sums = blocks
    sums = sums - np.outer(lengths, sums.sum(axis=0, dtype=float) / lengths.sum()).astype(np.float32)
    whole = counted & (lengths == lengths.max())
    pairs = np.flatnonzero(whole[_LAG:] & whole[:-_LAG] & (positions[_LAG:] - positions[:-_LAG] == _LAG))
    pairs = pairs[:: len(pairs) // 20_000 + 1]
    differences = sums[pairs + _LAG] - sums[pairs]
    if not differences.any():
        return np.asarray(sums)
    scatter = differences.T @ differences / np.square(differences).mean()
    values, vectors = np.linalg.eigh(
        (scatter + _PRIOR_DIFFERENCES * np.eye(len(scatter))) / (len(pairs) + _PRIOR_DIFFERENCES)
    )
    return np.asarray(sums @ (vectors / np.sqrt(values) @ vectors.T).astype(np.float32))


def staying(positions: Array) -> Array:
    """For each block, the probability that the speaker of the one before simply goes on."""
    stay = np.full(len(positions), _STAY_OVER_PAUSE)
    stay[1:][positions[1:] == positions[:-1] + 1] = _STAY
    return stay


class BayesModel:
    """A segmentation is each speaker's posterior in each block, (blocks, speakers)."""

    def __init__(
        self,
        blocks: Blocks,
        spread: Array,
        fewest: int = 1,
        backend: BackendName = "auto",
        clean: Array | None = None,
    ) -> None:
        """Given `clean`, speakers are learned only from the blocks that it flags."""
        self._stay = staying(blocks.positions)
        # A replay is no new evidence. Counted again and again, any sentence would become a speaker.
        sums = _whitened(blocks, np.ones(len(self._stay), bool))
        if not (fresh := first_hearings(sums)).all():
            del sums
            sums = _whitened(blocks, fresh)
        if clean is not None and (fresh & clean).sum() > fresh.sum() / 2:
            fresh &= clean
        self._all, self._fresh = blocks._replace(sums=sums), np.flatnonzero(fresh)
        self._counted = slice(None) if fresh.all() else self._fresh  # A slice saves a copy.
        self._sums, self._lengths = sums[self._counted], blocks.lengths[self._counted]
        self._spread, self._fewest, self._backend = spread, fewest, backend
        self._length = float(self._lengths.sum())
        self._weights = (reliable := spread / (spread + 1)) / reliable.sum()
        # The distance that chance puts between neighbouring seconds. The quantile leaves out changes of speaker.
        sums, sizes = self._seconds(slice(None))
        chance = np.diff(sums / sizes, axis=0) ** 2 @ self._weights / (1 / sizes[1:, 0] + 1 / sizes[:-1, 0])
        self._noise = max(float(np.quantile(chance, 0.4)), 0.1) if len(chance) else 1.0

    def _seconds(self, blocks: Array | slice) -> tuple[Array, Array]:
        """Sums and sizes of the blocks, taken a second's worth at a time."""
        sums, sizes = self._sums[blocks], self._lengths[blocks, None]
        whole = len(sizes) // _SECOND * _SECOND
        sums, sizes = (each[:whole].reshape(-1, _SECOND, each.shape[1]).sum(axis=1) for each in (sums, sizes))
        return sums, sizes

    def _first_labels(self) -> Array:
        wanted = max(min(self._length / 1.25, 32 + self._length / 500, 48), 2 * self._fewest - 1)
        windows = running_mean(self._sums, 2 * _SECOND - 1) * np.sqrt(self._weights)
        windows /= np.linalg.norm(windows, axis=1, keepdims=True) + 1e-9
        count = int(min(wanted, len(windows)))
        sample = windows[:: max(1, len(windows) // max(2000, 4 * count))]
        centres = GMM(count, windows.shape[1], "spherical", backend=self._backend).train(sample, 0).means
        return np.asarray(
            (windows @ centres.T.astype(np.float32) - np.vecdot(centres, centres) / 2).argmax(axis=1)
        )

    def start(self) -> list[Speaker]:
        labels = self._first_labels()
        speakers = self.retrain([], np.eye(labels.max() + 1, dtype=np.float32)[labels])
        for _ in range(_SETTLING_ROUNDS):
            speakers = self.retrain(speakers, self.resegment(speakers))
        return speakers

    def resegment(self, speakers: list[Speaker]) -> Array:
        return self._posteriors(speakers, self._counted)

    def _log_likelihoods(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        sums = self._sums if blocks is self._counted else self._all.sums[blocks]
        sizes = np.array([[speaker.size] for speaker in speakers], np.float32)
        variances = 1 / (1 / self._spread + sizes)
        voices = variances * sizes * np.array([speaker.mean for speaker in speakers])
        norms = (voices**2 + variances).sum(axis=1) / 2
        return np.asarray(_ACOUSTIC_SCALE * (sums @ voices.T - np.outer(self._all.lengths[blocks], norms)))

    def _posteriors(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        scores, sizes = self._log_likelihoods(speakers, blocks), np.array([s.size for s in speakers])
        return sticky_posteriors(scores, self._stay[blocks], sizes / sizes.sum(), self._backend)

    def retrain(self, speakers: list[Speaker], segmentation: Array) -> list[Speaker]:
        shares, labels = segmentation.astype(np.float32), segmentation.argmax(axis=1)
        sizes, sums = self._lengths @ shares, shares.T @ self._sums
        kept = sizes >= _LEAST_SPEECH
        if speakers:
            # Overlaps, laughs and echoes form clusters too, but never hold the floor.
            spells = sizes / (shares[0] + np.maximum(np.diff(shares, axis=0), 0).sum(axis=0) + 1e-9)
            kept &= spells >= min(np.average(spells, weights=sizes) / 4, 0.5)
        kept[np.lexsort((sizes, kept))[-self._fewest :]] = True
        return [
            Speaker(float(sizes[s]), sums[s] / sizes[s], np.flatnonzero(labels == s))
            for s in np.flatnonzero(kept & (sizes > 0))
        ]

    def divergences(self, speakers: list[Speaker]) -> Array:
        """Summed over the harmonic mean of the two sizes, so that a small, noisy speaker is near everyone."""
        means = np.array([speaker.mean for speaker in speakers])
        inverses = np.array([1 / speaker.size for speaker in speakers])
        return np.asarray((means[:, None] - means) ** 2 @ self._weights * 2 / (inverses[:, None] + inverses))

    def _gap(self, a: Speaker, b: Speaker) -> float:
        """How many deviations lie between the two speakers' seconds, each judged without its own part in the means.

        Any cloud can be cut in two, which gives 2 to 3. Two voices leave a gap between them.
        """
        margins = []
        for own, other in ((a, b), (b, a)):
            sums, sizes = self._seconds(own.blocks[: 2000 * _SECOND])
            if len(sizes) < 2:
                return 3.0
            rest = (sums.sum(axis=0) - sums) / (sizes.sum() - sizes)
            margins.append(((sums / sizes - (rest + other.mean) / 2) * (rest - other.mean)) @ self._weights)
        gap = 2 * sum(margin.mean() for margin in margins) / (sum(margin.std() for margin in margins) + 1e-9)
        return float(np.clip(gap, 2, 9))

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        """The gain is the log of a penalty for a second speaker over the evidence for one.

        The evidence is the distance between the voices, in units of the recording's noise. The penalty
        rises with the recording's length, because more speech offers more ways to split one voice.
        """
        size, harmonic = a.size + b.size, min(2 / (1 / a.size + 1 / b.size), _MOST_SIZE)
        distance = (a.mean - b.mean) ** 2 @ self._weights / self._noise + 1e-9
        evidence = distance * (harmonic / 10) ** _SIZE_POWER * (self._gap(a, b) / 4) ** _GAP_POWER
        penalty = _THRESHOLD * (min(self._length, _MOST_LENGTH) / 100) ** _LENGTH_POWER
        merged = Speaker(size, (a.size * a.mean + b.size * b.mean) / size, np.union1d(a.blocks, b.blocks))
        return merged, float(np.log(penalty / evidence))

    def labels(self, speakers: list[Speaker]) -> tuple[Array, Array]:
        """The speaker of each frame of speech, and that speaker's posterior."""
        posteriors = self._posteriors(speakers, slice(None))
        frames = np.rint(self._all.lengths * WINDOW).astype(int)
        labels, confidences = posteriors.argmax(axis=1), posteriors.max(axis=1).astype(np.float32)
        return labels.repeat(frames), confidences.repeat(frames)
