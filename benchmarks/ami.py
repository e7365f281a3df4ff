"""Score the 12 AMI meetings of Gonina et al., from your own copy of the corpus.

Recordings are looked for anywhere under the folder, as MEETING.Mix-Headset.wav by default, and
references anywhere under the other, as MEETING.rttm.
"""

import argparse
import time
from pathlib import Path

from diarizer import diarize
from diarizer.corpus.scoring import table
from diarizer.transcripts.annotations import read_rttm
from diarizer.transcripts.scoring import errors

MEETINGS = [
    "IS1000a",
    "IS1001a",
    "IS1001b",
    "IS1001c",
    "IS1003b",
    "IS1003d",
    "IS1006b",
    "IS1006d",
    "IS1008a",
    "IS1008b",
    "IS1008c",
    "IS1008d",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument(
        "--suffix", default=".Mix-Headset.wav", help="such as .Array1-01.wav for the far field"
    )
    parser.add_argument("--method", default="bayes", choices=["bayes", "paper"])
    options = parser.parse_args()
    wanted = [(options.recordings, options.suffix), (options.references, ".rttm")]
    paths = {
        name: [next(folder.rglob(name + suffix), None) for folder, suffix in wanted] for name in MEETINGS
    }
    if missing := [name for name, pair in paths.items() if None in pair]:
        raise SystemExit(f"no recording or no reference for {', '.join(missing)}")
    start = time.perf_counter()
    results = {name: diarize(pair[0], method=options.method) for name, pair in paths.items()}
    speed = sum(result.duration for result in results.values()) / (time.perf_counter() - start)
    truth = {
        name: [turn for turns in read_rttm(pair[1]).values() for turn in turns]
        for name, pair in paths.items()
    }
    for title, collar, skip in [
        ("0.25 s collar, without overlap", 0.25, True),
        ("0.25 s collar", 0.25, False),
        ("strict", 0, False),
    ]:
        print(
            f"{title}\n{table({name: errors(truth[name], results[name], collar, skip) for name in MEETINGS})}\n"
        )
    print(f"{speed:.0f} times real time")


if __name__ == "__main__":
    main()
