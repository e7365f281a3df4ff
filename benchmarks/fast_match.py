"""The gain from the KL fast match: the paper's clustering with the top 3 pairs, and with all pairs.

Usage: python benchmarks/fast_match.py RECORDING...
"""

import sys
import time

from diarizer.audio import read_audio
from diarizer.cluster import cluster
from diarizer.features import Spectrogram
from diarizer.pipeline import speaker_model
from diarizer.prior import Prior
from diarizer.segmentation.speech import find_speech


def main(paths):
    totals = {3: 0.0, None: 0.0}
    for path in paths:
        spectrogram, prior = Spectrogram(read_audio(path)), Prior.load()
        model = speaker_model(spectrogram, find_speech(spectrogram, prior), "paper", prior)
        list(cluster(model))  # Compiles whatever is missing.
        for candidates in totals:
            start = time.perf_counter()
            *_, speakers = cluster(model, candidates)
            totals[candidates] += (seconds := time.perf_counter() - start)
            print(f"{path}: {candidates or 'all'} pairs, {seconds:.2f} s, {len(speakers)} speakers")
    print(f"the fast match makes clustering {totals[None] / totals[3]:.1f} times faster")


if __name__ == "__main__":
    main(sys.argv[1:])
