"""`trace`, `explain` and `prove` from Python, and the names of Tracr's s-ops."""

import re

import pytest
from IPython.core.formatters import DisplayFormatter
from tracr.rasp import rasp

import raspwire as rw
from support.command_line import raspwire

TRACR = """# --vocab abc --max-len 4
from tracr.rasp import rasp
C = rasp.Comparison
everything = rasp.Select(rasp.tokens, rasp.tokens, C.TRUE)
size = rasp.SelectorWidth(everything)
last = size - 1
mirror = last - rasp.indices
def flip(sop):
    opposite = rasp.Select(rasp.indices, mirror, C.EQ)
    return rasp.Aggregate(opposite, sop).named("flipped")
twins = rasp.SelectorWidth(rasp.Select(flip(rasp.tokens), rasp.tokens, C.EQ))
"""


@pytest.fixture
def source(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def test_explain_has_a_row_for_each_name_of_a_tracr_file(source):
    rows = raspwire("explain", source("t.py", TRACR), "--json").json["statements"]
    assert {row["name"]: (row["line"], row["kind"]) for row in rows if row["line"]} == {
        "everything": (4, "selector"),
        "size": (5, "s-op"),
        "last": (6, "s-op"),
        "mirror": (7, "s-op"),
        "opposite": (9, "selector"),
        "flipped": (11, "s-op"),
        "twins": (11, "s-op"),
    }


def test_a_trace_of_tracr_has_the_masked_selectors(source):
    with pytest.warns(UserWarning, match=r"causal=1 changes the result") as seen:
        program = rw.load(source("t.py", TRACR), settings={"causal": 1})
    assert [warning.lineno for warning in seen] == [5]
    values = rw.trace(program, "ab")
    assert (values["everything"], values["size"]) == ([[True, False], [True, True]], [1, 2])


@pytest.mark.parametrize(("comparison", "warns"), [("LT", False), ("GT", True), ("EQ", False)])
def test_the_causal_warning_is_only_for_a_program_that_it_changes(source, comparison, warns):
    text = f"i = rasp.indices\ny = rasp.SelectorWidth(rasp.Select(i, i, C.{comparison}))"
    done = raspwire("run", source("t.py", TRACR + text), "--set", "causal=1", "ab")
    assert done.status == 0
    assert len(re.findall(r"warning: \S+t\.py:13: this looks ahead", done.stderr)) == warns


def test_a_trace_has_every_name_whether_or_not_the_output_needs_it(source):
    text = """def bump(s) { step = s + 1; return step * 2; }
        unused = 1 / tokens_int; alias = indices; before = select(indices, indices, <);
        y = bump(bump(selector_width(before)));"""
    program = rw.load(source("p.rasp", text), vocab="0..3", max_len=3)
    values = rw.trace(program, [2, 1])
    assert dict(values) == {
        "tokens": [2, 1],
        "unused": [0.5, 1.0],
        "alias": [0, 1],
        "before": [[False, False], [True, False]],
        "step#1": [1, 2],
        "step": [3, 5],
        "y": [6, 10],
    }
    assert (values.output, values.flag) == ([6, 10], None)
    assert re.search(r"(?m)^y +6 +10$(?s:.*)^  # \.$", repr(values))
    assert rw.trace(program, [0])["unused"] is None


def test_in_a_notebook_the_names_are_those_of_the_variables():
    doubled = rw.tokens * 2
    share = 6 / doubled
    both = rw.Vector([doubled + 1, share + 1])
    values = rw.trace(rw.program(both, vocab="0..3", max_len=2), [1, 0])
    assert (values["doubled"], values["share"], values["both_1"]) == ([2, 0], None, None)
    assert (values.output, values.flag.position) == (None, 1)
    assert "position 1: division by zero" in values._repr_html_()

    same = rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.EQ)
    program = rw.program(rw.from_tracr(rasp.SelectorWidth(same)), vocab="ab", max_len=2)
    assert rw.trace(program, "aa")["same"] == [[True, True]] * 2
    assert "not in the vocabulary" in repr(rw.trace(program, "az"))


def test_a_trace_follows_generation(source):
    text = "double = 2 * tokens_int; y = double % 7;"
    program = rw.load(source("p.rasp", text), vocab="0..6", max_len=1, generate=3)
    (last,) = rw.trace(program, [3]).rounds
    assert (last["tokens"], last["double"]) == ([3, 6, 5], [6, 12, 10])


@pytest.mark.parametrize("frame", [["<b>", "a"], ["a long word"] * 30], ids=len)
def test_heat_maps_have_labelled_axes_and_escape_their_tokens(frame):
    program = rw.load("lib:histogram", vocab=["a", "<b>", "a long word"], max_len=30)
    for shown in (rw.trace(program, frame), rw.explain(program, frame=frame)):
        html = DisplayFormatter().format(shown)[0]["text/html"]
        labels = re.findall(r">([^<>]*)</text>", re.search(r'(?s)class="heat".*?</svg>', html)[0])
        assert labels[:2] == ["key", "query"]
        assert labels[3::2] == [str(at) for at in range(len(frame)) for _ in "qk"]
        assert labels[2] == labels[4] and labels[2].startswith(("&lt;b", "a long"))


def test_explain_is_the_commands_report():
    report = rw.explain(rw.load("lib:dyck1"), rw.Hardware(fold=2))
    assert f"{report}\n" == raspwire("explain", "lib:dyck1", "--fold", 2).stdout
    assert report.to_json()["statements"] and report.to_html().startswith("<!DOCTYPE html>")
    with pytest.raises(rw.RaspwireError, match="sample cannot be shown"):
        rw.explain(rw.load("lib:dyck1"), frame="?")
    with pytest.raises(rw.RaspwireError, match="has its hardware already"):
        rw.explain(rw.compile(rw.load("lib:dyck1")), rw.Hardware())


def test_prove_gives_its_verdict():
    right, wrong = (
        rw.compile(rw.program(rw.tokens == token, vocab="0..3", max_len=2)) for token in (1, 2)
    )
    proof = rw.prove(right, simulator="icarus")
    assert proof.ok and repr(proof).startswith("Proved. Covered: all 20 frames")
    proof = rw.prove(right, verilog=wrong.verilog, simulator="icarus")
    assert not proof.ok and repr(proof).startswith("Refuted: for [1], ")
