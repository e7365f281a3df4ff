"""Cues: their times, their repeats and their labels of speakers."""

import pytest
from test_diarizer.transcripts.samples import YOUTUBE, labels, srt, texts, vtt

from diarizer import Diarization, Turn, Utterance


def test_youtubes_captions_give_each_word_once_with_its_time(read):
    assert read(YOUTUBE) == [
        [(0.2, 0.6, "the"), (0.6, 1.1, " pump"), (1.1, 1.99, " failed")],
        [(2, 2.99, "yes")],
        [(3, 3.99, "yes")],
        [(9, 9.4, "yes"), (9.4, 10, " twice")],
    ]


@pytest.mark.parametrize("format", [vtt, srt])
@pytest.mark.parametrize(
    ("cues", "said"),
    [
        ("a b|a b/c d", "a b|c d"),
        ("a|a/b|a/b/c|b/c/d|c/d", "a|b|c|d"),
        ("a b c|a b c d e f|d e f g h i", "a b c|d e f|g h i"),
        ("a b c|a b c d|a b c d e", "a b c|d|e"),
        ("你好|你好/再见|再见/谢谢", "你好|再见|谢谢"),
        ("Now?|Now?/Yes.|Yes./Yes.|Yes./Yes.|Yes./Good.", "Now?|Yes.|Yes.|Yes.|Good."),
        ("Now?|Now?/Well.|Yes.|Yes.|Yes./Good.", "Now?|Well.|Yes.|Yes.|Good."),
        ("Yes.|Yes.", "Yes.|Yes."),
        ("Yes.|Yes. I agree.", "Yes.|Yes. I agree."),
        ("Now?|Yes.|Yes./I agree.|Good.", "Now?|Yes.|Yes. I agree.|Good."),
    ],
)
def test_rolling_captions_lose_their_repeats_and_others_keep_theirs(read, format, cues, said):
    assert texts(read(format(*cues.replace("/", "\n").split("|")))) == said.split("|")


@pytest.mark.parametrize(
    ("cues", "said"),
    [
        ("a b|a b\nc d|c d\ne f", "a b|c d|e f"),
        ("a b c|a b c d|a b c d e", "a b c|a b c d|a b c d e"),
        ("<u>Go</u> now|Go <u>now</u>", "Go now|Go now"),
    ],
)
def test_after_a_pause_only_whole_rows_are_taken_for_repeats(read, cues, said):
    cues = enumerate(cues.split("|"))
    content = "WEBVTT\n\n" + "".join(f"00:{n}0.000 --> 00:{n}2.000\n{cue}\n\n" for n, cue in cues)
    assert texts(read(content)) == said.split("|")


def test_audacitys_labels_may_be_lone_words(read):
    assert texts(read("0\t3\tYes\n4\t7\tNo\n8\t11\tYes\n")) == ["Yes", "No", "Yes"]
    assert read("0\t3\tspeaker_1\n4\t7\tAnn\n") == []


@pytest.mark.parametrize(("on", "off"), [("<u>", "</u>"), ('<font color="#00ff00">', "</font>")])
def test_a_moving_highlight_gives_each_word_once_with_its_time(read, on, off):
    def cues(text):
        return srt(*text.replace("[", on).replace("]", off).split("|"))

    assert read(cues("[No], no\nway.|No, [no]\nway.|No, no\nway.|No, no\n[way.]|[Yes.]|[Yes.]")) == [
        [(0, 2, "No,"), (2, 4, " no"), (6, 8, " way.")],
        [(8, 10, "Yes.")],
        [(10, 12, "Yes.")],
    ]
    assert texts(read(cues("[No] way.|No way.|[No] way."))) == ["No way."] * 3


def test_word_times_split_no_word_and_must_lie_in_their_cue(read):
    assert read(vtt("Good <00:00.500>mor<00:01.000>ning <00:59.000>all")) == [
        [(0, 0.5, "Good"), (0.5, 2, " morning all")]
    ]


@pytest.mark.parametrize(
    ("times", "span"),
    [
        ("0:0:1.50 --> 0:0:3.70", (1.05, 3.07)),
        ("0:0:1.5 --> 0:0:3.700", (1.005, 3.7)),
        ("0:10:10.50 --> 0:10:13.700", (610.05, 613.7)),
        ("00:00:01.5 --> 00:00:03.70", (1.5, 3.7)),
        ("0:00:01.50 --> 0:00:03.70", (1.5, 3.7)),
        ("0:0:1.05 --> 0:0:3.70", (1.05, 3.7)),
        ("0:0:1.5 --> 0:0:3.7", (1.5, 3.7)),
    ],
)
def test_teams_pads_no_milliseconds(read, times, span):
    assert read(f"WEBVTT\n\n{times}\n<v Ann Lee>Hello.</v>\n") == [[(*span, "Hello.")]]


@pytest.mark.parametrize("format", ["vtt", "srt", "json", "audacity"])
def test_our_own_exports_come_back_with_their_labels(read, format):
    said = [
        (0, 4, "Ann & Co", "Good morning"),
        (4, 8, "speaker_2", "Note: yes."),
        (8, 9, "speaker_2", "Note: yes."),
    ]
    turns = tuple(Turn(*each[:3]) for each in said)
    lines = read(Diarization(turns, "talk", 9, tuple(Utterance(*each) for each in said)).to_text(format))
    assert lines == [[(start, end, text)] for start, end, _, text in said]
    assert labels(lines) == ["Ann & Co", "speaker_2", "speaker_2"]


@pytest.mark.parametrize("format", ["vtt", "srt", "json"])
@pytest.mark.parametrize("speakers", [["speaker_1"], ["Ann", "speaker_2"], ["Ann", "Bo Lee", "Ann"]])
def test_our_exports_without_a_transcript_have_no_words(read, format, speakers):
    turns = tuple(Turn(5 * n, 5 * n + 5, speaker) for n, speaker in enumerate(speakers))
    assert read(Diarization(turns, "talk", 20).to_text(format)) == []


@pytest.mark.parametrize(
    ("cues", "said", "named"),
    [
        (["Dr. Ann Lee (she/her): Hello.", "Bo: Hi."], ["Hello.", "Hi."], ["Dr. Ann Lee (she/her)", "Bo"]),
        (["[SPEAKER_00]: Hello."], ["Hello."], ["SPEAKER_00"]),
        (["<v Ann>Ann: Hello.", "Hi."], ["Hello.", "Hi."], ["Ann", None]),
        (["Ann: Hello.", "Hi."], ["Ann: Hello.", "Hi."], [None, None]),
        (["He said: hello."], ["He said: hello."], [None]),
        (["At 10:30 then."], ["At 10:30 then."], [None]),
        (["<v Ann>Ann</v>", "<v Bo>Hello.</v>"], ["Ann", "Hello."], [None, None]),
        (["Yes", "No", "Yes"], ["Yes", "No", "Yes"], [None] * 3),
    ],
)
def test_what_counts_as_a_label(read, cues, said, named):
    lines = read(vtt(*cues))
    assert (texts(lines), labels(lines)) == (said, named)
