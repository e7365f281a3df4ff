"""What a stream remembers: its latest minutes, examples of earlier speakers, and the turns of the rest."""

from collections.abc import Iterator

import numpy as np

from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.features.embedding import BLOCK
from diarizer.features.filterbank import BANDS
from diarizer.live.review import Review, Snapshot
from diarizer.result import Turn, joined
from diarizer.segmentation.turns import PAUSE_WITHIN_TURN, labelled_turns
from gmmspec import Array

CAPACITY = 16 * 60 * FRAME_RATE
_EXAMPLE_SPEAKERS = 16
_FRAME = np.dtype([("reported", np.int32), ("reviewed", np.int32), ("confidence", np.float32)])


def _best_matches(found: Array, earlier: Array) -> dict[int, int]:
    """Pair a review's speakers with earlier labels, one to one.

    `found` has a speaker for each frame. `earlier` is (votes, frames), and each entry is a vote for a label.
    The pair with the most votes goes first. An assignment that maximised their total could take a label
    away from the speaker who has had it most.
    """
    labels = np.unique(earlier)
    votes = np.zeros((found.max() + 1, len(labels)), int)
    for row in earlier:
        np.add.at(votes, (found, np.searchsorted(labels, row)), 1)
    votes[:, labels == 0] = 0  # That is no speaker.
    matches = {}
    while votes.any():
        speaker, column = np.unravel_index(votes.argmax(), votes.shape)
        matches[int(speaker)] = int(labels[column])
        votes[speaker] = votes[:, column] = 0
    return matches


class Memory:
    """Frame n of the stream, if it is recent, is stored at n - `forgotten`. Label 0 is no speech.

    `reported` is the label that was given live, and `reviewed` the best that is known.
    """

    def __init__(self, pause: float = PAUSE_WITHIN_TURN) -> None:
        self._pause = pause
        # The system backs these with memory only as they fill.
        self._energies, self._frames = np.zeros((CAPACITY, BANDS), np.int16), np.zeros(CAPACITY, _FRAME)
        self.length = self.forgotten = self._examples = self._reviewed = 0
        self._settled: list[Turn] = []

    @property
    def spectrogram(self) -> Spectrogram:
        return Spectrogram.over(self._energies[: self.length])

    @property
    def reported(self) -> Array:
        return self._frames["reported"][: self.length]

    def append(self, energies: Array) -> None:
        if self.length + len(energies) > len(self._frames):
            self._forget()
        self._energies[self.length : self.length + len(energies)] = Spectrogram.packed(energies)
        self.length += len(energies)

    def note(self, frames: Array, labels: Array, confidences: Array) -> None:
        """What was reported for these frames of the stream."""
        self._frames["reported"][places := frames - self.forgotten] = labels
        new = places >= self._reviewed
        self._frames["reviewed"][places[new]] = labels[new]
        self._frames["confidence"][places[new]] = confidences[new]

    def snapshot(self, is_last: bool) -> Snapshot:
        return Snapshot(
            Spectrogram.over(self._energies[: self.length].copy()), self._examples, self.forgotten, is_last
        )

    def adopt(self, review: Review, unused_labels: Iterator[int]) -> Array:
        """Take a review's speakers, under the labels that they mostly had. Returns those, for each frame of speech."""
        frames = self._frames[: len(review.speech)]
        # What an earlier review said counts twice.
        earlier = np.array([frames[name][review.speech] for name in ("reported", "reviewed", "reviewed")])
        matches = _best_matches(review.labels, earlier)
        table = np.array(
            [matches.get(index) or next(unused_labels) for index in range(review.labels.max() + 1)]
        )
        frames["reviewed"], self._reviewed = 0, len(frames)
        frames["reviewed"][review.speech] = table[review.labels]
        frames["confidence"][review.speech] = review.confidences
        return np.asarray(table[review.labels])

    def drop_speech(self) -> None:
        """A review has found none."""
        self._frames["reviewed"] = 0

    def turns(self, end: int | None = None) -> list[Turn]:
        """All up to a stored frame, with the label as the speaker."""
        places = self._examples + np.flatnonzero(
            self._frames["reviewed"][self._examples : end or self.length]
        )
        frames = self._frames[places]
        found = labelled_turns(
            places + self.forgotten, frames["reviewed"], frames["confidence"], FRAME_RATE, self._pause
        )
        turns, later = list(self._settled), list(found)
        return turns[:-1] + joined(turns[-1:] + later[:1], self._pause) + later[1:]

    def _forget(self) -> None:
        """Settle all but the last third. The latest speakers leave examples, by which reviews know them again."""
        end = len(self._frames) * 2 // 3 // BLOCK * BLOCK
        self._settled, labels = self.turns(end), self._frames["reviewed"][:end]
        speakers = list(dict.fromkeys(labels[labels > 0][::-1].tolist()))[:_EXAMPLE_SPEAKERS]
        share = end // 2 // max(len(speakers), 8)
        # From all over each speaker's time, a second at once, and in whole blocks so that those stay in step.
        parts = [np.flatnonzero(labels == speaker) for speaker in speakers]
        parts = [
            own[np.arange(len(own)) // FRAME_RATE % (len(own) // share + 1) == 0][:share] for own in parts
        ]
        examples = np.concatenate(
            [np.zeros(0, int), *(own[: len(own) // BLOCK * BLOCK] for own in reversed(parts))]
        )
        kept = np.concatenate([examples, np.arange(end, self.length)])
        self._energies[: len(kept)], self._frames[: len(kept)] = self._energies[kept], self._frames[kept]
        self._frames[len(kept) :] = 0
        dropped, self._examples, self.length = self.length - len(kept), len(examples), len(kept)
        self.forgotten, self._reviewed = self.forgotten + dropped, max(self._reviewed - dropped, 0)
