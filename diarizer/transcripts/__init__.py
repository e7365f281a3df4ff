"""What others have written down about a recording: its words and its turns, and scoring against those."""
