import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.header import header_options, header_summary
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.graph.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("line", "vocabulary"),
    [
        ("--vocab 0..2 --max-len 9. In: 0 opens. Try --min-len 3", "0..2"),
        ("--max-len=9 --vocab=-16..16.", "-16..16"),
        ("--max-len 9 --vocab bytes", "bytes"),
        ('--vocab ["a b", "]", 1.5] --max-len 9', '["a b", "]", 1.5]'),
        ("--vocab []() --max-len 9", "[]()"),
        ("--vocab 01. --max-len 9", "01."),
        ("--max-len 9 --vocab 'a #.'", "a #."),
    ],
)
def test_vocabularies(line, vocabulary):
    expected = SourceOptions(vocabulary=Vocabulary.parse(vocabulary), max_len=9)
    assert header_options(f"# {line}\nx = 1;") == expected


def test_options_may_take_several_lines():
    text = "#!/bin/x\n# Adds.\n\n# --output y --set a=[1, 2]\n  # --min-len 2 --set b=0.5\n"
    settings = {"a": "[1, 2]", "b": "0.5"}
    assert header_options(text) == SourceOptions(output="y", min_len=2, settings=settings)


@pytest.mark.parametrize(
    "text",
    [
        "# Run with --max-len 8",
        "# --vocab must be digits",
        "# --vocab and --max-len are required.",
        "# --max-len matters.",
        "# --max-len 8 is enough",
        "# -------",
        "x = 1;\n# --max-len 8",
        "x = 1; # --max-len 8",
    ],
)
def test_prose_gives_no_options(text):
    assert header_options(text) == SourceOptions()


def test_a_bad_vocabulary_is_located():
    with pytest.raises(RaspwireError, match=r"a\.rasp:2:1: the vocabulary is empty"):
        header_options("#\n# --vocab 9..0 --max-len 4", "a.rasp")


def test_the_summary_is_the_first_prose():
    assert header_summary("# --max-len 4\n#\n# Adds.\n# More.") == "Adds."
