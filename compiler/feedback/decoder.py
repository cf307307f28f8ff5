"""The timing and size of a generating core. `raspwire.hdl.decoder` builds it."""

from dataclasses import dataclass, replace

from raspwire.compiler.graph.encoding import Encoding, Tuples
from raspwire.compiler.graph.program import Generation
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.target.storage import Area


@dataclass(frozen=True)
class Decoder:
    generation: Generation
    prompt: Interface
    """Its result is (a token of the step, whether that is foreign)."""
    step: Interface
    """Its result is (the next token, whether that is foreign, whether to stop, what to emit)."""

    @property
    def result(self) -> Encoding:
        assert isinstance(self.step.result, Tuples)
        return self.step.result.elements[-1]

    @property
    def capacity(self) -> int:
        return self.prompt.capacity + self.step.capacity + 1

    def described(self, ports: Interface) -> Interface:
        """`ports`, with all that generation decides."""
        prompt, step = map(ports.in_whole_steps, (self.prompt.latency, self.step.latency))
        return replace(
            ports,
            result=self.result,
            latency=prompt + step + 1,
            max_generated=self.generation.steps,
            clocks_per_step=step,
        )

    @property
    def area(self) -> Area:
        """Of the controller."""
        counters = self.generation.steps.bit_length() + self.step.capacity.bit_length()
        return Area(self.step.input_width + 2 * counters + 20, self.result.width + counters + 8)
