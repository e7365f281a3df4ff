"""From several channels to one."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gmmspec import Array


def polarities(samples: Array, signs: Array) -> Array:
    """For each channel, -1 if it opposes the loudest and otherwise 1. Where that is unclear, `signs` stays as it was."""
    if len(signs) != samples.shape[1]:
        signs = np.ones(samples.shape[1], np.float32)
    # Not by BLAS, whose threads would go on spinning beside those of the kernels that follow.
    some = np.ascontiguousarray(samples[::7].T, float)
    some -= some.mean(axis=1, keepdims=True)
    powers = np.einsum("ct,ct->c", some, some)
    loudest = powers.argmax()
    correlations = np.einsum("ct,t->c", some, some[loudest]) / np.sqrt(powers * powers[loudest] + 1e-60)
    is_clear = np.abs(correlations) > 0.5
    return np.where(is_clear, np.sign(correlations) * signs[loudest], signs).astype(np.float32)


def mix(samples: Array, signs: Array) -> Array:
    """The mean of the channels, each times its sign, so that opposed ones do not cancel."""
    return np.asarray(np.einsum("tc,c->t", samples, signs / len(signs), order="F"))


def _mixer() -> Callable[[Array], Array]:
    """For the chunks of one recording, since it remembers the channels' signs."""
    signs = np.ones(1, np.float32)

    def mix_of(samples: Array) -> Array:
        nonlocal signs
        if samples.shape[1] == 1:
            return samples[:, 0]
        signs = polarities(samples, signs)
        return mix(samples, signs)

    return mix_of


def mixed(chunks: Iterable[Array]) -> Iterator[Array]:
    """From chunks of (samples, channels) to chunks of one channel."""
    return map(_mixer(), chunks)


def with_mix(chunks: Iterable[Array]) -> Iterator[Array]:
    """Each chunk with the mix as a column before the others, so that column n is channel n."""
    mix_of = _mixer()
    return (np.column_stack([mix_of(chunk), chunk]) for chunk in chunks)


def with_width(samples: Array, channels: int) -> Array:
    """With so many channels. Files that were joined can lose or gain some on the way, and then the first are repeated."""
    return samples if samples.shape[1] == channels else samples[:, np.arange(channels) % samples.shape[1]]
