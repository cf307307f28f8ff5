"""Prints a flat module as Verilog-2005, stage by stage.

Every operand is printed at exactly the width of its operator, so an expression means the same
wherever it stands, and lint has nothing to say of widths. There is no `always @*`, which Icarus
leaves at X until an input changes.
"""

import json
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import inf
from typing import NamedTuple, TypeAlias

from raspwire.hdl.naming import stage_of
from raspwire.hdl.verilog.gates import Bits, FlatModule, WideGate, bits_of
from raspwire.hdl.verilog.identifiers import KEYWORDS, Identifiers
from raspwire.hdl.verilog.reading import Reading, Run, factors, runs

_COLUMNS = 100
_LONGEST_INLINED = 72
_WORDS_IN_A_BLOCK = 128
"""Yosys takes time for an `initial` block that grows as the square of its length."""
_STATE = ("register", "ram")
_OWN_WIRE = ("*", "s>>")
"""Their meaning would depend on the width or the sign of what is round them."""
_ROLES = {"+": "sum", "-": "difference", "*": "product", "m": "choice", "read": "word"}
_ROLES |= {"==": "equal", "register": "held", "ram": "memory", "table": "lut"}
_SAID_BY_EVERY_PATH = ("core", "pipeline")

_Branches: TypeAlias = dict[tuple[str, ...], list[list[str]]]
"""For the conditions of each `if`, the statements of each register that it sets."""


class _Phrase(NamedTuple):
    text: str
    is_operand: bool = True
    """Whether it needs no brackets."""

    def __str__(self) -> str:
        return self.text if self.is_operand else f"({self.text})"


def print_module(name: str, module: FlatModule) -> str:
    """Its first port is the clock."""
    return "\n".join(_Printer(name, module).lines()) + "\n"


class _Printer:
    def __init__(self, name: str, module: FlatModule) -> None:
        self._name, self._module, self._gates = name, module, module.gates
        self._reading = Reading(module)
        self._identifiers = Identifiers([name, *(port.name for port in module.ports)])
        self._sops = [(self._identifiers.fresh(sop), bits) for sop, bits in module.sops]
        self._counter, self._unused = map(self._identifiers.fresh, ("at", "unused"))
        inputs = ((n, gate) for n, gate in self._gates.items() if gate.kind == "input")
        self._names = {number: gate.name or "" for number, gate in inputs}
        self._owners = self._find_owners()
        self._inlined: dict[int, _Phrase] = {}
        self._body: list[str] = []
        self._clock = next(port.name for port in module.ports)

    def lines(self) -> Iterator[str]:
        state = [n for n in sorted(self._reading.widths) if self._gates[n].kind in _STATE]
        self._names |= {number: self._fresh_name(number) for number in state}
        scopes = list(dict.fromkeys(self._gates[number].scope for number in state))
        state.sort(key=lambda n: (scopes.index(self._gates[n].scope), self._stage(n)))
        yield from self._ports()
        yield from ["", "  // Registers and memories"]
        yield from (self._declaration(number) for number in state)
        for scope, numbers in groupby(state, lambda number: self._gates[number].scope):
            self._body += ["", f"  // {' / '.join(scope) or 'The ports'}".replace("$", "")]
            self._print_state(numbers)
        self._print_outputs()
        for line in self._body:
            yield from _wrapped(line)
        yield from self._unused_bits()
        yield from self._contents([n for n in state if self._gates[n].kind == "ram"])
        yield "endmodule"

    def _find_owners(self) -> dict[int, str]:
        """For each gate its name, or else that of the nearest reader that has one."""
        owners = {n: name for n in sorted(self._reading.widths) if (name := self._gates[n].name)}
        outputs = [(port.name, bits) for port, bits in self._module.ports.items()]
        waiting = [(owners[n], bits) for n in owners for bits in self._sources(n)]
        for owner, bits in (waiting := waiting + outputs + self._sops):
            for number, *_ in runs(bits):
                if number and number not in owners:
                    owners[number] = owner
                    waiting += [(owner, source) for source in self._sources(number)]
        return owners

    def _sources(self, number: int) -> list[Bits]:
        store = self._gates[number].store
        return self._reading.operands(number) + [bits_of(store, 1)] * bool(store)

    def _stage(self, number: int) -> float:
        stage = stage_of(self._owners[number])
        return inf if stage is None else stage

    def _fresh_name(self, number: int) -> str:
        gate = self._gates[number]
        name = gate.name or f"{self._owners[number]}_{_ROLES.get(gate.kind, 'term')}"
        path = [part for part in gate.scope if part not in _SAID_BY_EVERY_PATH and "$" not in part]
        name = "_".join([*path, name]) if stage_of(name) is None else name
        return self._identifiers.fresh(name.replace("__", "_"))

    def _ports(self) -> Iterator[str]:
        name = f"\\{self._name} " if self._name in KEYWORDS else self._name
        ports = self._module.ports
        size = max(len(_range(port.width)) for port in ports)
        lines = [f"  {p.direction:6} wire {_range(p.width):{size}}{p.name}" for p in ports]
        yield from [f"module {name}(", ",\n".join(lines), ");"]

    def _declaration(self, number: int) -> str:
        gate, width = self._gates[number], self._reading.widths[number]
        settings = ", ".join(f"{name} = {json.dumps(v)}" for name, v in gate.attributes.items())
        head = f"(* {settings} *) " * bool(settings) + f"reg {_range(width)}{self._names[number]}"
        if gate.kind == "ram":
            return f"  {head} [0:{len(gate.initial) - 1}];"
        return f"  {head} = {_literal(gate.initial[0], width)};" if gate.initial else f"  {head};"

    def _print_state(self, numbers: Iterable[int]) -> None:
        """Stages that need no wires between them share a block. Each writer of a RAM has its own,
        as synthesis tools expect."""
        earlier: _Branches = {}
        for _, group in groupby(numbers, self._stage):
            stage, start = list(group), len(self._body)
            updates = [self._update(n) for n in stage if self._gates[n].kind == "register"]
            writers = [w for n in stage if self._gates[n].kind == "ram" for w in self._writers(n)]
            if len(self._body) > start and earlier:
                self._body[start:start] = [*_always(self._clock, earlier), ""]
                earlier = {}
            self._body += [line for writer in writers for line in _always(self._clock, writer)]
            for conditions, statements in updates:
                earlier.setdefault(conditions, []).append(statements)
        self._body += _always(self._clock, earlier)

    def _update(self, number: int) -> tuple[tuple[str, ...], list[str]]:
        updates, name = self._reading.updates(number), self._names[number]
        conditions = tuple(self._text(update.condition) for update in updates)
        return conditions, [f"{name} <= {self._text(update.value)};" for update in updates]

    def _writers(self, number: int) -> Iterator[_Branches]:
        ram = self._gates[number]
        for at in range(0, len(ram.inputs), 4):
            _, address, data, enables = ram.inputs[at : at + 4]
            word, low = f"{self._names[number]}[{self._text(address) or 0}]", 0
            branches: _Branches = {}
            for enable, group in groupby(enables):
                part = Run(number, low, len(list(group)))
                value, low = self._text(data[low : low + part.width]), low + part.width
                statements = [f"{_select(word, part, ram.width)} <= {value};"]
                branches.setdefault((self._text((enable,)),), []).append(statements)
            yield branches

    def _print_outputs(self) -> None:
        self._body += ["", "  // Outputs"]
        for port, bits in self._module.ports.items():
            if port.direction == "output":
                self._body.append(f"  assign {port.name} = {self._text(bits)};")
        if self._sops:
            self._body += ["", "  // The program's s-ops, by their own names in traces"]
        for name, bits in self._sops:
            self._body.append(f"  wire {_range(len(bits))}{name} = {self._text(bits)};")

    def _text(self, bits: Bits) -> str:
        """Prints the wires that it needs first."""
        self._define(bits)
        return self._expression(bits).text if bits else ""

    def _define(self, bits: Bits) -> None:
        """Operands first, without recursion. Only a loop of words declares a wire ahead of it."""
        waiting = [(run.gate, False) for run in runs(bits) if run.gate]
        begun = set()
        while waiting:
            number, has_operands = waiting.pop()
            if has_operands:
                self._define_gate(number)
            elif number in self._names or number in self._inlined:
                continue
            elif number in begun:
                name = self._names[number] = self._fresh_name(number)
                self._body.append(f"  wire {_range(self._reading.widths[number])}{name};")
            else:
                begun.add(number)
                sources = [run.gate for bits in self._sources(number) for run in runs(bits)]
                waiting += [(number, True), *((gate, False) for gate in reversed(sources) if gate)]

    def _define_gate(self, number: int) -> None:
        gate, width = self._gates[number], self._reading.widths[number]
        if gate.kind == "table":
            name = self._names[number] = self._identifiers.fresh(self._fresh_name(number).upper())
            value = f"{width}'h{gate.initial[0]:x}"
            self._body.append(f"  localparam {_range(width)}{name} = {value};")
            return
        expression = self._operation(gate, self._reading.operands(number))
        is_brief = len(expression.text) <= _LONGEST_INLINED and gate.kind not in _OWN_WIRE
        if number in self._names:
            self._body.append(f"  assign {self._names[number]} = {expression.text};")
        elif not gate.name and is_brief and self._reading.may_inline(number):
            self._inlined[number] = expression
        else:
            name = self._names[number] = self._fresh_name(number)
            self._body.append(f"  wire {_range(width)}{name} = {expression.text};")

    def _operation(self, gate: WideGate, operands: list[Bits]) -> _Phrase:
        parts = [self._expression(bits) for bits in operands]
        signed = [f"$signed({part.text})" for part in parts]
        match gate.kind, parts:
            case "wire", [value]:
                return value
            case "read", [address]:
                return _Phrase(f"{self._names[gate.store]}[{address.text}]")
            case "~", [value]:
                return _Phrase(f"~({value.text})" if value.text[0] == "~" else f"~{value}")
            case "-" | "b" | "r|" | "r&" | "r^" as kind, [value]:
                sign = "|" if kind == "b" else kind[-1]
                text = f"{sign}({value.text})" if value.text[0] == "~" else f"{sign}{value}"
            case "m", [select, chosen, other]:
                text = f"{select} ? {chosen} : {other}"
            case "*", _ if factors(gate.inputs)[0]:
                text = " * ".join(signed)
            case "s>>", [_, distance]:
                text = f"{signed[0]} >>> {distance}"
            case "s<" | "s<=" | "s>" | "s>=" as kind, _:
                text = f" {kind[1:]} ".join(signed)
            case "u//" | "s//" | "u%" | "s%" as kind, _:
                raise NotImplementedError(f"a core has no divider, and yet {kind} is used")
            case kind, [left, right]:
                text = f"{left} {kind.removeprefix('u')} {right}"
        return _Phrase(text, is_operand=False)

    def _expression(self, bits: Bits) -> _Phrase:
        parts = [self._run(run) for run in runs(bits)] or [_Phrase("0")]
        if len(parts) == 1:
            return parts[0]
        return _Phrase("{" + ", ".join(part.text for part in reversed(parts)) + "}")

    def _run(self, run: Run) -> _Phrase:
        if not run.gate:
            return _Phrase(_literal(run.low, run.width))
        once = self._inlined.get(run.gate) or _Phrase(
            _select(self._names[run.gate], run, self._reading.widths[run.gate])
        )
        return once if run.repeats == 1 else _Phrase(f"{{{run.repeats}{{{once.text}}}}}")

    def _unused_bits(self) -> Iterator[str]:
        named = (n for n in self._names if self._gates[n].kind not in ("ram", "table"))
        unread = [self._run(run).text for n in named for run in runs(self._reading.unread(n))]
        if unread := unread + [name for name, _ in self._sops]:
            yield from ["", "`ifdef VERILATOR"]
            yield "  // Not read, on purpose: names for traces, and parts of words and of ports"
            yield from _wrapped(f"  wire {self._unused} = &{{1'b0, {', '.join(unread)}}};")
            yield "`endif"

    def _contents(self, rams: list[int]) -> Iterator[str]:
        at = self._counter
        if rams:
            yield from ["", "  // The memories' contents at power-up", f"  integer {at};"]
        for number in rams:
            gate, name = self._gates[number], self._names[number]
            for start in range(0, len(gate.initial), _WORDS_IN_A_BLOCK):
                yield "  initial begin"
                words = gate.initial[start : start + _WORDS_IN_A_BLOCK]
                if any(words):
                    for address, word in enumerate(words, start):
                        yield f"    {name}[{address}] = {_literal(word, gate.width)};"
                else:
                    loop = f"for ({at} = {start}; {at} < {start + len(words)}; {at} = {at} + 1)"
                    yield f"    {loop} {name}[{at}] = {_literal(0, gate.width)};"
                yield "  end"


def _always(clock: str, branches: _Branches) -> list[str]:
    lines = []
    for conditions, registers in branches.items():
        for at, condition in enumerate(conditions):
            test, statements = f"if ({condition}) " * bool(condition), [r[at] for r in registers]
            if conditions == ("",):
                lines += statements
            elif len(statements) == 1:
                lines.append(f"{'else ' * bool(at)}{test}{statements[0]}")
            else:
                lines += [f"{'end else ' * bool(at)}{test}begin", *(f"  {s}" for s in statements)]
                lines += ["end"] * (at == len(conditions) - 1)
    block = [f"  always @(posedge {clock}) begin", *(f"    {line}" for line in lines), "  end"]
    return block if lines else []


def _range(width: int) -> str:
    return f"[{width - 1}:0] " * (width > 1)


def _select(name: str, run: Run, width: int) -> str:
    if run.width == width:
        return name
    return f"{name}[{run.low + run.width - 1}:{run.low}]" if run.width > 1 else f"{name}[{run.low}]"


def _literal(value: int, width: int) -> str:
    value %= 1 << width
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < 10_000 else f"{width}'h{value:x}"


def _wrapped(line: str) -> list[str]:
    if len(line) <= _COLUMNS:
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    return textwrap.wrap(
        line, _COLUMNS, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
