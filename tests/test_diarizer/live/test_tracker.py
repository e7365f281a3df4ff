"""The tracker, on made-up embeddings whose speakers are known."""

import numpy as np
import pytest

from diarizer.features.embedding import Blocks
from diarizer.live.tracker import Tracker

RANK, LENGTH, DELAY = 100, 0.125, 5


def blocks_of(speakers, scale=1.0, channel=0.0):
    """A block for each entry. `channel` is the size of what they all share."""
    rng = np.random.default_rng(0)
    voices = rng.normal(0, 2, (max(speakers) + 1, RANK)) + rng.normal(0, channel, RANK)
    sums = LENGTH * voices[speakers] + rng.normal(0, LENGTH**0.5, (len(speakers), RANK))
    return Blocks(np.arange(len(speakers)), np.full(len(speakers), LENGTH, "f"), (scale * sums).astype("f"))


def follow(tracker, blocks, first=0, end=None):
    """The labels that are reported while these blocks come in, two at a time."""
    labels = []
    for start in range(first, end or len(blocks.positions), 2):
        reported, due = max(start - DELAY, 0), max(start + 2 - DELAY, 0)
        tracker.update(Blocks(*(field[start : start + 2] for field in blocks)), reported, due)
        labels += tracker.labels_at(np.arange(reported, due))[0].tolist()
    return np.array(labels)


def relearn(tracker, blocks, reviewed, reported):
    covered = Blocks(*(field[: len(reviewed)] for field in blocks))
    tracker.relearn(covered, np.array(reviewed), np.array(reported), tracker.recent.sums)


def new_tracker():
    return Tracker(np.full(RANK, 4, "f"), "auto")


@pytest.mark.parametrize(("scale", "channel"), [(1, 0), (0.3, 0), (1, 4)])
def test_a_newcomer_is_noticed_though_a_channel_draws_the_voices_together(scale, channel):
    labels = follow(new_tracker(), blocks_of([0] * 30 + [1] * 30, scale, channel))
    assert set(labels[:28]) == {1}
    assert set(labels[32:]) == {2}


def test_one_voice_keeps_one_label():
    assert set(follow(new_tracker(), blocks_of([0] * 400))) == {1}


def test_a_distinct_speaker_outlasts_a_review_that_lost_her():
    tracker, blocks = new_tracker(), blocks_of([0] * 30 + [1] * 20 + [0] * 20 + [1] * 20)
    follow(tracker, blocks, end=70)
    relearn(tracker, blocks, [1] * 70, [1] * 30 + [2] * 20 + [1] * 20)
    assert set(follow(tracker, blocks, first=70)[-10:]) == {2}


def test_a_review_that_comes_late_leaves_a_later_speaker_alone():
    tracker, blocks = new_tracker(), blocks_of([0] * 30 + [1] * 50)
    follow(tracker, blocks, end=60)
    relearn(tracker, blocks, [1] * 30, [1] * 30)
    assert set(follow(tracker, blocks, first=60)) == {2}


def test_a_crowd_is_followed_to_its_end_and_the_earliest_are_forgotten():
    labels = follow(new_tracker(), blocks_of(np.repeat([*range(70), 60, 0], 20)))
    middles = labels[10::20]
    assert len(set(middles[:70])) == 70
    assert middles[70] == middles[60]
    assert middles[71] not in middles[:71]


def test_similar_speakers_whom_a_review_told_apart_stay_apart():
    blocks, tracker = blocks_of([0] * 160), new_tracker()
    blocks.sums[60:] += LENGTH * np.random.default_rng(1).normal(0, 0.6, RANK).astype("f")
    assert set(follow(tracker, blocks, end=120)) == {1}
    relearn(tracker, blocks, [1] * 60 + [7] * 60, [1] * 120)
    assert set(follow(tracker, blocks, first=120)[-20:]) == {7}
