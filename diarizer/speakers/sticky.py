"""Forward-backward for an HMM whose state tends to stay, as a speaker does."""

from gmmspec.toolkit import sticky_posteriors

__all__ = ["sticky_posteriors"]
