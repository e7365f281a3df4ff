"""The Bayesian model and the consensus, on embeddings that are drawn as the model assumes."""

import numpy as np
import pytest
from support import EXAMPLE, drawn_conversation, sound_of

import diarizer
from diarizer.audio import RATE
from diarizer.cluster import cluster
from diarizer.merge_rule import CUES, MergeRule
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.consensus import agrees, consensus
from diarizer.speakers.labels import label_frames
from diarizer.training.merge_rule import PLAIN_MERGE_RULE


def share_right(conversation, labels):
    return conversation.right_frames(labels).sum() / conversation.truth.sum()


def test_a_crowd_of_sixty_is_counted():
    crowd = drawn_conversation(0, speakers=60, turns=480)
    model = BayesModel(crowd.blocks, crowd.spread, PLAIN_MERGE_RULE)
    speakers, _ = consensus([model])
    assert abs(len(speakers) - 60) <= 3
    assert share_right(crowd, model.block_labels(speakers)) > 0.94


@pytest.mark.parametrize("scale", [0.3, 3])
def test_the_scale_of_the_embeddings_changes_no_label(scale):
    talk = drawn_conversation(1, speakers=3)
    plain, scaled = (
        label_frames(
            BayesModel(talk.blocks._replace(sums=factor * talk.blocks.sums), talk.spread, PLAIN_MERGE_RULE)
        )
        for factor in (1, scale)
    )
    assert agrees(plain.speakers, scaled.speakers).all()
    assert len(np.unique(plain.speakers)) == 3


def test_the_cues_do_not_depend_on_the_order_of_a_pair():
    talk = drawn_conversation(2, speakers=3)
    model = BayesModel(talk.blocks, talk.spread, PLAIN_MERGE_RULE)
    a, b, *_ = next(cluster(model))
    np.testing.assert_allclose(model.pairs.between(a, b), model.pairs.between(b, a), rtol=1e-5)


def test_the_best_round_can_lie_beyond_a_merge_that_loses():
    """By this rule the merge from three speakers to two loses a little, and the next one gains much."""
    talk = drawn_conversation(3, speakers=3)
    bends = np.zeros((len(CUES), 2))
    bends[0], bends[CUES.index("count")] = -100 * np.log([2.5, 3.5]), 100
    rule = MergeRule.linear(constant=4)._replace(bends=bends, bend_weights=np.array([-2.5, 2.5]))
    model = BayesModel(talk.blocks, talk.spread, rule)
    assert len(list(cluster(model))[-1]) == 3
    assert len(consensus([model])[0]) == 1


def test_a_run_of_merges_that_are_each_just_likely_is_followed_to_its_end():
    talk = drawn_conversation(3, speakers=3)
    model = BayesModel(talk.blocks, talk.spread, MergeRule.linear(constant=0.1))
    assert len(consensus([model], fewest=3)[0]) == 3


def test_labels_agree_whatever_their_numbers():
    ours, theirs = np.array([0, 0, 0, 1, 1, 1, 1, 1]), np.array([2, 2, 1, 1, 1, 1, 0, 0])
    assert agrees(ours, theirs).tolist() == [True, True, False, True, True, True, False, False]


def test_a_close_decision_lowers_the_agreement():
    talk = drawn_conversation(4, speakers=2)
    # The last merge is as likely as not, and all the others are certain.
    undecided = MergeRule.linear(constant=-20 * np.log(2), count=20)
    sure, unsure = (
        consensus([BayesModel(talk.blocks, talk.spread, rule)])[1] for rule in (PLAIN_MERGE_RULE, undecided)
    )
    assert sure.min() > 0.9
    assert unsure.min() == pytest.approx(0.5, abs=0.01)


def test_a_speaker_who_is_split_by_force_gets_a_low_confidence():
    def mean_confidence(result):
        return np.average([t.confidence for t in result], weights=[t.end - t.start for t in result])

    right, too_many = (mean_confidence(diarizer.diarize(EXAMPLE, speakers=count)) for count in (3, 30))
    assert right > 0.95
    assert too_many < 0.85


@pytest.mark.parametrize("count", [12, 30, 60])
def test_far_more_speakers_than_there_are_can_be_asked_for(count):
    assert len(diarizer.diarize(EXAMPLE, speakers=count).speakers) == count


@pytest.mark.parametrize(("start", "seconds"), [(1, 6.1), (12, 9.3), (25, 5.2)])
def test_a_short_loop_of_one_voice_is_one_speaker(start, seconds):
    sentence = sound_of(EXAMPLE)[start * RATE :][: int(seconds * RATE)]
    assert len(diarizer.diarize(np.tile(sentence, 30), sample_rate=RATE).speakers) == 1


@pytest.mark.parametrize("cut", [1, 1500, 2400])
def test_the_silent_edge_of_a_turn_is_no_turn_of_its_own(cut):
    """Each copy meets the quarter seconds at another place."""
    result = diarizer.diarize(np.tile(sound_of(EXAMPLE)[:-cut], 4), sample_rate=RATE)
    assert min(turn.end - turn.start for turn in result) > 1
