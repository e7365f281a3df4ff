"""The same person across recordings."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from people import RATE, people_of, talk
from scipy.cluster import hierarchy
from scipy.spatial import distance
from support import EXAMPLE, assert_refused, command

import diarizer
from diarizer import Diarization
from diarizer.corpus.linked_folder import LinkedFolder
from diarizer.prior import Prior
from diarizer.recognition import linking
from diarizer.recognition.embeddings import embed
from diarizer.recognition.statistics import Enrolment

STORED = Path(__file__).parents[2] / "stored"
EPISODES = {
    "b": [("john", 0), ("cori", 0)],
    "c": [("cori", 1), ("john", 1)],
    "a": [("ljspeech", 0), ("john", 2)],
}


def write(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        soundfile.write(folder / f"{name}.wav", talk(*EPISODES[name]), RATE)
    return folder


def appearances(done):
    assert done.returncode == 0, done.stderr
    found = {}
    for row in csv.DictReader(done.stdout.splitlines()):
        found.setdefault(row["person"], []).append(row["recording"])
    return found


@pytest.mark.slow
def test_later_recordings_change_no_label_and_no_result(tmp_path):
    folder, out = write(tmp_path / "series", "b", "c"), tmp_path / "out"
    both = {"person_1": ["b", "c"], "person_2": ["b", "c"]}
    assert appearances(command("diarize", "link", folder)) == both
    assert appearances(command("diarize", "link", folder, "-o", out)) == both
    assert Diarization.load(out / "c.json").speakers == ["person_2", "person_1"]
    (out / "b.json").write_text("corrected")

    write(folder, "a")
    (folder / "c.wav").rename(folder / "renamed.wav")
    done = command("diarize", "link", folder, "-o", out, "-f", "json", "-f", "html", "--jobs", 2)
    assert appearances(done) == {"person_1": ["a", "b", "c"], "person_2": ["b", "c"], "person_3": ["a"]}
    assert ((out / "people.csv").read_text(), (out / "b.json").read_text()) == (done.stdout, "corrected")
    assert (out / "c.html").stat().st_size > len(Diarization.load(out / "c.json").to_text("html")) + 20_000


def test_a_folder_of_format_1_takes_a_namesake_a_copy_and_a_broken_file(tmp_path):
    """It holds a recording b, in which only John speaks."""
    out, folder = shutil.copytree(STORED / "linked-1", tmp_path / "out"), write(tmp_path / "series", "b")
    shutil.copy(folder / "b.wav", folder / "copy.wav")
    (folder / "broken.wav").write_text("no sound")
    done = command("diarize", "link", folder, "-o", out)
    assert (done.returncode, "a copy of" in done.stderr, "broken.wav" in done.stderr) == (1, True, True)
    assert [Diarization.load(out / f"{name}.json").speakers for name in ("b", "b-2")] == [
        ["person_1"],
        ["person_1", "person_2"],
    ]
    assert_refused(
        command("diarize", "link", folder, "-o", out, "--prior", STORED / "prior-4.npz"), "another prior"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "give recordings"), (["-"], "not a pipe"), ([EXAMPLE, "-o", "a.csv"], "a folder")],
)
def test_refusals(arguments, cause):
    assert_refused(command("diarize", "link", *arguments), cause)


def test_in_python_and_two_speakers_of_one_recording_differ():
    results = [
        diarizer.diarize(talk(*lines), sample_rate=RATE, speakers=2)
        for lines in (EPISODES["b"], [("john", 1), ("john", 2)])
    ]
    first, second = (result.speakers for result in diarizer.link(results))
    assert (first, sorted(second)) == (["person_1", "person_2"], ["person_1", "person_3"])
    assert diarizer.link(results, threshold=999)[1].speakers == ["person_3", "person_4"]
    assert diarizer.link([]) == []
    with pytest.raises(TypeError, match="what diarize returns"):
        diarizer.link([EXAMPLE])


def test_an_earlier_result_is_neither_lost_nor_passed_off_as_linked(tmp_path):
    (stale := write(tmp_path, "b") / "b.json").write_text("somebody's work")
    for _ in range(2):
        done = command("diarize", "link", tmp_path, "-o", tmp_path)
        assert (done.returncode, "in the way" in done.stderr, stale.read_text()) == (
            1,
            True,
            "somebody's work",
        )
    stale.unlink()
    assert command("diarize", "link", tmp_path, "-o", tmp_path).returncode == 0
    assert Diarization.load(stale).speakers == ["person_1", "person_2"]


def test_nor_is_one_under_the_number_that_a_namesake_gets(tmp_path):
    out, folder = shutil.copytree(STORED / "linked-1", tmp_path / "out"), write(tmp_path / "series", "b")
    (out / "b-2.json").write_text("somebody's work")
    done = command("diarize", "link", folder, "-o", out)
    assert (done.returncode, "b-2.json is in the way" in done.stderr) == (1, True)
    assert "b-2" not in (out / "people.csv").read_text()
    assert (out / "b-2.json").read_text() == "somebody's work"


@pytest.mark.parametrize("seed", range(3))
def test_made_up_people_are_found_in_any_batches_and_runs(seed, monkeypatch):
    """Scores are not calibrated for such voices, so the threshold is given."""
    monkeypatch.setattr(linking, "_BATCH", 7)
    monkeypatch.setattr(linking, "_SAMPLE", 10)
    rng, rule = np.random.default_rng(seed), Prior.load().match_rule

    def statistics(person):
        own = np.random.default_rng(person)
        for gmm in rule.backgrounds:
            moves = 0.2 * (own.standard_normal(gmm.means.shape) + rng.standard_normal(gmm.means.shape))
            yield Enrolment(counts := 3000 * gmm.weights, counts[:, None] * moves * np.sqrt(gmm.covariances))

    keys = [(str(number), str(person)) for number in range(20) for person in rng.permutation(15)[:3]]
    embeddings = embed([list(statistics(int(person))) for _, person in keys], rule)
    speakers = [linking.one_speaker(*key, each) for key, each in zip(keys, embeddings, strict=True)]
    earlier = linking.people_among([], speakers[:30], 30, rule, 8)
    labels = linking.labels_of(earlier, keys[:30])
    known = [replace(each, label=labels[min(each.speakers)]) for each in earlier]
    later = linking.labels_of(linking.people_among(known, speakers[30:], 60, rule, 8), keys, len(known))
    assert labels.items() <= later.items()
    pairs = {(person, label) for (_, person), label in later.items()}
    assert len(pairs) == len({person for person, _ in pairs}) == len({label for _, label in pairs})
    with pytest.raises(ValueError, match="at most 50,000"):
        linking.people_among([], [], 50_001, rule, None)


@pytest.mark.parametrize("seed", range(5))
def test_the_small_loops_make_the_groups_of_scipys_average_linkage(seed):
    """A point that is there three times has a weight of 3."""
    rng = np.random.default_rng(seed)
    points, weights = rng.uniform(0, 10, (60, 2)), rng.integers(1, 9, 60)
    repeated = hierarchy.fcluster(hierarchy.average(points.repeat(weights, axis=0)), 1.5, "distance")
    expected = repeated[np.cumsum(weights) - 1]
    groups = linking._grouped(-distance.cdist(points, points), weights.astype(float), -1.5)
    assert sorted(map(list, groups)) == sorted(
        list(np.flatnonzero(expected == each)) for each in set(expected)
    )


@pytest.mark.parametrize("threshold", [-np.inf, -1e9])
def test_no_threshold_merges_two_speakers_of_one_recording(threshold):
    result = diarizer.diarize(EXAMPLE)
    assert [len(each.speakers) for each in diarizer.link([result] * 2, threshold=threshold)] == [3, 3]


@pytest.mark.parametrize("damage", ["cut short", "lacks an array"])
def test_a_damaged_file_is_named_with_its_recording_and_the_way_out(tmp_path, damage):
    out, folder = shutil.copytree(STORED / "linked-1", tmp_path / "out"), write(tmp_path / "series", "b")
    [path] = out.glob("voices-heard/*.speakers")
    arrays = {name: array for name, array in np.load(path).items() if name != "0.sums"}
    with path.open("wb") as file:
        np.savez(file, **arrays) if damage == "lacks an array" else file.write(b"PK")
    assert_refused(command("diarize", "link", folder, "-o", out), "delete it and any result of b,")
    path.unlink()
    assert command("diarize", "link", folder, "-o", out).returncode == 0


@pytest.mark.parametrize(
    "listed", [b"{", b"[1]", b'{"KEY": ["b"]}', b'{"KEY": ["b", {"speaker_1": "x"}, {}]}']
)
def test_damaged_labels_are_named_with_the_way_out(tmp_path, listed):
    folder = shutil.copytree(STORED / "linked-1" / "voices-heard", tmp_path / "heard")
    [key] = (path.stem for path in folder.glob("*.speakers"))
    arrays = dict(np.load(folder / "labels.npz")) | {"recordings": listed.replace(b"KEY", key.encode())}
    np.savez(folder / "labels.npz", **arrays)
    with pytest.raises(ValueError, match=r"labels\.npz is damaged; delete it, move the results away"):
        LinkedFolder(folder, Prior.load())


@pytest.mark.slow
def test_real_calls(shared):
    """The shipped weights were fitted on these calls, so this guards against faults and measures nothing."""
    calls = sorted((shared / "data" / "calls").glob("*.flac"))
    results = diarizer.link(map(diarizer.diarize, calls))
    labels, people = np.array(
        [
            (label, people_of(call)[result.channel_of(label)])
            for call, result in zip(calls, results, strict=True)
            for label in result.speakers
        ]
    ).T
    is_linked, is_same = ((each[:, None] == each)[np.triu_indices(len(each), 1)] for each in (labels, people))
    assert is_same[is_linked].mean() >= 0.85
    assert is_linked[is_same].mean() >= 0.8
