"""The real data on which whole fits are timed. All of it is float32, and none is standardised."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d

from diarizer.audio import read_audio
from diarizer.features import Spectrogram, cepstra
from diarizer.features.cepstral import deltas

SPEECH = Path(__file__).parents[2] / "shared/data/background"


def _speech_features(folder, features_of, count):
    parts = []
    for path in sorted(Path(folder).glob("*.opus")):
        parts.append(features_of(Spectrogram(read_audio(path))[:]))
        if sum(map(len, parts)) >= count:
            return np.concatenate(parts)[:count].astype(np.float32)
    raise SystemExit(f"{folder} must hold {count / 6000:.0f} minutes of speech in .opus files")


def mfccs(count, folder=SPEECH):
    """19 cepstra."""
    return _speech_features(folder, lambda energies: cepstra(energies, 19), count)


def mfccs_with_deltas(count, folder=SPEECH):
    """13 cepstra, their slopes, and the slopes of those."""

    def features_of(energies):
        static = cepstra(energies, 13)
        return np.hstack([static[4:-4], deltas(static)[2:-2], deltas(deltas(static))])

    return _speech_features(folder, features_of, count)


def patches(count, side=8):
    """Grey squares from 0 to 1, half from each of scikit-learn's two sample images."""
    greys = [image.mean(axis=2) / 255 for image in load_sample_images().images]
    squares = [
        extract_patches_2d(grey, (side, side), max_patches=count // 2, random_state=0) for grey in greys
    ]
    return np.concatenate(squares).reshape(-1, side * side).astype(np.float32)


def pixels(count):
    """Colours from 0 to 1, evenly spaced over both images."""
    colours = np.concatenate([image.reshape(-1, 3) for image in load_sample_images().images])
    return (colours[:: len(colours) // count][:count] / 255).astype(np.float32)
