"""The enables and counters of one pipeline. Its time stands still whenever `enable` is low."""

from amaranth.hdl import Const, Module, Mux, Signal, Value

from raspwire.compiler.netlist.delays import Strobe

EVERY_CLOCK = Strobe(1, 0)
_SHORT_COUNT = 64


class Clocking:
    """`first` is the number of the first enabled clock after a reset."""

    def __init__(self, m: Module, enable: Value, first: int = 0) -> None:
        self.m, self._first = m, first
        self._enables = {EVERY_CLOCK: enable}
        self._strobes: dict[Strobe, Value] = {EVERY_CLOCK: Const(1)}
        self._counters: dict[tuple[int, int, int], Signal] = {}

    def strobe(self, when: Strobe) -> Value:
        if when not in self._strobes:
            due = self._strobes[when] = Signal(
                init=when.phase == self._first % when.period, name="phase_{1}_of_{0}".format(*when)
            )
            coming = self.counter(when.period, 1, 0) == (when.phase - 1) % when.period
            self.update(due, coming)
        return self._strobes[when]

    def enable(self, when: Strobe = EVERY_CLOCK) -> Value:
        if when not in self._enables:
            enable = self._enables[when] = Signal(name="enable_{1}_of_{0}".format(*when))
            self.m.d.comb += enable.eq(self.enable() & self.strobe(when))
        return self._enables[when]

    def counter(self, modulus: int, period: int, zero_at: int) -> Signal:
        """Counts periods, and turns to 0 at clock `zero_at`."""
        key = modulus, period, zero_at % (modulus * period)
        if key not in self._counters:
            count = Signal(
                range(modulus), init=(self._first - zero_at) // period % modulus, name="count"
            )
            self._counters[key] = count
            when = Strobe(period, (zero_at - 1) % period)
            self.update(count, self._following(count, modulus, when), when)
        return self._counters[key]

    def _following(self, count: Signal, modulus: int, when: Strobe) -> Value:
        if modulus & (modulus - 1) == 0:
            return count + 1
        if modulus <= _SHORT_COUNT:
            return Mux(count == modulus - 1, 0, count + 1)
        # A multiplexer behind the sum cuts an iCE40's carry chain at each bit that resets to 1.
        wraps = Signal(init=count.init == modulus - 1, name="wraps")
        self.update(wraps, count == modulus - 2, when)
        return count + Mux(wraps, (1 - modulus) % (1 << len(count)), 1)

    def update(
        self, register: Signal, value: Value, when: Strobe = EVERY_CLOCK, only: Value | None = None
    ) -> None:
        # A Mux, where an If would add a process for each register and halve simulation speed.
        enable = self.enable(when) if only is None else self.enable(when) & only
        self.m.d.sync += register.eq(
            value if isinstance(enable, Const) and enable.value else Mux(enable, value, register)
        )
