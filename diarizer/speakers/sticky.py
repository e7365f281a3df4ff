"""Forward-backward for an HMM whose state tends to stay, as a speaker does. A step takes S operations, not S x S."""

import numpy as np

from gmmspec import TEMPLATES, Array, BackendName, In, Kernel, Out, Problem, Size, Template, cpu_backend


def _reference(likelihoods: Array, stay: Array, shares: Array) -> Array:
    posteriors, forward, backward = np.empty(likelihoods.shape), shares, np.ones(len(shares))
    for t, likelihood in enumerate(likelihoods):
        forward = likelihood * (stay[t] * forward + (1 - stay[t]) * shares)
        posteriors[t] = forward = forward / forward.sum()
    for t in range(len(likelihoods) - 1, 0, -1):
        backward = backward * likelihoods[t]
        backward = stay[t] * backward + (1 - stay[t]) * (shares @ backward)
        backward /= backward.sum()
        posteriors[t - 1] *= backward
    return np.asarray(posteriors / posteriors.sum(axis=1, keepdims=True))


def _example(problem: Problem) -> tuple[Array, Array, Array]:
    rng, (states, _, steps) = np.random.default_rng(0), problem.sizes
    return np.exp(rng.normal(-3, 3, (steps, states))), rng.random(steps), rng.dirichlet(np.ones(states))


STICKY_HMM = Kernel(
    "sticky_hmm",
    signature=[
        Size("steps"),
        Size("states"),
        In("likelihoods", "float64", "steps", "states"),
        In("stay", "float64", "steps"),
        In("shares", "float64", "states"),
        Out("posteriors", "float64", "steps", "states"),
    ],
    templates=[Template("openmp", TEMPLATES / "cpu/hmm/sticky.c.j2", function="forward_backward")],
    reference=_reference,
    example=_example,
    key=("states", None, "steps"),
    shapes=[(16, 1, 14_400)],
    version=1,
    tested=True,
)


def sticky_posteriors(log_likelihoods: Array, stay: Array, shares: Array, backend: BackendName) -> Array:
    """The posterior of each state at each step, (steps, states).

    Step t keeps the state before it with probability `stay[t]`, and otherwise draws one from `shares`.
    """
    if stay.shape + shares.shape != log_likelihoods.shape:
        raise ValueError("give a `stay` for each step and a share for each state")
    relative = log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)
    likelihoods = np.ascontiguousarray(np.exp(np.maximum(relative, -60)), float)
    arguments = (likelihoods, stay.astype(float), shares.astype(float))
    return np.asarray(STICKY_HMM(*arguments, backend=cpu_backend(backend), threads=1))
