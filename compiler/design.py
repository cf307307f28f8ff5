"""The compiler, stage by stage."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.feedback.causality import with_causal_masks
from raspwire.compiler.feedback.decoder import Decoder
from raspwire.compiler.feedback.ring import Ring, body_of, state_fields
from raspwire.compiler.folding.closure import NotInTime, TimedPipeline, kernels_in
from raspwire.compiler.folding.fit import LARGEST_IN_SPACE, chip_load, quickly_routed, smallest_fold
from raspwire.compiler.graph.nodes import Node, Op
from raspwire.compiler.graph.program import Generation, Loop, Program
from raspwire.compiler.graph.tensors import products_in, weights_in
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
from raspwire.compiler.schedule.machine.timetable import Timetable
from raspwire.compiler.schedule.one_lane import one_lane
from raspwire.compiler.schedule.streams import Streams
from raspwire.compiler.schedule.verifier import verify_streams
from raspwire.compiler.target.chips import Target, default_target
from raspwire.compiler.target.storage import Area
from raspwire.compiler.widen.module import widen

_FEWEST_IN_TIME = 32
"""Products a token. Fewer are left in space."""
_MOST_IN_SPACE = 60_000
"""Weights."""
_LUTS_FOR_A_PRODUCT = 30
_SHARE_OF_A_LAYER = 0.75
"""Of the chip, in a loop: what comes before and after it takes the rest."""


@dataclass(frozen=True)
class Design:
    program: Program
    module: Module
    netlist: Netlist
    """With `module`, the pipeline for `program.output`: the only one, unless there is feedback."""
    later: tuple["Design", ...] = ()
    """The pipelines of `program.feedback`."""
    timetables: tuple[Timetable, ...] = ()
    """Of its tensors in time."""

    @cached_property
    def pipelines(self) -> tuple["Design", ...]:
        """Each as a design of its own, in the order in which a frame meets them."""
        if not self.later:
            return (self,)
        return replace(self, program=replace(self.program, feedback=None), later=()), *self.later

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
        meaning += [repr([times.tolist() for times in table.clocks]) for table in self.timetables]
        digest = hashlib.sha256(json.dumps([meaning, anonymous.to_json()]).encode())
        return replace(anonymous, design_id=digest.hexdigest()[:16])

    @property
    def _hardware(self) -> Hardware:
        """As it was asked for: the first pipeline has only the DSP blocks that the others left."""
        budget = self.later[0].netlist.hardware.multipliers
        return replace(self.netlist.hardware, multipliers=budget)

    @cached_property
    def area(self) -> Area:
        own = self.controller.area if self.controller else Area()
        return sum((pipeline.netlist.area for pipeline in self.pipelines), own)

    @cached_property
    def estimate(self) -> Estimate:
        area = self.area
        mhz = 1000 / max(pipeline.netlist.slowest_path for pipeline in self.pipelines)
        return Estimate(round(area.luts), round(area.ffs), area.brams, area.dsps, round(mhz, 1))


def compile_design(program: Program, hardware: Hardware, target: Target | None = None) -> Design:
    """With no `target`, for the chip that stands for the family. Tensors go in space or in time,
    whichever is smaller at the fold."""
    target = target or default_target(hardware.family)
    weights = weights_in(_all_nodes(program))
    if hardware.fold is None:
        hardware = replace(hardware, fold="auto" if weights > _MOST_IN_SPACE else 1)
    timed = None
    if hardware.fold != 1 and suits_time(program, hardware):
        try:
            timed = compile_in_time(program, hardware, target)
        except NotInTime:
            if weights > _MOST_IN_SPACE:
                raise
        products = products_in(_all_nodes(program), _longest_frame(program))
        # To build it in space can take minutes, and is spared where that has no chance.
        room = 2 * timed.area.luts if timed and hardware.fold != "auto" else target.resources.luts
        if timed and products * _LUTS_FOR_A_PRODUCT > room:
            return timed
    if weights > _MOST_IN_SPACE:
        raise LimitError(
            f"{weights:,} weights are over the limit of {_MOST_IN_SPACE:,} that can all be logic",
            "give --fold auto, with one lane and without --no-opt",
        )
    if hardware.fold == "auto":
        return _fastest(program, hardware, target, timed)
    unrolled = _Compiler(target, in_time=False).design(program, hardware)
    return min(filter(None, (unrolled, timed)), key=lambda design: design.area.price(target))


def suits_time(program: Program, hardware: Hardware) -> bool:
    is_possible = hardware.lanes == 1 and hardware.optimise and not program.problem.is_endless
    return is_possible and products_in(_all_nodes(program), keys=1) >= _FEWEST_IN_TIME


def compile_in_time(program: Program, hardware: Hardware, target: Target) -> Design:
    return _Compiler(target, in_time=True).design(program, hardware)


def _all_nodes(program: Program) -> list[Node]:
    later = program.feedback.programs if program.feedback else ()
    return [node for part in (program, *later) for node in part.nodes]


def _longest_frame(program: Program) -> int:
    return (program.feedback.programs[0] if program.feedback else program).problem.max_len


def _fastest(program: Program, hardware: Hardware, target: Target, timed: Design | None) -> Design:
    """In space, if that fits at a smaller fold than `timed` has."""

    @cache
    def unrolled(fold: int) -> Design:
        return _Compiler(target, in_time=False).design(program, replace(hardware, fold=fold))

    largest = min(timed.interface.shape.clocks, LARGEST_IN_SPACE) if timed else LARGEST_IN_SPACE
    most = quickly_routed(target) if timed else 1
    found = unrolled(smallest_fold(lambda k: unrolled(k).estimate, target, 1, most, largest))
    return found if timed is None or chip_load(found.area, target) <= most else timed


@dataclass(frozen=True)
class _Compiler:
    target: Target
    in_time: bool

    def design(self, program: Program, hardware: Hardware) -> Design:
        match program.feedback:
            case Generation() as generation:
                later = [self._step(generation, hardware)]
            case Loop() as loop:
                later = self._loop(loop, hardware)
            case None:
                return self._pipeline(program, hardware)
        start = replace(program, output=Node(Op.PACK, program.output), feedback=None)
        state = program.feedback.programs[0].problem.vocabulary
        first = self._pipeline(start, _left_by(later, hardware), state)
        return replace(first, program=program, later=tuple(later))

    def _step(self, generation: Generation, hardware: Hardware) -> Design:
        """The controller checks what goes into it, so it needs no guards."""
        if hardware.lanes != 1:
            raise RaspwireError("a core generates one token at a time", "use --lanes 1")
        step = generation.step if hardware.optimise else with_causal_masks(generation.step)
        unchecked = replace(hardware, checked=False)
        design = self._pipeline(step, unchecked, step.problem.vocabulary, comes_round=True)
        if design.netlist.streams.gapless and design.timetables:
            raise NotInTime(
                "in time, a selector of this step would wait for later tokens",
                "`and` each selector with select(indices, indices, <=)",
            )
        if design.netlist.streams.gapless:
            raise RaspwireError(
                "this program is causal only because what it reads of later tokens cancels out",
                "drop --no-opt, or leave that part out",
            )
        return replace(design, program=generation.step)

    def _loop(self, loop: Loop, hardware: Hardware) -> list[Design]:
        if hardware.lanes not in (1, "all"):
            raise RaspwireError(
                "a frame goes round a loop a token at a time, or whole",
                "use --lanes 1 or --lanes all",
            )
        if not hardware.flow_control:
            raise RaspwireError("a looping core must stall its input", "drop --no-flow-control")
        hardware, state = replace(hardware, checked=False), loop.layer.problem.vocabulary
        body = self._pipeline(body_of(loop), hardware, state, share=_SHARE_OF_A_LAYER)
        return [body, self._pipeline(loop.finish, _left_by([body], hardware))]

    def _pipeline(
        self,
        program: Program,
        hardware: Hardware,
        feeds: Vocabulary | None = None,
        comes_round: bool = False,
        share: float = 1,
    ) -> Design:
        b, target = Builder(program.problem), self.target
        known = replace(hardware, fold=LARGEST_IN_SPACE) if hardware.fold == "auto" else hardware
        module = compile_module(b, program, known, target, feeds, self.in_time)
        dsps = hardware.dsps_on(target)
        check_size(b, module, known.shape(program.problem), dsps)

        def to_netlist(streams: Streams, hardware: Hardware, target: Target) -> Netlist:
            mapped = map_loops(b, map_cells(b, streams, target, dsps), hardware, target)
            return Netlist(mapped, hardware, target)

        timetables: Sequence[Timetable] = ()
        if kernels_in(module):
            timed = TimedPipeline(b, module, hardware, target, to_netlist, comes_round, share)
            netlist, timetables = timed.built()
        elif hardware.fold == "auto":
            raise NotInTime("no tensor of this program can be put in time", "give --fold K")
        else:
            netlist = to_netlist(schedule(b, module, hardware), hardware, target)
        verify_netlist(netlist)
        return Design(program, module, netlist, timetables=tuple(timetables))


def compile_module(
    b: Builder,
    program: Program,
    hardware: Hardware,
    target: Target | None = None,
    feeds: Vocabulary | None = None,
    in_time: bool = False,
) -> Module:
    if program.problem.is_endless and not hardware.is_serial:
        raise RaspwireError("an endless frame cannot come in one beat", "use --lanes 1")
    chooser = KernelChooser(b, hardware, target)
    module = lower(program, chooser, hardware.checked, feeds, in_time)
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


def _left_by(designs: Sequence[Design], hardware: Hardware) -> Hardware:
    """The pipelines of a core share one fold, and one budget of DSP blocks."""
    hardware = replace(hardware, fold=designs[0].netlist.hardware.fold)
    if hardware.multipliers is None:
        return hardware
    taken = sum(design.estimate.dsps for design in designs)
    return replace(hardware, multipliers=hardware.multipliers - taken)
