"""`scan`, from both languages to the circuit."""

import random
import zlib
from itertools import accumulate

import pytest

import raspwire as rw
from raspwire.compiler.ir.words import WordOp
from support.circuits import assert_verilog_is_right, design_of
from support.command_line import raspwire
from support.streams import check_program

x, i = rw.tokens, rw.indices
FRAMES = [[3, 1, 4, 1, 5, 0, 2, 6], [7], [0, 0, 7, 7, 7], [5, 5]]
NEXT_MODE = {"idle": "open", "open": "shut", "shut": "idle"}
TABLE = [at * at * 37 % 97 for at in range(800)]
CASES = {
    "filter": (
        rw.scan(lambda s, v: s + (v * 16 - s >> 2), x, -9, state="-16..127"),
        lambda s, v: s + (v * 16 - s >> 2),
        -9,
    ),
    "several": (
        rw.scan(lambda s, v: (s[1], (s[0] * s[1] + v) % 11), x, [1, 2], state="0..10"),
        lambda s, v: (s[1], (s[0] * s[1] + v) % 11),
        (1, 2),
    ),
    "names": (
        rw.scan(
            lambda s, v: rw.where(v > 2, rw.lookup(NEXT_MODE, s), s), x, "shut", state=NEXT_MODE
        ),
        lambda s, v: NEXT_MODE[s] if v > 2 else s,
        "shut",
    ),
    "a table too large for one cell": (
        rw.scan(lambda s, v: rw.lookup(TABLE, s * 8 + v), x, 5, state="0..99"),
        lambda s, v: TABLE[s * 8 + v],
        5,
    ),
}


def loops(design):
    return [word.attr for word in design.module.words if word.op is WordOp.RECUR]


@pytest.mark.parametrize("name", CASES)
def test_a_scan_is_pythons_accumulate(name):
    result, function, initial = CASES[name]
    program = rw.program(result, vocab="0..7", max_len=8)
    expected = [list(accumulate(frame, function, initial=initial))[1:] for frame in FRAMES]
    assert rw.run(program, FRAMES).outputs == expected
    assert_verilog_is_right(rw.compile(program).design, FRAMES)
    for hardware in ({"fold": 2}, {"lanes": "all"}):
        assert check_program(program, rw.Hardware(**hardware), resets=0)


def test_a_state_that_leaves_its_range_flags_only_its_frame():
    design = design_of(rw.scan(lambda s, v: s + v - 1, x, state="0..15"))
    result = assert_verilog_is_right(design, [[7, 7, 5, 0], [7, 7, 4], [0, 7], [1]])
    assert [outcome.status for outcome in result.outcomes] == ["error", "ok", "error", "ok"]


def test_only_what_the_next_state_needs_is_in_the_loop():
    later = rw.aggregate(rw.select(i, i + 1, "=="), x)
    design = design_of(rw.scan(lambda s, v: s + v * v + 3 * later + 1, x, state="0..999"))
    (update,) = loops(design)
    assert [word.op for word in update.words if word.args] == [WordOp.LINEAR, WordOp.NARROW]
    assert len(update.operands) == 1
    assert_verilog_is_right(design)


def by_choice(crc, byte):
    crc ^= byte
    for _ in range(8):
        crc = rw.where(rw.bit_and(crc, 1), crc >> 1 ^ 0xA001, crc >> 1)
    return crc


def by_table(crc, byte):
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ 0xA001 * (entry & 1) for entry in table]
    return rw.lookup(table, rw.bit_and(crc ^ byte, 255)) ^ crc >> 8


@pytest.mark.parametrize("step", [by_choice, by_table])
def test_a_crc_is_one_level_of_parities_however_it_is_spelled(step):
    design = design_of(rw.scan(step, x, state="0..0xFFFF"), "bytes")
    assert rw.run(design.program, ["123456789"]).outputs[0][-1] == 0xBB3D  # CRC-16/ARC's check
    (update,) = loops(design)
    assert not {word.op for word in update.words} & {WordOp.MUX, WordOp.TABLE, WordOp.AND}
    assert_verilog_is_right(design, [list(b"123456789"), [255]])


def test_the_library_crc_is_zlibs():
    rng = random.Random(0)
    frames = [list(rng.randbytes(length)) for length in (1, 60, 1, 2, 17)]
    design = rw.compile(rw.load("lib:crc32", emit="last", max_len=64)).design
    result = assert_verilog_is_right(design, frames)
    assert [list(o.values) for o in result.outcomes] == [[zlib.crc32(bytes(f))] for f in frames]


def test_a_step_of_generation_may_scan():
    prompt = rw.program(x, vocab="0..7", max_len=3)
    step = lambda token: rw.scan(lambda s, v: (3 * s + v + 1) % 8, token, state="0..7")  # noqa: E731
    circuit = rw.compile(rw.generate(prompt, step, steps=3))
    result = rw.simulate(circuit, [[1, 2], [0]], simulator="amaranth")
    assert result.ok and result.outputs == [[1, 5, 5], [1, 5, 5]]


def test_a_rasp_file_scans_and_explain_marks_it(tmp_path):
    (source := tmp_path / "runs.rasp").write_text(
        """# --vocab abc --max-len 6
        def step(state, token) {
            previous, run = state;
            return token, run + 1 if token == previous else 1;
        }
        latest, run = scan(step, tokens, ["a", 0], ["abc", "0..6"]);"""
    )
    assert raspwire("run", source, "--json", "bbaccc").json["outputs"] == [[1, 2, 1, 1, 2, 3]]
    (row,) = [s for s in raspwire("explain", source, "--json").json["statements"] if s["loop_mhz"]]
    assert row["line"] == 6 and "outside RASP" in row["kernel"] and 100 < row["loop_mhz"] < 400
    assert f"allows {row['loop_mhz']:.0f} MHz" in raspwire("explain", source).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((lambda s, v: s, x, 9), "initial state, 9, is outside"),
        ((lambda s, v: s, x, x), "must be a constant"),
        ((lambda s: s, x), "cannot be called with 2"),
        ((lambda s, v: None, x), "returns nothing"),
        ((lambda s, v: s[0], x, [0, 0]), "for 2 states"),
        ((lambda s, v: rw.aggregate(True, s), x), "cannot select, aggregate or scan"),
        ((lambda s, v: rw.scan(lambda t, u: s, v, state="0..7"), x), "cannot select"),
        ((lambda s, v: s, x, [0] * 90), "270 bits"),
    ],
)
def test_a_misuse_is_refused_at_its_line(arguments, cause):
    with pytest.raises(rw.RaspwireError, match=cause) as caught:
        rw.scan(*arguments, state="0..7")
    assert caught.value.location.file == __file__
