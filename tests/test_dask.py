"""With real worker processes on loopback."""

import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import dask.array
import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import EXAMPLE, clusters, command

from gmmspec import HMM, GaussianMixture

BIN = Path(sys.executable).parent
X = clusters(4, 11, 3000, 0.9)[0]


@pytest.fixture
def cluster():
    """A client, and a function that starts a worker as a user would."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with ExitStack() as stack:
        client = stack.enter_context(Client(stack.enter_context(LocalCluster(n_workers=0, **options))))

        def start_worker():
            flags = [
                "--nthreads",
                "1",
                "--no-nanny",
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            worker = stack.enter_context(
                subprocess.Popen(
                    [BIN / "dask", "worker", client.scheduler.address, *flags], stderr=subprocess.DEVNULL
                )
            )
            stack.callback(worker.kill)
            return worker

        yield client, start_worker


@pytest.mark.slow
def test_fits_survive_a_killed_and_a_late_worker(cluster):
    client, start_worker = cluster
    first, _ = start_worker(), start_worker()
    client.wait_for_workers(2, timeout=60)

    def upheaval(iteration, _):
        if iteration == 2 and first.poll() is None:
            first.kill()
            start_worker()

    weights, blocks = np.arange(3000) % 3, dask.array.from_array(X, chunks=(700, 6)).persist()
    spread = GaussianMixture(4, random_state=0, tol=1e-5, progress=upheaval).fit(
        blocks, sample_weight=weights
    )
    alone = GaussianMixture(4, random_state=0, tol=1e-5).fit(X, sample_weight=weights)
    assert first.poll() is not None
    np.testing.assert_allclose(spread.covariances_, alone.covariances_, atol=1e-10)
    np.testing.assert_allclose(spread.score_samples(blocks), alone.score_samples(X))

    sequences = np.array_split(X, 40)
    spread, alone = (
        HMM(3, 2).train(data, 3) for data in (dask.bag.from_sequence(sequences, npartitions=3), sequences)
    )
    np.testing.assert_allclose(spread.history, alone.history, rtol=1e-12)
    np.testing.assert_allclose(spread.transitions, alone.transitions, atol=1e-12)


@pytest.mark.slow
def test_a_corpus_survives_them_too_and_a_rerun_skips(cluster, tmp_path):
    client, start_worker = cluster
    (corpus := tmp_path / "in").mkdir()
    for number in range(8):
        shutil.copy(EXAMPLE, corpus / f"{number}.opus")
    first, arguments = (
        start_worker(),
        [corpus, "-o", tmp_path / "out", "--scheduler", client.scheduler.address],
    )
    with subprocess.Popen([BIN / "diarize", *arguments]) as run:
        while not list(tmp_path.glob("out/*.rttm")) and run.poll() is None:
            time.sleep(0.01)
        first.kill()
        assert len(list(tmp_path.glob("out/*.rttm"))) < 8
        start_worker()
        assert run.wait(120) == 0
    expected = command("diarize", EXAMPLE).stdout
    assert [(tmp_path / f"out/{n}.rttm").read_text() for n in range(8)] == [
        expected.replace("conversation", str(n)) for n in range(8)
    ]

    (tmp_path / "out/3.rttm").unlink()
    (corpus / "bad.wav").write_text("not sound")
    done = command("diarize", *arguments[:3], "--jobs", 2)
    assert done.returncode == 1
    assert "skipping 7 finished" in done.stderr
    assert "bad.wav is not a sound file" in done.stderr
    assert len(list(tmp_path.glob("out/*.rttm"))) == 8

    done = command("diarize", corpus / "0.opus", *arguments[1:3], "--jobs", 1, "--speakers", 2)
    assert (done.returncode, "replacing 1 result" in done.stderr) == (0, True)
    assert "speaker_3" not in (tmp_path / "out/0.rttm").read_text()
