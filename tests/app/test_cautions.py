"""A result that is right but empty, or too large for any chip, is said to be so."""

import pytest

from support.builds import skip_routing
from support.command_line import raspwire

WARNING = "warning: every frame is flagged"
SOURCES = {
    # Position 0 of `before` is None, which no selector takes.
    "vacuous.py": """# --vocab abc --max-len 3
from tracr.rasp import rasp
i = rasp.indices
before = rasp.Aggregate(rasp.Select(i, i, lambda k, q: k == q - 1), rasp.tokens)
repeats = rasp.SelectorWidth(rasp.Select(before, rasp.tokens, rasp.Comparison.EQ))
""",
    "by_zero.rasp": "# --vocab 0..2 --max-len 3\nshare = tokens_int / indices;",
    "needle.py": """# --vocab 0..2 --max-len 3
import raspwire as rw
total = rw.aggregate(True, rw.tokens, reduction="sum")
rare = rw.require(total == 6, rw.tokens)
""",
    "gain.py": """# --vocab 0..2 --max-len 3
import raspwire as rw
share = rw.tokens // rw.parameter("gain", (), 0, 3)
""",
    "zero.json": '{"gain": 0}',
    "one.json": '{"gain": 1}',
}


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)


def warns(*arguments):
    done = raspwire(*arguments, "--json")
    assert (done.status, done.json["ok"]) == (0, True), done.stderr
    assert done.json.get("all_flagged", WARNING in done.stderr) == (WARNING in done.stderr)
    return WARNING in done.stderr


@pytest.mark.parametrize("method", ["exhaustive", "solver"])
@pytest.mark.parametrize(
    ("source", "reason"), [("vacuous.py", "fail"), ("by_zero.rasp", "fails at by_zero.rasp:2")]
)
def test_a_proof_says_that_every_frame_is_flagged(source, reason, method):
    done = raspwire("prove", source, "--method", method)
    assert done.status == 0 and done.stdout.startswith("Proved.")
    assert "every frame is flagged" in done.stdout
    assert WARNING in done.stderr and reason in done.stderr


@pytest.mark.parametrize("options", [(), ("--method", "solver", "--lanes", "all")])
def test_one_unflagged_frame_among_those_covered_is_enough(options):
    assert not warns("prove", "needle.py", *options)
    assert warns("prove", "needle.py", "--up-to", 2, *options)


def test_a_solver_with_no_time_left_to_ask_claims_nothing(monkeypatch):
    logs = {f"agree{length}.log": "no model found: SUCCESS" for length in (1, 2, 3)}
    monkeypatch.setattr("raspwire.sim.prove.solver.run_yosys", lambda *arguments: logs)
    report = raspwire("prove", "by_zero.rasp", "--method", "solver", "--json").json
    assert (report["verdict"], report["all_flagged"]) == ("proved", None)
    assert "Time ran out" in report["statement"]


def test_a_simulation_warns_unless_a_frame_gives_values():
    assert warns("sim", "vacuous.py", "--random", 5)
    assert warns("sim", "needle.py", "012", "2222", "7", "")
    assert not warns("sim", "needle.py", "012", "222")


@pytest.mark.parametrize(
    ("problem", "is_empty"),
    [
        ("vacuous.py", True),
        ("by_zero.rasp --vocab 0..255 --max-len 8", True),
        ("needle.py", False),
        ("lib:reverse --vocab 0..255 --max-len 8", False),
        ("gain.py --load zero.json", True),
        ("gain.py --load one.json", False),
    ],
)
def test_a_build_warns_if_the_reference_flags_every_frame(monkeypatch, problem, is_empty):
    skip_routing(monkeypatch)
    assert warns("build", *problem.split(), "--board", "icebreaker") == is_empty


@pytest.mark.parametrize(
    ("problem", "excess"),
    [
        ("lib:reverse --vocab 0..65535 --max-len 4096 --family ice40", "block RAMs of 32"),
        ("lib:reverse --vocab 0..65535 --max-len 4096 --family ecp5", None),
        ("lib:sort --vocab 0..65535 --max-len 96 --family ice40 --no-opt", "flip-flops of 7,680"),
    ],
)
def test_compile_warns_of_a_core_that_fits_no_chip_of_its_family(problem, excess):
    done = raspwire("compile", *problem.split(), "--json")
    assert (done.status, done.json["ok"]) == (0, True)
    assert excess in done.stderr if excess else "warning" not in done.stderr
