"""An ONNX graph as a network: which axes hold what, and which lengths it is right for."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from numpy.random import RandomState

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.onnx.file import read_proto
from raspwire.compiler.frontends.model.onnx.operations import Operand, Operations
from raspwire.compiler.frontends.model.onnx.places import (
    OUTSIDE,
    Aligned,
    Array,
    Placed,
    Sheet,
    Unsupported,
)
from raspwire.compiler.frontends.model.onnx.reductions import FoundPatches, NeedsPositions
from raspwire.compiler.frontends.model.onnx.trials import InputTrial, trials_for
from raspwire.compiler.frontends.model.onnx.walk import (
    EXPORT,
    LARGEST_VALUE,
    Walk,
    constants_of,
    needed,
)
from raspwire.compiler.frontends.options import NoMaxLen
from raspwire.compiler.frontends.tensors.network import StepNetwork
from raspwire.compiler.frontends.tensors.tensor import Tensor, step_of

_USUAL_INPUTS: dict[str, Callable[[Array], Array]] = {
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": np.array,
}
"""What they are for a frame with no padding, from its positions."""
_USUAL_TYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT: "f4",
    onnx.TensorProto.INT32: "i4",
    onnx.TensorProto.BOOL: "?",
}


def read_onnx(path: Path, weight_bits: int, length: int) -> tuple[StepNetwork, Framing, list[str]]:
    """`length` is for a graph that leaves it open, or 0. The strings are warnings."""
    graph = _Graph(path, *read_proto(path, weight_bits))
    errors: list[RaspwireError] = []
    for trial in graph.trials(length):
        try:
            network, framing = graph.imported(trial := graph.settled(trial))
        except NoMaxLen:
            if not errors:
                raise
            continue
        except RaspwireError as error:
            errors.append(error)
            continue
        if errors and trial.axes and all(step.kind != "attention" for step in network.steps):
            continue  # Nothing else shows which axis has the positions.
        holds = graph.holds_for_shorter(replace(trial, lead=framing.lead), network)
        if holds is None:
            holds = not framing.lead and all(step.is_causal for step in network.steps)
        return network, replace(framing, is_exact=not holds), graph.doubts
    raise errors[0]


class _Graph:
    def __init__(self, path: Path, model: onnx.ModelProto, opset: int) -> None:
        self._path, self._opset = path, opset
        graph = model.graph
        try:
            self._constants = constants_of(graph)
        except (ValueError, TypeError, KeyError) as error:
            raise RaspwireError(f"a tensor of {path} is damaged: {error!s:.200}", EXPORT) from None
        self._result, *others = (value.name for value in graph.output)
        self.doubts = [f"of its outputs, only {self._result!r:.40} is computed"] * bool(others)
        self._nodes = needed(graph.node, [self._result])
        read = {name for node in self._nodes for name in node.input} - self._constants.keys()
        inputs = [value for value in graph.input if value.name in read]
        self._usual = [value for value in inputs[1:] if value.name in _USUAL_INPUTS]
        if len(inputs) - len(self._usual) != 1:
            raise RaspwireError(
                f"{path} has not one input, but {[value.name for value in inputs]!s:.200}",
                "export a forward(x) that takes the frames alone, with no cache or padding mask",
            )
        self._input, kind = inputs[0].name, inputs[0].type.tensor_type
        self._shape = [max(axis.dim_value, 0) for axis in kind.shape.dim]
        self._takes_tokens = kind.elem_type in (onnx.TensorProto.INT32, onnx.TensorProto.INT64)

    def trials(self, length: int) -> list[InputTrial]:
        if not (found := trials_for(self._shape, self._takes_tokens, length)):
            raise RaspwireError(
                f"the input of {self._path} has the shape {[size or '?' for size in self._shape]}",
                "export a model of frames x positions tokens, or of frames of one shape",
            )
        return found

    def settled(self, trial: InputTrial) -> InputTrial:
        if not trial.length:
            raise NoMaxLen(f"{self._path} takes frames of any length", "give --max-len")
        if trial.axes:
            return trial
        self._check_size(size := math.prod(trial.shape))
        whole = replace(trial, patches=np.arange(size)[None])
        try:
            self.imported(whole, seeks_patches=True)
        except FoundPatches as found:
            patches = found.patches
        else:
            return whole
        if len(np.unique(patches)) < patches.size or patches.max() >= size:
            raise RaspwireError(
                f"the first matrix of {self._path} takes patches that overlap",
                "cut the frames into patches before the model, and export the rest",
            )
        return replace(whole, length=len(patches), patches=patches)

    def _check_size(self, elements: int) -> None:
        if elements > LARGEST_VALUE:
            raise LimitError(
                f"the input of {self._path} is over the limit of {LARGEST_VALUE:,} elements",
                "export it for one frame, of fewer positions",
            )

    def imported(
        self, trial: InputTrial, seeks_patches: bool = False
    ) -> tuple[StepNetwork, Framing]:
        sheet = Sheet(trial.frames, trial.lead + trial.length, seeks_patches)
        operations = Operations(sheet, self._opset, trial.lead)
        scope = self._constants | self._inputs(trial, operations)
        try:
            with np.errstate(all="ignore"):
                Walk(operations, self._opset).run(self._nodes, scope)
            return self._network(trial, sheet, scope.get(self._result))
        except NeedsPositions as need:
            if not trial.lead:
                return self.imported(replace(trial, lead=need.count))
            reason = "it adds tokens of its own in several places"
        except Unsupported as error:
            reason = error.args[0]
        raise RaspwireError(f"cannot import the result of {self._path}: {reason}", OUTSIDE)

    def _inputs(self, trial: InputTrial, operations: Operations) -> dict[str, Operand]:
        sheet, width = (
            operations.sheet,
            dict(zip(trial.axes, self._shape, strict=False)).get("c", 1),
        )
        width = width if trial.patches is None else trial.patches.shape[1]
        self._check_size(max(sheet.sites * width, trial.frames * math.prod(trial.shape)))
        sheet.name, sheet.node = "input", "the input"
        if self._takes_tokens:
            channels = sheet.add_unfinished(1, "its tokens are used other than in an embedding")
            operations.token = int(channels[0])
        else:
            channels = sheet.add(Tensor.of_rows(width))
        sites = np.arange(sheet.sites).reshape(trial.frames, -1, 1)[:, trial.lead :]
        ids = sheet.placed(channels, sites).ids
        if trial.patches is None:
            ids = np.einsum(f"bnc->{trial.axes}", ids)
        else:
            spare = sheet.add_unfinished(1, "it is read outside the patches of the first matrix")
            flat = sheet.placed(spare.repeat(math.prod(trial.shape)), sites[:, 0]).ids
            flat[:, trial.patches] = ids
            ids = flat.reshape(-1, *trial.shape)
        inputs: dict[str, Operand] = {self._input: Placed(ids)}
        for value in self._usual:
            kind = _USUAL_TYPES.get(value.type.tensor_type.elem_type, "i8")
            positions = sites[..., 0] % sheet.length - trial.lead
            inputs[value.name] = _USUAL_INPUTS[value.name](positions).astype(kind)
        return inputs

    def _network(
        self, trial: InputTrial, sheet: Sheet, result: Operand | None
    ) -> tuple[StepNetwork, Framing]:
        if not isinstance(result, Placed):
            raise Unsupported("it is not a vector for each position, or for each frame")
        shape, ids = result.ids.shape, sheet.gathered([result.ids])[0]
        if not (ids % sheet.length).any():
            ids = sheet.at_last(ids)
        aligned = Aligned(sheet, [Placed(ids)])
        first, *rest = np.unique(aligned.sites % sheet.length).tolist()
        if first + len(rest) != sheet.length - 1 or (rest and first not in (0, trial.lead)):
            raise Unsupported("it is for some positions only: give all, the first or the last")
        _, firsts = np.unique(ids % sheet.length, return_index=True)
        if (np.diff(firsts) < 0).any():
            raise Unsupported("it has the positions in another order")
        output = sheet.tensor(aligned.operands[0])
        network = StepNetwork(step_of(output))
        for step in network.steps:
            if step.kind == "unfinished":
                step.rule()
        is_pooled = not rest and (sheet.length > 1 or not trial.axes)
        rank = len(shape) - (
            trial.axes not in ("n", "nc") or (is_pooled and shape[:1] == (1,) and len(shape) > 1)
        )
        has_channels = len(output) > 1 or rank > (not is_pooled)
        if rest and has_channels and np.ptp(ids % sheet.length, axis=-1).any():
            raise Unsupported("it has its channels before its positions: transpose it at the end")
        framing = Framing(
            length=trial.length,
            lead=trial.lead,
            skipped=0 if is_pooled else first,
            is_pooled=is_pooled,
            is_one=is_pooled and rank == has_channels,
            has_channels=has_channels,
            shape=trial.shape or None,
            patches=trial.patches,
        )
        return network, framing

    def holds_for_shorter(self, trial: InputTrial, network: StepNetwork) -> bool | None:
        """Whether the graph, where it leaves the length open, gives the same as `network` for some
        shorter frames. The length may have gone into a constant. None if the graph does not say."""
        if not trial.axes:
            return False
        if self._shape[trial.axes.index("n")] or trial.length <= 2:
            return None
        random, (width, tokens, _) = RandomState(0), network.intake
        for length in {2, trial.length // 2, trial.length - 1} & set(range(2, trial.length)):
            shape = 2, trial.lead + length
            frames = random.randint(0, tokens, shape) if tokens else random.randn(*shape, width)
            try:
                shorter, _ = self.imported(replace(trial, length=length))
            except RaspwireError:
                return None
            if not np.allclose(shorter.in_floats(frames), network.in_floats(frames), atol=1e-6):
                return False
        return True
