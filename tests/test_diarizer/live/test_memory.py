from itertools import count

import numpy as np

from diarizer.features.filterbank import BANDS
from diarizer.live.memory import Memory
from diarizer.live.review import Review


def labels_after_a_review(reported, found):
    memory, frames = Memory(), len(reported)
    memory.append(np.zeros((frames, BANDS)))
    memory.note(np.arange(frames), np.array(reported), np.ones(frames))
    review = Review(0, np.ones(frames, bool), np.array(found), np.ones(frames), None, np.zeros(0), False)
    return memory.adopt(review, count(9)).tolist()


def test_a_label_stays_with_the_speaker_who_has_had_it_most():
    # Giving label 2 to the first speaker and label 1 to the second would keep more frames: four, and not three.
    assert labels_after_a_review([1, 1, 1, 2, 2, 1, 1], [0, 0, 0, 0, 0, 1, 1]) == [1] * 5 + [9] * 2


def test_frames_that_passed_for_silence_do_not_vote():
    assert labels_after_a_review([0, 0, 0, 4, 0], [0, 0, 0, 0, 1]) == [4] * 4 + [9]
