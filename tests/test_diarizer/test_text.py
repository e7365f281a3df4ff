import sys

from diarizer import Diarization, Turn
from diarizer.text import printable


def test_printable_keeps_just_what_python_would_print():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    assert printable(everything) == "".join(filter(str.isprintable, everything))


def test_a_picture_does_not_split_a_name_at_an_invisible_character():
    result = Diarization((Turn(0, 1, "Anne\N{SOFT HYPHEN}marie"),), "talk", 1)
    assert ">Annemarie<" in result._repr_svg_()
