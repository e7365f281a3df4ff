"""Simulated rooms, and scores of separation, by pyroomacoustics and least squares."""

import numpy as np
import pyroomacoustics as pra
from scipy.signal import oaconvolve, stft

RATE = 16_000
_ANGLES = np.arange(8) * np.pi / 4
CIRCLE = 0.1 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES])


def heard(sound, microphones, azimuth, elevation=15, distance=1.4, reverberation=0.3, order=20):
    """One talker at the microphones of a 6 x 5 x 2.8 m room, (samples, channels)."""
    size, centre = [6, 5, 2.8], np.array([3.05, 2.45, 1.2])
    absorption, needed = pra.inverse_sabine(reverberation, size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=min(order, needed))
    around, up = np.radians([azimuth, elevation])
    room.add_source(
        centre + distance * np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    )
    room.add_microphone_array((centre + microphones).T)
    room.compute_rir()
    return np.column_stack([oaconvolve(sound, response)[: len(sound)] for (response,) in room.rir]).astype(
        "f"
    )


def with_noise(sound, decibels=25):
    noise = np.random.default_rng(0).standard_normal(sound.shape, "f")
    return sound + noise * sound.std() * 10 ** (-decibels / 20)


def angle_between(a, b):
    return np.abs((np.subtract(a, b) + 180) % 360 - 180)


def delay_and_sum(sound, microphones, azimuth, elevation):
    around, up = np.radians([azimuth, elevation])
    leads = microphones @ [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)] / 343
    shifts = np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(len(sound), 1 / RATE), leads))
    return np.fft.irfft((np.fft.rfft(sound, axis=0) * shifts).mean(axis=1), len(sound))


def signal_to_interference(output, wanted, unwanted):
    """In dB, as in BSS Eval: the output is projected onto filtered copies of the two dry talkers."""
    target, *talkers = (stft(each, nperseg=2048, noverlap=1536)[2] for each in (output, wanted, unwanted))
    copies = np.stack([np.roll(talker, lag, axis=1) for talker in talkers for lag in range(-1, 7)], axis=2)
    adjoint = copies.conj().swapaxes(1, 2)
    filters = np.linalg.solve(adjoint @ copies, adjoint @ target[:, :, None])
    own, other = (
        np.sum(np.abs(copies[:, :, half] @ filters[:, half]) ** 2) for half in (slice(8), slice(8, 16))
    )
    return 10 * np.log10(own / other)
