import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pytest
import sqlalchemy as sa
from support import STORED, assert_refused, clusters, command, finish, start_at, start_python

from gmmspec import FallbackWarning, Problem, StoreError, declared_kernels
from gmmspec.backends import OPENMP as CPU
from gmmspec.mixture import passes
from gmmspec.mixture.kernels.em import STATISTICS
from gmmspec.tuning import choose, measure, store, tune
from gmmspec.tuning.timings import Timing, read_timings, shipped_timings, write_timings

KERNEL = STATISTICS["diag"]
PROBLEM = Problem("diag", "float32", 8, 11, 4096)


def contest(winner, problem=PROBLEM, **changes):
    key = ("openmp", *CPU.device(), 2, KERNEL.version, *problem)
    rows = [Timing(*key, v.name, 1.0 if v.name == winner else 2.0, None, "2026") for v in KERNEL.variants()]
    return [replace(row, **changes) for row in rows]


def chosen(problem=PROBLEM):
    choose.refresh()
    ranking, reason, _ = KERNEL.choose(problem, threads=2)
    return ranking[0].name, reason


def test_the_order_of_trust(database, monkeypatch):
    assert "default" in chosen()[1]
    shipped = contest("sparse-96", device="a relative")
    monkeypatch.setattr(choose, "shipped_timings", lambda: shipped)
    assert chosen()[0] == "sparse-96"
    shipped += contest("sparse-384")
    assert chosen() == ("sparse-384", "from variants_db for this device, at this key")
    store.add(contest("centred-96", PROBLEM._replace(components=64)))
    assert chosen()[0] == "centred-96"
    assert "nearest" in chosen()[1]
    store.add(contest("centred-384", PROBLEM._replace(components=9)))
    assert chosen() == ("centred-384", "measured on this device, at this key")


@pytest.mark.parametrize("change", [{"device": "another"}, {"template_version": 99}, {"form": "full"}])
def test_timings_of_something_else_are_not_used(database, change):
    store.add(contest("centred-96", **change))
    assert "default" in chosen()[1]


def test_a_fit_runs_the_variant_that_the_database_names(database, monkeypatch):
    store.add(contest("sparse-384"))
    used, real = [], KERNEL.execute
    monkeypatch.setattr(KERNEL, "execute", lambda *a: used.append(a[1].name) or real(*a))
    frames, means = clusters(8, 11, 4096, 1, dtype="float32")
    start_at(means, "diag", threads=2).train(frames, 2)
    assert used == ["sparse-384"] * 2


def test_separated_components_have_their_own_key(database):
    apart = PROBLEM._replace(frames=10**6, separated=True)
    store.add(contest("sparse-96", apart) + contest("centred-96", apart._replace(separated=False)))
    for spread, winner in ((0.5, "centred-96"), (5, "sparse-96")):
        mixture = start_at(clusters(8, 11, 8, spread)[1], "diag")._mixture
        assert chosen(passes.problem_of(mixture, np.dtype("float32"), 10**6))[0] == winner


def test_a_wrong_variant_is_recorded_and_never_chosen(database, monkeypatch):
    real = KERNEL.execute
    monkeypatch.setattr(KERNEL, "execute", lambda *a: real(*a) * (1.01 if a[1].name.endswith("-96") else 1))
    store.add(measure.time_variants(KERNEL, CPU, PROBLEM, 2, rounds=1))
    failures = {timing.variant for timing in store.read() if "disagrees" in (timing.error or "")}
    assert failures == {variant.name for variant in KERNEL.variants() if variant.tile == 96} != set()
    choose.refresh()
    assert set(KERNEL.choose(PROBLEM, threads=2).ranking) == {v for v in KERNEL.variants() if v.tile != 96}


def test_only_a_long_job_is_measured_unasked(database, monkeypatch):
    frames, means = clusters(8, 11, 4096, dtype="float32")
    start_at(means, "diag").train(frames, 2)
    assert store.read() == []
    monkeypatch.setattr(tune, "_FLOPS_WORTH_TUNING", 1)
    start_at(means, "diag").train(frames, 2).train(frames, 2)
    assert len(store.read()) == len(KERNEL.variants())


@pytest.mark.parametrize("trouble", ["garbage", "locked", "newer", "bad url"])
def test_a_troubled_database_never_fails_a_fit(database, monkeypatch, trouble):
    store.add(contest("sparse-96"))
    monkeypatch.setattr(tune, "_FLOPS_WORTH_TUNING", 1)
    monkeypatch.setattr(store, "_READ_PATIENCE", 0)
    monkeypatch.setattr(store, "_WRITE_PATIENCE", 0)
    with closing(sqlite3.connect(database, isolation_level=None)) as other:
        if trouble == "garbage":
            database.write_bytes(b"not a database" * 100)
        elif trouble == "bad url":
            monkeypatch.setenv("GMMSPEC_DB", "nonsense")
        else:
            other.execute(
                "BEGIN EXCLUSIVE" if trouble == "locked" else "UPDATE gmmspec_schema SET version = 9"
            )
        frames, means = clusters(8, 11, 500, dtype="float32")
        with pytest.warns(FallbackWarning, match="going on without it"):
            assert len(start_at(means, "diag").train(frames, 2).history) == 2


@pytest.fixture(params=["sqlite", "postgresql"])
def any_database(request, database, monkeypatch):
    if request.param == "postgresql":
        if not (url := os.environ.get("GMMSPEC_TEST_POSTGRES")):
            pytest.skip("set GMMSPEC_TEST_POSTGRES to the URL of a scratch server")
        # A database for each test, since they run side by side.
        server, name = sa.create_engine(url, isolation_level="AUTOCOMMIT"), f"test_{uuid4().hex}"
        with server.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        server.dispose()
        monkeypatch.setenv("GMMSPEC_DB", server.url.set(database=name).render_as_string(hide_password=False))


def test_concurrent_tuners_lose_nothing(any_database):
    code = """
        import os
        from gmmspec.tuning import store
        from gmmspec.tuning.timings import Timing
        def row(device, n):
            return Timing("openmp", device, "f", 2, 1, "diag", "float32", 8, 8, 2**33 + n, True, "v", 0.1, None, "now")
        for n in range(10):
            store.add([row("common", n), row(str(os.getpid()), n)])
    """
    for process in [start_python(code) for _ in range(4)]:
        finish(process)
    assert len(store.read()) == 50
    assert store.forget("common") == 10


def test_an_import_that_others_overtake_again_and_again(any_database, monkeypatch):
    rows = [
        Timing("openmp", "d", "f", 2, 1, "diag", "float32", 8, 8, n, True, "v", 0.1, None, "now")
        for n in range(1, 6)
    ]
    not_there, overtaking = store._not_there, rows[:3]

    def overtaken(*arguments):
        found = not_there(*arguments)
        if overtaking:
            with monkeypatch.context() as plain:
                plain.setattr(store, "_not_there", not_there)
                store.add([overtaking.pop()])
        return found

    monkeypatch.setattr(store, "_not_there", overtaken)
    assert store.add(rows) == 2
    assert len(store.read()) == 5


@pytest.mark.slow
def test_autotune_info_export_forget_import(any_database, tmp_path):
    shape = ["-M", 8, "-D", 11, "-N", 4096, "--covariance", "diag", "--backend", "openmp"]
    winner = command("gmmspec", "autotune", *shape).stdout.splitlines()[-2].split()[5]
    measured = store.read()
    seconds = {t.variant: t.seconds for t in measured if not t.separated}
    assert seconds[winner] == min(seconds.values())
    assert "measured on this device, at this key" in command("gmmspec", "info", *shape).stdout
    assert "D = 11" in command("gmmspec", "info", *shape, "--source").stdout
    command("gmmspec", "db", "export", tmp_path / "timings.json")
    command("gmmspec", "db", "forget")
    assert store.read() == []
    for _ in range(2):
        assert command("gmmspec", "db", "import", tmp_path / "timings.json").returncode == 0
    assert store.read() == measured


def test_bad_requests_get_one_line(database, tmp_path):
    assert_refused(command("gmmspec", "info", "-M", 3), "give all of")
    assert_refused(command("gmmspec", "db", "import", tmp_path / "absent.json"), "No such file")
    write_timings(tmp_path / "bad.json", contest("sparse-96", components=0))
    assert_refused(command("gmmspec", "db", "import", tmp_path / "bad.json"), "row 1")


def test_a_password_is_never_shown(monkeypatch):
    monkeypatch.setenv("GMMSPEC_DB", "nodriver://me:secret@localhost/db?password=secret")
    with pytest.raises(StoreError) as caught:
        store.read()
    assert "secret" not in str(caught.value)


def test_a_database_and_an_export_of_format_1_open(database):
    shutil.copy(STORED / "tuning-1.sqlite", database)
    timings = read_timings(STORED / "timings-1.json")
    assert store.read() == timings
    assert [(t.variant, t.seconds, t.error) for t in timings] == [("a-1", 0.5, None), ("b-2", None, "failed")]


def test_shipped_timings_are_of_the_present_variants():
    kernels = declared_kernels()
    files = sorted((STORED.parents[1] / "variants_db").glob("*.json"))
    assert shipped_timings() == [timing for file in files for timing in read_timings(file)] != []
    for timing in shipped_timings():
        assert timing.template_version == kernels[timing.form].version
        assert timing.variant in {variant.name for variant in kernels[timing.form].variants(timing.backend)}


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("full", [f"{kind}-{tile}" for kind in ("expanded", "sparse", "centred") for tile in (384, 192, 96)]),
        ("spectra", ["tile-32", "tile-16", "tile-64"]),
        ("demixing", ["tile-8", "tile-16", "tile-32"]),
    ],
)
def test_timings_in_a_database_of_format_1_still_decide(database, form, names):
    shutil.copy(STORED / "tuning-1.sqlite", database)
    columns = "id, backend, device, family, threads, template_version, form, dtype, components, dimensions, frames, separated, variant, seconds, measured_at"
    with closing(sqlite3.connect(database)) as connection, connection:
        for place, name in enumerate(reversed(names), 1):
            row = (
                name,
                "openmp",
                *CPU.device(),
                2,
                1,
                form,
                "float32",
                4,
                8,
                4096,
                False,
                name,
                place,
                "2026",
            )
            connection.execute(f"INSERT INTO gmmspec_timings ({columns}) VALUES ({', '.join('?' * 15)})", row)
    kernel = declared_kernels()[form]
    ranking, reason, measured = kernel.choose(kernel.problem(4, 8, 4096), threads=2)
    assert [variant.name for variant in ranking[: len(names)]] == names[::-1]
    assert reason == "measured on this device, at this key"
    assert measured == (len(ranking) == len(names))


def test_a_key_is_not_measured_while_a_variant_lacks_its_timing(database):
    store.add(contest("sparse-96")[1:])
    assert not KERNEL.choose(PROBLEM, threads=2).measured


def test_autotune_can_list_every_variant(database):
    done = command("gmmspec", "autotune", "--kernel", "spectra", "-M", 9, "-D", 8, "-N", 99, "--all")
    listed = {word for line in done.stdout.splitlines() for word in line.split()}
    assert {variant.name for variant in declared_kernels()["spectra"].variants()} <= listed
