"""`--transcribe` on real calls, beside the same model on the whole file.

python benchmarks/transcription.py FOLDER --model small

FOLDER is one that accuracy.py has filled. Each call gets a prior that was fitted without its voices. The design was
chosen on the first ten calls, so the others are reported apart. Times include reading the sound and any diarizing,
and leave out loading the model.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from conversations import SHARED
from folds import prior_for, recordings_in
from mixtures import print_table
from word_errors import Counts, counts, reference_of, tokens

import diarizer
from diarizer.audio import read_audio
from diarizer.transcription.whisper import DEFAULT_MODEL, Whisper

CHOSEN_ON = 10


def contenders(model, language):
    whisper = Whisper(model, language)

    def whole_file(path, _prior):
        segments, _ = whisper._model.transcribe(np.concatenate(list(read_audio(path))), language=language)
        return [(segment.text, None) for segment in segments]

    def ours(channels, path, prior):
        pipeline = diarizer.Pipeline(
            diarizer.Settings(channels=channels, language=language), prior=prior, transcriber=whisper
        )
        return [(said.text, said.speaker) for said in pipeline.run(path).transcript or ()]

    return {
        "The whole file": whole_file,
        "Ours, mixed": partial(ours, "mixed"),
        "Ours, stereo": partial(ours, None),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--language")
    options = parser.parse_args()
    ways = contenders(options.model, options.language)
    calls = [
        (SHARED / "data" / "calls" / f"{recording.path.stem}.flac", prior_for(recording))
        for recording in recordings_in(options.folder, "calls")
    ]
    ways["Ours, mixed"](*calls[0])  # It compiles the kernels.
    found, seconds = {name: [] for name in ways}, dict.fromkeys(ways, 0.0)
    for path, prior in calls:
        for name, transcribe in ways.items():  # In turn, so that a slow spell of the machine hits all alike.
            began = time.perf_counter()
            said = transcribe(path, prior)
            seconds[name] += time.perf_counter() - began
            found[name].append(counts(reference_of(path.with_suffix(".stm")), tokens(said)))
    rows = []
    for name, each in found.items():
        every, rest = (Counts(*np.sum(some or each, axis=0)) for some in (each, each[CHOSEN_ON:]))
        speakers = f"{rest.with_right_speaker / rest.paired:.1%}" if name.startswith("Ours") else ""
        errors = (f"{some.errors / some.words:.1%}" for some in (rest, every))
        rows.append([name, *errors, speakers, f"{seconds[name]:.0f}"])
    print_table(
        ["", "Word error, last ten", "Word error, all", "Right speaker, last ten", "Seconds, all"], rows
    )


if __name__ == "__main__":
    main()
