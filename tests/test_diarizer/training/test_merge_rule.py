import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import drawn_conversation

from diarizer.merge_rule import CONFIDENCE_CUES, CUES
from diarizer.training.confidence import Outcome, outcome, with_fitted_confidence
from diarizer.training.merge_rule import PLAIN_MERGE_RULE, Trace, fit_merge_rule, trace


def with_constant(rng, rows, width):
    return np.column_stack([np.ones(rows), rng.normal(1, 2, (rows, width - 1))])


def test_the_odds_match_a_logistic_regression_where_that_is_the_truth():
    rng = np.random.default_rng(0)
    cues, truth = with_constant(rng, 20_000, len(CUES)), rng.normal(0, 0.2, len(CUES))
    is_same = rng.logistic(size=len(cues)) < cues @ truth
    rule = fit_merge_rule([Trace("drawn", cues, is_same, np.full(len(cues), 0.5), np.zeros(2), cues[:1])])
    expected = LogisticRegression(C=1e4).fit(cues[:, 1:], is_same).predict_proba(cues[:, 1:])[:, 1]
    assert np.abs(1 / (1 + np.exp(-rule.log_odds(cues))) - expected).mean() < 0.04


def test_calibration_moves_the_linear_weights_and_only_scales_the_bends():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.2, len(CUES))

    def drawn(kind, shift):
        cues = with_constant(rng, 4000, len(CUES))
        is_same = rng.logistic(size=len(cues)) < cues @ truth + shift
        return Trace(kind, cues, is_same, np.full(len(cues), 0.5), np.zeros(2), cues[:1])

    own, other = drawn("own", 0), drawn("other", 3)
    before, after = fit_merge_rule([own]), fit_merge_rule([own], calibration=[other])
    np.testing.assert_array_equal(after.bends, before.bends)
    assert np.ptp(after.bend_weights / before.bend_weights) < 1e-9
    chances = 1 / (1 + np.exp(-after.log_odds(np.concatenate([own.cues, other.cues]))))
    assert chances.mean() == pytest.approx(np.mean([own.is_same, other.is_same]), abs=0.01)
    assert fit_merge_rule([], calibration=[other]).bend_weights.size == 0


def test_a_kind_with_many_pairs_does_not_outvote_one_with_few():
    def unanimous(kind, pairs, is_same):
        cues = np.tile(np.eye(len(CUES))[0], (pairs, 1))
        return Trace(kind, cues, np.full(pairs, is_same), np.full(pairs, 0.5), np.zeros(2), cues[:1])

    rule = fit_merge_rule([unanimous("crowds", 5000, False), unanimous("calls", 50, True)])
    assert rule.log_odds(np.eye(len(CUES))[0]) == pytest.approx(0, abs=0.1)


def test_the_confidence_matches_a_logistic_regression():
    rng = np.random.default_rng(0)
    cues = with_constant(rng, 5000, len(CONFIDENCE_CUES))
    right = rng.logistic(size=len(cues)) < cues @ rng.normal(0, 0.3, cues.shape[1])
    outcomes = [
        Outcome("drawn", right[part], cues[part], 25 * right[part], 25 * ~right[part])
        for part in np.split(np.arange(5000), 50)
    ]
    expected = LogisticRegression(C=1e4, fit_intercept=False).fit(cues, right).coef_[0]
    np.testing.assert_allclose(
        with_fitted_confidence(PLAIN_MERGE_RULE, outcomes).confidence, expected, atol=0.02
    )


@pytest.mark.slow
def test_a_fitted_rule_tells_apart_new_voices_that_the_plain_one_joins():
    def talks(seeds):
        return [drawn_conversation(seed, speakers=1 + seed % 4, turns=12, closeness=0.3) for seed in seeds]

    def counts_right(rule):
        return sum(
            len(np.unique(outcome(each, rule).labels)) == each.truth.shape[1] for each in talks(range(8))
        )

    fitted = fit_merge_rule([trace(each) for each in talks(range(100, 132))])
    assert counts_right(PLAIN_MERGE_RULE) <= 4
    assert counts_right(fitted) >= 7


def test_a_trace_has_the_truth_about_each_round():
    found = trace(drawn_conversation(0, speakers=3))
    assert len(found.merges) == len(found.costs) - 1
    assert found.costs[-3] == found.costs.min() == pytest.approx(0, abs=0.01)
    assert not found.is_same[-4:].any()  # The three pairs of three speakers, and the one pair of two.


def test_without_conversations_the_rule_is_the_plain_one():
    assert with_fitted_confidence(fit_merge_rule([]), []) is PLAIN_MERGE_RULE
