"""Runs an ONNX graph's nodes, over constants and places."""

import math
import re
from collections import ChainMap
from collections.abc import Iterable, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.onnx.operations import Operand, Operations, elements
from raspwire.compiler.frontends.model.onnx.places import OUTSIDE, Array, Unsupported
from raspwire.compiler.frontends.model.onnx.reductions import FoundPatches, NeedsPositions

EXPORT = "export it again with torch.onnx.export(model.eval(), (x,), FILE)"
LARGEST_VALUE = 1 << 24
_MOST_ELEMENTS = 1 << 28
_LARGEST_SHAPE = 64
"""No operand with more elements than this says what shape a result has."""

_MOVING = {
    "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split", "Expand", "Tile",
    "Gather", "GatherND", "GatherElements",
}  # fmt: skip
_MEASURING = {"Shape", "Size"}
_SPELLED_OUT = {"Attention", "RotaryEmbedding", "Swish"}
"""ONNX itself defines these by other operations."""
_ONLY_FOLDED = {
    "Constant", "ConstantOfShape", "Range", "Equal", "Less", "LessOrEqual", "Greater",
    "GreaterOrEqual", "Not", "And", "Or", "Xor", "Mod", "Min", "Max", "Abs", "Floor", "Ceil", "Sin",
    "Cos", "Exp", "Log", "Trilu", "CumSum", "Clip", "Pad", "ScatterND", "ReduceProd", "ReduceMin",
    "ReduceL2", "IsInf", "Sign", "EyeLike", "DequantizeLinear",
}  # fmt: skip

Scope = MutableMapping[str, Operand]


class Walk:
    def __init__(self, operations: Operations, opset: int) -> None:
        self._operations, self._opset = operations, opset
        self._opsets = [helper.make_opsetid("", opset)]
        self._elements = 0

    def run(self, nodes: Iterable[NodeProto], scope: Scope) -> None:
        sheet = self._operations.sheet
        for node in nodes:
            where = f"the {node.op_type} of node {node.name or node.output[0]!r:.80}"
            try:
                sheet.node, sheet.name = where, _name_of(node)
                self._step(node, scope)
            except Unsupported as error:
                reason, remedy = (*error.args, OUTSIDE)[:2]
                raise RaspwireError(f"cannot import {where}: {reason}", remedy) from None
            except (NeedsPositions, FoundPatches):
                raise
            except RaspwireError as error:
                raise type(error)(f"at {where}: {error.message}", error.remedy) from None
            except Exception as error:  # ONNX's evaluator raises anything, for a damaged node.
                raise RaspwireError(f"{where} is not valid: {error!s:.200}", EXPORT) from None

    def _step(self, node: NodeProto, scope: Scope) -> None:
        kind, rules = node.op_type, self._operations.rules
        known = _MOVING | _MEASURING | _SPELLED_OUT | _ONLY_FOLDED | rules.keys() | {"If"}
        if node.domain not in ("", "ai.onnx") or kind not in known:
            raise Unsupported("raspwire has no such operation")
        operands = [scope[name] if name else None for name in node.input]
        attributes = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        varying = [at for at, x in enumerate(operands) if not isinstance(x, np.ndarray | None)]
        results: Sequence[Operand]
        if kind == "If" and not varying:
            branch = attributes["then_branch" if np.array(operands[0]).all() else "else_branch"]
            inner = ChainMap(constants_of(branch), scope)
            self.run(branch.node, inner)
            results = [inner[value.name] for value in branch.output]
        elif kind in _SPELLED_OUT:
            results = self._spelled_out(node, operands)
        elif kind == "CastLike" and varying == [1]:
            results = [np.asarray(operands[0], np.float32)]
        elif not varying or kind in _MEASURING:
            results = self._evaluated(node, operands)
        elif kind in _MOVING and varying == [0]:
            first: Any = operands[0]
            results = [replace(first, ids=ids) for ids in self._evaluated(node, operands)]
        elif kind in rules:
            self._check_size(node, operands)
            results = [rules[kind](attributes, *operands)]
        else:
            raise Unsupported("raspwire has this operation only for constants")
        scope.update(zip(node.output, results, strict=False))

    def _evaluated(self, node: NodeProto, operands: Sequence[Operand | None]) -> list[Array]:
        self._check_size(node, operands)
        named = zip(node.input, operands, strict=True)
        feeds = {name: elements(x) for name, x in named if x is not None}
        inputs, outputs = (
            list(map(helper.make_empty_tensor_value_info, x)) for x in (feeds, node.output)
        )
        graph = helper.make_graph([node], "node", inputs, outputs)
        evaluator = ReferenceEvaluator(graph, opsets={"": self._opset})
        return [np.asarray(result) for result in evaluator.run(None, feeds)]

    def _check_size(self, node: NodeProto, operands: Sequence[Operand | None]) -> None:
        """Before any memory is taken. It also holds the node to its specification."""
        named = {name: x for name, x in zip(node.input, operands, strict=True) if x is not None}
        small = {
            name: numpy_helper.from_array(x, name)
            for name, x in named.items()
            if isinstance(x, np.ndarray) and x.size <= _LARGEST_SHAPE
        }
        schema = onnx.defs.get_schema(node.op_type, self._opset)
        types = dict(zip(node.input, self._types(operands), strict=True))
        found = onnx.shape_inference.infer_node_outputs(
            schema, node, types, small, None, self._opsets
        )
        for result in found.values():
            size = math.prod(max(1, axis.dim_value) for axis in result.tensor_type.shape.dim)
            self._elements += size
            if size > LARGEST_VALUE or self._elements > _MOST_ELEMENTS:
                raise LimitError(
                    f"the graph is over the limit of {LARGEST_VALUE:,} elements in a value, or"
                    f" {_MOST_ELEMENTS:,} in all",
                    "export it for one frame, of fewer positions",
                )

    def _types(self, operands: Sequence[Operand | None]) -> list[onnx.TypeProto]:
        """What depends on the input is given the floats of the constants beside it."""
        floats = (x.dtype for x in operands if isinstance(x, np.ndarray) and x.dtype.kind == "f")
        usual = next(floats, np.dtype(np.float32))

        def type_of(x: Operand) -> onnx.TypeProto:
            kind = np.dtype(np.int64) if self._operations.are_tokens(x) else usual
            kind = x.dtype if isinstance(x, np.ndarray) else kind
            return helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(kind), elements(x).shape
            )

        return [onnx.TypeProto() if x is None else type_of(x) for x in operands]

    def _spelled_out(self, node: NodeProto, operands: Sequence[Operand | None]) -> list[Operand]:
        schema: Any = onnx.defs.get_schema(node.op_type, self._opset)
        if schema.has_context_dependent_function:
            types = [x.SerializeToString() for x in self._types(operands)]
            text = schema.get_context_dependent_function(node.SerializeToString(), types)
            function = onnx.FunctionProto.FromString(text)
        else:
            function = schema.function_body
        given = {name: x.default_value for name, x in schema.attributes.items()}
        given |= {x.name: x for x in node.attribute}
        for inner in function.node:
            for attribute in [x for x in inner.attribute if x.ref_attr_name]:
                name, value = attribute.name, given[attribute.ref_attr_name]
                attribute.CopyFrom(value)
                attribute.name = name
        scope = {
            name: x for name, x in zip(function.input, operands, strict=False) if x is not None
        }
        wanted = function.output[: len(node.output)]
        for inner in needed(function.node, wanted):
            self._step(inner, scope)
        return [scope[name] for name in wanted]


def _name_of(node: NodeProto) -> str:
    """Each exporter has its own way to say which module a node comes from."""
    notes = {note.key: note.value for note in node.metadata_props}
    modules = re.findall(r"'(.*?)'", notes.get("pkg.torch.onnx.name_scopes", ""))[-2:-1]
    name = "".join(modules) or re.sub(r"_output_\d+$", "", node.output[0])
    name = name.replace("scaled_dot_product_attention", "attention")
    return re.sub(r"[^\w.]+", ".", name, flags=re.ASCII).strip(".")


def constants_of(graph: onnx.GraphProto) -> dict[str, Operand]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def needed(nodes: Sequence[NodeProto], results: Iterable[str]) -> list[NodeProto]:
    wanted, kept = set(results), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted.update(name for inner in with_branches([node]) for name in inner.input if name)
    return kept[::-1]


def with_branches(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    inner = [x for node in nodes for attribute in node.attribute for x in attribute.g.node]
    return [*nodes, *(with_branches(inner) if inner else ())]
