"""Loads a file of PyTorch tensors as a program."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.model import formats, ranges
from raspwire.compiler.frontends.model.architecture import architecture_of
from raspwire.compiler.frontends.model.context import announce
from raspwire.compiler.frontends.model.files import read_aliases, read_tensors
from raspwire.compiler.frontends.model.layout import ARGMAX, ModelLayout
from raspwire.compiler.frontends.model.settings import ModelSettings
from raspwire.compiler.frontends.model.state_dict import transformer_of
from raspwire.compiler.frontends.model.transformer import OUTPUT, Transformer
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.sops import node_of, packed
from raspwire.compiler.frontends.tensors.blocks import INPUT
from raspwire.compiler.frontends.tensors.circuits import CircuitArithmetic, Stored
from raspwire.compiler.frontends.tensors.vectors import argmax
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.traversal import post_order


def load_model(path: Path, options: SourceOptions) -> Program:
    settings = ModelSettings.parse(options.settings)
    arrays = read_tensors(path)
    aliases = read_aliases(path, arrays)
    model, doubts = transformer_of(arrays, aliases, settings)
    input_range, calibration = settings.input_range, None
    if settings.calibration is not None:
        calibration = ranges.calibration_inputs(model, settings.calibration)
    scales = _scales(model, settings, calibration)
    if model.embedding is not None:
        vocabulary = _tokens(len(model.embedding), options.vocabulary, input_range)
    else:
        seen = None if calibration is None else float(abs(calibration.astype(float)).max())
        vocabulary = _rows(model.width, options.vocabulary, input_range, seen, scales.bits(INPUT))
    problem = _problem(model, replace(options, vocabulary=vocabulary))

    arithmetic = CircuitArithmetic(scales, problem.max_len, _row_number(vocabulary))
    model.apply(arithmetic)
    tensors = arithmetic.tensors
    name = options.output or OUTPUT
    output: SOp | Vector
    if name == ARGMAX:
        output = _prediction(tensors[OUTPUT].vector, vocabulary)
    elif name in tensors:
        output = tensors[name].vector
    else:
        raise RaspwireError(
            f"the model has no tensor named {name}",
            f"give --output one of: {', '.join([*tensors, ARGMAX][-20:])}",
        )
    _label(tensors, path)
    tied = aliases if settings.aliases else {}
    announce(architecture_of(path.name, model, tied, scales, doubts))
    layout = ModelLayout(model, tensors, vocabulary, name)
    return Program(packed(output), problem, path.stem, layout=layout)


def model_files(path: Path, options: SourceOptions) -> list[Path]:
    calibration = ModelSettings.parse(options.settings).calibration
    return [path] if calibration is None else [path, calibration]


def _scales(
    model: Transformer, settings: ModelSettings, calibration: NDArray[Any] | None
) -> formats.TensorScales:
    if calibration is None:
        peaks = ranges.proven_peaks(model, settings.input_range or 0)
    else:
        peaks = ranges.measured_peaks(model, calibration)
    if settings.scales == "tensor":
        return formats.TensorScales(peaks, settings.bits, settings.weight_bits)
    extra = formats.extra_bits(model, peaks, formats.trial_frames(model, calibration, peaks))
    return formats.ChannelScales(peaks, settings.bits, settings.weight_bits, extra)


def _tokens(count: int, given: Vocabulary | None, input_range: float | None) -> Vocabulary:
    if input_range is not None:
        raise RaspwireError("the model takes tokens, not rows", "leave out --set input_range")
    if given is None:
        return Vocabulary(range(count))
    if len(given.values[: count + 1]) != count:
        raise RaspwireError(
            f"--vocab does not have {count} tokens, one for each row of the embedding",
            f"list them in the embedding's order, or leave it out for 0..{count - 1}",
        )
    return given


def _rows(
    width: int, given: Vocabulary | None, stated: float | None, seen: float | None, bits: int
) -> Vocabulary:
    if given is not None:
        raise RaspwireError(
            "the model has no embedding, so it takes rows of numbers", "leave out --vocab"
        )
    peak = stated or seen
    if peak is None:
        raise RaspwireError(
            "the tensors do not tell how large the elements of an input row can be",
            "give --set input_range=R for -R..R, or --set calibration=FILE",
        )
    frac_bits = formats.format_for("the input", peak, bits).frac_bits
    steps = 1 << max(frac_bits, 0)
    top = math.ceil(stated * steps) if stated else (1 << bits - 1 - min(frac_bits, 0)) - 1
    return Vocabulary(range(-top, top + 1), steps, width)


def _problem(model: Transformer, options: SourceOptions) -> Problem:
    longest = None if model.positions is None else len(model.positions)
    problem = options.over(SourceOptions(max_len=longest)).problem()
    if problem.is_endless:
        raise RaspwireError("a model keeps every key, so cannot be endless", "give --max-len N")
    if longest is not None and problem.max_len > longest:
        raise RaspwireError(
            f"the model has {longest} positions, too few for --max-len {problem.max_len}",
            f"give --max-len {longest} or less",
        )
    return problem


def _row_number(vocabulary: Vocabulary) -> SOp:
    if isinstance(vocabulary.values, range):
        return rw.tokens - vocabulary.values.start
    return rw.lookup({token: row for row, token in enumerate(vocabulary.values)}, rw.tokens)


def _prediction(scores: Vector, vocabulary: Vocabulary) -> SOp:
    """A token if there is a score for each, else the number of a class."""
    if vocabulary.features is None and len(vocabulary.values) == len(scores):
        return rw.lookup(vocabulary.values, argmax(scores))
    return argmax(scores)


def _label(tensors: Mapping[str, Stored], path: Path) -> None:
    """Waveforms and errors are to name the model's tensors, and not the lines that built them."""
    done: set[Node] = set()
    for name, (vector, _) in tensors.items():
        roots, location = list(map(node_of, vector)), Location(str(path), 1, 1, name)
        for number, root in enumerate(roots):
            root.name = f"{name.replace('.', '_')}_{number}"
        for node in post_order(roots, lambda node: () if node in done else node.args):
            if node not in done and node.location is not None:
                node.location = location
            done.add(node)
