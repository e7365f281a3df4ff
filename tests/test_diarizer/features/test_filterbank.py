"""The filter bank's kernel against independent computations."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from diarizer.features import Spectrogram
from diarizer.features.filterbank import bands_between


@given(st.integers(0, 5000), st.lists(st.integers(0, 5000), max_size=4))
def test_the_filterbank_equals_numpys_however_the_sound_is_cut(length, cuts):
    sound = np.random.default_rng(length).standard_normal(length).astype(np.float32)
    found = Spectrogram(np.split(sound, sorted(cuts)), "openmp")
    assert len(found) == length // 160
    np.testing.assert_allclose(found[:], Spectrogram([sound], "numpy")[:], atol=0.005)


def test_a_tone_lands_in_its_band_and_at_its_time():
    sound = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000) * (np.arange(16_000) // 160 == 50)
    energies = Spectrogram([sound])[:]
    frame, band = np.unravel_index(energies.argmax(), energies.shape)
    assert frame == 50
    assert band in range(64)[bands_between(950, 1050)]
