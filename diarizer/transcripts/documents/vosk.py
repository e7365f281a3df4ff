"""Transcripts in the JSON of Vosk, which gives one object for each utterance."""

from typing import Any

from diarizer.transcripts.documents.entries import piece_of
from diarizer.transcripts.lines import Line
from diarizer.transcripts.words import cut_into_lines, spaced


def is_vosk(results: list[Any]) -> bool:
    def is_typical(result: Any) -> bool:
        has_words = isinstance(result.get("result"), list)
        return has_words or set(result) in ({"text"}, {"partial"}, {"alternatives"})

    # A lone text could come from any recognizer.
    is_lone_text = len(results) == 1 and set(results[0]) == {"text"}
    return (
        not is_lone_text
        and not any("start" in result for result in results)
        and any(map(is_typical, results))
    )


def is_of_vosk_transcriber(document: Any) -> bool:
    """Vosk's command has another layout than its library."""
    return isinstance(document, dict) and {"schemaVersion", "monologues"} <= set(document)


def vosk_transcriber_lines(document: Any) -> list[Line]:
    return vosk_lines([{"result": monologue["terms"]} for monologue in document["monologues"]])


def vosk_lines(results: list[Any]) -> list[Line]:
    lines = []
    for result in results:
        # The best alternative comes first. A partial result has neither words nor a text, and is repeated later.
        best = (result.get("alternatives") or [result])[0]
        words = [piece_of(word) for word in best.get("result") or []]
        if not words and best.get("text", "").strip():
            raise ValueError("it has a text without times; in Vosk, ask for them with SetWords(True)")
        lines += cut_into_lines(spaced(words))
    return lines
