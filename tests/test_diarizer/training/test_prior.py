import numpy as np
import pytest
import soundfile
from scoring import fair_der, read_reference
from support import EXAMPLE, command, sound_of

import diarizer
from diarizer.audio import RATE
from diarizer.features import Spectrogram
from diarizer.features.voice import mean_cepstrum
from diarizer.prior import Prior
from diarizer.segmentation.speech import find_speech
from diarizer.training.merge_rule import PLAIN_MERGE_RULE

REFERENCE = read_reference(EXAMPLE)


@pytest.mark.slow
def test_training_a_prior_and_using_it(shared, tmp_path):
    for name, source in (("speech", "background"), ("other", "nonspeech")):
        (tmp_path / name).mkdir()
        for path in sorted((shared / "data" / source).glob("*.opus"))[::20]:
            (tmp_path / name / path.name).symlink_to(path)
    for name, pattern in (("learners", "000[13]-*"), ("calls", "hv_22*"), ("real", "ami_clip_dev00*")):
        (tmp_path / name).mkdir()
        for path in (shared / "data" / name).glob(pattern):
            (tmp_path / name / path.name).symlink_to(path)
    done = command(
        "diarize",
        "train",
        tmp_path / "speech",
        tmp_path / "other",
        "-o",
        tmp_path / "own",
        "--credit",
        "mine",
        "--more-voices",
        tmp_path / "learners",
        "--conversations",
        tmp_path / "calls",
        "--calibrate-on",
        tmp_path / "real",
        "--keep-enrolled",
    )
    assert done.returncode == 0, done.stderr
    prior, shipped = Prior.load(tmp_path / "own"), Prior.load()
    assert (prior.credit, prior.digest) == ("mine", shipped.digest)
    assert prior.speech_rule != shipped.speech_rule
    for other in (shipped.merge_rule, PLAIN_MERGE_RULE):
        assert not np.allclose(prior.merge_rule.weights, other.weights)
        assert not np.allclose(prior.merge_rule.confidence, other.confidence)
    own = diarizer.diarize(EXAMPLE, prior=tmp_path / "own", speakers=3)
    assert fair_der(REFERENCE, own) < 0.1


@pytest.mark.slow
def test_the_usual_cepstrum_is_that_of_the_training_speech(tmp_path):
    """A first-order filter stands for another kind of microphone."""
    sound = np.convolve(sound_of(EXAMPLE), [1, -0.8])
    for name in ("speech", "other"):
        (tmp_path / name).mkdir()
    for number, span in enumerate(REFERENCE.get_timeline()):
        soundfile.write(
            tmp_path / f"speech/{number}.wav", sound[int(span.start * RATE) : int(span.end * RATE)], RATE
        )
    soundfile.write(tmp_path / "other/hiss.wav", np.random.default_rng(0).normal(0, 0.1, 5 * RATE), RATE)
    done = command("diarize", "train", tmp_path / "speech", tmp_path / "other", "-o", tmp_path / "own")
    assert done.returncode == 0, done.stderr

    own, shipped, spectrogram = Prior.load(tmp_path / "own"), Prior.load(), Spectrogram([sound])
    mean = mean_cepstrum(spectrogram, find_speech(spectrogram, shipped))
    assert np.linalg.norm(own.usual_cepstrum - mean) < np.linalg.norm(shipped.usual_cepstrum - mean) / 2
    assert own.speech_rule == shipped.speech_rule  # There were no conversations to fit it to.
    assert own.digest != shipped.digest
    assert own.match_rule.identity != shipped.match_rule.identity
    np.testing.assert_array_equal(own.match_rule.weights, shipped.match_rule.weights)


@pytest.mark.slow
def test_renewing_the_match_rule_keeps_the_enrolled_voices_and_all_else(shared, tmp_path):
    for name, paths in (("speech", "background/1[0-2]*"), ("known", "voices/12[12]*")):
        (tmp_path / name).mkdir()
        for path in (shared / "data").glob(paths):
            soundfile.write(tmp_path / name / f"{path.stem}.flac", sound_of(path)[: 14 * RATE], RATE)
    lines = [sound_of(EXAMPLE)[start * RATE :][: 9 * RATE] for start in (12, 35, 1)]
    diarizer.Voices(tmp_path / "voices").add("John", lines[0], RATE)
    options = ["--match-rule-only", "--known-voices", tmp_path / "known", "-o", tmp_path / "own"]
    done = command("diarize", "train", tmp_path / "speech", *options)
    assert done.returncode == 0, done.stderr

    own, shipped = Prior.load(tmp_path / "own"), Prior.load()
    assert (own.digest, own.speech_rule, own.credit) == (shipped.digest, shipped.speech_rule, shipped.credit)
    assert not np.allclose(own.match_rule.weights, shipped.match_rule.weights)
    voices = diarizer.Voices(tmp_path / "voices", own)
    assert [voices.identify(line, sample_rate=RATE).name for line in lines[1:]] == ["John", None]
