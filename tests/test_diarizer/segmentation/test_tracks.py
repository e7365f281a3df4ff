"""Windows over passing sound, and counting voices. A function of the samples stands in for the network."""

import numpy as np
import pytest

from diarizer.segmentation.tracks import HOP, Tracker, Tracks


def by_value(samples):
    """The class of each frame is the value of its first sample."""
    return np.eye(7, dtype=np.float32)[samples[::160].astype(int)]


@pytest.mark.parametrize("frames", [0, 1, 999, 1000, 1001, 1250, 3333])
@pytest.mark.parametrize("pieces", [1, 37])
def test_every_frame_is_heard_in_its_place_however_the_sound_is_cut(frames, pieces):
    classes = np.random.default_rng(0).integers(7, size=frames)
    sound, tracker = classes.repeat(160).astype(np.float32), Tracker(by_value)
    for piece in np.array_split(sound, pieces):
        tracker.add(piece)

    tracks, voices = tracker.tracks(), np.array([0, 1, 1, 1, 2, 2, 2])[classes]
    np.testing.assert_array_equal(tracks.chances[:frames], np.eye(3)[voices])
    for index, window in enumerate(tracks.activity):
        expected = voices[index * HOP :][:1000]
        np.testing.assert_array_equal(window.sum(axis=1), np.pad(expected, (0, 1000 - len(expected))))


def test_windows_are_heard_while_the_sound_passes():
    heard = []
    tracker = Tracker(lambda samples: heard.append(len(samples)) or by_value(samples))
    for seconds in range(1, 61):
        tracker.add(np.zeros(16_000, np.float32))
        assert seconds - 2.5 * len(heard) <= 10


def test_the_mixtures_decide_only_where_the_network_is_in_doubt():
    chances = np.array([[0.9, 0.1, 0], [0.55, 0.45, 0], [0.45, 0.55, 0], [0.1, 0.9, 0], [0.1, 0.3, 0.6]])
    tracks = Tracks(np.zeros((1, 1000, 3), bool), chances)
    assert tracks.voice_counts(np.ones(5, bool)).tolist() == [0, 1, 1, 1, 2]
    assert tracks.voice_counts(np.zeros(5, bool)).tolist() == [0, 0, 0, 1, 2]
    assert tracks.counts_within(np.array([1, 1, 0, 0, 1], bool)).tolist() == [1, 1, 0, 0, 2]
