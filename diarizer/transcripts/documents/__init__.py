"""Transcripts in JSON, with a module for each program's layout."""
