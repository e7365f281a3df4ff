"""The Bayesian speaker model with a second stream: where the speech comes from.

Each speaker has a distribution over seats that drifts with time, so a speaker may move and two may share a seat.
"""

import numpy as np

from diarizer.arrays.seats import Seats
from diarizer.bayes import BayesModel, Speaker
from diarizer.features import running_mean
from diarizer.voices import WINDOW, Blocks
from gmmspec.toolkit import Array, BackendName

_SHARPNESS = 10.0  # Nats for each unit by which one seat matches a block better than another.
_STRAY = 0.01  # The chance that a block seems to come from a seat that is not its speaker's.
_EPOCH, _EPOCHS_AROUND = 80, 5  # In blocks: a speaker's seat is judged from 100 s.
_HABIT = 4.0  # As how many blocks of those the rest of the recording counts.
# The factors by which place can lower and raise the evidence for two people.
_SAME_SEAT, _MOVED, _MOST_RESTLESS = 4.0, 2.0, 100.0
# In blocks: what counts as taking the floor, and less than anybody stays seated.
_LEAST_SPELL, _SHORT_SPELL = 2, 42
_USUAL = 0.7  # The quantile of a seat's activity, while others lead, that is its background.
# A second speaker's seat must be this active, beyond a share of the first's, and be no haunt of the first.
_SECOND_SPEAKER, _LEAK, _HAUNT = 0.18, 0.05, 0.3
_MIXED = 0.2  # With more of its sound from other seats, a block teaches nothing about a voice.


class SeatedModel(BayesModel):
    def __init__(
        self, blocks: Blocks, seats: Seats, spread: Array, fewest: int = 1, backend: BackendName = "auto"
    ) -> None:
        self._positions = blocks.positions
        # A speaker who leans makes two seats that are much alike.
        self._same = np.clip((seats.likeness - 0.3) / 0.4, 0, 1)
        self._activity, self._seat = self._around(seats.activity), self._around(seats.matches).argmax(axis=1)
        self._activity = np.maximum(self._activity - self._background(), 0)
        # Two voices at once would be learned as a third.
        elsewhere = np.vecdot(self._activity, self._same[self._seat] < _HAUNT)
        super().__init__(
            blocks, spread, fewest, backend, elsewhere < _MIXED * self._activity.sum(axis=1) + 0.05
        )
        likelihoods = np.exp(_SHARPNESS * (seats.matches - seats.matches.max(axis=1, keepdims=True)))
        self._heard_from = (likelihoods / likelihoods.sum(axis=1, keepdims=True)).astype(np.float32)
        self._crowding = self._heard_from.mean(axis=0) @ self._same

    def _around(self, values: Array) -> Array:
        """With some of each block's neighbours."""
        touching = (np.diff(self._positions) == 1)[:, None].astype(np.float32)
        result = values.copy()
        result[1:] += 0.7 * touching * values[:-1]
        result[:-1] += 0.7 * touching * values[1:]
        return result / 2.4

    def _background(self) -> Array:
        """How active each seat often is while another leads. Music, a radio or echoes make it so; overlap is rarer."""
        seats = zip(self._activity.T, (self._same[self._seat] < _HAUNT).T, strict=True)
        return np.array([np.quantile(own[when], _USUAL) if when.any() else 0 for own, when in seats], "f")

    def _seats_of(self, speaker: Speaker) -> Array:
        counts = self._heard_from[self._fresh[speaker.blocks]].sum(axis=0) + 1e-6
        return np.asarray(counts / counts.sum())

    def _whereabouts(self, speakers: list[Speaker]) -> Array:
        """For each epoch, the probability that each speaker is in each seat, (epochs, speakers, seats)."""
        counts = np.zeros((self._positions[-1] // _EPOCH + 1, len(speakers), len(self._same)), np.float32)
        for index, speaker in enumerate(speakers):
            blocks = self._fresh[speaker.blocks]
            np.add.at(counts[:, index], (self._positions[blocks] // _EPOCH, self._seat[blocks]), 1)
        overall = counts.sum(axis=0) + 1e-6
        nearby = _EPOCHS_AROUND * running_mean(counts, _EPOCHS_AROUND)
        nearby += _HABIT * overall / overall.sum(axis=1, keepdims=True)
        return np.asarray(nearby / nearby.sum(axis=2, keepdims=True))

    def _log_likelihoods(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        scores, heard_from = super()._log_likelihoods(speakers, blocks), self._heard_from[blocks]
        chances = self._whereabouts(speakers) @ self._same + _STRAY
        edges = np.searchsorted(self._positions[blocks], _EPOCH * np.arange(len(chances) + 1))
        for chance, first, end in zip(chances, edges, edges[1:], strict=False):
            scores[first:end] += np.log(heard_from[first:end] @ chance.T)
        return scores

    def _first_labels(self) -> Array:
        """Each cluster of voices keeps its main seat. What it had of other seats makes a cluster for each."""
        voices, seats = super()._first_labels(), self._seat[self._fresh]
        counts = np.zeros((voices.max() + 1, len(self._same)))
        np.add.at(counts, (voices, seats), 1)
        stays = self._same[counts.argmax(axis=1)[voices], seats] > 0.5
        return np.where(stays, voices, len(counts) + seats)

    def _alternations(self, speakers: list[Speaker]) -> Array:
        """For each pair, how often the floor comes back to one of them from the other, whoever speaks between."""
        owners = np.full(len(self._fresh), -1)
        for index, speaker in enumerate(speakers):
            owners[speaker.blocks] = index
        starts = np.flatnonzero(np.diff(owners, prepend=-2))
        spells = owners[starts][(np.diff(starts, append=len(owners)) >= _LEAST_SPELL) & (owners[starts] >= 0)]
        visits = np.zeros((len(speakers), len(speakers)))
        for index in range(len(speakers)):
            gaps = np.unique(np.cumsum(spells == index) * len(speakers) + spells)
            visits[index] = np.bincount(gaps % len(speakers), minlength=len(speakers))
        return np.asarray(np.maximum(visits + visits.T - 2, 0))

    def _apartness(self, speakers: list[Speaker]) -> Array:
        """For each pair, by what factor place changes the evidence that they are two people."""
        seats = np.array([self._seats_of(speaker) for speaker in speakers])
        shared = seats @ self._same @ seats.T
        shared = np.minimum(shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal())), 1)
        sizes = np.array([len(speaker.blocks) + 1 for speaker in speakers])
        # Sharing a seat says less the more of the recording comes from it.
        rarity = np.minimum(1, 3 * (1 - seats @ self._crowding))
        together = _SAME_SEAT ** (shared * np.minimum.outer(rarity, rarity))
        # One person may change seats, and then sounds a little different, but not again and again between short spells.
        haste = (self._alternations(speakers) + 0.6) * _SHORT_SPELL / np.minimum.outer(sizes, sizes)
        restless = np.minimum(1 / _MOVED + haste**4, _MOST_RESTLESS)
        return np.asarray(restless ** np.maximum(0, 1 - 2 * shared) / together)

    def divergences(self, speakers: list[Speaker]) -> Array:
        return np.asarray(super().divergences(speakers) * self._apartness(speakers))

    def merge(self, a: Speaker, b: Speaker) -> tuple[Speaker, float]:
        merged, gain = super().merge(a, b)
        return merged, gain - float(np.log(self._apartness([a, b])[0, 1]))

    def overlaps(self, speakers: list[Speaker], labels: Array) -> Array:
        """For each frame of speech, who else speaks beside the speaker in `labels`, or -1."""
        frames = np.rint(self._all.lengths * WINDOW).astype(int)
        rows, first = np.arange(len(frames)), labels[np.cumsum(frames) - 1]
        reach, activity = self._whereabouts(speakers) @ self._same, self._activity
        reach /= reach.max(axis=2, keepdims=True)
        epochs, levels = self._positions // _EPOCH, np.empty((len(frames), len(speakers)), np.float32)
        own = reach[epochs, first]
        elsewhere = activity * (own < _HAUNT)
        for index in range(len(speakers)):
            levels[:, index] = np.vecdot(elsewhere, reach[epochs, index])
        second = levels.argmax(axis=1)
        heard = levels[rows, second] - _LEAK * np.vecdot(activity, own) > _SECOND_SPEAKER
        return np.where(heard, second, -1).repeat(frames)
