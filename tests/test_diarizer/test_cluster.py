"""The loop, on a speaker model so simple that the answer is plain."""

import numpy as np
import pytest

from diarizer.cluster import cluster


class Numbers:
    """A speaker is a set of numbers, and sets less than 2 apart belong together."""

    def __init__(self, values):
        self.values, self.trials = values, 0

    def start(self):
        return [{value} for value in self.values]

    def resegment(self, speakers):
        return None

    def retrain(self, speakers, segmentation):
        return speakers

    def divergences(self, speakers):
        return np.array([[min(abs(x - y) for x in a for y in b) for a in speakers] for b in speakers])

    def merge(self, a, b):
        self.trials += 1
        return a | b, 2 - self.divergences([a, b])[0, 1]


@pytest.mark.parametrize(("candidates", "trials"), [(3, 3 + 3 + 3 + 3), (None, 15 + 10 + 6 + 3)])
def test_merging_stops_when_the_evidence_falls(candidates, trials):
    model = Numbers([1, 10, 2, 20, 11, 3])
    rounds = list(cluster(model, candidates))
    assert [len(speakers) for speakers in rounds] == [6, 5, 4, 3]
    assert sorted(map(sorted, rounds[-1])) == [[1, 2, 3], [10, 11], [20]]
    assert model.trials == trials


def test_limits_on_the_count_overrule_the_evidence():
    assert len(list(cluster(Numbers([1, 2, 3, 4]), fewest=3))[-1]) == 3
    assert sorted(map(sorted, list(cluster(Numbers([1, 10, 30]), most=2))[-1])) == [[1, 10], [30]]


def test_everything_can_merge():
    assert list(cluster(Numbers([1, 2, 3])))[-1] == [{1, 2, 3}]


def test_a_negative_least_gain_goes_further_and_each_round_has_its_gain():
    rounds = list(cluster(Numbers([1, 2, 5, 30]), least_gain=-2))
    assert [(len(speakers), speakers.gain) for speakers in rounds] == [(4, 0), (3, 1), (2, -1)]
