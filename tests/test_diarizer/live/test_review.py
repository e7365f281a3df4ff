"""A stream's cepstra are measured from where its own prior's were."""

from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLE, sound_of

from diarizer import Pipeline
from diarizer.features import Spectrogram
from diarizer.features.voice import mean_cepstrum
from diarizer.live.review import Snapshot, review
from diarizer.live.session import Session, advance
from diarizer.prior import Prior

STORED = Path(__file__).parents[2] / "stored"
# As the stored priors heard it.
SOUND = np.convolve(sound_of(EXAMPLE), [1, -0.8]).astype(np.float32)


def distance(a, b):
    return np.linalg.norm(a - b)


@pytest.mark.parametrize("version", [1, 2])
def test_a_review_is_not_drawn_towards_the_shipped_prior(version):
    spectrogram, shipped = Spectrogram([SOUND]), Prior.load().usual_cepstrum
    found = review(
        Snapshot(spectrogram, 0, 0, is_last=False), Pipeline(prior=STORED / f"prior-{version}.npz")
    )
    mean, trained = (
        mean_cepstrum(spectrogram, found.speech),
        Prior.load(STORED / "prior-2.npz").usual_cepstrum,
    )
    assert distance(trained, shipped) > 8
    # Version 1 does not hold the training speech's mean, so the stream's own stands in.
    assert distance(found.offset, mean if version == 1 else trained) < 1


def test_nor_are_the_steps_before_the_first_review():
    session = Session(pipeline := Pipeline(prior=STORED / "prior-2.npz"))
    session.add(SOUND[: 6 * 16_000])
    while session.ready:
        advance([session])
    excerpt = session.front_end.excerpt(400, np.ones(25, bool))
    assert distance(excerpt.offset, pipeline.prior.usual_cepstrum) < 2


def test_a_program_for_the_first_release_gives_a_prior_and_a_backend():
    snapshot, prior = Snapshot(Spectrogram([SOUND]), 0, 0, False), Prior.load(STORED / "prior-2.npz")
    expected = review(snapshot, Pipeline(prior=prior))
    for found in (review(snapshot, prior, "auto"), review(snapshot, prior=prior, backend="auto")):
        np.testing.assert_array_equal(found.labels, expected.labels)
        np.testing.assert_array_equal(found.offset, expected.offset)
