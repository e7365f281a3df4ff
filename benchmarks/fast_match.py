"""The gain from the KL fast match: the paper's clustering with the top 3 pairs, and with all pairs.

Usage: python benchmarks/fast_match.py RECORDING...
"""

import sys
import time

from diarizer import Pipeline, Settings
from diarizer.cluster import cluster


def main(paths):
    pipeline = Pipeline(Settings(method="paper"))
    totals = {3: 0.0, None: 0.0}
    for path in paths:
        features = pipeline.read(path)
        model = pipeline.speaker_model(features, pipeline.segment(features))
        list(cluster(model))  # Compiles whatever is missing.
        for candidates in totals:
            start = time.perf_counter()
            *_, speakers = cluster(model, candidates)
            totals[candidates] += (seconds := time.perf_counter() - start)
            print(f"{path}: {candidates or 'all'} pairs, {seconds:.2f} s, {len(speakers)} speakers")
    print(f"the fast match makes clustering {totals[None] / totals[3]:.1f} times faster")


if __name__ == "__main__":
    main(sys.argv[1:])
