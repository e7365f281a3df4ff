"""The kernels under every thread order and under AddressSanitizer, and proof that both catch faults."""

import re
import subprocess
from pathlib import Path

import pytest
from emulator.driver import ORDERS
from support import start_python

from gmmspec import BackendError
from gmmspec.backends import CUDA
from gmmspec.backends.protocol import Plan
from gmmspec.tuning import trials
from gmmspec.tuning.spaces import SPACES, Problem


def failing_orders(card, variant):
    frames, mixture = trials.example(Problem("full", "float32", 17, 5, 0), 777 if variant.centred else 5001)
    failures = []
    for card.order in ORDERS:
        try:
            trials.MixtureTrial(frames, mixture).verify(CUDA, Plan(variant, frames.dtype, 1))
        except BackendError:
            failures.append(card.order)
    return failures


@pytest.mark.parametrize(
    "variant", {v.algorithm: v for v in reversed(SPACES["cuda"])}.values(), ids=lambda v: v.name
)
def test_no_order_of_threads_changes_the_result(card, variant):
    assert failing_orders(card, variant) == []


@pytest.mark.parametrize("barrier", range(4))
def test_each_barrier_is_needed_and_its_removal_is_caught(emulate, barrier):
    def remove(source):
        places = list(re.finditer(r"__syncthreads\(\);", source))
        assert len(places) == 4
        return source[: places[barrier].start()] + source[places[barrier].end() :]

    with emulate(remove) as card:
        assert failing_orders(card, SPACES["cuda"][0])


def run_sanitized(
    old="", new="", algorithms=("fused", "v1", "v2a", "v2b", "v3"), forms=("full", "diag"), tasks=()
):
    library = subprocess.run(
        ["g++", "-print-file-name=libasan.so"], capture_output=True, text=True
    ).stdout.strip()
    if not Path(library).is_absolute():
        pytest.skip("needs GCC's AddressSanitizer")
    code = f"""
        from emulator import emulated_gpu, forget_the_device
        from gmmspec.backends import CUDA
        from gmmspec.backends.protocol import Plan, Scores
        from gmmspec.tuning import spaces, trials
        import numpy as np
        first = {{variant.algorithm: variant for variant in reversed(spaces.SPACES["cuda"])}}
        with emulated_gpu(lambda source: source.replace({old!r}, {new!r}), ["-fsanitize=address"]):
            for form in {forms}:
                for algorithm in {algorithms}:
                    forget_the_device()  # So that every buffer is exactly as large as asked for.
                    frames, mixture = trials.example(spaces.Problem(form, "float32", 3, 5, 0), 301)
                    plan = Plan(first[algorithm], frames.dtype, 1)
                    trials.MixtureTrial(frames.reweighted(np.ones(301)), mixture).verify(CUDA, plan)
                    out = Scores(np.empty((1, 301), "f"), np.empty(301, int))
                    CUDA.score(frames[np.arange(301)], mixture, np.array([0, 3]), plan, out)
            for name in {tasks}:
                plan = Plan(spaces.space_for("cuda", name)[0], np.dtype("f"), 1)
                trials.trial_of(spaces.Problem(name, "float32", 3, 5, 333)).verify(CUDA, plan)
    """
    options = {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": Path(__file__).parents[1],
    }
    process = start_python(code, **options)
    errors = process.communicate(timeout=200)[1]
    return process.returncode, errors


@pytest.mark.usefixtures("emulate")
class TestAddressSanitizer:
    def test_no_access_is_out_of_bounds(self):
        status, errors = run_sanitized(tasks=("spectra", "demixing"))
        assert status == 0, errors

    @pytest.mark.parametrize(
        ("old", "new", "algorithm", "report"),
        [
            ("i < TILE * (D + 1);", "i <= TILE * (D + 1);", "fused", "use-after-poison"),
            ("n >= frames.count) return", "n > frames.count) return", "v1", "heap-buffer-overflow"),
        ],
    )
    def test_an_index_off_by_one_is_caught(self, old, new, algorithm, report):
        status, errors = run_sanitized(old, new, [algorithm], ["diag"])
        assert status != 0
        assert report in errors
