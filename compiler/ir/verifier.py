"""The rules that every module keeps. A breach is a fault in the compiler, not in the program."""

from collections.abc import Callable, Iterable

from raspwire.compiler.graph.encoding import field_widths
from raspwire.compiler.ir.words import ELEMENTWISE, Module, Word, WordOp

_OPERANDS = {
    WordOp[name]: count
    for count, names in enumerate(
        [
            "CONST INPUT PARAMETER INDEX LENGTH REMAINING",
            "BELOW EQUALS TABLE NARROW KEY FINAL SORT BUBBLE MERGE_SORT CHANNEL",
            "MUL DIV REM REDUCE SCAN GATHER TOTAL",
            "MUX SCATTER SEGMENT_SCAN TALLY",
            "RECALL",
        ]
    )
    for name in names.split()
}
_VARIADIC = WordOp.LINEAR, WordOp.AND, WordOp.XOR, WordOp.RECUR, WordOp.TENSORS
_MASKED = {
    WordOp[name] for name in ("MUX", "REDUCE", "SCAN", "SCATTER", "SEGMENT_SCAN", "RECALL", "TALLY")
}


def verify_module(module: Module, has_lanes: bool = False) -> None:
    """With `has_lanes`, the fields are those of a whole beat."""
    check_words(module.words, _breach)
    if any(root.is_pair for root in module.roots):
        raise AssertionError("a pair escapes as a result or a check")
    if not all(check.failed.is_bit for check in module.checks):
        raise AssertionError("a check is not a bit")
    if module.kept and not module.kept.is_bit:
        raise AssertionError("what is kept is not told by a bit")
    if has_lanes:
        return
    for field, width in zip(module.fields, field_widths(module.encoding), strict=True):
        if field.size > 1 << width:
            raise AssertionError(f"{field} does not fit its {width} bits")


def check_words(words: Iterable[Word], breach: Callable[[Word], str | None]) -> None:
    for word in words:
        if found := breach(word):
            raise AssertionError(f"{word} ({word.op}) {found}")


def _breach(word: Word) -> str | None:
    if not isinstance(word.op, WordOp) or word.op is WordOp.SAME:
        return "belongs to a later stage"
    if word.op is WordOp.STATE:
        return "is read outside its recurrence"
    if word.op is WordOp.RECUR:
        check_words(word.attr.words, _breach_in_a_loop)
        if len(word.args) != len(word.attr.operands):
            return "has the wrong number of operands"
    takes_pairs = word.op in ELEMENTWISE or word.op is WordOp.REDUCE
    if not takes_pairs and any(arg.is_pair for arg in word.args):
        return "is given a pair"
    if word.op in (WordOp.RECALL, WordOp.TALLY) and any(key.low < 0 for key in word.args[1::2]):
        return "has a key that is no address"
    return operand_breach(word)


def _breach_in_a_loop(word: Word) -> str | None:
    is_legal = word.op in ELEMENTWISE or word.op in (WordOp.CONST, WordOp.INPUT)
    return _breach(word) if is_legal else "reads another position from inside a recurrence"


def operand_breach(word: Word) -> str | None:
    """What holds of a `WordOp` at every stage."""
    assert isinstance(word.op, WordOp)
    if word.op not in _VARIADIC and len(word.args) != _OPERANDS[word.op]:
        return "has the wrong number of operands"
    if word.low > word.high or (word.low == word.high) != word.is_const:
        return "has a range that does not suit it"
    is_gate = word.op in (WordOp.AND, WordOp.XOR)
    bits = word.args if is_gate else word.args[:1] if word.op in _MASKED else ()
    if not all(bit.is_bit for bit in bits):
        return "takes a word for a bit"
    if word.op in (WordOp.DIV, WordOp.REM) and word.args[1].low < 1:
        return "may divide by zero or less"
    if word.op is WordOp.TABLE and len(word.attr) != word.args[0].size:
        return "does not cover its index"
    return None
