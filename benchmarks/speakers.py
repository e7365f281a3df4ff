"""The speed of scoring 1,000 enrolled voices, and of linking 10,000 speakers.

python benchmarks/speakers.py

The voices are made up: each has the statistics of the background mixtures, with their means moved at random.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from mixtures import best_seconds
from sklearn.mixture import GaussianMixture

from diarizer import Diarization, Turn
from diarizer.audio import RATE, read_audio
from diarizer.corpus.linked_folder import LinkedFolder, key_of
from diarizer.features import Spectrogram
from diarizer.prior import as_prior
from diarizer.recognition.speakers import Enrolment, Recognizer
from gmmspec import AdaptedModels, compiling_at_once

EXAMPLE = Path(__file__).parents[1] / "examples" / "conversation.opus"
SPEAKERS, FRAMES = 10_000, 3000


def made_up(person, rng, prior):
    """The statistics of 30 s by this person."""
    own, statistics = np.random.default_rng(person), []
    for gmm in prior.match_rule.backgrounds:
        counts = FRAMES * gmm.weights
        moves = 0.2 * own.standard_normal(gmm.means.shape) + rng.standard_normal(gmm.means.shape) / np.sqrt(
            counts[:, None]
        )
        statistics.append(Enrolment(counts, counts[:, None] * moves * np.sqrt(gmm.covariances)))
    return statistics


def report_naming(prior):
    rng = np.random.default_rng(0)
    recognizer = Recognizer({str(person): made_up(person, rng, prior) for person in range(1000)}, prior)
    spectrogram = Spectrogram([np.concatenate(list(read_audio(EXAMPLE)))[2 * RATE : 5 * RATE]])
    [seconds] = best_seconds(lambda: recognizer.scores(spectrogram, np.ones(len(spectrogram), bool)), least=3)
    print(f"1,000 enrolled voices on 3 s: {seconds * 1e3:.0f} ms")


def report_linking(prior, people):
    """The whole command, on recordings of two speakers that it has diarized before."""
    rng, result = (
        np.random.default_rng(0),
        Diarization((Turn(0, 30, "speaker_1"), Turn(30, 60, "speaker_2")), "", 60),
    )
    with tempfile.TemporaryDirectory() as folder:
        recordings, output = Path(folder, "recordings"), Path(folder, "linked")
        linked = LinkedFolder(output / "voices-heard", prior)
        recordings.mkdir()
        for number, pair in enumerate((np.arange(SPEAKERS) % people).reshape(-1, 2).tolist()):
            (path := recordings / f"{number}.wav").write_text(str(number))
            linked.add(key_of(path), result, [made_up(person, rng, prior) for person in pair])
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "diarizer", "link", recordings, "-o", output],
            check=True,
            capture_output=True,
        )
        seconds, megabytes = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024,
        )
    found = len({row.split(b",")[0] for row in done.stdout.splitlines()[1:]})
    print(
        f"{SPEAKERS:,} speakers of {people:,} people: {found:,} found in {seconds:.0f} s, at most {megabytes:.0f} MB"
    )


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
    report_naming(prior := as_prior(None))
    report_adapted_models(prior.universal_background)
    for people in (20, 1000, SPEAKERS):  # The memory is that of the largest run so far.
        report_linking(prior, people)


if __name__ == "__main__":
    main()
