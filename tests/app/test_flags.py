"""Why a frame was flagged."""

import pytest

import raspwire as rw
from raspwire.compiler.reference import batch
from support.command_line import raspwire

x, i = rw.tokens, rw.indices
earlier = rw.key(i) < i
word = rw.where(x == 0, "none", x)


def flags(output, frames, **options):
    program = rw.program(output, **{"vocab": "0..9", "max_len": 400} | options)
    return [f and (f.position, f.key, f.cause) for f in rw.run(program, frames).flags]


@pytest.mark.parametrize(
    ("output", "position", "key", "cause"),
    [
        (1 / x, 2, None, "division by zero"),
        (rw.lookup("abcd", x), 1, None, "there is no entry 5"),
        (
            rw.map(lambda a, b: [7][a * b], x, i),
            1,
            None,
            "IndexError: list index out of range, given 5, 1",
        ),
        (rw.fixed(x, 1, bits=4), 1, None, "5 does not fit in 4 bits"),
        (rw.selector_width(1 / (rw.key(x) - x - 5) > 0), 2, 1, "division by zero"),
        (rw.aggregate(earlier, 1 / rw.key(x)), 3, 2, "division by zero"),
        (
            rw.aggregate(earlier, word),
            3,
            2,
            '"none" is one of several values to be averaged, and is no number',
        ),
        (
            rw.aggregate(earlier, x, reduction="argmax", score=word),
            3,
            2,
            '"none" is selected, and is no number',
        ),
        (
            rw.scan(lambda s, t: s + t, x, initial=0, state="0..8"),
            3,
            None,
            "9 is outside the declared state",
        ),
        (
            rw.scan(lambda s, t: (s + 1) % t, x, initial=0, state="0..8"),
            2,
            None,
            "division by zero",
        ),
    ],
)
@pytest.mark.parametrize("padding", [0, 396], ids=["short", "sorted keys and tiles"])
def test_the_position_and_the_cause(output, position, key, cause, padding):
    assert flags(output, [[1, 5, 0, 3] + [3] * padding]) == [(position, key, cause)]


def test_each_frame_has_its_own_also_in_a_later_tile(monkeypatch):
    monkeypatch.setattr(batch, "ARRAY_ELEMENTS", 10)
    frames = [[1, 1, 1, 0, 1], [1] * 5, [0, 1, 1, 1, 1], [1, 11, 1, 1, 1], [1] * 401]
    assert flags(rw.aggregate(earlier, x / rw.key(x)), frames) == [
        (4, 3, "division by zero"),
        None,
        (1, 0, "division by zero"),
        (1, None, "11 at position 1 is not in the vocabulary"),
        (None, None, "the length, 401, is over --max-len 400"),
    ]


def test_feedback_gives_the_round():
    start = rw.program(x, vocab="0..9", max_len=2)
    looped = rw.loop(start, lambda s: s - 1 + 0 // s, times=5)
    generated = rw.generate(start, lambda s: s + 4, steps=5)
    found = [rw.run(program, [[9, 2]]).flags[0] for program in (looped, generated)]
    assert [(f.round, f.position, f.cause) for f in found] == [
        (2, 1, "division by zero"),
        (2, 3, "10 cannot be fed back as a token"),
    ]
    assert [f.location.file for f in found] == [__file__] * 2


def test_an_endless_frame_counts_from_its_start():
    frame = [1] * 300_000 + [0]
    assert flags(1 / x, [frame], max_len="endless") == [(300_000, None, "division by zero")]


@pytest.mark.parametrize(
    ("line", "position", "cause"),
    [
        ('y = "a" if tokens_int == 0 else 1;', 1, "an s-op holds both strings and numbers"),
        ("y = aggregate(select(indices, indices, <=), tokens_int > 0);", 1, "several bools are"),
        ("y = 6 / tokens_int;", 1, "division by zero"),
    ],
)
@pytest.mark.parametrize("command", [["run"], ["sim", "--simulator", "amaranth"]], ids=len)
def test_the_commands_give_line_position_and_cause(tmp_path, command, line, position, cause):
    (path := tmp_path / "p.rasp").write_text(f"# --vocab 0..3 --max-len 3\n{line}\n")
    (flag,) = raspwire(*command, path, "[1]", "[1,0,2]", "--json").json["flags"]
    assert (flag["frame"], flag["position"], flag["location"]["line"]) == (1, position, 2)
    assert flag["cause"].startswith(cause)
    assert f"(position {position}: {cause}" in raspwire(*command, path, "[1,0,2]").stdout
