"""The printer of cores, against Amaranth's own simulator."""

import re
import subprocess
from operator import add, and_, eq, ge, gt, le, lt, mul, ne, or_, sub, xor
from random import Random

import pytest
from amaranth.hdl import Array, Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

import raspwire as rw
from raspwire.compiler.interface.port_style import Port
from raspwire.hdl.verilog.gates import flatten
from raspwire.hdl.verilog.printer import print_module

WIDTH = 96
PORTS = [Port("clk", "input", 1), Port("rst", "input", 1), Port("x", "input", 24)]
PORTS.append(Port("y", "output", WIDTH))
NAMES = ["", "end", "table", "x", "unused", "at", "a_s1", "b_s2", "9"]


class Tangle(wiring.Component):
    """Random logic, registers and RAMs, in every form that the printer knows."""

    def __init__(self, seed):
        self._random = Random(seed)
        super().__init__({"x": wiring.In(24), "y": wiring.Out(WIDTH)})

    def elaborate(self, platform):
        m, random = Module(), self._random
        registers = self._registers = [self._signal() for _ in range(6)]
        self._values = [self.x[:8], self.x[8:13].as_signed(), self.x[13:], *registers]
        for _ in range(30):
            self._assign(m, "comb", signal := self._signal())
            self._values.append(signal)
        self._values += [self._ram(m) for _ in range(2)]
        for register in registers:
            self._assign(m, "sync", register)
        # Each word is a loop, though no bit is.
        ripple = Signal(4)
        m.d.comb += ripple.eq(self.x[:4] ^ Cat(0, ripple[:3]))
        m.d.comb += self.y.eq(Cat(ripple, *random.sample(self._values, 24)))
        return m

    def _signal(self):
        random = self._random
        shape = Shape(random.randint(1, 9), random.random() < 0.4)
        more = {"name": random.choice(NAMES), "reset_less": random.random() < 0.5}
        return Signal(shape, init=random.randrange(1 << (shape.width - 1)), **more)

    def _assign(self, m, domain, signal):
        random, term = self._random, self._expression
        m.d[domain] += [signal.eq(term(3))] * (domain == "comb" or random.random() < 0.5)
        part = signal[random.randrange(len(signal)) :]
        if (form := random.randrange(4)) == 0:
            with m.If(term(1).as_unsigned()):
                m.d[domain] += signal.eq(term(2))
            with m.Elif(term(1).as_unsigned()), m.If(term(0)[0]):
                m.d[domain] += part.eq(term(2))
        elif form == 1:
            with m.Switch(Cat(term(0), 0, 0)[:3]):
                with m.Case("1-0", 3):
                    m.d[domain] += part.eq(term(1))
                with m.Default():
                    m.d[domain] += signal[0].eq(term(1))

    def _expression(self, depth):
        random = self._random
        if depth == 0:
            is_constant = random.random() < 0.15
            return Const(random.randint(-9, 20)) if is_constant else random.choice(self._values)
        a, b = self._expression(depth - 1), self._expression(random.randrange(depth))
        few = b.as_unsigned()[:3]
        forms = [
            *(lambda f=f: f(a, b) for f in (add, sub, mul, and_, or_, xor, eq, ne, lt, le, gt, ge)),
            *(lambda: -a, lambda: ~a, a.any, a.all, a.xor, a.bool, a.as_signed),
            *(lambda: a << few, lambda: a >> few, lambda: Cat(a, b), lambda: a[len(a) // 2 :]),
            lambda: Mux(self._expression(0), a, b),
            # Of a signal: Amaranth's simulator reads past the end of other values.
            lambda: random.choice(self._registers).word_select(few, 3),
            lambda: Const(random.getrandbits(6), 6).bit_select(few, 1),
            lambda: Value.cast(Array([a, b, Const(5), a[0]])[few[:2]]),
        ]
        return random.choice(forms)()

    def _ram(self, m):
        random, term = self._random, self._expression
        init = [random.randrange(64) for _ in range(random.choice((0, 5)))]
        m.submodules += (ram := Memory(shape=6, depth=8, init=init))
        domain, is_transparent = random.choice([("comb", False), ("sync", False), ("sync", True)])
        write = ram.write_port(granularity=None if is_transparent else random.choice((2, 6)))
        read = ram.read_port(domain=domain, transparent_for=[write] * is_transparent)
        m.d.comb += [port.eq(term(2)) for port in (write.addr, write.data, write.en, read.addr)]
        if domain == "comb":
            return read.data
        # A registered port has no value until its first read.
        has_read = Signal()
        m.d.comb += read.en.eq(term(1))
        m.d.sync += has_read.eq(has_read | read.en)
        return Mux(has_read, read.data, 0)


def under_amaranth(tangle, inputs):
    outputs = []

    async def bench(context):
        for value in inputs:
            context.set(tangle.x, value)
            outputs.append(context.get(tangle.y))
            await context.tick()

    simulator = Simulator(tangle)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return [f"{output:0{WIDTH // 4}x}" for output in outputs]


def under_icarus(folder, verilog, inputs):
    steps = "".join(f'x = {x}; #1 $display("%h", y); clk = 1; #1 clk = 0;\n' for x in inputs)
    (folder / "all.v").write_text(
        f"{verilog}module bench; reg clk = 0; reg [23:0] x; wire [{WIDTH - 1}:0] y;\n"
        f"tangle t(clk, 1'b0, x, y); initial begin {steps} end endmodule\n"
    )
    subprocess.run(["iverilog", "-g2005", "all.v"], cwd=folder, check=True)
    return subprocess.check_output(["vvp", "a.out"], cwd=folder, text=True).split()


@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(6, 300), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_printed_logic_does_what_amaranth_simulates(tmp_path, seeds):
    for seed in seeds:
        inputs = Random(seed).choices(range(1 << 24), k=40)
        verilog = print_module("tangle", flatten(Tangle(seed), PORTS))
        assert under_icarus(tmp_path, verilog, inputs) == under_amaranth(Tangle(seed), inputs), seed


def test_the_header_says_how_to_drive_the_core():
    program = rw.load("lib:sort", vocab="-3..9", max_len=6)
    circuit = rw.compile(program, rw.Hardware(lanes="all")).with_ports(aresetn=True, pad_bytes=True)
    header = " ".join(circuit.verilog.partition("\nmodule")[0].replace("//", "").split())
    for fact in (
        "'sort'",
        "1 to 6 tokens",
        f"Latency {circuit.interface.latency} clocks",
        "aclk, aresetn The reset is synchronous and active low",
        "6 lanes, the first lowest, each of 5 bits: an integer in -3..9 in two's complement; "
        "sign-extended to 8",
    ):
        assert fact in header


def test_a_core_is_one_module_with_no_escaped_or_numbered_net():
    verilog = rw.compile(rw.load("lib:dyck", max_len=4)).verilog
    assert '0 = "(", 1 = ")"' in verilog and len(re.findall(r"(?m)^module ", verilog)) == 1
    assert not re.search(r"//\s*(synthesis|synopsys|verilator|pragma)", verilog)
    assert "\\" not in verilog and "$" not in verilog.replace("$signed", "")


def test_a_keyword_may_name_the_module(tmp_path):
    circuit = rw.compile(rw.load("lib:parity", max_len=2), top="table")
    subprocess.run(["iverilog", "-g2012", circuit.write(tmp_path)], cwd=tmp_path, check=True)
