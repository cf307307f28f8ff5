"""The IR as text. Words are renumbered, so the text depends only on the circuit."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum

from raspwire.compiler.ir.words import LaterOp, Module, Update, Word, WordOp


def dump(module: Module) -> str:
    labels = label(module.words)
    lines = [describe(word, labels) for word in module.words if not word.is_const]
    lines += [f"check not {labels[check.failed]}  # {check.reason}" for check in module.checks]
    if module.emit:
        lines.append(f"emit {labels[module.kept] if module.kept else module.emit}")
    lines.append("result " + ", ".join(labels[field] for field in module.fields))
    return "\n".join(lines) + "\n"


def listing(words: Sequence[Word], note: Callable[[Word], str] = lambda word: "") -> str:
    """Of a later stage. `note` gives the start of each line."""
    labels = label(words)
    return "".join(f"{note(w)}{describe(w, labels)}\n" for w in words if not w.is_const)


def label(words: Sequence[Word]) -> dict[Word, str]:
    labels = {word: f"%{at}" for at, word in enumerate(w for w in words if not w.is_const)}
    return labels | {word: str(word.low) for word in words if word.is_const}


def describe(word: Word, labels: Mapping[Word, str]) -> str:
    operands = [labels[arg] for arg in word.args]
    if word.op is WordOp.LINEAR:
        terms = [f"{c}*{term}" for c, term in zip(word.attr[0], operands, strict=True)]
        text = " + ".join([*terms, str(word.attr[1])]).replace("+ -", "- ").removesuffix(" + 0")
    elif word.op is WordOp.RECUR:
        text = f"recur {', '.join(operands)}".rstrip()
    elif isinstance(word.op, LaterOp):
        text = f"{word.op} {', '.join(operands)}".rstrip()
    else:
        attr = word.attr.name.lower() if isinstance(word.attr, Enum) else word.attr
        shown = "" if attr is None or word.op in (WordOp.NARROW, WordOp.DIV) else f"[{attr}]"
        text = f"{word.op.name.lower()}{shown} {', '.join(operands)}".rstrip()
    comment = f"  # {word.name}" if word.name else ""
    body = _update(word.attr) if word.op is WordOp.RECUR else ""
    return f"{labels[word]}: {word.low}..{word.high} = {text}{comment}{body}"


def _update(update: Update) -> str:
    """Indented, and numbered afresh. Its inputs are the states, and then the operands."""
    labels = label(update.words)
    lines = [describe(word, labels) for word in update.words if not word.is_const]
    for own, first, following in zip(update.states, update.initial, update.following, strict=True):
        lines.append(f"state {labels[own]}: first {first}, then {labels[following]}")
    lines.append("result " + ", ".join(labels[word] for word in update.shown))
    return "".join(f"\n    {line}" for line in lines)
