import numpy as np
from people import lines_of

from diarizer.training.voice_space import simulate_takes


def test_the_unusual_takes_change_no_other_and_no_later_draw():
    voices, rngs = [lines_of("john")[0], lines_of("cori")[0]], [np.random.default_rng(0) for _ in range(2)]
    plain, more = simulate_takes(voices, rngs[0]), simulate_takes(voices, rngs[1], with_unusual=True)
    assert [take.is_unusual for take in more] == [False, False, False, False, True] * 6
    for a, b in zip(plain, (take for take in more if not take.is_unusual), strict=True):
        np.testing.assert_array_equal(a.spectrogram[:], b.spectrogram[:])
    assert rngs[0].random() == rngs[1].random()
