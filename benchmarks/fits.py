"""The time to a fitted mixture on real data, beside scikit-learn and whichever other libraries are installed.

Each library has its own default start and tolerance, and each fit a process of its own. Prints Markdown tables.
"""

import argparse
import multiprocessing
import signal
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import real_data
from default_fits import FITS, PEERS
from mixtures import print_table

SEEDS = (0, 1, 2)
PEER_SECONDS = 90  # Another library is given up after so long, or once one before it has been faster.


def rows(speech):
    """Each row's name, covariance type, number of components, and a function that reads its data."""
    return [
        ("MFCCs", "diag", 16, partial(real_data.mfccs, 500_000, speech)),
        ("MFCCs with deltas", "diag", 512, partial(real_data.mfccs_with_deltas, 200_000, speech)),
        ("MFCCs", "full", 16, partial(real_data.mfccs, 200_000, speech)),
        ("8 x 8 patches", "full", 32, partial(real_data.patches, 100_000)),
        ("Pixels", "full", 8, partial(real_data.pixels, 270_000)),
    ]


def timed_fit(name, covariance, components, frames, seed, limit):
    """Seconds, and the mean log-likelihood of the rows."""
    warnings.simplefilter("ignore")
    fit = partial(FITS[name], covariance)
    if name in ("em", "fast"):
        import gmmspec

        warnings.simplefilter("error", gmmspec.FallbackWarning)
        with gmmspec.compiling_at_once():
            # This fills the cache. For a long fit that is needed only once, and a short one then does the imports.
            if seed == SEEDS[0] or components * frames.size < 2e8:
                fit(components, frames, seed)
            else:
                fit(2, frames[:: len(frames) // 2000], seed)
    else:
        signal.alarm(limit and limit + 30)  # It ends this process.
        fit(2, np.random.default_rng(0).standard_normal((2000, 2), np.float32), seed)  # For the imports.
        signal.alarm(limit)
    time.sleep(0.2)  # Until idle threads have stopped spinning.
    start = time.perf_counter()
    score = fit(components, frames, seed)
    seconds = time.perf_counter() - start
    signal.alarm(0)
    return seconds, float(np.mean(score(), dtype=float))


def in_new_process(name, problem, seed, limit=0):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(timed_fit, name, *problem, seed, limit).result()
    print(f"{name}, seed {seed}: {result[0]:.3f} s, {result[1]:.4f}", file=sys.stderr)
    return result


def fastest_peer(problem, peers):
    """The cells that describe it, for the first seed."""
    cells, limit = ["None", "", ""], PEER_SECONDS
    for name in peers:
        try:
            seconds, likelihood = in_new_process(name, problem, SEEDS[0], int(limit) + 1)
        except Exception as error:  # A library that fails is a result, whatever it raises.
            print(f"{name} did not finish: {str(error)[:100]}", file=sys.stderr)
            continue
        if seconds < limit and np.isfinite(likelihood):
            cells, limit = [name, f"{seconds:.3g}", f"{likelihood:.3f}"], seconds
    return cells


def seconds_per_iteration(components, frames):
    """Of the fast solver on all rows, over two renewals of its lists."""
    import gmmspec

    times = []
    with gmmspec.compiling_at_once():
        gmm = gmmspec.GMM(components, frames.shape[1])
        gmm.train(frames, 20, solver="fast", progress=lambda *_: times.append(time.perf_counter()))
    return (times[19] - times[3]) / 16


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, default=real_data.SPEECH, help="a folder of .opus recordings")
    parser.add_argument("--no-peers", action="store_true", help="compare with scikit-learn only")
    options = parser.parse_args()
    peers = [name for name in PEERS if find_spec(name) and not options.no_peers]
    times, likelihoods, others = [], [], []
    for data, covariance, components, read in rows(options.speech):
        problem = (covariance, components, frames := read())
        label = [data, f"{covariance}, {components}, {frames.shape[1]}, {len(frames) // 1000}k"]
        print(*label, file=sys.stderr)
        # The libraries take turns, so that a slow spell of the machine falls on all.
        runs = [[in_new_process(name, problem, seed) for name in ("sklearn", "em", "fast")] for seed in SEEDS]
        (theirs, em, fast), scores = np.mean(runs, axis=0)[:, 0], np.array(runs)[:, :, 1]
        times.append(
            [
                *label,
                *(f"{each:.3g}" for each in (theirs, em, fast)),
                f"{theirs / em:.1f}",
                f"{theirs / fast:.0f}",
            ]
        )
        gains = scores[:, 1:] - scores[:, :1]
        cells = [f"{gain:+.3f}" for gain in (*gains.mean(axis=0), gains[:, 1].min())]
        likelihoods.append([label[1], f"{scores[:, 0].mean():.3f}", f"{np.ptp(scores[:, 0]):.3f}", *cells])
        others.append([label[1], *fastest_peer(problem, peers)])

    shape = "covariance, M, D, N"
    print_table(["Data", shape, "scikit-learn, s", "`em`, s", "`fast`, s", "`em`, x", "`fast`, x"], times)
    print_table([shape, "scikit-learn", "Its spread", "`em`", "`fast`", "`fast`, worst seed"], likelihoods)
    if peers:
        print_table([shape, "Fastest other library", "Seconds", "Log-likelihood"], others)
    frames = real_data.mfccs_with_deltas(200_000, options.speech)
    few, many = (seconds_per_iteration(components, frames) for components in (512, 4096))
    print(
        f"\nAn iteration of `fast`: {few:.3f} s with 512 components, {many:.3f} s with 4,096, {many / few:.1f} times"
    )


if __name__ == "__main__":
    main()
