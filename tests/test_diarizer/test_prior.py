"""The prior's file. The stored samples were trained on the example, with few components and its bass turned down."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLE, sound_of

import diarizer
from diarizer.prior import Prior

STORED = Path(__file__).parents[1] / "stored"
SHIPPED = Path(diarizer.__file__).with_name("prior.npz")
FIRST_RULE = (1.8, 1.35, 0.55, 2.3, 150, 1000)


def test_the_shipped_prior_is_small_credited_and_of_format_3():
    assert SHIPPED.stat().st_size < 5_000_000
    assert "LibriSpeech" in Prior.load().credit
    # When the format changes, add a sample of the new version to tests/stored.
    assert np.load(SHIPPED)["version"] == 3


@pytest.mark.parametrize("version", [1, 2])
def test_every_version_opens_whole(version, tmp_path):
    stored = dict(np.load(path := STORED / f"prior-{version}.npz"))
    assert stored.pop("version") == version
    Prior.load(path).save(tmp_path / "again.npz")
    again = np.load(tmp_path / "again.npz")
    for name, array in stored.items():
        if array.dtype.kind == "f":
            np.testing.assert_allclose(again[name], array, rtol=1e-6, err_msg=name)
        else:
            assert again[name] == array
    prior = Prior.load(tmp_path / "again.npz")
    assert prior.merge_rule == FIRST_RULE
    assert (prior.usual_cepstrum is None) == (version == 1)
    assert len(diarizer.diarize(EXAMPLE, prior=path, speakers=3).speakers) == 3


def test_a_copy_of_the_shipped_prior_in_format_1_loses_nothing(tmp_path):
    arrays = {
        name: array for name, array in np.load(SHIPPED).items() if not name.startswith(("merge.", "usual"))
    }
    np.savez(tmp_path / "old.npz", **arrays | {"version": 1})
    old, shipped = Prior.load(tmp_path / "old.npz"), Prior.load()
    assert (old.merge_rule, old.digest) == (shipped.merge_rule, shipped.digest)
    np.testing.assert_array_equal(old.usual_cepstrum, shipped.usual_cepstrum, strict=True)


def test_a_voice_enrolled_under_a_prior_of_format_1_outlives_its_upgrade(tmp_path):
    shutil.copy(STORED / "voice-1-of-prior-1.voice", tmp_path)
    Prior.load(STORED / "prior-1.npz").save(tmp_path / "upgraded.npz")
    clip = np.convolve(sound_of(EXAMPLE)[35 * 16_000 : 44 * 16_000], [1, -0.8])
    for prior in (STORED / "prior-1.npz", tmp_path / "upgraded.npz"):
        match = diarizer.Voices(tmp_path, prior).identify(clip, sample_rate=16_000)
        assert match == ("John", pytest.approx(0.657, abs=0.005))


def test_the_merge_rule_is_the_priors():
    prior = Prior.load()
    eager = replace(prior, merge_rule=prior.merge_rule._replace(threshold=1e6))
    assert diarizer.diarize(EXAMPLE, prior=eager).speakers == ["speaker_1"]


@pytest.mark.parametrize(
    "damage",
    [
        {"merge.threshold": None},
        {"merge.gap_power": np.nan},
        {"merge.most_size": "big"},
        {"usual_cepstrum": np.ones(3)},
    ],
)
def test_a_damaged_prior_is_refused(tmp_path, damage):
    arrays = dict(np.load(STORED / "prior-2.npz")) | damage
    np.savez(tmp_path / "bad.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(ValueError, match="is damaged"):
        Prior.load(tmp_path / "bad.npz")
