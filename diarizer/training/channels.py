"""What happens to sound between the microphone and the file: telephone lines, lossy codecs and poor recorders."""

from io import BytesIO

import av
import numpy as np
from scipy import signal

from diarizer.audio import RATE, read_audio
from diarizer.audio.samples import as_frame
from diarizer.training.simulate import steady_noise
from gmmspec import Array

_MU = 255  # Of G.711.
# The container, the encoder, and the least and most kilobits a second.
_CODECS = [("mp3", "libmp3lame", 16, 48), ("ogg", "libopus", 8, 24), ("ipod", "aac", 16, 40)]


def telephone(rng: np.random.Generator, sound: Array, band: tuple[float, float] | None = None) -> Array:
    """Limited to this band or a random one, sampled at 8 kHz in 8 bits of mu-law, and brought back to 16 kHz."""
    band = band or (rng.uniform(80, 320), rng.uniform(3300, 3900))
    band_pass = signal.butter(4, band, "bandpass", fs=RATE // 2, output="sos")
    narrow = signal.sosfilt(band_pass, signal.resample_poly(sound, 1, 2)).astype(np.float32)
    full_scale = np.float32(narrow.std() * rng.uniform(6, 30) + 1e-12)
    compressed = np.log1p(_MU * np.minimum(np.abs(narrow) / full_scale, 1)) / np.float32(np.log1p(_MU))
    steps = np.rint(compressed * 127) / 127
    expanded = np.sign(narrow) * np.expm1(steps * np.float32(np.log1p(_MU))) / _MU * full_scale
    return np.asarray(signal.resample_poly(expanded, 2, 1)[: len(sound)], np.float32)


def through_codec(rng: np.random.Generator, sound: Array) -> Array:
    """Encoded at a low bit rate and decoded again. The samples must lie between -1 and 1."""
    container_format, encoder, least, most = _CODECS[rng.integers(len(_CODECS))]
    with av.open(file := BytesIO(), "w", container_format) as container:
        stream = container.add_stream(encoder, RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = 8000 * int(rng.integers(least // 8, most // 8 + 1))
        frame = as_frame(sound, RATE, "mono")
        frame.pts = 0  # The container then notes the encoder's delay, and the decoder takes it out.
        container.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    decoded = np.concatenate(list(read_audio(file)))[: len(sound)]
    return np.pad(decoded, (0, len(sound) - len(decoded)))


def with_hiss(rng: np.random.Generator, sound: Array) -> Array:
    """With steady noise in all bands, as when a call has been played into a recorder, or stored again with dither."""
    level = sound.std() * 10 ** (-rng.uniform(25, 65) / 20)
    return np.asarray(sound + level * steady_noise(rng, len(sound)), np.float32)


def band_limited(rng: np.random.Generator, sound: Array) -> Array:
    """As from a low sample rate or bit rate, which leaves more than a telephone does, but not all."""
    kilohertz = int(rng.integers(9, 13))
    lower = signal.resample_poly(sound, kilohertz, RATE // 1000)
    limited = np.asarray(signal.resample_poly(lower, RATE // 1000, kilohertz)[: len(sound)], np.float32)
    return with_hiss(rng, limited) if rng.random() < 0.3 else limited


def overdriven(rng: np.random.Generator, sound: Array) -> Array:
    """As from a recorder whose gain is too high."""
    limit = sound.std() * rng.uniform(0.8, 2.5)
    return np.asarray(sound.clip(-limit, limit), np.float32)


def hissing_telephone(rng: np.random.Generator, sound: Array) -> Array:
    return with_hiss(rng, telephone(rng, sound))


# Strangers who share a channel that the match rule has never heard pass for one person.
# Each comes with whether it has a telephone's band.
UNUSUAL_CHANNELS = ((hissing_telephone, True), (band_limited, False), (overdriven, False))
