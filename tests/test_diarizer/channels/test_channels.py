"""Parties on channels or tracks of their own, and sound that only looks like that."""

import io
import json
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import butter, lfilter
from support import EXAMPLE, assert_refused, command, sound_of

import diarizer
from diarizer import DiarizationWarning, Turn
from diarizer.channels.sides import allotted
from diarizer.transcripts.annotations import read_rttm
from diarizer.transcripts.scoring import errors

pytestmark = pytest.mark.filterwarnings("error::diarizer.DiarizationWarning")
RATE, SECONDS = 16_000, 70


@cache
def truth():
    [turns] = read_rttm(EXAMPLE.with_suffix(".rttm")).values()
    return [turn for turn in turns if turn.end < SECONDS]


@cache
def voices():
    """The example's three speakers, each alone: (samples, 3), in the order in which they first speak."""
    names, sound = list(dict.fromkeys(turn.speaker for turn in truth())), sound_of(EXAMPLE)
    alone = np.zeros((SECONDS * RATE, 3), np.float32)
    for turn in truth():
        span = slice(round(turn.start * RATE), round(turn.end * RATE))
        alone[span, names.index(turn.speaker)] = sound[span]
    return alone


def noisy(sound):
    return sound + np.random.default_rng(0).normal(0, 1e-4, sound.shape).astype(np.float32)


def leaky(sound, decibels, delay):
    """Each channel also has the others, later and duller."""
    others = np.roll(sound.sum(axis=1, keepdims=True) - sound, round(delay * RATE), axis=0)
    return noisy(sound + 10 ** (decibels / 20) * lfilter(*butter(1, 0.6), others, axis=0))


def diarized(sound, **options):
    return diarizer.diarize(sound, sample_rate=RATE, **options)


def assert_right(result, channels):
    assert result.channels == {f"speaker_{n}": channel for n, channel in enumerate(channels, 1)}
    rate, _, _, confusion = errors(truth(), result, 0.25).percentages()
    assert rate < 3
    assert confusion < 0.5


@pytest.mark.parametrize(
    ("decibels", "delay", "gains"),
    [(-200, 0, 1), (-15, 0.004, 1), (-20, 0.004, [1, 0.1, 3]), (-14, 0.35, 1)],
    ids=["digital", "bleed", "unequal gains", "echo"],
)
def test_each_channel_has_its_speaker_and_none_of_the_others(decibels, delay, gains):
    assert_right(diarized(leaky(voices(), decibels, delay) * gains), [1, 2, 3])


def test_a_party_that_is_less_isolated_than_the_others_is_not_lost():
    assert_right(diarized(noisy(voices() @ [[1, 0.1, 0.35], [0.1, 1, 0.35], [0.35, 0.35, 1]])), [1, 2, 3])


def test_a_channel_can_have_two_speakers_and_the_users_count_is_that_of_all():
    sound = noisy(voices() @ [[0, 1], [1, 0], [0, 1]])
    assert_right(diarized(sound), [2, 1, 2])
    assert diarized(sound, speakers=2).channels == {"speaker_1": 2, "speaker_2": 1}
    assert len(diarized(sound, min_speakers=4).speakers) == 4
    assert diarized(sound, speakers=1).speakers == ["speaker_1"]
    with pytest.warns(DiarizationWarning, match="2 channels have speech"):
        diarized(sound, speakers=1, channels="separate")


def test_a_mix_a_copy_and_a_dead_channel_beside_the_parties_add_no_speaker():
    routing = [[1, 1, 0, 0, 0, 0], [1, 0, 1, 1, 0, 0], [1, 0, 0, 0, 0, 1]]
    assert_right(diarized(leaky(voices(), -25, 0.003) @ routing), [2, 3, 6])


def test_a_jingle_on_all_channels_is_no_voice_in_the_middle():
    time = np.arange(20 * RATE) / RATE
    jingle = 0.2 * np.sin(2 * np.pi * 330 * (1 + time // 0.5 % 3) * time) * np.exp(-8 * (time % 0.5))
    assert_right(diarized(noisy(np.vstack([voices(), np.tile(jingle[:, None], 3)]))), [1, 2, 3])


def test_an_announcement_on_all_channels_is_heard_once():
    announcement = np.tile(sound_of(EXAMPLE)[71 * RATE : 74 * RATE, None], 3)
    result = diarized(noisy(np.vstack([voices(), announcement])))
    assert (set(result.channels.values()), result.statistics()[0].overlap) == ({1, 2, 3}, 0)
    assert result[-1].end > SECONDS + 2


def test_hiss_on_one_channel_hides_no_party():
    hiss = np.random.default_rng(1).normal(0, voices()[:, 1].std() / 6, (SECONDS * RATE, 1))
    assert_right(diarized(noisy(voices()) + hiss * [0, 1, 0]), [1, 2, 3])


def test_forcing_much_bleed_apart_loses_no_speech():
    result = diarized(leaky(voices(), -3, 0.002), channels="separate")
    assert errors(truth(), result, 0.25).percentages()[1] < 3


def test_a_lone_short_answer_is_found(shared):
    result = diarizer.diarize(shared / "data" / "calls" / "hv_df02b8.flac")
    assert any(turn.start < 37.2 < turn.end and result.channel_of(turn.speaker) == 2 for turn in result)


def test_a_party_who_gives_only_one_short_answer_is_found(shared):
    sound, rate = soundfile.read(shared / "data" / "calls" / "hv_22bbed.flac")
    sound[: int(11.98 * rate), 1] = sound[int(14.07 * rate) :, 1] = 0
    result = diarizer.diarize(sound, sample_rate=rate)
    assert [result.channel_of(turn.speaker) for turn in result if turn.start < 13 < turn.end] == [2]


@pytest.mark.parametrize("noise", ["baby_cry-1-187207-A", "clock_tick-2-131943-A"])
def test_a_noise_in_the_hosts_pause_makes_no_party(shared, tmp_path, noise):
    host = sound_of(min((shared / "data" / "voices").glob("*.opus")))[: 60 * RATE].copy()
    [path] = (shared / "data" / "nonspeech").glob(f"*{noise}.opus")
    other, sound = np.zeros_like(host), sound_of(path)[: 3 * RATE]
    host[20 * RATE : 24 * RATE] = 0
    other[round(20.5 * RATE) :][: len(sound)] = sound / sound.std() * host.std()
    for name, track in (("host", host), ("other", other)):
        soundfile.write(tmp_path / f"{name}.wav", track, RATE, "FLOAT")
    with pytest.warns(DiarizationWarning, match="other.wav is left out"):
        assert diarizer.diarize(sorted(tmp_path.iterdir())).channels == {"speaker_1": 1}


def test_the_only_track_with_sound_is_named(tmp_path):
    for name, track in (("a", np.zeros(RATE)), ("b", voices()[: 20 * RATE, 0])):
        soundfile.write(tmp_path / f"{name}.wav", track, RATE)
    with pytest.warns(DiarizationWarning, match=r"only \S*b.wav has sound"):
        assert diarizer.diarize(sorted(tmp_path.iterdir())).speakers == ["speaker_1"]


@pytest.mark.parametrize(("seconds", "fewest", "changed"), [(5.9, 1, {0: 1}), (6.1, 1, {}), (5.9, 3, {})])
def test_a_second_speaker_on_a_channel_needs_six_seconds_unless_asked_for(seconds, fewest, changed):
    found = [[Turn(0, 10, "a"), Turn(30, 30 + seconds, "b")], [Turn(10, 14, "a")]]
    assert allotted(found, fewest, np.inf) == changed


def test_a_faulty_microphone_takes_no_speech_away(shared):
    sound, rate = soundfile.read(shared / "data" / "array" / "a180e20_a225e35_50cm.flac")
    sound = np.tile(sound, (3, 1))
    sound[:, 3] = np.random.default_rng(0).normal(0, 1e-3, len(sound)) * (
        np.arange(len(sound)) // rate % 3 == 0
    )
    found, mixed = (diarizer.diarize(sound, sample_rate=rate, channels=way) for way in (None, "mixed"))
    assert found.statistics()[0].silence == pytest.approx(mixed.statistics()[0].silence, abs=1)


def talk_times(result):
    return [sum(row.talk_time for row in result.statistics() if row.channel == each) for each in (1, 2)]


def test_sound_that_goes_on_through_the_others_speech_is_no_bleed():
    talk, interjections = voices().sum(axis=1), np.zeros(SECONDS * RATE)
    for second in (3, 15, 27, 37, 47):
        interjections[second * RATE :][: 2 * RATE] = talk[12 * RATE : 14 * RATE]
    alone = sum(diarized(talk).speaking_time().values())
    for other in (interjections, np.roll(talk, 31 * RATE)):
        expected = [alone, sum(diarized(noisy(other)).speaking_time().values())]
        found = diarized(noisy(np.column_stack([talk, other])), channels="separate")
        assert talk_times(found) == pytest.approx(expected, rel=0.05)


def test_a_track_of_music_takes_no_speech_away(shared):
    talk, music = voices().sum(axis=1), sound_of(shared / "data" / "nonspeech" / "music-brahms.opus")
    result = diarized(np.column_stack([talk, np.resize(music, len(talk))]), channels="separate")
    assert errors(truth(), result, 0.25).percentages()[1] < 2


def test_a_faint_track_counts_and_a_silent_one_is_noted(tmp_path):
    for number, sound in enumerate([*(voices() * [1, 0.002, 1]).T, np.zeros(RATE)]):
        soundfile.write(tmp_path / f"{number}.wav", sound, RATE, "FLOAT")
    with pytest.warns(DiarizationWarning, match="3.wav is left out"):
        assert_right(diarizer.diarize(sorted(tmp_path.iterdir())), [1, 2, 3])


def test_overlap_is_kept():
    first, second = voices()[:, 0], np.roll(voices()[:, 1], -3 * RATE)
    result = diarized(leaky(np.column_stack([first, second]), -20, 0.003))
    both = np.all([np.convolve(each != 0, np.ones(9), "same") > 0 for each in (first, second)], axis=0)
    assert result.statistics()[0].overlap == pytest.approx(both.sum() / RATE, rel=0.2)


@pytest.mark.parametrize(
    "stereo",
    [
        lambda alone: alone @ np.ones((3, 2)),
        lambda alone: alone @ [[0.7, 0.3], [0.3, 0.7], [0.5, 0.5]],
        lambda alone: alone @ [[1, 0], [0, 1], [0.7, 0.7]],
        lambda alone: alone @ [[1, 0], [1, 0], [1, 0]],
    ],
    ids=["twice the same", "panned", "left, right and middle", "one dead"],
)
def test_ordinary_stereo_is_mixed(stereo):
    sound = noisy(stereo(voices()))
    assert (result := diarized(sound)).channels is None
    assert result == diarized(sound, channels="mixed")


def test_real_arrays_are_mixed(shared):
    paths = diarizer.audio.sound_files(shared / "data" / "array")[::3]
    assert {diarizer.diarize(path).channels for path in paths} == {None}


def test_real_calls(shared):
    for path in sorted((shared / "data" / "calls").glob("*.flac"))[::4]:
        result, [reference] = diarizer.diarize(path), read_rttm(path.with_suffix(".rttm")).values()
        assert sorted(result.channels.values()) == [1, 2]
        assert errors(reference, result, 0.25).percentages()[3] < 0.5


def test_a_flag_forces_either_way():
    assert diarized(noisy(voices()), channels="mixed").channels is None
    close = leaky(voices(), -5, 0.002)
    assert diarized(close).channels is None
    assert set(diarized(close, channels="separate").channels.values()) == {1, 2, 3}
    with pytest.warns(DiarizationWarning, match="taken as a whole"):
        assert len(diarized(voices().sum(axis=1), channels="separate").speakers) == 3
    with pytest.raises(ValueError, match="one channel"):
        diarizer.Settings(channels="separate", channel=1)


def test_known_speech_is_kept_exactly_and_shared_out():
    result = diarized(noisy(voices()), speech=[(0, 30)])
    assert result.statistics()[0].silence == pytest.approx(SECONDS - 30, abs=0.02)
    assert set(result.channels.values()) == {1, 2, 3}


class Pipe(io.RawIOBase):
    def __init__(self, content):
        self.read = io.BytesIO(content).read


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_a_file_object_is_read_as_often_as_it_takes(kind):
    soundfile.write(file := io.BytesIO(), noisy(voices()), RATE, format="FLAC")
    assert_right(diarizer.diarize(kind(file.getvalue())), [1, 2, 3])


def test_files_as_tracks_may_differ_in_rate_length_and_channels(tmp_path):
    sound, paths = leaky(voices(), -25, 0.003), [tmp_path / name for name in ("a.wav", "b.flac", "c.wav")]
    soundfile.write(paths[0], sound[:, 0].repeat(2), 2 * RATE)
    soundfile.write(paths[1], sound[:, [1, 1]], RATE)
    soundfile.write(paths[2], sound[: np.flatnonzero(voices()[:, 2])[-1], 2], RATE)
    assert_right(result := diarizer.diarize(paths), [1, 2, 3])
    assert (result.name, result.duration) == ("a+b+c", SECONDS)
    document = json.loads(command("diarize", "--tracks", tmp_path, "-f", "json").stdout)
    assert (document["recording"], document["channels"]) == (tmp_path.name, result.channels)
    assert [line.split()[2] for line in result.to_text().splitlines()[:2]] == ["1", "2"]
    assert_refused(command("diarize", "--tracks", paths[0]), "two or more")


def with_tracks(path, *tracks, languages=()):
    with av.open(path, "w") as container:
        streams = [container.add_stream("flac", rate=RATE, layout="mono") for _ in tracks]
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        for first in range(0, SECONDS * RATE, RATE):
            for stream, sound in zip(streams, tracks, strict=True):
                if first >= len(sound):
                    continue
                frame = av.AudioFrame.from_ndarray(
                    sound[None, first : first + RATE].astype("f"), "flt", "mono"
                )
                frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), first
                container.mux(stream.encode(frame))
        for stream in streams:
            container.mux(stream.encode(None))
    return path


def test_a_silent_first_track_hides_nothing(tmp_path):
    mix = voices().sum(axis=1)
    path = with_tracks(tmp_path / "video.mkv", 0 * mix, mix)
    for result in (diarizer.diarize(path), diarizer.diarize(path, channel=2)):
        assert errors(truth(), result, 0.25).percentages()[0] < 3
    command("diarize", path, "-o", saved := tmp_path / "saved.json")
    diarizer.Diarization.load(saved).extract("speaker_1", tmp_path / "one.wav", path)
    assert np.abs(sound_of(tmp_path / "one.wav")).max() > 0.1


def test_a_first_track_without_speech_hides_nothing(tmp_path, monkeypatch):
    mix, time = voices().sum(axis=1), np.arange(SECONDS * RATE) / RATE
    hum = 0.2 * np.sin(2 * np.pi * 220 * time) * (1.2 + np.sin(time))
    result = diarizer.diarize(with_tracks(tmp_path / "game.mkv", noisy(hum), mix))
    assert_right(result, [2, 2, 2])
    # Tracks that share much of their sound cannot be kept apart.
    monkeypatch.setattr("diarizer.channels.survey.sides_in", lambda levels, least: [])
    with pytest.warns(DiarizationWarning, match="taken as a whole"):
        result = diarizer.diarize(with_tracks(tmp_path / "game.mkv", noisy(hum / 10), mix))
    assert errors(truth(), result, 0.25).percentages()[1] < 3
    result.save(saved := tmp_path / "game.json")
    diarizer.Diarization.load(saved).extract("speaker_1", tmp_path / "one.wav", tmp_path / "game.mkv")
    assert soundfile.info(tmp_path / "one.wav").channels == 2


def test_a_saved_result_of_one_channel_leads_back_to_that_channel(tmp_path):
    soundfile.write(path := tmp_path / "call.wav", noisy(voices()[: 24 * RATE, :2]), RATE)
    (result := diarizer.diarize(path, channel=2)).save(saved := tmp_path / "call.json")
    result.extract("speaker_1", tmp_path / "fresh.wav")
    diarizer.Diarization.load(saved).extract("speaker_1", tmp_path / "loaded.wav", path)
    command("diarize", "extract", path, "--result", saved, "-o", tmp_path / "command.wav")
    assert soundfile.info(tmp_path / "fresh.wav").channels == 1
    soundfile.write(mono := tmp_path / "mono.wav", soundfile.read(path, dtype="int16")[0][:, 1], RATE)
    result.extract("speaker_1", tmp_path / "copy.wav", mono)
    ways = ("fresh", "loaded", "command", "copy")
    assert len({(tmp_path / f"{way}.wav").read_bytes() for way in ways}) == 1


def test_a_result_of_a_short_track_is_not_taken_for_another_recordings(tmp_path):
    path = with_tracks(tmp_path / "two.mkv", voices()[: 12 * RATE, 0], voices()[:, 1])
    (store := diarizer.Voices(tmp_path / "voices")).add("Ann", path, result=diarizer.diarize(path, channel=1))
    assert store.seconds()["Ann"] > 7


def test_a_recorder_that_keeps_a_mix_and_a_track_for_each_party(tmp_path):
    alone = noisy(voices())
    assert_right(diarizer.diarize(with_tracks(tmp_path / "obs.mkv", alone.sum(axis=1), *alone.T)), [2, 3, 4])


def test_no_track_is_lost_when_their_mix_is_taken(tmp_path):
    path = with_tracks(tmp_path / "three.mkv", *noisy(voices()).T)
    assert errors(truth(), diarizer.diarize(path, max_speakers=2), 0.25).percentages()[1] < 2
    diarizer.diarize(path, channels="mixed").save(saved := tmp_path / "saved.json")
    diarizer.Diarization.load(saved).extract("speaker_3", tmp_path / "third.wav", path)
    assert np.abs(sound_of(tmp_path / "third.wav")).max() > 0.05


def test_a_track_in_another_language_is_left_out(tmp_path):
    path = with_tracks(tmp_path / "film.mkv", *noisy(voices()).T[:2], languages=["eng", "deu"])
    assert diarizer.diarize(path).speakers == ["speaker_1"]
    assert diarizer.diarize(path, channels="separate").channels == {"speaker_1": 1, "speaker_2": 2}
    path = with_tracks(path, 0 * voices()[:, 0], voices()[:, 1], languages=["eng", "deu"])
    assert diarizer.diarize(path).speakers == ["speaker_1"]


def test_a_dubbed_track_without_a_language_is_left_out_too(tmp_path):
    mix = voices().sum(axis=1)
    dubbed = mix.copy()
    for turn in truth():
        span = slice(round(turn.start * RATE), round(turn.end * RATE))
        dubbed[span] = mix[span][::-1]
    with pytest.warns(DiarizationWarning, match="only the first is used"):
        result = diarizer.diarize(with_tracks(tmp_path / "film.mkv", noisy(mix), noisy(dubbed)))
    assert (result.channels, len(result.speakers)) == (None, 3)
