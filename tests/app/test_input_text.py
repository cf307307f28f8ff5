from fractions import Fraction

import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.inputs.text import TextReader


def read(vocab, text):
    return TextReader(vocab and Vocabulary.parse(vocab)).frame(text)


@pytest.mark.parametrize(
    ("vocab", "text", "expected"),
    [
        *[("0..9", text, [3, 1, 2]) for text in ["3,1,2", "3 1 2", " 3, 1,\t2 ", "[3,1,2]", "312"]],
        ("0..9", '"312"', [3, 1, 2]),
        ("0..999", "312", [312]),
        ("-9..9", "-3", [-3]),
        ("-9..9", "-3,\N{MINUS SIGN}1,+2", [-3, -1, 2]),
        ("0..9", "3,x", [3, "x"]),
        ("[0.5, 1.5]", "0.5 3/2", [0.5, Fraction(3, 2)]),
        ("[0.5, 1.5]", "0,5; 1,5", [0.5, 1.5]),
        ("[true, false]", "true false", [True, False]),
        *[("()[]", text, text) for text in ["[]", "[()]", "[[]]", "[[", "]["]],
        ("()[]", '["[", "]"]', ["[", "]"]),
        ("[]1", "[1]", "[1]"),
        ("0123", "312", "312"),
        ("abc", "a,b,c", ["a", "b", "c"]),
        ("abc", "abc ", "abc"),
        ("abc", "abx", "abx"),
        ("abc", '"a,b"', "a,b"),
        ("ab, ", "a, b ", "a, b "),
        ("é", "e\N{COMBINING ACUTE ACCENT}", "é"),
        ('["the", "cat", 7]', "the cat 7", ["the", "cat", 7]),
        ('["a", "b", "ab"]', "ab", "ab"),
        *[("bytes", text, text) for text in ["3,1,2", '{"a": [1]}', '["a"]', "[]", "[1,", "é "]],
        ("bytes", "[3, 1, 200]", [3, 1, 200]),
        (None, "hello, world", "hello, world"),
        (None, "312", "312"),
        (None, "3 1 -2.5", [3, 1, -2.5]),
        (None, "[[]]", "[[]]"),
        (None, '["to", "be"]', ["to", "be"]),
    ],
)
def test_text_is_read_for_the_vocabulary(vocab, text, expected):
    assert read(vocab, text) == expected


@pytest.mark.parametrize(
    ("vocab", "text", "cause"),
    [
        ("0..9", "[3,1,", "not valid JSON"),
        ("abc", "['a', 'b']", "not valid JSON"),
        ("0..9", "[" * 100_000, "not valid JSON"),
        ("0..9", "1,5 2,5", "separator or a decimal comma"),
        ("[1.234, 1234]", "1,234;", "could be 1.234 or 1234"),
    ],
    ids=lambda value: value[:20],
)
def test_doubtful_text_is_refused(vocab, text, cause):
    with pytest.raises(RaspwireError, match=cause):
        read(vocab, text)
