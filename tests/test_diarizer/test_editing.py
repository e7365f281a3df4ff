"""Correcting a result keeps its turns, words and channels in step."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from talk import TALK, said

from diarizer import Diarization, DiarizationWarning, Turn, Utterance, Word


def texts(result):
    return [(each.speaker, each.text) for each in result.transcript]


def spans(result):
    return [(turn.start, turn.end, turn.speaker) for turn in result]


def test_a_stretch_moves_with_its_words():
    result = TALK.reassign((2, 4), "Bob", only="Ann")
    assert spans(result) == [(0, 2, "Ann"), (2, 6, "Bob"), (8, 10, "Ann")]
    assert texts(result) == [
        ("Ann", "Good morning,"),
        ("Bob", "dear all."),
        ("Bob", "Hello."),
        ("Ann", "Bye."),
    ]
    assert [word.text for word in result.transcript[1].words] == ["dear", "all."]
    assert result.channels == {"Ann": 1}


def test_a_turn_takes_along_a_word_that_lies_just_outside_it():
    result = replace(TALK, transcript=(said("Ann", (9, "Bye"), (10.2, "now.")),))
    assert texts(result.reassign(result[2], "Cy")) == [("Cy", "Bye now.")]
    assert texts(result.reassign((10, 12), "Cy")) == [("Ann", "Bye now.")]


def test_text_is_cut_as_it_is_written():
    words = (Word(0, 1, "你"), Word(1, 2, "好"), Word(2, 3, "吗"))
    result = replace(TALK, transcript=(Utterance(0, 3, "Ann", "你好吗", words),))
    assert texts(result.reassign((2, 3), "Cy")) == [("Ann", "你好"), ("Cy", "吗")]
    rewritten = replace(TALK, transcript=(Utterance(0, 3, "Ann", "Corrected by hand", words),))
    assert texts(rewritten.reassign((2, 3), "Cy")) == [("Ann", "Corrected by hand")]


def test_an_utterance_moves_alone_wherever_it_lies():
    late, instant = said("Ann", (10.2, "Oh.")), Utterance(11, 11, "Ann", "Ah.")
    result = replace(TALK, transcript=(TALK.transcript[2], late, instant))
    for moved in result.transcript:
        speakers = [each.speaker for each in result.reassign(moved, "Cy").transcript]
        assert speakers == ["Cy" if each == moved else "Ann" for each in result.transcript]


def test_a_corrected_text_outlasts_its_old_words():
    result = replace(TALK, transcript=(replace(TALK.transcript[0], text="Good morning, my dear all."),))
    assert texts(result.by_word()) == texts(result)


def test_merging_and_renaming():
    merged = TALK.merge("Bob", "Ann")
    assert (spans(merged), merged.channels) == ([(0, 6, "Bob"), (8, 10, "Bob")], {})
    assert {speaker for speaker, _ in texts(merged)} == {"Bob"}
    swapped = TALK.rename({"Ann": "Bob", "Bob": "Ann"})
    assert (swapped.channels, swapped.transcript[0].words) == ({"Bob": 1, "Ann": 2}, TALK.transcript[0].words)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: TALK.merge("Ann", "Bo"), "no speaker 'Bo'; it has Ann, Bob"),
        (lambda: TALK.merge("Ann", "Bob", into=" "), "must be some text"),
        (lambda: TALK.reassign((4, 2), "Bob"), "from 4 to 2"),
        (lambda: TALK.reassign((float("nan"), 2), "Bob"), "cannot run"),
    ],
)
def test_a_slip_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        change()


def speaking(result, time):
    return {turn.speaker for turn in result if turn.start <= time < turn.end}


@given(st.integers(0, 20), st.integers(1, 12), st.sampled_from(["Ann", "Cy"]), st.sampled_from([None, "Bob"]))
def test_reassigning_changes_only_its_stretch_and_loses_no_word(first, length, to, only):
    start, end = first / 2, (first + length) / 2
    result = TALK.reassign((start, end), to, only=only)
    for time in (quarter / 4 + 0.1 for quarter in range(48)):
        moves = start <= time < end
        assert speaking(result, time) == {
            to if moves and only in (None, each) else each for each in speaking(TALK, time)
        }
    words = result.by_word().transcript
    assert [word.text for word in words] == [word.text for word in TALK.by_word().transcript]
    assert all(word.speaker in speaking(result, (word.start + word.end) / 2) for word in words)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from("abc")), max_size=8))
def test_without_overlap_keeps_all_speech_once(drawn):
    result = Diarization(tuple(Turn(start, start + n, who) for start, n, who in sorted(drawn)), "talk", 30)
    alone = result.without_overlap()
    assert all(before.end <= after.start for before, after in pairwise(alone))
    for time in range(30):
        assert speaking(alone, time) <= speaking(result, time)
        assert bool(speaking(alone, time)) == bool(speaking(result, time))


def test_tables():
    assert TALK.to_pandas().text.tolist() == ["Good morning, dear all.", "Hello.", "Bye."]
    assert TALK.to_pandas("words").iloc[4].tolist() == [4, 4.5, "Bob", "Hello.", 2]
    with pytest.warns(DiarizationWarning, match="no times for single words"):
        replace(TALK, transcript=None).by_word()


def test_an_interjection_that_has_lost_its_turn_is_not_put_in_a_distant_one():
    turns = (Turn(0, 9, "Ann"), Turn(3, 4, "Bob"), Turn(7, 12, "Bob"))
    words = (
        said("Ann", (1, "So")),
        said("Bob", (3, "hm")),
        said("Bob", (7, "But"), (11, "why")),
        said("Bob", (20, "eh")),
    )
    result = Diarization(turns, "talk", 30, words)
    assert result.to_pandas().text.tolist() == ["So", "hm", "But why eh"]
    assert result.without_overlap().to_pandas().text.tolist() == ["So", "But why eh"]


@pytest.mark.parametrize("span", [np.array([2, 4]), np.float32([2, 4]), Word(2, 4, "dear")])
def test_times_may_be_numpys_or_a_words(span):
    assert TALK.reassign(span, "Cy").to_text("json") == TALK.reassign((2.0, 4.0), "Cy").to_text("json")
