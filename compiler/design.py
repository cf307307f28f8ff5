"""The compiler, stage by stage."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.feedback.causality import with_causal_masks
from raspwire.compiler.feedback.decoder import Decoder
from raspwire.compiler.feedback.ring import Ring, body_of, state_fields
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Generation, Loop, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.interface.manifest import Estimate
from raspwire.compiler.interface.ports import Interface
from raspwire.compiler.ir import text
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.verifier import verify_module
from raspwire.compiler.ir.words import Module
from raspwire.compiler.lower.program import lower
from raspwire.compiler.netlist.forecast import check_size
from raspwire.compiler.netlist.loops import map_loops
from raspwire.compiler.netlist.mapping import map_cells
from raspwire.compiler.netlist.netlist import Netlist
from raspwire.compiler.netlist.verifier import verify_netlist
from raspwire.compiler.optimise.chooser import KernelChooser
from raspwire.compiler.optimise.endless import with_finite_state
from raspwire.compiler.optimise.passes import optimise
from raspwire.compiler.schedule.all_lanes import all_lanes
from raspwire.compiler.schedule.one_lane import one_lane
from raspwire.compiler.schedule.streams import Streams
from raspwire.compiler.schedule.verifier import verify_streams
from raspwire.compiler.target.chips import Target, default_target
from raspwire.compiler.target.storage import Area
from raspwire.compiler.widen.module import widen


@dataclass(frozen=True)
class Design:
    program: Program
    module: Module
    netlist: Netlist
    """With `module`, the pipeline for `program.output`: the only one, unless there is feedback."""
    later: tuple["Design", ...] = ()
    """The pipelines of `program.feedback`."""

    @cached_property
    def pipelines(self) -> tuple["Design", ...]:
        """Each as a design of its own, in the order in which a frame meets them."""
        if not self.later:
            return (self,)
        return Design(replace(self.program, feedback=None), self.module, self.netlist), *self.later

    @cached_property
    def controller(self) -> Decoder | Ring | None:
        """What joins the pipelines."""
        if (feedback := self.program.feedback) is None:
            return None
        first, *others = (pipeline.interface for pipeline in self.pipelines)
        if isinstance(feedback, Generation):
            return Decoder(feedback, first, *others)
        (body, finish), layer = others, self.later[0]
        fields, target = state_fields(layer.module, feedback), self.netlist.target
        return Ring(feedback, first, body, finish, layer.netlist.streams.gapless, fields, target)

    def dump(self) -> str:
        return "\n".join(text.dump(pipeline.module) for pipeline in self.pipelines)

    @cached_property
    def interface(self) -> Interface:
        netlist = self.netlist
        anonymous = Interface(
            self.program.problem,
            netlist.hardware,
            self.module.encoding,
            netlist.latency,
            "",
            self.program.parameters,
            emit=self.program.emit,
        )
        # Comments hold names, which do not make a different design.
        meaning = [line.partition("  # ")[0] for line in self.dump().splitlines()]
        if self.controller:
            anonymous = self.controller.described(replace(anonymous, hardware=self._hardware))
            meaning += [pipeline.interface.design_id for pipeline in self.pipelines]
        digest = hashlib.sha256(json.dumps([meaning, anonymous.to_json()]).encode())
        return replace(anonymous, design_id=digest.hexdigest()[:16])

    @property
    def _hardware(self) -> Hardware:
        """As it was asked for: the first pipeline has only the DSP blocks that the others left."""
        budget = self.later[0].netlist.hardware.multipliers
        return replace(self.netlist.hardware, multipliers=budget)

    @cached_property
    def estimate(self) -> Estimate:
        netlists = [pipeline.netlist for pipeline in self.pipelines]
        area = sum((n.area for n in netlists), self.controller.area if self.controller else Area())
        mhz = 1000 / max(netlist.slowest_path for netlist in netlists)
        return Estimate(round(area.luts), round(area.ffs), area.brams, area.dsps, round(mhz, 1))


def compile_design(program: Program, hardware: Hardware, target: Target | None = None) -> Design:
    """With no `target`, for the chip that stands for the family."""
    target = target or default_target(hardware.family)
    match program.feedback:
        case Generation() as generation:
            later = [_compile_step(generation, hardware, target)]
        case Loop() as loop:
            later = _compile_loop(loop, hardware, target)
        case None:
            return _compile_pipeline(program, hardware, target)
    start = replace(program, output=Node(Op.PACK, program.output), feedback=None)
    state = program.feedback.programs[0].problem.vocabulary
    first = _compile_pipeline(start, _left_by(later, hardware), target, state)
    return Design(program, first.module, first.netlist, tuple(later))


def _compile_pipeline(
    program: Program, hardware: Hardware, target: Target, feeds: Vocabulary | None = None
) -> Design:
    b = Builder(program.problem)
    module = compile_module(b, program, hardware, target, feeds)
    dsps = target.default_dsps if hardware.multipliers is None else hardware.multipliers
    check_size(b, module, hardware.shape(program.problem), dsps)
    streams = schedule(b, module, hardware)
    mapped = map_loops(b, map_cells(b, streams, target, dsps), hardware, target)
    netlist = Netlist(mapped, hardware, target)
    verify_netlist(netlist)
    return Design(program, module, netlist)


def compile_module(
    b: Builder,
    program: Program,
    hardware: Hardware,
    target: Target | None = None,
    feeds: Vocabulary | None = None,
) -> Module:
    if program.problem.is_endless and not hardware.is_serial:
        raise RaspwireError("an endless frame cannot come in one beat", "use --lanes 1")
    chooser = KernelChooser(b, hardware, target)
    module = lower(program, chooser, hardware.checked, feeds)
    verify_module(module)
    if hardware.optimise:
        module = optimise(chooser, module)
        verify_module(module)
    if program.problem.is_endless:
        module = with_finite_state(b, module, hardware.checked, program.results[0].location)
        verify_module(module)
    return module


def check_endless(program: Program) -> None:
    """Refuses a program on endless frames that no circuit could run."""
    if program.problem.is_endless:
        compile_module(Builder(program.problem), program, Hardware())


def schedule(b: Builder, module: Module, hardware: Hardware) -> Streams:
    if (shape := hardware.shape(b.problem)).is_widened:
        b, module = widen(b, module, shape.lanes, hardware.checked)
        verify_module(module, has_lanes=True)
    streams = (one_lane if hardware.is_serial else all_lanes)(b, module, hardware)
    verify_streams(streams)
    return streams


def _compile_step(generation: Generation, hardware: Hardware, target: Target) -> Design:
    """The controller checks what goes into it, so it needs no guards."""
    if hardware.lanes != 1:
        raise RaspwireError("a core generates one token at a time", "use --lanes 1")
    step = generation.step if hardware.optimise else with_causal_masks(generation.step)
    unchecked = replace(hardware, checked=False)
    design = _compile_pipeline(step, unchecked, target, step.problem.vocabulary)
    if design.netlist.streams.gapless:
        raise RaspwireError(
            "this program is causal only because what it reads of later tokens cancels out",
            "drop --no-opt, or leave that part out",
        )
    return replace(design, program=generation.step)


def _compile_loop(loop: Loop, hardware: Hardware, target: Target) -> list[Design]:
    if hardware.lanes not in (1, "all"):
        raise RaspwireError(
            "a frame goes round a loop a token at a time, or whole", "use --lanes 1 or --lanes all"
        )
    if not hardware.flow_control:
        raise RaspwireError("a looping core must stall its input", "drop --no-flow-control")
    hardware = replace(hardware, checked=False)
    body = _compile_pipeline(body_of(loop), hardware, target, loop.layer.problem.vocabulary)
    return [body, _compile_pipeline(loop.finish, _left_by([body], hardware), target)]


def _left_by(designs: Sequence[Design], hardware: Hardware) -> Hardware:
    """The pipelines of a core share one budget of DSP blocks."""
    if hardware.multipliers is None:
        return hardware
    taken = sum(design.estimate.dsps for design in designs)
    return replace(hardware, multipliers=hardware.multipliers - taken)
