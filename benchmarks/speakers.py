"""Speaker recognition on a folder of READER-CHAPTER recordings, and scoring 1,000 models beside scikit-learn.

Each reader enrols the first 60 s of one chapter. Clips of the other chapters are the tests.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from mixtures import best_seconds
from sklearn.mixture import GaussianMixture

from diarizer import Voices
from diarizer.audio import RATE, read_audio
from diarizer.features import Spectrogram
from diarizer.recognition.speakers import THRESHOLD
from diarizer.segmentation.speech import find_speech
from gmmspec import AdaptedModels

CLIPS_PER_CHAPTER = 12


def scores_of(recognizer, chapters, seconds):
    """Each clip's scores, and a mask of its true reader. A clip where no speech is found is used whole, as in --closed-set."""
    scores, readers = [], []
    for reader, sounds in chapters.items():
        for sound in sounds[1:]:
            for first in np.linspace(0, len(sound) - seconds * RATE, CLIPS_PER_CHAPTER).astype(int):
                spectrogram = Spectrogram([sound[first : first + seconds * RATE]])
                speech = find_speech(spectrogram, recognizer.prior)
                scores.append(recognizer.scores(spectrogram, speech | ~speech.any()))
                readers.append(reader)
    return np.array(scores), np.array(readers)[:, None] == recognizer.names


def report_accuracy(recognizer, chapters):
    for seconds in (1, 3, 5):
        scores, true = scores_of(recognizer, chapters, seconds)
        ranked = true.ravel()[np.argsort(scores, axis=None)]
        equal_error = np.maximum(np.cumsum(ranked) / true.sum(), 1 - np.cumsum(~ranked) / (~true).sum()).min()
        right = true[np.arange(len(true)), scores.argmax(axis=1)]
        # A clip is a stranger's when its own reader is left out of the enrolled.
        named = np.where(true, -np.inf, scores).max(axis=1) >= THRESHOLD
        print(
            f"{seconds} s, {len(true)} clips: closed set {right.mean():.1%}, equal error {equal_error:.1%}, "
            f"strangers named {named.mean():.1%}, enrolled missed {1 - np.mean(right & (scores[true] >= THRESHOLD)):.1%}"
        )


def report_speed(background):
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


def main(folder):
    chapters = defaultdict(list)
    for path in sorted(Path(folder).glob("*-*.*"), key=lambda path: -path.stat().st_size):
        chapters[path.stem.split("-")[0]].append(np.concatenate(list(read_audio(path))))
    with tempfile.TemporaryDirectory() as store:
        voices = Voices(store)
        for reader, sounds in chapters.items():
            voices.add(reader, [sounds[0][: 60 * RATE]], RATE)
        report_accuracy(voices.recognizer(), chapters)
        report_speed(voices.recognizer().prior.universal_background)


if __name__ == "__main__":
    main(sys.argv[1])
