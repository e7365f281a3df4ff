import json

import pytest

from diarizer import Diarization, DiarizationWarning, Turn

RESULT = Diarization((Turn(1, 3, "A"), Turn(3, 5, "B"), Turn(9, 12, "A")), "talk", 20)
SRT = "1\n00:00:01,000 --> 00:00:03,400\n<i>Good</i>\nmorning\n\n2\n00:00:05,500 --> 00:00:06,000\n42\n\n3\n00:00:15,000 --> 00:00:16,000\nR&amp;D\n"
VTT = (
    "WEBVTT - a title\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.000 --> 00:03.400 align:start\n<v Ann>Good <00:02.000>morning\n\n"
    "NOTE not said\nnor this\n\n00:05.500 --> 00:06.000\n42\n\n00:15.000 --> 00:16.000\nR&amp;D\n"
)
SAVED = {
    "as it is": str,
    "crlf and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "more blank lines": lambda text: "\n" + text.replace("\n\n", "\n \n\n") + "\n\n",
    "tabs and points": lambda text: text.replace(" --> ", "\t-->\t").replace(",", "."),
}


def said(tmp_path, content, result=RESULT):
    (path := tmp_path / "transcript").write_bytes(
        (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    return [(utterance.speaker, utterance.text) for utterance in result.with_transcript(path).transcript]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("text", [SRT, VTT, "A title\n\n" + SRT.replace("\n\n", "\n")])
def test_every_cue_gets_the_likeliest_speaker(tmp_path, text, way):
    assert said(tmp_path, SAVED[way](text)) == [("A", "Good morning"), ("B", "42"), ("A", "R&D")]


def words(*entries):
    return [
        {"word": text} | ({"start": start, "end": start + 0.5} if start else {}) for text, start in entries
    ]


@pytest.mark.parametrize(
    "document",
    [
        {
            "segments": [
                {"start": 1, "end": 5, "text": "", "words": words((" In", 1), (" 1999", 2.5), (" yes.", 4))}
            ]
        },
        {
            "segments": [
                {
                    "start": 1,
                    "end": 5,
                    "text": "In 1999 yes.",
                    "words": words(("In", 2.5), ("1999", None), ("yes.", 3)),
                }
            ]
        },
        {
            "segments": [
                {
                    "start": 1,
                    "end": 5,
                    "text": "In 1999 yes.",
                    "words": words(("In", None), ("1999", 2), ("yes.", 6)),
                }
            ]
        },
        {
            "words": words(("In", 1), ("1999", 2), ("yes.", 4)),
            "segments": [{"start": 0, "end": 5, "text": "In 1999 yes."}],
        },
        {
            "transcription": [
                {"offsets": {"from": 0, "to": 3000}, "text": " In 1999"},
                {"offsets": {"from": 3000, "to": 4000}, "text": "yes."},
            ]
        },
        {"chunks": [{"timestamp": [0, 3], "text": " In 1999"}, {"timestamp": [4, None], "text": " yes."}]},
    ],
)
def test_whispers_layouts_with_words_in_gaps_and_without_times(tmp_path, document):
    assert said(tmp_path, document) == [("A", "In 1999"), ("B", "yes.")]


def test_a_language_without_spaces(tmp_path):
    assert said(tmp_path, [{"text": "你好", "words": words(("你", 1), ("好", 2))}]) == [("A", "你好")]


def test_no_word_is_lost_when_no_speech_was_found(tmp_path):
    assert [speaker for speaker, _ in said(tmp_path, SRT, Diarization((), "talk", 20))] == ["unknown"] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [("Just words.", "no times"), ({"text": "hi"}, "no segments"), ('{"segments": [', "Expecting"), ({"segments": [3]}, "not laid out"),
     (SRT.replace("00:00:05,500", "00:0x"), "line 7")],
)  # fmt: skip
def test_bad_transcripts_name_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        said(tmp_path, content)


def test_what_only_looks_like_a_label_stays_in_the_text(tmp_path):
    steps = (
        "1\n00:00:01,000 --> 00:00:02,000\nStep 1: open\n\n2\n00:00:02,000 --> 00:00:03,000\nStep 2: pour\n"
    )
    assert said(tmp_path, steps) == [("A", "Step 1: open"), ("A", "Step 2: pour")]


def test_a_bare_list_of_chinese_words_gets_no_spaces(tmp_path):
    assert said(tmp_path, {"words": words(("你", 1), ("好", 1.6))}) == [("A", "你好")]


def test_an_empty_transcript_can_still_be_looped_over(tmp_path):
    with pytest.warns(DiarizationWarning, match="is empty"):
        assert said(tmp_path, {"segments": []}) == []


def test_one_cue_with_a_colon_and_one_long_segment_are_taken_as_written(tmp_path):
    assert said(tmp_path, "1\n00:00:01,000 --> 00:00:03,000\nRemember: Friday\n") == [
        ("A", "Remember: Friday")
    ]
    (path := tmp_path / "music.json").write_text('{"segments": [{"start": 0, "end": 65, "text": "Music"}]}')
    assert Diarization(RESULT.turns, "talk", 70).with_transcript(path).transcript[0].end == 65


def test_our_own_label_decides_in_overlap(tmp_path):
    result = Diarization((Turn(0, 9, "Ann"), Turn(4, 5, "Bob")), "talk", 9)
    cue = "WEBVTT\n\n00:03.900 --> 00:05.000\n<v Bob>Bob: Thanks.\n"
    assert said(tmp_path, cue, result) == [("Bob", "Thanks.")]


@pytest.mark.parametrize("ctm", ["t A 0 9 Listen\nt B 4 1 okay\n", "t 2 0 9 Listen\nt 1 4 1 okay\n"])
def test_a_transcripts_channels_decide_in_overlap(tmp_path, ctm):
    (tmp_path / "t.ctm").write_text(ctm)
    call = Diarization((Turn(0, 9, "agent"), Turn(4, 5, "caller")), "t", 9).with_transcript(
        tmp_path / "t.ctm"
    )
    assert [(said.speaker, said.text) for said in call.transcript] == [
        ("agent", "Listen"),
        ("caller", "okay"),
    ]


def test_channels_that_repeat_each_other_decide_nothing(tmp_path):
    (tmp_path / "t.ctm").write_text("t A 1 1 One.\nt A 3 1.1 Two.\nt B 1 1.1 One.\nt B 3 1 Two.\n")
    assert [said.speaker for said in RESULT.with_transcript(tmp_path / "t.ctm").transcript] == list("AABB")


def test_a_cue_without_an_end_lasts_while_it_is_said_or_until_the_next():
    chunks = [{"text": "Good morning", "timestamp": [1, None]}, {"text": "and bye", "timestamp": [2, None]}]
    assert [said.end for said in RESULT.with_transcript({"chunks": chunks}).transcript] == [2, 2.7]
