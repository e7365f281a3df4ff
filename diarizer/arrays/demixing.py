"""The kernel that separates sources by GHDSS."""

from gmmspec.toolkit import demix

__all__ = ["demix"]
