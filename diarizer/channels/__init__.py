"""Recordings that keep each party on a channel or track of its own."""
