"""The neural segmenter from end to end. Tests that need its model skip where it cannot be had."""

import shutil
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from io import BytesIO

import numpy as np
import pytest
import soundfile
from support import EXAMPLE, assert_refused, command, sound_of

from diarizer import Pipeline, Settings, Turn, diarize
from diarizer.segmentation.network_file import network_file
from diarizer.transcripts.annotations import read_rttm
from diarizer.transcripts.scoring import errors

RATE = 16_000


@pytest.fixture(scope="module")
def model():
    try:
        return network_file(None)
    except ValueError as error:
        pytest.skip(f"needs the neural segmenter's model: {error}")


@pytest.fixture(scope="module")
def neural(model):
    return Pipeline(segmenter="neural")


@pytest.fixture(scope="module")
def interruptions():
    """Turns of the example's first two voices, each of which begins 1.5 s before the last one ends."""
    (reference,) = read_rttm(EXAMPLE.with_suffix(".rttm")).values()
    example, voices = sound_of(EXAMPLE), list(dict.fromkeys(turn.speaker for turn in reference))[:2]
    speech = [
        np.concatenate(
            [example[int(t.start * RATE) : int(t.end * RATE)] for t in reference if t.speaker == v]
        )
        for v in voices
    ]
    sound, turns = np.zeros(32 * RATE, np.float32), []
    for index in range(6):
        start = 1 + 4.5 * index
        sound[int(start * RATE) :][: 6 * RATE] += speech[index % 2][index // 2 * 6 * RATE :][: 6 * RATE] / 2
        turns.append(Turn(start, start + 6, voices[index % 2]))
    return sound, turns


def as_wav(sound):
    soundfile.write(file := BytesIO(), sound, RATE, "FLOAT", format="WAV")
    return file.getvalue()


def strict_der(reference, result):
    return errors(reference, result).percentages()[0]


def test_overlap_is_found(model, interruptions):
    sound, reference = interruptions
    run = partial(diarize, sound, sample_rate=RATE, speakers=2)
    result, default = run(segmenter="neural"), run(segmenter="mixtures")
    assert len(result.speakers) == 2
    assert errors(reference, result).missed < errors(reference, default).missed / 2
    assert strict_der(reference, result) < 0.75 * strict_der(reference, default)


def test_a_channel_of_a_file_object_gives_what_the_stages_give(neural, interruptions):
    sound = interruptions[0][: 15 * RATE]
    features = neural.read(sound, RATE)
    speech = neural.segment(features)
    labels = neural.label(neural.speaker_model(features, speech))
    turns = neural.turns(*neural.refine(features.tracks, speech, labels))
    stereo = BytesIO(as_wav(np.stack([sound[::-1], sound], axis=1)))
    assert diarize(stereo, Settings(segmenter="neural", channel=2)).turns == turns != ()


@pytest.mark.parametrize("method", ["bayes", "paper"])
def test_known_regions_are_kept_and_get_second_speakers(model, interruptions, method):
    sound, regions = interruptions[0][: 12 * RATE], [(0, 3), (3.2, 12)]
    result = diarize(sound, sample_rate=RATE, segmenter="neural", speech=regions, speakers=2, method=method)
    covered = errors([Turn(*span, "one") for span in regions], [Turn(t.start, t.end, "one") for t in result])
    assert covered.missed == covered.false_alarm == 0
    assert sum(result.speaking_time().values()) > covered.speech + 1


def test_empty_silent_and_short_sound(neural, interruptions):
    with pytest.raises(ValueError, match="holds no sound"):
        neural.run(BytesIO(as_wav(np.zeros(0))))
    for samples in (1, 200, 11 * RATE):
        assert not neural.run(BytesIO(as_wav(np.zeros(samples))))
    result = neural.run(interruptions[0][RATE : 3 * RATE], RATE)
    assert len(result.speakers) == 1
    assert 1.5 < result[-1].end <= 2


@pytest.mark.slow
def test_the_command_on_standard_input_and_on_workers(model, neural, interruptions, tmp_path):
    (recording := tmp_path / "stdin.wav").write_bytes(as_wav(interruptions[0][: 10 * RATE]))
    expected = neural.run(recording).to_text("rttm")
    assert expected
    with recording.open("rb") as pipe:
        assert command("diarize", "-", "--segmenter", "neural", stdin=pipe).stdout == expected
    # With the model named, the hub is not needed.
    no_hub = {"HF_HUB_CACHE": tmp_path / "empty", "HF_HUB_OFFLINE": 1}
    done = command("diarize", tmp_path, "--segmenter-model", model, "--jobs", 1, **no_hub)
    assert done.stdout == expected, done.stderr


def test_a_pipeline_outlives_the_file_of_its_model(model, neural, interruptions, tmp_path):
    pipeline = Pipeline(Settings(segmenter_model=shutil.copy(model, tmp_path)))
    (tmp_path / model.name).unlink()
    sound = interruptions[0][: 5 * RATE]
    assert pipeline.run(sound, RATE).turns == neural.run(sound, RATE).turns != ()


def test_the_keywords_win_over_settings_that_name_the_mixtures(model, neural, interruptions):
    sound, settings = interruptions[0][: 5 * RATE], Settings(segmenter="mixtures")
    result = diarize(sound, settings, sample_rate=RATE, segmenter="neural", segmenter_model=model)
    assert result.turns == neural.run(sound, RATE).turns != ()


def test_an_array_is_heard_through_its_beam(model, neural, interruptions):
    sound = interruptions[0][: 5 * RATE]
    beam = Pipeline(Settings(segmenter="neural", array=[[0, 0, 0], [0.1, 0, 0]]))
    result = beam.run(np.stack([sound, sound], axis=1), RATE)
    assert strict_der(neural.run(sound, RATE), result) < 5


def test_a_feature_file_is_refused(neural, tmp_path):
    np.save(tmp_path / "f.npy", np.ones((500, 19)))
    with pytest.raises(ValueError, match="the neural segmenter needs sound"):
        neural.run(tmp_path / "f.npy")


@pytest.mark.parametrize("name", ["model.onnx", "onnx/model.onnx"])
def test_the_model_is_found_in_a_folder(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.touch()
    assert network_file(tmp_path) == network_file(path) == path


def test_a_wrong_folder_or_file_is_named(tmp_path, capfd):
    for path, cause in [(tmp_path, "nor a folder with model.onnx"), (EXAMPLE, "is not the model")]:
        with pytest.raises(ValueError, match=cause):
            diarize(EXAMPLE, segmenter_model=path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("package", ["onnxruntime", "huggingface_hub"])
def test_a_missing_extra_is_named(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ValueError, match=f"needs {package}; install gmmspec with its neural extra"):
        diarize(EXAMPLE, segmenter="neural")


def test_a_failed_download_gives_one_line(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as empty_hub:
        threading.Thread(target=empty_hub.serve_forever, args=[0.01], daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{empty_hub.server_port}", "no_proxy": "127.0.0.1"}
        done = command(
            "diarize", EXAMPLE, "--segmenter", "neural", HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path, **hub
        )
        empty_hub.shutdown()
    assert_refused(done, "cannot download onnx-community/pyannote-segmentation-3.0")
