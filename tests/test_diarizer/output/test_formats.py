"""Each format read back by a parser that is not ours, with names chosen to break it."""

import io
import json
from dataclasses import replace
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import srt
import webvtt
from praatio import textgrid
from pyannote.database.util import load_rttm
from support import EXAMPLE

from diarizer import Diarization, Turn, Utterance, diarize
from diarizer.output.formats import FORMATS, OutputFormat

NAMES = ["Ann Lee", "李\u3000明", '=1+1,"x"\t<b>&\n--> {\\an8}']
FLAT = ["Ann Lee", "李 明", '=1+1,"x" <b>& --> {\\an8}']
SPANS = [(0.5, 2.0), (2.0, 3.25), (3599.9, 3700.01)]
RESULT = Diarization(
    tuple(Turn(*span, name, 0.5) for span, name in zip(SPANS, NAMES, strict=True)), "my talk", 3800.0
)
SAID = replace(RESULT, transcript=tuple(Utterance(t.start, t.end, t.speaker, "@hello <i>") for t in RESULT))


def test_rttm(tmp_path):
    RESULT.save(tmp_path / "r.RTTM")
    assert {len(line.split()) for line in (tmp_path / "r.RTTM").read_text().splitlines()} == {10}
    tracks = list(load_rttm(tmp_path / "r.RTTM")["my_talk"].itertracks(yield_label=True))
    assert [(s.start, round(s.end, 3)) for s, _, _ in tracks] == SPANS
    assert [label for _, _, label in tracks] == [name.replace(" ", "_") for name in FLAT]


def test_json():
    document = json.loads(SAID.to_text("json"))
    assert [Turn(**turn) for turn in document["turns"]] == list(RESULT)
    assert document["transcript"][2]["text"] == "@hello <i>"
    assert document["speakers"]["Ann Lee"] == 1.5


def test_csv_holds_no_formula():
    table = pd.read_csv(io.StringIO(RESULT.to_text("csv")))
    assert list(zip(table.start, table.end, strict=True)) == SPANS
    assert table.speaker.tolist() == [*FLAT[:2], f"'{FLAT[2]}"]
    assert set(pd.read_csv(io.StringIO(SAID.to_text("csv"))).text) == {"'@hello <i>"}


def test_srt_holds_no_markup():
    cues = list(srt.parse(SAID.to_text("srt")))
    assert [(cue.start.total_seconds(), cue.end.total_seconds()) for cue in cues] == SPANS
    assert cues[1].content.startswith("李 明: @hello")
    assert not set("<>{}") & set(cues[2].content)


def test_webvtt():
    cues = webvtt.from_string(SAID.to_text("vtt"))
    assert (cues[2].start, cues[2].end) == ("00:59:59.900", "01:01:40.010")
    assert [unescape(cue.voice) for cue in cues] == FLAT
    assert [unescape(cue.text) for cue in cues] == [f"{name}: @hello <i>" for name in FLAT]


def test_textgrid(tmp_path):
    RESULT.save(tmp_path / "r.TextGrid")
    grid = textgrid.openTextgrid(tmp_path / "r.TextGrid", includeEmptyIntervals=False, reportingMode="error")
    assert [tuple(entry) for tier in grid.tiers for entry in tier.entries] == [
        (*s, n) for s, n in zip(SPANS, FLAT, strict=True)
    ]


def test_audacity():
    table = pd.read_csv(io.StringIO(RESULT.to_text("audacity")), sep="\t", header=None, quoting=3)
    assert table.to_numpy().tolist() == [[*span, name] for span, name in zip(SPANS, FLAT, strict=True)]


@pytest.mark.parametrize("format", FORMATS)
def test_no_turns_and_a_name_that_is_not_text(tmp_path, format):
    Diarization((), "caf\udce9", 0.0).save(tmp_path / "out", format)
    assert "speaker_1" not in (tmp_path / "out").read_text()


def test_a_failed_write_leaves_the_old_result(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    (path := tmp_path / "r.csv").write_text("old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        RESULT.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_python_views():
    assert RESULT.to_pandas().speaker.tolist() == NAMES
    assert RESULT.to_pyannote().label_duration("Ann Lee") == 1.5
    assert "Ann Lee" in "".join(ElementTree.fromstring(RESULT._repr_svg_()).itertext())
    joined = SAID.rename({NAMES[1]: "Ann Lee"})
    assert (joined.speaking_time()["Ann Lee"], joined.transcript[1].speaker) == (2.75, "Ann Lee")


def fields(value):
    """The names and types in a JSON value. Those of a list are its first entry's."""
    if isinstance(value, dict):
        return {name: fields(each) for name, each in value.items()}
    return [fields(value[0])] if isinstance(value, list) else type(value)


def test_json_keeps_the_fields_of_version_1():
    stored = json.loads((Path(__file__).parents[2] / "stored" / "result-1.json").read_text())
    today = json.loads(diarize(EXAMPLE, transcript=EXAMPLE.with_suffix(".srt")).to_text("json"))
    assert today["version"] == stored["version"] == 1
    assert fields(today) == fields(stored)


def test_a_row_in_the_table_makes_a_format(tmp_path, monkeypatch):
    monkeypatch.setitem(
        FORMATS, "starts", OutputFormat(".starts", lambda result: (str(t.start) for t in result))
    )
    RESULT.save(tmp_path / "r.starts")
    assert (tmp_path / "r.starts").read_text() == RESULT.to_text("starts") == "0.5\n2.0\n3599.9\n"


def test_a_picture_holds_nothing_that_xml_forbids():
    picture = Diarization((Turn(0, 1, "a\x00\udce9\uffff\u202eb"),), "talk", 1)._repr_svg_()
    assert "ab" in list(ElementTree.fromstring(picture.encode()).itertext())


def test_nothing_is_added_to_the_page():
    assert Diarization((), "talk", 1).to_text("html").endswith("</html>")
