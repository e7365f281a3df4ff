"""The kernels under every thread order and under AddressSanitizer, and proof that both catch faults."""

import re
import subprocess
from pathlib import Path

import pytest
from emulator.driver import ORDERS
from support import STORED, start_python

from gmmspec.backends import CUDA
from gmmspec.mixture.kernels.em import STATISTICS

FULL = STATISTICS["full"]
FIRST_OF_EACH = {variant.name.partition("-")[0]: variant for variant in reversed(FULL.variants("cuda"))}


def failing_orders(card, variant):
    trial = FULL.trial(FULL.problem(17, 5, 777 if variant.centred else 5001))
    failures = []
    for card.order in ORDERS:
        if trial.fault(CUDA, variant, 1):
            failures.append(card.order)
    return failures


@pytest.mark.parametrize("variant", FIRST_OF_EACH.values(), ids=lambda variant: variant.name)
@pytest.mark.slow
def test_no_order_of_threads_changes_the_result(card, variant):
    assert failing_orders(card, variant) == []


@pytest.mark.parametrize("barrier", range(4))
@pytest.mark.slow
def test_each_barrier_is_needed_and_its_removal_is_caught(emulate, barrier):
    def remove(source):
        places = list(re.finditer(r"__syncthreads\(\);", source))
        assert len(places) == 4
        return source[: places[barrier].start()] + source[places[barrier].end() :]

    with emulate(remove) as card:
        assert failing_orders(card, FIRST_OF_EACH["fused"])


def run_sanitized(
    old="", new="", algorithms=("fused", "v1", "v2a", "v2b", "v3"), forms=("full", "diag"), others=()
):
    library = subprocess.run(
        ["g++", "-print-file-name=libasan.so"], capture_output=True, text=True
    ).stdout.strip()
    if not Path(library).is_absolute():
        pytest.skip("needs GCC's AddressSanitizer")
    code = f"""
        from emulator import emulated_gpu, forget_the_device
        from gmmspec import declared_kernels
        from gmmspec.backends import CUDA
        import numpy as np
        kernels = declared_kernels()
        with emulated_gpu(lambda source: source.replace({old!r}, {new!r}), ["-fsanitize=address"]):
            for form in {forms}:
                kernel, scoring = kernels[form], kernels["score_" + form]
                first = {{each.name.partition("-")[0]: each for each in reversed(kernel.variants("cuda"))}}
                for algorithm in {algorithms}:
                    forget_the_device()  # So that every buffer is exactly as large as asked for.
                    frames, mixture, *rest = kernel.example(kernel.problem(3, 5, 301))
                    kernel.trial_on((frames.reweighted(np.ones(301)), mixture, *rest)).verify(CUDA, first[algorithm], 1)
                    inputs = (frames[np.arange(301)], mixture, np.array([0, 3]), False, frames.dtype)
                    outputs = (np.empty((1, 301), "f"), np.empty(301, int), None)
                    variant = scoring.variants("cuda")[-1 if first[algorithm].centred else 0]
                    scoring.trial_on(inputs + outputs).job(CUDA, variant, 1)()
            for name in {others}:
                kernel = kernels[name]
                kernel.trial(kernel.problem(3, 5, 333)).verify(CUDA, kernel.variants("cuda")[0], 1)
    """
    options = {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": STORED.parent,
    }
    process = start_python(code, **options)
    errors = process.communicate(timeout=200)[1]
    return process.returncode, errors


@pytest.mark.usefixtures("emulate")
class TestAddressSanitizer:
    @pytest.mark.slow
    def test_no_access_is_out_of_bounds(self):
        status, errors = run_sanitized(others=("spectra", "demixing", "truncated_diag", "truncated_full"))
        assert status == 0, errors

    @pytest.mark.parametrize(
        ("old", "new", "algorithm", "report"),
        [
            ("i < TILE * (D + 1);", "i <= TILE * (D + 1);", "fused", "use-after-poison"),
            ("n < frames.count) scores", "n <= frames.count) scores", "v1", "heap-buffer-overflow"),
        ],
    )
    @pytest.mark.slow
    def test_an_index_off_by_one_is_caught(self, old, new, algorithm, report):
        status, errors = run_sanitized(old, new, [algorithm], ["diag"])
        assert status != 0
        assert report in errors
