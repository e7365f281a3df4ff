"""The prior's file.

The stored samples were trained on the example, with few components and its bass turned down. That of version 3 has the
models of version 2, with rules that were fitted on other voices. That of version 4 adds a match rule, and
that of version 5 has the spaces of that rule trained again.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLE, sound_of

import diarizer
from diarizer.merge_rule import CUES, MergeRule
from diarizer.prior import Prior

STORED = Path(__file__).parents[1] / "stored"
SHIPPED = Path(diarizer.__file__).with_name("prior.npz")


def test_the_shipped_prior_is_small_credited_and_of_format_5():
    assert SHIPPED.stat().st_size < 5_000_000
    assert "LibriSpeech" in Prior.load().credit
    # When the format changes, add a sample of the new version to tests/stored.
    assert np.load(SHIPPED)["version"] == 5


def test_the_shipped_prior_keeps_the_voices_of_the_first_release():
    assert Prior.load().digest == "5f9dd57ba14bbe8469962faa"


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_every_version_opens_whole(version, tmp_path):
    stored = dict(np.load(path := STORED / f"prior-{version}.npz"))
    assert stored.pop("version") == version
    Prior.load(path).save(tmp_path / "again.npz")
    again = np.load(tmp_path / "again.npz")
    for name, array in stored.items():
        if name.startswith("merge."):
            continue  # It is written in another form, which the next test checks.
        if array.dtype.kind == "f":
            np.testing.assert_allclose(again[name], array, rtol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(again[name], array, err_msg=name)
    prior = Prior.load(tmp_path / "again.npz")
    assert (prior.usual_cepstrum is None) == (version == 1)
    assert (prior.speech_rule is None) == (version < 3)
    assert (prior.match_rule is None) == (version < 4)
    assert len(diarizer.diarize(EXAMPLE, prior=path, speakers=3).speakers) == 3


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_prior_keeps_its_merge_rule(version, tmp_path):
    Prior.load(STORED / f"prior-{version}.npz").save(tmp_path / "again.npz")
    cues = np.random.default_rng(0).normal(1, 1, (50, len(CUES)))
    cues[:, 0] = 1
    distance, size, gap, length = (
        np.exp(cues[:, CUES.index(c)]) for c in ("distance", "size", "gap", "length")
    )
    evidence, penalty = distance * (size / 10) ** 1.35 * (gap / 4) ** 2.3, 1.8 * (length / 100) ** 0.55
    odds = Prior.load(tmp_path / "again.npz").merge_rule.log_odds(cues)
    np.testing.assert_allclose(odds, 2 * np.log(penalty / evidence))


@pytest.mark.parametrize(("version", "expected"), [(4, [-4.533, 0.468]), (5, [-3.825, 0.157])])
def test_a_priors_match_rule_keeps_its_meaning(tmp_path, version, expected):
    Prior.load(stored := STORED / f"prior-{version}.npz").save(tmp_path / "upgraded.npz")
    turns = (diarizer.Turn(1, 10, "a"), diarizer.Turn(12, 21, "b"), diarizer.Turn(35, 44, "c"))
    for prior in (stored, tmp_path / "upgraded.npz"):
        a, b, c = diarizer.Diarization(turns, "", 129.8).embeddings(EXAMPLE, prior=prior).values()
        scores = [diarizer.compare(a, b, prior), diarizer.compare(b, c, prior)]
        assert scores == pytest.approx(expected, abs=0.01)


def test_a_copy_of_the_first_shipped_prior_gets_its_usual_cepstrum(tmp_path):
    """It is known by its universal background, which today's still has."""
    added = ("merge_rule.", "speech_rule.", "match_rule.", "usual")
    arrays = {name: array for name, array in np.load(SHIPPED).items() if not name.startswith(added)}
    np.savez(tmp_path / "old.npz", **arrays | {"version": 1})
    expected = np.array([11.9, 1.1, 4.2, -0.4, -0.4, -1.0, -0.7] + [-0.2] * 25, np.float32)
    np.testing.assert_array_equal(Prior.load(tmp_path / "old.npz").usual_cepstrum, expected, strict=True)


def test_a_voice_enrolled_under_a_prior_of_format_1_outlives_its_upgrade(tmp_path):
    shutil.copy(STORED / "voice-1-of-prior-1.voice", tmp_path)
    Prior.load(STORED / "prior-1.npz").save(tmp_path / "upgraded.npz")
    clip = np.convolve(sound_of(EXAMPLE)[35 * 16_000 : 44 * 16_000], [1, -0.8])
    for prior in (STORED / "prior-1.npz", tmp_path / "upgraded.npz"):
        with pytest.warns(diarizer.DiarizationWarning, match="not calibrated"):
            match = diarizer.Voices(tmp_path, prior).identify(clip, sample_rate=16_000)
        assert match == ("John", pytest.approx(0.657, abs=0.005))


def test_the_merge_rule_is_the_priors():
    prior = Prior.load()
    eager = replace(prior, merge_rule=MergeRule.linear(constant=5))
    assert diarizer.diarize(EXAMPLE, prior=eager).speakers == ["speaker_1"]


@pytest.mark.parametrize(
    ("version", "damage"),
    [
        (2, {"merge.threshold": None}),
        (2, {"merge.gap_power": np.nan}),
        (2, {"merge.most_size": "big"}),
        (2, {"usual_cepstrum": np.ones(3)}),
        (3, {"merge_rule.bonus": None}),
        (3, {"merge_rule.weights": np.ones(3)}),
        (3, {"merge_rule.bend_weights": np.ones(2)}),
        (3, {"merge_rule.sharpness": np.inf}),
        (3, {"merge_rule.sharpness": "sharp"}),
        (4, {"match_rule.weights": np.ones(3)}),
        (4, {"match_rule.narrow.cohort": None}),
        (4, {"match_rule.wide.basis": np.ones((2, 2), np.int8)}),
        (5, {"match_rule.power": None}),
        (5, {"match_rule.power": 100.0}),
        (5, {"match_rule.relevance": 0.0}),
    ],
)
def test_a_damaged_prior_is_refused(tmp_path, version, damage):
    arrays = dict(np.load(STORED / f"prior-{version}.npz")) | damage
    np.savez(tmp_path / "bad.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(ValueError, match="is damaged"):
        Prior.load(tmp_path / "bad.npz")
