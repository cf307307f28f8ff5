"""Each ready program against plain Python."""

import itertools
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.registry import find_program, list_programs
from raspwire.compiler.frontends.sources import open_source
from raspwire.compiler.graph.vocabulary import Vocabulary
from support.rasp import outputs

ROOT = Path(__file__).parents[3]


def ready(name, vocabulary=None, **settings):
    vocabulary = vocabulary and Vocabulary.parse(vocabulary)
    texts = {key: str(value) for key, value in settings.items()}
    return open_source(f"lib:{name}", SourceOptions(vocabulary=vocabulary, settings=texts))


def every_frame(alphabet, length):
    return [frame for n in range(1, length + 1) for frame in itertools.product(alphabet, repeat=n)]


def some_frames(program, alphabet, count=200):
    """Random frames of every size, over parts of the alphabet so that tokens repeat."""
    rng = random.Random(1)
    sizes = [program.problem.max_len, *rng.choices(range(1, program.problem.max_len), k=count)]
    parts = (rng.sample(alphabet, rng.randint(1, len(alphabet))) for _ in sizes)
    return [rng.choices(part, k=size) for part, size in zip(parts, sizes, strict=True)]


def check(program, frames, oracle):
    for frame, values in zip(frames, outputs(program, frames), strict=True):
        assert values == oracle(frame), frame


def double_histogram(frame):
    counts = Counter(frame)
    return [list(counts.values()).count(counts[token]) for token in frame]


@pytest.mark.parametrize(
    ("name", "alphabet", "oracle"),
    [
        ("reverse", "abcxyz", lambda frame: frame[::-1]),
        ("sort", range(256), sorted),
        ("histogram", "abcxyz", lambda frame: [frame.count(token) for token in frame]),
        ("double_histogram", "abcxyz", double_histogram),
        ("most_frequent", "abcxyz", lambda frame: [max(frame, key=frame.count)] * len(frame)),
    ],
)
def test_classics(name, alphabet, oracle):
    program = ready(name)
    check(program, some_frames(program, alphabet), oracle)


def brackets(frame, pairs, nested):
    closer_of = dict(zip(pairs[::2], pairs[1::2], strict=True))
    awaited, failed, verdicts = [], False, []
    for token in frame:
        if token in closer_of:
            awaited.insert(0, closer_of[token])
        elif token in (awaited[:1] if nested else awaited):
            awaited.remove(token)
        elif token in pairs:
            failed = True
        verdicts.append("F" if failed else "P" if awaited else "T")
    return verdicts


def nearly_nested(rng, pairs, length):
    frame, awaited = [], []
    for _ in range(length):
        if rng.random() < 0.03:
            frame.append(rng.choice(pairs))
        elif awaited and rng.random() < 0.5:
            frame.append(awaited.pop())
        else:
            kind = 2 * rng.randrange(len(pairs) // 2)
            frame.append(pairs[kind])
            awaited.append(pairs[kind + 1])
    return frame


@pytest.mark.parametrize(
    ("name", "k"), [("dyck1", 1), *itertools.product(["dyck", "shuffle_dyck"], [1, 2, 3, 4])]
)
def test_brackets(name, k):
    pairs = "()[]{}<>"[: 2 * k]
    program = ready(name, pairs + "x", **({} if name == "dyck1" else {"k": k}))
    rng = random.Random(k)
    frames = every_frame(pairs[:4] + "x", 4) + [nearly_nested(rng, pairs, 32) for _ in range(100)]
    check(program, frames, lambda frame: brackets(frame, pairs, name != "shuffle_dyck"))


@pytest.mark.parametrize("k", [1, 2, 3, 4, 7])
def test_induction(k):
    def guess(frame, position):
        for _ in range(k):
            copies = [j for j in range(position) if frame[j] == frame[position]]
            if not copies:
                return "?"
            position = copies[-1] + 1
        return frame[position]

    program = ready("induction", k=k)
    check(program, some_frames(program, "abcd"), lambda f: [guess(f, i) for i in range(len(f))])


@pytest.mark.parametrize(("name", "k"), [("induction", 0), ("induction", 1.5), ("dyck", 5)])
def test_a_senseless_k_is_refused(name, k):
    with pytest.raises(RaspwireError, match=f"lib:{name}:"):
        ready(name, k=k)


@pytest.mark.parametrize("taps", [[1, 4, 6, 11], [0], [15, 2, 3]])
def test_parity(taps):
    program = ready("parity", taps=taps)
    frames = some_frames(program, [0, 1])
    check(program, frames, lambda f: [sum(f[i] for i in taps if i < len(f)) % 2] * len(f))


def match2(frame, p, distinct):
    return [
        int(any((x + y) % p == 0 for j, y in enumerate(frame) if j != i or not distinct))
        for i, x in enumerate(frame)
    ]


@pytest.mark.parametrize("distinct", [False, True])
def test_match2(distinct):
    five = ready("match2", p=5, distinct=distinct)
    check(five, every_frame(range(5), 4), lambda frame: match2(frame, 5, distinct))
    nine = ready("nine_sum", distinct=distinct)
    check(nine, some_frames(nine, range(10)), lambda frame: match2(frame, 9, distinct))


@pytest.mark.parametrize(
    ("distinct", "key"), [(False, "match_self_allowed"), (True, "match_distinct_positions")]
)
def test_match2_vectors(distinct, key):
    cases = json.loads((ROOT / "tests/data/vectors/attention.json").read_text())["match2"]
    assert cases
    for case in cases:
        program = ready("match2", p=case["p"], distinct=distinct)
        assert outputs(program, [case["tokens"]]) == [case[key]]


def test_add():
    def oracle(frame):
        numbers = "".join(frame).split("+")
        total = sum(int(number or 0) for number in numbers)
        return list(map(int, str(total).zfill(len(frame)))) if len(numbers) == 2 else None

    program = ready("add")
    rng = random.Random(1)
    frames = some_frames(program, "0123456789", 300)
    for frame in frames:
        frame[rng.randrange(len(frame))] = "+"
    check(program, [*frames, *every_frame("019+", 5), "99999999999999+1"], oracle)


def json_brackets(text, max_depth):
    awaited, in_string, escaped, failed, verdicts = [], False, False, False, []
    for character in map(chr, text):
        if in_string:
            in_string = escaped or character != '"'
            escaped = not escaped and character == "\\"
        elif character == '"':
            in_string = True
        elif character in "[{":
            awaited.append("]" if character == "[" else "}")
        elif character in "]}\\":
            failed = failed or not awaited or awaited.pop() != character
        if len(awaited) > max_depth and not failed:
            return None
        verdicts.append("F" if failed else "P" if awaited or in_string else "T")
    return verdicts


def test_json_brackets_on_every_short_text():
    frames = every_frame(b'[]{}"\\a', 5)
    check(ready("json_brackets", max_depth=3), frames, lambda text: json_brackets(text, 3))


def test_json_brackets_on_documents():
    rng = random.Random(1)

    def value(depth):
        text = "".join(rng.choices('[]{}"\\é', k=rng.randrange(4)))
        items = [value(depth - 1) for _ in range(rng.randrange(3) if depth else 0)]
        return rng.choice([text, items, {text: items}])

    documents = [json.dumps([value(4)], ensure_ascii=False).encode() for _ in range(100)]
    documents = [text for text in documents if len(text) < 256] + [b"[" * 15 + b"]" * 15]
    program = ready("json_brackets")
    assert {values[-1] for values in outputs(program, documents)} == {"T"}
    damaged = [text.replace(bytes([rng.choice(text)]), b"", 1) for text in documents]
    check(program, [*documents, *damaged, b"[" * 16], lambda text: json_brackets(text, 15))


def test_tsch():
    def oracle(frame):
        channels, radios, marks = set(), set(), []
        for start in range(0, len(frame), 4):
            slot, *rest = frame[start : start + 4]
            marks.append(0)
            for byte, used, mark in zip(rest, [channels, radios, radios], [1, 2, 2], strict=False):
                marks.append(mark if (slot, byte) in used else 0)
                used.add((slot, byte))
        return marks

    program = ready("tsch")
    check(program, some_frames(program, [0, 1, 2, 3, 15, 101, 255]), oracle)


def test_every_program_is_described():
    descriptions = list_programs()
    assert descriptions["sort"] == "The tokens in ascending order."
    assert all(descriptions.values())


def test_the_examples_are_the_library_programs():
    examples = [path for path in (ROOT / "examples").glob("*.rasp") if path.stem in list_programs()]
    assert len(examples) >= 15
    for path in examples:
        assert path.read_bytes() == find_program(f"lib:{path.stem}").read_bytes()


def test_the_table_in_the_manual():
    manual = (ROOT / "docs/language.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `lib:(\w+)` .*\| `(.*)` \| `(.*)` \|$", manual, re.MULTILINE)
    assert len(rows) >= 15
    for name, given, expected in rows:
        program = ready(name)
        frame = program.layout.tokens(json.loads(given), program.problem)
        assert outputs(program, [frame]) == [list(json.loads(expected))], name
