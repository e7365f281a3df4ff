"""A speaker model of the user's own."""

import numpy as np
import pytest

from diarizer import diarize


class Thirds:
    """Each third of the speech starts as a speaker. The first and the last belong together."""

    def __init__(self, features, speech, settings):
        self.frames = speech.sum()

    def start(self):
        return [{0}, {1}, {2}]

    def resegment(self, speakers):
        return None

    def retrain(self, speakers, segmentation):
        return speakers

    def divergences(self, speakers):
        return np.zeros((len(speakers), len(speakers)))

    def merge(self, a, b):
        return a | b, 1 if a | b == {0, 2} else -1

    def labels(self, speakers):
        owners = [next(index for index, own in enumerate(speakers) if third in own) for third in range(3)]
        return np.repeat(owners, self.frames // 3), np.ones(self.frames)


def turns(model, **options):
    result = diarize(
        np.zeros(3 * 16_000), sample_rate=16_000, speech=[(0, 3)], speaker_model=model, **options
    )
    return [(turn.start, turn.end, turn.speaker[-1]) for turn in result]


def with_method(name, function):
    return type("Changed", (Thirds,), {name: function})


def test_it_runs_in_the_one_loop():
    assert turns(Thirds) == [(0, 1, "1"), (1, 2, "2"), (2, 3, "1")]
    assert turns(Thirds, min_speakers=3) == [(0, 1, "1"), (1, 2, "2"), (2, 3, "3")]
    assert turns(Thirds, speakers=1) == [(0, 3, "1")]


def test_it_may_find_overlap():
    model = with_method(
        "overlaps", lambda self, speakers, labels: np.where(np.arange(300) // 50 == 1, labels[150], -1)
    )
    assert turns(model) == [(0, 1, "1"), (0.5, 2, "2"), (2, 3, "1")]


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("start", []),
        ("retrain", None),
        ("retrain", [{0}] * 4),
        ("divergences", np.zeros(3)),
        ("divergences", np.full((3, 3), np.nan)),
        ("merge", 1.0),
        ("merge", ({0}, np.nan)),
        ("labels", np.zeros(300, int)),
        ("labels", (np.zeros(299, int), np.ones(300))),
        ("labels", (np.zeros(300), np.ones(300))),
        ("labels", (np.full(300, -1), np.ones(300))),
        ("labels", (np.zeros(300, int), np.full(300, 2))),
        ("overlaps", np.full(300, 2)),
    ],
)
def test_a_malformed_answer_is_named(method, answer):
    with pytest.raises(ValueError, match=rf"{method}\(\) must return"):
        turns(with_method(method, lambda *_: answer))


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match=r"lacks the method merge\(\)"):
        turns(with_method("merge", None))
    with pytest.raises(ValueError, match="speaker_model or method, not both"):
        turns(Thirds, method="paper")


def test_lists_of_the_right_length_are_told_to_be_arrays():
    with pytest.raises(ValueError, match="must return a NumPy array of 300 confidences"):
        turns(with_method("labels", lambda *_: ([0] * 300, [1.0] * 300)))
