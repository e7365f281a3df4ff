"""Who is speaking now: the streaming diarizer."""
