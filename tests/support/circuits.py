"""Compiles small programs and compares each level with the reference."""

import random
from collections import Counter
from types import SimpleNamespace

import raspwire as rw
from raspwire.compiler.design import compile_design, compile_module
from raspwire.compiler.ir import interpreter
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.words import KERNELS, WordOp
from raspwire.compiler.reference import evaluate
from raspwire.sim.core.verify import verify
from support.random_programs import random_frames


def design_of(output, vocab="0..7", max_len=12, min_len=1, emit=None, **hardware):
    program = rw.program(output, vocab=vocab, max_len=max_len, min_len=min_len, emit=emit)
    return compile_design(program, rw.Hardware(**hardware))


def words_of(output, vocab="0..7", max_len=12, min_len=1, **hardware):
    """As much of a design as the checks of its IR need, without the time that its netlist takes."""
    program = rw.program(output, vocab=vocab, max_len=max_len, min_len=min_len)
    module = compile_module(Builder(program.problem), program, rw.Hardware(**hardware))
    return SimpleNamespace(program=program, module=module)


def kernels(design):
    """How many of each kernel the IR has, by lower-case name."""
    used = (word.op for word in design.module.words)
    return Counter(op.name.lower() for op in used if op in KERNELS and op is not WordOp.KEY)


def count(design, op):
    return sum(word.op is op for word in design.module.words)


def frames_for(design, number):
    return random_frames(design.program.problem, random.Random(1), number)


def assert_ir_is_right(design, number=30):
    frames, module = frames_for(design, number), design.module
    outcomes = evaluate(design.program, frames)
    assert any(outcome.status == "ok" for outcome in outcomes)
    for frame, outcome in zip(frames, outcomes, strict=True):
        words = interpreter.run(module, [*map(design.program.problem.vocabulary.encode, frame)])
        values = words and [module.encoding.decode(word) for word in words]
        assert values == (outcome.values and list(outcome.values)), frame


def assert_verilog_is_right(design, frames=None):
    result = verify(design, frames or frames_for(design, 14))
    assert result.ok, (result.violation, result.mismatches[:1])
    assert result.stalls == 0
    assert any(outcome.status == "ok" for outcome in result.outcomes)
    return result
