"""A result as ELAN's EAF: a tier for each speaker, and another for their words if those have times."""

import mimetypes
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import count
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from diarizer.audio.recording import files_of, path_of
from diarizer.editing import word_by_word
from diarizer.result import Result, Utterance
from diarizer.text import UNSTORABLE, one_line

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_TYPE = "default-lt"


def _xml_text(text: str) -> str:
    """Without the characters that XML forbids even when escaped."""
    return one_line(text.replace("\ufffe", " ").replace("\uffff", " "), UNSTORABLE)


def _in_milliseconds(entries: Iterable[Utterance]) -> Iterator[tuple[int, int, str]]:
    """A tier's annotations must have some length, and may not overlap."""
    reached = 0
    for entry in sorted(entries, key=lambda entry: entry.start):
        start = max(round(entry.start * 1000), reached)
        reached = max(round(entry.end * 1000), start + 1)
        yield start, reached, _xml_text(entry.text)


def _tiers(result: Result, entries: list[Utterance]) -> Iterator[tuple[str, str, list[Utterance]]]:
    """The id, the speaker and the entries of each."""
    said, words = defaultdict(list), defaultdict(list)
    for entry in entries:
        said[_xml_text(entry.speaker) or "_"].append(entry)
    for word in word_by_word(each for each in result.transcript or () if each.words):
        words[_xml_text(word.speaker) or "_"].append(word)
    taken = set(said)
    for speaker, own in said.items():
        yield speaker, speaker, own
        if speaker in words:
            name = f"{speaker} words"
            while name in taken:
                name += "_"
            taken.add(name)
            yield name, speaker, words[speaker]


def _header(document: Element, result: Result) -> None:
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for path in filter(None, map(path_of, files_of(result.sound[0]))) if result.sound else ():
        # ELAN draws the waveform only for this name of the type.
        kind = "audio/x-wav" if path.suffix.lower() == ".wav" else mimetypes.guess_type(path.name)[0]
        SubElement(
            header, "MEDIA_DESCRIPTOR", MEDIA_URL=path.absolute().as_uri(), MIME_TYPE=kind or "unknown"
        )


def eaf(result: Result, entries: list[Utterance]) -> str:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    _header(document, result)
    slots, annotation_numbers = SubElement(document, "TIME_ORDER"), count(1)

    def slot(time: int) -> str:
        name = f"ts{len(slots) + 1}"
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
        return name

    for name, speaker, own in _tiers(result, entries):
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF=_TYPE, PARTICIPANT=speaker, TIER_ID=name)
        for start, end, text in _in_milliseconds(own):
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{next(annotation_numbers)}",
                TIME_SLOT_REF1=slot(start),
                TIME_SLOT_REF2=slot(end),
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = text
    slots[:] = sorted(slots, key=lambda each: int(each.attrib["TIME_VALUE"]))  # The format asks for that.
    SubElement(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_TYPE,
        TIME_ALIGNABLE="true",
    )
    indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, encoding="unicode")}'
