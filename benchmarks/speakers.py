"""The speed of scoring 1,000 enrolled voices, and of linking 10,000 speakers.

python benchmarks/speakers.py

A voice or a speaker is up to 10 s of speech by one of about 500 readers and learners. The hardest case for linking, in
which all speakers differ, needs more people than that, so its voices are made up.
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from conversations import longest_files
from mixtures import best_seconds
from sklearn.mixture import GaussianMixture

from diarizer import Diarization, Turn
from diarizer.audio import RATE, read_audio
from diarizer.corpus.linked_folder import LinkedFolder, key_of
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import as_prior
from diarizer.recognition.speakers import Enrolment, Recognizer
from diarizer.recognition.statistics import statistics_of
from diarizer.segmentation.speech import find_speech
from gmmspec import AdaptedModels, compiling_at_once, one_blas_thread

EXAMPLE = Path(__file__).parents[1] / "examples" / "conversation.opus"
SPEAKERS, FRAMES = 10_000, 1000
# A child's peak memory starts at its parent's size, so a small process stands between.
WITH_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def speech_of(paths, prior):
    """The spectrogram of each that has 3 s of speech or more, and the numbers of those frames."""
    for path in paths:
        spectrogram = Spectrogram(read_audio(path))
        if len(frames := np.flatnonzero(find_speech(spectrogram, prior))) >= 3 * FRAME_RATE:
            yield spectrogram, frames


def excerpts(voices, count, prior):
    """The statistics of so many random stretches of speech, by the voices in turn."""
    rng = np.random.default_rng(0)
    for spectrogram, frames in islice(cycle(voices), count):
        speech = np.zeros(len(spectrogram), bool)
        speech[frames[rng.integers(max(len(frames) - FRAMES, 0) + 1) :][:FRAMES]] = True
        yield statistics_of(spectrogram, speech, prior.match_rule.backgrounds)


def made_up(rng, prior):
    """The statistics of somebody new: those of the background mixtures, with their means moved at random."""
    statistics = []
    for gmm in prior.match_rule.backgrounds:
        counts = FRAMES * gmm.weights
        moves = np.sqrt(0.04 + 1 / counts[:, None]) * rng.standard_normal(gmm.means.shape)
        statistics.append(Enrolment(counts, counts[:, None] * moves * np.sqrt(gmm.covariances)))
    return statistics


def report_naming(voices, prior):
    enrolled = {str(number): each for number, each in enumerate(excerpts(voices, 1000, prior))}
    recognizer = Recognizer(enrolled, prior)
    spectrogram = Spectrogram([np.concatenate(list(read_audio(EXAMPLE)))[2 * RATE : 5 * RATE]])
    [seconds] = best_seconds(lambda: recognizer.scores(spectrogram, np.ones(len(spectrogram), bool)), least=3)
    print(f"1,000 enrolled voices on 3 s: {seconds * 1e3:.0f} ms")


@one_blas_thread()
def report_linking(who, speakers, prior):
    """The whole command, on recordings of two speakers that it has diarized before."""
    result = Diarization((Turn(0, 30, "speaker_1"), Turn(30, 60, "speaker_2")), "", 60)
    with tempfile.TemporaryDirectory() as folder:
        recordings, output = Path(folder, "recordings"), Path(folder, "linked")
        linked = LinkedFolder(output / "voices-heard", prior)
        recordings.mkdir()
        for number in range(SPEAKERS // 2):
            (path := recordings / f"{number}.wav").write_text(str(number))
            linked.add(key_of(path), result, [next(speakers), next(speakers)])
        words = [sys.executable, "-m", "diarizer", "link", recordings, "-o", output]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", WITH_PEAK_MEMORY, *words], check=True, capture_output=True
        )
        seconds, megabytes = time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024
    found = len({row.split(b",")[0] for row in done.stdout.splitlines()[1:]})
    print(f"{SPEAKERS:,} speakers of {who}: {found:,} found in {seconds:.0f} s, at most {megabytes:.0f} MB")


def report_adapted_models(background):
    rng = np.random.default_rng(0)
    frames = background.sample(300, 0)[0].astype(np.float32)
    means = background.means + 0.1 * np.sqrt(background.covariances) * rng.standard_normal(
        (1000, *background.means.shape)
    )
    together, singles = (
        AdaptedModels(background, means),
        [GaussianMixture(covariance_type="diag") for _ in means],
    )
    for single, own in zip(singles, means, strict=True):
        parameters = (background.weights, own, background.covariances**-0.5)
        single.weights_, single.means_, single.precisions_cholesky_ = (
            p.astype(np.float32) for p in parameters
        )
    ours, loop = best_seconds(
        lambda: together.log_likelihood_ratios(frames), lambda: [s.score(frames) for s in singles], least=3
    )
    print(
        f"1,000 models on 3 s: {ours * 1e3:.0f} ms, {loop / ours:.0f} times faster than a scikit-learn loop"
    )


@compiling_at_once()
def main():
    prior, rng = as_prior(None), np.random.default_rng(0)
    files = longest_files("voices") | longest_files("background") | longest_files("learners")
    voices = list(speech_of(files.values(), prior))
    report_naming(voices, prior)
    report_adapted_models(prior.universal_background)
    for some in (voices[:20], voices):
        report_linking(f"{len(some)} people", excerpts(some, SPEAKERS, prior), prior)
    report_linking("made-up people, all different", (made_up(rng, prior) for _ in range(SPEAKERS)), prior)


if __name__ == "__main__":
    main()
