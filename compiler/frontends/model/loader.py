"""Loads a file of PyTorch tensors as a program."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.model import formats, ranges
from raspwire.compiler.frontends.model.architecture import Description, architecture_of, outline_of
from raspwire.compiler.frontends.model.capacity import check_weights
from raspwire.compiler.frontends.model.context import announce
from raspwire.compiler.frontends.model.files import read_aliases, read_tensors
from raspwire.compiler.frontends.model.layout import ARGMAX, ModelLayout
from raspwire.compiler.frontends.model.llama2c import read_llama2c
from raspwire.compiler.frontends.model.settings import CACHE_BITS, ModelSettings
from raspwire.compiler.frontends.model.state_dict import transformer_of
from raspwire.compiler.frontends.model.tokenizers import Tokenizer, read_tokenizer
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.sops import node_of, packed
from raspwire.compiler.frontends.tensors.blocks import INPUT, OUTPUT
from raspwire.compiler.frontends.tensors.circuits import CircuitArithmetic, Stored
from raspwire.compiler.frontends.tensors.network import Intake, Network, StepNetwork
from raspwire.compiler.frontends.tensors.rows import RowArithmetic, RowScales
from raspwire.compiler.frontends.tensors.tensor import step_of
from raspwire.compiler.frontends.tensors.vectors import word_for
from raspwire.compiler.graph.nodes import Format, Node
from raspwire.compiler.graph.program import Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.compiler.traversal import post_order

_MOST_IN_SPACE = 50_000
"""With more weights than this, a state dict has a scale for each row by default."""
_OF_ANY_MODEL = "bits", "weight_bits", "cache_bits", "calibration", "input_range", "tokenizer"

Scales: TypeAlias = formats.TensorScales | RowScales


def load_model(path: Path, options: SourceOptions) -> Program:
    model, settings, describe = _read(path, options.settings)
    intake, calibration = model.intake, None
    if settings.calibration is not None:
        calibration = ranges.calibration_inputs(intake, settings.calibration)
    peak = settings.input_range
    if intake.tokens is not None:
        vocabulary = _tokens(intake.tokens, options.vocabulary, peak)
    else:
        peak = _row_peak(options.vocabulary, peak, calibration)
        vocabulary = Vocabulary(range(1))  # Its grid waits for the scales.
    problem = _problem(intake, replace(options, vocabulary=vocabulary))
    scales = _scales(model, settings, calibration, problem.max_len)
    row = None
    if peak is not None:
        is_measured = isinstance(scales, RowScales) and settings.input_range is None
        row = word_for("the input", peak, scales.bits(INPUT), 2 if is_measured else 1.25)
        vocabulary = _rows(intake.width, row, settings.input_range)
        problem = replace(problem, vocabulary=vocabulary)

    arithmetic = _built(model, scales, problem, row)
    tensors = arithmetic.tensors
    name = options.output or OUTPUT
    output: SOp | Vector
    if name == ARGMAX:
        output = _prediction(arithmetic.argmax(OUTPUT), len(tensors[OUTPUT].vector), vocabulary)
    elif name in tensors:
        output = tensors[name].vector
    else:
        raise RaspwireError(
            f"the model has no tensor named {name}",
            f"give --output one of: {', '.join([*tensors, ARGMAX][-20:])}",
        )
    _label(tensors, path)
    tokenizer = _tokenizer(settings.tokenizer, intake, options.vocabulary)
    announce(describe(scales))
    layout = ModelLayout(model, tensors, vocabulary, name, tokenizer)
    return Program(packed(output), problem, path.stem, layout=layout)


def model_files(path: Path, options: SourceOptions) -> list[Path]:
    settings = ModelSettings.parse(options.settings)
    return [path, *filter(None, [settings.calibration, settings.tokenizer])]


def _read(
    path: Path, given: Mapping[str, str]
) -> tuple[Network, ModelSettings, Callable[[Any], Description]]:
    settings = ModelSettings.parse(given)
    if path.suffix.lower() == ".bin":
        if extra := [key for key in given if key not in _OF_ANY_MODEL and given[key] != "row"]:
            raise RaspwireError(
                f"{path.name} says itself what it computes, with a scale for each row",
                f"leave out --set {extra[0]}",
            )
        settings = replace(settings, scales="row")
        graph = StepNetwork(step_of(read_llama2c(path, settings.words[1])))
        return graph, settings, partial(outline_of, path.name, graph, doubts=[])
    arrays = read_tensors(path)
    aliases = read_aliases(path, arrays)
    model, doubts = transformer_of(arrays, aliases, settings)
    if model.weights > _MOST_IN_SPACE and "scales" not in given:
        settings = replace(settings, scales="row")
    if settings.cache_bits and settings.scales != "row":
        raise RaspwireError("cache_bits goes with a scale for each row", "give --set scales=row")
    check_weights(path, model.weights, settings.words[1])
    tied = aliases if settings.aliases else {}
    return model, settings, partial(architecture_of, path.name, model, tied, doubts=doubts)


def _scales(
    model: Network, settings: ModelSettings, calibration: NDArray[Any] | None, max_len: int
) -> Scales:
    if settings.scales == "row" or not isinstance(model, Transformer):
        frames = [] if calibration is None else [calibration]
        frames = frames or ranges.drawn_frames(model, max_len, settings.input_range or 1)
        return ranges.row_scales(model, frames, *settings.words, settings.cache_bits or CACHE_BITS)
    if calibration is None:
        peaks = ranges.proven_peaks(model, settings.input_range or 0)
    else:
        peaks = ranges.measured_peaks(model, calibration)
    if settings.scales == "tensor":
        return formats.TensorScales(peaks, *settings.words)
    extra = formats.extra_bits(model, peaks, formats.trial_frames(model, calibration, peaks))
    return formats.ChannelScales(peaks, *settings.words, extra)


def _built(
    model: Network, scales: Scales, problem: Problem, row: Format | None
) -> RowArithmetic | CircuitArithmetic:
    token = _row_number(problem.vocabulary)
    if isinstance(scales, RowScales):
        model.apply(by_rows := RowArithmetic(scales, problem.max_len, token, row))
        return by_rows
    assert isinstance(model, Transformer)
    model.apply(by_channels := CircuitArithmetic(scales, problem.max_len, token))
    return by_channels


def _tokenizer(path: Path | None, intake: Intake, given: Vocabulary | None) -> Tokenizer | None:
    if path is None:
        return None
    if intake.tokens is None:
        raise RaspwireError("the model takes rows, not tokens", "leave out --set tokenizer")
    if given is not None:
        raise RaspwireError("the tokenizer names the tokens already", "leave out --vocab")
    return read_tokenizer(path, intake.tokens)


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


def _row_peak(
    given: Vocabulary | None, stated: float | None, calibration: NDArray[Any] | None
) -> float:
    if given is not None:
        raise RaspwireError(
            "the model has no embedding, so it takes rows of numbers", "leave out --vocab"
        )
    if stated is not None:
        return stated
    if calibration is None:
        raise RaspwireError(
            "the tensors do not tell how large the elements of an input row can be",
            "give --set input_range=R for -R..R, or --set calibration=FILE",
        )
    return float(abs(calibration.astype(float)).max())


def _rows(width: int, word: Format, stated: float | None) -> Vocabulary:
    assert word.bits is not None
    steps = 1 << max(word.frac_bits, 0)
    top = math.ceil(stated * steps) if stated else (1 << word.bits - 1 - min(word.frac_bits, 0)) - 1
    return Vocabulary(range(-top, top + 1), steps, width)


def _problem(intake: Intake, options: SourceOptions) -> Problem:
    longest = intake.positions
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
        return rw.tokens - start if (start := vocabulary.values.start) else rw.tokens
    return rw.lookup({token: row for row, token in enumerate(vocabulary.values)}, rw.tokens)


def _prediction(best: SOp, scores: int, vocabulary: Vocabulary) -> SOp:
    """A token if there is a score for each, else the number of a class."""
    if vocabulary.features is None and len(vocabulary.values) == scores:
        return best if vocabulary.values == range(scores) else rw.lookup(vocabulary.values, best)
    return best


def _label(tensors: Mapping[str, Stored], path: Path) -> None:
    """Waveforms and errors are to name the model's tensors, and not the lines that built them."""
    done: set[Node] = set()
    for name, (vector, _) in tensors.items():
        roots, location = list(map(node_of, vector)), Location(str(path), 1, 1, name)
        for number, root in enumerate(roots):
            root.name = re.sub(r"\W", "_", f"{name}_{number}")
        for node in post_order(roots, lambda node: () if node in done else node.args):
            if node not in done and node.location is not None:
                node.location = location
            done.add(node)
