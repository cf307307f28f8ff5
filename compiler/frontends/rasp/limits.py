"""The sizes past which a .rasp file is refused. `graph/constants.py` bounds numbers and strings."""

from raspwire.compiler.errors import LimitError

SOURCE_BYTES = 1 << 21
"""The size of one file."""

SOURCE_TOKENS = 250_000
"""The words, numbers and signs in one file."""

STEPS = 1_500_000
"""The work of running a file, with its loops unrolled. One expression costs one step."""

NODES = 200_000
"""The operations on s-ops and selectors that a file builds, used or not."""

LIST_ITEMS = 1 << 20
"""The items of one list."""

CALL_DEPTH = 10_000
"""Calls in progress at once."""

EXPRESSION_DEPTH = 200_000
"""Expressions in progress at once, over all those calls."""

NESTING = 64
"""Files that load each other, scopes in scopes, and lists in lists that are compared or packed."""

_BYTES_PER_STEP = 256


class Budget:
    """Bounds time and memory by counting steps, so that every machine refuses the same files."""

    def __init__(self) -> None:
        self._left = STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError(
                f"unrolling the program is over the limit of {STEPS} steps",
                "shorten its loops, recursion and constants: all are worked out when it compiles",
            )

    def allocate(self, size_in_bytes: int) -> None:
        self.spend(size_in_bytes // _BYTES_PER_STEP)

    def allocate_list(self, items: int, bytes_each: int = 8) -> None:
        if items > LIST_ITEMS:
            raise LimitError(
                f"a list is over the limit of {LIST_ITEMS} items", "make the list shorter"
            )
        self.allocate(max(items, 0) * bytes_each)


def check_nesting(depth: int, what: str) -> None:
    if depth > NESTING:
        raise LimitError(f"{what} nest past the limit of {NESTING} levels", "nest them less deeply")
