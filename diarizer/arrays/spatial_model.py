"""The Bayesian speaker model with a second stream: where the speech comes from.

Each speaker has a distribution over locations that drifts with time, so a speaker may move and two may share a location.
"""

import numpy as np

from diarizer.arrays.locations import Locations, find_locations
from diarizer.features import Features
from diarizer.features.embedding import Blocks
from diarizer.features.windows import running_mean
from diarizer.merge_rule import MergeRule
from diarizer.prior import Prior
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.pairs import Speaker
from gmmspec import Array, BackendName

_SHARPNESS = 10.0  # Nats for each unit by which one location matches a block better than another.
_STRAY = 0.01  # The chance that a block seems to come from a location that is not its speaker's.
_EPOCH, _EPOCHS_AROUND = 80, 5  # In blocks: a speaker's location is judged from 100 s.
_OVERALL_WEIGHT = 4.0  # There, the whole recording counts as this many blocks.
# The factors by which place can lower and raise the evidence for two people.
_SAME_LOCATION, _MOVED, _MOST_ALTERNATING = 4.0, 2.0, 100.0
_PLACE_WEIGHT = 2.0  # The log odds of a merge move by this many times the log of that factor.
# In blocks: what counts as taking the floor, and less than anybody stays in one place.
_LEAST_TURN, _SHORT_TURN = 2, 42
_USUAL = 0.7  # The quantile of a location's activity, while others lead, that is its background.
# A second speaker's location must be this active, beyond a share of the first's, and be one that the first seldom uses.
_SECOND_SPEAKER, _LEAK, _SELDOM = 0.18, 0.05, 0.3
_MIXED = 0.2  # With more of its sound from other locations, a block teaches nothing about a voice.


class SpatialModel(BayesModel):
    def __init__(
        self,
        blocks: Blocks,
        locations: Locations,
        spread: Array,
        rule: MergeRule,
        fewest: int = 1,
        backend: BackendName = "auto",
    ) -> None:
        self._positions = blocks.positions
        # A speaker who leans makes two locations that are much alike.
        self._same = np.clip((locations.likeness - 0.3) / 0.4, 0, 1)
        self._location = self._around(locations.matches).argmax(axis=1)
        self._activity = self._around(locations.activity)
        self._activity = np.maximum(self._activity - self._background(), 0)
        # Two voices at once would be learned as a third.
        elsewhere = np.vecdot(self._activity, self._same[self._location] < _SELDOM)
        clean = elsewhere < _MIXED * self._activity.sum(axis=1) + 0.05
        super().__init__(blocks, spread, rule, fewest, backend, clean)
        # For each block, the probability that it comes from each location.
        likelihoods = np.exp(_SHARPNESS * (locations.matches - locations.matches.max(axis=1, keepdims=True)))
        self._origins = (likelihoods / likelihoods.sum(axis=1, keepdims=True)).astype(np.float32)
        self._crowding = self._origins.mean(axis=0) @ self._same

    def _around(self, values: Array) -> Array:
        """With some of each block's neighbours."""
        touching = (np.diff(self._positions) == 1)[:, None].astype(np.float32)
        result = values.copy()
        result[1:] += 0.7 * touching * values[:-1]
        result[:-1] += 0.7 * touching * values[1:]
        return result / 2.4

    def _background(self) -> Array:
        """How active each location often is while another leads. Music, a radio or echoes make it so; overlap is rarer."""
        locations = zip(self._activity.T, (self._same[self._location] < _SELDOM).T, strict=True)
        return np.array([np.quantile(own[when], _USUAL) if when.any() else 0 for own, when in locations], "f")

    def _locations_of(self, speaker: Speaker) -> Array:
        counts = self._origins[self.training_indices[speaker.blocks]].sum(axis=0) + 1e-6
        return np.asarray(counts / counts.sum())

    def _location_probabilities(self, speakers: list[Speaker]) -> Array:
        """For each epoch, the probability that each speaker is at each location, (epochs, speakers, locations)."""
        counts = np.zeros((self._positions[-1] // _EPOCH + 1, len(speakers), len(self._same)), np.float32)
        for index, speaker in enumerate(speakers):
            blocks = self.training_indices[speaker.blocks]
            np.add.at(counts[:, index], (self._positions[blocks] // _EPOCH, self._location[blocks]), 1)
        overall = counts.sum(axis=0) + 1e-6
        nearby = _EPOCHS_AROUND * running_mean(counts, _EPOCHS_AROUND)
        nearby += _OVERALL_WEIGHT * overall / overall.sum(axis=1, keepdims=True)
        return np.asarray(nearby / nearby.sum(axis=2, keepdims=True))

    def _log_likelihoods(self, speakers: list[Speaker], blocks: Array | slice) -> Array:
        scores, origins = super()._log_likelihoods(speakers, blocks), self._origins[blocks]
        chances = self._location_probabilities(speakers) @ self._same + _STRAY
        edges = np.searchsorted(self._positions[blocks], _EPOCH * np.arange(len(chances) + 1))
        for chance, first, end in zip(chances, edges, edges[1:], strict=False):
            scores[first:end] += np.log(origins[first:end] @ chance.T)
        return scores

    def _first_labels(self) -> Array:
        """Each cluster of voices keeps its main location. What it had of other locations makes a cluster for each."""
        voices, locations = super()._first_labels(), self._location[self.training_indices]
        counts = np.zeros((voices.max() + 1, len(self._same)))
        np.add.at(counts, (voices, locations), 1)
        stays = self._same[counts.argmax(axis=1)[voices], locations] > 0.5
        return np.where(stays, voices, len(counts) + locations)

    def _alternations(self, speakers: list[Speaker]) -> Array:
        """For each pair, how often the floor comes back to one of them from the other, whoever speaks between."""
        owners = np.full(len(self.training_indices), -1)
        for index, speaker in enumerate(speakers):
            owners[speaker.blocks] = index
        starts = np.flatnonzero(np.diff(owners, prepend=-2))
        turns = owners[starts][(np.diff(starts, append=len(owners)) >= _LEAST_TURN) & (owners[starts] >= 0)]
        visits = np.zeros((len(speakers), len(speakers)))
        for index in range(len(speakers)):
            gaps = np.unique(np.cumsum(turns == index) * len(speakers) + turns)
            visits[index] = np.bincount(gaps % len(speakers), minlength=len(speakers))
        return np.asarray(np.maximum(visits + visits.T - 2, 0))

    def _evidence_for_two(self, speakers: list[Speaker]) -> Array:
        """For each pair, by what factor place changes the evidence that they are two people."""
        locations = np.array([self._locations_of(speaker) for speaker in speakers])
        shared = locations @ self._same @ locations.T
        shared = np.minimum(shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal())), 1)
        sizes = np.array([len(speaker.blocks) + 1 for speaker in speakers])
        # Sharing a location says less the more of the recording comes from it.
        rarity = np.minimum(1, 3 * (1 - locations @ self._crowding))
        together = _SAME_LOCATION ** (shared * np.minimum.outer(rarity, rarity))
        # One person may change locations, and then sounds a little different, but not again and again between short turns.
        pace = (self._alternations(speakers) + 0.6) * _SHORT_TURN / np.minimum.outer(sizes, sizes)
        alternating = np.minimum(1 / _MOVED + pace**4, _MOST_ALTERNATING)
        return np.asarray(alternating ** np.maximum(0, 1 - 2 * shared) / together)

    def divergences(self, speakers: list[Speaker]) -> Array:
        return np.asarray(super().divergences(speakers) * self._evidence_for_two(speakers))

    def gain(self, a: Speaker, b: Speaker) -> float:
        return super().gain(a, b) - _PLACE_WEIGHT * float(np.log(self._evidence_for_two([a, b])[0, 1]))

    def overlaps(self, speakers: list[Speaker], labels: Array) -> Array:
        """For each frame of speech, who else speaks beside the speaker in `labels`, or -1."""
        frames = self.frames_per_block
        rows, first = np.arange(len(frames)), labels[np.cumsum(frames) - 1]
        reach, activity = self._location_probabilities(speakers) @ self._same, self._activity
        reach /= reach.max(axis=2, keepdims=True)
        epochs, levels = self._positions // _EPOCH, np.empty((len(frames), len(speakers)), np.float32)
        own = reach[epochs, first]
        elsewhere = activity * (own < _SELDOM)
        for index in range(len(speakers)):
            levels[:, index] = np.vecdot(elsewhere, reach[epochs, index])
        second = levels.argmax(axis=1)
        is_active = levels[rows, second] - _LEAK * np.vecdot(activity, own) > _SECOND_SPEAKER
        return np.where(is_active, second, -1).repeat(frames)


def bayes_model(
    features: Features, speech: Array, prior: Prior, fewest: int, backend: BackendName
) -> BayesModel:
    """With the second stream if the speech comes from several locations, and otherwise by voice alone."""
    blocks = prior.voice.embed(features.spectrogram, speech)
    if features.directions and (locations := find_locations(features.directions, blocks.positions)):
        return SpatialModel(blocks, locations, prior.voice.spread, prior.merge_rule, fewest, backend)
    return BayesModel(blocks, prior.voice.spread, prior.merge_rule, fewest, backend)
