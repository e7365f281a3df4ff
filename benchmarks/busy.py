"""What a diarization costs on a machine whose every core has other work, against its fair share.

Beside one busy process on each core, a program gets half of the machine, and so should take twice as long.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from diarizer_speed import run, write_sound


@contextmanager
def other_work():
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, {core})
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+", help="16 kHz mono WAV files")
    recordings = parser.parse_args().recordings
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (5, 60):
            write_sound(path := Path(folder, "sound.wav"), recordings, 60 * minutes)
            idle = median(run(path)[0] for _ in range(3))
            with other_work():
                busy = median(run(path)[0] for _ in range(3))
            print(
                f"{minutes} min: {idle:.2f} s alone, {busy:.2f} s when busy, {busy / idle / 2:.2f} times its share"
            )


if __name__ == "__main__":
    main()
