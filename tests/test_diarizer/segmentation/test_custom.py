"""A segmenter of the user's own."""

from io import BytesIO

import numpy as np
import pytest
from support import EXAMPLE, sound_of

from diarizer import diarize


def first_minute(features):
    return np.arange(features.frames) < 6000


def test_it_decides_what_is_speech():
    result = diarize(EXAMPLE, segmenter=first_minute)
    assert (result[0].start, result[-1].end, len(result.speakers)) == (0, 60, 3)
    assert not diarize(EXAMPLE, segmenter=lambda features: np.zeros(features.frames, bool))


def test_it_can_have_the_samples_unless_they_came_from_a_file_object():
    def listen(features):
        np.testing.assert_array_equal(np.concatenate(list(features.sound())), sound_of(EXAMPLE))
        return first_minute(features)

    assert diarize(EXAMPLE, segmenter=listen)
    with pytest.raises(ValueError, match="cannot be read again"):
        diarize(BytesIO(EXAMPLE.read_bytes()), segmenter=listen)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"segmenter": lambda features: [(0, 5)]}, "one for each frame; got a list"),
        ({"segmenter": lambda features: np.ones(features.frames)}, "got float64"),
        ({"segmenter": lambda features: np.ones(7, bool)}, r"got bool of shape \(7,\)"),
        ({"segmenter": 5}, "a function or a class"),
        ({"segmenter": "energy"}, "mixtures or neural, got 'energy'"),
        ({"segmenter": first_minute, "segmenter_model": "model.onnx"}, "or the neural one, not both"),
        ({"segmenter": first_minute, "speech": [(0, 5)]}, "segmenter or speech, not both"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        diarize(EXAMPLE, **options)


def test_a_feature_file_does_not_ignore_it(tmp_path):
    np.save(tmp_path / "f.npy", np.ones((500, 19)))
    with pytest.raises(ValueError, match="without a segmenter"):
        diarize(tmp_path / "f.npy", segmenter=first_minute)
