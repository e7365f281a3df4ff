import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from diarizer.features.windows import running_mean


@given(st.integers(1, 40), st.sampled_from([(), (3,), (2, 4)]), st.sampled_from([1, 3, 7, 61]))
def test_the_running_mean_equals_scipys(rows, shape, width):
    values = np.random.default_rng(rows).standard_normal((rows, *shape), np.float32)
    expected = uniform_filter1d(values, width, axis=0, mode="nearest")
    np.testing.assert_allclose(running_mean(values, width), expected, atol=1e-5, strict=True)
