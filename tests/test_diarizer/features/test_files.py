import struct

import numpy as np
import pytest
from support import EXAMPLE

import diarizer
from diarizer.audio import read_audio

pytestmark = pytest.mark.filterwarnings("error::diarizer.DiarizationWarning")


def htk(features, order=">", compressed=False):
    rows, columns = features.shape
    if not compressed:
        return (
            struct.pack(f"{order}iihH", rows, 100_000, 4 * columns, 6)
            + features.astype(f"{order}f4").tobytes()
        )
    low, high = features.min(axis=0), features.max(axis=0)
    scale, offset = 2 * 32_767 / (high - low), (high + low) * 32_767 / (high - low)
    body = (
        np.array([scale, offset], ">f4").tobytes()
        + np.rint(scale * features - offset).astype(">i2").tobytes()
    )
    return struct.pack(">iihH", rows + 4, 100_000, 2 * columns, 6 | 0o2000 | 0o10000) + body + b"\0\0"


@pytest.mark.parametrize("kind", ["npy", "transposed", "htk", "little-endian", "compressed"])
@pytest.mark.slow
def test_feature_files(tmp_path, kind):
    from diarizer.features import Spectrogram, cepstra

    features = cepstra(Spectrogram(read_audio(EXAMPLE))[:], 19)
    path = tmp_path / ("f.npy" if kind in ("npy", "transposed") else "f.MFC")
    if path.suffix == ".npy":
        np.save(path, features if kind == "npy" else features.T)
    else:
        path.write_bytes(htk(features, "<" if kind == "little-endian" else ">", kind == "compressed"))
    reference = EXAMPLE.with_suffix(".rttm")
    found, expected = (
        diarizer.diarize(source, method="paper", speech=reference) for source in (path, EXAMPLE)
    )
    assert [(t.start, t.speaker) for t in found] == [(t.start, t.speaker) for t in expected]
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        diarizer.diarize(path)
