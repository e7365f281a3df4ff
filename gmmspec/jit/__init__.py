"""Render a template, compile it, and keep the result."""

from gmmspec.jit.library import Library
from gmmspec.jit.threads import default_threads

__all__ = ["Library", "default_threads"]
