"""A bad frame is flagged, a reset discards what was in flight, and the next frame is right."""

from functools import cache

import numpy as np
import pytest

import raspwire as rw
from raspwire.compiler.graph.program import FLAGGED
from raspwire.compiler.ir.words import WordOp
from raspwire.compiler.reference import evaluate
from raspwire.compiler.target.storage import Style
from raspwire.hdl.verilog import to_verilog
from raspwire.sim.core.driver import Script, Transfer
from raspwire.sim.core.on_verilog import play_on_verilog
from support.circuits import design_of
from support.faulty_core import with_fault
from support.stream_faults import disturbed

x, i, n = rw.tokens, rw.indices, rw.length
select, aggregate, width = rw.select, rw.aggregate, rw.selector_width
earlier, kept = select(i, i, "<"), select(x, 2, ">")
RANK = width(select(x, x, "<") | select(x, x, "==") & earlier)
GAINS, BIAS = rw.parameter("gains", (2,), -3, 2), rw.parameter("offset", (), 1, 5)
CORES = {
    "causal": (aggregate(earlier, x, reduction="sum") + aggregate(select(i, i - 2, "=="), x), {}),
    "look-ahead": (aggregate(select(i, n - 1 - i, "=="), x) + x, {"max_len": 19}),
    "sort": (aggregate(select(RANK, i, "=="), x), {}),
    "scatter": (aggregate(kept & select(width(kept & earlier), i, "=="), x), {}),
    "folded": (RANK, {"fold": 3}),
    "folded, with short RAMs": (RANK, {"fold": 2, "max_len": 9}),
    "all lanes": (RANK, {"lanes": "all"}),
    "parameters": (GAINS.dot([x, n]) + BIAS, {}),
}
QUICK = ("causal", "look-ahead", "parameters")
LOADS = [
    {"gains": np.array([2, -3]), "offset": np.array(5)},
    {"gains": np.array([-1, 1]), "offset": np.array(1)},
]


@cache
def compiled(core):
    output, options = CORES[core]
    design = design_of(output, "0..11", **{"max_len": 6, "min_len": 2} | options)
    return design, to_verilog(design, "core")


def good_frames(design):
    longest = [(5 * at + 3) % 12 for at in range(design.program.problem.max_len)]
    return [longest, [7, 1], [4, 11, 0, 4]]


def frame_step(design, frame, load=LOADS[0]):
    """A transfer, and what it must give."""
    [outcome] = evaluate(design.program, [frame], load if design.program.parameters else None)
    assert outcome.status == "ok"
    return Transfer(design.interface.frame_beats(frame)), outcome


def load_step(design, load):
    return Transfer(design.interface.parameter_beats(load), is_load=True), None


def good_steps(design):
    steps = [frame_step(design, frame) for frame in good_frames(design)]
    return [load_step(design, LOADS[0]), *steps] if design.program.parameters else steps


def script_and_outcomes(design, steps):
    script = Script(design.interface, [transfer for transfer, _ in steps], seed=1)
    return script, [outcome for _, outcome in steps if outcome is not None]


def assert_steps_hold(core, steps):
    design, verilog = compiled(core)
    script, expected = script_and_outcomes(design, steps)
    recording = play_on_verilog(script, verilog, "core", "icarus", None)
    assert recording.violation is None
    for results in (recording.steady, recording.irregular):
        assert list(map(design.interface.outcome, results)) == expected


def test_the_cores_are_of_their_kinds():
    def has(core, op):
        return any(word.op is op for word in compiled(core)[0].module.words)

    assert not compiled("causal")[0].netlist.streams.gapless
    assert any(d.style is not Style.REGISTERS for d in compiled("look-ahead")[0].netlist.delays)
    assert (
        has("sort", WordOp.SORT) and has("scatter", WordOp.SCATTER) and has("folded", WordOp.REDUCE)
    )


def failed_clocks(core, fault, folder, verilog=None):
    """The fault comes at each clock until the pipeline is full; a stall, at every fifth."""
    design, own = compiled(core)
    steps, interface = good_steps(design), design.interface
    if design.program.parameters and fault != "stall":
        steps.insert(0, (steps[1][0], FLAGGED))  # a reset also discards the load
        steps.append(load_step(design, LOADS[1]))
    script, expected = script_and_outcomes(design, steps)
    beats = sum(len(transfer.beats) for transfer in script.transfers)
    clocks = range(1, interface.latency + beats * interface.hardware.fold)
    clocks = clocks[::5] if fault == "stall" else clocks
    trials, violation = disturbed(script, verilog or own, fault, clocks, folder)
    if violation is not None:
        return [violation]
    outcomes = [list(map(interface.outcome, results)) for results in trials]
    return [clock for clock, got in zip(clocks, outcomes, strict=True) if got != expected]


@pytest.mark.parametrize("fault", ["reset", "reset while stalled", "stall"])
@pytest.mark.parametrize(
    "core", [c if c in QUICK else pytest.param(c, marks=pytest.mark.slow) for c in CORES]
)
def test_a_fault_at_any_clock_harms_no_later_frame(core, fault, tmp_path):
    assert failed_clocks(core, fault, tmp_path) == []


@pytest.mark.parametrize(
    ("fault", "logic", "override"),
    [
        ("reset", "reg up = 0; always @(posedge clk) up <= up | !rst;", {"rst": "rst & !up"}),
        ("reset while stalled", "", {"rst": "rst & (inner_s_axis_tready | !inner_m_axis_tvalid)"}),
        (
            "stall",
            "reg [7:0] t = 0; always @(posedge clk) t <= m_axis_tready ? 0 : t + 1;",
            {"m_axis_tready": "m_axis_tready | t == 40"},
        ),
    ],
)
def test_a_core_that_mishandles_the_fault_is_caught(fault, logic, override, tmp_path):
    verilog = with_fault(compiled("causal")[0], "core", logic, **override)
    assert failed_clocks("causal", fault, tmp_path, verilog)


def bad_frames(design):
    interface = design.interface
    longest = interface.frame_beats(good_frames(design)[0])
    if interface.lanes > 1:
        [beat] = longest
        yield from ([beat._replace(keep=keep)] for keep in (0, 1, 0b111011, 0b111110))
        yield from ([beat._replace(data=beat.data | 12 << 4 * at)] for at in range(interface.lanes))
        return
    *body, end = longest
    yield [end]
    # Lengths at which a counter or a ring wraps round to where a legal frame would leave it.
    for length in sorted({len(longest) + 1, 2 * len(longest), 8, 10, 32, 35, 66, 130}):
        if length > len(longest):
            yield [*(body * length)[: length - 1], end]
    for at, code in [(0, 12), (1, 13), (len(body) - 1, 14), (len(body), 15)]:
        yield [*longest[:at], longest[at]._replace(data=code), *longest[at + 1 :]]


@pytest.mark.parametrize("core", CORES)
def test_a_bad_frame_is_flagged_and_its_neighbours_are_right(core):
    design, _ = compiled(core)
    steps, frames = good_steps(design), good_frames(design)
    bad = [(Transfer(beats), FLAGGED) for beats in bad_frames(design)]
    for at, step in enumerate(bad):
        steps += [step, frame_step(design, frames[at % len(frames)])]
    assert_steps_hold(core, [*steps, *bad, frame_step(design, frames[0])])


def test_frames_are_flagged_from_a_damaged_load_to_the_next_whole_one():
    design, _ = compiled("parameters")
    first, second, last = design.interface.parameter_beats(LOADS[0])
    damaged = [
        [last],
        [first, last],
        *([*[first] * extra, second, last] for extra in (2, 3, 4, 5, 9)),
        [first._replace(data=3), second, last],
        [first, second._replace(data=0b100), last],
        [first, second, last._replace(data=0)],
        [first, second, last._replace(data=6)],
    ]
    frame = good_frames(design)[2]
    flagged = frame_step(design, frame)[0], FLAGGED
    steps = [flagged]
    for at, beats in enumerate(damaged):
        load = LOADS[at % 2]
        steps += [load_step(design, load), frame_step(design, frame, load)]
        steps += [(Transfer(beats, is_load=True), None), flagged, flagged]
    assert_steps_hold("parameters", [*steps, *good_steps(design)])


def test_a_load_offered_in_mid_frame_waits_until_that_frame_has_left(tmp_path):
    design, verilog = compiled("parameters")
    frame = good_frames(design)[0]
    steps = [
        step
        for load in LOADS
        for step in (load_step(design, load), frame_step(design, frame, load))
    ]
    script, expected = script_and_outcomes(design, steps)
    trials, violation = disturbed(script, verilog, "early load", range(len(frame)), tmp_path)
    assert violation is None
    assert [list(map(design.interface.outcome, trial)) for trial in trials] == [expected] * len(
        frame
    )
