"""What a second run over a folder leaves out. The work is done here, in place of Dask's workers."""

import os
import shutil

import pytest
from support import STORED

from diarizer.corpus import batch, workers
from diarizer.corpus.destination import ResultFolder
from diarizer.corpus.jobs import find_jobs
from diarizer.corpus.origins import Origins


@pytest.fixture
def run(tmp_path, monkeypatch):
    """It gives the names of the recordings that were worked on."""
    monkeypatch.setattr(batch, "outcomes", lambda work, jobs, *_: workers.outcomes(work, jobs, None, None))
    monkeypatch.chdir(tmp_path)
    for name in ("a/call.wav", "a/other.wav", "b/call.wav", "voices/ann.voice"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(name)
        os.utime(path, (1, 1))

    def run(given, jobs=2, **options):
        folder, done = ResultFolder(tmp_path / "out", ".txt"), []
        job_run = batch.Batch(find_jobs([given]), folder, jobs, None, options)
        job_run.run(
            lambda job: done.append(job.name) or job.path.read_text(),
            lambda job, text: folder.write(job.name, text),
        )
        return done

    return run


def test_another_recording_of_the_same_name_is_not_finished(run, tmp_path, capsys):
    assert [run("a"), run("a"), run(str(tmp_path / "b/../a"))] == [["call", "other"], [], []]
    assert not capsys.readouterr().err
    assert run("b") == ["call"]
    assert (tmp_path / "out/call.txt").read_text() == "b/call.wav"
    assert "replacing 1 result not known to come from the same recording" in capsys.readouterr().err
    assert run("a") == ["call"]


def test_nor_is_one_that_has_changed_or_has_other_options(run, tmp_path):
    voices = tmp_path / "voices"
    assert [
        len(run("a", **options)) for options in ({}, {"speakers": None}, {"speakers": 2}, {"voices": voices})
    ] == [2, 0, 2, 2]
    os.utime(tmp_path / "a/call.wav", (0, 0))  # An older copy is put back.
    assert run("a", voices=voices) == ["call"]
    (voices / "bob.voice").touch()
    assert len(run("a", voices=voices)) == 2


def test_a_result_that_was_corrected_stays_and_one_of_a_plain_run_does_not(run, tmp_path):
    run("b", jobs=None)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["call.txt"]
    run("a")
    (tmp_path / "out/other.txt").write_text("corrected")
    run("b", jobs=None)
    assert run("a") == ["call"]


def test_a_result_that_cannot_be_written_stops_no_other_and_is_tried_again(run, tmp_path, capsys):
    (tmp_path / "out/call.txt").mkdir(parents=True)
    assert run("a") == ["call", "other"]
    assert "cannot write the result for call" in capsys.readouterr().err
    assert run("a") == ["call"]


def test_a_record_of_version_1_whose_last_line_was_cut_short(tmp_path):
    shutil.copy(STORED / "origins-1.jsonl", tmp_path / ".diarize-origins")
    Origins(tmp_path).record(tmp_path / "new.rttm", "c" * 32)
    found = [
        Origins(tmp_path).of(tmp_path / name) for name in ("agent/x.rttm", "y.rttm", "z.rttm", "new.rttm")
    ]
    assert found == ["a" * 32, None, None, "c" * 32]
