import pickle

import pytest
from support import EXAMPLE

from diarizer import Pipeline, Settings, diarize


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"method": "neural"}, "bayes or paper"),
        ({"segmenter": "bayes"}, "mixtures or neural"),
        ({"segmenter": "mixtures", "segmenter_model": "model.onnx"}, "is for the neural segmenter"),
        ({"speakers": 2.5}, "whole number"),
        ({"speakers": 2, "min_speakers": 3}, "at least 3 speakers and at most 2"),
        ({"channel": 1, "array": "array.json"}, "not both"),
        ({"speakers": "3"}, "whole number .* got '3'"),
        ({"channel": 0}, "no channel 0; .* counted from 1"),
        ({"channel": "1"}, "no channel '1'"),
        ({"channel": 1.0}, "no channel 1.0"),
        ({"backend": "gpu"}, "backend must be one of auto, .* got 'gpu'"),
        ({"speech": (0, 3)}, "pairs of seconds"),
        ({"speech": [(0, 3, "Ann")]}, "pairs of seconds"),
        ({"speech": [("0", "3")]}, "pairs of seconds"),
        ({"speech": [(0, 1), (5, 3)]}, "cannot run from 5 to 3"),
        ({"speech": [(-1, 3)]}, "cannot run from -1 to 3"),
    ],
)
def test_bad_choices_are_refused_at_once(choices, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**choices)


def test_something_else_in_the_place_of_the_settings_is_named():
    with pytest.raises(TypeError, match=r"must be a diarizer\.Settings, got 16000"):
        diarize(EXAMPLE, 16_000)
    with pytest.raises(TypeError, match=r"must be a diarizer\.Settings, got 'prior\.npz'"):
        Pipeline("prior.npz")


def test_a_keyword_wins_and_the_other_settings_stay():
    settings = Settings(speakers=2, speech=[(0, 60)])
    assert diarize(EXAMPLE, settings) == diarize(EXAMPLE, speakers=2, speech=[(0, 60)])
    result = diarize(EXAMPLE, settings, speakers=1)
    assert [(turn.start, turn.end) for turn in result] == [(0, 60)]


def test_a_pipeline_serves_again_and_in_another_process():
    pipeline = Pipeline(Settings(speech=iter([(0, 30)]), transcript=EXAMPLE.with_suffix(".srt")))
    first = pipeline.run(EXAMPLE)
    assert first[-1].end == 30
    assert first.transcript[0].text.startswith("Good morning")
    assert pipeline.run(EXAMPLE) == pickle.loads(pickle.dumps(pipeline)).run(EXAMPLE) == first
