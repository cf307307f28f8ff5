"""The cells whose state is a RAM with a loop round it. Each drives and returns `result`.

A block RAM takes most of a clock to give its word, so each word goes straight into a register.
"""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from raspwire.compiler.cells.cell import Site
from raspwire.compiler.cells.tables import KeyTable, Merge
from raspwire.compiler.ir.words import Combiner
from raspwire.compiler.netlist.delays import Strobe
from raspwire.compiler.target.storage import Style
from raspwire.hdl import memories
from raspwire.hdl.clocking import Clocking
from raspwire.hdl.kernels import is_less
from raspwire.hdl.logic import resized


def key_table(
    clocking: Clocking,
    result: Signal,
    cell: KeyTable,
    site: Site,
    args: Sequence[Value],
    when: Strobe,
) -> Signal:
    """Clock 0 reads, 1 registers the word, 2 combines, and 3 writes. So the three tokens before
    this one have not been written when it reads."""

    def later(value: Value, name: str, clocks: int = 1) -> Value:
        for _ in range(clocks):
            register = Signal(value.shape(), reset_less=True, name=name)
            clocking.update(register, value)
            value = register
        return value

    enable, fresh, address, value = args
    addresses, writes = [address], [enable & clocking.strobe(when)]
    for _ in range(cell.latency):
        addresses.append(later(addresses[-1], "address"))
        writes.append(later(writes[-1], "writes"))
    is_last, is_second_last, is_third_last = (
        later(writes[age] & (addresses[age] == address), "again") for age in (1, 2, 3)
    )

    write = memories.Write(clocking.enable() & writes[3], addresses[3], result)
    read = memories.ram(
        clocking.m, cell.words, len(result), site.ram_style(cell.words), write, address
    )
    stored = later(read, "stored", clocks=2)
    recent = later(Mux(is_second_last, result, later(result, "written")), "recent")
    is_recent = later(is_second_last | is_third_last, "is_recent")

    old, step = Signal.like(result, name="old"), later(value, "step", clocks=2)
    fresh = later(fresh, "fresh", clocks=2)
    found = Mux(later(is_last, "is_last"), result, Mux(is_recent, recent, stored))
    if cell.how in (Combiner.SUM, Combiner.UNION):
        clocking.m.d.comb += old.eq(Mux(fresh, 0, found))
        clocking.update(result, old + step if cell.how is Combiner.SUM else old | step)
    else:
        clocking.m.d.comb += old.eq(found)
        takes = fresh | is_less(old, step) if cell.how is Combiner.MAX else fresh
        clocking.update(result, Mux(takes, step, old))
    return result


class _RunQueue:
    """The RAM's output and the registers up to `head` move on together, with no multiplexer."""

    def __init__(self, cell: Merge, depth: int, style: Style, push: Value, word: Value) -> None:
        self._depth, self._style, self._push, self._word = depth, style, push, word
        self._stages = [
            (Signal(len(word), reset_less=True, name="fetched"), Signal(name="is_fetched"))
            for _ in range(cell.fetch - 1)
        ]
        self.head, self.has_head = self._stages[-1]

    def build(self, clocking: Clocking, when: Strobe, late: Value, pops: Sequence[Value]) -> None:
        """`pops[late]` says whether the head leaves."""
        m, depth, word = clocking.m, self._depth, self._word
        write_at = Signal(range(depth))
        read_at = Signal(range(depth))
        write = memories.Write(clocking.enable(when) & self._push, write_at, word)
        read = memories.ram(m, depth, len(word), self._style, write, read_at)
        clocking.update(write_at, write_at + 1, when, self._push)

        has_more = write_at != read_at
        sources = [(read, has_more), *self._stages[:-1]]
        for (register, is_full), (source, is_ready) in zip(
            self._stages[::-1], sources[::-1], strict=True
        ):
            pops = [pop | ~is_full for pop in pops]
            moves = _decided(m, late, pops)
            clocking.update(register, source, when, moves)
            clocking.update(is_full, is_ready, when, moves)
        clocking.update(
            read_at, read_at + 1, when, _decided(m, late, [pop & has_more for pop in pops])
        )


def _decided(m: Module, late: Value, cases: Sequence[Value]) -> Value:
    """`cases[late]`. Both are kept as wires, or synthesis would put more LUTs behind `late`."""
    if_clear, if_set = (Signal(name="case", attrs={"keep": 1}) for _ in cases)
    m.d.comb += [if_clear.eq(cases[0]), if_set.eq(cases[1])]
    return Mux(late, if_set, if_clear)


def merge(
    clocking: Clocking, result: Signal, cell: Merge, site: Site, args: Sequence[Value], when: Strobe
) -> Signal:
    """The comparison of the two heads decides which moves on, all within one clock."""
    arrives, is_second, opens, leaves, begins = args[:5]
    word, (deep, shallow) = resized(args[5], len(result)), cell.depths
    first = _RunQueue(
        cell, deep, site.ram_style(deep, marks=1), arrives & ~is_second, Cat(word, opens)
    )
    second = _RunQueue(cell, shallow, site.ram_style(shallow), arrives & is_second, word)

    is_untouched = Signal()
    second_is_less = Signal()
    takes_second = Signal()
    is_new, left, keys = begins | is_untouched, first.head[:-1], slice(cell.ignored_bits, None)
    is_spent = ~first.has_head | (first.head[-1] & ~is_new)
    from_second = [second.has_head & is_spent, second.has_head]
    clocking.m.d.comb += [
        second_is_less.eq(is_less(second.head[keys], left[keys])),
        takes_second.eq(_decided(clocking.m, second_is_less, from_second)),
    ]
    first.build(clocking, when, second_is_less, [leaves & ~case for case in from_second])
    second.build(clocking, when, second_is_less, from_second)
    clocking.update(is_untouched, is_new & takes_second, when)
    clocking.update(result, Mux(takes_second, second.head, left), when)
    return result
