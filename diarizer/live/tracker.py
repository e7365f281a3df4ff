"""Following speakers block by block, with a second or two to decide.

The clustering loop compares speakers who have had time to speak. A newcomer must be judged on a second of speech,
whose distance from others says more about its words than its voice. Its direction in voice space is reliable.
"""

from itertools import count

import numpy as np

from diarizer.features.embedding import Blocks
from diarizer.speakers.bayes import stay_probabilities
from diarizer.speakers.sticky import sticky_posteriors
from gmmspec import Array, BackendName

# Amounts of speech are in units of two seconds.
_RECENT_BLOCKS = 12  # Their labels can still change, as far as the speakers' models go.
_NOISE = 1.7  # The variance of one unit, allowing for directions that are not independent.
_MOST_CERTAIN = 5.0  # A voice drifts, so more speech makes its mean no surer.
# Log-likelihood ratios: below which a speaker is new, below which one outlasts a review, and above which two are one.
_NEW, _DISTINCT, _SAME = -7.0, 0.0, 10.0
_LEAST_NEW, _ESTABLISHED, _YOUNG = 0.5, 0.75, 10.0
_SHARPNESS = 2.8
_MOST_SPEAKERS = 64


class Tracker:
    """Speakers have labels that are never reused, and the sums and amounts of their speech."""

    def __init__(self, spread: Array, backend: BackendName) -> None:
        self._spread, self._backend, self.unused_labels = spread, backend, count(1)
        self._labels = np.zeros(0, int)
        self._sums, self._sizes = np.zeros((0, len(spread)), np.float32), np.zeros(0, np.float32)
        # The recent blocks are not yet part of the sums.
        self.recent = Blocks(np.zeros(0, int), np.zeros(0, np.float32), self._sums)
        self._recent_labels, self._confidences = np.zeros(0, int), np.zeros(0)

    def _likeness(self, sums: Array, sizes: Array, their_sums: Array, their_sizes: Array) -> Array:
        """The log-likelihood ratio of one speaker against two, for each pair, after normalising lengths."""
        ours, theirs = slice(len(sums)), slice(len(sums), None)
        sizes = np.minimum(np.concatenate([sizes, their_sizes]) + 1e-3, _MOST_CERTAIN)[:, None]
        vectors = np.concatenate([sums, their_sums])
        lengths = np.vecdot(vectors, vectors / (self._spread + 1 / sizes)) / len(self._spread)
        vectors /= np.sqrt(lengths + 1e-20)[:, None]
        means, noises = vectors[ours], _NOISE / sizes
        trust = self._spread / (self._spread + noises[theirs])
        same, anyone = trust * noises[theirs] + noises[ours, None], self._spread + noises[ours]
        as_same = ((means[:, None] - trust * vectors[theirs]) ** 2 / same + np.log(same)).sum(axis=2)
        return np.asarray(((means**2 / anyone + np.log(anyone)).sum(axis=1, keepdims=True) - as_same) / 2)

    def _with_recent(self, blocks: slice) -> tuple[Array, Array]:
        owners = (self._labels[:, None] == self._recent_labels[blocks]).astype(np.float32)
        sums = self._sums + owners @ self.recent.sums[blocks]
        return sums, self._sizes + owners @ self.recent.lengths[blocks]

    def _keep(self, kept: Array) -> None:
        self._labels, self._sums, self._sizes = self._labels[kept], self._sums[kept], self._sizes[kept]

    def _add_speaker(self, first_block: int) -> None:
        if len(self._labels) >= _MOST_SPEAKERS:
            sizes = np.where(np.isin(self._labels, self._recent_labels), np.inf, self._sizes)
            self._keep(np.arange(len(sizes)) != sizes.argmin())
        self._labels = np.append(self._labels, next(self.unused_labels))
        self._sums, self._sizes = np.pad(self._sums, ((0, 1), (0, 0))), np.pad(self._sizes, (0, 1))
        self._recent_labels[first_block:], self._confidences[first_block:] = self._labels[-1], 0.5

    def _merge_if_known(self) -> None:
        """A speaker who seemed new can turn out not to be. From then on the better known label is used."""
        current = int((self._labels == self._recent_labels[-1]).argmax())
        if self._sizes[current] >= _YOUNG and self._sizes.all():
            return
        sums, sizes = self._with_recent(slice(None))
        if len(sizes) > 1 and 1 < sizes[current] < _YOUNG:
            likeness = self._likeness(sums[[current]], sizes[[current]], sums, sizes)[0]
            likeness[current] = -np.inf
            if likeness.max() > _SAME:
                lost, kept = sorted((current, int(likeness.argmax())), key=sizes.__getitem__)
                self._sums[kept] += self._sums[lost]
                self._sizes[kept] += self._sizes[lost]
                self._recent_labels[self._recent_labels == self._labels[lost]] = self._labels[kept]
                sizes[lost] = 0
        if not sizes.all():
            self._keep(sizes > 0)

    def _append(self, blocks: Blocks) -> None:
        """The oldest of the recent blocks make room, and become part of their speakers."""
        leaving = max(len(self._recent_labels) + len(blocks.positions) - _RECENT_BLOCKS, 0)
        self._sums, self._sizes = self._with_recent(slice(leaving))
        fields = zip(self.recent, blocks, strict=True)
        self.recent = Blocks(*(np.concatenate([old[leaving:], new]) for old, new in fields))
        unlabelled = np.zeros(len(blocks.positions), int)
        self._recent_labels = np.concatenate([self._recent_labels[leaving:], unlabelled])

    def _voices(self, settled: int) -> tuple[Array, Array]:
        """Sums and sizes without the very blocks in question, unless those are nearly all that there is."""
        if (known := self._sizes >= _ESTABLISHED).all():
            return self._sums, self._sizes
        sums, sizes = self._with_recent(slice(settled or None))
        sums[known], sizes[known] = self._sums[known], self._sizes[known]
        return sums, sizes

    def _assign(self, sums: Array) -> None:
        weights = self._spread / (self._spread + 1)
        directions = sums * weights / np.sqrt(sums**2 @ weights + 1e-20)[:, None]
        scores, shares = _SHARPNESS * self.recent.sums @ directions.T, np.full(len(sums), 1 / len(sums))
        posteriors = sticky_posteriors(
            scores, stay_probabilities(self.recent.positions), shares, self._backend
        )
        self._recent_labels = self._labels[posteriors.argmax(axis=1)]
        self._confidences = posteriors.max(axis=1)

    def _look_for_newcomer(self, sums: Array, sizes: Array, latest_start: int) -> None:
        """Somebody who speaks from one of the recent blocks until now, and is like nobody."""
        tail_sums = np.cumsum(self.recent.sums[::-1], axis=0)[::-1]
        tail_sizes = np.cumsum(self.recent.lengths[::-1])[::-1]
        if starts := min(latest_start + 1, np.count_nonzero(tail_sizes >= _LEAST_NEW)):
            best = self._likeness(tail_sums[:starts], tail_sizes[:starts], sums, sizes).max(axis=1)
            if best.min() < _NEW:
                self._add_speaker(int(best.argmin()))

    def update(self, blocks: Blocks, reported: int, due: int) -> None:
        """Take new blocks, and label the recent ones.

        Those before position `reported` have been reported, and those before `due` are about to be.
        """
        if not len(blocks.positions) and not (self.recent.positions >= reported).any():
            return
        self._append(blocks)
        if not len(self._labels):
            self._confidences = np.ones(len(self._recent_labels))
            self._add_speaker(0)
            return
        settled, ripe = np.searchsorted(self.recent.positions, [reported, due])
        sums, sizes = self._voices(settled)
        self._assign(sums)
        self._look_for_newcomer(sums, sizes, ripe)
        self._merge_if_known()

    def labels_at(self, positions: Array) -> tuple[Array, Array]:
        """The label and confidence of the nearest recent block. Before there is any speaker, the label is 0."""
        if not len(self._recent_labels):
            return np.zeros(len(positions), int), np.zeros(len(positions))
        nearest = np.abs(positions[:, None] - self.recent.positions).argmin(axis=1)
        return self._recent_labels[nearest], self._confidences[nearest]

    def relearn(self, blocks: Blocks, reviewed: Array, reported: Array, recent_sums: Array) -> None:
        """Take the speakers that a review found, given both its label and ours for each block, in its embedding.

        Reviews lose speakers who have said little, so one of ours stays if it is like none of theirs.
        """
        older = (~np.isin(blocks.positions, self.recent.positions)).astype(np.float32)

        def totals(labels: Array, owners: Array) -> tuple[Array, Array]:
            shares = (labels[:, None] == owners) * older
            return shares @ blocks.sums, shares @ blocks.lengths

        theirs, distinct = np.unique(reviewed), []
        for label in np.setdiff1d(self._labels, theirs):
            sums, sizes = totals(label[None], reported)
            if sizes[0] < _ESTABLISHED:
                distinct += [label] * (label in self._recent_labels)
            elif (
                self._likeness(sums, sizes, *totals(theirs, reviewed * (reported != label))).max() < _DISTINCT
            ):
                distinct.append(label)
        self._labels = np.array([*theirs, *distinct])
        self._sums, self._sizes = totals(
            self._labels, np.where(np.isin(reported, distinct), reported, reviewed)
        )
        self.recent = self.recent._replace(sums=recent_sums)
