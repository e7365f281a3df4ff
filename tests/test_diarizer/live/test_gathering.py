"""From pieces of turns to finished turns, and from their words to the final transcript."""

from itertools import pairwise

import numpy as np

from diarizer.audio import RATE
from diarizer.live.gathering import Gatherer
from diarizer.live.session import LiveTurn
from diarizer.live.transcript import final_transcript
from diarizer.output.diarization import Diarization
from diarizer.result import Turn, Word
from diarizer.transcription.speech import MARGIN, spans_to_hear
from diarizer.transcripts.attribution import utterance_of

PAUSE, DELAY = 0.9, 1.5


def gathered(turns, sound):
    """Each finished turn, with the time at which it came, from steps of half a second as a stream takes them."""
    gatherer, found, duration = Gatherer(PAUSE), [], len(sound) / RATE
    for now in np.arange(0.5, duration + DELAY + 0.5, 0.5):
        gatherer.add_sound(sound[int((now - 0.5) * RATE) : int(now * RATE)])
        first, reported = now - DELAY - 0.5, now - DELAY
        pieces = [
            LiveTurn(max(start, first), min(end, reported), speaker, None, 1.0)
            for start, end, speaker in turns
            if start < reported and end > first
        ]
        found += [(now, turn) for turn in gatherer.add_pieces(pieces, reported)]
        assert gatherer.recent_seconds <= DELAY + PAUSE + 0.5
    return found + [(None, turn) for turn in gatherer.finish()]


def noise(seconds):
    return np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)


def test_a_turn_ends_at_a_change_a_pause_and_the_end_with_the_offline_margins():
    turns, sound = [(0.1, 3, "a"), (3.1, 5, "b"), (100, 102, "b"), (102, 104, "a")], noise(104)
    found = gathered(turns, sound)
    assert [turn[:3] for _, turn in found] == turns
    assert [time for time, _ in found] == [5, 7.5, 104, None]
    offline = spans_to_hear(Diarization(tuple(Turn(*turn) for turn in turns), "talk", 104))
    for (_, turn), span in zip(found, offline, strict=True):
        (clip,) = turn.window.clips
        assert (clip.first, clip.end, clip.speaker) == span
        np.testing.assert_array_equal(clip.sound, sound[span.first : span.end])


def test_a_long_turn_is_cut_at_quiet_moments_and_loses_no_sound():
    sound = noise(70)
    for quiet in (25, 50):
        sound[quiet * RATE : quiet * RATE + RATE // 2] = 0
    turns = [turn for _, turn in gathered([(1, 68, "a")], sound)]
    assert [int(turn.end) for turn in turns] == [25, 50, 68]
    assert all(before.end == after.start for before, after in pairwise(turns))
    heard = np.concatenate([turn.window.sound() for turn in turns])
    np.testing.assert_array_equal(heard, sound[round((1 - MARGIN) * RATE) : round((68 + MARGIN) * RATE)])


def said(*texts, start=0):
    return utterance_of([Word(start + n, start + n + 1, text) for n, text in enumerate(texts)], "live")


def test_the_final_transcript_follows_the_final_turns():
    heard = [said("你", "好", start=4), said(" Is", " it", " so?", " Yes.")]
    found = final_transcript(heard, [Turn(0, 3, "Ann"), Turn(3, 6, "Bo")])
    assert [(each.speaker, each.text) for each in found] == [
        ("Ann", "Is it so?"),
        ("Bo", "Yes."),
        ("Bo", "你好"),
    ]
    assert [word.start for each in found for word in each.words] == [0, 1, 2, 3, 4, 5]
    (lone,) = final_transcript([said(" Hello")], [Turn(0, 1, "Ann")])
    assert lone.words == (Word(0, 1, "Hello"),)
