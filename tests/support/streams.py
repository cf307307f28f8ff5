"""Drives the interpreter of streams as a careless source would, and compares with the reference."""

import random

from raspwire.compiler.design import compile_module, schedule
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.encoding import field_widths
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.reference import evaluate
from raspwire.compiler.schedule.interpreter import StreamInterpreter
from support.random_programs import random_frames


def mixed_frames(problem, rng):
    """Short frames straight after full ones, and a few that must be flagged."""
    frames = random_frames(problem, rng, 7)
    longest = frames[0]
    frames[1:1] = [longest[: problem.min_len]] * rng.choice([0, 1, 3])
    for bad in (longest + longest[:1], longest * 3, longest[1:], [*longest[1:], "stranger"]):
        if rng.random() < 0.4:
            frames.insert(rng.randrange(len(frames)), bad)
    return frames


def check_program(program, hardware, weights=None, resets=2, most_words=None):
    """Gives the number of frames that were answered and not flagged."""
    b, rng = Builder(program.problem), random.Random(0)
    module = compile_module(b, program, hardware)
    streams, encoding = schedule(b, module, hardware), module.encoding
    if most_words and len(streams.words) > most_words:
        raise LimitError("these streams are too slow to interpret", "draw another program")
    ports = Interface(
        program.problem, hardware, encoding, 0, "", program.parameters, emit=program.emit
    )
    loaded = [int(word) for p in program.parameters for word in weights[p.name].flat]
    machine = StreamInterpreter(streams, field_widths(encoding), rng)
    answered = 0
    for remaining in range(resets, -1, -1):
        frames = [frame for frame in mixed_frames(program.problem, rng) if ports.frame_beats(frame)]
        gaps = rng.choice([0, 0, 0.1, 0.5])
        offers = []
        for beat in (beat for frame in frames for beat in ports.frame_beats(frame)):
            while rng.random() < gaps:
                offers.append(None)
            offers.append(beat)
        if remaining:
            offers = offers[: rng.randint(len(offers) // 2, len(offers))]
        else:
            offers += [None] * (machine.look_ahead + streams.spills)
        results = _frames_of(machine.run(offers, loaded))
        assert len(results) <= len(frames) if remaining else len(results) == len(frames)
        outcomes = evaluate(program, frames[: len(results)], weights)
        for frame, beats, expected in zip(frames, results, outcomes, strict=False):
            got = ports.outcome(beats)
            assert got.status == expected.status, (frame, got, expected)
            assert list(got.values or ()) == list(expected.values or ()), (frame, got, expected)
            answered += expected.status == "ok"
    return answered


def _frames_of(beats):
    frames = [[]]
    for beat in beats:
        frames[-1].append(beat)
        if beat.last:
            frames.append([])
    return frames[:-1]
