"""Locating, separating and diarizing with several microphones."""

import json
import re
import tracemalloc
import warnings
from functools import cache

import numpy as np
import pyroomacoustics as pra
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from pyannote.metrics.diarization import DiarizationErrorRate
from rooms import CIRCLE, RATE, angle_between, delay_and_sum, heard, signal_to_interference, with_noise
from scoring import fair_der, read_reference
from support import EXAMPLE, assert_refused, command, sound_of

from diarizer import Diarization, DiarizationWarning, Turn, diarize
from diarizer.arrays import Source, locate, music, separate, track
from diarizer.arrays.delays import DelayMeter
from diarizer.arrays.geometry import as_geometry
from diarizer.arrays.stft import Stft
from diarizer.arrays.wiring import Wiring
from diarizer.audio import read_channels
from diarizer.transcripts.attribution import attribute
from diarizer.transcripts.lines import Piece

REFERENCE = read_reference(EXAMPLE)
NAMES = REFERENCE.labels()


@cache
def voice(index):
    """All that one speaker of the example says."""
    sound = sound_of(EXAMPLE)
    spans = REFERENCE.label_timeline(NAMES[index])
    return np.concatenate([sound[round(span.start * RATE) : round(span.end * RATE)] for span in spans])


@cache
def two_talkers():
    dry = [voice(index)[: 10 * RATE] / voice(index).std() / 30 for index in (0, 1)]
    return dry, with_noise(heard(dry[0], CIRCLE, 350) + heard(dry[1], CIRCLE, 50))


def meeting(seat_at, reference=REFERENCE):
    """The example around a table. `seat_at` gives an azimuth for a speaker's index and a time."""
    sound, seats = sound_of(EXAMPLE), {}
    for (span, _, name), (said, _) in zip(
        reference.itertracks(yield_label=True), REFERENCE.itertracks(), strict=True
    ):
        words = sound[round(said.start * RATE) : round(said.end * RATE)]
        lane = seats.setdefault(seat_at(NAMES.index(name), span.start), np.zeros_like(sound))
        lane[round(span.start * RATE) :][: len(words)] += words
    return with_noise(sum(heard(lane, CIRCLE, azimuth) for azimuth, lane in seats.items()))


@pytest.fixture
def files(tmp_path):
    soundfile.write(tmp_path / "two.wav", two_talkers()[1], RATE)
    (tmp_path / "array.json").write_text(json.dumps({"microphones_m": CIRCLE.tolist()}))
    return tmp_path / "two.wav", "--array", tmp_path / "array.json"


@pytest.mark.parametrize(("hop", "size", "channels"), [(250, 512, 2), (512, 1024, 8)])
@pytest.mark.parametrize("backend", ["numpy", "openmp"])
@given(length=st.integers(1, 5000), cuts=st.lists(st.integers(0, 5000), max_size=5), frames=st.integers(1, 9))
def test_spectra_give_the_sound_back_however_it_is_cut(backend, hop, size, channels, length, cuts, frames):
    sound, stft = np.random.default_rng(0).standard_normal((length, channels), "f"), Stft(hop, size, backend)
    again = np.hstack(list(stft.synthesise(stft.analyse(np.split(sound, sorted(cuts)), frames)))).T
    np.testing.assert_allclose(again, sound, atol=1e-5, strict=True)


class TestLocate:
    @pytest.mark.parametrize(
        ("microphones", "azimuth", "elevation"),
        [
            (CIRCLE, 359, 20),
            (CIRCLE[::2] / 3, 130, 40),
            (CIRCLE[:, :2], 200, 40),
            (np.random.default_rng(0).uniform(-0.1, 0.1, (60, 3)), 77, -25),
            (np.outer(np.arange(4) - 1.5, [0.05, 0, 0]), 60, None),
            (np.outer([-1, 1], [0, 0.06, 0]), 330, None),
            (CIRCLE[:, [0, 2, 1]], 110, 15),
        ],
        ids=["circle", "small", "two columns", "60 in space", "line", "pair", "on a wall"],
    )
    def test_one_talker(self, microphones, azimuth, elevation):
        in_space = np.pad(microphones, ((0, 0), (0, 3 - microphones.shape[1])))
        sound = heard(voice(0)[: 3 * RATE], in_space, azimuth, elevation or 0, reverberation=0.15)
        (source,) = locate(with_noise(sound), microphones, sample_rate=RATE)
        assert angle_between(source.azimuth, azimuth) < 4
        assert source.elevation is None if elevation is None else abs(source.elevation - elevation) < 10

    def test_agrees_with_pyroomacoustics(self):
        sound = with_noise(heard(voice(1)[: 3 * RATE], CIRCLE, 222, 0))
        oracle = pra.doa.algorithms["NormMUSIC"](CIRCLE.T, RATE, 512, azimuth=np.radians(np.arange(360)))
        oracle.locate_sources(pra.transform.stft.analysis(sound, 512, 256).transpose(2, 1, 0))
        assert (
            angle_between(
                locate(sound, CIRCLE, sample_rate=RATE)[0].azimuth, np.degrees(oracle.azimuth_recon)
            )
            < 3
        )

    def test_real_recordings(self, shared):
        paths = sorted((shared / "data/array").glob("*.flac"))
        assert len(paths) == 9
        for path in paths:
            found = sorted(source.azimuth for source in locate(path, path.with_name("geometry.json")))
            np.testing.assert_allclose(found, list(map(int, re.findall(r"a(\d+)e", path.name))), atol=10)

    @pytest.mark.parametrize(
        "gains", [1e-5, 100, [1, 3, 0.3, 1, 0, 1, 2, 1]], ids=["faint", "loud", "uneven"]
    )
    def test_level_does_not_matter(self, gains):
        found = locate(two_talkers()[1] * np.float32(gains), CIRCLE, sample_rate=RATE)
        np.testing.assert_allclose(sorted(source.azimuth for source in found), [50, 350], atol=4)

    @pytest.mark.parametrize("samples", [100, 5 * RATE])
    @pytest.mark.parametrize("level", [0, 0.1])
    def test_silence_and_noise_have_no_source(self, level, samples):
        noise = level * np.random.default_rng(0).standard_normal((samples, 8))
        assert locate(noise, CIRCLE, sample_rate=RATE) == []

    @pytest.mark.parametrize("fault", ["dead", "inverted", "hissing", "mostly silence", "wide", "pair"])
    def test_one_talker_is_one_source_in_hard_cases(self, fault):
        microphones = {"wide": 8 * CIRCLE, "pair": CIRCLE[::4]}.get(fault, CIRCLE)
        sound = heard(voice(0)[: 4 * RATE], microphones, 60, 5, distance=2, order=10)
        sound[:, 0] *= {"dead": 0, "inverted": -1}.get(fault, 1)
        sound[:, 0] += np.random.default_rng(0).normal(0, 10 * sound.std(), len(sound)) * (fault == "hissing")
        sound = with_noise(np.pad(sound, ((0, 200 * RATE * (fault == "mostly silence")), (0, 0))))
        (source,) = locate(sound, microphones, sample_rate=RATE)
        assert angle_between(source.azimuth, 60) < 5

    def test_the_track_follows_a_move(self):
        words = voice(2)[: 4 * RATE]
        sound = with_noise(np.vstack([heard(words, CIRCLE, 20), heard(words, CIRCLE, 140)]))
        points = list(track(sound, CIRCLE, sources=1, sample_rate=RATE))
        assert len(points) >= 14
        assert np.median([angle_between(s.azimuth, 20 if time < 4 else 140) for time, s in points]) < 3


def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setattr(music, "_MOST_WINDOWS", 40)
    peaks = []
    for repeats in (3, 3, 15):
        sound = np.tile(two_talkers()[1], (repeats, 1))
        tracemalloc.start()
        samples = sum(
            c.shape[1]
            for c in separate(sound, CIRCLE, locate(sound, CIRCLE, sample_rate=RATE), sample_rate=RATE)
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert samples == len(sound)
    assert peaks[2] < 1.1 * peaks[1]


def test_separation_gains_10_db_and_beats_delay_and_sum(files, tmp_path):
    done = command("diarize", "separate", *files, "-o", tmp_path / "out")
    lines = sorted((line.split("\t") for line in done.stdout.splitlines()), key=lambda line: -float(line[0]))
    (dry, mixture), written = two_talkers(), sorted((tmp_path / "out").iterdir())
    assert [path.name for path in written] == ["two_source_1.wav", "two_source_2.wav"], done.stderr
    for (azimuth, elevation, _, path), talkers in zip(lines, (dry, dry[::-1]), strict=True):
        summed = delay_and_sum(mixture, CIRCLE, float(azimuth), float(elevation))
        ours, plain, before = (
            signal_to_interference(x, *talkers) for x in (soundfile.read(path)[0], summed, mixture[:, 0])
        )
        assert ours > max(before + 10, plain + 5)


def separation_gains(mixture):
    dry, sources = two_talkers()[0], [Source(350, 15, 0.5), Source(50, 15, 0.5)]
    outputs = np.hstack(list(separate(mixture, CIRCLE, sources, sample_rate=RATE)))
    return [
        signal_to_interference(output, *talkers) - signal_to_interference(two_talkers()[1][:, 0], *talkers)
        for output, talkers in zip(outputs, (dry, dry[::-1]), strict=True)
    ]


@pytest.mark.parametrize(
    ("gains", "hiss", "notes"),
    [
        ({0: -1}, 0, ["channel 1 is inverted"]),
        ({2: 0}, 0, ["channel 3 is dead"]),
        ({2: 0}, 3, ["channel 3 is dead"]),
        ({1: -1, 2: -1, 5: 0}, 0.01, ["channel 2 is inverted", "channel 3 is inverted", "channel 6 is dead"]),
    ],
)
def test_dead_and_inverted_channels_are_named_and_cost_little(gains, hiss, notes):
    with warnings.catch_warnings(action="error"):
        sound_gains = separation_gains(mixture := two_talkers()[1].copy())
    for channel, gain in gains.items():
        mixture[:, channel] *= gain
        mixture[:, channel] += np.random.default_rng(0).normal(0, hiss * mixture.std(), len(mixture)) * (
            gain == 0
        )
    with pytest.warns(DiarizationWarning) as caught:
        faulty_gains = separation_gains(mixture)
    assert [
        str(each.message).replace(" of the input", "").partition(",")[0].removesuffix(" or too faint")
        for each in caught
    ] == notes
    assert np.mean(faulty_gains) > np.mean(sound_gains) - 1.5


def test_no_channel_of_a_real_array_is_taken_for_faulty(shared):
    for path in sorted(shared.glob("data/array/*.flac"))[::3]:
        with warnings.catch_warnings(action="error"):
            assert locate(path, path.with_name("geometry.json"))


@pytest.mark.parametrize("hissing", [[2], [1, 2]])
def test_a_real_array_with_dead_channels_locates_as_its_other_microphones_do(shared, hissing):
    path = shared / "data/array/a180e20_a225e35_a270e50_150cm.flac"
    (sound, rate), positions = soundfile.read(path), as_geometry(path.with_name("geometry.json")).positions
    sound[:, hissing] = np.random.default_rng(0).normal(0, sound.std() / 10, (len(sound), len(hissing)))
    with pytest.warns(DiarizationWarning, match="is dead") as caught:
        found = locate(sound, positions, sample_rate=rate)
    assert len(caught) == len(hissing)
    if len(hissing) == 1:
        np.testing.assert_allclose(sorted(source.azimuth for source in found), [180, 225, 270], atol=4)


@pytest.mark.parametrize("microphones", [3 * CIRCLE, 5 * CIRCLE, 5 * CIRCLE[::3], 1.3 * CIRCLE[::4]])
def test_standing_waves_in_a_wide_array_are_no_fault(microphones):
    for azimuth in (0, 70, 200):
        with warnings.catch_warnings(action="error"):
            locate(
                with_noise(heard(voice(0)[: 8 * RATE], microphones, azimuth, order=8)),
                microphones,
                sample_rate=RATE,
            )


def test_a_channel_that_comes_back_is_used_again():
    wiring = Wiring(as_geometry(10 * CIRCLE), np.fft.rfftfreq(512, 1 / RATE), "wide.wav")
    spectra = np.random.default_rng(0).standard_normal((257, 100, 8)).astype(np.complex64)
    with pytest.warns(DiarizationWarning, match="channel 1 of wide.wav is dead"):
        wiring.mended(spectra * (np.arange(8) > 0))
    np.testing.assert_array_equal(wiring.mended(spectra), spectra)


def test_separating_silence_gives_silence():
    (sound, *_) = separate(np.zeros((RATE, 8)), CIRCLE, [Source(0, 0, 1), Source(90, 0, 1)], sample_rate=RATE)
    assert sound.shape == (2, RATE)
    assert not sound.any()


def test_a_dead_channel_of_a_pipe_is_named_once(files, tmp_path):
    soundfile.write(path := tmp_path / "dead.wav", two_talkers()[1] * (np.arange(8) != 1), RATE)
    with path.open("rb") as pipe:
        done = command("diarize", "separate", "-", *files[1:], "-o", tmp_path / "out", stdin=pipe)
    assert done.stderr == "diarize: channel 2 of standard input is dead or too faint, and is left out\n"
    np.testing.assert_allclose(
        sorted(float(line.split()[0]) for line in done.stdout.splitlines()), [50, 350], atol=3
    )


def test_the_locate_command(files, tmp_path):
    with files[0].open("rb") as pipe:
        done = command("diarize", "locate", "-", *files[1:], "--plot", tmp_path / "track.PNG", stdin=pipe)
    np.testing.assert_allclose(
        sorted(float(line.split()[0]) for line in done.stdout.splitlines()), [50, 350], atol=3
    )
    assert (tmp_path / "track.PNG").read_bytes().startswith(b"\x89PNG")
    table = np.loadtxt(command("diarize", "locate", *files, "--track", "--sources", 1).stdout.splitlines())
    assert (np.diff(table[:, 3]) >= 0.5).all()
    assert np.median(angle_between(table[:, :1], [50, 350]).min(axis=1)) < 3


class TestGeometry:
    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (json.dumps({"microphones_m": (CIRCLE * 100).tolist()}), "must be metres; centimetres"),
            (json.dumps({"microphones_m": (CIRCLE / 1000).tolist()}), "must be metres"),
            ('{"microphones_m": [[0, 0, 0], [0, 0, 0.1]]}', "upright line"),
            ('{"microphones_m": [[0, 0, 0]]}', "2 to 64 microphones"),
            ('{"microphones_m": [[0, 0, 0], [0.1, 0]]}', "position as"),
            ('{"microphones_m": [[0, 0, 0], [0.1, 0, null]]}', "position as"),
            ('{"microphones_m": {"a": 1}}', "position as"),
            ('{"microphones_cm": [[0, 0], [1, 0]]}', "must hold"),
            ("0 0 0", "not JSON"),
        ],
    )
    def test_refusals(self, tmp_path, content, cause):
        (tmp_path / "g.json").write_text(content)
        with pytest.raises(ValueError, match=cause):
            as_geometry(tmp_path / "g.json")

    def test_as_people_save_it(self, tmp_path):
        text = json.dumps({"name": "table", "Microphones_M": np.add(CIRCLE, [3, 2, 1]).tolist()}, indent=1)
        (tmp_path / "g.json").write_text(text, "utf-8-sig", newline="\r\n")
        np.testing.assert_allclose(as_geometry(tmp_path / "g.json").positions, CIRCLE, atol=1e-12)

    @pytest.mark.parametrize("words", [[], ["separate", "-o", "OUT"]])
    def test_a_wrong_count_is_refused(self, files, tmp_path, words):
        words = [tmp_path / "out" if word == "OUT" else word for word in words]
        assert_refused(
            command("diarize", *words, EXAMPLE, *files[1:]), f"8 microphones, but {EXAMPLE} has 1 channel"
        )
        assert not (tmp_path / "out").exists()


class TestDiarize:
    @pytest.mark.parametrize(
        "seat_at",
        [
            lambda speaker, time: 100 * speaker + 300 * (speaker == 0 and time > 30),
            lambda speaker, time: 120 * ((speaker + (time > 30)) % 3),
            lambda speaker, time: 120 * (speaker == 2),
        ],
        ids=["one moves", "all swap", "two share a seat"],
    )
    @pytest.mark.slow
    def test_seats_do_not_overrule_voices(self, seat_at):
        result = diarize(meeting(seat_at), array=CIRCLE, sample_rate=RATE)
        assert len(result.speakers) == 3
        assert fair_der(REFERENCE, result) < 0.03

    @pytest.mark.slow
    def test_overlap_gets_two_speakers(self):
        hasty = REFERENCE.empty()
        for index, (span, _, name) in enumerate(REFERENCE.itertracks(yield_label=True)):
            early = 2.5 * (index in (1, 4, 10, 13))
            hasty[type(span)(span.start - early, span.end - early)] = name
        sound = meeting(lambda speaker, time: 110 * speaker, hasty)
        alone, with_delays, with_geometry = (
            fair_der(hasty, diarize(sound, sample_rate=RATE, **options), DiarizationErrorRate())
            for options in ({"channel": 1}, {}, {"array": CIRCLE})
        )
        assert max(with_delays, with_geometry) < 0.75 * alone

    def test_delays_keep_their_times_after_a_stretch_without_any(self):
        sound = two_talkers()[1][:, [0, 4]]
        meters = [DelayMeter("auto") for _ in range(2)]
        list(meters[0].measure(read_channels(np.vstack([np.zeros((12 * RATE, 2), "f"), sound]), RATE)))
        list(meters[1].measure(read_channels(sound, RATE)))
        late, prompt = (meter.directions().responses.astype(float) for meter in meters)
        assert not late[:48].any()
        np.testing.assert_allclose(late[49:], prompt[1:], atol=0.05 * prompt.max())

    @pytest.mark.slow
    def test_a_fan_is_no_speaker(self):
        sound = meeting(lambda speaker, time: 110 * speaker)
        fan = heard(np.random.default_rng(0).standard_normal(len(sound), "f"), CIRCLE, 300, order=5)
        result = diarize(sound + 0.15 * sound.std() / fan.std() * fan, array=CIRCLE, sample_rate=RATE)
        assert fair_der(REFERENCE, result) < 0.03

    def test_somebody_who_walks_about_stays_one_speaker(self):
        parts = (heard(words, CIRCLE, 70 * n, order=8) for n, words in enumerate(np.array_split(voice(0), 3)))
        assert diarize(with_noise(np.vstack(list(parts))), array=CIRCLE, sample_rate=RATE).speakers == [
            "speaker_1"
        ]

    def test_joining_two_speakers_joins_their_overlap(self):
        result = Diarization((Turn(0, 5, "a"), Turn(2, 3, "b"), Turn(4, 6, "b"), Turn(6, 7, "a")), "talk", 7)
        assert result.rename({"b": "a"}).turns == (Turn(0, 6, "a"), Turn(6, 7, "a"))

    @pytest.mark.parametrize("kind", ["copied", "panned", "delayed", "dead", "hissing", "split"])
    @pytest.mark.slow
    def test_plain_stereo_is_diarized_as_its_mix(self, kind):
        left = sound_of(EXAMPLE)
        first = np.zeros(len(left), "f")
        for span in REFERENCE.label_timeline(NAMES[0]):
            first[round(span.start * RATE) : round(span.end * RATE)] = 1
        stereo = np.column_stack(
            {
                "copied": [left, left],
                "panned": [left * (0.3 + 0.5 * first), left * (0.8 - 0.5 * first)],
                "delayed": [left, np.roll(left, 1)],
                "dead": [left, 0 * left],
                "hissing": [left, with_noise(left, 40) - left],
                "split": [left * first, left * (1 - first)],
            }[kind]
        )
        # A party on each channel is otherwise kept apart.
        found = diarize(stereo, sample_rate=RATE, channels="mixed" if kind == "split" else None)
        assert found.turns == diarize(stereo.mean(axis=1), sample_rate=RATE).turns

    def test_a_word_finds_a_long_turn_that_holds_shorter_ones(self):
        turns = [Turn(0, 20, "a"), Turn(2, 3, "b"), Turn(5, 6, "b"), Turn(30, 31, "b")]
        lines = [[Piece(start, start + 0.4, "word")] for start in (6.1, 12, 21, 29)]
        assert [said.speaker for said in attribute(lines, turns)] == ["a", "a", "a", "b"]
