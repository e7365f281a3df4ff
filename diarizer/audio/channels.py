"""From several channels to one."""

from collections.abc import Iterable, Iterator
from itertools import tee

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


def mixed(chunks: Iterable[Array]) -> Iterator[Array]:
    """From chunks of (samples, channels) to chunks of one channel."""
    signs = np.ones(1, np.float32)
    for samples in chunks:
        if samples.shape[1] == 1:
            yield samples[:, 0]
        else:
            signs = polarities(samples, signs)
            yield mix(samples, signs)


def with_mix(chunks: Iterable[Array]) -> Iterator[Array]:
    """Each chunk with the mix as a column before the others, so that column n is channel n."""
    for_channels, for_mix = tee(chunks)
    return map(np.column_stack, zip(mixed(for_mix), for_channels, strict=True))
