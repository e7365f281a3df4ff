"""The system's compiler beside that of the `compiler` extra, which is found because PATH is empty.

Both run the rows of mixtures.py, and diarize an hour made of the given recordings. They take turns, with warm caches.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import cycle
from pathlib import Path

import numpy as np
from contenders import CONTENDERS
from mixtures import ROWS, best_seconds, mfccs, overlapping, print_table

from diarizer.audio import RATE, read_audio
from diarizer.audio.wav import wav_writer

TURNS, ITERATIONS = 4, 4


def write_hour(path, recordings):
    with path.open("wb") as file, wav_writer(file) as write:
        left = 3600 * RATE
        for chunk in (chunk for recording in cycle(recordings) for chunk in read_audio(recording)):
            write(chunk[:left])
            if (left := left - len(chunk)) <= 0:
                return


def write_rows(folder, hour):
    """Speech has too few cepstra for the widest row."""
    for index, (_, *shape) in enumerate(ROWS):
        np.savez(
            folder / f"{index}.npz", *(mfccs([hour] * 3, *shape) if shape[1] < 40 else overlapping(*shape))
        )


def time_rows(folder):
    warnings.simplefilter("ignore")
    seconds = []
    for index, (covariance, *_) in enumerate(ROWS):
        ours = CONTENDERS["gmmspec"](covariance, *np.load(folder / f"{index}.npz").values())
        ours.fit(1)
        seconds.append(best_seconds(lambda ours=ours: ours.fit(ITERATIONS), budget=0.7)[0])
    print(json.dumps(seconds))


def one_turn(folder, environment):
    def output_of(*words):
        return subprocess.run(
            [sys.executable, *words], env=environment, check=True, capture_output=True
        ).stdout

    rows, start = json.loads(output_of(__file__, "--time-rows", folder)), time.perf_counter()
    output_of("-m", "diarizer", folder / "hour.wav", "--backend", "openmp")
    return [*rows, time.perf_counter() - start]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="*")
    parser.add_argument("--time-rows", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time_rows:
        return time_rows(options.time_rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_hour(folder / "hour.wav", options.recordings)
        write_rows(folder, folder / "hour.wav")
        usual = os.environ | {"GMMSPEC_CACHE_DIR": name, "GMMSPEC_COMPILE_AT_ONCE": "1"}
        environments = (usual, usual | {"PATH": "", "CC": ""})
        best = np.min([[one_turn(folder, each) for each in environments] for _ in range(TURNS)], axis=0)
    labels = [f"{ITERATIONS} iterations: {form}, {m}, {d}, {n // 1000}k" for form, m, d, n in ROWS]
    lines = [
        [label, f"{system * 1e3:.1f}", f"{extra * 1e3:.1f}", f"{extra / system:.2f}"]
        for label, system, extra in zip([*labels, "`diarize`, 1 hour"], *best, strict=True)
    ]
    print_table(["Job", "The system's, ms", "The extra's, ms", "Ratio"], lines)


if __name__ == "__main__":
    main()
