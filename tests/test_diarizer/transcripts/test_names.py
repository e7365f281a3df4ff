import pickle

import pytest

from diarizer import DiarizationWarning, Turn
from diarizer.transcripts.lines import LabelledLine, Piece, warn_if_past_the_end
from diarizer.transcripts.names import names_from_labels

TURNS = [Turn(0, 10, "speaker_1"), Turn(10, 20, "speaker_2"), Turn(20, 30, "speaker_1")]


def labelled(*spans):
    return [LabelledLine([Piece(start, end, "words")], label) for start, end, label in spans]


@pytest.mark.parametrize(
    ("spans", "names"),
    [
        ([(0, 11, "Ann"), (11, 19, "Bo"), (19, 30, "Ann")], {"speaker_1": "Ann", "speaker_2": "Bo"}),
        ([(0, 10, "Ann"), (10, 20, "Bo"), (20, 30, "Cy")], {"speaker_2": "Bo"}),  # Two were taken for one.
        ([(0, 30, "Room 4")], {}),  # Two share a microphone.
        ([(0, 10, "speaker_2"), (10, 20, "SPEAKER_00")], {}),
        ([(0, 10, "unknown"), (10, 20, "Speaker B")], {}),
        ([(29.9, 60, "Ann")], {}),
        ([(None, None, "Ann")], {}),
        ([(0, 10, "Ann"), (10, 20, "ann")], {"speaker_1": "Ann"}),
    ],
)
def test_only_a_clear_label_becomes_a_name(spans, names):
    assert names_from_labels(labelled(*spans), TURNS) == names


def test_names_that_speakers_have_are_neither_changed_nor_given_again():
    turns = [Turn(0, 10, "Ann"), Turn(10, 20, "speaker_2")]
    assert names_from_labels(labelled((0, 10, "Bo"), (10, 20, "Ann")), turns) == {}


def test_no_labels_or_no_turns():
    assert names_from_labels([[Piece(0, 10, "words")]], TURNS) == {}
    assert names_from_labels(labelled((0, 10, "Ann")), []) == {}


def test_a_label_reaches_a_worker():
    (line,) = pickle.loads(pickle.dumps(labelled((0, 1, "Ann"))))
    assert (line, line.label) == ([(0, 1, "words")], "Ann")


@pytest.mark.filterwarnings("error")
def test_a_transcript_that_runs_well_past_the_recording():
    warn_if_past_the_end([], 60, "talk")
    warn_if_past_the_end([[Piece(58, 88, "Thanks."), Piece(None, None, " 42")]], 60, "talk")
    with pytest.warns(DiarizationWarning, match=r"runs to 91\.0 s, but talk ends at 60\.0 s"):
        warn_if_past_the_end([[Piece(90, 91, "Thanks.")]], 60, "talk")
