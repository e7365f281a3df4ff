"""The parameters with which a stream or an upload asks for words, or does without."""

from collections.abc import Mapping
from typing import NamedTuple

from diarizer.server.word_queue import WordQueue
from diarizer.settings import Settings

WORD_PARAMETERS = ("transcribe", "language")


class WordOptions(NamedTuple):
    queue: WordQueue
    language: str | None


def word_options(query: Mapping[str, str], queue: WordQueue | None) -> WordOptions | None:
    """None if the client gets no words. Raises ValueError if it cannot have what it asks for."""
    wish, language = query.get("transcribe"), query.get("language")
    if wish is not None and wish.lower() not in ("true", "false"):
        raise ValueError("transcribe must be true or false")
    if wish is not None and wish.lower() == "false":
        return None
    if queue is None:
        if wish is not None or language is not None:
            raise ValueError("this server gives no words, because it was started without --transcribe")
        return None
    if language is not None:
        language = Settings(language=language[:40]).language  # Settings turn "en-US" into "en".
        if language not in queue.languages:
            known = " ".join(queue.languages)
            raise ValueError(f"the server's model does not know the language {language}; it knows {known}")
    return WordOptions(queue, language)
