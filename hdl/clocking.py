"""The enables and counters of one pipeline. Its time stands still whenever `enable` is low."""

from amaranth.hdl import Const, Module, Mux, Signal, Value

from raspwire.compiler.netlist.delays import Strobe

EVERY_CLOCK = Strobe(1, 0)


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
            wraps_unaided = modulus & (modulus - 1) == 0
            following = count + 1 if wraps_unaided else Mux(count == modulus - 1, 0, count + 1)
            self.update(count, following, Strobe(period, (zero_at - 1) % period))
        return self._counters[key]

    def update(
        self, register: Signal, value: Value, when: Strobe = EVERY_CLOCK, only: Value | None = None
    ) -> None:
        # A Mux, where an If would add a process for each register and halve simulation speed.
        enable = self.enable(when) if only is None else self.enable(when) & only
        self.m.d.sync += register.eq(
            value if isinstance(enable, Const) and enable.value else Mux(enable, value, register)
        )
