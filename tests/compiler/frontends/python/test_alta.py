import random
import sys
from pathlib import Path

import pytest

import raspwire as rw
from raspwire.compiler.ir.words import WordOp
from support.circuits import count

EXAMPLE = Path(__file__).parents[4] / "examples" / "alta_sort.py"
TEMPLATE = """from framework import program, program_builder as pb
from framework.mlp import simple_mlp
variables = {{"token": pb.input_var({tokens}), "one": pb.var(2, default=1),
    "out": pb.var({tokens}), {variables}}}
heads = {{{heads}}}
{body}
"""
AS_FUNCTION = "spec = pb.program_spec(variables, heads, ffn, 'out', 4, 5, generate_rules={})"
AS_RULES = "spec = pb.program_spec_from_rules(variables, heads, x.rules, 'out', 4, 5)"


@pytest.fixture
def load(tmp_path):
    def loaded(body, variables="", heads="", tokens=4, **options):
        text = TEMPLATE.format(variables=variables, heads=heads, body=body, tokens=tokens)
        (path := tmp_path / "program.py").write_text(text)
        return rw.load(path, **{"settings": {"max_layers": 1}} | options)

    return loaded


def function(*lines, generate_rules=False):
    head = "def ffn(z: simple_mlp.VarsWrapper):"
    return "\n    ".join([head, *lines]) + "\n" + AS_FUNCTION.format(generate_rules)


def rules(*lines):
    return "\n".join(["x = pb.MLPBuilder(variables, heads)", *lines, AS_RULES])


def outputs(program, frames):
    simulated = rw.simulate(rw.compile(program), frames, simulator="amaranth")
    assert simulated.ok
    return simulated.outputs


def test_the_example_sorts_from_source_to_verilog_and_halts():
    generator = random.Random(0)
    frames = [generator.choices(range(8), k=size) for size in (1, 2, 5, 16)]
    simulated = rw.simulate(rw.compile(rw.load(EXAMPLE)), frames, simulator="icarus")
    assert simulated.ok and simulated.outputs == [sorted(frame) for frame in frames]
    assert "framework" not in sys.modules
    hurried = rw.load(EXAMPLE, settings={"max_layers": 2, "tokens": 9})
    assert rw.run(hurried, [[8, 5, 3, 2, 1], [1, 8]]).status == ["limit", "ok"]
    assert len(rw.trace(hurried, [8, 5, 3, 2, 1]).rounds) == 3


def test_a_categorical_head_has_a_value_only_where_one_key_matches(load):
    parts = {"variables": "'at': pb.position_var(5)", "heads": "'h': pb.qkv('one', 'token', 'at')"}
    frames = [[0, 0, 1], [1, 0, 1], [0, 0]]
    assert outputs(load(function("z['out'] = z['h']"), **parts), frames) == [[2, 2, 2], None, None]
    for body in (
        function("z['out'] = z['h']", generate_rules=True),
        rules("for h in x.get('h'): x.set('out', h)"),
    ):
        assert outputs(load(body, **parts), frames) == [[2, 2, 2], [0, 0, 0], [0, 0]]


def test_a_numerical_head_averages_and_rules_see_the_nearest_value(load):
    parts = {
        "variables": "'n': pb.numeric_var(input_init_fn=lambda t: 10 * t, values=(0, 10, 20, 30))",
        "heads": "'h': pb.qkv('one', 'one', 'n', frozenset([-2, 0]))",
    }
    body, frames = "z['out'] = int(z['h'] + 5) // 10", [[3, 0, 2, 1]]
    assert outputs(load(function(body), **parts), frames) == [[3, 0, 3, 1]]
    by_rules = (
        function(body, generate_rules=True),
        rules("for h in x.get('h'): x.set('out', h // 10)"),
    )
    assert [outputs(load(each, **parts), frames) for each in by_rules] == [[[3, 0, 2, 0]]] * 2


def test_a_set_selects_its_members_and_a_head_reads_an_earlier_one(load):
    program = load(
        function("z['out'] = z['again']"),
        "'at': pb.position_var(5), 'q': pb.set_var(input_init_fn=lambda t: frozenset([t, 4]))",
        "'h': pb.qkv('q', 'at', 'token'), 'again': pb.qkv('h', 'at', 'token')",
    )
    assert outputs(program, [[1, 2, 0], [3, 0]]) == [[0, 1, 2], None]
    assert rw.run(program, [[3, 0]]).flags[0].cause == "the query of again has no value"


def test_reads_see_the_values_from_before_the_layer(load):
    program = load(function("z['token'] = 3", "z['out'] += z['token'] > 0"))
    assert outputs(program, [[0, 2]]) == [[1, 2]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (function("z['out'] = z['token'] + 2"), "4 cannot be fed back as out"),
        (
            rules(
                "for t in x.get('token'): x.set('out', t)", "for _ in x.get('one'): x.set('out', 1)"
            ),
            "two rules set out at once",
        ),
    ],
)
def test_flags(load, body, cause):
    program = load(body)
    assert outputs(program, [[2]]) == [None]
    assert rw.run(program, [[2]]).flags[0].cause == cause


def test_a_function_is_logic_and_rules_are_split_into_small_tables(load):
    parts = {"variables": "'a': pb.position_var(20), 'b': pb.input_var(20)", "tokens": 20}
    traced = load(function("if z['a'] == z['b']: z['out'] = max(z['token'], z['out'])"), **parts)
    assert count(rw.compile(traced).design.later[0], WordOp.TABLE) == 0
    lines = "for a, b in x.get('a', 'b'):", " if a == b:", "  for t, o in x.get('token', 'out'):"
    split = load(rules(*lines, "   x.set('out', max(t, o))"), **parts)  # 160,000 rows as one table
    assert outputs(split, [[3, 1, 2]]) == outputs(traced, [[3, 1, 2]]) == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("body", "parts", "message"),
    [
        (rules(), {"heads": "'out': pb.v_relative('token', 1)"}, "both a variable and a head"),
        (rules(), {"heads": "'h': pb.v_relative('no', 1)"}, "reads no, which is no variable"),
        (rules(), {"heads": "'h': pb.qkv('no', 'one', 'one')"}, "of the wrong kind"),
        (rules("x.set('no', 1)"), {}, "no is no variable"),
        (rules("for _ in x.get('one'): list(x.get('one'))"), {}, "already goes through one"),
        (rules().replace("'out'", "'no'"), {}, "ends by reading no"),
    ],
)
def test_mistakes_are_refused_in_the_file(load, body, parts, message):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        load(body, **parts)
    assert raised.value.location.file.endswith("program.py")


def test_rules_count_in_an_object_that_also_has_a_function_as_altas_own_does(load):
    both = "mlp=types.SimpleNamespace(rules=x.rules, ffn_fn=print)"
    body = rules("import dataclasses, types", "x.set('out', 3)")
    program = load(f"{body}\nspec = dataclasses.replace(spec, {both})")
    assert rw.run(program, [[0]]).outputs == [[3]]


def test_a_users_own_package_called_framework_is_not_hidden(tmp_path):
    (tmp_path / "framework.py").write_text("STEP = 2")
    text = "import framework, raspwire as rw\ny = rw.tokens + framework.STEP"
    (path := tmp_path / "own.py").write_text(text)
    assert rw.run(rw.load(path, vocab="0..1", max_len=1), [[1]]).outputs == [[3]]
