"""Loads a model as a program in fixed point."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from raspwire.compiler.errors import Location, RaspwireError
from raspwire.compiler.frontends import python as rw
from raspwire.compiler.frontends.model import formats, ranges
from raspwire.compiler.frontends.model.context import announce
from raspwire.compiler.frontends.model.framing import Framing
from raspwire.compiler.frontends.model.labels import label
from raspwire.compiler.frontends.model.layout import ARGMAX, FramedLayout, ModelLayout
from raspwire.compiler.frontends.model.readers import ReadModel, read_model
from raspwire.compiler.frontends.model.settings import CACHE_BITS, ModelSettings
from raspwire.compiler.frontends.model.tokenizers import Tokenizer, read_tokenizer
from raspwire.compiler.frontends.model.transformer import Transformer
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.python import SOp, Vector
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.frontends.tensors.blocks import INPUT, OUTPUT
from raspwire.compiler.frontends.tensors.circuits import CircuitArithmetic
from raspwire.compiler.frontends.tensors.network import Intake, Network
from raspwire.compiler.frontends.tensors.rows import RowArithmetic, RowScales
from raspwire.compiler.frontends.tensors.vectors import word_for
from raspwire.compiler.graph.nodes import Format, Node, Op
from raspwire.compiler.graph.program import LAST, Problem, Program
from raspwire.compiler.graph.vocabulary import Vocabulary

_EXAMPLES = 16
_NOTABLE_ERROR = 0.02

Scales: TypeAlias = formats.TensorScales | RowScales


def load_model(path: Path, options: SourceOptions) -> Program:
    read = read_model(path, options.settings, options.max_len)
    model, settings, framing = read.network, read.settings, read.framing
    intake, calibration = model.intake, None
    if settings.calibration is not None:
        calibration = ranges.calibration_inputs(intake, settings.calibration, framing)
    peak = settings.input_range
    if intake.tokens is not None:
        vocabulary = _tokens(intake.tokens, options.vocabulary, peak)
    else:
        peak = _row_peak(options.vocabulary, peak, calibration)
        vocabulary = Vocabulary(range(1))  # Its grid waits for the scales.
    problem = _problem(intake, framing, replace(options, vocabulary=vocabulary))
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
    label(tensors, Location(str(path), 1, 1, ""))
    tokenizer = _tokenizer(read, options.vocabulary)
    description = read.describe(scales)
    if isinstance(scales, RowScales):
        frames = _frames(model, settings, calibration, problem.max_len)[-1]
        if (error := ranges.rounding_error(model, scales, frames)) > _NOTABLE_ERROR:
            description.warnings.append(
                f"{path.name}: rounding its tensors moves the outputs by about {error:.0%} of the"
                " largest. Check it with --expect FILE, and raise --set bits and cache_bits"
            )
    announce(description)
    examples = [] if calibration is None else _examples(calibration[:, framing.lead :], vocabulary)
    program = Program(_unlocated(output), problem, read.name)
    kind = FramedLayout if framing.is_pooled or framing.lead else ModelLayout
    layout = kind(
        model, tensors, vocabulary, name, framing, tokenizer, bool(settings.tokenizer), examples
    )
    return replace(program.emitting(LAST) if framing.is_pooled else program, layout=layout)


def _scales(
    model: Network, settings: ModelSettings, calibration: NDArray[Any] | None, max_len: int
) -> Scales:
    if settings.scales == "row" or not isinstance(model, Transformer):
        frames = _frames(model, settings, calibration, max_len)
        return ranges.row_scales(model, frames, *settings.words, settings.cache_bits or CACHE_BITS)
    if calibration is None:
        peaks = ranges.proven_peaks(model, settings.input_range or 0)
    else:
        peaks = ranges.measured_peaks(model, calibration)
    if settings.scales == "tensor":
        return formats.TensorScales(peaks, *settings.words)
    extra = formats.extra_bits(model, peaks, formats.trial_frames(model, calibration, peaks))
    return formats.ChannelScales(peaks, *settings.words, extra)


def _frames(
    model: Network, settings: ModelSettings, calibration: NDArray[Any] | None, max_len: int
) -> list[NDArray[Any]]:
    if calibration is None:
        return ranges.drawn_frames(model, max_len, settings.input_range or 1)
    return [calibration]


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


def _unlocated(output: SOp | Vector) -> Node:
    """No line of Python stands for the vector, in a report."""
    return Node(Op.PACK, *map(node_of, output)) if isinstance(output, Vector) else node_of(output)


def _examples(frames: NDArray[Any], vocabulary: Vocabulary) -> list[Any]:
    some = frames[:: -(-len(frames) // _EXAMPLES)].tolist()
    return list(some) if vocabulary.features else [[vocabulary.values[x] for x in f] for f in some]


def _tokenizer(read: ReadModel, given: Vocabulary | None) -> Tokenizer | None:
    path, count = read.settings.tokenizer, read.network.intake.tokens
    if path is not None and count is None:
        raise RaspwireError("the model takes rows, not tokens", "leave out --set tokenizer")
    if path is not None and given is not None:
        raise RaspwireError("the tokenizer names the tokens already", "leave out --vocab")
    path = path or read.tokenizer
    return read_tokenizer(path, count) if path and count and given is None else None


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


def _problem(intake: Intake, framing: Framing, options: SourceOptions) -> Problem:
    longest = framing.length or intake.positions
    problem = options.over(SourceOptions(max_len=longest)).problem()
    if problem.is_endless:
        raise RaspwireError("a model keeps every key, so cannot be endless", "give --max-len N")
    if longest is not None and problem.max_len > longest:
        raise RaspwireError(
            f"the model has {longest} positions, too few for --max-len {problem.max_len}",
            f"give --max-len {longest} or less",
        )
    if framing.is_exact and {problem.max_len, options.min_len or longest} != {longest}:
        raise RaspwireError(
            f"the model was exported for frames of exactly {longest}",
            "leave out --max-len and --min-len, or export it with a dynamic length",
        )
    shortest = problem.max_len if framing.is_exact else problem.min_len
    return Problem(problem.vocabulary, framing.lead + problem.max_len, framing.lead + shortest)


def _row_number(vocabulary: Vocabulary) -> SOp:
    if isinstance(vocabulary.values, range):
        return rw.tokens - start if (start := vocabulary.values.start) else rw.tokens
    return rw.lookup({token: row for row, token in enumerate(vocabulary.values)}, rw.tokens)


def _prediction(best: SOp, scores: int, vocabulary: Vocabulary) -> SOp:
    """A token if there is a score for each, else the number of a class."""
    if vocabulary.features is None and len(vocabulary.values) == scores:
        return best if vocabulary.values == range(scores) else rw.lookup(vocabulary.values, best)
    return best
