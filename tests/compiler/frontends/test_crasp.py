"""The readings of unbracketed lines are those of the interpreter, github.com/m-hahn/c-rasp."""

import warnings
from itertools import product
from pathlib import Path

import pytest

import raspwire as rw
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.sources import source_files
from support.command_line import raspwire

BALLOT = Path(__file__).parents[3] / "examples" / "ballot.cr"
PRELUDE = '#import pred\n#import pos_even\nx = "b"\nc = #"a"\n'
FRAMES = ["".join(frame) for frame in product("ab", repeat=5)]


@pytest.fixture
def load(tmp_path):
    def loaded(text, **options):
        (path := tmp_path / "program.cr").write_text(text)
        return rw.load(path, **{"max_len": 5} | options)

    return loaded


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ('#"a"', [1, 1, 2, 3, 3]),
        ('#[pred] "a"', [0, 1, 0, 1, 1]),
        ("#(x || pos_even)", [1, 2, 3, 3, 4]),
        ("2*(c - 1)", [0, 0, 2, 4, 4]),
        ("min(c, 2) + max(#x, 1)", [2, 2, 3, 3, 4]),
        ("c if x else 07", [7, 1, 7, 7, 3]),
        ("#x >= c - 1", [True, True, True, False, True]),
        ("(c != 2) && !x", [True, False, False, True, False]),
        ("x && c", [0, 1, 0, 0, 3]),
        ("x + true_count", [1, 3, 3, 4, 6]),
    ],
)
def test_each_operation(load, formula, expected):
    program = load(f"{PRELUDE}true_count = #true // so far\ny = {formula}")
    assert rw.run(program, ["abaab"]).outputs == [expected]


@pytest.mark.parametrize(
    ("formula", "reading", "is_surprising"),
    [
        ("c - 1 + 2", "c - (1 + 2)", True),
        ("2*c + 1", "2*(c + 1)", True),
        ("!x && pos_even", "!(x && pos_even)", True),
        ("#x && pos_even", "#(x && pos_even)", True),
        ("#x > 0 && c < 2", "(#((x > 0) && c)) < 2", True),
        ("1 if x else 2 if pos_even else 3", "(1 if x else 2) if pos_even else 3", True),
        ("#x > 1", "(#x) > 1", False),
        ("#x + #pos_even - c", "((#x) + (#pos_even)) - c", False),
        ('x || pos_even && "a"', 'x || (pos_even && "a")', False),
    ],
)
def test_precedence_is_the_interpreters_and_a_surprise_is_warned_of(
    load, formula, reading, is_surprising
):
    with warnings.catch_warnings(record=True, action="always") as seen:
        bracketed = load(f"{PRELUDE}y = {reading}")
        assert not seen
        bare = load(f"{PRELUDE}y = {formula}")
    assert rw.run(bare, FRAMES).outputs == rw.run(bracketed, FRAMES).outputs
    assert {warning.lineno for warning in seen} == ({5} if is_surprising else set())


def test_the_example_runs_from_source_to_verilog():
    def is_close(votes):
        prefixes = [votes[: end + 1] for end in range(len(votes))]
        return "AAA" not in votes and all(p.count("A") >= p.count("B") for p in prefixes)

    frames = ["".join(frame) for size in range(1, 7) for frame in product("AB", repeat=size)]
    circuit = rw.compile(rw.load(BALLOT, emit="last"))
    simulated = rw.simulate(circuit, frames, simulator="icarus")
    assert simulated.ok and simulated.outputs == [[is_close(frame)] for frame in frames]
    assert circuit.estimate.luts < 150 and circuit.estimate.brams == 0


def test_tokens_are_those_named_and_may_be_spaced(tmp_path):
    (path := tmp_path / "words.cr").write_bytes(b'\xef\xbb\xbfn = #"to" - #"("\r\n')
    done = raspwire("run", path, "to ( to", "to be", "--json").json
    assert done["outputs"] == [[1, 0, 1], None]
    assert done["flags"][0]["cause"] == '"be" at position 1 is not in the vocabulary'


@pytest.mark.parametrize(("vocab", "frame"), [("0..3", [1, 2]), ("bytes", "12"), ("12", "12")])
def test_a_literal_names_a_number_or_a_byte(load, vocab, frame):
    assert rw.run(load('y = "1"', vocab=vocab), [frame]).outputs == [[True, False]]


def test_a_literal_outside_the_vocabulary_is_warned_of(load):
    with pytest.warns(UserWarning, match='"c" is not in the vocabulary'):
        load('y = "c"', vocab="ab")


def test_predicates_come_from_a_file_beside_it(load, tmp_path):
    own = tmp_path / "predefined.py"
    own.write_text(
        "def near(i, j):\n    return 6 // (i - j + 1) > 2\nthird = lambda i: i % 3 == 0\n"
    )
    program = load('y = #[near] ("a" || third)\n#import near\n#import third', vocab="ab")
    assert rw.run(program, ["bbabb"]).outputs == [[1, 1, 1, 2, 1]]
    assert source_files(tmp_path / "program.cr", SourceOptions())[1:] == [own]


@pytest.mark.parametrize(
    ("line", "message", "column"),
    [
        ("y = c +", "ends too soon", 8),
        ("y = c * 2", "unexpected '\\*'", 7),
        ('y = "a" + 1', "unexpected '\\+'", 9),
        ("y = x & x", "'&' has no meaning", 7),
        ("y = \u201ca\u201d", "no meaning", 5),
        ("y = a", "a has no value", 5),
        ("y = pred", "pred has no value", 5),
        ("y = #[pos_even] x", "not an imported predicate of two", 7),
        ("#import far", "no predicate far", 9),
        ("y = " + "(" * 2000 + "x" + ")" * 2000, "too long", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_are_located(load, line, message, column):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        load(PRELUDE + line)
    assert (raised.value.location.line, raised.value.location.column) == (5, column)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("// nothing", {}, "assigns nothing"),
        ('y = "a"', {"output": "z"}, "--output z"),
        ('y = "a"', {"emit": "z"}, "--emit z"),
        ('y = "a"', {"settings": {"k": 1}}, "no settings"),
    ],
)
def test_wrong_options_are_refused(load, text, options, message):
    with pytest.raises(rw.RaspwireError, match=message):
        load(text, **options)
