from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import EXAMPLE, assert_refused, command
from talk import TALK

from diarizer import Diarization, DiarizationWarning, Turn

MIXED = replace(TALK, channels=None)


def recording(path, rate, channels, bits=16):
    samples = np.random.default_rng(0).integers(-(2**31), 2**31, (12 * rate, channels), np.int32)
    samples = samples >> (32 - bits) << (32 - bits)
    soundfile.write(path, samples, rate, f"PCM_{bits}")
    return samples


def read(path):
    return soundfile.read(path, dtype="int32", always_2d=True)


@pytest.mark.parametrize(
    ("rate", "channels", "bits", "suffix"),
    [(8000, 1, 16, "wav"), (44_100, 2, 16, "FLAC"), (48_000, 3, 24, "wav"), (96_000, 3, 24, "flac")],
)
def test_the_samples_are_the_recordings_own(tmp_path, rate, channels, bits, suffix):
    samples = recording(source := tmp_path / "talk.wav", rate, channels, bits)
    MIXED.extract("Ann", out := tmp_path / f"ann.{suffix}", source)
    sound, found_rate = read(out)
    assert found_rate == rate
    np.testing.assert_array_equal(sound, np.vstack([samples[: 4 * rate], samples[8 * rate : 10 * rate]]))


def test_a_speaker_on_a_channel_gets_it_alone_and_any_other_can_skip_overlap(tmp_path):
    samples = recording(source := tmp_path / "talk.wav", 8000, 2)
    TALK.extract("Bob", out := tmp_path / "bob.wav", source, skip_overlap=True)
    np.testing.assert_array_equal(read(out)[0], samples[28_000:48_000, 1:])
    MIXED.extract("Bob", out, source, skip_overlap=True, keep_timing=True)
    samples[:32_000] = samples[48_000:] = 0
    np.testing.assert_array_equal(read(out)[0], samples)


def test_a_result_of_another_recording_is_noticed(tmp_path):
    with pytest.warns(DiarizationWarning, match="ends at 1.0 s"):
        MIXED.extract("Bob", tmp_path / "bob.wav", np.zeros(8000), sample_rate=8000)
    assert soundfile.info(tmp_path / "bob.wav").frames == 0
    with pytest.warns(DiarizationWarning, match="ends at 20.0 s"):
        MIXED.extract("Bob", tmp_path / "bob.wav", np.zeros(160_000), sample_rate=8000)


def test_the_command(tmp_path):
    recording(source := tmp_path / "talk.wav", 8000, 2)
    TALK.rename({"Ann": "../a", "Bob": "..:A"}).save(saved := tmp_path / "talk.json")
    assert command("diarize", "extract", source, "--result", saved, "-o", tmp_path / "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"talk_.._a.wav", "talk_.._A-2.wav"}
    assert_refused(
        command("diarize", "extract", source, "--result", saved, "-o", tmp_path / "x.wav"), "pick one"
    )
    assert_refused(
        command("diarize", "extract", source, "--result", saved, "--speaker", "../a", "-o", source), "inputs"
    )
    command("diarize", "extract", EXAMPLE, "--speaker", "speaker_2", "-o", tmp_path / "two.flac")
    assert soundfile.info(tmp_path / "two.flac").samplerate == 48_000


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
@pytest.mark.parametrize("name", ["full.wav", "full.flac"])
def test_a_full_disk_is_named_and_nothing_else_is_said(tmp_path, name, capfd):
    (path := tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match=f"No space left.*{name}"):
        Diarization((Turn(0, 30, "a"),), "talk", 30).extract("a", path, EXAMPLE)
    assert capfd.readouterr() == ("", "")
