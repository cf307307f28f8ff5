import random
import re

import pytest

import raspwire as rw
from support.circuits import assert_verilog_is_right
from support.streams import check_program

ITEMS = [
    *"aaabbc01",
    r"\.",
    ".",
    "[ab]",
    "[^a]",
    "[0-9]",
    r"\d",
    r"\w",
    r"\W",
    r"\s",
    "[]a]",
    r"\x41",
]
REPEATS = ["*", "+", "?", "*?", "+?", "{2}", "{1,3}", "{,2}", "{2,}", "{0}"]
TEXT = b"aaabbbc01.A] \n\xe9"


def drawn(rng, depth=0):
    form = rng.randrange(8) if depth < 3 else 0
    if form < 2 and depth:
        return rng.choice(ITEMS)
    if form < 5:
        return "".join(drawn(rng, depth + 1) for _ in range(rng.randint(2, 3)))
    if form == 5:
        other = rng.choice(["", *[drawn(rng, depth + 1)] * 5])
        return f"({rng.choice(['', '?:', '?i:', '?s:'])}{drawn(rng, depth + 1)}|{other})"
    return f"(?:{drawn(rng, depth + 1)}){rng.choice(REPEATS)}"


def ends(pattern, text, anchored=False):
    starts = [range(1 if anchored else end) for end in range(1, len(text) + 1)]
    return [
        int(any(re.fullmatch(pattern, text[start:end]) for start in some))
        for end, some in enumerate(starts, 1)
    ]


def regex(pattern, **options):
    anchored = options.pop("anchored", False)
    return rw.load("lib:regex", settings={"pattern": pattern, "anchored": anchored}, **options)


def agreeing(seeds, vocab):
    """How many of the patterns match somewhere, and fail to elsewhere."""
    telling = 0
    for seed in seeds:
        rng = random.Random(seed)
        pattern, anchored = drawn(rng), seed % 5 == 0
        # Most of these letters are in the pattern, or few texts would hold a match.
        letters = [*(byte for byte in pattern.encode() if byte in TEXT), *rng.sample(TEXT, 3)]
        pools = [TEXT, letters, letters, *(rng.choices(letters, k=3) for _ in range(7))] * 8
        texts = [bytes(rng.choices(pool, k=rng.randint(6, 12))) for pool in pools]
        expected = [ends(pattern.encode(), text, anchored) for text in texts]
        program = regex(pattern, anchored=anchored, max_len=12, vocab=vocab)
        assert rw.run(program, texts).outputs == expected, pattern
        assert check_program(program, rw.Hardware(), resets=0), pattern
        telling += {0, 1} == {bit for row in expected for bit in row}
    return telling


def test_drawn_patterns_agree_with_python():
    assert agreeing(range(16), sorted(set(TEXT))) > 8


@pytest.mark.slow
def test_200_drawn_patterns_agree_with_python_in_the_reference_and_the_streams():
    assert agreeing(range(200), sorted(set(TEXT))) > 100


def test_the_circuit_finds_addresses():
    texts = [b"at 10.0.200.1, not 1.2.3", b"1", b".4", b"1234.5.6.7890", b"1.2.3..4"]
    result = assert_verilog_is_right(rw.compile(rw.load("lib:regex")).design, [*map(list, texts)])
    pattern = rb"([0-9]{1,3}\.){3}[0-9]{1,3}"
    assert [list(o.values) for o in result.outcomes] == [ends(pattern, text) for text in texts]


@pytest.mark.parametrize(
    ("pattern", "vocab", "text", "expected"),
    [
        ("é+x", "bytes", "ééx", [0, 0, 0, 0, 1]),
        ("aé{2}", "bytes", "aéé", [0, 0, 0, 0, 1]),
        (r"(?i)\wB", "abé ", "éb b", [0, 1, 0, 0]),
        ("a*", "ab", "ab", [1, 0]),
        ("(){99999999}", "ab", "ab", [0, 0]),
        ("(aa|b)*a(aa|b){60}", "ab", "a" + "b" * 60, [0] * 60 + [1]),
    ],
)
def test_the_meaning_at_the_corners(pattern, vocab, text, expected):
    assert rw.run(regex(pattern, vocab=vocab), [text]).outputs == [expected]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a+)b\1", "not regular"),
        ("a(?=b)", "look ahead"),
        ("^a", "anchor"),
        ("a*+a", "possessive"),
        ("(a", "not valid"),
        ("[éa]", "a character of several"),
        ("a{256}", "too many states"),
        ("((a{99}){99}){99}", "too many states"),
        ("a{99999999999}", "too many states"),
        ("(" * 2000 + ")" * 2000, "too many states"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_regular_or_too_large_is_refused(pattern, cause):
    with pytest.raises(rw.RaspwireError, match=cause):
        regex(pattern)
