"""Scores, thresholds, what can be enrolled, and embeddings.

The shipped weights were fitted on the shared calls, so the tests on those guard against faults and measure nothing.
"""

import json
import shutil
from dataclasses import replace
from math import log
from pathlib import Path

import numpy as np
import pytest
import soundfile
from people import RATE, lines_of, people_of, talk
from support import EXAMPLE, assert_refused, command

import diarizer
from diarizer import Diarization, DiarizationWarning, Turn, Voices
from diarizer.features import Spectrogram
from diarizer.features.views import excerpt, speaker_frames
from diarizer.prior import Prior
from diarizer.recognition.speakers import THRESHOLD, Recognizer, enrolment_of
from diarizer.recognition.statistics import statistics_of
from diarizer.segmentation.speech import find_speech
from diarizer.training.channels import telephone

pytestmark = pytest.mark.filterwarnings("error::diarizer.DiarizationWarning")
STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(scope="module")
def result():
    return diarizer.diarize(EXAMPLE)


@pytest.fixture
def voices(tmp_path):
    store = Voices(tmp_path / "voices")
    store.add("John", lines_of("john")[:2], RATE)
    return store


def name_of(voices, speaker):
    return voices.identify(lines_of(speaker)[-1], sample_rate=RATE).name


def as_format_1(folder):
    for path in folder.iterdir():
        arrays = {name: np.load(path)[name] for name in ("format", "name", "prior", "counts", "sums")}
        with path.open("wb") as file:
            np.savez(file, version=1, **arrays)


def test_a_voice_of_one_view_scores_ln_2_less_than_its_weights_give():
    shipped = Prior.load()
    prior = replace(shipped, match_rule=replace(shipped.match_rule, weights=0 * shipped.match_rule.weights))
    speech = find_speech(spectrogram := Spectrogram([lines_of("john")[0]]), prior)
    views = statistics_of(spectrogram, speech, prior.match_rule.backgrounds)
    scores = Recognizer({"all views": views, "one view": views[:1]}, prior).scores(spectrogram, speech)
    assert scores == pytest.approx([0, -log(2)])


@pytest.mark.parametrize("version", [1, 2])
def test_strangers_on_the_telephone_get_no_name(shared, tmp_path, version):
    calls = sorted((shared / "data" / "calls").glob("*.flac"))
    Voices(tmp_path).add("Agent", calls[0], channel=1)
    if version == 1:
        as_format_1(tmp_path)
    voices, agent = Voices(tmp_path), people_of(calls[0])[1]
    assert diarizer.diarize(calls[1], voices=voices, channels="mixed").speakers == ["speaker_1", "speaker_2"]
    for call in calls[1:]:
        for channel, person in people_of(call).items():
            assert (voices.identify(call, channel=channel).name == "Agent") == (person == agent)


def test_a_voice_is_known_over_another_channel_and_a_stranger_is_not(voices):
    rng = np.random.default_rng(0)
    calls = [telephone(rng, np.concatenate(lines_of(name)[2:])) for name in ("john", "ljspeech", "cori")]
    assert [voices.identify(call, sample_rate=RATE).name for call in calls] == ["John", None, None]


def test_the_default_threshold_rises_with_the_voices_and_a_claim_has_one_candidate(voices):
    alone = voices.identify(lines_of("john")[-1], sample_rate=RATE)
    assert voices.recognizer().threshold == THRESHOLD == pytest.approx(log(5))
    voices.add("Cori", lines_of("cori")[:2], RATE)
    assert voices.recognizer().threshold == pytest.approx(log(10))
    assert voices.identify(lines_of("john")[-1], sample_rate=RATE, claim="John") == pytest.approx(
        alone, abs=1e-3
    )
    assert voices.identify(lines_of("john")[-1], sample_rate=RATE, threshold=alone.score + 0.1).name is None


def test_a_result_has_the_score_of_each_name(voices, tmp_path):
    named = diarizer.diarize(EXAMPLE, voices=voices)
    assert (named.speakers, list(named.scores)) == (["speaker_1", "John", "speaker_3"], ["John"])
    named.save(tmp_path / "named.json")
    assert Diarization.load(tmp_path / "named.json") == named
    assert named.rename({"speaker_1": "Linda"}).scores == named.scores
    assert named.rename({"John": "Jack"}).scores == named.reassign((0, 999), "Linda").scores == {}
    assert Diarization.load(STORED / "result-1-with-scores.json").scores == {"Ann": 12.5}

    assert (
        f"John scores {named.scores['John']:.1f}"
        in command("diarize", EXAMPLE, "--voices", voices.folder).stderr
    )
    strict = command("diarize", EXAMPLE, "--voices", voices.folder, "--threshold", 999, "-f", "json")
    assert json.loads(strict.stdout)["scores"] == {}
    assert_refused(command("diarize", EXAMPLE, "--threshold", 3), "no voices")
    with pytest.raises(ValueError, match="must be a number"):
        diarizer.diarize(EXAMPLE, voices=voices, threshold=float("nan"))


def test_two_speakers_share_a_name_only_if_they_are_one_voice(voices):
    assert diarizer.diarize(EXAMPLE, voices=voices, threshold=-999).speakers == [
        "speaker_1",
        "John",
        "speaker_3",
    ]
    split = Spectrogram([talk(("john", 3), ("john", 4))])
    scored = voices.recognizer().scored_speakers(split, (Turn(0, 10.7, "a"), Turn(10.7, 21, "b")))
    assert [len(voices.recognizer().matches(scored, fewest=fewest)) for fewest in (1, 2)] == [2, 1]
    long = talk(*(("john", line) for line in (0, 1, 3, 4)))
    assert len(diarizer.diarize(long, sample_rate=RATE, speakers=2, voices=voices).speakers) == 2


def test_a_stranger_in_the_same_room_is_not_merged_with_a_known_voice(shared, tmp_path):
    meeting = shared / "data" / "real" / "ami_ES2004a_948s.flac"
    Voices(tmp_path).add(
        "Ann", meeting, result=Diarization.load(meeting.with_suffix(".rttm")), speaker="FEE016"
    )
    plain, named = diarizer.diarize(meeting), diarizer.diarize(meeting, voices=tmp_path)
    assert "Ann" in named.speakers
    assert list(named.speaking_time().values()) == list(plain.speaking_time().values())


def test_a_speaker_is_enrolled_only_from_their_own_channel(tmp_path):
    stereo = np.column_stack([lines_of("john")[0], 0 * lines_of("john")[0]])
    result = Diarization((Turn(0, 8, "a"),), "talk", len(stereo) / RATE)
    for channels, cause in (({"a": 1}, "is on channel 1"), (None, "no speech")):
        with pytest.raises(ValueError, match=cause):
            Voices(tmp_path).add("John", stereo, RATE, result=replace(result, channels=channels), channel=2)


@pytest.mark.parametrize("seconds", [6, 60])
def test_nobody_is_enrolled_from_the_result_of_another_recording(tmp_path, seconds):
    result = Diarization((Turn(0, 5, "a"),), "talk", seconds)
    with pytest.raises(ValueError, match="enrol from the recording that the result was made from"):
        Voices(tmp_path).add("John", np.resize(lines_of("john")[0], 20 * RATE), RATE, result=result)
    assert Voices(tmp_path).seconds() == {}


def test_a_result_with_another_name_is_noted(result, tmp_path):
    with pytest.warns(DiarizationWarning, match="see that they belong together"):
        Voices(tmp_path).add("John", EXAMPLE, result=replace(result, name="conversa"), speaker="speaker_2")
    for name in ("talks/Conversation-2", "stdin"):
        Voices(tmp_path).add("John", EXAMPLE, result=replace(result, name=name), speaker="speaker_2")


def test_mistakes_in_the_arguments_of_add_are_named(tmp_path):
    with pytest.raises(TypeError, match=r"Diarization\.load"):
        Voices(tmp_path).add("John", EXAMPLE, result="talk.json")
    with pytest.warns(DiarizationWarning, match="nothing is added"):
        Voices(tmp_path).add("John", [])


@pytest.mark.parametrize("way", ["one channel", "tracks"])
def test_a_saved_result_enrols_nobody_from_another_channel(tmp_path, way):
    sides = [np.resize(np.concatenate(lines_of(name)), 20 * RATE) for name in ("cori", "john")]
    result = Diarization((Turn(0, 20, "a"),), "talk", 20, only_channel=2)
    if way == "tracks":
        given = ["--tracks", tmp_path / "host.wav", tmp_path / "guest.wav"]
        for path, side in zip(given[1:], sides, strict=True):
            soundfile.write(path, side, RATE)
        result = replace(result, name="host+guest", channels={"a": 2}, only_channel=None)
    else:
        soundfile.write((given := [tmp_path / "talk.wav"])[0], np.column_stack(sides), RATE)
    result.save(saved := tmp_path / "talk.json")
    command("diarize", "enroll", "John", *given, "--result", saved, "--voices", tmp_path / "voices")
    assert [Voices(tmp_path / "voices").identify(side, sample_rate=RATE).name for side in sides] == [
        None,
        "John",
    ]


def test_a_name_stays_on_one_channel(voices):
    first, second = lines_of("john")[3:5]
    stereo = np.column_stack([np.pad(first, (0, len(second))), np.pad(second, (len(first), 0))])
    found = diarizer.diarize(stereo, sample_rate=RATE, voices=voices)
    assert (len(found.speakers), found.speakers.count("John")) == (2, 1)


def test_a_stream_gives_a_name_to_one_speaker(voices):
    stream = diarizer.Stream(voices=voices, threshold=-999)
    stream.feed(talk(("ljspeech", 0), ("john", 2), ("ljspeech", 1), ("john", 3)))
    assert (stream.finish().speakers, list(stream.finish().scores)) == (["speaker_1", "John"], ["John"])


def test_one_recording_needs_no_list(tmp_path):
    soundfile.write(path := tmp_path / "john.wav", lines_of("john")[0], RATE, "FLOAT")
    stereo = np.column_stack([lines_of("john")[0]] * 2)
    with path.open("rb") as file:
        for number, given in enumerate([str(path), path, file, lines_of("john")[0], stereo, [path]]):
            Voices(tmp_path / "voices").add(
                str(number), given, RATE if isinstance(given, np.ndarray) else None
            )
    assert len(set(Voices(tmp_path / "voices").seconds().values())) == 1


@pytest.mark.parametrize("way", ["result", "saved result", "spans", "channel"])
def test_enrolling_part_of_a_recording(result, tmp_path, way):
    voices = Voices(tmp_path / "voices")
    if way == "result":
        voices.add("John", result=result, speaker="speaker_2")
    elif way == "saved result":
        result.save(saved := tmp_path / "result.rttm")
        options = ["--result", saved, "--speaker", "speaker_2"]
    elif way == "spans":
        options = ["--time", "0:12-0:21,5", "--time", "35.5 - 43"]
    else:
        sides = [np.resize(np.concatenate(lines_of(name)), 20 * RATE) for name in ("cori", "john")]
        voices.add("John", np.array(sides), RATE, channel=2)
    if way in ("saved result", "spans"):
        done = command("diarize", "enroll", "John", EXAMPLE, "--voices", voices.folder, *options)
        assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert [name_of(voices, each) for each in ("john", "cori", "ljspeech")] == ["John", None, None]


def test_two_parts_of_one_recording_both_count(tmp_path):
    voices, seconds = Voices(tmp_path), []
    for span in [(12, 21), (35, 43), (35, 43)]:
        voices.add("John", EXAMPLE, spans=[span])
        seconds.append(voices.seconds()["John"])
    assert seconds[0] + 6 < seconds[1] == seconds[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--time", "soon"], "START-END"),
        (["--time", "20-10"], "cannot run from"),
        (["--speaker", "speaker_1"], "needs the --result"),
        (["--result", EXAMPLE.with_suffix(".rttm")], "say which speaker"),
        (["--result", EXAMPLE.with_suffix(".rttm"), "--speaker", "eve"], "has no speaker"),
        ([EXAMPLE.with_suffix(".rttm")], "has no sound"),
        (["--channel", 2], "no channel 2"),
    ],
)
def test_a_wrong_selection_enrols_nothing(tmp_path, options, cause):
    assert_refused(command("diarize", "enroll", "Eve", EXAMPLE, *options, "--voices", tmp_path), cause)
    assert not list(tmp_path.iterdir())


def test_an_enrolment_of_several_voices_gets_a_warning(voices):
    with pytest.warns(DiarizationWarning, match="more than one voice"):
        voices.add("Eve", talk(("cori", 0), ("ljspeech", 0), ("cori", 1)), RATE)
    with pytest.warns(DiarizationWarning, match="does not sound like the other recordings of John"):
        voices.add("John", lines_of("cori")[0], RATE)


def test_voices_of_both_formats_add_up_and_outlive_other_views(tmp_path):
    shutil.copy(STORED / "voice-2.voice", tmp_path)
    assert [name_of(Voices(tmp_path), each) for each in ("john", "cori")] == ["John", None]
    shutil.copy(STORED / "voice-1.voice", tmp_path)
    prior = Prior.load()
    wide, narrow, distant = prior.match_rule.views
    moved = narrow._replace(background=narrow.background.adapt(narrow.background.means + 1))
    for each in (
        prior,
        replace(prior, match_rule=None),
        replace(prior, match_rule=replace(prior.match_rule, views=(wide, moved, distant))),
    ):
        assert [name_of(Voices(tmp_path, each), who) for who in ("john", "cori")] == ["John", None]


@pytest.mark.parametrize("decibels", [35, 60])
def test_a_hiss_over_the_telephones_band_does_not_make_strangers_alike(tmp_path, decibels):
    def heard(name, number):
        rng = np.random.default_rng(number)
        sound = telephone(rng, lines_of(name)[number], (300, 3400))
        return sound + sound.std() * 10 ** (-decibels / 20) * rng.standard_normal(len(sound))

    voices = Voices(tmp_path)
    voices.add("LJ", [heard("ljspeech", number) for number in range(3)], RATE)
    found = [voices.identify(heard(name, 3), sample_rate=RATE).name for name in ("ljspeech", "john", "cori")]
    assert found == ["LJ", None, None]


def test_a_file_that_is_replaced_is_read_again(tmp_path):
    shutil.copy(STORED / "voice-1.voice", path := tmp_path / "john.voice")
    voices = Voices(tmp_path)
    before = voices.recognizer()
    assert voices.recognizer() is before
    shutil.copy(STORED / "voice-2.voice", path)
    clip = lines_of("john")[2]
    assert voices.recognizer() is not before
    assert voices.identify(clip, sample_rate=RATE) == Voices(tmp_path).identify(clip, sample_rate=RATE)


def test_a_recognizer_from_the_statistics_of_the_first_release():
    prior = Prior.load()
    heard = [Spectrogram([line]) for line in (*lines_of("john")[:2], lines_of("cori")[0])]
    first, *others = ((each, find_speech(each, prior)) for each in heard)
    recognizer = Recognizer({"John": enrolment_of(*first, prior)}, prior)
    assert [recognizer.match(*each, None, THRESHOLD).name for each in others] == ["John", None]
    assert recognizer.names_for(heard[1], (Turn(0, 8, "a"),)) == {"a": "John"}


def test_embeddings_compare_across_recordings(result, tmp_path):
    ours = result.embeddings()
    [theirs] = diarizer.diarize(lines_of("cori")[0], sample_rate=RATE).embeddings().values()
    assert [diarizer.compare(each, theirs) > THRESHOLD for each in ours.values()] == [False, False, True]
    assert diarizer.compare(ours["speaker_1"], theirs) == pytest.approx(
        diarizer.compare(theirs, ours["speaker_1"]), abs=1e-3
    )
    assert theirs.prior == Prior.load().match_rule.identity

    result.save(tmp_path / "result.json")
    loaded = Diarization.load(tmp_path / "result.json")
    np.testing.assert_array_equal(loaded.embeddings(EXAMPLE)["speaker_2"].vector, ours["speaker_2"].vector)
    with pytest.raises(ValueError, match="give the recording"):
        loaded.embeddings()
    with pytest.raises(ValueError, match="another prior"):
        diarizer.compare(theirs, result.embeddings(prior=STORED / "prior-4.npz")["speaker_1"])
    with pytest.raises(ValueError, match="--match-rule-only"):
        result.embeddings(prior=STORED / "prior-3.npz")


@pytest.mark.parametrize("seed", range(5))
def test_an_excerpt_has_the_features_of_the_whole(seed):
    rng, spectrogram = np.random.default_rng(seed), Spectrogram([lines_of("john")[0]])
    speech = np.resize((rng.random(20) < 0.4).repeat(rng.integers(1, 120, 20)), len(spectrogram))
    speech[rng.integers(len(speech))] = True
    whole, part = (
        speaker_frames(*each, None) for each in ((spectrogram, speech), excerpt(spectrogram, speech, 99))
    )
    np.testing.assert_allclose(part, whole, atol=1e-4)
    assert 0 < excerpt(spectrogram, speech, 1)[1].sum() <= 200
