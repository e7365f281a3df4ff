"""Naming counted voices, on scenes of 20 s whose tracks are known."""

import numpy as np

from diarizer.features.windows import runs
from diarizer.speakers.labels import Labels
from diarizer.speakers.overlap import relabelled

FRAMES = 2000


def scene(voices, found, fewest=1, second_speakers=None):
    """From (start, end, index) of the true voices and of the loop's speakers: each one's spans, and the labels."""
    truth, owners = np.zeros((FRAMES, 3), bool), np.full(FRAMES, -1)
    for start, end, voice in voices:
        truth[start:end, voice] = True
    for start, end, speaker in found:
        owners[start:end] = speaker
    labelled = owners >= 0
    # As with the network, a voice is on another track in each window.
    activity = np.array([np.roll(truth[250 * n :][:1000], n, axis=1) for n in range(5)])
    labels = Labels(owners[labelled], np.full(labelled.sum(), 0.9), second_speakers)
    speech, labels = relabelled(labels, labelled, truth.sum(axis=1), activity, 250, fewest)
    spans = []
    for speaker in np.unique(labels.speakers):
        speaks = speech.copy()
        speaks[speech] = (labels.speakers == speaker) | (labels.second_speakers == speaker)
        spans += [(start, end, speaker) for start, end, flag in runs(speaks) if flag]
    return sorted(spans), labels


def test_both_speak_where_turns_overlap():
    voices = [(0, 1100, 0), (900, 2000, 1)]
    assert scene(voices, [(0, 1000, 0), (1000, 2000, 1)])[0] == voices


def test_an_interjection_goes_to_its_track_and_not_to_the_nearest_speaker():
    voices = [(0, 700, 1), (700, 1300, 0), (1100, 1150, 1), (1300, 2000, 2)]
    assert scene(voices, [(0, 700, 1), (700, 1300, 0), (1300, 2000, 2)])[0] == voices


def test_a_change_moves_off_the_grid_of_blocks_and_the_moved_frames_are_less_sure():
    voices = [(3, 1012, 0), (1012, 1990, 1)]
    spans, labels = scene(voices, [(25, 1000, 0), (1000, 2000, 1)])
    assert spans == voices
    assert (np.flatnonzero(labels.confidences < 0.9) + 3).tolist() == list(range(1000, 1012))


def test_the_loop_still_decides_who_is_who():
    found = [(0, 1000, 0), (1000, 2000, 1)]
    assert scene([(0, 2000, 0)], found)[0] == found
    assert scene([(0, 1100, 0), (900, 2000, 1)], [(0, 2000, 0)])[0] == [(0, 2000, 0)]


def test_speech_far_from_any_label_goes_to_the_nearest():
    voices = [(0, 100, 0), (1900, 2000, 0)]
    assert scene(voices, [(0, 50, 0), (50, 100, 1)])[0][-1] == (1900, 2000, 1)


def test_a_speaker_is_lost_only_if_the_user_allows_it():
    voices, found = [(0, 2000, 0)], [(0, 1000, 0), (1000, 1025, 1), (1025, 2000, 0)]
    assert scene(voices, found)[0] == voices
    assert scene(voices, found, fewest=2)[0] == scene(voices, found, fewest=3)[0] == found


def test_the_tracks_may_hear_nobody():
    assert scene([], [(0, 500, 0)])[0] == []


def test_a_second_speaker_that_the_model_found_stays():
    second = np.where(np.arange(FRAMES) // 100 == 3, 1, -1)
    turns = [(0, 1000, 0), (1000, 2000, 1)]
    assert scene(turns, turns, second_speakers=second)[0] == [turns[0], (300, 400, 1), turns[1]]
