"""Functions of one small term. A model applies each to many channels, and it is tabulated once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import lcm
from typing import Any

from raspwire.compiler.graph import constants
from raspwire.compiler.graph.atoms import Atom, identity
from raspwire.compiler.graph.nodes import Op
from raspwire.compiler.ir.terms import Table, Term, TermOp
from raspwire.compiler.lower.tensors.forms import Forms, Inexpressible, LinearForm

_LARGEST_TABLE = 1 << 14
_WIDEST_UNIT = 64


@dataclass(frozen=True, eq=False)
class TableAtoms:
    """Compared by identity."""

    values: Sequence[Atom]


@dataclass(frozen=True, eq=False)
class Tabulated:
    """Its atoms may be floats of 53 bits, until they are rounded."""

    index: Term
    atoms: TableAtoms


class Tabulator:
    def __init__(self, forms: Forms) -> None:
        self._forms = forms
        self._atoms: dict[Hashable, TableAtoms] = {}
        self._tables: dict[TableAtoms, tuple[Table, Fraction, type | None]] = {}
        self._equal_tables: dict[tuple[int, ...], Table] = {}

    def of(self, x: LinearForm) -> Tabulated:
        term, factor = self._forms.core(x)
        if x.kind is None or term.high - term.low >= _LARGEST_TABLE:
            raise Inexpressible
        key = term.low, term.high, factor, x.constant, x.kind
        if key not in self._atoms:
            values = (at * factor + x.constant for at in range(term.low, term.high + 1))
            self._atoms[key] = TableAtoms(list(map(x.kind, values)))
        return Tabulated(term, self._atoms[key])

    def applied(self, op: Op, attr: Any, operands: Sequence[Tabulated | Atom]) -> Tabulated:
        """All operands but one are constants."""
        (table,) = (x for x in operands if isinstance(x, Tabulated))
        others = (x.atoms if isinstance(x, Tabulated) else identity(x) for x in operands)
        key = op, id(attr) if op is Op.LOOKUP else attr, *others
        if key not in self._atoms:
            rows = (
                [atom if isinstance(x, Tabulated) else x for x in operands]
                for atom in table.atoms.values
            )
            try:
                self._atoms[key] = TableAtoms([constants.apply(op, attr, row) for row in rows])
            except constants.Undefined:
                raise Inexpressible from None
        return Tabulated(table.index, self._atoms[key])

    def form(self, x: Tabulated) -> LinearForm:
        if x.atoms not in self._tables:
            self._tables[x.atoms] = self._table(x.atoms.values)
        table, unit, kind = self._tables[x.atoms]
        within = min(table.entries), max(table.entries)
        term = self._forms.make(TermOp.TABLE, x.index, attr=table, within=within)
        return LinearForm.of(term, unit, kind)

    def _table(self, atoms: Sequence[Atom]) -> tuple[Table, Fraction, type | None]:
        numbers = [atom for atom in atoms if isinstance(atom, int | Fraction)]
        below = lcm(*{number.denominator for number in numbers})
        if len(numbers) < len(atoms) or below.bit_length() > _WIDEST_UNIT:
            raise Inexpressible
        entries = tuple(x.numerator * (below // x.denominator) for x in numbers)
        kinds = set(map(type, numbers))
        table = self._equal_tables.setdefault(entries, Table(entries))
        return table, Fraction(1, below), kinds.pop() if len(kinds) == 1 else None
