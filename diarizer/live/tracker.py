"""Following speakers block by block between reviews, with a second or two to decide.

A block goes to the speaker whose direction in voice space it shares. Whether some blocks are a speaker of their own
is judged by their contrast with the others. Amounts of speech are in units of two seconds.
"""

from itertools import count

import numpy as np

from diarizer.features.embedding import Blocks
from diarizer.live.contrast import Contrast
from diarizer.speakers.bayes import stay_probabilities
from diarizer.speakers.sticky import sticky_posteriors
from gmmspec import Array, BackendName

_RECENT_BLOCKS = 12  # Their labels can still change, as far as the speakers' models go.
# Contrasts: above which a speaker is new or outlasts a review, and below which two are one.
_DISTINCT, _SAME = 2.0, 1.5
# Amounts of speech: the least that can be compared with another, and the least that stands for a voice.
_LEAST_SPEECH, _ESTABLISHED = 0.5, 0.75
_SHARPNESS = 3.0
# These bound the time of a step. If speakers are many, each keeps fewer blocks, but never fewer than are recent.
_MOST_SPEAKERS, _MOST_BLOCKS_EACH, _MOST_BLOCKS = 64, 80, 1024


def _chosen(blocks: Blocks, which: Array | slice) -> Blocks:
    return Blocks(*(field[which] for field in blocks))


def _joined(first: Blocks, second: Blocks) -> Blocks:
    return Blocks(*(np.concatenate(fields) for fields in zip(first, second, strict=True)))


class Tracker:
    """It holds the latest blocks of each speaker, in order of time, and their labels. No label is ever reused."""

    def __init__(self, spread: Array, backend: BackendName) -> None:
        # The share of each direction's variance that lies between speakers, in the least speech that is judged.
        self._reliability = (spread / (spread + 1 / _LEAST_SPEECH)).astype(np.float32)
        self._backend, self.unused_labels = backend, count(1)
        no_sums = np.zeros((0, len(spread)), np.float32)
        self._blocks = Blocks(np.zeros(0, int), np.zeros(0, np.float32), no_sums)
        self._labels = np.zeros(0, int)
        # For each speaker of the last review, the sum of all that speaker's blocks there. It costs a step nothing.
        self._reviewed_sums: dict[int, Array] = {}
        self._confidences = np.ones(_RECENT_BLOCKS)  # Its last entries are those of the recent blocks.

    @property
    def recent(self) -> Blocks:
        return _chosen(self._blocks, slice(-_RECENT_BLOCKS, None))

    def _examples(self, speakers: Array, reported: int) -> Array:
        """(speakers, blocks), flagging what each is known by.

        The very blocks in question are left out, unless those are nearly all that there is.
        """
        positions, lengths, _ = self._blocks
        own = speakers[:, None] == self._labels
        examples = own & (positions < self.recent.positions[0])
        examples |= own & (positions < reported) & (examples @ lengths < _ESTABLISHED)[:, None]
        examples |= own & (examples @ lengths < _LEAST_SPEECH)[:, None]
        return np.asarray(examples)

    def _assign(self, speakers: Array, examples: Array) -> None:
        sums, recent = examples.astype(np.float32) @ self._blocks.sums, self.recent
        # The latest blocks of a review are among the examples too, so they weigh twice as much as older ones.
        for row, label in enumerate(speakers):
            sums[row] += self._reviewed_sums.get(label, 0)
        directions = sums * self._reliability / np.sqrt(sums**2 @ self._reliability + 1e-20)[:, None]
        scores, shares = _SHARPNESS * recent.sums @ directions.T, np.full(len(sums), 1 / len(sums))
        posteriors = sticky_posteriors(scores, stay_probabilities(recent.positions), shares, self._backend)
        self._labels[-_RECENT_BLOCKS:] = speakers[posteriors.argmax(axis=1)]
        self._confidences[-len(posteriors) :] = posteriors.max(axis=1)

    def _look_for_newcomer(self, contrast: Contrast, examples: Array, due: int) -> None:
        """Somebody who speaks from one of the recent blocks until now, and is like nobody.

        One who starts after the blocks that are due can wait for more evidence.
        """
        starts = self.recent.positions[: np.searchsorted(self.recent.positions, due) + 1]
        tails = self._blocks.positions >= starts[:, None]
        tails = tails[tails @ self._blocks.lengths >= _LEAST_SPEECH]
        if len(tails) and (nearest := contrast.between(tails, examples).min(axis=1)).max() > _DISTINCT:
            newcomer = tails[nearest.argmax()]
            self._labels[newcomer] = next(self.unused_labels)
            self._confidences[-newcomer.sum() :] = 0.5

    def _nearest_other(self, contrast: Contrast, own: Array) -> tuple[int, float]:
        """The label of the speaker who is most like the flagged blocks, and the contrast with that speaker."""
        others = np.unique(self._labels[~own])
        contrasts = contrast.between(own[None], (others[:, None] == self._labels) & ~own)[0]
        return int(others[contrasts.argmin()]), float(contrasts.min())

    def _merge_if_known(self, contrast: Contrast) -> None:
        """A speaker who seemed new can turn out not to be. From then on the better known label is used.

        A review has judged its own speakers on far more speech than is kept here, so it is not overruled.
        """
        if self._labels[-1] in self._reviewed_sums:
            return
        own = self._labels == self._labels[-1]
        if own.all() or own.sum() >= _MOST_BLOCKS_EACH or own @ self._blocks.lengths <= 2 * _LEAST_SPEECH:
            return
        label, apart = self._nearest_other(contrast, own)
        if apart < _SAME:
            theirs = self._labels == label
            is_better_known = label in self._reviewed_sums or theirs.sum() >= own.sum()
            self._labels[own | theirs] = label if is_better_known else self._labels[-1]

    def _drop_oldest(self) -> None:
        speakers = list(dict.fromkeys(self._labels[::-1].tolist()))[:_MOST_SPEAKERS]
        share, kept = min(_MOST_BLOCKS_EACH, _MOST_BLOCKS // len(speakers)), np.zeros(len(self._labels), bool)
        for speaker in speakers:
            kept[np.flatnonzero(self._labels == speaker)[-share:]] = True
        self._blocks, self._labels = _chosen(self._blocks, kept), self._labels[kept]

    def update(self, blocks: Blocks, reported: int, due: int) -> None:
        """Take new blocks, and label the recent ones.

        Those before position `reported` have been reported, and those before `due` are about to be.
        """
        if not len(blocks.positions) and not (self.recent.positions >= reported).any():
            return
        latest = self._labels[-1] if len(self._labels) else next(self.unused_labels)
        self._blocks = _joined(self._blocks, blocks)
        self._labels = np.append(self._labels, np.full(len(blocks.positions), latest))
        speakers = np.unique(self._labels)
        examples, contrast = self._examples(speakers, reported), Contrast(self._blocks, self._reliability)
        self._assign(speakers, examples)
        self._look_for_newcomer(contrast, examples, due)
        self._merge_if_known(contrast)
        self._drop_oldest()

    def labels_at(self, positions: Array) -> tuple[Array, Array]:
        """The label and confidence of the nearest recent block. Before there is any speaker, the label is 0."""
        if not len(self._labels):
            return np.zeros(len(positions), int), np.zeros(len(positions))
        recent = self.recent.positions
        from_end = np.abs(positions[:, None] - recent).argmin(axis=1) - len(recent)
        return self._labels[from_end], self._confidences[from_end]

    def relearn(self, blocks: Blocks, reviewed: Array, reported: Array, recent_sums: Array) -> None:
        """Take the speakers that a review found, given both its label and ours for each block, in its embedding."""
        if not len(self._labels):
            return
        recent, recent_labels = self.recent._replace(sums=recent_sums), self._labels[-_RECENT_BLOCKS:]
        unconfirmed = np.setdiff1d(self._labels, reviewed)
        # The stream may have gone on while the review ran.
        nearest = np.abs(recent.positions[:, None] - blocks.positions).argmin(axis=1)
        recent_reviewed = np.where(recent.positions <= blocks.positions[-1], reviewed[nearest], recent_labels)
        older = blocks.positions < recent.positions[0]
        self._blocks = _joined(_chosen(blocks, older), recent)
        self._labels = np.concatenate([reviewed[older], recent_reviewed])
        self._keep_distinct(unconfirmed, np.concatenate([reported[older], recent_labels]))
        self._reviewed_sums = {
            label: self._blocks.sums[
                (self._labels == label) & (self._blocks.positions < recent.positions[0])
            ].sum(axis=0)
            for label in np.unique(reviewed).tolist()
        }
        self._drop_oldest()

    def _keep_distinct(self, unconfirmed: Array, our_labels: Array) -> None:
        """Reviews lose speakers who have said little, so one of ours stays if it is like none of theirs."""
        contrast = Contrast(self._blocks, self._reliability)
        for label in unconfirmed:
            own = our_labels == label
            if own @ self._blocks.lengths < _ESTABLISHED:
                stays = own[-_RECENT_BLOCKS:].any()  # It is too early to tell.
            else:
                stays = not own.all() and self._nearest_other(contrast, own)[1] > _DISTINCT
            if stays:
                self._labels[own] = label
