from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from scoring import annotation
from support import assert_refused, command

from diarizer import Turn
from diarizer.corpus.scoring import score_files
from diarizer.transcripts.annotations import read_regions, read_rttm, regions_of
from diarizer.transcripts.scoring import errors

RTTM = (
    "SPEAKER talk 1 0.500 2.000 <NA> <NA> ann <NA> <NA>\nSPEAKER talk 1 3.000 1.250 <NA> <NA> bo <NA> <NA>\n"
)
SPANS = [(0.5, 2.5), (3.0, 4.25)]


def random_turns(rng, count):
    starts = rng.uniform(0, 60, count).round(2)
    return [Turn(start, start + round(rng.uniform(0.05, 8), 2), str(rng.integers(4))) for start in starts]


def touching_turns(rng, count):
    """Speakers overlap each other, and each one's own turns touch but do not overlap."""
    turns = []
    for speaker in "abc":
        edges = np.unique(rng.uniform(0, 60, count).round(2))
        turns += [Turn(start, end, speaker) for start, end in pairwise(edges) if rng.random() < 0.6]
    return turns


def as_given(turns):
    result = Annotation()
    for track, turn in enumerate(turns):
        result[Segment(turn.start, turn.end), track] = turn.speaker
    return result


SCORED = [(3, 20.5), (31, 70)]
UEM = Timeline([Segment(*span) for span in SCORED])
PARTS = ("total", "missed detection", "false alarm", "confusion")


@given(st.integers(0, 10**6), st.sampled_from([0, 0.25]), st.booleans(), st.integers(0, 12))
def test_errors_equal_pyannotes(seed, collar, skip_overlap, count):
    rng = np.random.default_rng(seed)
    truth, found = touching_turns(rng, 10), touching_turns(rng, count)
    oracle = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    parts = oracle(as_given(truth), as_given(found), uem=UEM, detailed=True)
    expected = [parts[key] for key in PARTS]
    assert list(errors(truth, found, collar, skip_overlap, SCORED)) == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.25]), st.booleans(), st.integers(0, 20))
def test_a_speaker_who_overlaps_themselves_has_pyannotes_collars_but_counts_once(
    seed, collar, skip_overlap, count
):
    rng = np.random.default_rng(seed)
    truth, found = random_turns(rng, 15), random_turns(rng, count)
    oracle = DiarizationErrorRate(skip_overlap=skip_overlap)
    outside_collars = oracle.extrude(UEM, as_given(truth), collar=2 * collar)
    parts = oracle(annotation(truth), annotation(found), uem=outside_collars, detailed=True)
    expected = [parts[key] for key in PARTS]
    assert list(errors(truth, found, collar, skip_overlap, SCORED)) == pytest.approx(expected, abs=1e-4)


def test_a_boundary_between_two_turns_of_one_speaker_has_a_collar():
    truth, found = [Turn(0, 5, "a"), Turn(5, 10, "a")], [Turn(0, 4.8, "x"), Turn(5.2, 10, "x")]
    assert errors(iter(truth), iter(found), collar=0.25) == (9, 0, 0, 0)


SAVED = {
    "crlf and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "comments and blank lines": lambda text: ";; made today\n\n# note\n" + text.replace("\n", "  \n\n"),
    "a title": lambda text: "Meeting of 3 May\n" + text,
    "lower case": str.lower,
    "decimal commas": lambda text: text.replace(".", ","),
    "commas": lambda text: text.replace(" ", ","),
    "semicolons": lambda text: text.replace(" ", ";").replace(".", ","),
}
REGIONS = {
    "rttm": RTTM,
    "uem": "talk 1 0.5 2.5\ntalk 1 3.0 4.25\n",
    "segments": "talk-001 talk 0.5 2.5\nother-001 other 7 9\ntalk-002 talk 3.0 4.25\n",
    "lab": "0.5 2.5 speech\n2.5 3.0 sil\n3.0 4.25 speech\n",
}


@pytest.mark.parametrize("kind", REGIONS)
@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, way, kind):
    (path := tmp_path / "regions.txt").write_bytes(SAVED[way](REGIONS[kind]).encode())
    assert regions_of("talk", path) == SPANS
    if kind == "rttm":
        assert [turn.speaker for turn in read_rttm(path)["talk"]] == ["ann", "bo"]


def test_a_name_may_hold_commas_and_semicolons(tmp_path):
    (path := tmp_path / "names.rttm").write_text(RTTM.replace("ann", "Lee, Ann; chair"))
    assert [turn.speaker for turn in read_rttm(path)["talk"]] == ["Lee, Ann; chair", "bo"]


@pytest.mark.parametrize("name", ["my talk", "talk 2", "2024 05 17 talk"])
def test_spaces_in_a_recordings_name_shift_no_field(tmp_path, name):
    (path := tmp_path / "talk.rttm").write_text(RTTM.replace("talk", name) + RTTM.replace("3.000", "9"))
    assert read_rttm(path)[name.replace(" ", "_")] == [Turn(0.5, 2.5, "ann"), Turn(3, 4.25, "bo")]
    assert regions_of(name, path) == SPANS


def test_numbers_in_the_later_fields_are_not_taken_for_times(tmp_path):
    (path := tmp_path / "talk.rttm").write_text("SPEAKER talk 1 0.5 2 0 0 7 <NA> <NA>\n")
    assert read_rttm(path) == {"talk": [Turn(0.5, 2.5, "7")]}


def test_htk_units_and_several_recordings(tmp_path):
    (path := tmp_path / "regions").write_text("5000000 25000000 speech\n30000000 42500000 speech\n")
    assert regions_of("any", path) == SPANS
    path.write_text("other 1 7 9\n" + REGIONS["uem"])
    assert regions_of("talk", path) == SPANS
    with pytest.raises(ValueError, match="none named third"):
        regions_of("third", path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RTTM.replace("3.000", "soon").encode(), "line 2: expected two times"),
        (RTTM.replace("1.250", "-1").encode(), "line 2: a segment cannot run"),
        (RTTM.encode("utf-16"), "UTF-8"),
        (b"Dear reader,\n", "line 1"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    (path := tmp_path / "bad.rttm").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_rttm(path)


def test_the_command_on_files_and_folders(tmp_path):
    for folder, files in {"ref": {"a": RTTM, "b": RTTM}, "hyp": {"a": RTTM.replace("bo", "ann")}}.items():
        (tmp_path / folder).mkdir()
        for name, text in files.items():
            (tmp_path / folder / f"{name}.rttm").write_text(text)
    done = command("diarize", "score", tmp_path / "ref/a.rttm", tmp_path / "hyp/a.rttm", "--collar", 0.25)
    assert done.stdout.splitlines()[-1].split() == ["all", "2.2", "33.33", "0.00", "0.00", "33.33"]
    done = command("diarize", "score", tmp_path / "ref", tmp_path / "hyp")
    assert done.stdout.splitlines()[-1].split() == ["all", "6.5", "69.23", "50.00", "0.00", "19.23"]
    assert "b has no hypothesis" in done.stderr
    assert_refused(command("diarize", "score", tmp_path, tmp_path / "hyp"), "no .rttm files")


@pytest.mark.parametrize(
    ("row", "name"),
    [
        ("team talk 1 5.0 30.0", "team_talk"),
        ("talk 2 1 5 30", "talk_2"),
        ("talk 1 5.0 30.0 scored", "talk"),
        ("talk 1 5.0 30.0 0.9", "talk"),
        ("talk 1 5 30 0.9", "talk"),
        ("talk 1 5 30 100", "talk"),
        ("team talk A 5 30 scored", "team_talk"),
        ("team talk 1 5.0 30.0 0.9", "team_talk"),
        ("day 1 1 5.0 30.0", "day_1"),
        ("my talk 1 5 30.0", "my_talk"),
        ("meeting 2 1 5 30.0", "meeting_2"),
        ("talk 1 5 30.0 1.0", "talk"),
        ("team talk mono 5 30", "team_talk"),
        ("meeting 2 ch1 5 30", "meeting_2"),
    ],
)
def test_a_name_with_spaces_shifts_no_time_of_a_uem_file(tmp_path, row, name):
    (path := tmp_path / "regions.uem").write_text(f"other 1 7 9\n{row}\n")
    assert [(turn.start, turn.end) for turn in read_regions(path)[name]] == [(5, 30)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("team talk 1 30 5", "cannot run from 30 to 5"),
        ("meeting 2 1 30 5", "cannot run from 30 to 5"),
        ("talk 1 30 5 100", "cannot run from 30 to 5"),
        ("talk 1 1 5 30", "unclear which"),
        ("meeting 1 2 5 30", "unclear which"),
        ("meeting 1 2 5 30.5", "unclear which"),
        ("take 1 0 5 30", "unclear which"),
    ],
)
def test_a_uem_row_without_one_clear_span_is_refused(tmp_path, row, cause):
    (path := tmp_path / "all.uem").write_text(row)
    with pytest.raises(ValueError, match=cause):
        read_regions(path)


@pytest.mark.parametrize(
    ("rows", "name", "span"),
    [
        ("day 1 1 5.0 30.0", "day 1", (5, 30)),
        ("day 1 1 5.0 30.0|day 2 1 6.0 30.0", "day 2", (6, 30)),
        ("day 1 1 5.0 30.0|day 2 1 6.0 30.0", "day 1", (5, 30)),
        ("team talk 1 5.0 30.0 0.9", "team talk", (5, 30)),
        ("talk 1 0 10|talk 2 1 20.0 30.0|talk copy 1 20 30|talk 1 1 20 30|talk 2 1 0 30", "talk", (0, 10)),
        ("talk.wav 1 0 30.5 30.5", "talk", (0, 30.5)),
        ("talk 1 0 10.0 10.0|other 1 2 30.0 28.0", "talk", (0, 10)),
        ("talk 1 0 10 95|other 1 0 30 95", "talk", (0, 10)),
        ("talk 1 0 0.8 1.0|talk2 1 12.0 30.5 1.0", "talk", (0, 0.8)),
        ("meeting 2 0 0 30.5 30.5", "meeting 2", (0, 30.5)),
        ("talk 1 0 30 95|other 1 40 120", "talk", (0, 30)),
        ("talk,1,0,30,95|other,1,40,60,", "talk", (0, 30)),
        ("talk 0 1 30 95|other 0 40 120 90", "talk", (1, 30)),
        ("talk A 1 30 29|other A 40 120 80", "talk", (1, 30)),
        ("talk 0 1 60 129.8", "talk", (1, 60)),
        ("meeting 2024 01 05,1,0,60|b,1,0,3", "meeting 2024 01 05", (0, 60)),
        ("my talk,1,0,30|b,1,0,3", "my talk", (0, 30)),
        ("day 1 2 5 30|intro 1 0 10", "day 1", (5, 30)),
        ("talk 3 0 30 95|other 3 40 60 90", "talk", (0, 30)),
        ("talk 3 0 30 0.9|other 3 40 60 0.9", "talk", (0, 30)),
    ],
)
def test_the_other_rows_or_the_recordings_name_settle_an_unclear_uem_row(tmp_path, rows, name, span):
    (path := tmp_path / "all.uem").write_text(rows.replace("|", "\n"))
    assert regions_of(name, path) == [span]


def test_commas_in_a_label_are_no_columns(tmp_path):
    (path := tmp_path / "labels.txt").write_text("0.5\t3\tcounting 1,2,3,4\n4\t5\tabout 1,000,000,000 people")
    assert regions_of("talk", path) == [(0.5, 3), (4, 5)]


def test_scoring_with_a_uem_file_that_has_durations_or_leaves_nothing(tmp_path):
    (truth := tmp_path / "talk.rttm").write_text("SPEAKER talk 1 2 8 <NA> <NA> A <NA> <NA>\n")
    (uem := tmp_path / "all.uem").write_text("talk 1 0 6.5 6.5\n")
    results, notes = score_files(truth, truth, 0, False, uem)
    assert (results["talk"].speech, notes) == (4.5, [])
    uem.write_text("talk 1 20 30\n")
    assert "none of the speech of talk" in score_files(truth, truth, 0, False, uem)[1][0]


def test_rows_of_recordings_with_longer_names_do_not_pass_for_the_expected_one(tmp_path):
    (path := tmp_path / "all.uem").write_text("talk 3 1 5 30\ntalk 4 1 6 40\n")
    with pytest.raises(ValueError, match="none named talk"):
        regions_of("talk", path)
    assert regions_of("talk 4", path) == [(6, 40)]
