"""The transcripts of recognizers, and those that are empty or damaged."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_diarizer.transcripts.samples import YOUTUBE, spans, srt, texts, vtt, word

from diarizer.transcripts.lines import text_of


def saved(text, *words):
    entry = {"start": 0, "end": 90, "speaker": "Ann", "text": text}
    entry["words"] = [word(each, n, n + 1, "text") for n, each in enumerate(words)]
    return {
        "version": 1,
        "recording": "talk",
        "duration": 90,
        "speakers": {},
        "turns": [],
        "transcript": [entry],
    }


def test_the_words_of_a_saved_result_get_their_spaces_back(read):
    assert read(saved("Hi, 你好", "Hi,", "你", "好")) == [[(0, 1, "Hi,"), (1, 2, " 你"), (2, 3, "好")]]
    assert read([saved("Corrected", "Collected")]) == [[(0, 90, "Corrected")]]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"text": "Hi", "words": [word("Hi", 1000, 1500, "text")], "utterances": None}, [(1, 1.5)]),
        ([word("Hi", 1000.0, 1500.0)], [(1, 1.5)]),
        ({"segments": [word("Hi there", 0, 900, "text")]}, [(0, 0.9)]),
        ({"utterances": [word("Hi there", 0, 900, "text")]}, [(0, 0.9)]),
        ({"segments": [word("Hi", 1, 2, "text") | {"words": [word("Hi", 1000, 1500)]}]}, [(1, 1.5)]),
        ({"words": [word("Hi", 1000, None), word("you", 1300, None)]}, [(1, None), (1.3, None)]),
        ({"words": [word("Hi", 1000, 1001)]}, [(1000, 1001)]),
        ({"segments": [word("you", 3000, 3030, "text")]}, [(3000, 3030)]),
        ({"segments": [word("Music", 0.5, 200, "text")]}, [(0.5, 200)]),
    ],
)
def test_milliseconds_are_told_from_seconds(read, document, expected):
    assert spans(read(document)) == expected


def token(text, start, end):
    return {"text": text, "offsets": {"from": start, "to": end}}


def whisper_cpp(*segments):
    return json.dumps({"transcription": segments}, ensure_ascii=False).encode(errors="surrogateescape")


CAFE = [token(" Un", 0, 400), token(" caf\udcc3", 400, 800), token("\udca9", 800, 900), token(".", 900, 1000)]


def test_whisper_cpp_splits_a_character(read):
    tokens = [token("[_BEG_]", 0, 0), *CAFE, token("[_TT_50]", 1000, 1000)]
    expected = [[(0, 0.4, " Un"), (0.4, 1, " café.")]]
    assert read(whisper_cpp(token(" Un café.", 0, 1000) | {"tokens": tokens})) == expected
    assert read(whisper_cpp(*CAFE)) == expected
    assert texts(read(whisper_cpp(token(" Un café.", 0, 900), token(" \udcc3", 900, 950)))) == ["Un café."]


@pytest.mark.parametrize(
    "tokens",
    [
        [token(" Un", 0, 400), token(" caf\ufffd", 400, 1000)],
        [token(" Un", 0, 900), token(" café.", 400, 1000)],
        [token(" Un", 0, 0), token(" café.", 0, 0)],
        [token(" Un", 5000, 5400), token(" café.", 5400, 6000)],
        [{"text": " Un"}, {"text": " café."}],
    ],
)
def test_unsound_tokens_give_way_to_their_segment(read, tokens):
    assert read(whisper_cpp(token(" Un café.", 0, 1000) | {"tokens": tokens})) == [[(0, 1, " Un café.")]]


VOSK = [
    {"partial": "good"},
    {"result": [word("good", 1, 1.5), word("morning", 1.5, 2)], "text": "good morning"},
    {"text": ""},
    {"alternatives": [{"result": [word("hello", 4, 4.5)], "text": "hello"}, {"text": "yellow"}]},
]


def item(content, *times):
    kind = "pronunciation" if times else "punctuation"
    timed = dict(zip(("start_time", "end_time"), map(str, times), strict=False))
    return {"type": kind, "alternatives": [{"confidence": "0.9", "content": content}], **timed}


ITEMS = [item("good", 1, 1.5), item("morning", 1.5, 2), item("hello", 4, 4.5)]
DEEPGRAM = [
    word("Good", 1, 1.5) | {"punctuated_word": "good"},
    word("morning", 1.5, 2),
    word("hello", 4, 4.5),
]
TSV = "start\tend\ttext\n1000\t2000\tgood morning\n4000\t4500\thello\n"
CTM = "talk 1 1.00 0.50 good 0.9\ntalk 1 1.50 0.50 morning 1.0\ntalk 1 2 2 <eps> 1.0\ntalk 1 4.00 0.50 hello 0.8\n"
SAMPLES = {
    "vosk list": json.dumps(VOSK),
    "vosk printed": "\n".join(json.dumps(result, indent=2) for result in VOSK),
    "vosk unparted": "".join(map(json.dumps, VOSK)),
    "vosk alone": json.dumps(
        {"result": [*VOSK[1]["result"], word("hello", 4, 4.5)], "text": "good morning hello"}
    ),
    "vosk's command": json.dumps(
        {
            "schemaVersion": "2.0",
            "monologues": [
                {"terms": [word("good", 1, 1.5, "text"), word("morning", 1.5, 2, "text")]},
                {"terms": [word("hello", 4, 4.5, "text")]},
            ],
            "text": ["good morning", "hello"],
        }
    ),
    "other keys": json.dumps(
        [
            {"startTime": 1, "endTime": 2, "text": "good morning"},
            {"start_time": 4, "end_time": 4.5, "text": "hello"},
        ]
    ),
    "durations": json.dumps(
        [{"start": 1, "duration": 1, "text": "good morning"}, {"start": 4, "duration": 0.5, "text": "hello"}]
    ),
    "amazon": json.dumps(
        {"results": {"transcripts": [{"transcript": "good morning hello"}], "items": ITEMS}}
    ),
    "deepgram": json.dumps(
        {
            "results": {
                "channels": [{"alternatives": [{"words": own}]} for own in (DEEPGRAM[2:], DEEPGRAM[:2])]
            }
        }
    ),
    "json lines": '{"start": 1, "end": 2, "text": "good morning"}\n{"start": 4, "end": 4.5, "text": "hello"}',
    "tsv": TSV,
    "tsv with a title": "Meeting of 3 May\n\n" + TSV.replace("start\tend", "Start\tEND"),
    "tsv with empty rows": TSV.replace("\n", "\t\n\t\t\t\n"),
    "csv": TSV.replace("\t", ",").replace("hello", '"hello"'),
    "csv in seconds": "text;start;end\ngood morning;1,0;2,0\nhello;4,0;4,5\n",
    "audacity": "1.000\t2.000\tgood morning\n\\\t100\t200\n4.000\t4.500\thello\n",
    "ctm": CTM,
    "ctm with a title": "Meeting of 3 May\n;; made today\n" + CTM.replace(" ", "\t"),
    "ctm with semicolons": CTM.replace(" ", ";").replace(".", ","),
    "ctm out of order": "".join(reversed(CTM.splitlines(keepends=True))),
    "ctm with spaces in its name": CTM.replace("talk", "my talk 2"),
    "ctm with alternatives": "talk 1 * * <ALT_BEGIN>\n"
    + CTM.replace("\n", "\ntalk 1 * * <ALT>\ntalk 1 1 0.5 could\ntalk 1 * * <ALT_END>\n", 1),
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("kind", SAMPLES)
def test_other_recognizers(read, kind, windows):
    lines = read("\ufeff" + SAMPLES[kind].replace("\n", "\r\n") if windows else SAMPLES[kind])
    found = [(line[0].start, line[-1].end, text_of(line)) for line in lines]
    assert found == [(1, 2, "good morning"), (4, 4.5, "hello")]


@pytest.mark.parametrize(("text", "said"), [("a\xa0b", "a b"), ("ab", "ab"), ("", "a b")])
def test_the_whole_text_shows_whether_words_have_spaces(read, text, said):
    assert texts(read({"text": text, "words": [word("a", 0, 1), word("b", 1, 2)]})) == [said]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('Well, "it is" - well-known. Yes!', ["Well,", ' "it', ' is" -', " well-", "known.", " Yes!"]),
        ("Well it was well known. Yes!", [" Well", " it", " is", " well", " known", " Yes"]),
    ],
)
def test_bare_words_get_the_marks_of_a_text_that_they_spell(read, text, said):
    words = [word(bare, n, n + 1) for n, bare in enumerate(["Well", "it", "is", "well", "known", "Yes"])]
    for segments in ([], [word(text, 0, 6, "text")]):
        lines = read({"text": text, "segments": segments, "words": words})
        assert [piece.text for line in lines for piece in line] == said


def test_a_decimal_point_ends_no_line(read):
    words = [word(bare, n, n + 1) for n, bare in enumerate(["Pay", "5", "50", "Thanks"])]
    assert texts(read({"text": "Pay $5.50. Thanks.", "words": words})) == ["Pay $5.50.", "Thanks."]


def test_keys_that_cannot_be_read_and_are_not_needed_are_passed_over(read):
    segment = word("hi you", 1, 2, "text") | {"words": [{"word": "hi", "startTime": "1s"}, {"word": "you"}]}
    assert spans(read({"text": ["hi you"], "segments": [segment]})) == [(1, 2)]


def test_a_quotation_mark_in_tsv_swallows_no_row(read):
    assert texts(read(TSV.replace("good", '"good'))) == ['"good morning', "hello"]


def test_channels_are_not_shuffled_together(read):
    ctm = "t A 1.0 0.5 good\nt B 1.2 0.5 hello\nt A 1.5 0.5 morning.\n"
    channels = [{"items": [item("hello", 1.2, 1.7)]}, {"items": [*ITEMS[:2], item(".")]}]
    amazon = {"results": {"channel_labels": {"channels": channels}}}
    assert texts(read(ctm)) == texts(read(amazon)) == ["good morning.", "hello"]


def test_a_flat_list_of_words_is_cut_into_lines(read):
    said = ["Ask", "Dr.", "Lee.", "Why?", "Because"]
    words = [word(text, n / 2, n / 2 + 0.4) for n, text in enumerate(said)]
    assert texts(read({"words": words})) == ["Ask Dr. Lee.", "Why?", "Because"]
    endless = [word("and", n / 2, n / 2 + (0.1 if n % 25 == 24 else 0.4)) for n in range(100)]
    assert [len(line) for line in read(endless)] == [25] * 4


@pytest.mark.parametrize(
    "content",
    [
        *("", "\ufeff \r\n", "WEBVTT", vtt(" ", "<i></i>"), srt(""), "start\tend\ttext\n", ";; nothing\n"),
        *([], {}, {"text": ""}, {"segments": []}, {"transcription": []}, {"words": None, "text": None}),
        *(
            [{"text": ""}] * 2,
            {"partial": ""},
            {"results": {"items": []}},
            {"segments": [word(" ", 0, 1, "text")]},
        ),
    ],
)
def test_an_empty_transcript_has_no_lines(read, content):
    assert read(content) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (srt("café").encode("latin-1"), "not UTF-8"),
        (srt("café").encode("utf-16"), "not UTF-8"),
        ('[{"start": 0, "end": 1, "text": "café"}]'.encode("latin-1"), "not UTF-8"),
        (whisper_cpp(token(" Un caf\udce9", 0, 1000)), "not UTF-8"),
        (CTM + "other 1 0 1 hi\n", "covers 2 recordings"),
        (CTM + "talk 1 soon 1 hi\n", "line 5 is not a CTM record"),
        (CTM + "talk 1 5 -1 hi\n", "line 5 has a word"),
        ("SPEAKER talk 1 0.5 2.0 <NA> <NA> ann <NA> <NA>\n", "no times"),
        ("Hello.\nI need a card.\nSend it to flat 4 12 Broadway\n", "no times"),
        ("Send it to flat 4 12 Broadway\n", "no times"),
        ({"segments": [{"from": 1, "to": 2, "text": "hi there"}]}, "no times"),
        (TSV + "soon\t5\thi\n", "line 4 has times"),
        (TSV + "#N/A\t5\thi\n", "line 4 has times"),
        (TSV + "9\t5\thi\n", "line 4 cannot run"),
        ('start,end,text\n0,1,"hi\n1,2,you\n', "quotation marks"),
        ("recording,start,end,text\na,0,1,hi\nb,0,1,hi\n", "covers 2 recordings"),
        ([saved("a"), saved("b")], "holds 2 results"),
        (saved("a") | {"version": 2}, "version 2"),
        ([{"text": "hi"}, {"text": ""}], "SetWords"),
        ([word("hi", 30 * n, 30 * n + 30) for n in range(9)], "neither seconds nor milliseconds"),
        ([word("hi", "soon", 1)], "'soon' is not a number"),
        ([word("hi", 10**400, 1)], "not laid out"),
        ({"name": "my-package"}, "no segments"),
    ],
)
def test_bad_transcripts_name_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read(content)
    assert "\n" not in str(caught.value)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.sampled_from([*SAMPLES.values(), YOUTUBE, json.dumps(saved("a b", "a", "b"))]),
    st.floats(0, 1),
    st.integers(0, 12),
    st.sampled_from(["", "\n", '"', "null", "[]", "{}", "1e999", "-", "\t", ":", "<", "\0"]),
)
def test_a_damaged_file_raises_nothing_but_a_value_error(read, text, share, length, insert):
    place = int(share * len(text))
    with suppress(ValueError):
        read(text[:place] + insert + text[place + length :])
