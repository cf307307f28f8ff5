"""A machine as a program: `embedded`, then `layer` for each depth, then `read_out`."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.python import Matrix, Vector
from raspwire.compiler.frontends.tensors.circuits import CircuitArithmetic, OneWord
from raspwire.compiler.frontends.tensors.vectors import cast
from raspwire.compiler.graph.atoms import Atom
from raspwire.compiler.graph.nodes import Format
from raspwire.compiler.graph.program import Frame, Layout, Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.library.universal.loading import parameters_from
from raspwire.compiler.library.universal.machine import Machine
from raspwire.compiler.library.universal.ranges import word_bits
from raspwire.compiler.library.universal.weights import WEIGHT_FRAC_BITS, fixed_weights


def unrolled(machine: Machine) -> Program:
    z = embedded(machine)
    for depth in range(machine.layers):
        z = layer(machine, z, depth)
    return program_of(machine, read_out(machine, z))


def looped(machine: Machine) -> Program:
    """It takes the same embeddings as `unrolled(machine)`, and gives the same results."""
    if not machine.tied:
        raise RaspwireError("only a weight-tied machine can loop", "give --set tied=1")
    steps = 1 << word_bits(machine) - 1
    numbers = Vocabulary(range(-steps, steps), 1 << machine.frac_bits)
    return rw.loop(
        program_of(machine, embedded(machine)),
        partial(layer, machine),
        times=machine.layers,
        state=[numbers] * machine.columns,
        result=partial(read_out, machine),
    )


def embedded(machine: Machine) -> Vector:
    table = _parameter(machine, "E", (machine.input_rows, machine.columns))
    z = table[_token_number(machine)] if machine.tokens else rw.features(machine.d) @ table
    if machine.positions:
        z += _parameter(machine, "P", (machine.max_len, machine.columns))[rw.indices]
    return cast(z, word(machine))


def layer(machine: Machine, z: Vector, depth: int = 0) -> Vector:
    """From words to words. In a weight-tied machine, every depth gives the same layer."""
    formats = OneWord(word(machine), machine.precision or machine.frac_bits, WEIGHT_FRAC_BITS)
    a, weights = CircuitArithmetic(formats, machine.max_len), fixed_weights(machine).layers[depth]
    return weights.apply(a, f"layer{depth}", a.given(z), machine.causal).built().vector


def read_out(machine: Machine, z: Vector) -> Vector:
    weights = _parameter(machine, "U", machine.read_out_shape)
    return rw.fixed(z[: len(weights)] @ weights, machine.frac_bits)


def program_of(machine: Machine, output: Vector) -> Program:
    """`output`, with the machine's frames and its way to load a target."""
    if machine.tokens:
        program = rw.program(output, vocab=range(machine.tokens), max_len=machine.max_len)
    else:
        one = 1 << machine.frac_bits
        numbers = Vocabulary(range(-machine.input_max * one, machine.input_max * one + 1), one)
        program = rw.program(output, vocab=numbers, max_len=machine.max_len)
        if replace(program.problem.vocabulary, features=None) != numbers:
            raise RaspwireError(
                "a machine that takes dense rows has no vocabulary",
                "leave out --vocab, or give --set tokens=N for a machine that takes tokens",
            )
        program = replace(program, layout=_Rows(machine))
    return replace(program, encode_parameters=partial(parameters_from, machine))


def word(machine: Machine) -> Format:
    return Format(machine.frac_bits, word_bits(machine))


@dataclass(frozen=True)
class _Rows(Layout):
    """Rounds X to the machine's grid."""

    machine: Machine

    def tokens(self, value: Any, problem: Problem) -> Frame:
        d = self.machine.d
        return [tuple(self._rounded(row)) for row in _rows_of(super().tokens(value, problem), d)]

    def result(self, value: Any, results: Frame) -> Any:
        return [list(row) for row in super().result(value, results)]

    def _rounded(self, row: list[int | Fraction]) -> list[Atom]:
        one = 1 << self.machine.frac_bits
        return [Fraction(math.floor(number * one + Fraction(1, 2)), one) for number in row]


def _rows_of(frame: Frame, d: int) -> list[list[int | Fraction]]:
    rows = []
    for at, row in enumerate(frame):
        items = row if isinstance(row, tuple) else ()
        rows.append([item for item in items if isinstance(item, int | Fraction)])
        if not len(rows[-1]) == len(items) == d:
            raise RaspwireError(f"row {at} is not a list of {d} numbers", f"give X as rows x {d}")
    return rows


def _token_number(machine: Machine) -> rw.SOp:
    """A token's row of E is its place in the vocabulary."""
    tokens = rw.vocab(range(machine.tokens))
    if len(tokens) != machine.tokens:
        raise RaspwireError(
            f"the vocabulary has {len(tokens)} tokens, and the machine {machine.tokens}",
            f"give --set tokens={len(tokens)}",
        )
    return rw.lookup({token: row for row, token in enumerate(tokens)}, rw.tokens)


def _parameter(machine: Machine, name: str, shape: tuple[int, int]) -> Matrix:
    frac_bits = machine.frac_bits
    reach = 2.0 ** (word_bits(machine) - frac_bits - 1)
    return rw.parameter(name, shape, -reach, reach - 2.0**-frac_bits, frac_bits=frac_bits)
