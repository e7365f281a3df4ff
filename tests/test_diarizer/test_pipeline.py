import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
from scipy import signal
from scoring import fair_der, fair_metric, read_reference
from support import EXAMPLE, assert_refused, command, finish, sound_of, start_python

import diarizer
from diarizer.audio.samples import as_frame

RATE = 16_000
SOUND = sound_of(EXAMPLE)
REFERENCE = read_reference(EXAMPLE)
both_methods = pytest.mark.parametrize("method", ["bayes", "paper"])


@pytest.fixture
def heard(tmp_path):
    def diarize(sound, rate=RATE, subtype="PCM_16", **options):
        soundfile.write(tmp_path / "sound.wav", sound, rate, subtype)
        return diarizer.diarize(tmp_path / "sound.wav", **options)

    return diarize


def noise(seconds):
    return np.random.default_rng(0).standard_normal(seconds * RATE)


def hum(seconds):
    return signal.sawtooth(2 * np.pi * 50 * np.arange(seconds * RATE) / RATE)


def knocks(seconds):
    return noise(seconds) * np.exp(-30 * (np.arange(seconds * RATE) / RATE % 1.7))


def telephone(sound):
    return signal.sosfilt(signal.butter(8, [300, 3400], "bandpass", fs=RATE, output="sos"), sound)


@both_methods
def test_the_example(method):
    result = diarizer.diarize(EXAMPLE, method=method)
    assert result.speakers == ["speaker_1", "speaker_2", "speaker_3"]
    assert fair_der(REFERENCE, result) < 0.04
    assert all(0 < turn.confidence <= 1 for turn in result)


@both_methods
@pytest.mark.slow
def test_the_same_answer_on_any_number_of_threads(method):
    expected = diarizer.diarize(EXAMPLE, method=method).to_text()
    for threads in (1, 2):
        done = command(
            "diarize", EXAMPLE, "--method", method, OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads
        )
        assert (done.stdout, done.stderr) == (expected, "")


def test_without_a_compiler():
    done = command("diarize", EXAMPLE, CC="no-such-cc")
    assert done.stderr.count("\n") == 1
    assert "apt install gcc" in done.stderr
    assert [line.split()[:8] for line in done.stdout.splitlines()] == [
        line.split()[:8] for line in diarizer.diarize(EXAMPLE).to_text().splitlines()
    ]


CONDITIONS = {
    "very quiet": lambda: (SOUND * 1e-4, RATE, "FLOAT"),
    "quiet in 16 bits": lambda: (SOUND * 0.02,),
    "clipped": lambda: ((SOUND * 15).clip(-1, 1),),
    "offset": lambda: (SOUND + 0.3,),
    "hum": lambda: (SOUND + 0.02 * hum(200)[: len(SOUND)],),
    "knocks": lambda: (SOUND + 0.1 * knocks(200)[: len(SOUND)],),
    "gated": lambda: (SOUND * (np.convolve(abs(SOUND), np.ones(160) / 160, "same") > 0.003),),
    "8 kHz mu-law": lambda: (signal.resample_poly(telephone(SOUND), 1, 2), 8000, "ULAW"),
    "telephone in 44.1 kHz": lambda: (signal.resample_poly(telephone(SOUND), 441, 160), 44_100),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_hard_conditions(heard, condition):
    result = heard(*CONDITIONS[condition]())
    assert len(result.speakers) == 3
    assert fair_der(REFERENCE, result) < 0.07


@pytest.mark.parametrize("rest", [np.zeros(200 * RATE), 0.001 * noise(200)], ids=["digital", "hiss"])
def test_a_file_that_is_nearly_all_silence(heard, rest):
    result = heard(np.concatenate([rest, SOUND[RATE : 6 * RATE], rest]))
    assert result.speakers == ["speaker_1"]
    assert (result[0].start, result[-1].end) == pytest.approx((200, 205), abs=0.4)


@pytest.mark.parametrize("times", [2, 9])
def test_a_replayed_recording_keeps_its_speakers(heard, times):
    result = heard(np.tile(SOUND[:-777], times))
    assert result.speakers == ["speaker_1", "speaker_2", "speaker_3"]
    assert [turn.speaker for turn in result][-14:] == [turn.speaker for turn in result][:14]


def test_a_monologue_without_a_pause(heard):
    spoken = [SOUND[int(s.start * RATE) : int(s.end * RATE)] for s in REFERENCE.label_timeline("john")]
    result = heard(np.concatenate(spoken))
    assert result.speakers == ["speaker_1"]
    assert sum(turn.end - turn.start for turn in result) > 0.97 * result.duration


@pytest.mark.parametrize(
    "sound", [np.zeros(1), np.zeros(RATE * 9), 0.1 * noise(20), 0.3 * hum(20), 0.2 * knocks(20)]
)
def test_no_speech_gives_no_turns(heard, sound):
    assert list(heard(sound)) == []


def test_music_alone_gives_a_note_and_no_turns(shared):
    for path in (shared / "data" / "nonspeech").glob("music-*"):
        done = command("diarize", path)
        assert (done.returncode, done.stdout) == (0, "")
        assert "no speech" in done.stderr


@both_methods
@pytest.mark.parametrize("seconds", [0.02, 0.3, 1])
def test_very_short_clips(heard, method, seconds):
    clip = SOUND[2 * RATE : int((2 + seconds) * RATE)]
    assert len(heard(clip, method=method).speakers) <= 1
    assert heard(clip, method=method, speech=[(0, 1)]).speakers == ["speaker_1"]


@both_methods
@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"speakers": 1}, 1),
        ({"speakers": 5}, 5),
        ({"max_speakers": 2}, 2),
        ({"min_speakers": 4}, 4),
        ({"min_speakers": 2, "max_speakers": 6}, 3),
    ],
)
def test_speaker_counts_are_honoured(method, options, count):
    assert len(diarizer.diarize(EXAMPLE, method=method, **options).speakers) == count


@both_methods
def test_a_count_that_cannot_be_met_gets_a_note(heard, method):
    with pytest.warns(diarizer.DiarizationWarning, match="of 20 speakers"):
        assert heard(SOUND[: 4 * RATE], speakers=20, method=method)


def test_known_speech_regions_are_kept_exactly():
    result = diarizer.diarize(EXAMPLE, speech=EXAMPLE.with_suffix(".rttm"))
    metric = fair_metric()
    assert fair_der(REFERENCE, result, metric) < 0.02
    assert sum(t.end - t.start for t in result) == pytest.approx(REFERENCE.get_timeline().duration(), abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.wav"], "No such file"),
        ([EXAMPLE, "--speakers", 0], "from 1 to"),
        ([EXAMPLE, "--min-speakers", 3, "--max-speakers", 2], "at least 3"),
        ([EXAMPLE, "--prior", EXAMPLE], "not a gmmspec diarizer prior"),
        (["train", EXAMPLE.parent, EXAMPLE.parent, "-o", "unwritten.npz"], "8 or more files"),
    ],
)
def test_bad_requests_get_one_line(arguments, cause):
    done = command("diarize", *arguments)
    if arguments[0] == "train":
        done.stderr = done.stderr.splitlines()[-1]
    assert_refused(done, cause)


@pytest.mark.parametrize(("method", "limit"), [("bayes", 0.22), ("paper", 0.45)])
def test_the_error_on_real_recordings(shared, method, limit):
    metric, recordings = fair_metric(), sorted((shared / "data" / "real").glob("*.flac"))
    for path in recordings:
        fair_der(read_reference(path), diarizer.diarize(path, method=method), metric)
    assert len(recordings) == 16
    assert abs(metric) < limit


@pytest.mark.slow
def test_the_error_on_a_few_replayed_recordings(shared, tmp_path):
    for kind in ("meetings", "talks"):
        (folder := tmp_path / "data" / "turns" / kind).mkdir(parents=True)
        for path in sorted((shared / "data" / "turns" / kind).glob("*.rttm"))[
            1 : 2 if kind == "meetings" else 4
        ]:
            (folder / path.name).symlink_to(path)
    (tmp_path / "data" / "voices").symlink_to(shared / "data" / "voices")
    subprocess.run(
        [sys.executable, shared / "tools" / "make_meetings.py", tmp_path, "--data", tmp_path / "data"],
        check=True,
    )
    for name, limit in {"near": 0.03, "far": 0.12, "talks": 0.06}.items():
        metric = fair_metric()
        for path in (tmp_path / name).glob("*.wav"):
            fair_der(read_reference(path), diarizer.diarize(path), metric)
        assert abs(metric) < limit, name


def test_the_holes_of_a_low_bit_rate_are_no_speakers(tmp_path):
    with av.open(path := tmp_path / "thin.mp3", "w") as container:
        stream = container.add_stream("libmp3lame", 16_000, layout="mono", bit_rate=16_000)
        container.mux([*stream.encode(as_frame(sound_of(EXAMPLE), 16_000, "mono")), *stream.encode(None)])
    assert fair_der(read_reference(EXAMPLE), diarizer.diarize(path)) < 0.03


def test_the_stages_one_at_a_time_give_the_same_turns():
    pipeline = diarizer.Pipeline()
    features = pipeline.read(EXAMPLE)
    speech = pipeline.segment(features)
    labels = pipeline.label(pipeline.speaker_model(features, speech))
    assert pipeline.turns(speech, labels) == diarizer.diarize(EXAMPLE).turns
    with pytest.raises(ValueError, match="conversation has no speech to model"):
        pipeline.speaker_model(features, np.zeros_like(speech))


@pytest.mark.parametrize("is_feature_file", [False, True])
def test_warnings_point_at_the_caller(is_feature_file, tmp_path):
    np.save(tmp_path / "f.npy", np.random.default_rng(0).normal(size=(300, 19)))
    with pytest.warns(diarizer.DiarizationWarning) as caught:
        diarizer.diarize(
            tmp_path / "f.npy" if is_feature_file else EXAMPLE, speech=[(1, 2), (500, 501)], speakers=50
        )
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_as_pyannotes_users_call_it():
    class Tensor:
        def __init__(self, values):
            self.detach = lambda: self
            self.cpu = lambda: values

    sound = sound_of(EXAMPLE)[: 34 * 16_000]
    file = {"waveform": Tensor(sound[None]), "sample_rate": 16_000, "uri": "my talk"}
    result = diarizer.diarize(file, num_speakers=2)
    assert result == diarizer.diarize(sound, sample_rate=16_000, speakers=2, name="my talk")
    assert (result.name, len(result.speakers)) == ("my talk", 2)
    assert diarizer.Pipeline(diarizer.Settings(speakers=1)).run(file, num_speakers=2) == result
    assert diarizer.diarize({"audio": EXAMPLE}).name == "conversation"
    with pytest.raises(ValueError, match='needs "waveform"'):
        diarizer.diarize({"samples": sound})


def test_a_transcript_as_whisper_returns_it_keeps_its_word_times():
    words = [
        {"word": " Good", "start": np.float32(1), "end": np.float64(1.5)},
        {"word": " day", "start": 12, "end": 13},
    ]
    result = diarizer.diarize(
        EXAMPLE, transcript={"segments": [{"start": 1, "end": 13, "text": "", "words": words}]}
    )
    assert [(said.speaker, said.words) for said in result.transcript] == [
        ("speaker_1", ((1, 1.5, "Good"),)),
        ("speaker_2", ((12, 13, "day"),)),
    ]


def test_our_own_subtitles_and_empty_ones_as_a_transcript(tmp_path):
    plain = diarizer.diarize(EXAMPLE)
    named = plain.with_transcript(EXAMPLE.with_suffix(".srt")).rename({"speaker_1": "Ann"})
    named.save(path := tmp_path / "talk.vtt")
    assert plain.with_transcript(path).to_text("text") == named.to_text("text")
    path.write_text("WEBVTT\n")
    with pytest.warns(diarizer.DiarizationWarning, match="is empty"):
        assert plain.with_transcript(path).to_text("srt") == plain.to_text("srt")


def test_a_progress_function_may_call_its_seconds_total():
    seen = []
    diarizer.diarize(SOUND[: 5 * RATE], sample_rate=RATE, progress=lambda stage, total: seen.append(total))
    assert seen[-1] == 5


def test_nothing_but_one_short_phrase_again_and_again():
    sound = np.tile(np.pad(SOUND[12 * RATE : 14 * RATE], (0, 10 * RATE)), 5)
    sound += np.random.default_rng(0).normal(0, 1e-4, len(sound))
    assert diarizer.diarize(sound, sample_rate=RATE).speakers == ["speaker_1"]


@pytest.mark.slow
def test_it_needs_none_of_the_calls_that_windows_lacks():
    code = f"""
        import os, random, signal, asyncio, concurrent.futures.thread  # Some look for fork as they are imported.
        for name in "register_at_fork getuid sched_getaffinity nice setpriority setpgrp".split():
            delattr(os, name)
        del signal.SIGPIPE, signal.SIGKILL, signal.pthread_sigmask
        import sys, diarizer.server.app, diarizer.cli
        sys.argv = ["diarize", {str(EXAMPLE)!r}, "--backend", "openmp"]
        diarizer.cli.main()
    """
    assert finish(start_python(code))[0] == diarizer.diarize(EXAMPLE).to_text()
