"""The kernel that sums MUSIC's spatial spectra."""

from gmmspec.toolkit import music_spectra

__all__ = ["music_spectra"]
