import sys
from textwrap import dedent

import pytest

import raspwire as rw

HEAD = "# --vocab 0..9 --max-len 4\nimport raspwire as rw\n"


@pytest.fixture
def load(tmp_path):
    def load(body, head=HEAD, encoding="utf-8", **options):
        path = tmp_path / "my modèle.py"
        path.write_text(head + dedent(body), encoding)
        return rw.load(path, **options)

    return load


def result(program, frame=(1, 2)):
    return rw.run(program, [frame]).outputs[0]


def test_the_output_is_the_last_sop_assigned_at_top_level(load):
    body = """
        out = rw.tokens
        other = rw.indices
        for _ in range(2):
            out += 5
        from raspwire import length
        selector = rw.select(out, out, "==")
        def helper():
            local = out * 2
        helper()
        """
    assert result(load(body)) == [11, 12]
    assert result(load(body, output="other")) == [0, 1]
    with pytest.raises(rw.RaspwireError, match="one of: out, other, length"):
        load(body, output="selector")


def test_nodes_take_the_name_of_their_first_variable(load):
    program = load("""
        def double(x):
            twice = x * 2
            return twice
        same, pair = rw.tokens, rw.Vector([rw.tokens + 1, double(rw.tokens)])
        total: rw.SOp = pair.sum()
        """)
    assert {node.name for node in program.nodes} == {None, "tokens", "pair_0", "twice", "total"}
    assert program.name == "my modèle"


def test_options_beat_the_header_which_beats_the_code(load):
    body = "p = rw.program(rw.tokens, vocab='ab', max_len=9, min_len=2)"
    problem = load(body, head="# --max-len 4\nimport raspwire as rw\n", vocab="0..1").problem
    assert (problem.vocabulary.values, problem.max_len, problem.min_len) == (range(2), 4, 2)


def test_a_file_learns_its_problem(load):
    body = "import raspwire as rw\nout = rw.tokens * rw.max_len(3) + len(rw.vocab('0..4'))"
    assert result(load(body, head="")) == [8, 11]
    assert load(body, head="").problem.max_len == 3
    assert result(load(body, head="", max_len=10, vocab="1..2")) == [12, 22]


def test_settings_take_the_type_of_their_default(load):
    body = """
        defaults = {"n": 1, "on": False, "gain": 0.5, "text": "a"}
        out = rw.Vector(rw.setting(name, default) for name, default in defaults.items())
        """
    assert result(load(body), [0]) == [(1, False, 0.5, "a")]
    given = {"n": "-3", "on": "1", "gain": "2", "text": "7"}
    assert result(load(body, settings=given), [0]) == [(-3, True, 2.0, "7")]
    for name, text in [("n", "1.5"), ("on", "2"), ("gain", "nan")]:
        with pytest.raises(rw.RaspwireError, match=f"cannot read --set {name}={text}"):
            load(body, settings={name: text})
    with pytest.raises(rw.RaspwireError, match=r"no setting m\n.*are: gain, n, on, text"):
        load(body, settings={"m": "1"})
    assert rw.setting("n", 1) == 1


def test_an_option_that_a_finished_program_ignores_is_refused(load):
    body = """
        from raspwire.compiler.graph.nodes import Node, Op
        from raspwire.compiler.graph.program import Problem, Program
        from raspwire.compiler.graph.vocabulary import Vocabulary
        program = Program(Node(Op.TOKEN), Problem(Vocabulary(range(3)), 9))
        """
    assert result(load(body, head="", max_len=9)) == [1, 2]
    with pytest.raises(rw.RaspwireError, match="fixes its own --max-len"):
        load(body, head="", max_len=8)


def test_a_tracr_file_can_be_read_causally(load):
    body = """
        from tracr.rasp import rasp
        count = rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.TRUE))
        """
    assert result(load(body)) == [2, 2]
    assert result(load(body, settings={"causal": 1})) == [1, 2]


def test_a_file_runs_as_a_module_beside_its_neighbours(load, tmp_path, capsys):
    body = """
        import dataclasses, neighbour
        @dataclasses.dataclass
        class Step:
            size: "int"
        print("hello")
        out = rw.tokens + Step(neighbour.SIZE).size
        if __name__ == "__main__":
            raise SystemExit
        """
    for size in (1, 20):
        (tmp_path / "neighbour.py").write_text(f"SIZE = {size}")
        assert result(load(body)) == [1 + size, 2 + size]
    assert str(tmp_path) not in sys.path
    assert capsys.readouterr() == ("", "hello\n" * 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("line", "message", "culprit"),
    [
        ("x = 'é', 1 / 0", "ZeroDivisionError", "1 / 0"),
        ("x = 'é' + )", "invalid Python", ")"),
        ("x = 1; import no_such_package", "install the package", "import no"),
        ("x = 1; raise SystemExit(3)", "SystemExit: 3", "raise"),
        ("f = lambda: f(); f()", "RecursionError", "f();"),
        ("x = 1, bool(rw.tokens)", "neither true nor false", "bool"),
        ("x = rw.program(rw.tokens, min_len=5)", "no frame has at least 5", "rw.program"),
    ],
)
def test_errors_are_located(load, line, message, culprit, encoding):
    with pytest.raises(rw.RaspwireError, match=message) as raised:
        load(line, encoding=encoding)
    location = raised.value.location
    assert (location.line, location.text) == (3, line)
    assert line[location.column - 1 :].startswith(culprit)


def test_a_file_with_no_output_or_no_problem(load):
    with pytest.raises(rw.RaspwireError, match="assigns no s-op"):
        load("x = 1")
    with pytest.raises(rw.RaspwireError, match="give --vocab"):
        load("import raspwire as rw\nx = rw.tokens", head="")
