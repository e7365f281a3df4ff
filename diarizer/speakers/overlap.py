"""Naming the voices that a segmenter has counted, after the speakers that the loop has found.

In each window, a speaker gets two votes for each frame. One comes from the tracks that speak in it, and
is shared among the speakers to whom the loop gave those tracks' speech. The other is for being near one
of the speaker's own frames: whoever overlaps has mostly just spoken, or is about to.
"""

from collections.abc import Iterator

import numpy as np

from diarizer.features import FRAME_RATE
from diarizer.speakers.labels import Labels
from gmmspec import Array

_NOBODY = -1
_REACH = FRAME_RATE / 2  # Over this many frames, the vote for being near falls by a factor of e.
_DISPUTED = 0.5  # The confidence in a frame where the tracks overrule the loop.


def relabelled(
    labels: Labels, labelled: Array, counts: Array, activity: Array, hop: int, fewest: int = 1
) -> tuple[Array, Labels]:
    """A flag for each frame in which somebody speaks, and a first and a second speaker for those frames.

    Args:
        labels: The loop's, for the frames that `labelled` flags.
        counts: How many speak in each frame: 0, 1 or 2.
        activity: Whether each track speaks, (windows, frames, tracks). A window begins every `hop` frames.
        fewest: The fewest speakers that there can be.
    """
    owners = _for_all_frames(labels.speakers, labelled)
    first, second = _two_best(owners, activity, hop)
    nearest = _nearest_flagged(labelled)
    first = np.where(first == _NOBODY, labels.speakers[nearest], first)
    first[counts == 0], second[counts < 2] = _NOBODY, _NOBODY

    if labels.second_speakers is not None:
        # Direction tells who overlaps better than one channel can.
        others = _for_all_frames(labels.second_speakers, labelled)
        both = others != _NOBODY
        first[both], second[both] = owners[both], others[both]
    # The tracks may do away with a speaker, but not with one whom the user counts on.
    while 0 < len(heard := np.setdiff1d(first, [_NOBODY])) < fewest:
        lost = labelled & ~np.isin(owners, heard)
        if not lost.any():
            break
        first[lost], second[lost] = owners[lost], _NOBODY

    speech = first != _NOBODY
    first, nearest = first[speech], nearest[speech]
    confidences = np.where(first == labels.speakers[nearest], labels.confidences[nearest], _DISPUTED)
    return speech, Labels(first, confidences, second[speech])


def _for_all_frames(speakers: Array, labelled: Array) -> Array:
    spread = np.full(len(labelled), _NOBODY, np.int32)
    spread[labelled] = speakers
    return spread


def _nearest_flagged(flags: Array) -> Array:
    """For each frame, the closest flagged frame, as an index among the flagged ones."""
    flagged = np.flatnonzero(flags)
    return np.asarray(np.searchsorted((flagged[:-1] + flagged[1:]) / 2, np.arange(len(flags))))


def _two_best(owners: Array, activity: Array, hop: int) -> tuple[Array, Array]:
    """For each frame, the speaker with the most votes and the runner-up, or nobody where none has any."""
    winners = []
    for votes in _votes_by_hop(owners, activity, hop):
        # Two columns of no votes, which come first in a tie, stand for nobody.
        ranking = np.argsort(-np.pad(votes, ((0, 0), (2, 0))), axis=1, kind="stable")
        winners.append(np.maximum(ranking[:, :2] - 2, _NOBODY).astype(np.int32))
    first, second = np.concatenate(winners)[: len(owners)].T
    return first, second


def _votes_by_hop(owners: Array, activity: Array, hop: int) -> Iterator[Array]:
    """The sum of the windows' votes, (frames, speakers), a hop at a time, since hours of it would be large."""
    window = activity.shape[1]
    owners = np.pad(owners, (0, window), constant_values=_NOBODY)
    votes = np.zeros((window, owners.max() + 1))
    for index, tracks in enumerate(activity):
        inside = owners[index * hop :][:window]
        present = np.unique(inside[inside != _NOBODY])
        owned = inside[:, None] == present
        votes[:, present] += _track_votes(tracks, owned) + _nearness(owned)
        yield votes[:hop]
        votes = np.pad(votes[hop:], ((0, hop), (0, 0)))
    yield votes


def _track_votes(tracks: Array, owned: Array) -> Array:
    """From flags of shape (frames, tracks) and (frames, speakers). One speaker may have several tracks."""
    alone = tracks & (tracks.sum(axis=1, keepdims=True) == 1)
    # The loop's label of an overlap may be that of either voice, so it counts only for lack of another.
    telling = np.where(alone.any(axis=0), alone, tracks)
    shared = telling.T.astype(float) @ owned
    shares = shared / np.maximum(shared.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.minimum(tracks @ shares, 1))


def _nearness(owned: Array) -> Array:
    """1 in a speaker's own frames, and ever less away from them; (frames, speakers)."""
    frames = np.arange(len(owned))[:, None]
    previous = np.maximum.accumulate(np.where(owned, frames, -np.inf))
    following = np.minimum.accumulate(np.where(owned, frames, np.inf)[::-1])[::-1]
    return np.asarray(np.exp(-np.minimum(frames - previous, following - frames) / _REACH))
