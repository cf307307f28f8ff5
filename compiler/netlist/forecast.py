"""Foresees how many cells a module will take, so that too large a circuit is refused unbuilt."""

from collections import Counter
from math import prod

from raspwire.compiler import limits
from raspwire.compiler.interface.shape import StreamShape
from raspwire.compiler.ir.builder import Builder
from raspwire.compiler.ir.pool import check_kernel, too_large
from raspwire.compiler.ir.selection import analyse
from raspwire.compiler.ir.words import ELEMENTWISE, Combiner, Module, Origin, Word, WordOp
from raspwire.compiler.netlist.cells import is_wiring
from raspwire.compiler.netlist.comparisons import WIDEST_IN_LUTS
from raspwire.compiler.netlist.lanes_in_use import LanesInUse
from raspwire.compiler.traversal import post_order

_DSP_OPERAND_BITS = 17
_MOST_LANES_TRACED = 1 << 22
"""Over all words. Tracing more would be slow, and so would building them to find out."""


def check_size(b: Builder, module: Module, shape: StreamShape, dsps: int | None) -> None:
    has_dsps = dsps is None or 2 * dsps * shape.clocks >= _products(b, module, shape)
    cells = Counter[Origin]()
    compared: set[Word] = set()
    is_traced = not shape.is_serial and shape.lanes * len(module.words) <= _MOST_LANES_TRACED
    in_use = LanesInUse(module, shape.lanes) if is_traced else None
    for word in module.words:
        lanes = shape.lanes if in_use is None else in_use.count(word)
        if word.op is WordOp.REDUCE:
            # Reductions with one selector share its comparators.
            pairs = post_order(word.args, lambda w: w.args if w.is_pair else ())
            own = [w for w in pairs if w.is_pair and w.op in ELEMENTWISE and w not in compared]
            compared.update(own)
            each = sum(_cells(w, has_dsps) for w in own if not w.is_key_only)
            count = _comparators(b, word, shape) * (each + (2 if word.attr is Combiner.SUM else 5))
            # An unused lane is built before it is dropped, and the pool holds four circuits.
            count = max(count * lanes // shape.lanes, count // 4)
        elif word.is_pair or (word.is_positional and not shape.is_serial):
            continue
        elif word.op in ELEMENTWISE and word.is_key_only:
            count = _cells(word, has_dsps)
        elif in_use and word.op is WordOp.MUL and any(arg.is_positional for arg in word.args):
            count = lanes  # by constants, which share their adders
        elif in_use and word.op in (WordOp.DIV, WordOp.REM) and word.args[1].is_positional:
            count = _cells(word, has_dsps) * in_use.dividers(word)
        elif word.op in ELEMENTWISE:
            count = _cells(word, has_dsps) * lanes
        else:
            count = _kernel_cells(b, word, shape)
        if word.op not in ELEMENTWISE:
            check_kernel(count * limits.KERNEL_NODES / limits.CIRCUIT_NODES, word.origin)
        cells[word.origin] += count
    if cells.total() > limits.CIRCUIT_NODES:
        raise too_large(cells.most_common(1)[0][0])


def _products(b: Builder, module: Module, shape: StreamShape) -> int:
    products = (word for word in module.words if word.op is WordOp.MUL)
    return shape.lanes * sum(b.problem.max_len if word.is_pair else 1 for word in products)


def _comparators(b: Builder, word: Word, shape: StreamShape) -> int:
    selection, length = analyse(b, word.args[0]), b.problem.max_len
    reach = min(length, selection.farthest - selection.nearest + 1)
    if not shape.is_serial:
        return length * reach // (2 if selection.farthest <= 0 or selection.nearest >= 0 else 1)
    return shape.lanes * -(-(reach if selection.farthest <= 0 else length) // shape.clocks)


def _kernel_cells(b: Builder, word: Word, shape: StreamShape) -> int:
    length = b.problem.max_len
    depth = (length - 1).bit_length()
    if word.op is WordOp.RECUR:
        return shape.lanes * sum(_cells(part, has_dsps=False) for part in word.attr.words)
    if shape.is_serial:
        chained = word.attr[1] if word.op is WordOp.BUBBLE else length
        return 2 * chained if word.op in (WordOp.SORT, WordOp.BUBBLE) else 1
    match word.op:
        case WordOp.SORT:
            return length * depth * depth * (2 + _comparison_cells(word.width) // 4)
        case WordOp.SCATTER:
            return 4 * length * length
        case WordOp.GATHER if not (word.args[1].is_positional or word.args[1].is_key_only):
            return length * min(word.attr[1] - word.attr[0], word.args[1].size)
        case WordOp.SCAN:
            return length * depth
    return 0


def _cells(word: Word, has_dsps: bool) -> int:
    """What mapping makes of one elementwise word."""
    if is_wiring(word) or word.samples is not None:
        return 1
    match word.op:
        case WordOp.LINEAR:
            adders = sum(max(1, coefficient.bit_count() // 3) for coefficient in word.attr[0])
            return int(max(1, adders - (not word.attr[1])))
        case WordOp.AND | WordOp.XOR:
            return (len(word.args) + 1) // 3
        case WordOp.MUL:
            in_luts = 4 * min(arg.width for arg in word.args)
            blocks = prod(-(-arg.width // _DSP_OPERAND_BITS) for arg in word.args)
            return min(3 * blocks - 1, in_luts) if has_dsps else in_luts
        case WordOp.DIV | WordOp.REM:
            return 10 * int(word.attr[1] - word.attr[0]).bit_length()
    return 1


def _comparison_cells(width: int) -> int:
    return 3 * width if width <= WIDEST_IN_LUTS else 2
