"""Transcripts in SRT and WebVTT."""
