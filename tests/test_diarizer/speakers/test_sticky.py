from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diarizer.speakers.sticky import sticky_posteriors


@pytest.mark.parametrize("backend", ["openmp", "numpy"])
@given(seed=st.integers(0, 1000), steps=st.integers(1, 5), states=st.integers(1, 3))
def test_forward_backward_equals_summing_over_all_paths(backend, seed, steps, states):
    rng = np.random.default_rng(seed)
    scores, stay, shares = (
        rng.normal(0, 3, (steps, states)),
        rng.random(steps),
        rng.dirichlet(np.ones(states)),
    )
    expected = np.zeros((steps, states))
    for path in map(np.array, product(range(states), repeat=steps)):
        moves = stay[1:] * (path[1:] == path[:-1]) + (1 - stay[1:]) * shares[path[1:]]
        expected[range(steps), path] += (
            shares[path[0]] * moves.prod() * np.exp(scores[range(steps), path].sum())
        )
    np.testing.assert_allclose(sticky_posteriors(scores, stay, shares, backend), expected / expected[0].sum())
