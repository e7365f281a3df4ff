"""The speech rule in the prior's file."""

from dataclasses import replace

import numpy as np
import pytest

from diarizer.prior import Prior


def test_a_rule_is_stored_exactly(tmp_path):
    prior = Prior.load()
    rule = prior.speech_rule._replace(pause=1 / 3)
    replace(prior, speech_rule=rule).save(tmp_path / "own.npz")
    assert Prior.load(tmp_path / "own.npz").speech_rule == rule


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pause", None),
        ("pause", -1.0),
        ("pause", "long"),
        ("relevance", 0.0),
        ("least_peak", np.nan),
        ("certain_ratio", np.ones(2)),
        ("weights", np.ones(3)),
    ],
)
def test_a_damaged_rule_is_refused(tmp_path, name, value):
    Prior.load().save(tmp_path / "good.npz")
    arrays = dict(np.load(tmp_path / "good.npz")) | {f"speech_rule.{name}": value}
    np.savez(tmp_path / "bad.npz", **{key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(ValueError, match="is damaged"):
        Prior.load(tmp_path / "bad.npz")
