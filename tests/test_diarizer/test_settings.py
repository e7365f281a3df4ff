import pickle

import pytest
from support import EXAMPLE

from diarizer import Pipeline, Settings, diarize


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"method": "neural"}, "bayes or paper"),
        ({"speakers": 2.5}, "whole number"),
        ({"speakers": 2, "min_speakers": 3}, "at least 3 speakers and at most 2"),
        ({"channel": 1, "array": "array.json"}, "not both"),
    ],
)
def test_bad_choices_are_refused_at_once(choices, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**choices)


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
