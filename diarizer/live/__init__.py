"""Who is speaking now: a streaming diarizer, and a server for many streams."""
