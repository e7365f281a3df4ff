import pytest

from diarizer.corpus.scoring import score_files
from diarizer.transcripts.annotations import read_regions, regions_of


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def rttm(name, start, duration):
    return f"SPEAKER {name} 1 {start} {duration} <NA> <NA> ann <NA> <NA>\n"


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("segments", "u1 talk 1 2\nu2 talk 3 4\n", "talk"),
        ("segments", "u1 talk 1 2\nu2 talk 3 4\n", "renamed"),
        ("dev.txt", "u1 talk 1 2\nu2 other 0 9\nu3 talk 3 4\n", "talk"),
        ("segments", "u1 talk 1 2 0\nu2 talk 3 4 1\n", "talk"),
        ("segments", "0001 7 1 2\n0002 8 0 9\n0003 7 3 4\n", "7"),
        ("regions.txt", "talk 1 1 2\ntalk 1 3 4\n", "talk"),
    ],
)
def test_kaldis_segments(tmp_path, file, text, name):
    assert regions_of(name, write(tmp_path, {file: text}) / file) == [(1, 2), (3, 4)]


@pytest.mark.parametrize("channel", ["1", "A", "mono", "<NA>"])
def test_uem_rows_are_not_taken_for_segments(tmp_path, channel):
    path = write(tmp_path, {"all.txt": f"a {channel} 1 2\nb {channel} 3 4\n"}) / "all.txt"
    assert list(read_regions(path)) == ["a", "b"]


def test_a_segment_without_an_end_names_the_cause(tmp_path):
    with pytest.raises(ValueError, match="line 1: give the recording's length"):
        regions_of("talk", write(tmp_path, {"segments": "u1 talk 0 -1\n"}))


@pytest.mark.parametrize(
    "files",
    [
        {"my talk.lab": "1 2 speech", "other.rttm": "broken"},
        {"my_talk.UEM": "whatever 1 1 2"},
        {"uem/my talk.uem": "my_talk 1 0 60", "rttm/my talk.rttm": rttm("my_talk", 1, 1)},
        {"segments": "u1 my_talk 1 2\nu2 other 0 9", "wav.scp": "my_talk a.wav", "text": "u1 hello"},
        {"dev.uem": "my_talk 1 1 2", "test.uem": "a 1 0 9\nb 1 0 9", "._dev.uem": "\0"},
    ],
)
def test_a_folder_of_speech_regions(tmp_path, files):
    assert regions_of("my talk", write(tmp_path, files)) == [(1, 2)]


def test_a_folder_that_leaves_the_regions_open(tmp_path):
    with pytest.raises(ValueError, match=r"holds no \.rttm"):
        regions_of("x", tmp_path)
    write(tmp_path, {"agent/x.lab": "1 2", "caller/x.lab": "3 4"})
    assert regions_of("caller/x", tmp_path) == [(3, 4)]
    with pytest.raises(ValueError, match="are named like the recording x"):
        regions_of("x", tmp_path)
    with pytest.raises(ValueError, match="no regions for the recording y"):
        regions_of("y", tmp_path)


def test_subfolders_tell_namesakes_apart_and_other_recordings_may_be_listed_twice(tmp_path):
    sides = {"agent/segments": "u1 x 1 2\nu2 y 3 4", "caller/segments": "u1 x 5 6\nu2 y 7 8"}
    write(tmp_path, sides | {"dev/segments": "u1 third/x 8 9\nu2 y 0 1"})
    found = [regions_of(f"{side}/x", tmp_path, "x") for side in ("agent", "caller", "third")]
    assert found == [[(1, 2)], [(5, 6)], [(8, 9)]]
    with pytest.raises(ValueError, match="recording x in two files"):
        regions_of("x", tmp_path)
    write(tmp_path, {"test/segments": "u1 agent/x 2 3\nu2 z 0 1"})
    assert regions_of("agent/x", tmp_path, "x") == [(2, 3)]


def test_scoring_with_a_folder_of_uem_files(tmp_path):
    write(tmp_path, {"a.rttm": rttm("a", 0, 10), "b.rttm": rttm("b", 0, 10), "a.uem": "a.wav 1 0 4"})
    with pytest.raises(ValueError, match="does not cover the recording b"):
        score_files(tmp_path / "b.rttm", tmp_path / "b.rttm", 0, False, tmp_path)
    write(tmp_path, {"rest.uem": "b 1 0 6\nc 1 0 1"})
    results, _ = score_files(tmp_path, tmp_path, 0, False, tmp_path)
    assert {name: found.speech for name, found in results.items()} == {"a": 4, "b": 6}
    write(tmp_path, {"b.uem": "b 1 0 7"})
    with pytest.raises(ValueError, match="recording b in two files"):
        score_files(tmp_path, tmp_path, 0, False, tmp_path)


def test_a_recording_gets_no_regions_of_its_namesake_in_another_folder(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "x.lab").write_text("1 2 speech")
    with pytest.raises(ValueError, match="no regions for the recording caller/x"):
        regions_of("caller/x", tmp_path, "x")
    (tmp_path / "x.lab").write_text("3 4 speech")
    assert [regions_of(name, tmp_path, "x") for name in ("agent/x", "caller/x")] == [[(1, 2)], [(3, 4)]]


def test_a_file_in_a_subfolder_may_name_a_recording_with_its_folder(tmp_path):
    write(tmp_path, {"data/segments": "u1 agent/x 3 8\nu2 caller/x 3 6\n"})
    assert [regions_of(name, tmp_path, "x") for name in ("agent/x", "caller/x")] == [[(3, 8)], [(3, 6)]]
