"""Threads, extreme shapes, memory, growth with N, and the time of a first call."""

import os
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from contenders import CONTENDERS
from mixtures import ROWS, best_seconds, in_new_process, overlapping, print_table, resident_megabytes
from threadpoolctl import ThreadpoolController

os.environ["GMMSPEC_COMPILE_AT_ONCE"] = "1"  # It is the kernels that are measured here.


def ours(covariance, *shape):
    warnings.simplefilter("ignore")
    return CONTENDERS["gmmspec"](covariance, *overlapping(*shape))


def thread_gain(row):
    def fit(threads):
        with limits.limit(limits=threads):
            contender.fit(5)

    contender = ours(*row)
    limits = ThreadpoolController()
    one, two = best_seconds(partial(fit, 1), partial(fit, 2), budget=3)
    return [str(row), f"{one / two:.2f}"]


def against_sklearn(row):
    pair = ours(*row), CONTENDERS["sklearn"](row[0], *overlapping(*row[1:]))
    cells = [str(row)]
    for job in ("default_fit", "score"):
        seconds = []
        for contender in pair:
            if job == "score":
                contender.fit(1)
            time.sleep(0.2)  # Until the other library's threads have stopped spinning.
            seconds.append(best_seconds(getattr(contender, job), budget=0.3, least=2)[0])
        cells.append(f"{seconds[1] / seconds[0]:.1f}")
    return cells


def growth():
    large = ours("diag", 64, 19, 1_000_000)
    small = CONTENDERS["gmmspec"]("diag", large.means, large.frames)
    large.frames = np.tile(large.frames, (10, 1))
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    large.fit(2)
    extra = resident_megabytes("VmHWM") - before
    short, long = best_seconds(partial(small.fit, 2), partial(large.fit, 2), least=5)
    return f"N = 10M, D = 19, M = 64: {extra:.0f} MB extra, {long / short:.1f} times as long as N = 1M"


def first_call(row):
    contender = ours(*row)
    first, later = (best_seconds(contender.default_fit, budget=0, least=1)[0] for _ in range(2))
    return [str(row), f"{first - later:.1f}"]


def main():
    print_table(["shape", "two threads, x one"], [in_new_process(thread_gain, row) for row in ROWS[1:]])
    shapes = [(3, 4, 150), (2, 1, 1000), (8, 128, 5000), (4, 512, 5000)]
    rows = [(covariance, *shape) for shape in shapes for covariance in ("diag", "spherical", "tied", "full")]
    print_table(
        ["shape", "default fit, x sklearn", "scoring, x sklearn"], [against_sklearn(row) for row in rows]
    )
    print(f"\n{in_new_process(growth)}")
    rows = [
        (covariance, 4, dimensions, 5000) for covariance in ("diag", "full") for dimensions in (2, 19, 512)
    ]
    print_table(
        ["shape", "compiling for a default fit, s"], [in_new_process(first_call, row) for row in rows]
    )


if __name__ == "__main__":
    main()
