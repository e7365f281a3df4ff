"""The editor's edits and exports as plain functions, in Node. The Python results are their oracle."""

import csv
import json
import random
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from browsers import HOSTILE, program

from diarizer import Diarization, Turn, Utterance
from diarizer.output.document import as_document, from_document
from diarizer.result import Word

STORED = Path(__file__).parents[2] / "stored"


def line(speaker, start, text, timed=True):
    """Of a word a second."""
    words = tuple(Word(start + n, start + n + 0.8, word) for n, word in enumerate(text.split()))
    return Utterance(start, words[-1].end, speaker, text, words if timed else ())


TALK = Diarization(
    (Turn(0.8, 5, "a", 0.9), Turn(5, 8, "b", 0.4), Turn(10, 13, "a", 0.7), Turn(15, 17, "c", 0.8)),
    "talk",
    20.0,
    (
        line("a", 1.0, "One two three four"),
        line("b", 5.0, "five six seven"),
        line("a", 10.0, "eight nine ten", timed=False),
        line("c", 15.0, "café crème"),
    ),
)


@pytest.fixture(scope="module")
def run():
    words = [program("node"), Path(__file__).with_name("edit.js")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as node:

        def run(result, *steps, stored=None):
            job = {"document": as_document(result), "steps": steps, "stored": stored}
            print(json.dumps(job), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield run


@pytest.fixture
def edited(run):
    return lambda *arguments, **more: loaded(run(*arguments, **more))


def loaded(exports):
    return Diarization(**vars(from_document(json.loads(exports["json"]))))


def turns_of(result):
    return [(turn.start, turn.end, turn.speaker) for turn in result]


def lines_of(result):
    return [(said.speaker, said.text) for said in result.transcript]


@pytest.mark.parametrize("transcript", [TALK.transcript, None, ()])
def test_the_exports_are_those_of_the_command(run, transcript):
    result = replace(TALK, transcript=transcript, name=HOSTILE, channels={"a": 1, "b": 2}, scores={"c": 9.5})
    result = replace(result, only_channel=2, mixed_tracks=3).rename({"a": HOSTILE, "b": "__proto__"})
    exports = run(result)
    for suffix, format in {"rttm": "rttm", "srt": "srt", "vtt": "vtt", "txt": "text"}.items():
        assert exports[suffix] == result.to_text(format)
    assert json.loads(exports["json"]) == json.loads(result.to_text("json"))
    assert exports["csv"][0] == "\ufeff"
    ours, theirs = (
        list(csv.reader(text.splitlines()[1:], quoting=csv.QUOTE_NONNUMERIC))
        for text in (exports["csv"], result.to_text("csv"))
    )
    assert ours == theirs


def test_a_short_turn_shows_that_it_has_a_length(run):
    assert run(Diarization((Turn(29.1, 29.6, "a"),), "x", 30))["txt"] == "[0:29.1 - 0:29.6] a\n"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (["rename", 0, " Ann\n"], lambda talk: talk.rename({"a": "Ann"})),
        (["rename", 2, "Cy"], lambda talk: talk.rename({"c": "Cy"})),
        (["rename", 0, " "], lambda talk: talk),
        (["rename", 1, "a"], lambda talk: talk.merge("a", "b")),
        (["merge", 0, 2], lambda talk: talk.merge("c", "a")),
        (["giveTurn", 1, "a"], lambda talk: talk.reassign((5, 8), "a")),
        (["giveTurn", 2, "new"], lambda talk: talk.reassign((10, 13), "new")),
        (["giveLine", 2, "c"], lambda talk: talk.reassign((10, 13), "c")),
    ],
)
def test_an_edit_does_what_python_does(edited, step, expected):
    talk = replace(TALK, channels={"a": 1, "b": 2, "c": 1}, scores={"c": 9.5})
    assert as_document(edited(talk, step)) == as_document(expected(talk))


def test_a_split_turn_gives_away_only_its_own_words(edited):
    result = edited(TALK, ["split", 2, 11.9], ["split", 0, 2.9], ["giveTurn", 1, "c"])
    assert turns_of(result)[:5] == [
        (0.8, 2.9, "a"),
        (2.9, 5, "c"),
        (5, 8, "b"),
        (10, 11.9, "a"),
        (11.9, 13, "a"),
    ]
    assert lines_of(result)[:5] == [
        ("a", "One two"),
        ("c", "three four"),
        ("b", "five six seven"),
        ("a", "eight nine"),
        ("a", "ten"),
    ]
    assert [len(said.words) for said in result.transcript] == [2, 2, 3, 0, 0, 2]
    assert edited(TALK, ["split", 0, 0.81]) == TALK


def test_a_line_takes_only_its_part_of_a_turn(edited):
    talk = Diarization(
        (Turn(0.8, 9, "a"),), "x", 9, (line("a", 1.0, "One two"), line("a", 5.0, "three four"))
    )
    assert turns_of(edited(talk, ["giveLine", 0, "b"])) == [(0.8, 2.8, "b"), (2.8, 9, "a")]


@pytest.mark.parametrize(
    ("step", "turns", "texts"),
    [
        ([0, "end", 6], [(0.8, 6, "a"), (6, 8, "b")], ["One two three four five", "six seven"]),
        ([0, "end", 3], [(0.8, 3, "a"), (3, 8, "b")], ["One two", "three four five six seven"]),
        ([1, "start", 4], [(0.8, 4, "a"), (4, 8, "b")], ["One two three", "four five six seven"]),
        ([1, "end", 9], [(0.8, 5, "a"), (5, 9, "b")], ["One two three four", "five six seven"]),
        ([0, "start", -3], [(0, 5, "a"), (5, 8, "b")], ["One two three four", "five six seven"]),
        (
            [0, "end", 99],
            [(0.8, 7.95, "a"), (7.95, 8, "b")],
            ["One two three four five six seven", "eight nine ten"],
        ),
    ],
)
def test_a_boundary_moves_for_both_sides_and_their_words(edited, step, turns, texts):
    result = edited(TALK, ["moveBoundary", *step])
    assert (turns_of(result)[:2], [text for _, text in lines_of(result)[:2]]) == (turns, texts)


@pytest.mark.parametrize(
    ("time", "texts"), [(3.9, ["One two three", "four"]), (1.9, ["One", "two three four"])]
)
def test_the_boundary_of_a_split_moves_its_words_too(edited, time, texts):
    result = edited(TALK, ["split", 0, 2.9], ["moveBoundary", 1, "start", time])
    assert [text for _, text in lines_of(result)[:2]] == texts


@pytest.mark.parametrize("step", [["removeTurn", 1], ["giveTurn", 1, "b"]])
def test_a_short_turn_does_not_take_a_long_cue_with_it(edited, step):
    turns = (Turn(0, 4.6, "a"), Turn(4.8, 5.2, "a"), Turn(5.4, 10, "a"))
    talk = Diarization(turns, "x", 10, (Utterance(0, 10, "a", "A long cue"),))
    assert edited(talk, step).transcript == talk.transcript


def test_a_name_with_odd_spaces_gets_no_twin(edited):
    assert edited(TALK.rename({"a": "Ann\xa0 Lee"}), ["giveTurn", 1, "Ann Lee"]).speakers == [
        "Ann\xa0 Lee",
        "c",
    ]


def test_speakers_on_two_channels_share_no_boundary(edited):
    result = edited(replace(TALK, channels={"a": 1, "b": 2}), ["moveBoundary", 0, "end", 6])
    assert (turns_of(result)[:2], result.transcript) == ([(0.8, 6, "a"), (5, 8, "b")], TALK.transcript)


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("One too three for", [1, 2, 3, 4]),
        ("One three four", [1, 3, 4]),
        ("Won two and three four", [1, 2, 2.8, 3, 4]),
        ("One to o three", [1, 2, 2.48, 3]),
        ("Well", [1]),
    ],
)
def test_corrected_words_keep_their_times(edited, text, starts):
    said = edited(TALK, ["fixWords", 0, f" {text}\n"]).transcript[0]
    assert (said.text, [word.text for word in said.words]) == (text, text.split())
    assert [word.start for word in said.words] == starts


def test_words_without_spaces_stay_so(edited):
    said = Utterance(0, 3, "a", "你好世界", (Word(0, 1, "你好"), Word(2, 3, "世界")))
    result = edited(
        Diarization((Turn(0, 3, "a"),), "x", 3, (said,)), ["fixWords", 0, "您好世界"], ["split", 0, 1.5]
    )
    assert [(each.text, each.start) for each in result.transcript] == [("您好", 0), ("世界", 2)]


def test_removing_a_turn_takes_its_words_and_an_empty_line_goes(edited):
    result = edited(TALK, ["removeTurn", 3], ["fixWords", 0, " "])
    assert (result.turns, result.transcript) == (TALK.turns[:3], TALK.transcript[1:3])


def test_an_export_counts_only_for_the_state_that_was_exported(run):
    steps = [["rename", 0, "Ann"], ["noteExport", "csv"], ["undo"], ["redo"], ["undo"], ["rename", 0, "Bo"]]
    assert [run(TALK, *steps[:count])["exportedAs"] for count in range(1, 7)] == [
        [],
        ["csv"],
        [],
        ["csv"],
        [],
        [],
    ]


def test_stored_edits_of_format_1(edited):
    result = edited(TALK, stored=json.loads((STORED / "edits-1.json").read_text()))
    assert turns_of(result) == [(0.8, 2.9, "Ann"), (2.9, 8.5, "b"), (10, 13, "b")]
    assert lines_of(result) == [
        ("Ann", "One too"),
        ("b", "three four"),
        ("b", "five six seven"),
        ("b", "eight nine ten"),
    ]


def random_talk(rng):
    turns, lines, clock = [], [], 0.0
    for number in range(12):
        start = round(max(clock + rng.choice([-0.6, 0, 0, 0.5, 2]), 0), 2)
        speaker = rng.choice([name for name in "abc" if not turns or name != turns[-1].speaker])
        text = " ".join(f"w{number}.{word}" for word in range(rng.randint(2, 5)))
        lines.append(line(speaker, start, text, timed=rng.random() < 0.7))
        turns.append(Turn(start, clock := round(lines[-1].end + 0.2, 2), speaker, round(rng.random(), 2)))
    return Diarization(tuple(turns), "random", clock + 1, tuple(lines))


def random_step(rng, result, ids):
    index, name = rng.randrange(len(result)), rng.choice("abcde")
    time = rng.uniform(result[index].start - 3, result[index].end + 3)
    return rng.choice(
        [
            ["giveTurn", index, name],
            ["giveLine", rng.randrange(len(result.transcript)), name],
            ["split", index, time],
            ["moveBoundary", index, "start", time],
            ["moveBoundary", index, "end", time],
            ["rename", rng.choice(list(ids.values())), name * rng.randint(1, 3)],
        ]
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_edits_keep_the_result_whole_and_can_be_undone(run, seed):
    rng, steps = random.Random(seed), []
    talk = random_talk(rng)
    exports, words = run(talk), sorted(" ".join(said.text for said in talk.transcript).split())
    states = {}
    for _ in range(130):
        steps.append(random_step(rng, loaded(exports), exports["ids"]))
        exports = run(talk, steps[-1], stored=exports["stored"])
        result = states[exports["stored"]["done"]] = loaded(exports)
        assert sorted(" ".join(said.text for said in result.transcript).split()) == words
        assert all(said.spaced_words() for said in result.transcript if said.words)
        assert all(0 <= turn.start < turn.end <= talk.duration + 1e-6 for turn in result), steps[-1]
        for speaker in result.speakers:
            own = [turn for turn in result if turn.speaker == speaker]
            assert all(a.end <= b.start + 1e-6 for a, b in pairwise(own)), steps[-1]
    assert loaded(run(talk, *steps, *[["undo"]] * (max(states) - 17))) == states[17]
    there_and_back = [*steps, *[["undo"]] * len(steps)]
    assert as_document(loaded(run(talk, *there_and_back))) == as_document(talk)
    assert run(talk, *there_and_back, *[["redo"]] * len(steps))["json"] == exports["json"]
