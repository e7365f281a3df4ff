"""gmmspec beside scikit-learn, and beside gmmx, torchgmm and pomegranate where they are installed.

All start from the same parameters, in float32, each in a process of its own. Prints Markdown tables.
"""

import argparse
import multiprocessing
import os
import re
import signal
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from contenders import CONTENDERS

ROWS = [
    ("diag", 5, 19, 10_000),
    ("diag", 16, 19, 192_000),
    ("diag", 512, 39, 96_000),
    ("full", 16, 19, 192_000),
    ("full", 4, 2, 960_000),
    ("full", 32, 64, 48_000),
]
SHORT, LONG = 1, 4  # The difference between fits of these lengths leaves out all that is not an iteration.


def overlapping(components, dimensions, count):
    """Unit-variance clusters whose means differ by 0.5 per dimension (RMS), and a start near them."""
    rng = np.random.default_rng(0)
    means = rng.standard_normal((components, dimensions)) * 0.5 / np.sqrt(2)
    frames = means[rng.integers(components, size=count)] + rng.standard_normal((count, dimensions))
    return (means + 0.1 * rng.standard_normal(means.shape)).astype(np.float32), frames.astype(np.float32)


def mfccs(recordings, components, dimensions, count):
    """Standardised cepstra of real speech, and a start at some of them."""
    from diarizer.audio import read_audio
    from diarizer.features import Spectrogram, cepstra

    frames = np.empty((0, dimensions), np.float32)
    for path in recordings:
        if len(frames) < count:
            frames = np.vstack([frames, cepstra(Spectrogram(read_audio(path))[:], dimensions)])[:count]
    frames = (frames - frames.mean(axis=0)) / frames.std(axis=0)
    return frames[np.random.default_rng(0).choice(len(frames), components, replace=False)], frames


def best_seconds(*jobs, budget=1.0, least=2):
    """The shortest time of each job, taking turns for about `budget` seconds."""
    times, deadline = [], time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < deadline:
        times.append([])
        for job in jobs:
            start = time.perf_counter()
            job()
            times[-1].append(time.perf_counter() - start)
    return np.min(times, axis=0)


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def run_one(name, covariance, means, frames, whole_call, default_fit):
    warnings.simplefilter("ignore")
    os.environ["GMMSPEC_COMPILE_AT_ONCE"] = "1"
    # It ends this process. JAX has been seen to hang on two cores.
    signal.alarm(240 if name in ("gmmspec", "sklearn") else 75)
    contender = CONTENDERS[name](covariance, means, frames)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = resident_megabytes("VmRSS"), time.perf_counter()
    contender.fit(SHORT)
    first, memory = time.perf_counter() - start, resident_megabytes("VmHWM") - before
    (short,) = best_seconds(lambda: contender.fit(SHORT), budget=0, least=1) if first < 10 else (first,)
    result = {"memory": memory, "compile": first - short, "step": short}
    result["likelihood"] = float(np.mean(contender.score(), dtype=float))
    if whole_call:
        (result["step"],) = best_seconds(lambda: contender.fit(3), budget=3)
    elif short < 1.5 or name == "sklearn":  # For a slower peer, one iteration is patience enough.
        short, long = best_seconds(lambda: contender.fit(SHORT), lambda: contender.fit(LONG), budget=2)
        result["step"] = (long - short) / (LONG - SHORT)
    if name not in ("gmmspec", "sklearn"):
        return result
    result["score"] = best_seconds(contender.score, budget=0.5)[0]
    if default_fit:
        result["fit"] = best_seconds(contender.default_fit)[0]
    return result


def in_new_process(job, *arguments):
    with (
        tempfile.TemporaryDirectory() as os.environ["GMMSPEC_CACHE_DIR"],
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(job, *arguments).result()


def sgemm_rate():
    matrix = np.ones((2048, 2048), np.float32)
    return 2 * 2048**3 / best_seconds(lambda: matrix @ matrix)[0]


def compare(row, means, frames, names, default_fit):
    results = {}
    for name in names:
        try:
            results[name] = in_new_process(run_one, name, row[0], means, frames, row == ROWS[0], default_fit)
        except (RuntimeError, MemoryError) as error:
            if name in ("gmmspec", "sklearn"):
                raise
            print(f"{name} failed on {row}: {str(error)[:200]}")
    for name, result in results.items():
        if abs(result["likelihood"] / results["sklearn"]["likelihood"] - 1) > 1e-4:
            message = (
                f"{name} disagrees on {row}: {result['likelihood']} for {results['sklearn']['likelihood']}"
            )
            if name == "gmmspec":
                raise SystemExit(message)
            print(message)
    return results


def print_table(header, lines):
    print("\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)))


def report(results, others, sgemm):
    from gmmspec.mixture.parameters import flops_per_frame

    def ratio(found, name, key):
        return f"{found[name][key] / found['gmmspec'][key]:.1f}" if key in found.get(name, {}) else "-"

    steps, rest = [], []
    for (row, data), found in results.items():
        ours, label = found["gmmspec"], f"{row[0]}, {row[1]}, {row[2]}, {row[3] // 1000}k{data}"
        flops = flops_per_frame(*row[:3]) * row[3] * (3 if row == ROWS[0] else 1)
        share = f"{flops / ours['step'] / sgemm:.0%}"
        steps.append([label, f"{ours['step'] * 1e3:.2f}", share, *(ratio(found, n, "step") for n in others)])
        memory = f"{ours['memory']:.0f} / {found['sklearn']['memory']:.0f}"
        gains = [ratio(found, "sklearn", key) for key in ("fit", "score")]
        rest.append([label, *gains, memory, f"{ours['compile']:.1f}"])
    print(f"\nsgemm: {sgemm / 1e9:.0f} GFLOP/s")
    print_table(["covariance, M, D, N", "ms", "share of sgemm", *(f"x {name}" for name in others)], steps)
    print_table(
        [
            "covariance, M, D, N",
            "default fit, x sklearn",
            "scoring, x sklearn",
            "peak MB, ours / sklearn",
            "compile, s",
        ],
        rest,
    )


def plot(results, others, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    rows = {row: found for (row, data), found in results.items() if not data}
    for index, name in enumerate(others):
        gains = [f[name]["step"] / f["gmmspec"]["step"] if name in f else np.nan for f in rows.values()]
        bars = axes.bar(
            np.arange(len(rows)) + (index + 0.5) * 0.8 / len(others) - 0.4, gains, 0.8 / len(others)
        )
        bars.set_label(name)
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(rows)), [f"{c}\nM={m} D={d}\nN={n // 1000}k" for c, m, d, n in rows])
    axes.set(yscale="log", ylim=(1, None), ylabel="times faster per EM iteration", title="gmmspec against")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(ncols=len(others), frameon=False, loc="outside lower center")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="*", default=[], help="recordings for the MFCC rows")
    parser.add_argument("--no-peers", action="store_true", help="compare with scikit-learn only")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    others = ["sklearn", *(name for name in list(CONTENDERS)[2:] if find_spec(name) and not options.no_peers)]
    results, sgemm = {}, 0
    for row in ROWS:
        sgemm = max(sgemm, in_new_process(sgemm_rate))  # A shared machine has slow spells.
        # scikit-learn's default fit of the large rows takes minutes.
        results[row, ""] = compare(row, *overlapping(*row[1:]), ["gmmspec", *others], row[2] == 19)
        if options.speech and row[1] in (16, 512):
            results[row, ", MFCCs"] = compare(
                row, *mfccs(options.speech, *row[1:]), ["gmmspec", "sklearn"], False
            )
    report(results, others, sgemm)
    if options.plot:
        plot(results, others, options.plot)


if __name__ == "__main__":
    main()
