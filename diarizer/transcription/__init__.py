"""Recognizing the words in the speech that was found."""
